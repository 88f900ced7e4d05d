"""How a table's rows lie in time: their calendar, their gaps, and the times that are given twice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.errors import InputError
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.series.calendar import Calendar
from foretell.series.calendar.spacing import infer_calendar
from foretell.series.keys import number_series, series_count
from foretell.series.layout.roles import Names, as_names, infer_series_columns
from foretell.series.layout.time_columns import dated_headers, infer_time, read_times, written_periods
from foretell.table.reading import Table
from foretell.table.unreadable import UnreadableColumn


@dataclass(frozen=True, eq=False)
class Timing:
    columns: tuple[str, ...]  # that hold the time or, if `across`, are named after times
    by: tuple[str, ...]
    across: bool
    times: pl.Series  # one for each row or, if `across`, for each of `columns`
    series: Integers  # likewise
    series_count: int
    calendar: Calendar | None
    gaps: pl.DataFrame  # the `by` columns, after, before, absent; the longest first
    repeats: Integers  # the rows at a time that an earlier row of their series has


def study_times(table: Table, time: Names, by: Names, notes: list[Note]) -> Timing | None:
    """None for a table without times. What keeps a forecast from finding them goes into `notes`."""
    try:
        columns = as_names(time) or infer_time(
            table, [name for name in table.frame.columns if name not in as_names(by)]
        )
        if columns:
            return _down_the_rows(table, columns, by)
        across = dated_headers(table, table.frame.columns)
        return across and _timing(table, across[0], across[1], pl.DataFrame(), table.frame.height)
    except InputError as error:
        # The profile of a column that cannot be read says so already.
        column = error.column if isinstance(error, UnreadableColumn) else None
        if column not in table.frame.columns or table.resembles(column) != "date":
            notes.append(told.gaps_not_sought(str(error)))
        return None


def _down_the_rows(table: Table, columns: tuple[str, ...], by: Names) -> Timing | None:
    times = read_times(table, columns)
    if not times.count():
        return None
    others = [name for name in table.frame.columns if name not in columns]
    keys = infer_series_columns(table, times, others, False) if by is None else as_names(by)
    return _timing(table, columns, times, table.frame.select(keys), None)


def _timing(
    table: Table, columns: tuple[str, ...], times: pl.Series, key_columns: pl.DataFrame, wide_rows: int | None
) -> Timing:
    keys, series = number_series(key_columns, len(times))
    calendar = infer_calendar(times.drop_nulls().unique().sort(), written_periods(table, () if wide_rows else columns))
    points = pl.DataFrame({"series": series, "time": times}).with_row_index("row").drop_nulls()
    points = points.sort("series", "time", maintain_order=True)
    is_repeat = (pl.col("series") == pl.col("series").shift()) & (pl.col("time") == pl.col("time").shift())
    repeats = np.sort(points.filter(is_repeat)["row"].to_numpy()).astype(np.int64)
    gaps = _gaps(points, keys, calendar)
    count = series_count(keys) if wide_rows is None else wide_rows
    return Timing(columns, tuple(keys.columns), wide_rows is not None, times, series, count, calendar, gaps, repeats)


def _gaps(points: pl.DataFrame, keys: pl.DataFrame, calendar: Calendar | None) -> pl.DataFrame:
    times, series = points["time"], points["series"].to_numpy()
    absent = np.diff(calendar.positions(times)) - 1 if calendar else np.zeros(len(times) - 1, dtype=np.int64)
    if calendar and calendar.zone and calendar.within_day:
        # The hour that the clock skips in spring is no gap.
        elapsed = np.diff(times.dt.epoch("us").to_numpy()) // calendar.duration - 1
        absent = np.minimum(absent, elapsed)
    found = np.flatnonzero((absent > 0) & (series[1:] == series[:-1]))
    found = found[np.argsort(-absent[found], kind="stable")]
    spans = {"after": times[found], "before": times[found + 1], "absent": pl.Series(absent[found])}
    named = keys[series[found]].to_dict() if keys.width else {}
    return pl.DataFrame({f"{name}_" if name in spans else name: key for name, key in named.items()} | spans)


def longest_stretch(timing: Timing, blank: pl.Series) -> pl.DataFrame:
    """One row: the start and end of the longest run of blanks within a series, and how many rows it has."""
    points = pl.DataFrame({"series": timing.series, "time": timing.times, "blank": blank}).drop_nulls()
    points = points.sort("series", "time").with_columns(run=pl.struct("series", "blank").rle_id()).filter("blank")
    runs = points.group_by("run").agg(start=pl.min("time"), end=pl.max("time"), longest=pl.len().cast(pl.Int64))
    return runs.sort("longest", "start", descending=[True, False]).select(pl.col("start", "end", "longest").first())
