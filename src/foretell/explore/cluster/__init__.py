"""`cluster`: groups of like rows, each described in words."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats
from foretell.errors import InputError, require_choice, require_whole_number, subject
from foretell.explore.cluster import report
from foretell.explore.cluster.methods import METHODS, ClusterMethod, ClusterOptions, silhouette_of
from foretell.explore.cluster.model import (
    Clustering,
    cluster_column,
    label_rows,
    logarithms,
    points_for,
    skewed_columns,
)
from foretell.explore.cluster.schema import CLUSTER
from foretell.explore.neighbours import one_thread
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import Space, choose_columns
from foretell.notes import explore as told
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.results import Source
from foretell.series.layout.roles import Names
from foretell.table.reading import ReadKeywords, ReadOptions, read_table, takes_read_keywords

_METRICS = ("euclidean", "cosine", "manhattan")


class ClusterResult(Exploration):
    """`table` has `cluster`: 0 is the largest, and -1 is noise."""

    kind = "cluster"
    _schema = CLUSTER
    model: Clustering

    @property
    def method(self) -> str:
        """What gave the answer: "kmeans", "dbscan", "hdbscan", "peaks" (of density) or "none"."""
        return self.model.method

    @property
    def k(self) -> int:
        """How many clusters there are, noise aside."""
        return self.model.anchors.count

    @property
    def eps(self) -> float | None:
        """DBSCAN's radius, given or suggested."""
        return self.model.eps

    @property
    def silhouette(self) -> float | None:
        """The mean silhouette, from -1 to 1, of the rows that are not noise; None without two clusters."""
        return self.model.silhouette

    @property
    def silhouettes(self) -> dict[int, float]:
        """The silhouette of k-means for each k that was tried."""
        return self.model.silhouettes

    @cached_property
    def profiles(self) -> Any:
        """A row per cluster: its size, a description, and each column's mean, or its most common values."""
        return self._for_caller(
            report.profile(self.model, self.source.frame, self.added["cluster"].to_numpy(), False)[0]
        )

    @property
    def centres(self) -> Any:
        """A row per cluster, with the mean of each number, in its own units, and the share of each category."""
        return self._for_caller(report.centres(self.model.space, self.source.frame, self.added["cluster"]))

    @cached_property
    def _described(self) -> tuple[pl.DataFrame, Floats]:
        """The profiles, and [clusters, features] how far each cluster lies from the whole, in standard deviations."""
        return report.profile(self.model, self.source.frame, self.added["cluster"].to_numpy(), True)

    def summary(self) -> Summary:
        return report.summary(self.model, self.source.name, self.added, self._described[0])

    def sections(self) -> list[Section]:
        return report.sections(self.model, self.source.frame, self.added, *self._described)


@takes_read_keywords
def cluster(
    data: Any,
    method: str = "auto",
    k: int | None = None,
    eps: float | None = None,
    scale: bool = True,
    *,
    columns: Names = None,
    exclude: Names = None,
    metric: str = "euclidean",
    neighbours: int = 5,
    min_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> ClusterResult:
    """Group the rows, and describe each group.

    Args:
        data: A path, a pandas or Polars frame, or an Arrow table.
        method: "auto", which may find no clusters, or "kmeans", "dbscan" or "hdbscan".
        k: How many clusters to make. They are k-means' unless the rows show just that many of another shape.
        eps: The radius of a dense place. It selects DBSCAN.
        scale: Standardise the numbers. If False, they keep their own units.
        columns, exclude: The columns to use, and those to leave out. By default, all that are usable.
        metric: "euclidean", "cosine" or "manhattan" (not for k-means).
        neighbours: How many rows make a dense place, for DBSCAN and HDBSCAN.
        min_size: The fewest rows in a cluster. It selects HDBSCAN.
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
    """
    seed, threads = check_run(seed, threads)
    settings = ClusterOptions(k, eps, neighbours, min_size, metric, seed, threads)
    chosen = _settle_method(method, settings)
    table = read_table(data, ReadOptions(**reading))
    frame, notes = choose_columns(table, columns, exclude, least_rows=2)
    # Taken once here, since taking the limit costs milliseconds and every small step would repeat that.
    with Progress(progress, total=3) as bar, one_thread():
        logged = skewed_columns(frame) if chosen.tames and scale and metric != "cosine" else {}
        tamed = logarithms(frame, logged)
        wild, wild_columns = _wild_rows(tamed) if chosen.tames else (np.zeros(frame.height, bool), [])
        space = Space.fit(tamed.filter(~wild), scale)
        points = points_for(space, tamed, metric)
        settings = replace(settings, sources=tuple(feature.source for feature in space.features))
        bar.advance("Finding clusters")
        answer = chosen.find(points[~wild], settings)
        bar.advance("Labelling the rows")
        points = points if answer.used is None else points[:, answer.used]
        anchors, labels = answer.anchors.largest_first(label_rows(answer.anchors, frame, points, threads))
    if logged:
        notes.append(told.compared_by_ratios(list(logged)))
    if wild.any():
        notes.append(told.wild_rows_set_aside(int(wild.sum()), wild_columns, int(wild.argmax()) + 1))
    if anchors.count == 0:
        answer.notes.append(told.all_rows_noise())
    silhouette = silhouette_of(points, labels, settings)
    model = Clustering(
        space,
        metric,
        answer.method,
        anchors,
        answer.used,
        silhouette,
        answer.silhouettes,
        answer.eps,
        logged,
        answer.reaches,
    )
    return ClusterResult(Source.of(data, table), cluster_column(labels), model, [*table.notes, *notes, *answer.notes])


def _settle_method(method: str, settings: ClusterOptions) -> ClusterMethod:
    require_choice("method", method, METHODS)
    require_choice("metric", settings.metric, _METRICS)
    require_whole_number("neighbours", settings.neighbours, least=2)
    for name, value, least in (("k", settings.k, 1), ("min_size", settings.min_size, 2)):
        if value is not None:
            require_whole_number(name, value, least)
    if settings.eps is not None and not (isinstance(settings.eps, Real) and 0 < settings.eps < np.inf):
        raise InputError(f"{subject('eps')} is {settings.eps!r}. Give a distance above 0.")
    for owner, each in METHODS.items():
        if each.selected_by and getattr(settings, each.selected_by) is not None:
            if METHODS[method].selected_by not in (None, each.selected_by):
                raise InputError(
                    f"{subject(each.selected_by)} is a setting of {owner}, but the method is {method}. "
                    "Leave one of them out."
                )
            method = method if method == "auto" and owner == "kmeans" else owner
    if settings.metric == "manhattan" and (method == "kmeans" or settings.k is not None):
        raise InputError(
            f"k-means cannot use Manhattan distance. Choose another {subject('metric')}, or dbscan or hdbscan."
        )
    return METHODS[method]


def _wild_rows(frame: pl.DataFrame) -> tuple[Flags, list[str]]:
    """The rows, and their columns. One value such as -9999 would squeeze the rest together, and pass for a cluster."""
    wild, names = np.zeros(frame.height, bool), []
    for column in frame.select(pl.selectors.numeric().cast(pl.Float64).fill_nan(None)):
        low, high = column.quantile(0.01, "higher"), column.quantile(0.99, "lower")
        if low is not None and high is not None and low < high:
            margin = 3 * (high - low)
            beyond = ~column.is_between(low - margin, high + margin).fill_null(True).to_numpy()
            wild |= beyond
            if beyond.any():
                names.append(column.name)
    # In a short or sparse table, extremes are too common to set aside.
    return (wild, names) if wild.mean() <= 0.05 else (np.zeros_like(wild), [])
