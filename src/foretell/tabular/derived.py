"""Extra inputs that trees and networks are slow to find for themselves: ratios, and directions on a map."""

import re
from itertools import combinations

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.tabular.lesson import Lesson

_MOST_RATIOS = 10
_ANGLES = np.radians([22.5, 45, 67.5, 112.5, 135, 157.5])


def find_ratios(lesson: Lesson) -> Integers:
    """[pairs, 2] of positive columns that grow together, as rooms and households do: their ratio is free of size."""
    rows = lesson.sample(5000).rows
    sizes = [
        index
        for index, (feature, values) in enumerate(zip(rows.encoder.features, rows.plain.T, strict=True))
        if feature.part == "number" and (values > 0).mean() > 0.95 and not (values < 0).any()
        if len(np.unique(values)) > 20
    ][:100]
    if len(sizes) < 2:
        return np.zeros((0, 2), np.int64)
    logs = np.log(np.where(rows.plain[:, sizes] > 0, rows.plain[:, sizes], np.nan))
    correlation = np.corrcoef(np.where(np.isnan(logs), np.nanmean(logs, axis=0), logs).T)
    pairs = [pair for pair in combinations(range(len(sizes)), 2) if 0.6 < correlation[pair] < 0.9999]
    closest = sorted(pairs, key=lambda pair: -correlation[pair])[:_MOST_RATIOS]
    return np.array(sizes)[np.array(closest, np.int64).reshape(-1, 2)]


def ratios(plain: Floats, pairs: Integers) -> Floats:
    below = plain[:, pairs[:, 1]]
    return plain[:, pairs[:, 0]] / np.where(below > 0, below, np.nan)


def find_coordinates(lesson: Lesson) -> Integers:
    """The columns of latitude and longitude; empty if the table has no such pair."""
    found = []
    for names in ({"lat", "latitude"}, {"lon", "long", "lng", "longitude"}):
        found += [
            index
            for index, feature in enumerate(lesson.rows.encoder.features)
            if feature.part == "number" and names.intersection(re.findall(r"[a-z]+", feature.column.lower()))
        ][:1]
    return np.array(found if len(found) == 2 else [], np.int64)


def bearings(plain: Floats, coordinates: Integers) -> Floats:
    """Positions along slanted axes, so that one split can follow a coast or a road."""
    if not len(coordinates):
        return plain[:, :0]
    return plain[:, coordinates[:1]] * np.cos(_ANGLES) + plain[:, coordinates[1:]] * np.sin(_ANGLES)


def is_multiplicative(lesson: Lesson) -> bool:
    """Whether the target is an amount with a long upper tail, such as a price, whose causes tend to multiply."""
    target = lesson.target
    if lesson.classes or target.min() < 0 or target.min() == target.max() or not target[~lesson.watched].any():
        return False
    return bool((((target - target.mean()) / target.std()) ** 3).mean() > 1.5)
