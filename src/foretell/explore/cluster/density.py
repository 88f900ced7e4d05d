"""Clustering by density: DBSCAN, HDBSCAN, and peaks of density, which need no settings."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.explore.cluster.model import NOISE, Anchors
from foretell.explore.neighbours import nearest, nearest_others, one_thread
from foretell.lazy import importing

HDBSCAN_ROWS = 10_000
_ROUNDING = 1 + 1e-9  # a distance that equals eps on paper must count as within it
_NEIGHBOURHOODS = (4, 8, 16, 32, 64)
_EXTRA_STRICTNESS = (0.0, 0.7, 1.4)
_LEAST_SHARE = 0.005
_REACH = 3.0


def dbscan_rows(features: int) -> int:
    """How many rows DBSCAN takes whole: neighbours are quick to find in few dimensions only."""
    return 300_000 if features <= 4 else 20_000


def core_distances(rows: Floats, neighbours: int, threads: int, power: int = 2) -> tuple[Floats, Floats, Integers]:
    """The distinct rows; how far each must reach to hold `neighbours` rows, itself included; and its nearest ones."""
    points, repeats = np.unique(rows, axis=0, return_counts=True)
    distances, indices = nearest(points, points, neighbours, threads, power)
    enough = np.cumsum(repeats[indices], axis=1) >= neighbours
    return points, np.where(enough, distances, np.inf).min(axis=1), indices


def suggest_eps(reaches: Floats) -> float:
    """Just past the knee of the sorted core distances, since the knee itself breaks thin clusters into pieces."""
    curve = np.sort(reaches[np.isfinite(reaches)])
    curve = curve[: int(np.ceil(len(curve) * 0.999))]
    return 1.2 * float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def dbscan(points: Floats, reaches: Floats, indices: Integers, eps: float, threads: int, power: int = 2) -> Anchors:
    """Exact DBSCAN from `core_distances`, without listing each row's neighbours, which is quadratic in tight blobs."""
    eps *= _ROUNDING
    core = reaches <= eps
    numbers = np.cumsum(core) - 1
    # A core row's nearest rows usually lie within eps, and join most of the rows at no cost.
    row, place = np.nonzero(core[:, None] & core[indices[:, :8]])
    other = indices[row, place]
    close = np.linalg.norm(points[row] - points[other], ord=power, axis=1) <= eps
    labels = _join(np.arange(core.sum()), numbers[row[close]], numbers[other[close]])
    labels = _join_touching(points[core], labels, eps, threads, power)
    return Anchors(points[core], labels, np.full(len(labels), eps), power)


def _join(labels: Integers, first: Integers, second: Integers) -> Integers:
    """New labels, after joining the group of each row in `first` to that of its partner in `second`."""
    with importing:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

    count = labels.max(initial=0) + 1
    links = coo_array((np.ones(len(first), bool), (labels[first], labels[second])), shape=(count, count))
    return connected_components(links, directed=False)[1][labels]


def _join_touching(points: Floats, labels: Integers, eps: float, threads: int, power: int) -> Integers:
    """Join groups that come within eps. Any two labels differ in some bit, so one search per bit finds them all."""
    bit = 0
    while 1 << bit <= labels.max(initial=0):
        side = (labels >> bit) & 1
        left, right = np.flatnonzero(side == 0), np.flatnonzero(side == 1)
        distances, indices = nearest(points[right], points[left], 1, threads, power)
        close = distances[:, 0] <= eps
        labels = _join(labels, left[close], right[indices[close, 0]])
        bit = 0 if close.any() else bit + 1
    return labels


def hdbscan(rows: Floats, least_size: int, neighbours: int, threads: int, power: int = 2) -> Anchors:
    """Every row is an anchor, noise too; a cluster's anchors reach as far as its sparsest row had to."""
    with importing:
        from sklearn.cluster import HDBSCAN

    metric = "euclidean" if power == 2 else "manhattan"
    with one_thread():
        labels = HDBSCAN(least_size, min_samples=neighbours, metric=metric, copy=True).fit_predict(rows)
    reaches = nearest(rows, rows, neighbours, threads, power)[0][:, -1]
    widest = np.zeros(labels.max() + 2)
    np.maximum.at(widest, labels, reaches)
    return Anchors(rows, np.maximum(labels, NOISE), widest[labels], power)


@dataclass(frozen=True)
class Landscape:
    """Density at one neighbourhood size. A radius is a distance to neighbours, so a small one means dense."""

    size: int
    dimensions: float
    basins: Integers  # [rows]: the peak that each row climbs to
    summits: list[Floats]  # for each basin, its few smallest radii
    passes: list[tuple[int, int, float]]  # two basins and the radius at which they join, smallest first


