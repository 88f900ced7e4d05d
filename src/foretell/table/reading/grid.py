"""A table's cells under its header, before their types are known, and the trimming of what is not data."""

import re
from itertools import takewhile
from math import isclose

import polars as pl

from foretell.notes import Note
from foretell.notes import table as told
from foretell.table.names import unique_names
from foretell.table.reading.cells import (
    FOOTNOTE,
    SUMMARY,
    TOTAL,
    Kind,
    Row,
    filled,
    is_clock,
    is_decoration,
    kind_of,
    tidy,
)
from foretell.table.reading.header import Header, Profile
from foretell.table.reading.table import Table
from foretell.table.repeats import find_repeats
from foretell.table.writing import unguard_formulas

_LONG = 20_000

_MOST_FOOTER_ROWS = 100


def make_grid(body: pl.DataFrame, header: Header, guarded: bool = False) -> Table:
    """`body` holds every row from the header's `start` on. Only a text file has its formulas `guarded`."""
    texts = _distinct_texts(body)
    body = _tidied(body, texts)
    first = header.start + 1
    grid = Table(body, list(header.notes), rows=pl.int_range(first, first + body.height, dtype=pl.UInt32, eager=True))
    profile = Profile(header.kinds + [Kind.BLANK] * (body.width - len(header.kinds)))
    labels = [*(header.labels or []), *[""] * body.width][: body.width]
    _drop_footer(grid, profile)
    _drop_empty_rows(grid, profile)
    _drop_undated_rows(grid, profile, labels)
    _name_columns(grid, labels)
    _fill_down(grid)
    if guarded and any(text.to_series().str.contains("'", literal=True).any() for text in texts.values()):
        grid.frame = grid.frame.with_columns(unguard_formulas(each) for each in grid.frame if each.dtype == pl.String)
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


def _drop(grid: Table, unwanted: pl.Series, note: Note) -> None:
    grid.frame, grid.rows = grid.frame.filter(~unwanted), grid.rows.filter(~unwanted)
    grid.notes.append(note)


def _drop_footer(grid: Table, profile: Profile) -> None:
    below = _rows_under_table(grid.frame, profile)
    footer, height = [row for row in below if any(row)], grid.frame.height - len(below)
    grid.frame, grid.rows = grid.frame.head(height), grid.rows.head(height)
    if footer:
        grid.notes.append(told.rows_skipped(len(footer), "under the table", filled(footer[0])[0]))


def _drop_empty_rows(grid: Table, profile: Profile) -> None:
    # In a table of one column, an empty row is a missing value, and keeps the later ones in their places.
    if len(profile.used) > 1 and all(grid.frame.null_count().row(0)):
        empty = grid.frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
        if count := int(empty.sum()):
            _drop(grid, empty, told.empty_rows_skipped(count))


def _drop_undated_rows(grid: Table, profile: Profile, labels: Row) -> None:
    """Copies of the header, subtotals, and a price list's row for today that has a time in place of its date."""
    if not profile.typed or not grid.frame.height:
        return
    key = profile.typed[0] if profile.time is None else profile.time
    if grid.frame.dtypes[key] != pl.String:
        return
    if labels[key] and (suspects := (grid.frame.to_series(key) == labels[key]).fill_null(False)).any():
        same = [pl.nth(column).cast(pl.String) == label for column, label in enumerate(labels) if label]
        if (copies := suspects & grid.frame.select(pl.all_horizontal(same)).to_series().fill_null(False)).any():
            # A page's title may stand above each copy.
            is_title = pl.first().cast(pl.String).str.contains(r"^\D") & pl.all_horizontal(
                pl.nth(range(1, len(labels))).is_null()
            )
            titles = (
                grid.frame.select(is_title).to_series() & copies.shift(-1) if len(labels) > 1 and key == 0 else copies
            )
            _drop(grid, copies | titles.fill_null(False), told.repeated_header_skipped(grid.rows.filter(copies)[0]))
    if profile.time is None:
        return
    if (totals := grid.frame.to_series(key).str.contains(SUMMARY).fill_null(False)).any():
        _drop(grid, totals, told.subtotals_skipped(grid.rows.filter(totals)[0]))
    for edge in (0, -1):
        cell = grid.frame.to_series(key)[edge] if grid.frame.height > 1 else None
        if cell and is_clock(cell):
            _drop(grid, grid.rows == grid.rows[edge], told.undated_row_skipped(grid.rows[edge], cell))


