"""`cluster`: groups of like rows, each described in words."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.errors import InputError, require_choice, require_whole_number
from foretell.explore.clustering import centres
from foretell.explore.clustering.anchors import NOISE, Anchors
from foretell.explore.clustering.methods import METHODS, Settings
from foretell.explore.clustering.profiles import profile
from foretell.explore.neighbours import one_thread, unit_rows
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import Space, choose_columns
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.series.layout.roles import Names
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.source import Source
from foretell.words import counted

_METRICS = ("euclidean", "cosine", "manhattan")


@dataclass(frozen=True)
class Clustering:
    space: Space
    metric: str
    method: str
    anchors: Anchors
    used: Flags | None
    silhouette: float | None
    silhouettes: dict[int, float]
    eps: float | None
    reaches: Floats | None

    def to_saved(self) -> dict[str, Any]:
        parts = {"space": self.space.to_saved(), "anchors": vars(self.anchors)}
        return vars(self) | parts | {"silhouettes": list(self.silhouettes.items())}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        parts = {"space": Space.from_saved(saved["space"]), "anchors": Anchors(**saved["anchors"])}
        fields: dict[str, Any] = saved | parts | {"silhouettes": dict(saved["silhouettes"])}
        return cls(**fields)


class ClusterResult(Exploration):
    """`table` has `cluster`: 0 is the largest, and -1 is noise."""

    kind = "cluster"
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

    @property
    def profiles(self) -> Any:
        """A row per cluster: its size, a description, and each column's mean or most common value."""
        return self._for_caller(self.described[0])

    @cached_property
    def described(self) -> tuple[pl.DataFrame, Floats]:
        """The profiles, and [clusters, features] how far each cluster lies from the whole, in standard deviations."""
        return profile(self.model.space, self.source.frame, self.added["cluster"].to_numpy())

    def summary(self) -> Summary:
        from foretell.explore.clustering.report import summary

        return summary(self)

    def sections(self) -> list[Section]:
        from foretell.explore.clustering.report import sections

        return sections(self)

    @classmethod
    def _load_model(cls, saved: dict[str, Any]) -> Clustering:
        return Clustering.from_saved(saved)

    def _text_columns(self) -> list[str]:
        return self.model.space.encoder.text_columns

    def _apply(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[str]]:
        model = self.model
        frame, notes = model.space.read(table)
        points = _points(model.space, frame, model.metric)
        return _column(
            _label(model.anchors, frame, points if model.used is None else points[:, model.used], threads)
        ), notes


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
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> ClusterResult:
    """Group the rows. `method` is "auto", which may find no clusters, or "kmeans", "dbscan" or "hdbscan".

    Giving `k` selects k-means, `eps` DBSCAN, and `min_size` (rows in a cluster) HDBSCAN. `neighbours` is how many rows
    make a dense place for those two. `metric` is "euclidean", "cosine" or "manhattan" (not for k-means). `columns` and
    `exclude` limit what is used. With `scale=False`, numbers keep their own units.
    """
    seed, threads = check_run(seed, threads)
    settings = Settings(k, eps, neighbours, min_size, metric, seed, threads)
    method = _settle_method(method, settings)
    table = read_table(data, ReadOptions(sheet, encoding, separator, decimal, date_format))
    frame, notes = choose_columns(table, columns, exclude, least_rows=2)
    # Taken once here, since taking the limit costs milliseconds and every small step would repeat that.
    with Progress(progress, total=3) as bar, one_thread():
        wild = _wild_rows(frame) if method == "auto" else np.zeros(frame.height, bool)
        space = Space.fit(frame.filter(~wild), scale)
        points = _points(space, frame, metric)
        bar.advance("Finding clusters")
        answer = METHODS[method](points[~wild], settings)
        bar.advance("Labelling the rows")
        points = points if answer.used is None else points[:, answer.used]
        anchors, labels = answer.anchors.largest_first(_label(answer.anchors, frame, points, threads))
    if wild.any():
        notes.append(
            f"Did not learn from {counted(int(wild.sum()), 'row')} with a value far beyond its column's others."
        )
    if anchors.count == 0:
        answer.notes.append("No clusters: every row is noise. A larger --eps or a smaller --min-size finds more.")
    silhouette = _silhouette(points, labels, settings)
    model = Clustering(
        space, metric, answer.method, anchors, answer.used, silhouette, answer.silhouettes, answer.eps, answer.reaches
    )
    return ClusterResult(Source.of(data, table), _column(labels), model, [*table.notes, *notes, *answer.notes])


def _settle_method(method: str, settings: Settings) -> str:
    require_choice("method", method, METHODS)
    require_choice("metric", settings.metric, _METRICS)
    require_whole_number("neighbours", settings.neighbours, least=2)
    for option, value, least in (("k", settings.k, 1), ("min_size", settings.least_size, 2)):
        if value is not None:
            require_whole_number(option, value, least)
    if settings.eps is not None and not (isinstance(settings.eps, Real) and 0 < settings.eps < np.inf):
        raise InputError(f"eps is {settings.eps!r}. Give a distance above 0.")
    owners = (
        ("k", settings.k, "kmeans"),
        ("eps", settings.eps, "dbscan"),
        ("min-size", settings.least_size, "hdbscan"),
    )
    for option, value, owner in owners:
        if value is not None and method not in ("auto", owner):
            raise InputError(f"--{option} is a setting of {owner}, but the method is {method}. Leave one of them out.")
        method = method if value is None else owner
    if method == "kmeans" and settings.metric == "manhattan":
        raise InputError("k-means cannot use Manhattan distance. Choose another --metric, or dbscan or hdbscan.")
    return method


def _wild_rows(frame: pl.DataFrame) -> Flags:
    """One value such as -9999 would squeeze the rest of its column together, and pass for a cluster."""
    wild = np.zeros(frame.height, bool)
    for column in frame.select(pl.selectors.numeric().cast(pl.Float64).fill_nan(None)):
        low, high = column.quantile(0.01, "higher"), column.quantile(0.99, "lower")
        if low is not None and high is not None and low < high:
            margin = 3 * (high - low)
            wild |= ~column.is_between(low - margin, high + margin).fill_null(True).to_numpy()
    # In a short or sparse table, extremes are too common to set aside.
    return wild if wild.mean() <= 0.05 else np.zeros_like(wild)


def _points(space: Space, frame: pl.DataFrame, metric: str) -> Floats:
    points = space.points(frame)
    if metric != "cosine":
        return points
    # A direction is taken from each column's own zero, not from its mean.
    spreads = np.array([each.spread if space.scale else 1.0 for each in space.features])
    return unit_rows(space.original_units(points) / spreads)


def _label(anchors: Anchors, frame: pl.DataFrame, points: Floats, threads: int) -> Integers:
    """A row that is blank throughout is in no cluster, wherever its estimates put it."""
    blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    return np.where(blank, NOISE, anchors.label(points, threads))


def _silhouette(points: Floats, labels: Integers, settings: Settings) -> float | None:
    clustered = np.flatnonzero(labels != NOISE)
    rows = clustered[sample_rows(len(clustered), centres.SILHOUETTE_ROWS, settings.seed)]
    if len(np.unique(labels[rows])) < 2:
        return None
    return centres.silhouette(centres.pair_distances(points[rows], settings.power), labels[rows])


def _column(labels: Integers) -> pl.DataFrame:
    return pl.DataFrame({"cluster": labels.astype(np.int64)})
