"""Numbers, times and users' text, written for people."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from typing import SupportsInt

import polars as pl

MISSING = "–"
_SMALLEST, _LARGEST = 1e-5, 1e15  # numbers beyond these are written with an exponent

# Control characters start terminal escapes, and the bidirectional overrides reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, limit: int = 2000) -> str:
    """One line of at most `limit` characters that can do nothing but be read."""
    line = str(text)
    if len(line) > limit:
        line = line[: limit - 1] + "…"
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", line)


def _decimals(size: float) -> int:
    """As many as give three significant digits."""
    return max(0, 2 - math.floor(math.log10(size)))


def _written(value: float | None, style: str) -> str:
    return MISSING if value is None or not math.isfinite(value) else format(value, style)


def number(value: float | None) -> str:
    """Three significant digits, and every whole digit: 1,234 or 0.0123."""
    size = abs(value or 0.0)
    return _written(value, f",.{_decimals(size)}f" if _SMALLEST <= size < _LARGEST else "z.3g")


def percent(share: float | None, signed: bool = False) -> str:
    return _written(share, _percent_style(abs(share or 0.0), signed))


def _percent_style(size: float, signed: bool) -> str:
    return f"{'+' if signed else ''}z,.{int(0 < size < 0.0995)}%"


def counted(count: SupportsInt, noun: str) -> str:
    plural = noun if noun.endswith("series") else f"{noun}s"
    return f"{int(count):,} {noun if count == 1 else plural}"


def listed(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def listing(values: Sequence[object], most: int = 20) -> str:
    """Values for a message, quoted so that spaces and control characters show."""
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def some(items: Iterable[str], total: int, separator: str = "; ") -> str:
    """The items given, and how many of the total they leave unsaid."""
    shown = list(items)
    return separator.join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def quoted(value: object, longest: int = 80) -> str:
    text = str(value)
    return repr(text if len(text) <= longest else text[: longest - 1] + "…")


def cells(column: pl.Series, as_percent: bool = False) -> list[str]:
    """A column as text, with the same number of decimals all the way down."""
    if as_percent:
        sizes = _sizes(column.cast(pl.Float64))
        style = _percent_style(sizes[len(sizes) // 2] if sizes else 0.0, signed=bool((column < 0).any()))
        return [_written(value, style) for value in column]
    if column.dtype.is_float():
        return _float_cells(column)
    if column.dtype == pl.Datetime:
        return _time_cells(column.to_list())
    if column.dtype.is_integer():
        # Years and other short labels read wrongly with a comma.
        style = "," if any(abs(value) >= 10_000 for value in column.drop_nulls()) else ""
        return [_written(value, style) for value in column]
    return [MISSING if value is None else printable(value, 200) for value in column]


def _sizes(column: pl.Series) -> list[float]:
    """Ascending, and without zeros."""
    return sorted(abs(value) for value in column if value and math.isfinite(value))


def _float_cells(column: pl.Series) -> list[str]:
    sizes = _sizes(column)
    if not sizes or sizes[-1] > 1000 * sizes[0] or sizes[0] < _SMALLEST or sizes[-1] >= _LARGEST:
        return [number(value) for value in column]
    usual, spread = sizes[len(sizes) // 2], sizes[-1] - sizes[0]
    # Values that differ only in their later digits need those digits, and no value needs zeros that all would end in.
    decimals = _decimals(min(usual, 10 * spread) if spread > 1e-6 * usual else usual)
    while decimals and all(round(size, decimals - 1) == size for size in sizes):
        decimals -= 1
    return [_written(value, f"z,.{decimals}f") for value in column]


def _time_cells(times: list[datetime | None]) -> list[str]:
    clocks = {moment.time() for moment in times if moment is not None}
    if clocks <= {time()}:
        pattern = "%Y-%m-%d"
    else:
        pattern = "%Y-%m-%d %H:%M:%S" if any(clock.second for clock in clocks) else "%Y-%m-%d %H:%M"
    return [MISSING if moment is None else moment.strftime(pattern) for moment in times]
