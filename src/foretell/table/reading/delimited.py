"""Separated text as a grid. The first rows are studied in Python, and Polars reads the rest."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import polars as pl

from foretell.errors import InputError, option
from foretell.notes import table as told
from foretell.table.reading.cells import Row, filled, tidy
from foretell.table.reading.fast_path import promised_schema, read_with_polars
from foretell.table.reading.grid import CellGrid, make_grid
from foretell.table.reading.header import Header, find_header
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.records import SPACES, Records, describe_separator, find_separator
from foretell.table.reading.sources import SAMPLE_BYTES, read_bytes, to_utf8
from foretell.words import quoted

_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_BARE_RETURN = re.compile(rb"\r[^\n]")
_OTHER_FORMATS = {
    rb"(?i)\s*<(!doctype|\?xml|html|table)": "a web page or XML",
    rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:': "JSON",
    rb"%PDF-": "a PDF document",
}


def read_large_file(path: Path, name: str, options: ReadOptions, text_columns: Collection[str]) -> CellGrid:
    """Polars reads a clean file from its place on disk, which saves a copy and a third of the time."""
    with path.open("rb") as stream:
        start = stream.read(SAMPLE_BYTES * 4).rpartition(b"\n")[0]
    ends_a_row = start.count(b'"') % 2 == 0
    if start.count(b"\n") > 1000 and ends_a_row and not _BARE_RETURN.search(start):
        text = _Text(start, name, options)
        if text.encoding in _UTF8 and (body := text.read_quickly(path, text_columns)) is not None:
            return text.grid(body)
    return read_delimited(read_bytes(path, name), name, options, text_columns)


def read_delimited(content: bytes, name: str, options: ReadOptions, text_columns: Collection[str]) -> CellGrid:
    text = _Text(content, name, options)
    body = text.read_quickly(text.records.content, text_columns)
    return text.grid(text.records.frame(text.header.start, len(text.head[0])) if body is None else body)


class _Text:
    """What the start of a file tells: its encoding, its separator and its header."""

    def __init__(self, content: bytes, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        _refuse_other_formats(content, name)
        content, self.encoding = to_utf8(content, name, options.encoding)
        if _BARE_RETURN.search(content, 0, SAMPLE_BYTES):
            content = re.sub(rb"\r+\n|\r", b"\n", content)
        self.sample = content[:SAMPLE_BYTES].decode(errors="ignore")
        if not self.sample.strip():
            raise InputError(f"{name} is empty. Give a file with a header and rows of data.")
        self.separator = options.separator or find_separator(self.sample)
        self.records = Records(content, name, self.separator)
        self.written, self.lines_before = self.records.head()
        width = max(map(len, self.written))
        self.head = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in self.written]
        if not any(map(any, self.head)):
            raise InputError(f"{name} is empty: its first {len(self.head)} rows hold nothing but separators.")
        if self._has_row_names():
            self.head[0] = ["", *self.head[0][:-1]]
        self.header = find_header(self.head)

    def read_quickly(self, source: Path | bytes, text_columns: Collection[str]) -> pl.DataFrame | None:
        """The rows under the header, unless they are written in a way that Polars does not read."""
        if self.separator == SPACES or f'{self.separator} "' in self.sample:
            return None
        schema = promised_schema(self.head, self.header, self.options, text_columns)
        return read_with_polars(source, self.name, self.separator, self.lines_before[self.header.start], schema)

    def grid(self, body: pl.DataFrame) -> CellGrid:
        grid = make_grid(body, self.header)
        self._require_even_rows(grid, body)
        if self.separator == SPACES:
            self._require_full_rows(grid)
        if self.records.comments:
            grid.notes.insert(0, told.comments_skipped())
        grid.separator = self.separator
        grid.quotes_numbers = bool(re.search(r'"-?\d{1,3}\.\d{3}"', self.sample))
        encoding = "utf-8" if self.encoding in _UTF8 else self.encoding
        grid.details = {"format": "text", "encoding": encoding, "separator": describe_separator(self.separator)}
        if self.encoding not in _UTF8 and not self.options.encoding:
            grid.notes.insert(0, told.encoding_guessed(encoding))
        return grid

    def _has_row_names(self) -> bool:
        """R writes no name over its column of row names, so that the header is one field short."""
        rows = [row for row in self.written[1:] if row]
        width = len(self.written[0])
        return (
            self.separator in (SPACES, "\t")
            and width > 1
            and len({row[0] for row in rows}) == len(rows) > 0
            and all(len(row) == width + 1 and row[-1] for row in rows)
            and find_header(self.head).start <= 1
        )

    def _require_even_rows(self, grid: CellGrid, body: pl.DataFrame) -> None:
        """A row with a field too many has all its later values under the wrong names."""
        expected = _expected_width(self.header, self.written)
        if body.width <= expected:
            return
        extra = pl.any_horizontal(pl.nth(range(expected, body.width)).cast(pl.String).str.strip_chars() != "")
        rows = body.select(extra).to_series().arg_true() + (self.header.start + 1)
        for row in rows.filter(rows.is_in(grid.rows.implode())).head(1):
            cells = [str(cell) for cell in body.row(row - self.header.start - 1) if cell is not None]
            raise InputError(
                f"Row {row} of {self.name} has more than the {expected} fields of the"
                f" {'header' if self.header.labels else 'other rows'}: {quoted(self.separator.join(cells))}."
                f" Put quotes around any value that holds the separator, or name another with {option('separator')}."
            )

    def _require_full_rows(self, grid: CellGrid) -> None:
        """Spaces cannot show which of a row's values is the absent one."""
        if grid.frame.width > 2:
            for row in grid.rows.filter(grid.frame[:, 1].is_not_null() & grid.frame[:, -1].is_null()).head(1):
                raise InputError(
                    f"Row {row} of {self.name} has fewer than {grid.frame.width} values, and spaces do not show which"
                    " is absent. Write NA for a missing value and put quotes around names with spaces, or save as CSV."
                )


def _refuse_other_formats(content: bytes, name: str) -> None:
    for start, description in _OTHER_FORMATS.items():
        if re.match(start, content[:1000]):
            raise InputError(f"{name} is {description}, not a table. Save its data as CSV, xlsx or Parquet.")


def _expected_width(header: Header, written: list[Row]) -> int:
    if header.labels is None:
        widths = Counter(len(row) for row in written[header.start :] if len(filled(row)) > 1)
        return max(widths, key=widths.__getitem__, default=1)
    named = [column + 1 for column, label in enumerate(header.labels) if label]
    return max([*named, *map(len, written[: header.start])])
