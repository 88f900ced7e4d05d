"""JSON and JSON Lines as a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from foretell.errors import InputError
from foretell.notes import Note
from foretell.table.frames import from_objects
from foretell.table.names import unique_names
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.sources import require_shape, to_utf8
from foretell.table.reading.stacked import choose_table
from foretell.table.reading.table import Table

_START = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*(?:[\[\s]*\{\s*"[^"]*"\s*:|\[\s*\[)')
_SPACE = re.compile(r"\s*")

_Columns = dict[str, list[Any]]


def is_json(start: bytes) -> bool:
    return bool(_START.match(start[:1000].replace(b"\0", b"")))


def read_json(content: bytes, name: str, options: ReadOptions) -> Table:
    try:
        documents = list(_documents(to_utf8(content, name, options.encoding)[0].decode()))
        tables = list(_tables(documents, name))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{name} is damaged JSON: {error}. Download or save it again.") from error
    if not tables:
        raise InputError(f'{name} is JSON without a table. Give records, as in [{{"date": ..., "sales": ...}}, ...].')
    notes: list[Note] = []
    sizes = [len(next(iter(table.values()))) for table in tables]
    columns = tables[choose_table(sizes, [list(table) for table in tables], name, options.table, notes)]
    cells = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in column] for column in columns.values()]
    frame = pl.DataFrame(dict(zip(unique_names(list(columns)), map(from_objects, cells), strict=True)))
    return Table(frame, notes, details={"format": "JSON"})


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        document, end = decoder.raw_decode(text, start)
        yield document


def _tables(value: Any, name: str) -> Iterator[_Columns]:
    """Lists of records or of rows, and objects of equally long columns, at any depth."""
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    kinds = set(map(type, items))
    are_flat_lists = kinds == {list} and not any(isinstance(cell, dict | list) for item in items for cell in item)
    if are_flat_lists and len(set(map(len, items))) == 1 and items[0]:
        if isinstance(value, dict):
            yield value
        else:
            named = len(items) > 1 and all(isinstance(cell, str) and not cell[:1].isdecimal() for cell in items[0])
            labels = unique_names(items[0] if named else [None] * len(items[0]))
            yield dict(zip(labels, map(list, zip(*items[named:], strict=True)), strict=True))
        return
    is_records = isinstance(value, list) and kinds == {dict} and any(items)
    inner = [] if is_records and len(items) > 1 else [table for item in items for table in _tables(item, name)]
    if inner or not is_records:
        yield from inner
        return
    records = [dict(_fields(record)) for record in items]
    if labels := list({label: None for record in records for label in record}):
        require_shape(len(records), len(labels), name)
        yield {label: [record.get(label) for record in records] for label in labels}


def _fields(record: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for label, value in record.items():
        yield from _fields(value, f"{above}{label}.") if isinstance(value, dict) else [(above + label, value)]
