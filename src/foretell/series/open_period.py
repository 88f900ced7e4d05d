"""When rows are regrouped, the last period may not be over, so its rows are kept for later ones to join."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.arrays import Flags
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.rows import Rows
from foretell.series.timeline import Timeline


def open_rows(rows: Rows, timeline: Timeline) -> Rows | None:
    if not timeline.regrouped:
        return None
    return replace(rows.filter(rows.positions == rows.span()[1][rows.series]), origin=None)


def after_open_rows(held: Rows, rows: Rows, calendar: Calendar, readings: bool) -> Rows:
    """The rows that were held, less any that are now given again, and then the new rows."""
    held_ticks, new_ticks = calendar.ticks(held.times), calendar.ticks(rows.times)
    old, new = (
        pl.DataFrame({"series": each.series.astype(np.int64), "tick": ticks, "value": each.columns[0]})
        for each, ticks in ((held, held_ticks), (rows, new_ticks))
    )
    kept = ~(_readings_given_again(old, new) if readings else _events_given_again(old, new))
    held = held.filter(kept)
    if held.times.dtype == rows.times.dtype:
        times = pl.concat([held.times, rows.times])
    else:
        times = clock.to_datetimes(np.concatenate([held_ticks[kept], new_ticks]), None)
    columns = [np.concatenate(pair) for pair in zip(held.columns, rows.columns, strict=True)]
    series, positions = np.concatenate([held.series, rows.series]), np.concatenate([held.positions, rows.positions])
    return Rows(rows.keys, series, times, columns, positions=positions)


def _readings_given_again(old: pl.DataFrame, new: pl.DataFrame) -> Flags:
    old_times, new_times = (frame.select("series", "tick").to_struct() for frame in (old, new))
    return old_times.is_in(new_times.implode()).to_numpy()


def _events_given_again(old: pl.DataFrame, new: pl.DataFrame) -> Flags:
    """Order lines have no identity. A stretch of mostly the same lines is a fresh export; any other is more lines."""
    start, end = new["tick"].min(), old["tick"].max()
    overlap = old["tick"].is_between(start, new["tick"].max()) & old["series"].is_in(new["series"].implode())
    old, new = (
        frame.with_columns(copy=pl.int_range(pl.len()).over(frame.columns))
        for frame in (old.filter(overlap), new.filter(pl.col("tick") <= end))
    )
    same = old.join(new, on=old.columns, how="semi").height
    return overlap.to_numpy() & (same == old.height == new.height if start == end else same > old.height / 2)
