"""k-means for clusters and topics, with k chosen by silhouette, and tests of whether its clusters are real."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foretell.arrays import Floats, Integers, sample_rows
from foretell.explore.neighbours import nearest, one_thread
from foretell.kernels.threads import map_in_threads
from foretell.lazy import importing

SILHOUETTE_ROWS = 2_000
_FIT_ROWS = 100_000


@dataclass(frozen=True)
class KMeansTrial:
    centres: Floats
    labels: Integers
    silhouette: float


def pair_distances(rows: Floats, power: int = 2) -> Floats:
    with importing:
        from sklearn.metrics import pairwise_distances

    with one_thread():
        return pairwise_distances(rows - rows.mean(axis=0), metric="euclidean" if power == 2 else "manhattan")


def silhouette(distances: Floats, labels: Integers) -> float:
    """The mean silhouette, by one matrix product. Needs two clusters or more.

    It is taken for some 20 values of k. On 2,000 rows, each takes 4 ms, and 14 with scikit-learn's `silhouette_score`.
    """
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    own = np.arange(len(labels)), labels
    with one_thread():
        totals = distances @ np.eye(len(sizes))[labels]
    within = totals[own] / np.maximum(sizes[labels] - 1, 1)
    totals[own] = np.inf
    between = (totals / sizes).min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(within, between), np.finfo(float).tiny)
    return float(np.where(sizes[labels] > 1, widths, 0).mean())


def kmeans(rows: Floats, k: int, seed: int, starts: int | Floats = 10) -> tuple[Floats, Integers]:
    """Centres and labels, the best of some random starts or from given centres."""
    with importing:
        from sklearn.cluster import KMeans

    settings = {"n_init": starts} if isinstance(starts, int) else {"init": starts, "n_init": 1}
    with one_thread():
        model = KMeans(k, random_state=seed, **settings).fit(rows)
    return model.cluster_centers_, model.labels_


def refine(rows: Floats, centres: Floats, seed: int) -> Floats:
    """Move centres found on a small sample to where a large one puts them."""
    return kmeans(rows[sample_rows(len(rows), _FIT_ROWS, seed)], len(centres), seed, centres)[0]


def count_distinct(rows: Floats) -> int:
    return len(np.unique(rows, axis=0))


def sweep(
    rows: Floats, sizes: Iterable[int], seed: int, threads: int, most: int = 60, starts: int = 4
) -> dict[int, KMeansTrial]:
    """k-means on a small sample for each k that it has rows for, going further while the best k is among the last."""
    distances = pair_distances(rows)
    possible = min(count_distinct(rows), max(len(rows) // 3, 2), len(rows) - 1)

    def attempt(k: int) -> KMeansTrial:
        centres, labels = kmeans(rows, k, seed, starts)
        return KMeansTrial(centres, labels, silhouette(distances, labels))

    trials: dict[int, KMeansTrial] = {}
    wanted = sorted({k for k in sizes if 2 <= k <= possible})
    while wanted:
        trials.update(zip(wanted, map_in_threads(attempt, wanted, threads), strict=True))
        last = wanted[-1]
        wanted = list(range(last + 1, min(last + 6, most, possible) + 1)) if best_k(trials) > last - 3 else []
    return trials


def best_k(trials: dict[int, KMeansTrial]) -> int:
    return max(trials, key=lambda k: trials[k].silhouette)


def principal_spreads(rows: Floats) -> Floats:
    with one_thread():
        return np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)


def silhouette_by_chance(rows: Floats, k: int, seed: int) -> float:
    """What k-means scores on a single normal blob with these rows' size and shape."""
    spreads = principal_spreads(rows)
    blob = np.random.default_rng(seed).normal(size=(len(rows), len(spreads))) * spreads
    return silhouette(pair_distances(blob), kmeans(blob, k, seed, starts=4)[1])


def lie_among(rows: Floats, centres: Floats) -> bool:
    """Whether each centre is about as crowded as a row is. The centre of a bent piece lies off it."""
    own, usual = (nearest(rows, each, 16)[0].mean(axis=1) for each in (centres, rows[sample_rows(len(rows), 500, 0)]))
    return bool(own.max() <= 1.5 * np.median(usual))


def valleys(rows: Floats, centres: Floats, labels: Integers, dip: float = 0.7) -> Floats:
    """For each centre and its two nearest, how much thinner their rows lie between them, in standard errors.

    Rows are counted along the line through both centres, where a single mound, cut in two, has no dip. With enough
    rows, even the slight dip of a bend would be significant, so the count must fall to `dip` of that at a centre.
    """
    between = pair_distances(centres) + np.diag(np.full(len(centres), np.inf))
    closest = np.argsort(between, axis=1)[:, : min(2, len(centres) - 1)]
    pairs = sorted({(min(one, other), max(one, other)) for one, others in enumerate(closest) for other in others})
    return np.array(
        [_valley(rows, centres[one], centres[other], np.isin(labels, (one, other)), dip) for one, other in pairs]
    )


def _valley(rows: Floats, start: Floats, end: Floats, members: np.ndarray, dip: float) -> float:
    offsets, axis = rows - start, end - start
    along = offsets @ axis / (axis @ axis)
    across = np.einsum("rd,rd->r", offsets, offsets) - along**2 * (axis @ axis)
    # The tube takes in a third cluster that fills the gap, and the members a bend that leaves the tube.
    along = along[members | (across <= np.quantile(across[members], 0.8) + 1e-9 * (axis @ axis))]
    counts = (np.abs(along[:, None] - np.array([0, 1, 0.4, 0.5, 0.6])) < 0.2).sum(axis=0)
    ends, middle = counts[:2].min(), counts[2:].min()
    depth = float((ends - middle) / np.sqrt(max(ends + middle, 1)))
    return depth if middle < dip * ends else min(depth, 0.0)
