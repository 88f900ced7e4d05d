"""A table's cells under its header, before their types are known, and the trimming of what is not data."""

from dataclasses import dataclass, field

import polars as pl

from foretell.notes import Note
from foretell.notes import table as told
from foretell.table.formulas import unguard_formulas
from foretell.table.names import unique_names
from foretell.table.reading.cells import Kind, Row, filled, is_clock
from foretell.table.reading.footer import rows_under_table
from foretell.table.reading.header import Header, Profile
from foretell.table.reading.merged_cells import fill_down
from foretell.table.reading.spellings import SUMMARY
from foretell.table.repeats import find_repeats

_LONG = 20_000


@dataclass
class Grid:
    """`rows` has each row's number in the file, as a spreadsheet would show it."""

    frame: pl.DataFrame
    rows: pl.Series
    notes: list[Note]
    separator: str | None = None
    quotes_numbers: bool = False
    has_apostrophes: bool = True
    details: dict[str, str] = field(default_factory=dict)

    def drop(self, unwanted: pl.Series, note: Note) -> None:
        self.frame, self.rows = self.frame.filter(~unwanted), self.rows.filter(~unwanted)
        self.notes.append(note)


def make_grid(body: pl.DataFrame, header: Header) -> Grid:
    """`body` holds every row from the header's `start` on."""
    texts = _distinct_texts(body)
    body = _tidied(body, texts)
    first = header.start + 1
    grid = Grid(body, pl.int_range(first, first + body.height, dtype=pl.UInt32, eager=True), list(header.notes))
    grid.has_apostrophes = any(text.to_series().str.contains("'", literal=True).any() for text in texts.values())
    profile = Profile(header.kinds + [Kind.BLANK] * (body.width - len(header.kinds)))
    labels = [*(header.labels or []), *[""] * body.width][: body.width]
    _drop_footer(grid, profile)
    _drop_empty_rows(grid, profile)
    _drop_undated_rows(grid, profile, labels)
    _name_columns(grid, labels)
    grid.frame = fill_down(grid.frame, grid.notes)
    return grid


def _distinct_texts(body: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """In a long column, the distinct values show any need for work. A short one stands for itself."""
    texts = {column.name: column.to_frame() for column in body if column.dtype == pl.String}
    return {name: find_repeats(text).rows.unique() for name, text in texts.items()} if body.height > _LONG else texts


def _tidied(body: pl.DataFrame, texts: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Text without padding and with its accents in one form."""
    untidy = [name for name, text in texts.items() if body.height <= _LONG or not _is_tidy(text)]
    return body.with_columns(_tidy(pl.col(untidy)))


def _is_tidy(texts: pl.DataFrame) -> bool:
    return texts.equals(texts.select(_tidy(pl.all())))


def _tidy(texts: pl.Expr) -> pl.Expr:
    return texts.str.strip_chars().str.strip_chars("\0\x1a").str.normalize("NFC").replace("", None)


def _drop_footer(grid: Grid, profile: Profile) -> None:
    below = rows_under_table(grid.frame, profile)
    footer, height = [row for row in below if any(row)], grid.frame.height - len(below)
    grid.frame, grid.rows = grid.frame.head(height), grid.rows.head(height)
    if footer:
        grid.notes.append(told.rows_skipped(len(footer), "under the table", filled(footer[0])[0]))


def _drop_empty_rows(grid: Grid, profile: Profile) -> None:
    # In a table of one column, an empty row is a missing value, and keeps the later ones in their places.
    if len(profile.used) > 1 and all(grid.frame.null_count().row(0)):
        empty = grid.frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
        if count := int(empty.sum()):
            grid.drop(empty, told.empty_rows_skipped(count))


def _drop_undated_rows(grid: Grid, profile: Profile, labels: Row) -> None:
    """Copies of the header, subtotals, and a price list's row for today that has a time in place of its date."""
    if not profile.typed or not grid.frame.height:
        return
    key = profile.typed[0] if profile.time is None else profile.time
    if grid.frame.dtypes[key] != pl.String:
        return
    if labels[key] and (suspects := (grid.frame.to_series(key) == labels[key]).fill_null(False)).any():
        same = [pl.nth(column).cast(pl.String) == label for column, label in enumerate(labels) if label]
        if (copies := suspects & grid.frame.select(pl.all_horizontal(same)).to_series().fill_null(False)).any():
            grid.drop(copies, told.repeated_header_skipped(grid.rows.filter(copies)[0]))
    if profile.time is None:
        return
    if (totals := grid.frame.to_series(key).str.contains(SUMMARY).fill_null(False)).any():
        grid.drop(totals, told.subtotals_skipped(grid.rows.filter(totals)[0]))
    for edge in (0, -1):
        cell = grid.frame.to_series(key)[edge] if grid.frame.height > 1 else None
        if cell and is_clock(cell):
            grid.drop(grid.rows == grid.rows[edge], told.undated_row_skipped(grid.rows[edge], cell))


def _name_columns(grid: Grid, labels: Row) -> None:
    """Columns with neither a name nor a value are margins, and are dropped."""
    blanks = grid.frame.null_count().row(0)
    kept = [column for column, label in enumerate(labels) if label or blanks[column] < grid.frame.height]
    written = pl.Series([labels[column] for column in kept], dtype=pl.String).str.replace_all(r"\s*\n\s*", " ")
    names = unique_names(unguard_formulas(written).to_list())
    grid.frame = grid.frame[:, kept]
    grid.frame.columns = names
    if margins := len(labels) - len(kept):
        grid.notes.append(told.empty_columns_skipped(margins))
    copies = [
        (label, name) for label, name in zip(written, names, strict=True) if label and name.startswith(label + "_")
    ]
    if copies:
        grid.notes.append(told.column_name_repeated(*copies[0]))
