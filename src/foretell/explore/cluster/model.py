"""The one form that every clustering takes, so that any of them labels new rows and saves as arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers
from foretell.explore.neighbours import nearest, unit_rows
from foretell.explore.space import Space, SpaceModel

NOISE = -1


@dataclass(frozen=True)
class Anchors:
    """A row takes the label of its nearest anchor if it lies within that anchor's reach, and is noise otherwise."""

    points: Floats  # [anchors, features]: centres for k-means, rows in dense places for the others
    labels: Integers
    reach: Floats
    power: int = 2

    @classmethod
    def at_centres(cls, centres: Floats) -> Self:
        return cls(centres, np.arange(len(centres)), np.full(len(centres), np.inf))

    @property
    def are_centres(self) -> bool:
        """If so, the clusters are round, and reach every row."""
        return bool(len(self.reach) and np.isinf(self.reach).all())

    @property
    def count(self) -> int:
        return int(self.labels.max(initial=NOISE)) + 1

    def label(self, rows: Floats, threads: int = 1) -> Integers:
        if not len(self.points):
            return np.full(len(rows), NOISE)
        distances, indices = nearest(self.points, rows, 1, threads, self.power)
        closest = indices[:, 0]
        return np.where(distances[:, 0] <= self.reach[closest], self.labels[closest], NOISE)

    def largest_first(self, labels: Integers) -> tuple[Self, Integers]:
        """Renumber the clusters by how many of `labels` they hold; those that hold none are dropped."""
        sizes = np.bincount(labels[labels != NOISE], minlength=self.count)
        numbers = np.append(np.argsort(np.argsort(-sizes, kind="stable")), NOISE)
        kept = np.append(sizes > 0, True)[self.labels]
        anchors = replace(self, points=self.points[kept], labels=numbers[self.labels[kept]], reach=self.reach[kept])
        return anchors, numbers[labels]


@dataclass(frozen=True)
class Clustering(SpaceModel):
    metric: str
    method: str  # "kmeans", "dbscan", "hdbscan", "peaks" or "none"
    anchors: Anchors
    used: Flags | None  # the features that the anchors hold, where not all
    silhouette: float | None
    silhouettes: dict[int, float]
    eps: float | None
    logged: dict[str, float]  # the columns that the space holds as logarithms, and what was added to each first
    reaches: Floats | None  # percentiles of DBSCAN's core distances, for the chart that justifies eps

    @property
    def is_one_group(self) -> bool:
        """Whether clusters were looked for, and the rows have none."""
        return self.method == "none"

    def columns_for(self, frame: pl.DataFrame, threads: int) -> pl.DataFrame:
        points = points_for(self.space, logarithms(frame, self.logged), self.metric)
        labels = label_rows(self.anchors, frame, points if self.used is None else points[:, self.used], threads)
        return cluster_column(labels)


def skewed_columns(frame: pl.DataFrame) -> dict[str, float]:
    """Amounts such as spend, whose largest values would rule every distance, and what to add for their zeros."""
    found = {}
    for column in frame.select(pl.selectors.numeric().cast(pl.Float64).fill_nan(None)):
        if (column.quantile(0.01) or 0) < 0 or column.n_unique() < 10:
            continue
        usual = column.clip(column.quantile(0.01, "higher"), column.quantile(0.99, "lower"))
        # A column that reaches 0 is less likely to vary by ratios.
        least_skew, share = (1.5, 1.0) if usual.min() == 0 else (1.0, 0.1)
        lift = (usual.filter(usual > 0).quantile(0.1) or 0) * share
        skew = usual.skew() or 0
        # A small cluster of high values is skew too, but a logarithm does not take that away.
        if skew > least_skew and abs((usual + lift).log().skew() or 0) < 0.6 * skew:
            found[column.name] = lift
    return found


def logarithms(frame: pl.DataFrame, logged: dict[str, float]) -> pl.DataFrame:
    return frame.with_columns((frame[name].cast(pl.Float64).clip(0) + lift).log10() for name, lift in logged.items())


def points_for(space: Space, frame: pl.DataFrame, metric: str) -> Floats:
    points = space.points(frame)
    if metric != "cosine":
        return points
    # A direction is taken from each column's own zero, not from its mean.
    spreads = np.array([each.spread if space.scale else 1.0 for each in space.features])
    return unit_rows(space.original_units(points) / spreads)


def label_rows(anchors: Anchors, frame: pl.DataFrame, points: Floats, threads: int) -> Integers:
    """A row that is blank throughout is in no cluster, wherever its estimates put it."""
    blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    return np.where(blank, NOISE, anchors.label(points, threads))


def cluster_column(labels: Integers) -> pl.DataFrame:
    return pl.DataFrame({"cluster": labels.astype(np.int64)})
