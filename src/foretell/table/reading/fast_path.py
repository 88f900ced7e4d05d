"""Polars' reader, given the types of the columns that the first rows put beyond doubt."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretell.table.dates import iso_format
from foretell.table.reading.cells import Kind, Row, filled
from foretell.table.reading.header import Header
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.sources import MOST_CELLS, require_shape

_WHOLE = re.compile(r"-?[0-9]{1,18}")
# A point that cannot be a thousands mark.
_PLAIN_DECIMAL = re.compile(r"-?(?:\d+\.(?:\d{1,2}|\d{4,})|(?:0|\d{4,})\.\d+)")
_BLOCK = 1 << 18


def promised_schema(
    head: list[Row], header: Header, options: ReadOptions, text_columns: Collection[str]
) -> list[pl.DataType]:
    schema: list[pl.DataType] = []
    for column, kind in enumerate(header.kinds):
        cells = filled([row[column] for row in head[header.start :]])
        name = (header.labels and header.labels[column]) or f"column_{column + 1}"
        schema.append(_promised_type(cells, kind, options) if cells and name not in text_columns else pl.String())
    return schema


def _promised_type(cells: Row, kind: Kind, options: ReadOptions) -> pl.DataType:
    if kind is Kind.DATE and options.date_format is None and (pattern := iso_format(cells[0])):
        return pl.Datetime("us") if "%H" in pattern else pl.Date()
    if kind is not Kind.NUMBER:
        return pl.String()
    if all(map(_WHOLE.fullmatch, cells)):
        return pl.Int64()
    is_plain = all(not cell.strip("0123456789.eE+-") for cell in cells) and any(map(_PLAIN_DECIMAL.fullmatch, cells))
    return pl.Float64() if is_plain and options.decimal != "," else pl.String()


def read_with_polars(
    source: Path | bytes, name: str, separator: str, skipped_lines: int, schema: list[pl.DataType]
) -> pl.DataFrame | None:
    """With the promised types or, if a later row breaks the promise, as text. None if Polars cannot read it at all."""
    size = source.stat().st_size if isinstance(source, Path) else len(source)
    if size * len(schema) > MOST_CELLS:
        require_shape(sum(int(np.count_nonzero(block == ord("\n"))) for block in _blocks(source)), len(schema), name)
    if _has_lone_quote(source, separator):
        return None
    if pl.Int64() in schema and _has_leading_zeros(source, separator):
        schema = [pl.String() if dtype == pl.Int64 else dtype for dtype in schema]
    as_text: list[pl.DataType] = [pl.String()] * len(schema)
    for attempt in [schema] if schema == as_text else [schema, as_text]:
        try:
            body = pl.read_csv(
                source,
                has_header=False,
                separator=separator,
                skip_lines=skipped_lines,
                schema={str(column): dtype for column, dtype in enumerate(attempt)},
                missing_columns="insert",
                glob=False,
            )
        except pl.exceptions.PolarsError:
            continue
        if not any(map(_has_short_years, body)):
            return body
    return None


def _has_short_years(column: pl.Series) -> bool:
    """Polars takes 20-01-31 for a day in the year 20."""
    if not column.dtype.is_temporal() or not column.count():
        return False
    return pl.select(pl.lit(column).min().dt.year() < 1000).item()


def _has_leading_zeros(source: Path | bytes, separator: str) -> bool:
    """Whether any field starts like 007. Searching the bytes costs less than reading whole numbers as text."""
    for block in _blocks(source):
        before, first, second = block[:-2], block[1:-1], block[2:]
        starts_field = (before == ord(separator)) | (before == ord("\n")) | (before == ord('"'))
        if (starts_field & (first == ord("0")) & (second - np.uint8(ord("0")) < 10)).any():
            return True
    return False


def _has_lone_quote(source: Path | bytes, separator: str) -> bool:
    """Whether any field is a quotation mark alone, such as a ditto mark. Polars panics on it, and says so aloud."""
    for block in _blocks(source):
        quotes = block[1:-1] == ord('"')
        if quotes.any():
            edges = (block == ord(separator)) | (block == ord("\n")) | (block == ord("\r"))
            if (edges[:-2] & quotes & edges[2:]).any():
                return True
    return False


def _blocks(source: Path | bytes) -> Iterator[NDArray[np.uint8]]:
    """Pieces small enough to stay in the processor's cache, each with the first two bytes of the next."""
    content = np.asarray(np.memmap(source, mode="r")) if isinstance(source, Path) else np.frombuffer(source, np.uint8)
    yield np.frombuffer(b"\n" + content[:2].tobytes(), np.uint8)
    for start in range(0, len(content), _BLOCK):
        yield content[start : start + _BLOCK + 2]
    yield np.frombuffer(content[-2:].tobytes() + b"\n", np.uint8)
