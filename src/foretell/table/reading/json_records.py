"""JSON and JSON Lines as a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from foretell.errors import InputError
from foretell.notes import Note
from foretell.table.frames import from_objects
from foretell.table.names import free_name, unique_names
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
        documents = list(_documents(to_utf8(content, name, options)[0].decode()))
        tables = list(_tables(documents, name))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{name} is damaged JSON: {error}. Download or save it again.") from error
    if not tables:
        raise InputError(f'{name} is JSON without a table. Give records, as in [{{"date": ..., "sales": ...}}, ...].')
    notes: list[Note] = []
    sizes = [len(next(iter(table.values()))) for table in tables]
    columns = tables[choose_table(sizes, [list(table) for table in tables], name, options, notes)]
    cells = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in column] for column in columns.values()]
    frame = pl.DataFrame(dict(zip(unique_names(list(columns)), map(from_objects, cells), strict=True)))
    return Table(frame, notes, details={"format": "JSON"})


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        document, end = decoder.raw_decode(text, start)
        yield document


def _tables(value: Any, name: str) -> Iterator[_Columns]:
    """Lists of records or of rows, and objects of columns or of records, at any depth."""
    if isinstance(value, dict) and isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        value = [value["columns"], *value["data"]] if all(isinstance(row, list) for row in value["data"]) else value
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    kinds = set(map(type, items))
    if kinds == {list} and _is_grid(items):
        if isinstance(value, dict):
            yield value
        else:
            named = len(items) > 1 and all(isinstance(cell, str) and not cell[:1].isdecimal() for cell in items[0])
            labels = unique_names(items[0] if named else [None] * len(items[0]))
            yield dict(zip(labels, map(list, zip(*items[named:], strict=True)), strict=True))
        return
    if isinstance(value, dict) and kinds == {dict} and (keyed := _keyed(value)):
        yield keyed
        return
    is_records = isinstance(value, list) and kinds == {dict} and any(items)
    inner = [] if is_records and len(items) > 1 else [table for item in items for table in _tables(item, name)]
    if inner or not is_records:
        yield from inner
        return
    records = _unnested([dict(_fields(record)) for record in items], name)
    if labels := list({label: None for record in records for label in record}):
        require_shape(len(records), len(labels), name)
        yield {label: [record.get(label) for record in records] for label in labels}


def _unnested(records: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    """Records that each hold a list of rows, as those rows; not if numbers beside it would count many times."""
    rows = []
    for record in records:
        others = [label for label, cell in record.items() if not isinstance(cell, str | None)]
        tables = list(_tables(record[others[0]], name)) if len(others) == 1 else []
        if len(tables) != 1 and [record[label] for label in others] != [[]]:
            return records
        names = {label: cell for label, cell in record.items() if label not in others}
        for table in tables:
            labels = [f"{others[0]}.{label}" if label in record else label for label in table]
            rows += [names | dict(zip(labels, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return rows or records


def _is_grid(lines: list[Any]) -> bool:
    is_flat = not any(isinstance(cell, dict | list) for line in lines for cell in line)
    return is_flat and len(set(map(len, lines))) == 1 and len(lines[0]) > 0


def _keyed(lines: dict[str, dict[str, Any]]) -> _Columns | None:
    """Records keyed by date or, as pandas writes them, columns keyed by row."""
    inner = list(next(iter(lines.values())))
    if any(list(line) != inner for line in lines.values()) or not _is_grid([line.values() for line in lines.values()]):
        return None
    if all(key[:1].isdecimal() for key in lines):
        index, columns = list(lines), {label: [line[label] for line in lines.values()] for label in inner}
    elif all(key[:1].isdecimal() for key in inner):
        index, columns = inner, {label: list(line.values()) for label, line in lines.items()}
    else:
        return None
    return columns if index == list(map(str, range(len(index)))) else {free_name("index", columns): index} | columns


def _fields(record: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for label, value in record.items():
        yield from _fields(value, f"{above}{label}.") if isinstance(value, dict) else [(above + label, value)]
