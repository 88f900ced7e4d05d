"""Giving each column of text the type that all of its cells share."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import polars as pl

from foretell.data.dates import parse_times
from foretell.data.dates.numeric import is_named_as_date
from foretell.data.names import listing, quoted
from foretell.data.reading.cells import Kind, kind_of
from foretell.data.reading.numbers import Convention, WrittenNumbers, without_markers
from foretell.data.unreadable import UnreadableColumn

_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False, "истина": True, "ложь": False}
_SAMPLED_CELLS = 7


class ColumnTyper:
    """Types the text columns of one table, which share their evidence on the decimal mark."""

    def __init__(self, convention: Convention, date_format: str | None) -> None:
        self.convention, self.date_format = convention, date_format
        self.notes: list[str] = []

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
        plain = _plain_numbers(columns, self.convention.stated)
        written = [WrittenNumbers(column) for column in columns if column.name not in plain and not has_codes(column)]
        shown = {numbers.marks[0] for numbers in written if len(numbers.marks) == 1}
        shown |= {"."} if has_decimals or any(column.dtype.is_float() for column in plain.values()) else set()
        self.convention = replace(self.convention, shown=shown.pop() if len(shown) == 1 else None)
        typed, commas = list(plain.values()), []
        symbols: dict[str, str] = {}
        for numbers in written:
            with suppress(UnreadableColumn):
                typed.append(numbers.read(self.convention))
                symbols |= {numbers.texts.name: numbers.symbol} if numbers.symbol else {}
                commas += [numbers.texts.name] if numbers.marks == [","] else []
        if commas and not self.convention.stated:
            self.notes.append(f"Read the comma as the decimal mark in {listing(commas, 3)}.")
        for symbol in dict.fromkeys(symbols.values()):
            names = [name for name in symbols if symbols[name] == symbol]
            self.notes.append(f"Left out the {quoted(symbol)} beside the numbers in {listing(names, 3)}.")
        return typed

    def _other(self, column: pl.Series, kind: Kind) -> pl.Series:
        if not column.count():
            return column.cast(pl.Float64)
        if kind is Kind.DATE or (self.date_format and is_named_as_date(column.name)):
            with suppress(UnreadableColumn):
                return self._dates(column)
        sample = column.head(1000).drop_nulls().head(_SAMPLED_CELLS)
        if any(cell.lower() in _TRUTH for cell in sample):
            words = without_markers(column).str.to_lowercase()
            truths = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
            return truths if truths.count() == words.count() else column
        return column

    def _dates(self, column: pl.Series) -> pl.Series:
        times = read_times(column, self.date_format)
        if not times.dtype.is_temporal():
            # `FY2019` and `2019/20` stay as they are written until they are used as times.
            return column
        zone = getattr(times.dtype, "time_zone", None)
        if zone not in (None, "UTC"):
            self.notes.append(f"The times in {column.name!r} have the offsets of the zone {zone}, and are kept in it.")
        return times

    def _numeric_times(self, column: pl.Series) -> pl.Series:
        """20190131 or 43831 are dates where the column's name says so. Under other names, `Table.times` decides."""
        if column.dtype.is_numeric() and column.count() and is_named_as_date(column.name):
            with suppress(UnreadableColumn):
                times = parse_times(column, self.date_format)
                if times.dtype.is_temporal():
                    first, time = column.drop_nulls()[0], times.drop_nulls()[0]
                    self.notes.append(f"Read the numbers in {column.name!r} as times: {first} is {time}.")
                    return times
        return column


def read_times(column: pl.Series, date_format: str | None) -> pl.Series:
    """`parse_times`, with missing markers allowed. They are rare among dates, so they are looked for on failure."""
    try:
        return parse_times(column, date_format)
    except UnreadableColumn as error:
        if column.dtype != pl.String or kind_of(str(error.value).strip()) is not Kind.BLANK:
            raise
    return parse_times(without_markers(column), date_format)


def sampled_kind(column: pl.Series) -> Kind:
    """What most of a few cells look like, so that no column of names is put through every parser."""
    present = column.drop_nulls() if column.has_nulls() else column
    cells = [present[position] for position in range(0, len(present), len(present) // _SAMPLED_CELLS + 1)]
    votes = Counter(kind_of(cell.strip()) for cell in cells)
    if cells and votes[Kind.BLANK] == len(cells) and (values := without_markers(present).drop_nulls()).len():
        return kind_of(values[0].strip())
    return max((Kind.TEXT, Kind.DATE, Kind.NUMBER), key=lambda kind: votes[kind])


def has_codes(column: pl.Series) -> bool:
    return pl.select(_are_codes(pl.lit(column))).item()


def _are_codes(texts: pl.Expr) -> pl.Expr:
    """007, and whole numbers too long to be held exactly, are names."""
    is_long = (texts.str.len_bytes() > 18).any() & texts.str.contains("^[0-9]+$").all()
    return texts.str.contains("^0[0-9]+$").any() | is_long


def _plain_numbers(columns: list[pl.Series], decimal: str | None) -> dict[str, pl.Series]:
    """The columns that hold numbers as programs write them, all converted at once: a table may have thousands."""
    if not columns:
        return {}
    texts = pl.DataFrame([column.alias(str(position)) for position, column in enumerate(columns)])
    padded = pl.all().str.starts_with("0") & (pl.all().str.len_bytes() > 1)
    whole, is_padded = texts.cast(pl.Int64, strict=False), texts.select(padded.any()).row(0)
    plain, others = {}, []
    for column, numbers, has_zeros in zip(columns, whole, is_padded, strict=True):
        if numbers.null_count() > column.null_count():
            others.append(numbers.name)
        elif not has_zeros:
            plain[column.name] = numbers.alias(column.name)
    if decimal == "," or not others:
        return plain
    texts = texts.select(others)
    only_three_decimals = pl.all().str.contains(r"^-?(?:[1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)$").all() & (decimal is None)
    doubtful = texts.select(only_three_decimals | _are_codes(pl.all())).row(0)
    for numbers, is_doubtful in zip(texts.cast(pl.Float64, strict=False), doubtful, strict=True):
        column = columns[int(numbers.name)]
        if numbers.null_count() == column.null_count() and not is_doubtful:
            plain[column.name] = numbers.fill_nan(None).alias(column.name)
    return plain
