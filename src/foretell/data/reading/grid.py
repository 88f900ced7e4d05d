"""A table's cells under its header, before their types are known, and the trimming of what is not data."""

import re
from dataclasses import dataclass, field

import polars as pl

from foretell.data.formulas import unguard_formulas
from foretell.data.names import quoted, unique_names
from foretell.data.reading.cells import Kind, Row, filled, is_clock, kind_of, tidy
from foretell.data.reading.header import Header, Profile
from foretell.data.reading.spellings import FOOTNOTE, SUMMARY, TOTAL

_MOST_FOOTER_ROWS = 60
_LONG = 20_000


@dataclass
class Grid:
    """`rows` has each row's number in the file, as a spreadsheet would show it."""

    frame: pl.DataFrame
    rows: pl.Series
    notes: list[str]
    separator: str | None = None
    quotes_numbers: bool = False
    details: dict[str, str] = field(default_factory=dict)

    def drop(self, unwanted: pl.Series, note: str | None) -> None:
        self.frame, self.rows = self.frame.filter(~unwanted), self.rows.filter(~unwanted)
        self.notes += [note] if note else []


def make_grid(body: pl.DataFrame, header: Header) -> Grid:
    """`body` holds every row from the header's `start` on."""
    body = _tidied(body)
    grid = Grid(body, pl.int_range(body.height, dtype=pl.UInt32, eager=True) + (header.start + 1), list(header.notes))
    profile = Profile(header.kinds + [Kind.BLANK] * (body.width - len(header.kinds)))
    labels = [*(header.labels or []), *[""] * body.width][: body.width]
    _drop_footer(grid, profile)
    _drop_empty_rows(grid, profile)
    _drop_undated_rows(grid, profile, labels)
    _name_columns(grid, labels)
    return grid


def _tidied(body: pl.DataFrame) -> pl.DataFrame:
    """Text without padding and with its accents in one form. In a long column, the distinct values show any need."""
    texts = [column for column in body if column.dtype == pl.String]
    if body.height > _LONG:
        texts = [column for column in texts if not _is_tidy(column.unique().to_frame())]
    return body.with_columns(_tidy(pl.col([column.name for column in texts])))


def _is_tidy(texts: pl.DataFrame) -> bool:
    return texts.equals(texts.select(_tidy(pl.all())))


def _tidy(texts: pl.Expr) -> pl.Expr:
    return texts.str.strip_chars().str.strip_chars("\0\x1a").str.normalize("NFC").replace("", None)


def _drop_footer(grid: Grid, profile: Profile) -> None:
    tail = grid.frame.tail(_MOST_FOOTER_ROWS)
    rows = [[tidy(cell) for cell in row] for row in tail.cast(pl.String).rows()]
    gap = _last_gap(rows, profile)
    kept = len(rows)
    while kept and (not any(rows[kept - 1]) or _is_footer(rows[kept - 1], kept > gap, profile, grid.frame)):
        kept -= 1
    footer = [row for row in rows[kept:] if any(row)]
    height = grid.frame.height - len(rows) + kept
    grid.frame, grid.rows = grid.frame.head(height), grid.rows.head(height)
    if footer:
        count = "1 row" if len(footer) == 1 else f"{len(footer)} rows"
        grid.notes.append(f"Skipped {count} under the table, starting with {quoted(filled(footer[0])[0])}.")


def _last_gap(rows: list[Row], profile: Profile) -> int:
    """The position of the first empty row after the last full row of data, or else the end."""
    last = len(rows)
    while last and not (profile.is_dated(rows[last - 1]) or len(filled(rows[last - 1])) >= len(profile.used) > 2):
        last -= 1
    last = last or max((position for position, row in enumerate(rows) if profile.fits(row)), default=len(rows))
    return next((position for position in range(last, len(rows)) if not any(rows[position])), len(rows))


def _is_footer(row: Row, after_gap: bool, profile: Profile, frame: pl.DataFrame) -> bool:
    first = next(column for column, cell in enumerate(row) if cell)
    label = row[first]
    if kind_of(label) is not Kind.TEXT or profile.is_dated(row):
        return False
    if re.match(TOTAL, label):
        # A name that other rows have too is a series like any other.
        is_alone = len(profile.used) == 1 and first in profile.typed
        return not is_alone and (frame.to_series(first).cast(pl.String) == label).sum() == 1
    if first == profile.time and re.search(SUMMARY, label):
        return True
    if len(filled(row)) > 2 and profile.fits(row):
        return False
    if after_gap or label.endswith(":"):
        return bool(profile.typed)
    if profile.fits(row):
        return False
    if re.match(FOOTNOTE, label):
        return len(profile.used) > 1 or bool(profile.typed)
    # A mistyped date or a stray word in the last row is an error to report, not a remark to skip.
    is_remark = first == profile.time and not re.match(r"\d", label)
    return len(profile.used) > 1 and (is_remark or (first in profile.typed and len(label.split()) > 2))


def _drop_empty_rows(grid: Grid, profile: Profile) -> None:
    # In a table of one column, an empty row is a missing value, and keeps the later ones in their places.
    if len(profile.used) > 1 and all(grid.frame.null_count().row(0)):
        empty = grid.frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
        count = int(empty.sum())
        if count:
            grid.drop(empty, f"Skipped {count:,} empty {'row' if count == 1 else 'rows'}.")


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
            grid.drop(copies, f"Skipped the header where it is repeated, first in row {grid.rows.filter(copies)[0]}.")
    if profile.time is None:
        return
    if (totals := grid.frame.to_series(key).str.contains(SUMMARY).fill_null(False)).any():
        grid.drop(totals, f"Skipped the totals among the dates, first in row {grid.rows.filter(totals)[0]}.")
    for edge in (0, -1):
        cell = grid.frame.to_series(key)[edge] if grid.frame.height > 1 else None
        if cell and is_clock(cell):
            note = f"Skipped row {grid.rows[edge]}, which has the time {cell} and no date: its day is not over."
            grid.drop(grid.rows == grid.rows[edge], note)


def _name_columns(grid: Grid, labels: Row) -> None:
    """Columns with neither a name nor a value are margins, and are dropped."""
    blanks = grid.frame.null_count().row(0)
    kept = [column for column, label in enumerate(labels) if label or blanks[column] < grid.frame.height]
    written = pl.Series([labels[column] for column in kept], dtype=pl.String).str.replace_all(r"\s*\n\s*", " ")
    names = unique_names(unguard_formulas(written).to_list())
    grid.frame = grid.frame[:, kept]
    grid.frame.columns = names
    if margins := len(labels) - len(kept):
        grid.notes.append(f"Skipped {margins:,} empty {'column' if margins == 1 else 'columns'}.")
    copies = [
        (label, name) for label, name in zip(written, names, strict=True) if label and name.startswith(label + "_")
    ]
    if copies:
        grid.notes.append(f"Several columns are named {quoted(copies[0][0])}, so the second is {quoted(copies[0][1])}.")
