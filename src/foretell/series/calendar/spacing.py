"""Finding a calendar: the one that a set of times lies on, or the one that a user names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.errors import InputError, subject
from foretell.series import clock
from foretell.series.calendar import MICROSECONDS, MONTHS, WEEKDAYS, Calendar, Unit
from foretell.series.clock import DAY, HOUR, MINUTE, MONDAY, SECOND, WEEK

_ROUND_STEPS = np.array(
    [count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12, 24)]
)
_WORDS = {
    "second": "s sec secs second seconds",
    "minute": "t min mins minute minutes minutely",
    "hour": "h hr hour hours hourly",
    "day": "d day days daily",
    "working_day": "b working_day working_days business_day business_days weekday weekdays workday",
    "week": "w week weeks weekly",
    "month": "m ms me mo month months monthly",
    "quarter": "q qs qe quarter quarters quarterly",
    "year": "y ys ye a as year years yearly annual annually",
}
_UNITS = {word: unit for unit, words in _WORDS.items() for word in words.split()}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FISCAL_YEARS = [  # the weeks of each period
    *(quarter * 4 for quarter in ((4, 4, 5), (4, 5, 4), (5, 4, 4), (13,))),
    *((4,) * 13, (12, 12, 12, 16), (16, 12, 12, 12), (52,)),
]
# The earliest start of a fiscal year, in days from the 1st of a month, if the year before ends on the last Saturday
# (say) of a month, or on the one nearest to its end.
_LAST, _NEAREST = -6, -3
_WEEKDAYS = [name[:3].lower() for name in WEEKDAYS]


def style_of(times: pl.Series) -> dict[str, Any]:
    """The calendar fields that make times come back in the type they came in."""
    if isinstance(times.dtype, pl.Datetime):
        return {"kind": "datetime", "precision": times.dtype.time_unit, "zone": times.dtype.time_zone}
    return {"kind": "integer" if times.dtype.is_integer() else "date"}


def infer_calendar(distinct: pl.Series, written: str = "") -> Calendar | None:
    """The coarsest calendar that gives each of these sorted times its own step; None if they keep no rhythm.

    `written` is one of the labels of fiscal periods, if the times stand in for such.
    """
    if written:
        return Calendar("month" if (distinct.dt.day() == 1).all() else "period", written=written)
    if distinct.dtype.is_integer():
        return _numbered(distinct.to_numpy(), distinct.name)
    ticks = clock.distinct(clock.wall_ticks(distinct))
    if len(ticks) < 2:
        return None
    style = style_of(distinct)
    days = ticks // DAY
    calendar = _by_days(ticks, days, distinct.name) if _once_a_day(ticks, days) else _within_days(ticks)
    if style.get("zone") and (calendar is None or calendar.within_day):
        # Every six hours by a stopwatch is 00:00 in winter and 01:00 in summer.
        even = _within_days(clock.distinct(clock.wall_ticks(distinct.dt.convert_time_zone("UTC"))))
        if even and (calendar is None or even.duration > calendar.duration or even.slack < calendar.slack):
            calendar = replace(even, elapsed=True)
    return calendar and replace(calendar, **style)


def with_closed_steps(calendar: Calendar, ticks: Integers, rare: float = 0.0) -> Calendar:
    """Leave out the weekdays or hours that these times fall on at most `rare` of the time, if that is not chance."""
    if not (calendar.unit == "day" and calendar.count == 1) and not (
        calendar.within_day and DAY % calendar.duration == 0
    ):
        return calendar
    if calendar.duration < MINUTE:
        return calendar
    per_week = WEEK // calendar.duration
    steps = clock.distinct(calendar.positions_at(ticks))
    if len(steps) > steps[-1] - steps[0]:
        return calendar
    weeks, rest = divmod(int(steps[-1] - steps[0]) + 1, per_week)
    chances = weeks + ((np.arange(per_week) - steps[0]) % per_week < rest)
    counts = np.bincount(steps % per_week, minlength=per_week)
    seen = counts > (rare * chances if len(steps) > 0.6 * chances.sum() else 0)
    if calendar.within_day:
        seen = _open_hours(seen.reshape(7, -1), chances.reshape(7, -1))
    else:
        seen |= chances == 0
    missed = 1 - (counts[seen].sum() + 1) / (chances[seen].sum() + 2)
    weekend = not calendar.within_day and seen.tolist() == [True] * 5 + [False] * 2
    repeated = weekend or weeks >= 2 or (calendar.within_day and len(clock.distinct(ticks // DAY)) >= 3)
    if seen.all() or not repeated or missed > 0.5 or missed ** chances[~seen].sum() > (0.03 if weekend else 1e-3):
        return calendar
    unit = calendar.unit if calendar.within_day else "working_day"
    return replace(calendar, unit=unit, open_steps=tuple(np.flatnonzero(seen).tolist()))


def _open_hours(seen: np.ndarray, chances: Integers) -> np.ndarray:
    """[weekday, step of the day] -> [step of the week]. A weekday is like the others until it has twice been shut."""
    usual = seen.any(axis=0)
    weekend = (np.arange(7) >= 5) & ~seen[5:].any() & bool(chances[5:].all())
    shut = (~seen.any(axis=1) & (chances.min(axis=1) >= 2)) | weekend
    return (seen | (usual & (chances < 2) & ~shut[:, None])).ravel()


def _numbered(numbers: Integers, name: str) -> Calendar:
    count = int(np.gcd.reduce(np.diff(numbers))) or 1
    counts_steps = any(word in name.lower() for word in ("step", "index", "day", "week", "month", "hour", "period"))
    earliest = 1000 if "year" in name.lower() else 1700
    if earliest <= numbers[0] and numbers[-1] <= 2200 and not counts_steps:
        return Calendar("year", count, offset=int(numbers[0] - 1970) % count * 12, kind="integer")
    return Calendar("step", count, offset=int(numbers[0]) % count)


def _once_a_day(ticks: Integers, days: Integers) -> bool:
    if days[-1] - days[0] + 1 < len(days) or not np.diff(days).all():
        return False
    times_of_day = ticks - days * DAY
    return bool(np.ptp(times_of_day) <= 2 * HOUR or np.gcd.reduce(np.diff(ticks)) != np.diff(ticks).min())


def _by_days(ticks: Integers, days: Integers, name: str) -> Calendar:
    gaps = np.diff(days)
    calendar = None
    if gaps.min() >= 2:
        calendar = _by_months(days) or _fiscal(days, name) or _even_days(days) or _parts_of_months(days)
        calendar = calendar or _roughly(days)
    # An exchange that has opened on a few Saturdays still trades from Monday to Friday.
    calendar = calendar or with_closed_steps(Calendar("day"), ticks, rare=0.05)
    return replace(calendar, time_of_day=_commonest(ticks[-50:] % DAY))


def _commonest(numbers: Integers) -> int:
    values, counts = np.unique(numbers, return_counts=True)
    return int(values[counts.argmax()])


def monthly(months: int, offset: int, day: int = 1, rule: str = "") -> Calendar:
    unit: Unit = "year" if months % 12 == 0 else "quarter" if months == 3 else "month"
    count = months // 12 if unit == "year" else 1 if unit == "quarter" else months
    return Calendar(unit, count, offset % months, month_days=(day,), month_rule=rule)


def _month_anchors(days: Integers, dates: Integers) -> Iterator[tuple[int, str]]:
    yield from ((31, ""), (int(dates.max()), ""))
    if len(days) >= 4:
        yield from ((31, "working_day"), (int(dates.min()), "working_day"))
        if np.ptp(np.diff(days)) > 0:  # otherwise, every four weeks
            name = WEEKDAYS[clock.weekday(days[:1])[0]]
            yield from ((31, name), (int(dates[0] - 1) // 7 * 7 + 1, name))


def _by_months(days: Integers) -> Calendar | None:
    months = clock.month_of(days)
    if not np.diff(months).all():
        return None
    step = int(np.gcd.reduce(np.diff(months)))
    for day, rule in _month_anchors(days, days - clock.first_day(months) + 1):
        calendar = monthly(step, int(months[0]), day, rule)
        if np.array_equal(calendar.ticks_at((months - calendar.offset) // step), days * DAY):
            return calendar
    return None


def _even_days(days: Integers) -> Calendar | None:
    step = int(np.gcd.reduce(np.diff(days)))
    if step == 1:
        return None
    offset = (int(days[0]) * DAY - MONDAY) % (step * DAY)
    return Calendar("week", step // 7, offset) if step % 7 == 0 else Calendar("day", step, offset)


def _holds(calendar: Calendar, days: Integers) -> bool:
    """Whether the days are on the calendar, and mostly follow each other there."""
    positions = calendar.positions_at(days * DAY)
    return np.array_equal(calendar.ticks_at(positions), days * DAY) and np.mean(np.diff(positions) == 1) > 0.5


def _parts_of_months(days: Integers) -> Calendar | None:
    """Half-months, ten-day periods, five-day periods: the same few days of each month."""
    dates = np.unique(days - clock.first_day(clock.month_of(days)) + 1).tolist()
    month_days = (*(date for date in dates if date < 28), *[dates[-1]] * (dates[-1] >= 28))
    lengths = np.diff([*month_days, month_days[0] + 30])
    if not 2 <= len(month_days) <= min(6, len(days) / 2) or np.ptp(lengths) > 4:
        return None
    ends = [month_days, (*month_days[:-1], 31)]
    options = [
        Calendar("day", 30 // len(month_days), month_days=each) for each in ends[:: -1 if dates[-1] >= 30 else 1]
    ]
    return next((calendar for calendar in options if _holds(calendar, days)), None)


def _fiscal(days: Integers, name: str) -> Calendar | None:
    """Periods of whole weeks, such as 4-4-5, in years of 52 weeks or now and then 53."""
    gaps = np.diff(days)
    if len(days) < 5 or gaps.min() < 28 or np.gcd.reduce(gaps) != 7:
        return None
    by_end = _closes_periods(days, name)
    first = int(days[0]) + by_end  # the first day of a period
    options = []
    for weeks in (weeks for weeks in _FISCAL_YEARS if 7 * min(weeks) == gaps.min()):
        for period in range(len(weeks)):
            start = first - 7 * sum(weeks[:period])
            month = int(clock.month_of(np.array(start + 15)))
            shift = start - int(clock.first_day(np.array(month)))
            plain = Calendar("period", 1, (start - MONDAY // DAY) % 364 * DAY, (31 if by_end else 1,), weeks=weeks)
            # Until a 53rd week shows, several calendars fit. The likeliest has a usual rule, and a year that starts
            # with the table, or in January or February. The next has no 53rd week at all.
            leads, retail = period == by_end % len(weeks), month % 12 == 1
            options.append(((1, 0, 0, 0), plain))
            for earliest in range(shift - 6, shift + 1):
                usual = earliest in (_LAST, _NEAREST)
                rank = 0 if usual and (leads or month % 12 < 2) else 2 if usual else 3
                ruled = replace(plain, year_start=(month % 12, earliest))
                options.append(((rank, not leads, (earliest == _NEAREST) != retail, abs(earliest + 3)), ruled))
    options.sort(key=lambda option: option[0])
    return next((calendar for _, calendar in options if _holds(calendar, days)), None)


def _closes_periods(days: Integers, name: str) -> bool:
    """By the column's name, or else by the weekday: fiscal weeks end from Friday to Sunday, and start after that."""
    if said := re.search(r"(?i)(end|clos)|start|begin", name):
        return said[1] is not None
    weekday = int(clock.weekday(days[:1])[0])
    if weekday != 6:
        return weekday >= 3
    return bool(np.median(days - clock.first_day(clock.month_of(days + 15))) < -2)


