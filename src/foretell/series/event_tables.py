"""A user's table of events, as one row for each day that an event touches."""

import numpy as np
import polars as pl

from foretell.arrays import Integers, spans
from foretell.errors import InputError
from foretell.series import clock
from foretell.series.time_columns import infer_time, read_times, words_of
from foretell.table.reading import Table
from foretell.words import listing

NAME, DATE = "foretell:name", "foretell:date"  # unlike any column of `by`
MOST_DAYS = 366  # before, during or after one event


def read_events(table: Table, keys: pl.DataFrame) -> pl.DataFrame:
    """NAME, DATE, and the columns of `keys` that the table has. Each day before or after is an event of its own."""
    frame = table.frame
    by = [name for name in keys.columns if name in frame.columns]
    before, after, end = (
        _called(frame, *words) for words in (("before", "lower"), ("after", "upper"), ("end", "until"))
    )
    free = [name for name in frame.columns if name not in (*by, before, after, end)]
    time = infer_time(table, free)
    if not time:
        raise InputError(f"The table of events has no column of dates. Its columns are: {listing(frame.columns)}.")
    starts = _days(read_times(table, time))
    lengths = _bounded(_days(table.times(end).fill_null(read_times(table, time))) - starts, end) if end else starts * 0
    earlier, later = (
        _bounded(np.abs(table.numbers(name).fill_null(0).to_numpy()), name) if name else starts * 0
        for name in (before, after)
    )
    rows = np.repeat(np.arange(frame.height), earlier + lengths + later + 1)
    days = spans(-earlier, earlier + lengths + later + 1)
    distance = pl.Series(np.where(days < 0, days, np.maximum(days - lengths[rows], 0)))
    suffix = distance.replace_strict({each: f" {each:+d}" if each else "" for each in distance.unique()}, default="")
    names = _names(frame, [name for name in free if name not in time]).gather(rows) + suffix
    return pl.DataFrame(
        [names.alias(NAME), pl.Series(DATE, starts[rows] + days), *(frame[name].gather(rows) for name in by)]
    )


def _called(frame: pl.DataFrame, *words: str) -> str | None:
    return next((name for name in frame.columns if set(words).intersection(words_of(name))), None)


def _days(times: pl.Series) -> Integers:
    if times.has_nulls() or not times.dtype.is_temporal():
        raise InputError(f"Column {times.name!r} of the table of events must hold a date in every row.")
    return clock.wall_ticks(times) // clock.DAY


def _bounded(days: np.ndarray, column: str) -> Integers:
    if (wrong := np.flatnonzero((days < 0) | (days > MOST_DAYS) | (days % 1 != 0))).size:
        raise InputError(
            f"Row {wrong[0] + 1} of the table of events gives {days[wrong[0]]:g} days in column {column!r}. "
            f"Give from 0 to {MOST_DAYS} whole days."
        )
    return days.astype(np.int64)


def _names(frame: pl.DataFrame, columns: list[str]) -> pl.Series:
    labels = [name for name in columns if frame[name].dtype in (pl.String, pl.Categorical, pl.Enum)]
    named = [name for name in labels if {"holiday", "event", "name"}.intersection(words_of(name))] or labels
    if not named:
        return pl.repeat("event", frame.height, eager=True)
    return frame[named[0]].cast(pl.String).fill_null("event")
