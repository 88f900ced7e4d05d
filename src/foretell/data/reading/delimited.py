"""Separated text as a grid. The first rows are studied in Python, and Polars reads the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, tee

import polars as pl

from foretell.data.dates import iso_format
from foretell.data.names import quoted
from foretell.data.reading.cells import Kind, Row, filled, tidy
from foretell.data.reading.dialect import NO_SEPARATOR, SPACES, field_pattern, find_separator
from foretell.data.reading.grid import Grid, make_grid
from foretell.data.reading.header import HEAD_ROWS, Header, find_header
from foretell.data.reading.options import ReadOptions
from foretell.data.reading.sources import to_utf8
from foretell.data.size_limits import MOST_BYTES, require_shape
from foretell.errors import InputError

_SAMPLE_BYTES = 1 << 18
_HEAD_CELLS = 200_000
_SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", SPACES: "spaces", NO_SEPARATOR: "none (one column)"}
_OTHER_FORMATS = {
    rb"(?i)\s*<(!doctype|\?xml|html|table)": "a web page or XML",
    rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:': "JSON",
    rb"%PDF-": "a PDF document",
}
# A point that cannot be a thousands mark.
_PLAIN_DECIMAL = re.compile(r"-?(?:\d+\.(?:\d{1,2}|\d{4,})|(?:0|\d{4,})\.\d+)")


def read_delimited(content: bytes, name: str, options: ReadOptions, text_columns: Collection[str]) -> Grid:
    for start, description in _OTHER_FORMATS.items():
        if re.match(start, content[:1000]):
            raise InputError(f"{name} is {description}, not a table. Save its data as CSV, xlsx or Parquet.")
    content, encoding = to_utf8(content, name, options.encoding)
    if re.search(rb"\r[^\n]", content[:_SAMPLE_BYTES]):
        content = re.sub(rb"\r+\n|\r", b"\n", content)
    sample = content[:_SAMPLE_BYTES].decode(errors="ignore")
    if not sample.strip():
        raise InputError(f"{name} is empty. Give a file with a header and rows of data.")
    hint = re.match(r'"?sep=([,;\t|])"?\r?\n', sample)
    separator = options.separator or (hint[1] if hint else find_separator(sample))
    source = _Text(content, name, separator, field_pattern(sample) if separator == SPACES else None)
    grid = source.grid(options, text_columns)
    grid.separator = separator
    grid.quotes_numbers = bool(re.search(r'"-?\d{1,3}\.\d{3}"', sample))
    grid.details = {"format": "text", "encoding": encoding}
    grid.details["separator"] = _SEPARATOR_NAMES.get(separator, separator)
    if encoding not in ("ascii", "utf-8", "utf-8-sig") and not options.encoding:
        grid.notes.insert(0, f"Read the text as {encoding}. If names look wrong, give --encoding.")
    return grid


class _Text:
    def __init__(self, content: bytes, name: str, separator: str, pattern: str | None) -> None:
        self.content, self.name, self.separator, self.pattern = content, name, separator, pattern

    def grid(self, options: ReadOptions, text_columns: Collection[str]) -> Grid:
        written, lines = self._head()
        width = max(map(len, written))
        head = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in written]
        if not any(map(any, head)):
            raise InputError(f"{self.name} is empty: its first {len(head)} rows hold nothing but separators.")
        header = find_header(self._with_row_names(head, written))
        body = None
        if self.pattern is None and f'{self.separator} "'.encode() not in self.content[:_SAMPLE_BYTES]:
            body = self._read_with_polars(lines[header.start], _schema(head, header, options, text_columns))
        if body is None:
            body = self._read_leniently(header.start, width)
        is_tidy = self.content.isascii() and not any(
            mark in self.content for mark in (b" ", b"\t", b'"') if mark != self.separator.encode()
        )
        grid = make_grid(body, header, is_tidy=is_tidy)
        self._require_even_rows(grid, body, header, written)
        return grid

    def _records(self) -> Iterator[tuple[Row, int]]:
        """Each row, and how many lines have been read when it ends."""
        stream = io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8", newline="")
        if self.pattern is not None:
            fields = re.compile(self.pattern)
            for count, line in enumerate(stream, start=1):
                yield [cell.strip('"') for cell in fields.findall(line)], count
            return
        csv.field_size_limit(MOST_BYTES - 1)
        lines, copies = tee(stream)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        count = 0
        for row in reader:
            own_lines = list(islice(copies, reader.line_num - count))
            if len(own_lines) > 1:
                self._require_closed_quotes(own_lines, count + 1)
            count = reader.line_num
            yield row, count

    def _require_closed_quotes(self, lines: list[str], number: int) -> None:
        """A stray quotation mark at the start of a value would swallow the rows that follow."""
        try:
            next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"Line {number} of {self.name} has a quotation mark that is never closed: {quoted(lines[0].strip())}."
                " Close or remove it."
            ) from None

    def _head(self) -> tuple[list[Row], list[int]]:
        """The first rows as written, and the number of lines before each."""
        rows: list[Row] = []
        lines = [0]
        for row, count in islice(self._records(), HEAD_ROWS):
            require_shape(1, len(row), self.name)
            rows.append(row)
            lines.append(count)
            if len(rows) > 20 and len(rows) * len(row) > _HEAD_CELLS:
                break
        return rows, lines

    def _with_row_names(self, head: list[Row], written: list[Row]) -> list[Row]:
        """R writes no name over its column of row names, so that the header is one field short."""
        widths = {len(row) for row in written[1:] if row}
        if self.separator in (SPACES, "\t") and widths == {len(written[0]) + 1} and len(written[0]) > 1:
            names = [row[0] for row in head[1:] if any(row)]
            if len(set(names)) == len(names) and all(row[-1] for row in head[1:] if any(row)):
                return [["", *head[0][:-1]], *head[1:]]
        return head

    def _read_with_polars(self, skipped_lines: int, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        """With the types that the first rows promise, or as text if a later row breaks that promise."""
        if len(schema) > 100:
            require_shape(self.content.count(b"\n"), len(schema), self.name)
        as_text: dict[str, pl.DataType] = dict.fromkeys(schema, pl.String())
        for attempt in [schema] if schema == as_text else [schema, as_text]:
            try:
                body = pl.read_csv(
                    self.content,
                    has_header=False,
                    separator=self.separator,
                    skip_lines=skipped_lines,
                    schema=attempt,
                    missing_columns="insert",
                )
            except pl.exceptions.PolarsError:
                continue
            # Polars takes 20-01-31 for a day in the year 20.
            if all(column.min().year >= 1000 for column in body if column.dtype.is_temporal() and column.count()):  # type: ignore[union-attr]
                return body
        return None

    def _read_leniently(self, start: int, width: int) -> pl.DataFrame:
        """For what Polars refuses and spreadsheets accept: `12" pizza`, rows of any length, runs of spaces."""
        records = (row for row, _ in islice(self._records(), start, None))
        parts, height = [], 0
        while rows := list(islice(records, 50_000)):
            height, width = height + len(rows), max(width, *map(len, rows))
            require_shape(height, width, self.name)
            parts.append(pl.Series("cells", rows, dtype=pl.List(pl.String)))
        cells = pl.concat(parts) if parts else pl.Series("cells", [], dtype=pl.List(pl.String))
        return (
            cells.list.to_struct(fields=[str(column) for column in range(width)])
            .struct.unnest()
            .with_columns(pl.all().replace("", None))
        )

    def _require_even_rows(self, grid: Grid, body: pl.DataFrame, header: Header, written: list[Row]) -> None:
        """A row with a field too many has all its later values under the wrong names."""
        widths = Counter(len(row) for row in written[header.start :] if len(filled(row)) > 1)
        expected = (
            max(map(len, written[: header.start])) if header.labels else max(widths, key=widths.__getitem__, default=1)
        )
        if header.labels:
            expected = max(expected, *(column + 1 for column, label in enumerate(header.labels) if label))
        if body.width > expected:
            extra = pl.any_horizontal(pl.nth(range(expected, body.width)).cast(pl.String).str.strip_chars() != "")
            rows = body.select(extra).to_series().arg_true() + (header.start + 1)
            if len(rows := rows.filter(rows.is_in(grid.rows.implode()))):
                cells = [cell for cell in body.row(rows[0] - header.start - 1) if cell is not None]
                raise InputError(
                    f"Row {rows[0]} of {self.name} has more than the {expected} fields of the"
                    f" {'header' if header.labels else 'other rows'}: {quoted(self.separator.join(map(str, cells)))}."
                    " Put quotes around any value that holds the separator, or name another with --separator."
                )


def _schema(
    head: list[Row], header: Header, options: ReadOptions, text_columns: Collection[str]
) -> dict[str, pl.DataType]:
    """Types for the columns that are beyond doubt. Whole numbers are read as text, which shows any leading zeros."""
    schema: dict[str, pl.DataType] = {}
    for column, kind in enumerate(header.kinds):
        cells = filled([row[column] for row in head[header.start :]])
        dtype: pl.DataType = pl.String()
        if cells and header.labels and header.labels[column] not in text_columns:
            pattern = iso_format(cells[0]) if kind is Kind.DATE and options.date_format is None else None
            if pattern:
                dtype = pl.Datetime("us") if "%H" in pattern else pl.Date()
            elif kind is Kind.NUMBER and options.decimal != "," and any(map(_PLAIN_DECIMAL.fullmatch, cells)):
                dtype = pl.Float64()
        schema[str(column)] = dtype
    return schema
