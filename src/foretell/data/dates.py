"""Reading a whole column of text as times."""

from collections.abc import Sequence

import polars as pl

from foretell.errors import InputError


def parse_times(strings: pl.Series | Sequence[str], date_format: str | None = None) -> pl.Series:
    """Date or Datetime, or Int64 for years and step numbers."""
    texts = pl.Series(strings, dtype=pl.String)
    if date_format is None and texts.cast(pl.Int64, strict=False).null_count() == texts.null_count():
        return texts.cast(pl.Int64)
    for pattern in [date_format] if date_format else ["%Y-%m-%d", "%Y-%m", None]:
        try:
            times = texts.str.to_datetime(pattern, time_unit="us")
        except pl.exceptions.PolarsError:
            continue
        return times.dt.date() if (times.dt.truncate("1d") == times).all() else times
    raise InputError(f"Column {texts.name!r} does not hold dates. Give their format with --date-format.")
