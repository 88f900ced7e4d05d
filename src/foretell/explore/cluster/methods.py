"""Each method of `cluster`, and the automatic choice between a centre-based answer, a density-based one and none."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.errors import InputError, option, subject
from foretell.explore import centres
from foretell.explore.cluster import density
from foretell.explore.cluster.model import NOISE, Anchors
from foretell.notes import Note
from foretell.notes import explore as told

_DENSITY_ROWS = 10_000
_USUAL_K = range(2, 17)
_CLEAR_VALLEY = 2.0  # standard errors
_MANY_DIMENSIONS = 4.0
_MOST_SEGMENTS = 8


@dataclass(frozen=True)
class ClusterOptions:
    k: int | None
    eps: float | None
    neighbours: int
    min_size: int | None
    metric: str
    seed: int
    threads: int
    sources: tuple[int, ...] = ()  # the column that each feature comes from

    @property
    def power(self) -> int:
        return 1 if self.metric == "manhattan" else 2


@dataclass
class Partition:
    """What a method found. The fields are as in `Clustering`."""

    method: str
    anchors: Anchors
    notes: list[Note]
    used: Flags | None = None
    silhouettes: dict[int, float] = field(default_factory=dict)
    eps: float | None = None
    reaches: Floats | None = None


def by_kmeans(rows: Floats, settings: ClusterOptions) -> Partition:
    seed = settings.seed
    if settings.k is not None:
        sample = rows[sample_rows(len(rows), max(20_000, 20 * settings.k), seed)]
        distinct = centres.count_distinct(sample)
        if settings.k > distinct:
            raise InputError(
                f"{subject('k')} is {settings.k:,}, but there are fewer rows than clusters: {distinct:,} distinct. "
                f"Lower {option('k')}."
            )
        found = centres.kmeans(sample, settings.k, seed)[0]
        return Partition("kmeans", Anchors.at_centres(centres.refine(rows, found, seed)), [])
    trials = centres.sweep(_small_sample(rows, seed), _USUAL_K, seed, settings.threads)
    return _kmeans_answer(rows, trials, seed, centres.best_k(trials)) if trials else _no_clusters(rows, trials)


def by_dbscan(rows: Floats, settings: ClusterOptions) -> Partition:
    sample, notes = _bounded(rows, density.dbscan_rows(rows.shape[1]), "DBSCAN", settings)
    points, reaches, indices = density.core_distances(sample, settings.neighbours, settings.threads, settings.power)
    # Rows of length 1 that are a Euclidean distance d apart are a cosine distance d² / 2 apart.
    cosine = settings.metric == "cosine"
    shown = reaches**2 / 2 if cosine else reaches
    if settings.eps is None:
        radius = density.suggest_eps(reaches)
        eps = radius**2 / 2 if cosine else radius
        notes.append(told.eps_chosen(eps, settings.neighbours))
    else:
        eps, radius = settings.eps, np.sqrt(2 * settings.eps) if cosine else settings.eps
    anchors = density.dbscan(points, reaches, indices, radius, settings.threads, settings.power)
    return Partition("dbscan", anchors, notes, eps=eps, reaches=np.quantile(shown, np.linspace(0, 1, 201)))


def by_hdbscan(rows: Floats, settings: ClusterOptions) -> Partition:
    sample, notes = _bounded(rows, density.HDBSCAN_ROWS, "HDBSCAN", settings)
    wanted = round(settings.min_size * len(sample) / len(rows)) if settings.min_size else max(5, len(sample) // 100)
    least = int(np.clip(wanted, 2, len(sample)))
    if settings.min_size is None:
        notes.append(told.min_size_chosen(round(least * len(rows) / len(sample))))
    neighbours = settings.neighbours
    return Partition("hdbscan", density.hdbscan(sample, least, neighbours, settings.threads, settings.power), notes)


def by_auto(rows: Floats, settings: ClusterOptions) -> Partition:
    """Every mix of categories is an island, which says nothing about the rows. So they count if they go together."""
    sample = rows[sample_rows(len(rows), _DENSITY_ROWS, settings.seed)]
    # A column that is mostly one value, such as 0, makes islands too.
    repeats = (np.unique(column, return_counts=True)[1] for column in sample.T)
    numeric = np.array([len(counts) > 3 and counts.max() <= 2 / 3 * len(sample) for counts in repeats])
    if numeric.all():
        return _by_measurements(rows, sample, settings)
    answer = _by_measurements(rows[:, numeric], sample[:, numeric], settings) if numeric.any() else None
    found = answer is not None and answer.method != "none"
    variances = sample.var(axis=0)
    in_doubt = answer is None or not found or variances[~numeric].sum() > variances[numeric].sum()
    has_categories = len(set(settings.sources)) < len(settings.sources)
    if answer is not None and (in_doubt or (has_categories and answer.anchors.count > _MOST_SEGMENTS)):
        in_doubt = not _well_apart(answer.anchors, sample[:, numeric], settings)
    if in_doubt and settings.power == 2 and (segments := _segments(rows, sample, settings)):
        return segments
    if answer is not None and found and (answer.method == "peaks" or settings.k is None or not in_doubt):
        answer.used = numeric
        answer.notes.append(told.measurements_separate())
        return answer
    return by_kmeans(rows, settings) if settings.k else _compare(rows, sample, settings, use_density=False)


def _by_measurements(rows: Floats, sample: Floats, settings: ClusterOptions) -> Partition:
    if settings.k is None:
        return _compare(rows, sample, settings)
    answer, spread = by_kmeans(rows, settings), _spread_ties(sample, settings.seed)
    small = _small_sample(sample, settings.seed)[::2]
    if settings.k == 1 or _well_apart(answer.anchors, small, settings, 0.55):
        return answer
    found = density.find_peaks(spread, settings.threads)[0]
    if found.max() + 1 != settings.k or density.agreement(answer.anchors.label(sample), found) > 0.9:
        return answer
    return Partition("peaks", density.anchor_dense_rows(spread, found, settings.threads), [told.peaks_chosen()])


def _well_apart(anchors: Anchors, sample: Floats, settings: ClusterOptions, least: float = 0.5) -> bool:
    return (silhouette_of(sample, anchors.label(sample), settings) or 0) >= least


def silhouette_of(points: Floats, labels: Integers, settings: ClusterOptions) -> float | None:
    clustered = np.flatnonzero(labels != NOISE)
    rows = clustered[sample_rows(len(clustered), centres.SILHOUETTE_ROWS, settings.seed)]
    if len(np.unique(labels[rows])) < 2:
        return None
    return centres.silhouette(centres.pair_distances(points[rows], settings.power), labels[rows])


def _segments(rows: Floats, sample: Floats, settings: ClusterOptions) -> Partition | None:
    """k-means on all columns, where it does clearly better than with each column shuffled on its own."""
    seed, sources = settings.seed, np.array(settings.sources)
    small, random = _small_sample(sample, seed), np.random.default_rng(seed)
    shuffled = np.hstack([random.permutation(small[:, sources == source]) for source in np.unique(sources)])
    sizes = [settings.k] if settings.k else range(2, _MOST_SEGMENTS + 1)
    # Categories give k-means many local optima, and a poor one would change the choice of k.
    trials = centres.sweep(small, sizes, seed, settings.threads, max(sizes), starts=16)
    chance = centres.sweep(shuffled, sizes, seed, settings.threads, max(sizes))
    gains = {k: trials[k].silhouette - chance[k].silhouette for k in trials if k in chance}
    if max(gains.values(), default=0) < 0.05:
        return None
    # Of those that are about as good, the finest says the most; the very best would change with the sample.
    real = {k: trials[k].silhouette for k, gain in gains.items() if gain >= 0.75 * max(gains.values())}
    k = max(k for k, silhouette in real.items() if silhouette >= 0.92 * max(real.values()))
    answer = by_kmeans(rows, replace(settings, k=k))
    return replace(
        answer, notes=[told.segments_chosen(k)], silhouettes={size: trials[size].silhouette for size in trials}
    )


def _compare(rows: Floats, sample: Floats, settings: ClusterOptions, use_density: bool = True) -> Partition:
    seed, threads = settings.seed, settings.threads
    spread = _spread_ties(sample, seed)
    found, dimensions = np.zeros(len(sample), int), float(rows.shape[1])
    if use_density:
        found, dimensions = density.find_peaks(spread, threads, settings.power)
    count = int(found.max()) + 1
    trials = {}
    if settings.power == 2:
        near_count = range(count - 2, count + 7) if count <= 100 else ()
        trials = centres.sweep(_small_sample(sample, seed), [*_USUAL_K, *near_count], seed, threads)
    if trials and (evidence := _case_for_finer_centres(sample, spread, trials, count, dimensions, seed)):
        return _kmeans_answer(rows, trials, seed, centres.best_k(trials), evidence)
    if count in trials and density.agreement(Anchors.at_centres(trials[count].centres).label(sample), found) > 0.9:
        return _kmeans_answer(rows, trials, seed, count, "density")
    if count == 1 and use_density and (k := _parted_by_necks(spread, trials)):
        return _kmeans_answer(rows, trials, seed, k, "necks")
    if count == 1:
        return _no_clusters(rows, trials)
    return Partition("peaks", density.anchor_dense_rows(spread, found, threads, settings.power), [told.peaks_chosen()])


def _case_for_finer_centres(
    sample: Floats, spread: Floats, trials: dict[int, centres.KMeansTrial], count: int, dimensions: float, seed: int
) -> str | None:
    """Why the best k-means answer is right to find more clusters than the `count` peaks, or None if it is not."""
    k = centres.best_k(trials)
    if k <= count or not density.divides(trials[k].labels):
        return None
    small = _small_sample(sample, seed)
    gain = trials[k].silhouette - centres.silhouette_by_chance(small, k, seed)
    if gain < 0.05:
        return None
    labels = Anchors.at_centres(trials[k].centres).label(sample)
    valleys = centres.valleys(spread, trials[k].centres, labels)
    # A handful of rows cannot reach two standard errors, however empty the space between them.
    if valleys.min() >= _CLEAR_VALLEY or (gain > 0.25 and len(sample) < 10 * k and valleys.min() >= 1):
        return "valleys"
    # In many dimensions valleys fill in, so a silhouette well above chance has to do.
    if (
        min(dimensions, _main_directions(small)) >= _MANY_DIMENSIONS
        and gain >= 0.09
        and np.median(valleys) > -_CLEAR_VALLEY
    ):
        return "overlap"
    return None


def _parted_by_necks(spread: Floats, trials: dict[int, centres.KMeansTrial]) -> int | None:
    """The largest k that cuts the rows only where they narrow. Density does not dip there, so the peaks are one."""
    sizes = [k for k in range(6, 1, -1) if k in trials and density.divides(trials[k].labels)]
    for k in sizes:
        found = trials[k].centres
        valleys = centres.valleys(spread, found, Anchors.at_centres(found).label(spread), dip=0.4)
        if valleys.min() >= 2 * _CLEAR_VALLEY and centres.lie_among(spread, found):
            return k
    return None


def _main_directions(rows: Floats) -> int:
    """How many principal components hold 95% of the variance; slight noise fills many dimensions only close up."""
    variances = centres.principal_spreads(rows) ** 2
    return int(np.searchsorted(np.cumsum(variances), 0.95 * variances.sum())) + 1


def _spread_ties(rows: Floats, seed: int) -> Floats:
    """Spread rounded values over the step they were rounded to, or each whole number would look like a peak."""
    spread = np.random.default_rng(seed).random(rows.shape)
    for column, shares in zip(rows.T, spread.T, strict=True):
        values, places = np.unique(column, return_inverse=True)
        steps = np.diff(values)
        # Each step is compared with the next, since the steps of a count's logarithm shrink.
        if 3 <= len(steps) < len(column) / 2 and np.median(np.abs(np.diff(np.log(steps)))) < np.log(1.5):
            below, above = np.r_[steps[0], steps], np.r_[steps, steps[-1]]
            below, above = np.minimum(below, 2 * above)[places], np.minimum(above, 2 * below)[places]
        else:
            below = above = 1e-6 * (np.ptp(column) or 1.0)
        shares[:] = column + (shares * (below + above) - below) / 2
    return spread


def _small_sample(rows: Floats, seed: int) -> Floats:
    return rows[sample_rows(len(rows), centres.SILHOUETTE_ROWS, seed)]


def _kmeans_answer(
    rows: Floats, trials: dict[int, centres.KMeansTrial], seed: int, k: int, evidence: str | None = None
) -> Partition:
    sample = centres.SILHOUETTE_ROWS if len(rows) > centres.SILHOUETTE_ROWS else None
    note = told.kmeans_chosen(k, max(trials) if k == centres.best_k(trials) else None, sample, evidence)
    anchors = Anchors.at_centres(centres.refine(rows, trials[k].centres, seed))
    return Partition("kmeans", anchors, [note], silhouettes={size: trial.silhouette for size, trial in trials.items()})


def _no_clusters(rows: Floats, trials: dict[int, centres.KMeansTrial]) -> Partition:
    note = told.no_clusters()
    anchors = Anchors.at_centres(rows.mean(axis=0, keepdims=True))
    return Partition("none", anchors, [note], silhouettes={size: trial.silhouette for size, trial in trials.items()})


def _bounded(rows: Floats, most: int, name: str, settings: ClusterOptions) -> tuple[Floats, list[Note]]:
    if len(rows) < settings.neighbours:
        raise InputError(
            f"{name} needs {settings.neighbours} neighbours, but there are {len(rows)} rows. "
            f"Lower {option('neighbours')}."
        )
    notes = [told.clustered_sample(name, most)] if len(rows) > most else []
    return rows[sample_rows(len(rows), most, settings.seed)], notes


class ClusterMethod(NamedTuple):
    find: Callable[[Floats, ClusterOptions], Partition]
    selected_by: str | None = None  # the option that only this method has
    tames: bool = False  # takes skewed columns' logarithms, and does not learn from wild values


METHODS = {
    "auto": ClusterMethod(by_auto, tames=True),
    "kmeans": ClusterMethod(by_kmeans, "k"),
    "dbscan": ClusterMethod(by_dbscan, "eps"),
    "hdbscan": ClusterMethod(by_hdbscan, "min_size"),
}
