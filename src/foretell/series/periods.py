"""The months or quarters of a year, named without it: Jan, M01, Q1."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from foretell.series import clock
from foretell.table.dates import month_number
from foretell.table.dates.days import YEARS


def _month(label: str) -> int | None:
    return int(label[1:]) if re.fullmatch(r"M(0[1-9]|1[0-2])", label) else month_number(label)


def _quarter(label: str) -> int | None:
    return int(label[-1]) if re.fullmatch(r"(?i)(q|qtr|quarter) ?[1-4]", label) else None


def is_period(label: str) -> bool:
    return bool(_month(label) or _quarter(label))


def periods_among(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels of all twelve months, or else of all four quarters, in order; none if any is lacking."""
    for number, count in ((_month, 12), (_quarter, 4)):
        found = {number(label): label for label in reversed(labels)}
        if found.keys() >= set(range(1, count + 1)):
            return tuple(found[index] for index in range(1, count + 1))
    return ()


def are_years(times: pl.Series) -> bool:
    return times.dtype.is_integer() and times.is_between(*YEARS).all()


def period_starts(years: pl.Series, count: int) -> pl.Series:
    """[count * years]; the first day of each of the `count` periods, in each of the years."""
    months = (years.to_numpy() - 1970) * 12 + np.arange(0, 12, 12 // count)[:, None]
    return pl.Series("time", clock.first_day(months.ravel())).cast(pl.Date)
