"""Spans and moments of a calendar, as a sentence names them."""

import numpy as np

from foretell.series.calendar import Calendar
from foretell.words import counted

_LARGER_UNITS = (("second", "minute", 60, 2), ("minute", "hour", 60, 2), ("hour", "day", 24, 3))


def span(calendar: Calendar, steps: int) -> str:
    """Such as "12 months"."""
    if calendar.twice_monthly:
        return counted(steps, "half-month")
    if calendar.unit == "step":
        return counted(steps, "step")
    count, unit = steps * calendar.count, str(calendar.unit)
    if calendar.within_day and calendar.open_steps:
        return counted(count, f"open {unit}")
    for small, large, size, least in _LARGER_UNITS:
        if unit == small and count % size == 0 and count >= least * size:
            count, unit = count // size, large
    return counted(count, unit.replace("_", " "))


def next_span(calendar: Calendar, steps: int) -> str:
    return f"next {span(calendar, steps).removeprefix('1 ')}"


def moment(calendar: Calendar, position: int) -> str:
    if calendar.months and calendar.kind != "integer":
        return calendar.times(np.array([position]))[0].strftime("%B %Y")
    return calendar.label(position)


def naive_rule(calendar: Calendar) -> str:
    if calendar.season == 1:
        return "repeats the last value"
    return f"repeats the last {span(calendar, calendar.season)}"