def _roughly(days: Integers) -> Calendar | None:
    """Once a month or a week, but not always on the same day: a meter reading, a week's last day of trading."""
    months = clock.month_of(days)
    gaps = np.diff(months)
    step = _commonest(gaps)
    if gaps.all() and not (gaps % step).any() and np.mean(gaps == step) >= 0.8:
        at_end = np.median(clock.first_day(months + 1) - days) <= 2
        day = 31 if at_end else int(np.median(days - clock.first_day(months))) + 1
        return monthly(step, int(months[0]), day)
    weekly = Calendar("week", offset=_commonest(clock.weekday(days)) * DAY, slack=3 * DAY)
    gaps = np.diff(weekly.positions_at(days * DAY))
    return weekly if len(days) >= 5 and gaps.all() and np.mean(gaps == 1) >= 0.8 else None


def evenly(duration: int, tick: int = MONDAY) -> Calendar:
    """Steps of a fixed length, one of which falls on `tick`."""
    unit: Unit = next(unit for unit in ("hour", "minute", "second") if duration % MICROSECONDS[unit] == 0)
    return Calendar(unit, duration // MICROSECONDS[unit], (tick - MONDAY) % duration)


def _within_days(ticks: Integers) -> Calendar | None:
    gaps = np.diff(ticks)
    step, usual = int(np.gcd.reduce(gaps)), float(np.median(gaps))
    exact = evenly(step, int(ticks[0])) if step % SECOND == 0 else None
    if exact and step == usual:
        return with_closed_steps(exact, ticks)
    return _jittered(ticks, usual) or exact


def _jittered(ticks: Integers, usual: float) -> Calendar | None:
    """A logger that is a little early or late each time."""
    step = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / usual)).argmin()])
    centre = np.angle(np.exp(2j * np.pi * (ticks % step) / step).mean()) / (2 * np.pi) * step
    grain = SECOND if step < MINUTE else MINUTE
    centre = 0 if abs(centre) < step / 8 else round(centre / grain) * grain
    errors = np.abs((ticks - centre + step // 2) % step - step // 2)
    calendar = replace(evenly(step, centre), slack=step // 2)
    if len(ticks) < 6 or np.mean(errors < step / 4) < 0.95 or not np.diff(calendar.positions_at(ticks)).all():
        return None
    return with_closed_steps(calendar, ticks)


def parse_frequency(freq: str, timed: bool = False) -> Calendar:
    """Read "month", "15 minutes", or a pandas name such as "MS" or "QE-JAN". Weeks start on Monday unless stated.

    "15m" is months to pandas and minutes to Polars: minutes, if the rows are `timed` within their days.
    """
    text = re.sub(r"(?<=working|usiness)[ -]", "_", str(freq).strip().lower())
    match = re.fullmatch(r"(?:every )?([1-9]\d{0,3})?\s*([a-z_]+)(?:-([a-z]{3}))?", text)
    unit = "minute" if timed and re.fullmatch(r"\d+ ?m", str(freq)) else _UNITS.get(match[2]) if match else None
    count = int(match[1] or 1) if match else 1
    anchors = _WEEKDAYS if unit == "week" else _MONTHS if unit in MONTHS else ()
    if not match or not unit or (unit == "working_day" and count > 1) or match[3] not in (None, *anchors):
        raise InputError(
            f"{subject('freq')} is {freq!r}. Choose one of: {', '.join(_WORDS)}; "
            "a multiple, such as '15 minutes' or '2 weeks'; or a fiscal one, such as 'QE-JAN' or 'YS-APR'."
        )
    if unit in MONTHS:
        months, by_end = MONTHS[unit] * count, match[2] in ("me", "qe", "ye")
        # As in pandas, the named month closes the period, unless the name ends in S.
        start = _MONTHS.index(match[3]) + (match[2] not in ("ms", "qs", "ys", "as")) if match[3] else 0
        return monthly(months, start - 1, 31) if by_end else monthly(months, start)
    if unit == "week":
        weekly = Calendar("week", count)
        if match[3]:  # as in pandas, the named day closes the week
            return replace(weekly, offset=_WEEKDAYS.index(match[3]) * DAY, slack=weekly.duration - DAY)
        return weekly
    if unit == "working_day":
        return Calendar("working_day")
    return Calendar("day", count) if unit == "day" else evenly(MICROSECONDS[unit] * count)
