"""Separated text as a grid. The first rows are studied in Python, and Polars reads the rest."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretell.errors import InputError, option
from foretell.notes import table as told
from foretell.table.dates import iso_format
from foretell.table.reading.cells import Kind, Row, filled, is_decoration, tidy
from foretell.table.reading.grid import make_grid
from foretell.table.reading.header import HEAD_ROWS, Header, Profile, find_header
from foretell.table.reading.numbers import Convention
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.records import SPACES, Records, describe_separator, find_separator
from foretell.table.reading.sources import MOST_CELLS, SAMPLE_BYTES, read_bytes, require_shape, to_utf8
from foretell.table.reading.stacked import choose_span, find_tables, keep_one_period
from foretell.table.reading.table import Table
from foretell.words import quoted

_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_BARE_RETURN = re.compile(rb"\r[^\n]")
_OTHER_FORMATS = {
    rb"(?i)\s*<(!doctype|\?xml|html|table)": "a web page or XML",
    rb"%PDF-": "a PDF document",
}
_COMMENT_MARK = re.compile(r"^#+\s*(?!\s|of )(?=.)")  # but `#` and `# of orders` are names
_WHOLE = re.compile(r"-?[0-9]{1,18}")
# A point that cannot be a thousands mark.
_PLAIN_DECIMAL = re.compile(r"-?(?:\d+\.(?:\d{1,2}|\d{4,})|(?:0|\d{4,})\.\d+)")
_BLOCK = 1 << 18


def read_large_file(path: Path, name: str, options: ReadOptions, text_columns: Collection[str]) -> Table:
    """Polars reads a clean file from its place on disk, which saves a copy and a third of the time."""
    with path.open("rb") as stream:
        start = stream.read(SAMPLE_BYTES * 4).rpartition(b"\n")[0]
    ends_a_row = start.count(b'"') % 2 == 0
    if start.count(b"\n") > 1000 and ends_a_row and not _BARE_RETURN.search(start):
        text = _Text(start, name, options)
        if text.encoding in _UTF8 and (body := text.read_quickly(path, text_columns)) is not None:
            return text.grid(body)
    return read_delimited(read_bytes(path, name), name, options, text_columns)


def read_delimited(content: bytes, name: str, options: ReadOptions, text_columns: Collection[str]) -> Table:
    text = _Text(content, name, options)
    body = text.read_quickly(text.records.content, text_columns)
    return text.grid(text.records.frame(text.header.start, len(text.head[0])) if body is None else body)


class _Text:
    """What the start of a file tells: its encoding, its separator and its header."""

    def __init__(self, content: bytes, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        _refuse_other_formats(content, name)
        content, self.encoding = to_utf8(content, name, options)
        if _BARE_RETURN.search(content, 0, SAMPLE_BYTES):
            content = re.sub(rb"\r+\n|\r", b"\n", content)
        self.sample = content[:SAMPLE_BYTES].decode(errors="ignore")
        if not self.sample.strip():
            raise InputError(f"{name} is empty. Give a file with a header and rows of data.")
        earlier = options.first.separator_given and options.first.separator
        runs_through = earlier and 2 * self.sample.count(earlier) > self.sample.count("\n") + 1
        self.separator = options.separator or (earlier if earlier and runs_through else find_separator(self.sample))
        self.records = Records(content, name, self.separator)
        written, self.lines_before = self.records.head()
        comments = [row for row, line in zip(written, self.lines_before, strict=False) if line < self.records.comments]
        self.skips_comments = bool(comments)
        below = written[len(comments) :]
        has_rows = any(map(any, below))
        if has_rows or not comments:
            self._study([[]] * len(comments) + below)
        if not has_rows or self.header.labels is None or not Profile(self.header.kinds).typed:
            self._seek_header_in(comments, below, len(self.head[0]) if has_rows else len(written[-1]))

    def _study(self, written: list[Row]) -> None:
        self.written, width = written, max(map(len, written))
        self.head = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in written]
        if not any(map(any, self.head)):
            raise InputError(f"{self.name} is empty: its first {len(self.head)} rows hold nothing but separators.")
        if self._has_row_names():
            self.head[0] = ["", *self.head[0][:-1]]
        self.header = find_header(self.head, self.options.marks)

    def _seek_header_in(self, comments: list[Row], below: list[Row], width: int) -> None:
        """The last comments that have a cell for each column are the header, and perhaps its units."""
        fitting = [
            at
            for at, row in enumerate(comments)
            if len(row) == width and not is_decoration([cell.strip("#") for cell in row])
        ][-2:]
        kept = [at for at in fitting if at >= max(len(comments) - 4, fitting[-1] - (width > 2))]
        if kept:
            rows = [[_COMMENT_MARK.sub("", row[0]), *row[1:]] if at in kept else [] for at, row in enumerate(comments)]
            self._study(rows + below)
            self.header = replace(self.header, start=max(self.header.start, len(comments)))
            self.skips_comments = len(kept) < len(comments)
        elif not any(map(any, below)):
            raise InputError(f"{self.name} is empty but for comments. Give a file with a header and rows of data.")

    def read_quickly(self, source: Path | bytes, text_columns: Collection[str]) -> pl.DataFrame | None:
        """The rows under the header, unless they are written in a way that Polars does not read."""
        if self.separator == SPACES or f'{self.separator} "' in self.sample:
            return None
        schema: list[pl.DataType] = []
        for column, kind in enumerate(self.header.kinds):
            cells = filled([row[column] for row in self.head[self.header.start :]])
            name = (self.header.labels and self.header.labels[column]) or f"column_{column + 1}"
            schema.append(
                _promised_type(cells, kind, self.options) if cells and name not in text_columns else pl.String()
            )
        return _read_with_polars(source, self.name, self.separator, self.lines_before[self.header.start], schema)

    def grid(self, body: pl.DataFrame) -> Table:
        body, options = self._one_table(body)
        grid = make_grid(body, self.header, guarded=True)
        self._require_even_rows(grid, body)
        if self.separator == SPACES:
            self._require_full_rows(grid)
        keep_one_period(grid, self.name, options)
        if remarks := self.records.remarks:
            grid.notes.append(told.remarks_skipped(len(remarks), remarks[0]))
        if self.skips_comments:
            grid.notes.insert(0, told.comments_skipped())
        quotes_numbers = bool(re.search(r'"-?\d{1,3}\.\d{3}"', self.sample))
        grid.convention = Convention(separator=self.separator, quotes_numbers=quotes_numbers)
        encoding = "utf-8" if self.encoding in _UTF8 else self.encoding
        grid.details = {"format": "text", "encoding": encoding, "separator": describe_separator(self.separator)}
        if self.encoding not in _UTF8 and not self.options.encoding:
            grid.notes.insert(0, told.encoding_guessed(encoding))
        return grid

    def _one_table(self, body: pl.DataFrame) -> tuple[pl.DataFrame, ReadOptions]:
        """The rows of the chosen table, and the options, unless the table's number has been used."""
        # A header further down would have kept Polars from giving the columns their types.
        is_text = all(dtype == pl.String for dtype in body.dtypes)
        above = pl.DataFrame(
            self.head[: self.header.start], dict.fromkeys(body.columns[: len(self.head[0])], pl.String), orient="row"
        )
        below = body if is_text else body.head(HEAD_ROWS).cast(pl.String)
        has_gaps = not all(map(any, self.head)) or (is_text and any(body.null_count().row(0)))
        if not has_gaps or len(find_tables(pl.concat([above, below], how="diagonal"), self.options)) < 2:
            return body, self.options
        cells = pl.concat([above, body], how="diagonal") if is_text else self.records.frame(0, body.width)
        span = choose_span(find_tables(cells, self.options), self.name, self.options)
        self.header, self.written = span.header, [[""] * len(span.header.kinds)] * (span.header.start + 1)
        return span.rows(cells), ReadOptions()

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

    def _require_even_rows(self, grid: Table, body: pl.DataFrame) -> None:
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

    def _require_full_rows(self, grid: Table) -> None:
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
        return max(widths, key=widths.__getitem__, default=len(header.kinds))
    named = [column + 1 for column, label in enumerate(header.labels) if label]
    return max([*named, *map(len, written[: header.start])])


def _promised_type(cells: Row, kind: Kind, options: ReadOptions) -> pl.DataType:
    """Text, unless the first rows put the type beyond doubt."""
    if kind is Kind.DATE and options.date_format is None and (pattern := iso_format(cells[0])):
        return pl.Datetime("us") if "%H" in pattern else pl.Date()
    if kind is not Kind.NUMBER:
        return pl.String()
    if all(map(_WHOLE.fullmatch, cells)):
        return pl.Int64()
    is_plain = all(not cell.strip("0123456789.eE+-") for cell in cells) and any(map(_PLAIN_DECIMAL.fullmatch, cells))
    return pl.Float64() if is_plain and options.decimal != "," else pl.String()


def _read_with_polars(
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
