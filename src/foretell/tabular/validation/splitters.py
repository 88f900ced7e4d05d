"""Splitters that never train on the future. Equal times always fall on the same side."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from sklearn.model_selection import BaseCrossValidator

from foretell.arrays import Integers
from foretell.errors import InputError, checks_keywords, option, require_whole_number, subject
from foretell.report import charts
from foretell.series.layout.roles import as_names
from foretell.table.reading import read_table, require_columns
from foretell.tabular.labelled import row_times
from foretell.tabular.validation import Fold
from foretell.words import listing

Size: TypeAlias = int | float | str | timedelta

# What people write, for each of Polars' units.
_UNITS = {
    "s": ("s", "sec", "second"),
    "m": ("min", "minute"),
    "h": ("h", "hr", "hour"),
    "d": ("d", "day"),
    "w": ("w", "wk", "week"),
    "mo": ("mo", "month"),
    "q": ("q", "quarter"),
    "y": ("y", "yr", "year"),
}
Column: TypeAlias = str | int | Sequence[str] | None


class MovingWindowKFold(BaseCrossValidator):
    """A scikit-learn splitter for unsorted rows: each test window comes after its training window.

    Args:
        ts_column: The time column's name or position. By default, the only column of dates.
        n_splits: How many test windows to lay back from the last time.
        clipping: Keep every training window as long as the first.
        gap: What to skip before each test window: a count of distinct times, or a duration such as "3 months".
        test_size: Each test window: a share of the distinct times, a count of them, or a duration. By default, the
            times are divided evenly among the first training window and the test windows.
        max_train_size: The longest that a training window may be: a share, a count or a duration.
    """

    @checks_keywords
    def __init__(
        self,
        ts_column: Column = None,
        n_splits: int = 5,
        clipping: bool = False,
        gap: Size = 0,
        test_size: Size | None = None,
        max_train_size: Size | None = None,
    ) -> None:
        self.ts_column = ts_column
        self.n_splits = require_whole_number("n_splits", n_splits)
        self.clipping = clipping
        self.gap = gap
        self.test_size = test_size
        self.max_train_size = max_train_size

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds.

        Args:
            X, y, groups: Not used; scikit-learn passes them.
        """
        return self.n_splits

    @checks_keywords
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Each fold's training and test rows, as positions in time order.

        Args:
            X: A path, a frame or an array that holds the time column.
            y, groups: Not used; scikit-learn passes them.
        """
        return iter(self.folds(_time_column(X, self.ts_column)))

    def folds(self, times: pl.Series) -> list[Fold]:
        """The folds for a column of times that has been read already.

        Args:
            times: Each row's date or number, with no blanks.
        """
        return TimeWindows(times).folds(
            self.n_splits, self.test_size, self.gap, self.clipping, self.max_train_size, "max_train_size"
        )

    @checks_keywords
    def plot(self, X: Any) -> Any:
        """The folds along the time axis, as a Plotly figure.

        Args:
            X: A path, a frame or an array that holds the time column.
        """
        times = _time_column(X, self.ts_column)
        traces = [
            charts.line(times.gather(rows[[0, -1]]), [number, number], name, color=color, width=14)
            | {"showlegend": number == 1, "mode": "lines+markers", "marker": {"symbol": "line-ns-open", "size": 14}}
            for number, fold in enumerate(self.folds(times), start=1)
            for rows, name, color in zip(fold, ("training", "test"), (charts.BLUE, charts.ORANGE), strict=True)
        ]
        axis = {"autorange": "reversed", "dtick": 1, "showgrid": False}
        return charts.to_plotly(charts.chart(*traces, title="Folds", x_title=times.name, y_title="fold", yaxis=axis))


@checks_keywords
def ts_train_test_split(
    frame: Any, ts_column: Column = None, test_size: Size = 0.33, gap: Size = 0, train_size: Size | None = None
) -> Fold:
    """The positions of the earlier rows and of the latest ones, each in time order.

    Args:
        frame: A path, a frame or an array that holds the time column.
        ts_column: The time column's name or position. By default, the only column of dates.
        test_size: A share of the distinct times, a count of them, or a duration such as "3 months".
        gap: What to skip before the test rows: a count of distinct times, or a duration.
        train_size: Train on at most this much, the latest before the gap: a share, a count or a duration.
    """
    return TimeWindows(_time_column(frame, ts_column)).folds(1, test_size, gap, False, train_size, "train_size")[0]


def time_names(frame: pl.DataFrame, column: Column) -> tuple[str, ...]:
    names = frame.columns
    if column is None:
        dated = [name for name, kind in frame.schema.items() if kind in (pl.Date, pl.Datetime)]
        if len(dated) != 1:
            raise InputError(
                f"The time column could be any of {listing(dated or names)}. Name it with {option('ts_column')}."
            )
        return (dated[0],)
    if isinstance(column, int):
        column = names[column] if str(column) not in names and -len(names) <= column < len(names) else str(column)
    require_columns(frame, as_names(column), option("ts_column"))
    return as_names(column)


def _time_column(data: Any, column: Column) -> pl.Series:
    table = read_table(
        pl.from_numpy(data.reshape(len(data), -1), orient="row") if isinstance(data, np.ndarray) else data
    )
    return row_times(table, time_names(table.frame, column))


class TimeWindows:
    """Rows in time order. Windows are ranges of `distinct`, the sorted distinct times."""

    def __init__(self, times: pl.Series) -> None:
        ticks = times.to_physical().to_numpy()
        self.order = np.argsort(ticks, kind="stable")
        firsts = np.unique(ticks[self.order], return_index=True)[1]
        self.bounds = np.append(firsts, len(ticks))
        self.distinct = times.gather(self.order[firsts])

    def rows(self, start: int, stop: int) -> Integers:
        return self.order[self.bounds[start] : self.bounds[stop]]

    def folds(
        self, count: int, test_size: Size | None, gap: Size, clipping: bool, train_size: Size | None, train_name: str
    ) -> list[Fold]:
        """`count` test windows laid back from the last time, each with the training window before it."""
        times, test_size, gap = len(self.distinct), _as_python(test_size), _as_python(gap)
        each = times // (count + 1)
        starts = [
            times - back * each if test_size is None else self._back(times, test_size, back, "test_size")
            for back in range(count, 0, -1)
        ]
        stops = [*starts[1:], times]
        ends = [self._before(start, gap, "gap") if 0 < start < times else 0 for start in starts]
        if any(end <= 0 or stop <= start for end, start, stop in zip(ends, starts, stops, strict=True)):
            raise InputError(
                f"Column {self.distinct.name!r} has {times:,} distinct times, which leaves a window empty with "
                f"{count} split(s), {option('test_size')}{test_size!r} and {option('gap')}{gap!r}. Ask for fewer "
                "splits, or change the sizes."
            )
        firsts = [end - ends[0] if clipping else 0 for end in ends]
        if train_size is not None:
            limits = [self._back(end, _as_python(train_size), 1, train_name) for end in ends]
            firsts = np.maximum(firsts, np.minimum(limits, np.array(ends) - 1)).tolist()
        return [
            (self.rows(first, end), self.rows(start, stop))
            for first, end, start, stop in zip(firsts, ends, starts, stops, strict=True)
        ]

    def _back(self, stop: int, size: Size, windows: int, name: str) -> int:
        """Where so many windows of this size begin, if they end just before `stop`."""
        if isinstance(size, str | timedelta):
            return self._search(self._shift(stop - 1, size, windows, name), "right")
        if isinstance(size, Real) and not isinstance(size, Integral):
            if not 0 < size < 1:
                raise InputError(f'{subject(name)} is {size!r}. Give a share between 0 and 1, a count, or "3 months".')
            return stop - windows * math.ceil(round(float(size) * len(self.distinct), 9))
        return stop - windows * require_whole_number(name, size)

    def _before(self, index: int, size: Size, name: str) -> int:
        if isinstance(size, str | timedelta):
            return self._search(self._shift(index, size, 1, name), "left")
        return index - require_whole_number(name, size, least=0)

    def _search(self, moment: pl.Series, side: Any) -> int:
        return int(self.distinct.cast(moment.dtype).search_sorted(moment, side)[0])

    def _shift(self, index: int, duration: str | timedelta, times: int, name: str) -> pl.Series:
        """The moment `times` durations before a time. A month before a month's end is a month's end."""
        if self.distinct.dtype not in (pl.Date, pl.Datetime):
            raise InputError(
                f"{subject(name)} is the duration {duration!r}, but column {self.distinct.name!r} holds no dates. "
                "Give a count of distinct times."
            )
        count, unit = _parse_duration(duration, name)
        moment = self.distinct[index : index + 1]
        moment = moment.cast(pl.Datetime("us")) if moment.dtype == pl.Date else moment
        try:
            shifted = moment.dt.offset_by(f"-{count * times}{unit}")
        except pl.exceptions.ComputeError as error:
            raise InputError(
                f"{subject(name)} is {duration!r}, which is longer than the calendar. Shorten it."
            ) from error
        at_month_end = unit in ("mo", "q", "y") and moment.dt.month_end().equals(moment)
        return shifted.dt.month_end() if at_month_end else shifted


def _as_python(size: Any) -> Any:
    """NumPy counts its durations among the integers."""
    return size.astype("timedelta64[us]").item() if isinstance(size, np.timedelta64) else size


def _parse_duration(duration: str | timedelta, name: str) -> tuple[int, str]:
    if isinstance(duration, timedelta) and duration >= timedelta(0):
        return duration // timedelta(microseconds=1), "us"
    if match := re.fullmatch(r"\s*(\d{1,6})?\s*([a-z]+)\s*", str(duration).lower()):
        for unit, words in _UNITS.items():
            if match[2] in words or (len(match[2]) > 2 and match[2].removesuffix("s") in words):
                return int(match[1] or 1), unit
    raise InputError(
        f'{subject(name)} is {duration!r}. Give a count of distinct times, or a duration such as "3 months".'
    )
