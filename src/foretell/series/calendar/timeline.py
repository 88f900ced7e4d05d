"""Settling the calendar of a table's rows, from their times and from the frequency that the user asks for."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foretell.arrays import Flags, Integers
from foretell.errors import InputError, option, subject
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.calendar.spacing import infer_calendar, parse_frequency, style_of, with_closed_steps
from foretell.series.clock import DAY
from foretell.series.keys import find_series
from foretell.series.layout.rows import LongRows, extremes
from foretell.table.repeats import find_repeats

_SHIFT, _DAY = "foretell:shift", "foretell:day"
_EVEN_RUN = 20_000  # times; enough to span a change of the clock at any step that it could upset


@dataclass(frozen=True, eq=False)
class SeriesTimeline:
    calendar: Calendar
    source: Calendar | None  # the rows' own calendar, if they keep to one
    regrouped: bool = False  # a step may hold rows of several times
    loose: bool = False  # rows are dated somewhere in their step, not always on its own time
    anchors: pl.DataFrame | None = None  # by key, for series that are dated on other days than the calendar is

    def times(self, keys: pl.DataFrame, series: Integers, positions: Integers) -> pl.Series:
        """The time by which each of these series calls a position."""
        if self.anchors is None or not set(self.anchors.columns) - {_SHIFT, _DAY} <= set(keys.columns):
            return self.calendar.times(positions)
        found = find_series(self.anchors.drop(_SHIFT, _DAY), keys)[series]
        shifts = np.where(found >= 0, self.anchors[_SHIFT].to_numpy()[found], 0)
        days = np.where(found >= 0, self.anchors[_DAY].to_numpy()[found], self.calendar.month_days[0])
        return self.calendar.times_of(_anchored_ticks(self.calendar, positions, shifts, days))

    def place(self, rows: LongRows) -> LongRows:
        numbered = rows.times.dtype.is_integer()
        if numbered != (self.calendar.unit == "step") and self.calendar.unit != "year":
            held, wanted = ("numbers", "dates") if numbered else ("dates", "step numbers")
            raise InputError(f"Column {rows.times.name!r} holds {held}, but the history has {wanted}. Give {wanted}.")
        return replace(rows, positions=self.calendar.positions(rows.times))

    def without_closed_days(self, rows: LongRows, notes: list[Note]) -> LongRows:
        if self.calendar.unit != "working_day" or self.regrouped:
            return rows
        fits = self.fits(rows)
        if not fits.all():
            example = clock.show(rows.times.filter(pl.Series(~fits)).max())
            notes.append(told.closed_days_left_out(int((~fits).sum()), example))
        return rows.filter(fits)

    def fits(self, rows: LongRows) -> Flags:
        """Which placed rows have a time that the calendar has."""
        calendar = self.calendar
        if self.regrouped or (self.loose and not calendar.open_steps):
            return np.ones(len(rows), dtype=bool)
        ticks, own = calendar.ticks(rows.times), clock.tabulated(calendar.ticks_at, rows.positions)
        if calendar.within_day or calendar.unit == "step":
            return np.abs(ticks - own) <= calendar.slack
        return ticks // DAY == own // DAY


def find_timeline(
    rows: LongRows, freq: str | None, missing: str | None, notes: list[Note], written: str = ""
) -> SeriesTimeline:
    distinct = _telling_times(rows.times)
    source = infer_calendar(distinct, written)
    if source and written:
        if freq is not None:
            raise InputError(f"Periods such as {written!r} have no dates to regroup by. Leave {option('freq')} out.")
        return SeriesTimeline(source, source)
    share = _share_of_single_steps(source, distinct)
    timeline = SeriesTimeline(source, source) if source else None
    astray = _astray(source, distinct) if source and source.unit != "working_day" else 0
    if rows.series_count > 1 and len(rows) < 0.9 * rows.series_count * len(distinct):
        timeline = _staggered(rows, source, bool(astray)) or timeline
    staggered = timeline is not None and timeline.anchors is not None
    if freq is not None:
        wanted = _requested(freq, distinct, timeline)
        if timeline is None or wanted is not timeline.calendar:
            if source and source.unit == "week" and wanted.months:
                notes.append(told.weeks_regrouped())
            return SeriesTimeline(wanted, timeline.calendar if timeline else None, regrouped=True)
    elif not staggered:
        _require_rhythm(distinct, source, share, sparse_allowed=missing is not None)
    assert timeline is not None
    if staggered:
        notes.append(told.series_staggered())
    elif astray:
        notes.append(told.times_rounded(astray))
    return replace(timeline, loose=staggered or astray > 0)


def _telling_times(times: pl.Series) -> pl.Series:
    """The distinct times in order. Of a long and perfectly even run, the start tells all."""
    times = find_repeats(times.to_frame()).rows.to_series()
    distinct = times if times.is_sorted() else times.unique().sort()
    gaps = np.diff(distinct.to_physical().to_numpy())
    if not gaps.all():
        distinct, gaps = distinct.filter(pl.Series(np.append(True, gaps > 0))), gaps[gaps > 0]
    return distinct.head(_EVEN_RUN) if gaps.size and gaps.min() == gaps.max() else distinct


def _share_of_single_steps(calendar: Calendar | None, distinct: pl.Series) -> float:
    if calendar is None or len(distinct) < 2:
        return float(calendar is not None)
    return float(np.mean(np.diff(calendar.positions(distinct)) <= 1))


def _astray(calendar: Calendar, distinct: pl.Series) -> int:
    ticks = calendar.ticks(distinct)
    grain = 1 if calendar.within_day or calendar.unit == "step" else DAY
    return int(np.count_nonzero(calendar.ticks_at(calendar.positions_at(ticks)) // grain != ticks // grain))


def _require_rhythm(distinct: pl.Series, source: Calendar | None, share: float, sparse_allowed: bool) -> None:
    name = distinct.name
    if source is not None and (
        share >= 0.1 or len(distinct) <= 3 or (sparse_allowed and source.duration >= clock.HOUR)
    ):
        return
    if len(distinct) == 1:
        raise InputError(
            f"Column {name!r} holds only the one time {clock.show(distinct[0])}, so there is no frequency to continue. "
            f"Give more history, or state it with {option('freq')}."
        )
    if source is not None and source.unit == "step" and sparse_allowed:
        return
    regroup = f"{option('freq')} and {option('aggregate')}"
    if (stray := _stray_time(distinct)) is not None:
        raise InputError(
            f"The times in {name!r} are {stray[1].describe()}, except for {clock.show(stray[0])}. "
            f"Correct or remove that row, or regroup the rows with {regroup}."
        )
    examples = ", ".join(clock.show(time) for time in distinct.head(4))
    meanings = f"{option('missing', 'zero')} or {option('missing', 'unknown')}"
    daily = source is not None and (source.duration >= clock.HOUR or source.unit == "step")
    raise InputError(
        f"The times in {name!r} are not evenly spaced, a second or more apart ({examples}, ...). Regroup the rows with "
        f"{regroup}, such as {option('freq', 'day')} and {option('aggregate', 'sum')}"
        + (f", or say what an absent time means with {meanings}." if daily else ".")
    )


def _stray_time(distinct: pl.Series) -> tuple[object, Calendar] | None:
    """A time without which the others are regular: one of those beside the shortest gap, or at either end."""
    shortest = int(np.diff(distinct.to_physical().to_numpy()).argmin())
    for index in (shortest + 1, shortest, 0, len(distinct) - 1) if len(distinct) > 6 else ():
        others = distinct.filter(pl.Series(np.arange(len(distinct)) != index))
        calendar = infer_calendar(others)
        if calendar and _share_of_single_steps(calendar, others) >= 0.8:
            return distinct[index], calendar
    return None


def _requested(freq: str, distinct: pl.Series, own: SeriesTimeline | None) -> Calendar:
    """The calendar for `freq`: the data's own if that is the same frequency, so that its anchor is kept."""
    source, asked = own.calendar if own else None, f"{subject('freq')} is {freq!r}"
    if source and source.unit == "step":
        if str(freq).lower() in ("step", "steps"):
            return source
        raise InputError(f"{asked}, but {distinct.name!r} holds step numbers, not dates. Leave {option('freq')} out.")
    timed = distinct.dtype == pl.Datetime and (source is None or source.within_day)
    wanted = replace(parse_frequency(freq, timed), **style_of(distinct))
    if source and len(distinct) > 1:
        if source.months and wanted.months and "-" in freq and source.kind != "integer":
            _require_shared_starts(wanted, source, asked)
        same = wanted.duration == source.duration or (wanted.unit, wanted.count) == (source.unit, source.count)
        if same and (wanted.unit != "working_day" or source.open_steps):
            return source
        size, rest = divmod(wanted.months * len(source.weeks), 12)
        if size and not rest and len(source.weeks) % size == 0:  # the quarters or years of the same fiscal calendar
            return replace(source, weeks=tuple(np.reshape(source.weeks, (-1, size)).sum(axis=1).tolist()))
        # A few scattered dates can all be an even number of days apart by chance.
        if wanted.duration < source.duration and _share_of_single_steps(source, distinct) > 0.5:
            raise InputError(
                f"{asked} ({wanted.describe()}), which is finer than the data: {distinct.name!r} is "
                f"{source.describe()}. Choose that frequency or a coarser one."
            )
    if distinct.dtype == pl.Date and wanted.within_day:
        raise InputError(f"{asked}, which is finer than the data: {distinct.name!r} holds whole days.")
    if source and source.months and wanted.months % source.months:
        raise InputError(f"{asked}, but the data is {source.describe()}. Choose a whole multiple of that.")
    if source and source.within_day and not wanted.within_day and not wanted.zone:
        wanted = replace(wanted, kind="date")
    if source and source.within_day and wanted.within_day:
        wanted = replace(wanted, slack=source.slack)
    return with_closed_steps(wanted, wanted.ticks(distinct))


