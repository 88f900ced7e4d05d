"""Between Polars and the caller's frame library. This is the one file that knows pandas and Arrow."""

import json
import sys
from collections.abc import Mapping
from datetime import date
from importlib.util import find_spec
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from foretell.errors import InputError
from foretell.table.dates.time_of_day import in_zone
from foretell.table.names import unique_names, with_usable_names

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_NESTED = {list, tuple, dict, np.ndarray}
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_NUMPY_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}


def from_library(data: Any) -> tuple[pl.DataFrame, str]:
    """The caller's table as a Polars frame, and the name of the library it came from."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    is_flat = isinstance(data, list | tuple | range) or (isinstance(data, np.ndarray) and data.ndim == 1)
    if is_flat and len(data) and isinstance(data[0], Real | None):
        data = pl.Series(data) if isinstance(data, np.ndarray) and data.dtype.kind != "O" else from_objects(list(data))
    elif not is_flat or (len(data) and not isinstance(data[0], str | PathLike)):
        data = as_frame(data)
    if isinstance(data, pl.Series):
        data = data.to_frame(data.name or "value")
    if isinstance(data, pl.DataFrame):
        return with_usable_names(data), "polars"
    # A caller who holds a library's table has imported that library, so neither is imported here.
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pandas and isinstance(data, pandas.Series):
        return _from_pandas(data.to_frame("value" if data.name is None else data.name)), "pandas"
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_pandas(data), "pandas"
    if arrow and isinstance(data, arrow.Table | arrow.RecordBatch):
        return _from_arrow(data), "pyarrow"
    raise InputError(
        f"The data is of type {type(data).__name__}. Give a path, a pandas or Polars frame, or an Arrow table."
    )


def is_pandas_row(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 1 and data.index.inferred_type == "string"


def as_frame(data: Any) -> Any:
    """A dict, a list of dicts or an array as a Polars frame; an array's columns are x0, x1, ... All else stays."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        if not all(isinstance(row, Mapping) for row in data):
            raise InputError("Some of the rows are dicts, and some are not. Give a dict for each.")
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(key for row in data for key in row)}
    elif isinstance(data, list | tuple | np.ndarray):
        array = data if isinstance(data, np.ndarray) else np.array(data, object)
        if array.ndim not in (1, 2) or not array.size:
            raise InputError(f"The array has the shape {array.shape}. Give rows by columns.")
        data = {f"x{index}": column for index, column in enumerate(array.reshape(len(array), -1).T)}
    elif not isinstance(data, Mapping):
        return data
    elif not all(hasattr(values, "__len__") and not isinstance(values, str | Mapping) for values in data.values()):
        data = {name: [value] for name, value in data.items()}
    if len(lengths := {len(values) for values in data.values()}) > 1:
        raise InputError(f"The dict's lists have from {min(lengths)} to {max(lengths)} values. Give all one length.")
    return pl.DataFrame(list(map(_as_column, unique_names(list(map(str, data))), data.values())))


def _as_column(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pl.Series(name, values, nan_to_null=True)
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    return from_objects(list(map(_as_cell, values))).alias(name)


def _as_cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufU" else value
    # pandas' blanks are known by name, so that pandas need not be imported.
    return (
        None
        if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value)
        else value
    )


def to_library(frame: pl.DataFrame, library: str) -> Any:
    """A Polars frame as a table of `library`: "polars", "pandas" or "pyarrow".

    It stays in Polars where the library is absent, as it may be for a model that was saved elsewhere.
    """
    if library not in ("pandas", "pyarrow") or not find_spec(library):
        return frame
    if library == "pandas":
        import pandas

        return pandas.DataFrame({column.name: _to_pandas_column(column) for column in frame})
    return frame.to_arrow()


def _to_pandas_column(column: pl.Series) -> Any:
    """Goes through NumPy, since Polars' own conversion needs pyarrow, which pandas users may lack."""
    import pandas

    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return pandas.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(column.dtype.time_zone)
    if column.dtype == pl.Date:
        column = column.cast(pl.Datetime("us"))
    if column.dtype.is_nested():
        return pandas.Series(column.to_list(), dtype=object)
    if column.dtype.is_integer() and column.has_nulls():
        return pandas.Series(column.to_list(), dtype="Int64")
    return column.to_numpy(writable=True)


