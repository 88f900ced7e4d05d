"""Anomaly scores for points. A detector is a few arrays, and scores each point without regard to the others given."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.explore.neighbours import nearest_others, transform_rows
from foretell.explore.outliers.distances import mean_distances, reduce_distances
from foretell.kernels.threads import map_chunks, serial_blas
from foretell.lazy import importing

_BLOCK = 100_000  # rows whose neighbours are held at once
_CROWDS = 8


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

    @classmethod
    def fit(cls, points: Floats, seed: int, threads: int) -> Self:
        sample = points[sample_rows(len(points), 2_000, seed)]
        chosen = sample_rows(len(sample), 512, seed)
        # Judged on measurements where there are any: a small category is no clump of anomalies.
        measured = ((sample > sample.min(axis=0)) & (sample < sample.max(axis=0))).any(axis=0)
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
class Forest:
    """scikit-learn's isolation forest, with all its trees' nodes in flat arrays. Scores run from 0 to 1."""

    roots: Integers
    features: Integers
    thresholds: Floats
    children: Integers  # [nodes, 2]; a leaf is its own child
    lengths: Floats  # at a leaf, the expected path length, as a share of a typical point's
    depth: int

    apart = 0.75

    @classmethod
    def fit(cls, points: Floats, seed: int, threads: int) -> Self:
        with importing:
            from sklearn.ensemble import IsolationForest

        model = IsolationForest(random_state=seed).fit(_single(points[sample_rows(len(points), 50_000, seed)]))
        trees = [estimator.tree_ for estimator in model.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = np.vstack(
            [np.column_stack([tree.children_left, tree.children_right]) for tree in trees], dtype=np.int64
        )
        starts = np.repeat(roots, [tree.node_count for tree in trees])
        children = np.where(children < 0, np.arange(len(children))[:, None], children + starts[:, None])
        lengths = np.concatenate(
            [tree.compute_node_depths() - 1 + _search_length(tree.n_node_samples) for tree in trees]
        )
        return cls(
            roots,
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            children,
            lengths / _search_length(np.array(model.max_samples_)),
            max(tree.max_depth for tree in trees),
        )

    def score(self, points: Floats, threads: int) -> Floats:
        def descend(rows: slice) -> Floats:
            chunk = _single(points[rows])
            starts = np.arange(len(chunk))[:, None] * chunk.shape[1]
            nodes = np.tile(self.roots, (len(chunk), 1))
            for _ in range(min(self.depth, 64)):
                right = chunk.take(starts + self.features.take(nodes)) > self.thresholds.take(nodes)
                nodes = self.children.take(2 * nodes + right)
            return 2 ** -self.lengths.take(nodes).mean(axis=1)

        return np.concatenate([np.empty(0), *map_chunks(descend, len(points), threads, 512)])


def _single(points: Floats) -> Floats:
    """The trees compare in single precision."""
    return np.clip(points, -1e30, 1e30).astype(np.float32, order="C")


def _search_length(rows: Integers) -> Floats:
    """The mean depth at which a tree would isolate one of so many rows."""
    many = 2 * (np.log(np.maximum(rows - 1, 1)) + np.euler_gamma) - 2 * (rows - 1) / rows
    return np.where(rows > 2, many, rows - 1.0)


@dataclass(frozen=True)
class LocalFactor:
    """The local outlier factor: how much sparser a point's surroundings are than its neighbours'. 1 is typical."""

    points: Floats
    reaches: Floats  # to each point's furthest neighbour
    densities: Floats
    count: int

    apart = 3.0

    @classmethod
    def fit(cls, points: Floats, seed: int, threads: int) -> Self:
        # Repeats would have infinite density, and give every point beside them an infinite score.
        points = np.unique(points[sample_rows(len(points), 10_000, seed)], axis=0)
        count = max(1, min(20, len(points) // 2))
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


Detector: TypeAlias = Remoteness | Forest | LocalFactor

DETECTORS: dict[str, type[Detector]] = {"auto": Remoteness, "isolation_forest": Forest, "lof": LocalFactor}


def robust_standard(points: Floats, seed: int) -> tuple[Floats, Floats]:
    """Each feature's centre and spread, in a form that the anomalies themselves hardly move."""
    sample = np.asfortranarray(points[sample_rows(len(points), 100_000, seed)])
    centres = np.median(sample, axis=0)
    return centres, np.array(
        [_spread(np.abs(column - centre)) for column, centre in zip(sample.T, centres, strict=True)]
    )


def _spread(deviations: Floats) -> float:
    largest = deviations.max()
    if largest == 0:
        return 1.0
    if ((deviations == 0) | (deviations == largest)).all():
        # Yes or no: the difference counts the same however rare it is.
        return float(largest / 1.5)
    cap = np.quantile(deviations, 0.99, method="lower")
    return float(np.minimum(deviations, cap or largest).mean())
