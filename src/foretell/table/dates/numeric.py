"""Times that are written as numbers: 20190131, 201901, Unix time, a spreadsheet's day counts, 2019.25."""

import re

import polars as pl

from foretell.table.dates.days import YEARS
from foretell.table.unreadable import UnreadableColumn

_DATE_NAME = re.compile(
    r"(?i)date(?!d)|datum|fecha|дата|日付|日期|timestamp|yyyymm|^(ds|dt|ts|day|(week|month|period)(\W?_?(end|start)\w*)?)$"
)
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_UNIX_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
SHEET_DAYS = (10_000, 73_000)  # 1927 to 2099
_SHEET_DAYS_BEFORE_1970 = 25_569


def is_named_as_date(column: str) -> bool:
    return bool(_DATE_NAME.search(column))


def is_named_as_week(column: str) -> bool:
    return bool(re.search(r"(?i)week|woche|kw(?!h)", column))


def spells_even_times(numbers: pl.Series) -> bool:
    """Whatever its name: amounts may lie in the range of Unix time or of 201901, but do not rise by equal steps."""
    if not numbers.dtype.is_numeric() or not numbers.head(50).is_between(100_000, 2**63 - 1).all():
        return False
    distinct = numbers.drop_nulls().unique().sort()
    if len(distinct) < 4 or 2 * distinct.diff().unique_counts().max() < len(distinct) - 1:  # type: ignore[operator]
        return False
    try:
        return times_from_numbers(distinct).dtype.is_temporal()
    except UnreadableColumn:
        return False


def times_from_numbers(numbers: pl.Series) -> pl.Series:
    """Datetime where all the numbers spell times. Other whole numbers are years or steps, and stay as they are."""
    values = numbers.cast(pl.Float64)
    unusable = ~values.is_finite() | (values.abs() >= 2**63)
    if not unusable.any() and values.count():
        fractional = values != values.round()
        whole = not fractional.any()
        times = _from_whole(numbers.cast(pl.Int64)) if whole else _from_fractional_years(values)
        for reader in (_from_unix_time, _from_sheet_days):
            times = reader(values) if times is None else times
        if times is not None:
            return times.alias(numbers.name)
        unusable = fractional
    if unusable.any():
        position = unusable.arg_true()[0]
        problem = "which is not a date, a year or a step number. Choose another column for the time."
        raise UnreadableColumn(numbers.name, position, numbers[position], problem)
    return numbers.cast(pl.Int64)


def _from_whole(numbers: pl.Series) -> pl.Series | None:
    digits = len(str(numbers.min()))
    if digits not in _COMPACT or not (numbers // 10 ** (digits - 4)).is_between(*YEARS).all():
        return None
    texts = numbers.cast(pl.String)
    if digits == 6 and (is_named_as_week(numbers.name) or _are_weeks(numbers)):
        times = (texts + "1").str.to_datetime("%G%V%u", time_unit="us", strict=False)
    else:
        filled = texts + "00000101000000"[digits:]
        times = filled.str.to_datetime(_COMPACT[14], time_unit="us", strict=False)
    return times if times.count() == numbers.count() else None


def _are_weeks(numbers: pl.Series) -> bool:
    """201951, 201952, 202001: step numbers would go on to 201954."""
    return (numbers % 100 > 12).any() and (numbers // 100).drop_nulls().n_unique() > 1


def _from_unix_time(values: pl.Series) -> pl.Series | None:
    for per_second in (1, 1e3, 1e6, 1e9):
        if (values / per_second).is_between(*_UNIX_SECONDS).all():
            return (values * (1e6 / per_second)).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return None


def _from_sheet_days(values: pl.Series) -> pl.Series | None:
    """Nothing but the column's name tells these from step numbers."""
    if not is_named_as_date(values.name) or not values.is_between(*SHEET_DAYS).all():
        return None
    seconds = ((values - _SHEET_DAYS_BEFORE_1970) * 86_400).round().cast(pl.Int64)
    return (seconds * 1_000_000).cast(pl.Datetime("us"))


def _from_fractional_years(values: pl.Series) -> pl.Series | None:
    """2019.01 to 2019.12, 2019.1 to 2019.4, or twelfths of a year as R writes them."""
    if not values.is_between(*YEARS).all():
        return None
    years = values.floor()
    part = values - years
    quarters = (part * 10 - 1) * 3 + 1 if (part > 0.125).any() else part
    for months, tolerance in ((part * 100, 1e-6), (quarters, 1e-6), (part * 12 + 1, 0.05), (part * 12 + 0.5, 0.05)):
        if ((months - months.round()).abs() < tolerance).all() and months.round().is_between(1, 12).all():
            return pl.select(pl.datetime(years.cast(pl.Int32), months.round().cast(pl.Int8), 1)).to_series()
    return None
