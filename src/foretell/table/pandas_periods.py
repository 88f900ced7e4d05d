"""pandas' periods as Parquet and Arrow hold them: whole numbers that count from 1970, and a frequency."""

import json

import numpy as np
import polars as pl

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_NUMPY_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}


def period_starts(column: pl.Series) -> pl.Series:
    """When each period starts, without pandas. A column of any other kind is returned as it is."""
    kind = column.dtype
    if not isinstance(kind, pl.Extension) or kind.ext_name() != "pandas.period":
        return column
    # The anchor is the month that ends a year, or the day that ends a week.
    unit, _, anchor = json.loads(kind.ext_metadata() or "")["freq"].lstrip("0123456789").partition("-")
    stored = column.ext.storage()
    counts = stored.fill_null(0).to_numpy()
    if unit in _MONTHS_IN:
        starts = (counts * _MONTHS_IN[unit] + _MONTHS.index(anchor or "DEC") - 11).astype("datetime64[M]")
    elif unit == "W":
        starts = (counts * 7 + _WEEKDAYS.index(anchor or "SUN") - 10).astype("datetime64[D]")
    elif unit == "B":
        starts = np.busday_offset(np.datetime64("1970-01-01"), counts)
    elif unit in _NUMPY_UNITS:
        starts = counts.astype(f"datetime64[{_NUMPY_UNITS[unit]}]")
    else:
        return column
    return pl.Series(column.name, starts.astype("datetime64[us]")).scatter(stored.is_null().arg_true(), None)
