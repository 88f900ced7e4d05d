"""What was skipped or inferred in reading a table, and what was renamed in handing it back."""

from foretell.errors import option
from foretell.notes import note, warning
from foretell.words import counted, listing, printable, quoted


@note
def encoding_guessed(encoding: str) -> str:
    return f"Read the text as {encoding}. If names look wrong, give {option('encoding')}."


@note
def sheet_chosen(sheet: str) -> str:
    return f"Read sheet {sheet!r}, the one that holds a table of data. Give {option('sheet')} for another."


def numbered(tables: list[str]) -> str:
    named = [f"{number} for {printable(table, 80)}" for number, table in enumerate(tables[:10], start=1)]
    return "; ".join(named) + "; ..." * (len(tables) > 10)


@warning
def table_chosen(number: int, tables: list[str]) -> str:
    return (
        f"Read table {number} of {len(tables)}, the longest. For another, give {option('table')}: {numbered(tables)}."
    )


@note
def finest_periods_kept(column: str, kept: str, periods: list[str]) -> str:
    return (
        f"Column {column!r} mixes periods, so only its {kept} were read."
        f" For others, give {option('table')}: {numbered(periods)}."
    )


@note
def remarks_skipped(count: int, first: str) -> str:
    return f"Skipped the remark at the end of {counted(count, 'row')}, such as {quoted(first)}."


@note
def comments_skipped() -> str:
    return "Skipped the comments above the table."


@note
def no_header() -> str:
    return "There is no header, so the columns are named column_1, column_2 and so on."


@note
def rows_skipped(count: int, where: str, first_cell: str) -> str:
    return f"Skipped {counted(count, 'row')} {where}, starting with {quoted(first_cell)}."


@note
def empty_rows_skipped(count: int) -> str:
    return f"Skipped {counted(count, 'empty row')}."


@note
def empty_columns_skipped(count: int) -> str:
    return f"Skipped {counted(count, 'empty column')}."


@note
def repeated_header_skipped(row: int) -> str:
    return f"Skipped the header where it is repeated, first in row {row}."


@note
def subtotals_skipped(row: int) -> str:
    return f"Skipped the totals among the dates, first in row {row}."


@note
def totals_row_skipped(row: int) -> str:
    return f"Skipped row {row}, which holds the totals of the rows above it."


@note
def undated_row_skipped(row: int, time: str) -> str:
    return f"Skipped row {row}, which has the time {time} and no date: its day is not over."


@note
def column_name_repeated(column: str, new_name: str) -> str:
    return f"Several columns are named {quoted(column)}, so the second is {quoted(new_name)}."


@note
def labels_filled_down(columns: list[str]) -> str:
    return f"Filled the blanks in {listing(columns)} with the label above them."


@note
def decimal_comma(columns: list[str]) -> str:
    return f"Read the comma as the decimal mark in {listing(columns, 3)}."


@note
def symbol_left_out(symbol: str, columns: list[str]) -> str:
    return f"Left out the {quoted(symbol)} beside the numbers in {listing(columns, 3)}."


@note
def scales_read(columns: list[str], count: int, first: str) -> str:
    return f"Multiplied out {counted(count, 'abbreviated value')} in {listing(columns, 3)}, such as {quoted(first)}."


@note
def limits_read(columns: list[str], count: int, first: str) -> str:
    return (
        f"Found only a limit in {counted(count, 'cell')} of {listing(columns, 3)}, such as {quoted(first)}."
        " A value below a limit was taken as half of it, and one above a limit as that limit."
    )


@note
def flags_left_out(columns: list[str], count: int, first: str) -> str:
    return f"Left out the mark behind {counted(count, 'value')} in {listing(columns, 3)}, such as {quoted(first)}."


@note
def zone_inferred(column: str, zone: str) -> str:
    return f"The times in {column!r} have the offsets of the zone {zone}, and are kept in it."


@note
def numbers_read_as_times(column: str, number: float, time: str) -> str:
    return f"Read the numbers in {column!r} as times: {number} is {time}."


@warning
def names_spelled_alike(column: str, usual: str, other: str) -> str:
    return (
        f"Column {column!r} has both {quoted(usual)} and {quoted(other)}, which were kept as different series."
        " If they are one, spell them alike."
    )


@note
def input_column_renamed(column: str, new_name: str) -> str:
    return f"The input's column {column!r} is kept as {new_name!r}."
