"""How large a table may be. Past these sizes a job would run out of memory, so it is refused before it starts."""

from foretell.errors import InputError

MOST_BYTES = 2 * 1024**3
MOST_LINE_CHARACTERS = 10_000_000
MOST_COLUMNS = 50_000
MOST_CELLS = 1_000_000_000
# A workbook's reader sets aside 32 bytes for every cell up to the last one used, even for the empty ones.
MOST_SHEET_CELLS = 100_000_000


def require_bytes(count: int, name: str) -> None:
    if count > MOST_BYTES:
        raise InputError(
            f"{name} holds over {MOST_BYTES / 1024**3:g} GiB once unpacked, the limit for text files and workbooks."
            " Save it as Parquet, or split it."
        )


def require_shape(rows: int, columns: int, name: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}."
            " Save it as a long table, with a row for each series and time."
        )
    if rows * columns > MOST_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns, and the limit is {MOST_CELLS:,} cells."
            " Leave out the columns that the job does not need, or split it."
        )
