"""Where ordinary scores end. A few anomalies show as a break in the tail, and many as an excess over a clean twin."""

import numpy as np

from foretell.arrays import Floats, Integers, sample_rows
from foretell.explore.anomalies.detectors import Detector, Remoteness
from foretell.explore.anomalies.scales import Scales
from foretell.explore.neighbours import nearest_others, unit_rows
from foretell.kernels.threads import serial_blas
from foretell.lazy import importing

_MOST_HIDDEN = 0.2
_TWIN_ROWS = 2_000
_LEAST_REMOTE = 1.7
_LINKS = 10
_HEAVY_TAILS = 4  # degrees of freedom
_LOPSIDED = 5.0  # Rayleigh's statistic, which is 1 by chance
_NORMAL_REACH = 6.0  # median deviations; four standard deviations of a normal column


def threshold_for_share(scores: Floats, share: float) -> float:
    """The score above which that share of the rows lie; fewer where rows tie at it."""
    falling = np.sort(scores[~np.isnan(scores)])[::-1]
    return float(falling[min(round(share * len(falling)), len(falling) - 1)])


def natural_threshold(points: Floats, scores: Floats, detector: Detector, seed: int, threads: int) -> float:
    """The lower of the two, so that a clean table has about none flagged and a dirty one about its share."""
    threshold = _end_of_tail(scores, detector)
    if points.shape[1] == 1:
        # Along a line, neighbours lie so close that any thin stretch would stand out, and all of a long tail.
        evened = _evened(points[:, 0])
        most = np.mean(_within_reach(evened) != evened)
        return max(threshold, detector.apart, threshold_for_share(scores, max(most, 0.003, 1 / len(scores))))
    if isinstance(detector, Remoteness) and (share := _excess_share(points, seed, threads)):
        return min(threshold, threshold_for_share(scores, share))
    return threshold


def _end_of_tail(scores: Floats, detector: Detector) -> float:
    """Past the tail that the ordinary rows' scores would have.

    Many anomalies would pass for the tail itself. So the tail is also measured without the top scores, for the largest
    number of them that then all lie past it. That may lower the threshold only as far as `apart`.
    """
    chance, least, apart = detector.chance, detector.least, detector.apart
    falling = np.sort(scores)[::-1]
    counts = np.unique(np.geomspace(1, _MOST_HIDDEN * len(falling), 60).astype(int))[::-1]
    fences = np.maximum(_fences(falling, counts, chance), apart)
    found = fences[falling[counts - 1] > fences][:1]
    return float(max(min([*_fences(falling, np.zeros(1, int), chance), *found]), least))


def _fences(falling: Floats, skipped: Integers, chance: float) -> Floats:
    """Without each number of top scores, continue the tail between the top 25% and the top 8% as an exponential."""
    ranks = np.arange(len(falling))
    lower, upper = (np.interp(skipped + share * (ranks[-1] - skipped), ranks, falling) for share in (0.25, 0.08))
    return upper + (upper - lower) * np.log(0.08 / chance) / np.log(0.25 / 0.08)


