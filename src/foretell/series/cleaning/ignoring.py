"""Periods whose values the user asks to take as unknown, such as a lockdown or a refit."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Flags, Integers, spans
from foretell.errors import InputError, option, subject
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series.calendar.timeline import SeriesTimeline
from foretell.series.cleaning.grid import StepGrid
from foretell.series.keys import matching_series, series_names
from foretell.table.dates import parse_times, plainest, written_length
from foretell.table.names import words_of
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.unreadable import UnreadableColumn
from foretell.words import listing

FIRST, LAST = "foretell:first", "foretell:last"  # calendar positions; unlike any column of `by`
_STARTS, _ENDS = {"start", "from", "begin", "first"}, {"end", "to", "until", "last"}


def period_tables(ignore: Any, options: ReadOptions) -> list[Table]:
    """Whatever `ignore` may be, as tables whose times are still as written. A tuple of two times is one period."""
    is_pair = isinstance(ignore, tuple) and len(ignore) == 2 and not any(map(_is_list, ignore))
    tables, pairs = [], []
    for item in ignore if _is_list(ignore) and not is_pair else [ignore]:
        if isinstance(item, Table):
            tables.append(item)
        elif hasattr(item, "columns") or isinstance(item, os.PathLike) or _is_file_name(item):
            beside = replace(options, sheet=None)
            tables.append(read_table(item, beside, read_table(item, beside).frame.columns))
        else:
            ends = list(item) if _is_list(item) else str(item).split("..")
            if len(ends) not in (1, 2) or any(end is None or not str(end).strip() for end in ends):
                raise InputError(f"{subject('ignore')} holds {item!r}. Give each period as its start and its end.")
            pairs.append((str(ends[0]), str(ends[-1])))
    return tables + [Table(pl.DataFrame(pairs, ["start", "end"], orient="row"))] * bool(pairs)


def _is_list(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str) and not hasattr(item, "columns")


def _is_file_name(item: Any) -> bool:
    return isinstance(item, str) and (Path(item).is_file() or re.search(r"\.[A-Za-z]{2,7}$", item) is not None)


def read_periods(
    ignore: Any, options: ReadOptions, keys: pl.DataFrame, timeline: SeriesTimeline
) -> pl.DataFrame | None:
    """FIRST, LAST, and perhaps columns of `by`, where null means every series."""
    found = [_periods(table, options, keys, timeline) for table in period_tables(ignore, options)]
    return pl.concat(found, how="diagonal_relaxed") if found else None


def _periods(table: Table, options: ReadOptions, keys: pl.DataFrame, timeline: SeriesTimeline) -> pl.DataFrame:
    frame, calendar = table.frame, timeline.calendar
    free = [name for name in frame.columns if name not in keys.columns]
    timed = [name for name in free if table.resembles(name) == "date" or {*words_of(name)} & (_STARTS | _ENDS)]
    timed = sorted(timed or free, key=lambda name: bool(_ENDS.intersection(words_of(name))))
    if len(timed) not in (1, 2) or frame[timed[0]].has_nulls():
        raise InputError(
            f"The table in {option('ignore')} has the columns {listing(frame.columns)}. "
            "Give it a date in every row, or a start and an end."
        )
    starts, ends = (plainest(frame[name]).cast(pl.String) for name in (timed[0], timed[-1]))
    ends = ends.fill_null(starts)
    texts = pl.concat([starts, ends]).unique().alias("ignore").to_frame()
    bounds: dict[str, tuple[int, int]] = {}
    for _, alike in texts.group_by(pl.col("ignore").str.replace_all(r"\d+", "9").str.replace_all(r"\p{L}+", "a")):
        bounds |= _bounds(alike.to_series(), options, timeline)
    low, high = np.array([(bounds[start][0], bounds[end][1]) for start, end in zip(starts, ends, strict=True)]).T
    if (wrong := np.flatnonzero(low > high)).size:
        row = int(wrong[0])
        raise InputError(f"{subject('ignore')} runs from {starts[row]} back to {ends[row]}. Give the start first.")
    calendar = calendar if timeline.regrouped and not calendar.within_day else replace(calendar, slack=0)
    first, last = calendar.positions_at(low), calendar.positions_at(high)
    if calendar.open_steps:  # a closed day is no part of the open one before it
        first += calendar.period_starts(first) + calendar.duration <= low
    elif calendar.unit in ("week", "step") and not timeline.regrouped:  # a week's date may be its last day
        first += (calendar.ticks_at(first) < low) & (first < last)
    by = [frame[name] for name in keys.columns if name in frame.columns]
    return pl.DataFrame([pl.Series(FIRST, first), pl.Series(LAST, last), *by])


def _bounds(texts: pl.Series, options: ReadOptions, timeline: SeriesTimeline) -> dict[str, tuple[int, int]]:
    """The first and the last tick of what each text names: a moment, a day, a month, a year."""
    calendar = timeline.calendar
    try:
        times = parse_times(texts, None, options.date_order)
    except UnreadableColumn as error:
        try:
            times = parse_times(texts, options.date_format, options.date_order)
        except UnreadableColumn:
            raise InputError(f"{subject('ignore')} holds {error.value!r}, {error.problem}") from error
    numbered = times.dtype.is_integer()
    if numbered != (calendar.unit == "step") and not (numbered and times.is_between(1000, 9999).all()):
        wanted = "dates" if numbered else "step numbers"
        raise InputError(f"{subject('ignore')} holds {texts[0]!r}, but the history has {wanted}. Give {wanted}.")
    if calendar.unit == "step":
        return {text: (step, step) for text, step in zip(texts, times, strict=True)}
    firsts = pl.select(pl.date(pl.lit(times), 1, 1)).to_series() if numbered else times
    after = firsts.cast(pl.Datetime("us")) if firsts.dtype == pl.Date else firsts
    after = after.dt.offset_by(pl.Series(["1y" if numbered else written_length(text) for text in texts]))
    ticks = zip(calendar.ticks(firsts), calendar.ticks(after) - 1, strict=True)
    return dict(zip(texts, ticks, strict=True))


def _ignored_cells(grid: StepGrid, keys: pl.DataFrame, periods: pl.DataFrame) -> tuple[Flags, Integers]:
    """[cells], and the periods that hold any."""
    rows, series = matching_series(periods, keys)
    low = np.maximum(periods[FIRST].to_numpy()[rows], grid.first[series])
    lengths = np.maximum(np.minimum(periods[LAST].to_numpy()[rows], grid.last[series]) - low + 1, 0)
    ignored = np.zeros(grid.values.shape[1], dtype=bool)
    ignored[spans(grid.cells(series, low), lengths)] = True
    return ignored, rows[lengths > 0]


def without_periods(grid: StepGrid, keys: pl.DataFrame, periods: pl.DataFrame) -> StepGrid:
    """The target is unknown in the periods, except in a series that would have no value left."""
    ignored = _ignored_cells(grid, keys, periods)[0]
    left = np.logical_or.reduceat(~ignored & ~np.isnan(grid.values[0]), grid.starts)
    values = grid.values.copy()
    values[0, ignored & np.repeat(left, grid.lengths)] = np.nan
    return replace(grid, values=values)


def ignoring_notes(grid: StepGrid, keys: pl.DataFrame, periods: pl.DataFrame, timeline: SeriesTimeline) -> list[Note]:
    ignored, used = _ignored_cells(grid, keys, periods)
    given, label = ~np.isnan(grid.values[0]), timeline.calendar.label
    if not (given & ~ignored).any():
        raise InputError(f"{subject('ignore')} covers the whole history. Give shorter periods.")
    blanked = given & np.isnan(without_periods(grid, keys, periods).values[0])
    idle = ~np.isin(np.arange(periods.height), used)

    def named(chosen: Flags) -> list[str]:
        ends = periods.filter(chosen).select(FIRST, LAST).head(3).rows()
        return [" to ".join(map(label, sorted({first, last}))) for first, last in ends]

    notes = [told.periods_ignored(int(blanked.sum()), int((~idle).sum()), named(~idle))] * bool(used.size)
    if idle.any():
        notes.append(told.periods_match_nothing(int(idle.sum()), named(idle)))
    if (spared := np.unique(grid.locate(np.flatnonzero(given & ignored & ~blanked))[0])).size:
        notes.append(told.series_not_ignored(spared.size, series_names(keys, *spared[:3])))
    return notes
