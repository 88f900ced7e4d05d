"""Periods that the rows cover only in part. A month that is half over would look like a fall in sales.

The rows of each series' last period are kept, for later ones to join.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foretell.arrays import Flags, Integers
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.calendar.timeline import SeriesTimeline
from foretell.series.cleaning.grid import StepGrid
from foretell.series.layout.rows import LongRows, extremes


@dataclass(frozen=True)
class Coverage:
    """How to tell that a period is whole."""

    readings: bool  # one row at each step of the rows' own calendar, as from a meter; otherwise events, like orders
    quiet_start: int = 0  # for events: how many ticks may pass from a period's start to its first row
    quiet_end: int = 0


def measure_coverage(rows: LongRows, timeline: SeriesTimeline) -> Coverage:
    if _are_readings(rows, timeline):
        return Coverage(readings=True)
    calendar = timeline.calendar
    if not timeline.regrouped:
        return Coverage(readings=False)
    ticks = calendar.ticks(rows.times.unique().sort())
    positions = calendar.positions_at(ticks)
    heads = np.flatnonzero(np.diff(positions, prepend=positions[0] - 1))
    tails = np.append(heads[1:], len(ticks)) - 1
    starts = ticks[heads] - calendar.period_starts(positions[heads])
    ends = calendar.period_starts(positions[tails] + 1) - ticks[tails]
    margin = calendar.duration // 20
    if len(heads) < 4:
        longest = int(np.diff(ticks).max(initial=clock.DAY)) + margin
        return Coverage(False, longest, longest)
    return Coverage(False, _usual(starts[1:]) + margin, _usual(ends[:-1]) + margin)


def _usual(silences: Integers) -> int:
    """A long silence, but not one of the few before a weekend or a holiday."""
    return int(np.quantile(silences, 0.95 if len(silences) < 60 else 0.7, method="higher"))


def _are_readings(rows: LongRows, timeline: SeriesTimeline) -> bool:
    if timeline.source is None:
        return False
    if len(rows) > 500_000:
        rows = rows.filter(rows.series % min(len(rows) // 250_000, rows.series_count) == 0)
    positions = timeline.source.positions(rows.times)
    low, high = positions.min(), positions.max()
    gaps = np.diff(np.sort(rows.series * (high - low + 3) + positions - low))
    gaps_between_series = np.count_nonzero(np.bincount(rows.series)) - 1
    return bool(np.count_nonzero(gaps == 1) >= 0.8 * (len(gaps) - gaps_between_series))


def whole_periods(
    rows: LongRows, timeline: SeriesTimeline, coverage: Coverage, aggregate: str | None
) -> tuple[Integers, Integers]:
    """[series] each; the first and last position that is not known to be a part period."""
    calendar, source = timeline.calendar, timeline.source
    first, last = rows.span()
    if coverage.readings and source:
        # A sum needs all but a reading in a hundred; a mean is fair with nine in ten.
        spare = 1 + int(calendar.duration / source.duration * (0.01 if aggregate == "sum" else 0.1))
        steps = extremes(rows.series, source.positions(rows.times), rows.series_count)
        before, after = (
            calendar.positions(source.times(np.where(last >= first, step, 0)))
            for step in (steps[0] - spare, steps[1] + spare)
        )
        return first + (before == first), last - (after == last)
    earliest, latest = calendar.ticks(rows.times.gather([rows.times.arg_min() or 0, rows.times.arg_max() or 0]))
    low, high = first.min(), last.max()
    start, end = calendar.period_starts(np.array([low, high + 1]))
    low += earliest - start > coverage.quiet_start
    high -= end - latest > coverage.quiet_end
    return np.maximum(first, low), np.minimum(last, high)


def blank_thin_sums(
    grid: StepGrid, rows: LongRows, timeline: SeriesTimeline, trust_end: bool, notes: list[Note]
) -> None:
    """A day's sum over half of its readings is not the day's sum."""
    calendar, source = timeline.calendar, timeline.source
    if source is None:
        return
    given = ~np.isnan(rows.columns[0])
    counts = np.bincount(grid.cells(rows.series[given], rows.positions[given]), minlength=grid.values.shape[1])
    # Shops close for holidays, and meters do not.
    least = calendar.duration / source.duration * (0.8 if source.within_day else 0.5)
    if source.open_steps:
        least = 0.5 * np.median(counts)
    thin = (counts > 0) & (counts < least)
    thin[(grid.starts + grid.lengths - 1)[grid.lengths > 0]] &= not trust_end
    if thin.any():
        grid.values[0, thin] = np.nan
        example = calendar.label(grid.locate(int(thin.argmax()))[1])
        notes.append(told.thin_sums_blanked(int(thin.sum()), example))


def open_rows(rows: LongRows, timeline: SeriesTimeline) -> LongRows | None:
    if not timeline.regrouped:
        return None
    return replace(rows.filter(rows.positions == rows.span()[1][rows.series]), origin=None)


def after_open_rows(held: LongRows, rows: LongRows, calendar: Calendar, readings: bool) -> LongRows:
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
    return LongRows(rows.keys, series, times, columns, positions=positions)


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
