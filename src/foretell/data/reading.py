"""Any file or frame as one typed table."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from foretell.data.dates import parse_times
from foretell.data.frames import from_library
from foretell.data.names import require_columns
from foretell.errors import InputError

__all__ = ["ReadOptions", "Table", "read_table", "require_columns"]


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None


@dataclass
class Table:
    frame: pl.DataFrame
    notes: list[str]
    library: str
    name: str
    path: Path | None
    options: ReadOptions

    def numbers(self, column: str) -> pl.Series:
        try:
            return self.frame[column].cast(pl.Float64)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Column {column!r} does not hold numbers.") from error

    def times(self, column: str) -> pl.Series:
        values = self.frame[column]
        return values if values.dtype.is_temporal() else parse_times(values.cast(pl.String), self.options.date_format)


def read_table(data: Any, options: ReadOptions | None = None, text_columns: Iterable[str] = ()) -> Table:
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        frame, library = from_library(data)
        return Table(frame, [], library, "data", None, options)
    path = Path(data)
    if path.suffix == ".parquet" or path.is_dir():
        return Table(pl.read_parquet(path), [], "polars", path.name, path, options)
    source = sys.stdin.buffer.read() if data == "-" else path
    kept = dict.fromkeys(text_columns, pl.String)
    frame = pl.read_csv(source, try_parse_dates=True, null_values="NA", infer_schema_length=None, schema_overrides=kept)
    return Table(frame, [], "polars", path.name, path, options)
