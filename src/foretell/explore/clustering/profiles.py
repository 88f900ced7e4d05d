"""What sets each cluster apart, in words and in the columns' own units."""

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.explore.clustering.anchors import NOISE
from foretell.explore.space import Space, in_words
from foretell.table.encoding import Feature
from foretell.table.names import unique_names
from foretell.words import percent

_MOST_TRAITS = 3
_LEAST_SHIFT = 0.3  # standard deviations


def profile(space: Space, frame: pl.DataFrame, labels: Integers) -> tuple[pl.DataFrame, Floats]:
    """A row per cluster, noise last; and [those rows, features], their means in standard deviations of the whole."""
    last = labels.max() + 1
    numbers, groups, sizes = np.unique(np.where(labels == NOISE, last, labels), return_inverse=True, return_counts=True)
    typical, shifts = [], []
    traits: list[list[tuple[float, str]]] = [[] for _ in numbers]
    for feature in space.encoder.features:
        describe = _category if feature.levels else _number
        column, shift, phrases = describe(feature, feature.values(frame[feature.column]), groups, sizes)
        typical.append(column)
        shifts.append(shift)
        for found, phrase in zip(traits, phrases, strict=True):
            found.append(phrase)
    descriptions = [_description(found) if len(numbers) > 1 else "all the rows" for found in traits]
    if numbers[-1] == last:
        descriptions[-1] = "noise: rows in no cluster"
    columns = [np.where(numbers == last, NOISE, numbers), sizes, sizes / len(labels), descriptions, *typical]
    names = unique_names(["cluster", "rows", "share", "description", *space.encoder.columns])
    return pl.DataFrame(dict(zip(names, columns, strict=True))), np.hstack(shifts)


def _description(traits: list[tuple[float, str]]) -> str:
    strongest = sorted(traits, key=lambda trait: -trait[0])[:_MOST_TRAITS]
    return "; ".join(words for shift, words in strongest if shift >= _LEAST_SHIFT) or "near the average in every column"


def _number(
    feature: Feature, values: Floats, groups: Integers, sizes: Integers
) -> tuple[pl.Series, Floats, list[tuple[float, str]]]:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means = np.bincount(groups[known], values[known], len(sizes)) / np.bincount(groups[known], minlength=len(sizes))
    shifts = np.nan_to_num((means - feature.centre) / feature.spread)
    low, high = ("early", "late") if feature.part == "days" else ("low", "high")
    overall = in_words(feature.centre, feature.part, feature.spread)
    phrases = []
    for mean, shift in zip(np.nan_to_num(means), shifts, strict=True):
        own = in_words(mean, feature.part, feature.spread)
        phrases.append(
            (abs(shift), f"{high if shift > 0 else low} {feature.column} ({own}, against {overall} overall)")
        )
    column = pl.Series(means, nan_to_null=True)
    if feature.part == "days":
        column = pl.from_epoch((column * 86_400).round().cast(pl.Int64), time_unit="s")
    return column, shifts[:, None], phrases


def _category(
    feature: Feature, codes: Floats, groups: Integers, sizes: Integers
) -> tuple[pl.Series, Floats, list[tuple[float, str]]]:
    overall = np.array(feature.shares)
    shares = np.column_stack([np.bincount(groups, codes == code) for code in range(len(overall))]) / sizes[:, None]
    shifts = (shares - overall) / np.sqrt(np.maximum(overall * (1 - overall), 1e-12))
    phrases = []
    for own, shift in zip(shares, shifts, strict=True):
        # The level with the most extra rows; a rare one can shift further while describing few.
        code = int(np.argmax(own - overall))
        level = "blank" if feature.levels[code] is None else feature.levels[code]
        amounts = f"{percent(own[code])}, against {percent(overall[code])} overall"
        phrases.append((shift[code], f"{feature.column} is {'' if own[code] > 0.9 else 'often '}{level} ({amounts})"))
    return pl.Series([feature.levels[code] for code in shares.argmax(axis=1)], dtype=pl.String), shifts, phrases
