"""Giving each column of text the type that all of its cells share."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import polars as pl

from foretell.notes import Note
from foretell.notes import table as told
from foretell.table.dates import parse_times, written_order
from foretell.table.dates.numeric import is_named_as_date
from foretell.table.reading.cells import Kind, kind_of
from foretell.table.reading.numbers import (
    Convention,
    PlainNumbers,
    WrittenNumbers,
    codes_among,
    plain_numbers,
    without_markers,
)
from foretell.table.reading.options import ReadOptions
from foretell.table.unreadable import UnreadableColumn

_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False, "истина": True, "ложь": False}
_SAMPLED_CELLS = 7


class ColumnTyper:
    """Types the text columns of one table, which share their evidence on the decimal mark."""

    def __init__(self, convention: Convention, options: ReadOptions) -> None:
        self.convention, self.options = convention, options
        self.date_order = options.date_order
        self.notes: list[Note] = []

    def type_columns(self, frame: pl.DataFrame, text_columns: Collection[str]) -> pl.DataFrame:
        columns = [column for column in frame if column.name not in text_columns]
        texts = [column for column in columns if column.dtype == pl.String]
        kinds = {column.name: sampled_kind(column) for column in texts}
        numeric = [column for column in texts if kinds[column.name] is Kind.NUMBER]
        has_decimals = self.convention.separator is not None and any(column.dtype.is_float() for column in columns)
        typed = self._numbers(numeric, has_decimals)
        typed += [self._other(column, kinds[column.name]) for column in texts if kinds[column.name] is not Kind.NUMBER]
        by_name = {column.name: column for column in typed}
        typed = [by_name.get(column.name, column) for column in frame]
        return pl.DataFrame(
            [column if column.name in text_columns else self._numeric_times(column) for column in typed]
        )

    def _numbers(self, columns: list[pl.Series], has_decimals: bool) -> list[pl.Series]:
        codes = codes_among(columns)
        columns = [column for column in columns if column.name not in codes]
        plain = plain_numbers(columns, self.convention.stated)
        written = {column.name: WrittenNumbers(column) for column in columns if column.name not in plain}
        marks = {name: numbers.marks[0] for name, numbers in written.items() if len(numbers.marks) == 1}
        marks |= {name: numbers.mark for name, numbers in plain.items() if numbers.mark and numbers.is_certain}
        self._take_evidence(marks, has_decimals)
        typed = []
        for column in columns:
            if column.name in plain and self._holds(plain[column.name], column):
                typed.append(plain[column.name].values)
                continue
            with suppress(UnreadableColumn):
                typed.append((written.get(column.name) or WrittenNumbers(column)).read(self.convention))
        self._note_symbols([written[column.name] for column in typed if column.name in written])
        return typed

    def _take_evidence(self, marks: dict[str, str], has_decimals: bool) -> None:
        """`marks` has the decimal mark of each column that leaves no doubt of it."""
        shown = {*marks.values(), *(["."] if has_decimals else [])}
        self.convention = replace(self.convention, shown=shown.pop() if len(shown) == 1 else None)
        commas = [name for name, mark in marks.items() if mark == ","]
        if commas and not self.convention.stated:
            self.notes.append(told.decimal_comma(commas))

    def _holds(self, numbers: PlainNumbers, texts: pl.Series) -> bool:
        return numbers.is_certain or self.convention.settle(texts) == numbers.mark

    def _note_symbols(self, columns: list[WrittenNumbers]) -> None:
        names: dict[str, list[str]] = {}
        for numbers in columns:
            if numbers.symbol:
                names.setdefault(numbers.symbol, []).append(numbers.texts.name)
        self.notes += [told.symbol_left_out(symbol, marked) for symbol, marked in names.items()]

    def _other(self, column: pl.Series, kind: Kind) -> pl.Series:
        if not column.count():
            return column.cast(pl.Float64)
        if kind is Kind.DATE or (self.options.date_format and is_named_as_date(column.name)):
            with suppress(UnreadableColumn):
                return self._dates(column)
        sample = column.head(1000).drop_nulls().head(_SAMPLED_CELLS)
        if any(cell.lower() in _TRUTH for cell in sample):
            words = without_markers(column).str.to_lowercase()
            truths = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
            return truths if truths.count() == words.count() else column
        return column

    def _dates(self, column: pl.Series) -> pl.Series:
        times = read_times(column, self.options)
        if not times.dtype.is_temporal():
            # `FY2019` and `2019/20` stay as they are written until they are used as times.
            return column
        self.date_order = self.date_order or written_order(column, times)
        zone = getattr(times.dtype, "time_zone", None)
        if zone not in (None, "UTC"):
            self.notes.append(told.zone_inferred(column.name, zone))
        return times

    def _numeric_times(self, column: pl.Series) -> pl.Series:
        """20190131 or 43831 are dates where the column's name says so. Under other names, `Table.times` decides."""
        if column.dtype.is_numeric() and column.count() and is_named_as_date(column.name):
            with suppress(UnreadableColumn):
                times = parse_times(column, self.options.date_format)
                if times.dtype.is_temporal():
                    first, time = column.drop_nulls()[0], times.drop_nulls()[0]
                    self.notes.append(told.numbers_read_as_times(column.name, first, str(time)))
                    return times
        return column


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
    cells = [present[position] for position in range(0, len(present), len(present) // _SAMPLED_CELLS + 1)]
    votes = Counter(kind_of(cell.strip()) for cell in cells)
    if cells and votes[Kind.BLANK] == len(cells) and (values := without_markers(present).drop_nulls()).len():
        return kind_of(values[0].strip())
    return max((Kind.TEXT, Kind.DATE, Kind.NUMBER), key=lambda kind: votes[kind])