def _require_shared_starts(wanted: Calendar, source: Calendar, asked: str) -> None:
    starts = clock.month_of(np.concatenate([each.period_starts(np.array([0])) for each in (wanted, source)]) // DAY)
    if (starts[0] - starts[1]) % source.months:
        raise InputError(
            f"{asked}, but the data is {source.describe()}, in periods that start in other months. "
            f"Name a month that fits them, or leave {option('freq')} out."
        )


def _anchored_ticks(calendar: Calendar, positions: Integers, shifts: Integers, days: Integers) -> Integers:
    if not calendar.months:
        return calendar.ticks_at(positions) + shifts
    months = positions * calendar.months + calendar.offset + shifts
    return clock.day_of_month(months, days) * DAY + calendar.time_of_day


def _staggered(rows: LongRows, shared: Calendar | None, shared_is_loose: bool) -> SeriesTimeline | None:
    """One shop reports on Mondays and another on Fridays: together they look daily, but each is weekly."""
    longest = rows.times.filter(pl.Series(rows.series == np.bincount(rows.series).argmax())).unique().sort()
    calendar = infer_calendar(longest) if len(longest) > 2 else None
    if calendar is None or calendar.month_rule or len(calendar.month_days) > 1 or calendar.weeks:
        return None
    if shared and calendar.duration <= shared.duration and not shared_is_loose:
        return None
    ticks, positions = calendar.ticks(rows.times), calendar.positions(rows.times)
    if calendar.months:
        months = clock.month_of(ticks // DAY)
        shifts = months - positions * calendar.months - calendar.offset
        dates = np.where(ticks // DAY + 1 == clock.first_day(months + 1), 0, ticks // DAY - clock.first_day(months) + 1)
    else:
        shifts, dates = ticks - calendar.ticks_at(positions), np.ones(len(rows), dtype=np.int64)
    shifts, days = (extremes(rows.series, numbers, rows.series_count)[1] for numbers in (shifts, dates))
    days[days == 0] = 31
    if not np.array_equal(_anchored_ticks(calendar, positions, shifts[rows.series], days[rows.series]), ticks):
        return None
    return SeriesTimeline(
        calendar, calendar, anchors=rows.keys.with_columns(pl.Series(_SHIFT, shifts), pl.Series(_DAY, days))
    )
