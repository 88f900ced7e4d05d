"""Writing a result's table as CSV, Parquet or xlsx, with users' text kept as text."""

import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from foretell.destinations import atomic_write
from foretell.errors import InputError
from foretell.words import printable

ENDINGS = (".csv", ".tsv", ".parquet", ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
MAIN_TABLE = "Foretell_table"  # the name, within a workbook of several sheets, of the one to read back
_TIME_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
_WIDEST = 100

# Text that has apostrophes of its own in front gets one more, so that taking one off always restores it.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_HARMLESS = r"^(?:-|[+-]\d+(?:\.\d+)?)$"


class Sheet(NamedTuple):
    name: str
    frame: pl.DataFrame
    keys: int = 0  # how many columns on the left stay in view
    percent: Sequence[str] = ()


def require_table_ending(path: str | os.PathLike[str]) -> str:
    """The ending that picks the format. Callers may check it before they start a long job."""
    ending = Path(str(path)).suffix.lower()
    if ending not in ENDINGS:
        raise InputError(f"Cannot tell which format to write {path} in. End its name with {', '.join(ENDINGS)}.")
    return ending


def write_table(
    frame: pl.DataFrame, target: str | os.PathLike[str] | IO[bytes], sheets: Callable[[], list[Sheet]] = list
) -> None:
    """Write to a path or a URL, in the format its ending names, or as CSV to a binary stream.

    A workbook holds the `sheets`, if there are any. The first is `frame`.
    """
    if not isinstance(target, str | os.PathLike):
        _write_text(frame, target, ",")
        return
    ending = require_table_ending(target)
    with atomic_write(target) as temporary, temporary.open("wb") as stream:
        if ending == ".parquet":
            # Polars would report a full disk as an error of its own, without the cause's number.
            frame.write_parquet(packed := io.BytesIO())
            stream.write(packed.getbuffer())
        elif ending == ".xlsx":
            _require_room(frame)
            stream.write(_workbook(sheets() or [Sheet("Sheet1", frame)]))
        else:
            _write_text(frame, stream, "\t" if ending == ".tsv" else ",")


def _write_text(frame: pl.DataFrame, stream: IO[bytes], separator: str) -> None:
    names = guard_formulas(pl.Series(frame.columns, dtype=pl.String))
    columns = [_as_csv_column(_flat_column(column)).alias(name) for column, name in zip(frame, names, strict=True)]
    if stream.isatty():
        # A terminal would obey the escape codes in users' text.
        lines = pl.DataFrame(columns).write_csv(separator=separator).split("\n")
        stream.write("\n".join(printable(line, len(line)) for line in lines).encode())
    else:
        pl.DataFrame(columns).write_csv(stream, separator=separator)


def _as_csv_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return guard_formulas(column)
    return _time_text(column) if column.dtype == pl.Datetime else column


def _time_text(column: pl.Series) -> pl.Series:
    """ISO 8601 with a space, which spreadsheets read as a time, and with fractions of a second only if any."""
    zoned = isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone
    return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if zoned else ""))


def _flat_column(column: pl.Series) -> pl.Series:
    """Text in place of the types that a cell cannot hold."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.fill_nan(None) if column.dtype.is_float() else column


def _workbook(sheets: list[Sheet]) -> bytes:
    from xlsxwriter import Workbook

    buffer = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True, "in_memory": True}
    with Workbook(buffer, options) as book:
        for sheet in sheets:
            _add_sheet(book, sheet, rounded=len(sheets) > 1)
        if len(sheets) > 1:
            book.define_name(MAIN_TABLE, f"='{sheets[0].name}'!$1:$1048576")
    return buffer.getvalue()


def _add_sheet(book: Any, sheet: Sheet, rounded: bool) -> None:
    """Only a workbook that is laid out for people shows its numbers `rounded`. The cells keep every digit."""
    frame = pl.DataFrame([_as_sheet_column(_flat_column(column)) for column in sheet.frame])
    _require_room(frame)
    page = book.add_worksheet(sheet.name)
    # XlsxWriter takes "{=...}" for a formula whatever its options say, unless it is told that this is a string.
    page.add_write_handler(str, lambda page, *cell: page.write_string(*cell))
    page.freeze_panes(1, sheet.keys)
    amounts = [column for column in frame[:, sheet.keys :] if column.dtype.is_float() and rounded]
    amounts = [column for column in amounts if column.name not in sheet.percent]
    size: Any = pl.concat([column.cast(pl.Float64).abs() for column in amounts]).mean() or 0 if amounts else 0
    shown = "#,##0" if size >= 100 else "#,##0.00" if size >= 0.1 else "General"
    formats = {column.name: shown for column in amounts} | dict.fromkeys(sheet.percent, "0.0%")
    for position, column in enumerate(frame):
        longest: Any = column.cast(pl.String).str.len_chars().max() if column.dtype == pl.String else 0
        width = max(longest or 0, len(column.name), 18 if column.dtype == pl.Datetime else 12) + 2
        style = {"num_format": formats.get(column.name) or _TIME_FORMATS.get(column.dtype.base_type(), "General")}
        side = "left" if column.dtype == pl.String else "right"
        page.write_string(0, position, column.name, book.add_format({"bold": True, "bottom": 1, "align": side}))
        page.write_column(1, position, column.to_list(), book.add_format(style | {"text_wrap": width > _WIDEST}))
        page.set_column(position, position, min(width, _WIDEST))


def _as_sheet_column(column: pl.Series) -> pl.Series:
    """A sheet has no time zones, no days before March 1900 and 15 digits to a number: text keeps what it would lose."""
    if column.dtype in (pl.Date, pl.Datetime):
        early = ((column.dt.year() * 12 + column.dt.month()) < 1900 * 12 + 3).any()
        if early or getattr(column.dtype, "time_zone", None):
            return _time_text(column) if column.dtype == pl.Datetime else column.cast(pl.String)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)
    return column


def _require_room(frame: pl.DataFrame) -> None:
    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"The table has {frame.height:,} rows and {frame.width:,} columns, and a sheet holds {_SHEET_ROWS:,} and"
            f" {_SHEET_COLUMNS:,}. Write a .csv or .parquet file instead."
        )
    for column in frame:
        if column.dtype == pl.String and (column.str.len_chars() > _CELL_CHARACTERS).any():
            raise InputError(
                f"Column {column.name!r} has a text of over {_CELL_CHARACTERS:,} characters, which a cell would cut"
                " short. Write a .csv or .parquet file instead."
            )


def guard_formulas(texts: pl.Series) -> pl.Series:
    """With the apostrophe that stops a spreadsheet from running a CSV's text as a formula."""
    risky = texts.str.contains(f"^{_FORMULA}") & ~texts.str.contains(_HARMLESS)
    return ("'" + texts).zip_with(risky, texts).alias(texts.name) if risky.any() else texts


def unguard_formulas(texts: pl.Series) -> pl.Series:
    return texts.str.replace(f"^'({_FORMULA})", "$1") if texts.str.starts_with("'").any() else texts