def find_peaks(rows: Floats, threads: int, power: int = 2) -> tuple[Integers, float]:
    """A label for each row, all 0 where there is one peak, and how many dimensions the rows fill. Rows must differ.

    Each row climbs to a peak of density. Neighbouring peaks are merged, in the order of HDBSCAN's tree, unless the pass
    between them is lower than chance would make it. That is repeated for several neighbourhood sizes, since thin shapes
    need small ones and overlapping mounds large ones, and the answer that agrees most with the others is taken.
    """
    sizes = [size for size in _NEIGHBOURHOODS if size * 6 <= len(rows)]
    if not sizes:
        return np.zeros(len(rows), int), rows.shape[1]
    distances, neighbours = nearest_others(rows, rows, sizes[-1] * 3 // 2, threads, power)
    landscapes = [_survey(distances, neighbours, size, rows.shape[1]) for size in sizes]
    answers = [
        _merge(landscape, _least_depth(landscape, rows.shape[1]) + extra)
        for landscape in landscapes
        for extra in _EXTRA_STRICTNESS
    ]
    splits = [labels for labels in answers if divides(labels)]
    return _most_agreed(splits) if splits else np.zeros(len(rows), int), landscapes[len(landscapes) // 2].dimensions


def divides(labels: Integers) -> bool:
    """One group and a few strays are anomalies, not clusters."""
    return bool(np.bincount(labels).max() < 0.985 * len(labels))


def anchor_dense_rows(rows: Floats, labels: Integers, threads: int, power: int = 2) -> Anchors:
    """Anchors at the rows that are not much sparser than the rest of their cluster."""
    radii = nearest_others(rows, rows, 8, threads, power)[0][:, -1]
    usual = np.array([np.quantile(radii[labels == label], 0.75) for label in range(labels.max() + 1)])
    reach = _REACH * usual[labels]
    dense = radii <= reach
    return Anchors(rows[dense], labels[dense], reach[dense], power)


def _least_depth(landscape: Landscape, features: int) -> float:
    """How many standard errors deep a valley must be. More neighbourhoods give chance more tries."""
    depth = max(2.5, np.sqrt(2 * np.log(len(landscape.basins) / landscape.size)) - 0.4)
    # Any one sparse place cuts a thread in two. Only the smallest neighbourhood can part threads side by side.
    if features == 1 or landscape.size > _NEIGHBOURHOODS[0]:
        depth += np.clip(2 - landscape.dimensions, 0, 1)
    return float(depth)


def _survey(distances: Floats, neighbours: Integers, size: int, features: int) -> Landscape:
    radii = np.sqrt((distances[:, size // 2 : size * 3 // 2] ** 2).mean(axis=1))
    doubling = np.log(distances[:, size - 1] / distances[:, size // 2 - 1]).mean()
    basins = _climb(radii, neighbours[:, :size])
    by_basin = np.split(radii[np.lexsort((radii, basins))], np.cumsum(np.bincount(basins))[:-1])

    row, place = np.nonzero(basins[neighbours] != basins[:, None])
    other = neighbours[row, place]
    widths = np.maximum(np.maximum(radii[row], radii[other]), distances[row, place])
    order = np.argsort(widths, kind="stable")
    first, second = basins[row[order]], basins[other[order]]
    best = np.sort(
        np.unique(np.minimum(first, second) * len(by_basin) + np.maximum(first, second), return_index=True)[1]
    )
    passes = list(zip(first[best].tolist(), second[best].tolist(), widths[order][best].tolist(), strict=True))
    dimensions = np.log(2) / max(doubling, np.log(2) / features)
    return Landscape(size, dimensions, basins, [values[: max(size // 2, 3)] for values in by_basin], passes)


def _climb(radii: Floats, neighbours: Integers) -> Integers:
    """Follow each row to its nearest denser neighbour, and on until there is none."""
    rows = np.arange(len(radii))
    ranks = np.argsort(np.argsort(radii, kind="stable"))
    denser = ranks[neighbours] < ranks[:, None]
    uphill = np.where(denser.any(axis=1), neighbours[rows, denser.argmax(axis=1)], rows)
    while (uphill != uphill[uphill]).any():
        uphill = uphill[uphill]
    return np.unique(uphill, return_inverse=True)[1]


def _merge(landscape: Landscape, least_depth: float) -> Integers:
    with importing:
        from scipy.cluster.hierarchy import DisjointSet

    sizes, summits = np.bincount(landscape.basins).tolist(), list(landscape.summits)
    heights = [float(summit.mean()) for summit in summits]
    least_size = max(landscape.size, _LEAST_SHARE * len(landscape.basins))
    # A log density from `size` neighbours has variance 1 / size, and a depth is the difference of two.
    least_ratio = np.exp(least_depth * np.sqrt(2 / landscape.size) / landscape.dimensions)
    groups = DisjointSet(range(len(sizes)))
    for first, second, width in landscape.passes:
        one, other = groups[first], groups[second]
        if one == other:
            continue
        if min(sizes[one], sizes[other]) < least_size or width < least_ratio * max(heights[one], heights[other]):
            groups.merge(one, other)
            root = groups[one]
            summits[root] = np.sort(np.concatenate([summits[one], summits[other]]))[: max(landscape.size // 2, 3)]
            sizes[root], heights[root] = sizes[one] + sizes[other], float(summits[root].mean())
    return np.unique([groups[basin] for basin in range(len(sizes))], return_inverse=True)[1][landscape.basins]


def agreement(one: Integers, other: Integers) -> float:
    """Normalised mutual information of two labellings numbered from 0: 1 when they are the same.

    It is taken for up to 105 pairs. On 10,000 rows, each takes 0.05 ms, and 1.8 with scikit-learn's.
    """
    first, second, joint = (_entropy(labels) for labels in (one, other, one * (other.max() + 1) + other))
    return 2 * (first + second - joint) / (first + second)


def _entropy(labels: Integers) -> float:
    counts = np.bincount(labels)
    shares = counts[counts > 0] / len(labels)
    return float(-(shares * np.log(shares)).sum())


def _most_agreed(answers: list[Integers]) -> Integers:
    """Strict tests miss more clusters than lenient ones invent, so without a clear majority the finer answer wins."""
    matrix = np.eye(len(answers))
    for one, other in combinations(range(len(answers)), 2):
        matrix[one, other] = matrix[other, one] = agreement(answers[one], answers[other])
    votes = (matrix > 0.98).mean(axis=1)
    if votes.max() >= 2 / 3:
        return answers[int(votes.argmax())]
    fineness = np.log([labels.max() + 1 for labels in answers])
    return answers[int(np.argmax(matrix.mean(axis=1) + 0.15 * fineness))]