def as_before_storing(frame: pl.DataFrame) -> pl.DataFrame:
    """Undo how pandas stores periods and an unnamed index. Times and labels there are data; row numbers are not."""
    frame = frame.with_columns(_period_starts(column) for column in frame if isinstance(column.dtype, pl.Extension))
    stored = [column for column in frame if column.name in ("__index_level_0__", "__null_dask_index__")]
    times = [column.name for column in stored if column.dtype.is_temporal() and "time" not in frame.columns]
    return frame.drop(column.name for column in stored if column.dtype.is_integer()).rename(
        dict.fromkeys(times, "time")
    )


def _from_arrow(table: Any) -> pl.DataFrame:
    columns = zip(unique_names(table.column_names), table.columns, strict=True)
    return as_before_storing(pl.DataFrame([_from_arrow_column(column).alias(name) for name, column in columns]))


def _from_arrow_column(column: Any) -> pl.Series:
    """Arrow may give a zone as an offset, such as +05:30, and Polars knows zones by name only."""
    if not (getattr(column.type, "tz", None) or "").startswith(("+", "-")):
        return pl.Series(column)
    import pyarrow.compute

    local = pl.Series(pyarrow.compute.local_timestamp(column)).dt.cast_time_unit("us")
    instants = pl.Series(column.cast(pyarrow.timestamp(column.type.unit)))
    return in_zone(local, (local - instants.dt.cast_time_unit("us")).dt.total_minutes(), None)


def _from_pandas(frame: Any) -> pl.DataFrame:
    names = [_label_text(label) for label in frame.columns]
    columns = [column for _, column in frame.items()]
    index = _index_columns(frame.index, names)
    names, columns = [*index, *names], [*index.values(), *columns]
    return pl.DataFrame(
        [_from_pandas_column(column).alias(name) for name, column in zip(unique_names(names), columns, strict=True)]
    )


def _index_columns(index: Any, taken: list[str]) -> dict[str, Any]:
    """The levels of an index that carry meaning: named ones, times and labels, but not bare row numbers."""
    columns = {}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    is_timed = [values.inferred_type in ("datetime64", "datetime", "date", "period") for values in levels]
    for level, values in enumerate(levels):
        if values.name is not None:
            if str(values.name) not in taken:
                columns[str(values.name)] = values.to_series()
        elif is_timed[level]:
            columns["index" if "time" in taken else "time"] = values.to_series()
        elif values.inferred_type in ("string", "categorical") or any(is_timed[level:]):
            columns["index" if index.nlevels == 1 else f"level_{level}"] = values.to_series()
    return columns


def _label_text(label: Any) -> str:
    if isinstance(label, tuple):
        return " ".join(_label_text(part) for part in label).strip()
    return str(label).removesuffix(" 00:00:00") if isinstance(label, date) else str(label)


def _from_pandas_column(column: Any) -> pl.Series:
    import pandas

    dtype = column.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return _from_pandas_column(column.cat.categories.to_series()).gather(codes)
    if isinstance(dtype, pandas.PeriodDtype):
        return _from_pandas_column(column.dt.start_time)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _from_zoned(column)
    if isinstance(column.array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow_column(column.array.__arrow_array__())
    if isinstance(dtype, np.dtype) and dtype.kind in "Mm":
        return pl.Series(column.dt.as_unit("us").to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    return from_objects(column.astype(object).where(column.notna(), None).to_list())


def _from_zoned(column: Any) -> pl.Series:
    """Polars knows zones by name only, so any other kind becomes a named zone with the same offsets."""
    instants = _from_pandas_column(column.dt.tz_convert(None))
    # zoneinfo gives the name as `key`, and pytz, which pandas 2 uses, as `zone`.
    if name := getattr(column.dt.tz, "key", None) or getattr(column.dt.tz, "zone", None):
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
    local = _from_pandas_column(column.dt.tz_localize(None))
    return in_zone(local, (local - instants).dt.total_minutes(), None)


def from_objects(values: list[Any]) -> pl.Series:
    """Objects of one kind keep it. Mixed ones become text, which is then read as a file's column would be."""
    values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    kinds = {type(value) for value in values if value is not None}
    if kinds and kinds <= _NESTED:
        # Polars panics on a list of unlike things.
        inner = {type(item) for value in values if value is not None for item in value} - {type(None)}
        kinds = kinds if len(inner) <= 1 and inner.isdisjoint(_NESTED) else {list, str}
    if len(kinds) == 1 or all(issubclass(kind, Real) for kind in kinds):
        column = pl.Series(values, strict=False)
        if column.dtype != pl.Object and column.null_count() == sum(value is None for value in values):
            return column
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _period_starts(column: pl.Series) -> pl.Series:
    """pandas' periods, which Parquet and Arrow hold as counts from 1970, as their starts. Other columns stay."""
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
