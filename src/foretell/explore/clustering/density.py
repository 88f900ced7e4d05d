"""DBSCAN and HDBSCAN."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.explore.clustering.anchors import NOISE, Anchors
from foretell.explore.neighbours import nearest, one_thread
from foretell.lazy import importing

HDBSCAN_ROWS = 10_000
_ROUNDING = 1 + 1e-9  # a distance that equals eps on paper must count as within it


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
