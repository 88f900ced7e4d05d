"""Giving each column of text the type that all of its cells share."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from foretell.notes import table as told
from foretell.table.dates import parse_times, written_order
from foretell.table.dates.numeric import is_named_as_date
from foretell.table.reading.cells import Kind
from foretell.table.reading.numbers import WrittenNumbers, codes_among, plain_numbers, without_markers
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.table import SAMPLED_CELLS, Table, read_times, sampled_kind
from foretell.table.unreadable import UnreadableColumn

_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False, "истина": True, "ложь": False}


def type_columns(table: Table) -> None:
    """The columns share their evidence on the decimal mark and the order of dates, and the table keeps it."""
    _blank_marks(table)
    frame, text_columns = table.frame, table.text_columns
    columns = [column for column in frame if column.name not in text_columns]
    texts = [column for column in columns if column.dtype == pl.String]
    kinds = {column.name: sampled_kind(column) for column in texts}
    numeric = [column for column in texts if kinds[column.name] is Kind.NUMBER]
    has_decimals = table.convention.separator is not None and any(column.dtype.is_float() for column in columns)
    typed = _numbers(table, numeric, has_decimals)
    given = table.options  # without the order of dates that a column shows, which does not settle its neighbours' here
    typed += [
        _other(table, column, kinds[column.name], given) for column in texts if kinds[column.name] is not Kind.NUMBER
    ]
    by_name = {column.name: column for column in typed}
    table.frame = pl.DataFrame([by_name.get(column.name, column) for column in frame])
    _blank_marks(table)
    table.frame = pl.DataFrame(
        [column if column.name in text_columns else _numeric_times(table, column) for column in table.frame]
    )


def _blank_marks(table: Table) -> None:
    """The user's marks for missing, as written and by value (-999 in -999.0). Among names, they are names."""
    if not (marks := list(table.options.marks)):
        return
    codes = pl.Series(marks).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).drop_nulls()
    for column in table.frame.drop(table.text_columns, strict=False):
        if column.dtype.is_numeric():
            marked = pl.select(pl.any_horizontal(False, *(column == code for code in codes))).to_series()
        elif column.dtype in (pl.String, pl.Date):
            marked = column.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(marks)
        else:
            continue
        rest = pl.select(pl.when(~marked).then(column)).to_series()
        if rest.dtype != pl.String or not rest.count() or sampled_kind(rest) is not Kind.TEXT:
            table.frame = table.frame.with_columns(rest)


def _numbers(table: Table, columns: list[pl.Series], has_decimals: bool) -> list[pl.Series]:
    codes = codes_among(columns)
    columns = [column for column in columns if column.name not in codes]
    plain = plain_numbers(columns, table.convention.stated)
    written = {column.name: WrittenNumbers(column) for column in columns if column.name not in plain}
    marks = {name: numbers.marks[0] for name, numbers in written.items() if len(numbers.marks) == 1}
    marks |= {name: numbers.mark for name, numbers in plain.items() if numbers.mark and numbers.is_certain}
    _take_evidence(table, marks, has_decimals)
    typed = []
    for column in columns:
        numbers = plain.get(column.name)
        if numbers and (numbers.is_certain or table.convention.settle(column) == numbers.mark):
            typed.append(numbers.values)
            continue
        with suppress(UnreadableColumn):
            typed.append((written.get(column.name) or WrittenNumbers(column)).read(table.convention))
    _note_symbols(table, [written[column.name] for column in typed if column.name in written])
    return typed


def _take_evidence(table: Table, marks: dict[str, str], has_decimals: bool) -> None:
    """`marks` has the decimal mark of each column that leaves no doubt of it."""
    shown = {*marks.values(), *(["."] if has_decimals else [])}
    first = table.options.first
    if not shown and first.decimal and first.separator == table.convention.separator:
        shown = {first.decimal}
    table.convention = replace(table.convention, shown=shown.pop() if len(shown) == 1 else None)
    commas = [name for name, mark in marks.items() if mark == ","]
    if commas and not table.convention.stated:
        table.notes.append(told.decimal_comma(commas))


def _note_symbols(table: Table, columns: list[WrittenNumbers]) -> None:
    names: dict[str, list[str]] = {}
    for numbers in columns:
        if numbers.symbol:
            names.setdefault(numbers.symbol, []).append(numbers.texts.name)
    marked_cells = [numbers.marked() for numbers in columns]
    for position, note in enumerate((told.scales_read, told.limits_read, told.flags_left_out)):
        if cells := [each[position] for each in marked_cells if len(each[position])]:
            table.notes.append(note([some.name for some in cells], sum(map(len, cells)), cells[0][0]))
    table.notes += [told.symbol_left_out(symbol, marked) for symbol, marked in names.items()]


def _other(table: Table, column: pl.Series, kind: Kind, options: ReadOptions) -> pl.Series:
    if not column.count():
        return column.cast(pl.Float64)
    if kind is Kind.DATE or (options.date_format and is_named_as_date(column.name)):
        with suppress(UnreadableColumn):
            return _dates(table, column, options)
    sample = column.head(1000).drop_nulls().head(SAMPLED_CELLS)
    if any(cell.lower() in _TRUTH for cell in sample):
        words = without_markers(column).str.to_lowercase()
        truths = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
        return truths if truths.count() == words.count() else column
    return column


def _dates(table: Table, column: pl.Series, options: ReadOptions) -> pl.Series:
    times = read_times(column, options)
    if not times.dtype.is_temporal():
        # `FY2019` and `2019/20` stay as they are written until they are used as times.
        return column
    if not table.options.date_order:
        table.options = replace(table.options, date_order=written_order(column, times))
    zone = getattr(times.dtype, "time_zone", None)
    if zone not in (None, "UTC"):
        table.notes.append(told.zone_inferred(column.name, zone))
    return times


def _numeric_times(table: Table, column: pl.Series) -> pl.Series:
    """20190131 or 43831 are dates where the column's name says so. Under other names, `Table.times` decides."""
    if column.dtype.is_numeric() and column.count() and is_named_as_date(column.name):
        with suppress(UnreadableColumn):
            times = parse_times(column, table.options.date_format)
            if times.dtype.is_temporal():
                first, time = column.drop_nulls()[0], times.drop_nulls()[0]
                table.notes.append(told.numbers_read_as_times(column.name, first, str(time)))
                return times
    return column
