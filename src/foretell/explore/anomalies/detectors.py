"""Anomaly scores for points. A detector is a few arrays, and scores each point without regard to the others given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.explore.neighbours import nearest_others, transform_rows
from foretell.kernels.threads import map_chunks, serial_blas
from foretell.lazy import importing
from foretell.learners.forest import FlatForest, single_precision

_BLOCK = 100_000  # rows whose neighbours are held at once
_CROWDS = 8
_GRID = 2.0**16  # steps to a unit
_CACHED_CELLS = 65_536
_ROUNDING = 1e-13  # of a squared length


@dataclass(frozen=True)
class Remoteness:
    """How far a point lies from others, seen two ways; 1 is typical.

    The wide view measures to the nearest few percent of all points. The close view measures to the nearest three of the
    typical points only, so that a clump of anomalies cannot vouch for itself, and stretches the directions in which
    those vary least, so that a broken relation between columns counts as much as an extreme value.
    """

    everyone: Floats
    whitening: Floats
    typical: Floats  # whitened
    floor: float  # added to each distance, so that repeated rows do not make every other row look remote
    usual: Floats  # each view's median
    apart: float  # the score of a point that is about a cluster's breadth from any other

    title = "distance from like rows"
    chance, least = 5e-5, 2.0

    @classmethod
    def fit(cls, points: Floats, seed: int, threads: int) -> Self:
        sample = points[sample_rows(len(points), 2_000, seed)]
        chosen = sample_rows(len(sample), 512, seed)
        # Judged on measurements where there are any: a small category is no clump of anomalies, nor is being non-zero.
        measured = ((sample > sample.min(axis=0)) & (sample < sample.max(axis=0))).any(axis=0)
        measured &= (sample == np.median(sample, axis=0)).mean(axis=0) < 0.75
        is_typical, radii = _typical(sample[:, measured] if measured.any() else sample, chosen, threads)
        typical = sample[is_typical]
        with serial_blas():
            variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(typical.T)))
        whitening = directions / np.sqrt(np.maximum(variances, 0) + 0.1 * (variances.mean() or 1.0))
        typical = transform_rows(typical[sample_rows(len(typical), 1024, seed)], whitening)
        detector = cls(sample[chosen], whitening, typical, 0.04 * min(radii.mean() or 1.0, 1.0), np.ones(2), 0.0)
        usual = np.median(detector._views(detector.everyone, threads), axis=0)
        dimensions = variances.sum() ** 2 / (variances**2).sum() if variances.any() else 1.0
        breadth = np.median(radii) * (2 * _CROWDS) ** (1 / dimensions)
        return replace(detector, usual=usual, apart=float((breadth / usual).mean()))

    def score(self, points: Floats, threads: int) -> Floats:
        return (self._views(points, threads) / self.usual).mean(axis=1)

    def _views(self, points: Floats, threads: int) -> Floats:
        wide = mean_distances(self.everyone, points, max(len(self.everyone) // 32, 3), threads)
        close = mean_distances(self.typical, transform_rows(points, self.whitening), 3, threads)
        return np.column_stack([wide, close]) + self.floor


def _typical(points: Floats, chosen: Integers, threads: int) -> tuple[Flags, Floats]:
    """Which points lie in a crowd, and the radius of each one's crowd. A crowd is an eighth of the `chosen` points."""
    size = max(len(chosen) // _CROWDS, 2)
    squares = reduce_distances(points[chosen], points, lambda block: block, threads)
    edges = np.partition(squares, size, axis=1)[:, size]
    radii = np.sqrt(np.maximum(edges, 0))
    # A small cluster's crowds are all wide, so its rows are compared with one another too.
    central = radii <= 1.3 * np.where(squares <= edges[:, None], radii[chosen], np.inf).min(axis=1)
    return central | (radii <= np.quantile(radii, 0.8, method="higher")), radii


@dataclass(frozen=True)
class Isolation:
    """scikit-learn's isolation forest. Scores run from 0 to 1."""

    forest: FlatForest  # a leaf's output is the expected path length, as a share of a typical point's

    title = "isolation forest"
    chance, least, apart = 3e-3, 0.55, 0.75  # the scores are bounded, so their tail is short

    @classmethod
    def fit(cls, points: Floats, seed: int, threads: int) -> Self:
        with importing:
            from sklearn.ensemble import IsolationForest

        model = IsolationForest(random_state=seed).fit(single_precision(points[sample_rows(len(points), 50_000, seed)]))
        typical = _search_length(np.array(model.max_samples_))

        def lengths(tree: Any) -> Floats:
            return (tree.compute_node_depths() - 1 + _search_length(tree.n_node_samples))[:, None] / typical

        return cls(FlatForest.of(model, lengths))

    def score(self, points: Floats, threads: int) -> Floats:
        lengths = map_chunks(lambda rows: self.forest.predict(points[rows])[:, 0], len(points), threads, 512)
        return 2 ** -np.concatenate([np.empty(0), *lengths])


def _search_length(rows: Integers) -> Floats:
    """The mean depth at which a tree would isolate one of so many rows."""
    many = 2 * (np.log(np.maximum(rows - 1, 1)) + np.euler_gamma) - 2 * (rows - 1) / rows
    return np.where(rows > 2, many, rows - 1.0)


@dataclass(frozen=True)
class LocalFactor:
    """The local outlier factor: how much sparser a point's surroundings are than its neighbours'. 1 is typical.

    scikit-learn's takes 840 ms to fit on 10,000 rows by 10 columns, against 280. It also counts a learned row as its
    own neighbour when scoring, so that `predict` would not repeat the table, and it cannot be saved as arrays.
    """

    points: Floats
    reaches: Floats  # to each point's furthest neighbour
    densities: Floats
    count: int

    title = "local outlier factor"
    chance, least, apart = 1e-7, 2.0, 3.0  # the scores have a long tail

    @classmethod
    def fit(cls, points: Floats, seed: int, threads: int, neighbours: int = 20) -> Self:
        # Repeats would have infinite density, and give every point beside them an infinite score.
        points = np.unique(points[sample_rows(len(points), 10_000, seed)], axis=0)
        count = max(1, min(neighbours, len(points) // 2))
        distances, indices = nearest_others(points, points, count, threads)
        reaches = distances.max(axis=1, initial=1e-10)
        return cls(points, reaches, _densities(distances, reaches[indices]), count)

    def score(self, points: Floats, threads: int) -> Floats:
        def factors(rows: slice) -> Floats:
            distances, indices = nearest_others(self.points, points[rows], self.count, threads)
            return self.densities[indices].mean(axis=1) / _densities(distances, self.reaches[indices])

        return np.concatenate([np.empty(0), *map_chunks(factors, len(points), 1, _BLOCK)])


def _densities(distances: Floats, reaches: Floats) -> Floats:
    return 1 / np.maximum(distances, reaches).mean(axis=1)


# Each has the `chance` left for an ordinary row to pass the threshold, and the `least` score that can be an anomaly.
Detector: TypeAlias = Remoteness | Isolation | LocalFactor

DETECTORS: dict[str, type[Detector]] = {"auto": Remoteness, "isolation_forest": Isolation, "lof": LocalFactor}


def mean_distances(reference: Floats, points: Floats, count: int, threads: int) -> Floats:
    """From each point to its `count` nearest in `reference`, leaving itself out, so old and new rows score alike."""
    count = min(count, len(reference) - 1)

    def smallest(squares: Floats) -> Floats:
        if count > 3:
            squares.partition(count, axis=1)
            return np.sort(squares[:, : count + 1], axis=1)
        found, rows = np.empty((len(squares), count + 1)), np.arange(len(squares))
        for column in found.T:
            closest = squares.argmin(axis=1)
            column[:], squares[rows, closest] = squares[rows, closest], np.inf
        return found

    squares = reduce_distances(reference, points, smallest, threads)
    itself = squares[:, 0] <= _ROUNDING * np.einsum("rd,rd->r", points, points)
    distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return np.where(itself, distances[:, 1:].mean(axis=1), distances[:, :-1].mean(axis=1))


def reduce_distances(reference: Floats, points: Floats, reduce: Callable[[Floats], Any], threads: int) -> Any:
    """`reduce` of the squared distances [points, reference], which it gets a few rows at a time and may overwrite.

    From many standardised points to a few, these matrix products are several times quicker than `nearest`.
    """
    reference, squares = _on_grid(reference)
    right = np.vstack([-2 * reference.T, squares, np.ones(len(squares))])
    step = _CACHED_CELLS // len(squares)

    def work(rows: slice) -> Any:
        chunk, squares = _on_grid(points[rows])
        left = np.column_stack([chunk, np.ones(len(chunk)), squares])
        return np.vstack([reduce(left[start : start + step] @ right) for start in range(0, len(left), step)])

    with serial_blas():
        return np.vstack(map_chunks(work, len(points), threads, 2_048) or [reduce(np.empty((0, len(squares))))])


def _on_grid(points: Floats) -> tuple[Floats, Floats]:
    """Rounded points and their squared lengths. Sums of products are exact up to a length of about 700.

    So the batch that a point comes in, which sets the order of the sums, changes at most a far point's last digits.
    """
    points = np.rint(points * _GRID) / _GRID
    return points, np.einsum("rd,rd->r", points, points)
