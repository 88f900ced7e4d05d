"""Separated text, row by row. Slower than Polars, but as tolerant as a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, tee

import polars as pl

from foretell.errors import InputError
from foretell.table.reading.cells import Row
from foretell.table.reading.dialect import SPACES, field_pattern
from foretell.table.reading.header import HEAD_ROWS
from foretell.table.reading.sources import SAMPLE_BYTES
from foretell.table.size_limits import MOST_BYTES, MOST_COLUMNS, MOST_LINE_CHARACTERS, require_shape
from foretell.words import quoted

_COMMENTS = re.compile(rb"(?:#(?:[# \t-][^\n]*)?\r?\n)+")
_HEAD_CELLS = 200_000
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Records:
    content: bytes
    name: str
    separator: str

    def head(self) -> tuple[list[Row], list[int]]:
        """The first rows as written, and the number of lines before each. Comments on top are given as empty rows."""
        rows: list[Row] = []
        lines = [0]
        for row, count in islice(self._rows(), self.comments + HEAD_ROWS):
            require_shape(1, len(row), self.name)
            rows.append(row if count > self.comments else [])
            lines.append(count)
            if len(rows) > self.comments + 20 and len(rows) * len(row) > _HEAD_CELLS:
                break
        return rows, lines

    @cached_property
    def comments(self) -> int:
        """The number of comment lines on top, less the last one, which may be the header."""
        block = _COMMENTS.match(self.content, 0, SAMPLE_BYTES)
        return block[0].rstrip().count(b"\n") if block else 0

    def frame(self, start: int, width: int) -> pl.DataFrame:
        """The rows from `start` on as columns of text, at least `width` of them."""
        records = (row for row, _ in islice(self._rows(), start, None))
        cells: list[pl.Series] = [pl.Series(dtype=pl.String)]
        lengths: list[int] = []
        while rows := list(islice(records, _BATCH_ROWS)):
            lengths += map(len, rows)
            width = max(width, *lengths[-len(rows) :])
            require_shape(len(lengths), width, self.name)
            cells.append(pl.Series([cell for row in rows for cell in row], dtype=pl.String))
        flat, sizes = pl.concat(cells, rechunk=True), pl.Series(lengths, dtype=pl.Int64)
        starts = sizes.cum_sum() - sizes
        return pl.DataFrame(
            {str(column): flat.gather((starts + column).set(sizes <= column, None)) for column in range(width)}
        )

    def _rows(self) -> Iterator[tuple[Row, int]]:
        """Each row, and how many lines have been read when it ends."""
        stream = self._lines()
        if self.separator == SPACES:
            fields = re.compile(field_pattern(self.content[:SAMPLE_BYTES].decode(errors="ignore")))
            for count, line in enumerate(stream, start=1):
                yield [cell.strip('"') for cell in fields.findall(line.removeprefix("# "))], count
            return
        csv.field_size_limit(MOST_BYTES - 1)
        lines, copies = tee(stream)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        count = 0
        for row in reader:
            own_lines = list(islice(copies, reader.line_num - count))
            if len(own_lines) > 1 or (row and row[-1].endswith("\n")):
                self._require_closed_quotes(own_lines, count + 1)
            count = reader.line_num
            yield row, count

    def _lines(self) -> Iterator[str]:
        stream = io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8", newline="")
        while line := stream.readline(MOST_LINE_CHARACTERS + 1):
            if len(line) > MOST_LINE_CHARACTERS:
                raise InputError(
                    f"{self.name} has a line of over {MOST_LINE_CHARACTERS:,} characters, which is the limit."
                    f" A table has a line for each row, and at most {MOST_COLUMNS:,} columns."
                )
            yield line

    def _require_closed_quotes(self, lines: list[str], number: int) -> None:
        """A stray quotation mark at the start of a value would swallow the rows that follow."""
        try:
            next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"Line {number} of {self.name} has a quotation mark that is never closed: {quoted(lines[0].strip())}."
                " Close or remove it."
            ) from None
