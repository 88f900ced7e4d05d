"""One reading for a whole column of dates."""

from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from foretell.errors import option
from foretell.table.dates.days import Parts, day_readings, to_date
from foretell.table.unreadable import AmbiguousColumn, UnreadableColumn
from foretell.words import quoted

# Years written with two digits are placed so that the last of them is no later than this.
_LATEST_YEAR = 2044
_LEAST_REGULARITY = 0.6


class NoReading(Exception):
    """`text` cannot be read, or not in the way that the rest of the column is. `kind` is the error that users get."""

    def __init__(self, text: str, problem: str, kind: type[UnreadableColumn] = UnreadableColumn) -> None:
        self.text, self.problem, self.kind = text, problem, kind


def shared_readings(texts: pl.Series) -> dict[str, list[date]]:
    """For each reading that fits all of these distinct texts, their dates."""
    readings = []
    for text in texts:
        readings.append(day_readings(text))
        if not readings[-1]:
            raise NoReading(text, f"which is not a date. Correct it, or give the format with {option('date_format')}.")
    votes = Counter(name for reading in readings for name in reading)
    names = [name for name, count in votes.items() if count == len(readings)]
    if not names:
        usual = votes.most_common(1)[0][0]
        fitting = {usual in reading: text for text, reading in zip(texts[::-1], readings[::-1], strict=True)}
        raise NoReading(
            fitting[False],
            f"which is not written like the other dates, such as {quoted(fitting[True])}. Use one format throughout.",
        )
    if names == ["named month"] and _lacks_years([reading["named month"] for reading in readings]):
        raise NoReading(texts[0], "which looks like a day without its year. Write the dates with their years.")
    return {name: _dates(name, [reading[name] for reading in readings]) for name in names}


def choose_reading(texts: pl.Series, readings: dict[str, list[date]], instants: dict[str, pl.Series]) -> str:
    """Of several readings, the one whose times are the most evenly spaced."""
    if "split year" in readings:
        return "split year" if len(texts) > 1 else "ym"
    scores = {name: _regularity(instants[name]) for name in readings}
    if "short ymd" in readings and not _year_first_is_plausible(readings, scores):
        del scores["short ymd"]
    best, *others = sorted(scores, key=lambda name: -scores[name])
    rivals = [name for name in others if readings[name] != readings[best]]
    if not rivals or (scores[best] > scores[rivals[0]] and scores[best] >= _LEAST_REGULARITY):
        return best
    pairs = zip(texts, readings[best], readings[rivals[0]], strict=True)
    text, one, other = next(pair for pair in pairs if pair[1] != pair[2])
    first, second = (option("date_format", _format(name, text)) for name in (best, rivals[0]))
    raise NoReading(
        text,
        f"which may be {_spelled(one)} or {_spelled(other)}, and the spacing of the dates does not tell which."
        f" Give {first} for the first or {second} for the second.",
        AmbiguousColumn,
    )


def _year_first_is_plausible(readings: dict[str, list[date]], scores: dict[str, float]) -> bool:
    """`15/01/20`, `16/01/20` can be read as the years 2015 and 2016, which nobody means."""
    spans = {name: max(dates) - min(dates) for name, dates in readings.items()}
    rival = max((name for name in readings if name != "short ymd"), key=lambda name: scores[name])
    return scores["short ymd"] >= max(scores[rival], _LEAST_REGULARITY) and spans["short ymd"] < spans[rival]


def _regularity(instants: pl.Series) -> float:
    """The share of gaps that equal the commonest, counted in time or, for monthly dates, in months."""
    instants = instants.unique().sort()
    days = instants.dt.date().unique(maintain_order=True)
    if len(days) < len(instants):
        return _commonest_share(instants.diff())
    month_ends = (days + timedelta(days=1)).dt.day() == 1
    if days.filter(~month_ends).dt.day().n_unique() <= 1:
        return max(_commonest_share((days.dt.year() * 12 + days.dt.month()).diff()), _commonest_share(days.diff()))
    return _commonest_share(days.diff())


def _commonest_share(gaps: pl.Series) -> float:
    gaps = gaps.drop_nulls()
    return max(gaps.unique_counts(), default=0) / max(len(gaps), 1)


def _lacks_years(parts: list[Parts]) -> bool:
    """`Jan-05`, `Jan-06`, ..., `Feb-01` runs through each month before the next, as days do and years do not."""
    numbers, months = [part[0] for part in parts], [part[1] for part in parts]
    if not all(1 <= number <= 31 for number in numbers):
        return False
    changes = sum(one != other for one, other in pairwise(months))
    return len(parts) >= 28 if changes == 0 else changes * 3 <= len(parts) and len(set(numbers)) > 12


def _dates(reading: str, parts: list[Parts]) -> list[date]:
    years = full_years({year for year, _, _ in parts if year < 100})
    return [to_date(reading, (years.get(year, year), month, day)) for year, month, day in parts]


def full_years(short: set[int]) -> dict[int, int]:
    """Centuries that keep the years together: 65 to 75 are never split, and 98 comes before 02."""
    if not short:
        return {}
    ordered = sorted(short)
    following = dict(zip(ordered, [*ordered[1:], ordered[0] + 100], strict=True))
    last = max(ordered, key=lambda year: following[year] - year)
    end = _LATEST_YEAR - (_LATEST_YEAR - last) % 100
    return {year: end - (last - year) % 100 for year in short}


def _spelled(day: date) -> str:
    return f"{day.day} {day:%B} {day.year}"


def _format(reading: str, text: str) -> str:
    mark = next(character for character in text if not character.isdecimal())
    year = "%Y" if text[-4:].isdecimal() else "%y"
    return mark.join(year if letter == "y" else f"%{letter}" for letter in reading[-3:])
