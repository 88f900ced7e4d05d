"""Any file or frame as one typed table."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from foretell.errors import InputError
from foretell.lazy import require_unforked
from foretell.locations import as_os_errors, is_location, is_remote, locate
from foretell.notes import table as told
from foretell.table.dates import plainest
from foretell.table.frames import from_library
from foretell.table.names import require_columns
from foretell.table.reading import parquet, workbooks
from foretell.table.reading.columns import type_columns
from foretell.table.reading.delimited import read_delimited, read_large_file
from foretell.table.reading.grid import ends_in_total
from foretell.table.reading.json_records import is_json, read_json
from foretell.table.reading.options import ReadKeywords, ReadOptions, takes_read_keywords
from foretell.table.reading.sources import (
    is_packed,
    read_bytes,
    require_bytes,
    require_shape,
)
from foretell.table.reading.table import Table
from foretell.words import listing

__all__ = ["ReadKeywords", "ReadOptions", "Table", "read_table", "require_columns", "takes_read_keywords"]

_LARGE = 2 * 1024**2


def read_table(data: Any, options: ReadOptions | None = None, text_columns: Iterable[str] = ()) -> Table:
    """Read a path, a URL, "-" for standard input, or a frame. `text_columns` stay as written."""
    require_unforked()
    options = options or ReadOptions()
    kept = frozenset([text_columns] if isinstance(text_columns, str) else text_columns)
    if is_location(data):
        table = _from_file(data, options, kept)
    else:
        frame, library = from_library(data)
        table = Table(frame, library=library)
    table.options, table.convention = options, replace(table.convention, stated=options.decimal)
    require_shape(1, table.frame.width, table.name)
    _require_rows(table)
    # A frame's types are its owner's word, so only its text is looked into, and not where that is a name.
    is_frame = table.rows.is_empty()
    table.text_columns |= kept | {column.name for column in table.frame if is_frame and _holds_names(column)}
    table.frame = pl.DataFrame([_with_usual_type(column, is_frame) for column in table.frame])
    type_columns(table)
    if not is_frame and ends_in_total(table.frame):
        table.notes.append(told.totals_row_skipped(table.rows[-1]))
        table.frame, table.rows = table.frame[:-1], table.rows[:-1]
    return table


def _from_file(data: str | os.PathLike[str], options: ReadOptions, text_columns: Collection[str]) -> Table:
    path = None if data == "-" else locate(data)
    name = "standard input" if path is None else path.name or str(path)
    try:
        with as_os_errors(path):
            table = _read_in_place(path, name, options, text_columns) if path else None
            table = table or _read_content(read_bytes(path, name), name, options, text_columns)
        return replace(table, name=name, path=path)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {data}. Check its name and folder.") from error
    except OSError as error:
        raise InputError(f"Cannot read {data}: {error.strerror or error}.") from error


def _read_in_place(path: Path, name: str, options: ReadOptions, text_columns: Collection[str]) -> Table | None:
    """Parquet, and large plain text, need no copy in memory."""
    if not path.is_file():
        return parquet.read_folder(path, name) if path.is_dir() else None
    with path.open("rb") as stream:
        start = stream.read(1000)
    if start.startswith(parquet.SIGNATURE):
        return parquet.read_parquet(path, name)
    size = path.stat().st_size
    require_bytes(size, name)
    if size < _LARGE or is_remote(path) or is_json(start) or is_packed(start) or start.startswith(workbooks.SIGNATURES):
        return None
    return read_large_file(path, name, options, text_columns)


def _read_content(content: bytes, name: str, options: ReadOptions, text_columns: Collection[str]) -> Table:
    if content.startswith(parquet.SIGNATURE):
        return parquet.read_parquet(content, name)
    if content.startswith(workbooks.SIGNATURES):
        return workbooks.read_workbook(content, name, options)
    if is_json(content):
        return read_json(content, name, options)
    return read_delimited(content, name, options, text_columns)


def _holds_names(column: pl.Series) -> bool:
    """Digits that were kept as text, and repeat, tell series apart: they must come back as text."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    sample = column.gather_every(len(column) // 1000 + 1).cast(pl.String).drop_nulls()
    if not len(sample) or not sample.str.contains("^[0-9]+$").all():
        return False
    return column.dtype != pl.String or column.n_unique() * 2 <= len(column)


def _with_usual_type(column: pl.Series, is_frame: bool) -> pl.Series:
    if column.dtype == pl.Datetime and not is_frame:
        return plainest(column)
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype in (pl.Decimal, pl.Null):
        return column.cast(pl.Float64)
    return column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column


def _require_rows(table: Table) -> None:
    if not table.frame.width:
        raise InputError(f"The table in {table.name} is empty. Give one with a header and rows of data.")
    if not table.frame.height:
        raise InputError(
            f"The table in {table.name} has a header ({listing(table.frame.columns, 5)}) but no rows of data."
            " Give one with rows."
        )
