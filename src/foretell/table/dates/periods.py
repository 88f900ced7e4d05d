"""Fiscal periods that are known only by labels such as `FY24-P03`.

No real dates come with them, so period 3 stands in for 1 March of its year, and a thirteenth for 29 December.
"""

import re
from datetime import date

import polars as pl

from foretell.table.dates.choosing import NoReading, full_years

_YEAR, _PERIOD = r"(?P<year>\d{4}|\d\d)", r"p(?:d|er|eriod)?\W?(?P<period>1[0-3]|0?[1-9])"
_LABELS = [
    re.compile(rf"(?i)(?:fy?\W?)?{_YEAR}[\W_]{{0,3}}{_PERIOD}"),
    re.compile(rf"(?i){_PERIOD}(?:[\W_]{{0,3}}fy?\W?{_YEAR}|[\W_]{{1,3}}(?P<plain>\d{{4}}))"),
]
THIRTEENTH = 28  # days after the twelfth


def _match(text: str) -> tuple[re.Match[str], str] | None:
    """The match, and the name of its group that holds the year."""
    found = next(filter(None, (label.fullmatch(text.strip()) for label in _LABELS)), None)
    return (found, "year" if found["year"] else "plain") if found else None


def is_period_label(text: str) -> bool:
    return _match(text) is not None


def read_period_labels(texts: pl.Series) -> pl.Series:
    numbers = []
    for text in texts:
        if not (found := _match(text)):
            raise NoReading(text, f"which is not a period like {texts[0]!r}. Correct it.")
        numbers.append((int(found[0][found[1]]), int(found[0]["period"])))
    years = full_years({year for year, _ in numbers if year < 100})
    return pl.Series(
        [date(years.get(year, year), min(period, 12), 1 + THIRTEENTH * (period == 13)) for year, period in numbers]
    )


def write_period_label(day: date, example: str) -> str:
    found = _match(example)
    assert found is not None
    match, year = found
    parts = {year: f"{day.year:04}"[-len(match[year]) :], "period": str(day.month + (day.day > THIRTEENTH))}
    text = match.string
    for name in sorted(parts, key=match.start, reverse=True):
        text = text[: match.start(name)] + parts[name].zfill(len(match[name])) + text[match.end(name) :]
    return text
