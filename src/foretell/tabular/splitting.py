"""Splitters that never train on the future."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from sklearn.model_selection import BaseCrossValidator

from foretell.errors import InputError, require_whole_number
from foretell.report import charts
from foretell.series.layout.roles import as_names
from foretell.table.reading import read_table, require_columns
from foretell.tabular.windows import Fold, Size, Timeline, row_times
from foretell.words import listing

Column: TypeAlias = str | int | Sequence[str] | None


class MovingWindowKFold(BaseCrossValidator):
    """A scikit-learn splitter for unsorted rows: each test window comes after its training window.

    `ts_column` names the time column (or gives its position); left out, it is the only column of dates.
    `clipping=True` keeps every training window as long as the first. `gap` and `test_size` count distinct times, or
    take a duration such as "3 months". Folds are row positions, in time order.
    """

    def __init__(
        self,
        ts_column: Column = None,
        n_splits: int = 5,
        clipping: bool = False,
        gap: Size = 0,
        test_size: Size | None = None,
    ) -> None:
        self.ts_column = ts_column
        self.n_splits = require_whole_number("n_splits", n_splits)
        self.clipping = clipping
        self.gap = gap
        self.test_size = test_size

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        return iter(self.folds(_time_column(X, self.ts_column)))

    def folds(self, times: pl.Series) -> list[Fold]:
        """The folds for a column of times that has been read already."""
        return Timeline(times).folds(self.n_splits, self.test_size, self.gap, self.clipping)

    def plot(self, X: Any) -> Any:
        """The folds along the time axis, as a Plotly figure."""
        times = _time_column(X, self.ts_column)
        traces = [
            charts.line(times.gather(rows[[0, -1]]), [number, number], name, color=color, width=14)
            | {"showlegend": number == 1, "mode": "lines+markers", "marker": {"symbol": "line-ns-open", "size": 14}}
            for number, fold in enumerate(self.folds(times), start=1)
            for rows, name, color in zip(fold, ("training", "test"), (charts.BLUE, charts.ORANGE), strict=True)
        ]
        axis = {"autorange": "reversed", "dtick": 1, "showgrid": False}
        return charts.to_plotly(charts.chart(*traces, title="Folds", x_title=times.name, y_title="fold", yaxis=axis))


def ts_train_test_split(frame: Any, ts_column: Column = None, test_size: Size = 0.33, gap: Size = 0) -> Fold:
    """The positions of the earlier rows and of the latest ones, each in time order.

    `test_size` is a share of the distinct times, a count of them, or a duration such as "3 months".
    """
    return Timeline(_time_column(frame, ts_column)).folds(1, test_size, gap)[0]


def time_names(frame: pl.DataFrame, column: Column) -> tuple[str, ...]:
    names = frame.columns
    if column is None:
        dated = [name for name, kind in frame.schema.items() if kind in (pl.Date, pl.Datetime)]
        if len(dated) != 1:
            raise InputError(f"The time column could be any of {listing(dated or names)}. Name it with ts_column.")
        return (dated[0],)
    if isinstance(column, int):
        column = names[column] if str(column) not in names and -len(names) <= column < len(names) else str(column)
    require_columns(frame, as_names(column), "ts_column")
    return as_names(column)


def _time_column(data: Any, column: Column) -> pl.Series:
    table = read_table(
        pl.from_numpy(data.reshape(len(data), -1), orient="row") if isinstance(data, np.ndarray) else data
    )
    return row_times(table, time_names(table.frame, column))
