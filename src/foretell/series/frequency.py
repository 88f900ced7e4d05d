"""The calendar that a user asks for by name."""

import re
from dataclasses import replace

from foretell.errors import InputError
from foretell.series.calendar import MICROSECONDS, MONTHS, WEEKDAYS, Calendar
from foretell.series.clock import DAY
from foretell.series.spacing import evenly, monthly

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
_WEEKDAYS = [name[:3].lower() for name in WEEKDAYS]


def parse_frequency(freq: str) -> Calendar:
    """Read "month", "15 minutes", or a pandas name such as "MS" or "W-SUN". Weeks start on Monday unless stated."""
    text = re.sub(r"(?<=working|usiness)[ -]", "_", str(freq).strip().lower())
    match = re.fullmatch(r"(?:every )?([1-9]\d{0,3})?\s*([a-z_]+)(?:-([a-z]{3}))?", text)
    unit = _UNITS.get(match[2]) if match else None
    count = int(match[1] or 1) if match else 1
    if not match or not unit or (unit == "working_day" and count > 1) or not _fits_anchor(unit, match[3]):
        raise InputError(
            f"freq is {freq!r}. Choose one of: {', '.join(_WORDS)}; or a multiple, such as '15 minutes' or '2 weeks'."
        )
    if unit in MONTHS:
        months = MONTHS[unit] * count
        return monthly(months, months - 1, 31) if match[2] in ("me", "qe", "ye") else monthly(months, 0)
    if unit == "week":
        weekly = Calendar("week", count)
        if match[3]:  # as in pandas, the named day closes the week
            return replace(weekly, offset=_WEEKDAYS.index(match[3]) * DAY, slack=weekly.duration - DAY)
        return weekly
    if unit == "working_day":
        return Calendar("working_day")
    return Calendar("day", count) if unit == "day" else evenly(MICROSECONDS[unit] * count)


def _fits_anchor(unit: str, anchor: str | None) -> bool:
    return anchor is None or anchor in (_WEEKDAYS if unit == "week" else ("jan", "dec") if unit in MONTHS else ())
