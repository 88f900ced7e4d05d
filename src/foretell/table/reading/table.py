"""A table as it was read, and the options that it was read by. It can say where in its file a bad value is."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from foretell.errors import InputError
from foretell.notes import Note
from foretell.table.dates import parse_times
from foretell.table.names import require_columns
from foretell.table.reading.cells import Kind, kind_of
from foretell.table.reading.numbers import Convention, WrittenNumbers, codes_among, without_markers
from foretell.table.reading.options import Precedent, ReadOptions
from foretell.table.unreadable import UnreadableColumn

SAMPLED_CELLS = 7


@dataclass
class Table:
    """In `frame`, a column that is ambiguous or has a stray word is still text: it fails only when it is used.

    `details` says how a file was read (format, encoding, separator, sheet). `rows` has each row's number in it, as a
    spreadsheet would show it; a frame or a Parquet file has none.
    """

    frame: pl.DataFrame
    notes: list[Note] = field(default_factory=list)
    library: str = "polars"
    name: str = "data"
    path: Path | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    convention: Convention = field(default_factory=Convention)
    details: dict[str, str] = field(default_factory=dict)
    rows: pl.Series = field(default_factory=pl.Series)
    text_columns: frozenset[str] = frozenset()

    def numbers(self, column: str) -> pl.Series:
        """The column as Float64, with null for missing values."""
        values = self._column(column)
        with self._naming_rows():
            if values.dtype == pl.String:
                values = WrittenNumbers(values).read(self.convention)
            elif not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
                held = "dates" if values.dtype in (pl.Date, pl.Datetime) else f"values of type {values.dtype}"
                raise InputError(f"Column {column!r} holds {held}, not numbers. Choose a column of numbers.")
            if values.dtype.is_float() and (infinite := values.is_infinite()).any():
                position = infinite.arg_true()[0]
                problem = "which is not a finite number. Correct it, or leave the cell empty."
                raise UnreadableColumn(column, position, values[position], problem)
        return values.cast(pl.Float64)

    def times(self, column: str) -> pl.Series:
        """The column as Date or Datetime, or as Int64 for years and step numbers, with null for missing values."""
        values = self._column(column)
        if values.dtype in (pl.Date, pl.Datetime):
            return values
        if not (values.dtype.is_numeric() or values.dtype == pl.String):
            raise InputError(f"Column {column!r} holds values of type {values.dtype}, not dates. Choose another.")
        with self._naming_rows():
            return read_times(values, self.options)

    def resembles(self, column: str) -> str:
        """What most of a column holds, whether or not all of it can be read: "number", "date" or "text"."""
        values = self._column(column)
        if values.dtype != pl.String:
            return "number" if values.dtype.is_numeric() else "date" if values.dtype.is_temporal() else "text"
        kind = sampled_kind(values).value
        return "text" if kind == "number" and (column in self.text_columns or codes_among([values])) else kind

    def precedent(self) -> Precedent:
        options = self.options
        return Precedent(
            self.details.get("sheet"),
            options.table,
            self.details.get("encoding"),
            self.convention.separator,
            options.separator is not None,
            self.convention.stated or self.convention.shown,
            options.date_format,
            options.date_order,
            tuple(sorted(options.marks)),
        )

    def row_number(self, position: int) -> int:
        """The number of a row of `frame` as a spreadsheet would show it in the file, or else counting from 1."""
        return self.rows[position] if self._knows_rows() else position + 1

    def place(self, position: int) -> str:
        """Where the row at `position` of `frame` is, in words that let its owner find it."""
        row = self.row_number(position)
        if not self._knows_rows():
            return f"row {row} (position {position}, counting from 0)"
        return f"row {row} of {self.name}" + ("" if row == position + 1 else f" (data row {position + 1})")

    def _knows_rows(self) -> bool:
        return len(self.rows) == self.frame.height

    def _column(self, column: str) -> pl.Series:
        try:
            return self.frame.get_column(column)
        except (pl.exceptions.ColumnNotFoundError, TypeError):
            require_columns(self.frame, [column], "a column's name")
            raise

    @contextmanager
    def _naming_rows(self) -> Iterator[None]:
        try:
            yield
        except UnreadableColumn as error:
            place = self.place(error.position)
            raise type(error)(error.column, error.position, error.value, error.problem, place) from None


def read_times(column: pl.Series, options: ReadOptions) -> pl.Series:
    """`parse_times`, with missing markers allowed. They are rare among dates, so they are looked for on failure."""
    try:
        return parse_times(column, options.date_format, options.date_order)
    except UnreadableColumn as error:
        if column.dtype != pl.String or kind_of(str(error.value).strip()) is not Kind.BLANK:
            raise
    return parse_times(without_markers(column), options.date_format, options.date_order)


def sampled_kind(column: pl.Series) -> Kind:
    """What most of a few cells look like, so that no column of names is put through every parser."""
    present = column.drop_nulls() if column.has_nulls() else column
    cells = [present[position] for position in range(0, len(present), len(present) // SAMPLED_CELLS + 1)]
    votes = Counter(kind_of(cell.strip()) for cell in cells)
    if cells and votes[Kind.BLANK] == len(cells) and (values := without_markers(present).drop_nulls()).len():
        return kind_of(values[0].strip())
    return max((Kind.TEXT, Kind.DATE, Kind.NUMBER), key=lambda kind: votes[kind])
