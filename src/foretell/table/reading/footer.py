"""Finding the totals and the notes under a table."""

import re
from math import isclose

import polars as pl

from foretell.table.reading.cells import Kind, Row, filled, is_decoration, kind_of, tidy
from foretell.table.reading.header import Profile
from foretell.table.reading.spellings import FOOTNOTE, SUMMARY, TOTAL

_MOST_FOOTER_ROWS = 100


def rows_under_table(frame: pl.DataFrame, profile: Profile) -> list[Row]:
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