def _name_columns(grid: Table, labels: Row) -> None:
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


def _rows_under_table(frame: pl.DataFrame, profile: Profile) -> list[Row]:
    """The last rows of `frame` that are empty, totals or notes."""
    rows = [[tidy(cell) for cell in row] for row in frame.tail(_MOST_FOOTER_ROWS).cast(pl.String).rows()]
    gap, kept = _last_gap(rows, profile), len(rows)
    while kept and (not any(rows[kept - 1]) or _is_footer(rows[kept - 1], kept > gap, profile, frame)):
        kept -= 1
    return rows[kept:]


def ends_in_total(frame: pl.DataFrame) -> bool:
    """Whether the last row of a typed table has nothing but sums, and either no label or one like `All shops`."""
    cells = list(zip(frame, frame.row(-1), strict=True))
    labels = [cell for _, cell in cells if isinstance(cell, str)]
    is_unlabelled = not labels and any(cell is None and column.null_count() == 1 for column, cell in cells)
    if frame.height < 4 or not (is_unlabelled or any(re.search(rf"{SUMMARY}|^all\b", label) for label in labels)):
        return False
    sums = [(column, cell) for column, cell in cells if cell is not None and not isinstance(cell, str)]
    return any(cell for _, cell in sums) and all(
        column.dtype.is_numeric() and isclose(column.sum(), 2 * cell, rel_tol=1e-6) for column, cell in sums
    )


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
    if is_decoration(row) and len(profile.used) > 1:
        return True
    if kind_of(label) is not Kind.TEXT or profile.is_dated(row):
        return False
    if re.match(TOTAL, label):
        # A name that other rows have too is a series like any other.
        is_alone = len(profile.used) == 1 and first in profile.typed
        return not is_alone and (frame.to_series(first).cast(pl.String) == label).sum() == 1
    # Text where a date or a year should be, or beside an empty date, marks a row as unlike the others.
    is_undated = profile.time is not None or (first == profile.used[0] and first in profile.typed)
    is_undated &= len(profile.used) > 1 and not label[0].isdecimal()
    if is_undated and re.search(SUMMARY, label):
        return True
    if profile.fits(row):
        return is_undated and len(filled(row)) <= 2 and (after_gap or label.endswith(":"))
    if profile.time is not None and row[profile.time][:1].isdecimal():
        # A mistyped date is an error to report, not a remark to skip.
        return False
    is_note = bool(re.match(FOOTNOTE, label)) and (len(profile.used) > 1 or bool(profile.typed))
    return is_undated or is_note or (after_gap and bool(profile.typed))


def _fill_down(grid: Table) -> None:
    """Under merged cells, a year beside January alone, or a region beside its first date, holds for the rows below."""
    frame = grid.frame
    outer = [column.name for column in takewhile(pl.Series.has_nulls, frame)]
    if not 0 < len(outer) < frame.width - 1 or None in frame.row(0)[: len(outer)]:
        return
    if _heads_groups(frame.select(outer), frame.to_series(len(outer))):
        grid.notes.append(told.labels_filled_down(outer))
        grid.frame = frame.with_columns(frame[name].forward_fill() for name in outer)


def _heads_groups(outer: pl.DataFrame, inner: pl.Series) -> bool:
    """The next column starts again at each label and repeats nothing under it. A sparse column has no such rhythm."""
    heads = outer[:, -1].is_not_null()
    groups = outer[:, -1].count()
    if not 2 <= groups <= len(heads) / 2 or outer.filter(~heads).count().sum_horizontal().item():
        return False
    restarts = inner.filter(heads).unique_counts().to_numpy().max()
    cells = pl.DataFrame({"group": heads.cum_sum(), "inner": inner})
    return restarts >= max(2, 0.6 * groups) and cells.n_unique() == len(inner)