def _excess_share(points: Floats, seed: int, threads: int) -> float:
    """The largest share of remote rows that a clean twin of the table has at most a quarter as many of."""
    rows = points[sample_rows(len(points), _TWIN_ROWS, seed)]
    rows = rows[:, ((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).any(axis=0)]
    if not 0 < rows.shape[1] <= len(rows) / 5:
        return 0.0
    # Beside a crowd of identical rows, such as of zeros, every other row would be remote.
    _, kinds, repeats = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    usable = repeats[kinds] <= 0.1 * len(rows)
    if usable.sum() < 100:
        return 0.0
    evened = np.column_stack([_evened(column) for column in rows[usable].T])
    evened /= Scales.fit(evened, seed).spreads
    detector = Remoteness.fit(evened, seed, threads)
    scores, least = detector.score(evened, threads), max(_LEAST_REMOTE, detector.apart / 2)

    def some_are_far(scores: Floats) -> bool:
        """The fringe of a loose cluster is remote too, but only just."""
        return bool(np.mean(scores > 1.6 * least) > 0.01)

    if not (some_are_far(scores) and some_are_far(scores := _within_clusters(evened, scores, threads))):
        return 0.0
    falling = np.sort(scores)[::-1]
    twin = _twin(evened, _on_all_sides(evened[scores >= falling[len(falling) // 10]]), seed)
    by_chance = np.sort(Remoteness.fit(twin, seed, threads).score(twin, threads))
    expected = 1 - np.searchsorted(by_chance, falling) / len(twin)
    shares = np.arange(1, len(falling) + 1) / len(falling)
    return float(shares[(falling > least) & (shares >= 4 * expected + 0.01)].max(initial=0) * usable.mean())


def _within_clusters(rows: Floats, scores: Floats, threads: int) -> Floats:
    """Scores against those of each row's own cluster, if that is a loose one."""
    with importing:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

    near = nearest_others(rows, rows, _LINKS, threads)[1]
    # A loose cluster's fringe lies beside a tight one. So a link must be mutual, and between rows that score alike,
    # except that each row hangs on its nearest.
    alike = np.abs(np.log(scores[near] / scores[:, None])) < np.log(1.3)
    links = csr_array((alike.ravel(), near.ravel(), np.arange(len(rows) + 1) * _LINKS), (len(rows),) * 2)
    closest = csr_array((np.ones(len(rows), bool), near[:, 0], np.arange(len(rows) + 1)), links.shape)
    clusters = connected_components(links * links.T + closest > 0, directed=False)[1]
    shares = np.bincount(clusters) / len(rows)
    usual = np.ones(len(shares))
    # A cluster with most of the rows sets what is usual already.
    for cluster in np.flatnonzero((shares >= 0.05) & (shares <= 0.5)):
        usual[cluster] = max(np.median(scores[clusters == cluster]), 1)
    return scores / usual[clusters]


def _on_all_sides(remote: Floats) -> bool:
    """Whether their directions from the centre cancel, as those of heavy tails do."""
    rayleigh = (unit_rows(remote).sum(axis=0) ** 2).sum() / len(remote)
    return bool(rayleigh < _LOPSIDED)


def _evened(column: Floats) -> Floats:
    """About its median, with each side as short as a normal column's. A lognormal side becomes its logarithm."""
    evened = column - np.median(column)
    for sign in (1, -1):
        side = sign * evened > 0
        if side.any():
            deviations = sign * evened[side]
            near, far = np.quantile(deviations, [0.5, 0.8227])  # of a normal side, the one is twice the other
            bend = max(far / near * np.exp(-(side.sum() ** -0.5)) - 2, 1e-9)
            evened[side] = sign * near * np.log1p(bend * deviations / near) / np.log1p(bend)
    return evened


def _within_reach(evened: Floats) -> Floats:
    """Cut to what a normal column would reach on each side."""
    below, above = (np.median(side) if len(side) else 0 for side in (evened[evened < 0], evened[evened > 0]))
    return evened.clip(_NORMAL_REACH * below, _NORMAL_REACH * above)


def _twin(evened: Floats, heavy_tails: bool, seed: int) -> Floats:
    """Rows with the same values in each column and the same rank correlations, and no other structure."""
    with importing:
        from scipy.special import ndtri

    ordered = np.sort(evened, axis=0)
    ranks = [
        np.searchsorted(known, column, "left") + np.searchsorted(known, column, "right")
        for known, column in zip(ordered.T, evened.T, strict=True)
    ]
    normal = ndtri(np.column_stack(ranks) / (2 * len(evened)))
    random = np.random.default_rng(seed)
    with serial_blas():
        mixing = np.linalg.qr(normal - normal.mean(axis=0), mode="r")
        drawn = random.normal(size=(_TWIN_ROWS, len(mixing))) @ mixing
    if heavy_tails:  # Student's t, whose rows are far out in all columns at once
        drawn /= np.sqrt(random.chisquare(_HEAVY_TAILS, (_TWIN_ROWS, 1)))
    # The twin must not inherit the outliers of single columns. Counts are too coarse to tell them.
    for column in ordered.T:
        if len(np.unique(column)) > 100:
            column[:] = _within_reach(column)
    return np.take_along_axis(ordered, drawn.argsort(axis=0).argsort(axis=0) * len(ordered) // _TWIN_ROWS, axis=0)
