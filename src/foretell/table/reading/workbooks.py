"""The sheet of a workbook that holds the table, as a grid."""

import io
import re
import zipfile
from typing import TYPE_CHECKING

import polars as pl

from foretell.errors import InputError, option, subject
from foretell.notes import table as told
from foretell.table.reading.cells import Row, tidy
from foretell.table.reading.grid import make_grid
from foretell.table.reading.header import HEAD_ROWS, find_header, is_table
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.sources import MOST_SHEET_CELLS
from foretell.table.reading.stacked import choose_span, find_tables, keep_one_period
from foretell.table.reading.table import Table
from foretell.table.writing import MAIN_TABLE
from foretell.words import listing

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ABOUT_THE_DATA = re.compile(r"(?i)index|contents|notes?|read ?me|about|info\w*|cover|meta ?data.*|legend")
_FIRST_DAYS = r"^(?:1899|1900|1904)-\d\d-\d\d "
_USED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(content: bytes, name: str, options: ReadOptions) -> Table:
    import fastexcel

    _require_room(content, name)
    try:
        book = fastexcel.read_excel(content)
        sheet = _only_table(book, name, options) if options.sheet is None else _named_sheet(book, name, options.sheet)
        cells = _cells(book, sheet, options.decimal)
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{name} cannot be opened as a workbook: {reason}. Save it again as xlsx or CSV, without a password."
        ) from error
    head = _head(cells)
    if not any(map(any, head)):
        raise InputError(f"Sheet {sheet!r} of {name} is empty. The sheets are: {listing(book.sheet_names)}.")
    if len(spans := find_tables(cells, options)) > 1:
        span = choose_span(spans, name, options)
        grid = make_grid(span.rows(cells), span.header)
    else:
        header = find_header(head, options.marks)
        grid = make_grid(cells.slice(header.start), header)
    keep_one_period(grid, name, ReadOptions() if len(spans) > 1 else options)
    grid.details = {"format": "workbook", "sheet": sheet}
    if len(book.sheet_names) > 1 and options.sheet is None:
        grid.notes.insert(0, told.sheet_chosen(sheet))
    return grid


def _named_sheet(book: "ExcelReader", name: str, sheet: str | int) -> str:
    """By its name or else, like the tabs that people count, by its number from 1."""
    for key in (str, lambda text: str(text).strip().casefold()):
        if matches := [candidate for candidate in book.sheet_names if key(candidate) == key(sheet)]:
            return matches[0]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(book.sheet_names):
        return book.sheet_names[int(sheet) - 1]
    raise InputError(
        f"{name} has no sheet {sheet!r}. Give {subject('sheet')} one of these, or its number from 1:"
        f" {listing(book.sheet_names)}."
    )


def _only_table(book: "ExcelReader", name: str, options: ReadOptions) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    ours = [each.formula.rpartition("!")[0].strip("'") for each in book.defined_names() if each.name == MAIN_TABLE]
    if ours and ours[0] in book.sheet_names:
        return ours[0]
    ranks = {sheet: _rank(book, sheet) for sheet in book.sheet_names}
    best = [sheet for sheet, rank in ranks.items() if rank == max(ranks.values())]
    best = [sheet for sheet in best if sheet == options.first.sheet] or best
    if len(best) > 1 and any(ranks[best[0]]):
        raise InputError(
            f"{name} has a table on each of these sheets: {listing(best)}. Choose one with {option('sheet')}."
        )
    return best[0]


def _rank(book: "ExcelReader", sheet: str) -> tuple[bool, ...]:
    """Higher for a sheet with cells, then for a table, a visible one, and one that is not named like front matter."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
    head = _head(loaded.to_polars())
    if not any(map(any, head)):
        return (False,)
    has_table = is_table(head, find_header(head))
    return (
        True,
        has_table,
        has_table and loaded.visible == "visible",
        has_table and not _ABOUT_THE_DATA.fullmatch(sheet),
    )


def _head(cells: pl.DataFrame) -> list[Row]:
    """Dates in a header become names, which should not carry a time of day that nobody typed."""
    return [[tidy(cell).removesuffix(" 00:00:00") for cell in row] for row in cells.head(HEAD_ROWS).rows()]


def _cells(book: "ExcelReader", sheet: str, decimal: str | None) -> pl.DataFrame:
    """Every cell as text, since a column with its title, header and footnotes has no one type."""

    def load(dtype: "DType") -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    texts = load("string")
    if texts.is_empty():
        return texts
    # As text, fastexcel rounds numbers to nine decimals.
    exact = [
        numbers.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != numbers).fill_null(False), text)
        for text, numbers in zip(texts, load("float"), strict=True)
    ]
    if decimal == ",":
        # The option describes cells typed as text. True numbers are told from those by having a truth value.
        exact = [
            text.str.replace(r"^(-?\d+)\.", "${1},").zip_with(truth.is_not_null(), text)
            for text, truth in zip(exact, load("boolean"), strict=True)
        ]
    if any(text.str.contains(_FIRST_DAYS).any() for text in texts):
        exact = [_with_clocks(text, spans) for text, spans in zip(exact, load("duration"), strict=True)]
    return pl.DataFrame(exact)


def _with_clocks(texts: pl.Series, spans: pl.Series) -> pl.Series:
    """Times of day and durations as the sheet shows them. It stores them as moments in its calendar's first days."""
    early = (texts.str.contains(_FIRST_DAYS) & (spans.dt.total_days() < 366)).fill_null(False)
    are_dates = texts.filter(early).str.contains("^19.* 00:00:00$").all()
    if are_dates or early.sum() * 2 <= texts.str.contains(r"^\d{4}-\d\d-\d\d ").sum():
        return texts
    seconds = (spans.dt.total_milliseconds() + 500) // 1000
    hours, minutes, rest = (
        part.cast(pl.String).str.zfill(2) for part in (seconds // 3600, seconds // 60 % 60, seconds % 60)
    )
    return (hours + ":" + minutes + ":" + rest).zip_with(early, texts).alias(texts.name)


def _require_room(content: bytes, name: str) -> None:
    """One value typed far from the table would make the reader set aside memory for all the cells between."""
    if not content.startswith(SIGNATURES[0]):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                continue
            with archive.open(member) as stream:
                stated = re.search(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', stream.read(4096))
            # The stated size also counts cells that have only a colour, so the used ones have the last word.
            if stated is None or _area([stated.groups()]) > MOST_SHEET_CELLS:
                area = _area([cell.groups() for cell in _USED_CELL.finditer(archive.read(member))])
                if area > MOST_SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {name} spans {area:,} cells, and the limit is {MOST_SHEET_CELLS:,}. Delete any"
                        " value that lies far from the table (Ctrl+End finds it), or save the table as CSV."
                    )


def _area(references: list[tuple[bytes, ...]]) -> int:
    letters = max((column for column, _ in references), key=lambda column: (len(column), column), default=b"")
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in references), default=0)
