"""Finding the header among the first rows of a file, and the row at which the data starts."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from foretell.notes import Note
from foretell.notes import table as told
from foretell.table.dates.numeric import is_named_as_date
from foretell.table.reading.cells import UNIT, Kind, Row, filled, is_clock, is_decoration, kind_of

HEAD_ROWS = 200
_VOTES = 30
_MOST_TITLE_ROWS = 100
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Header:
    """`labels` is None without a header. `start` is the position of the first row of data."""

    labels: Row | None
    start: int
    kinds: list[Kind]
    notes: list[Note]


class Profile:
    """The kind of each column, by which a row can be told to be data or not."""

    def __init__(self, kinds: list[Kind]) -> None:
        self.kinds = kinds
        self.used = [column for column, kind in enumerate(kinds) if kind is not Kind.BLANK]
        self.typed = [column for column in self.used if kinds[column] is not Kind.TEXT]
        self.time = next((column for column in self.typed if kinds[column] is Kind.DATE), None)

    @classmethod
    def of(cls, rows: list[Row]) -> "Profile":
        """The later rows vote, since titles and headers come first."""
        widest = max(len(filled(row)) for row in rows)
        rows = [row for row in rows if len(filled(row)) >= min(2, widest)]
        voters = rows[len(rows) // 2 :] if len(rows) > 6 else rows[1:] or rows
        votes = _VOTES if widest < 100 else _VOTES // 5
        return cls([_usual_kind(filled(list(cells)), votes) for cells in zip(*voters, strict=True)])

    def fits(self, row: Row) -> int:
        return sum(kind_of(row[column]) is self.kinds[column] for column in self.typed)

    def clashes(self, row: Row) -> int:
        return sum(kind_of(row[column]) not in (self.kinds[column], Kind.BLANK) for column in self.typed)

    def names_columns(self, row: Row) -> bool:
        """Beyond doubt: it has no value of a column's kind, unless they are years."""
        return _counts_on(row, self) or (self.clashes(row) > 0 and not self.fits(row))

    def is_dated(self, row: Row) -> bool:
        return self.time is not None and (kind_of(row[self.time]) is Kind.DATE or is_clock(row[self.time]))

    def covers(self, row: Row) -> bool:
        """Whether a row has a cell over most columns, as a header has. The corner may be empty."""
        others = self.used[1:] or self.used
        return sum(bool(row[column]) for column in others) * 2 > len(others)


def find_header(rows: list[Row], marks: Collection[str] = ()) -> Header:
    """`rows` are the first rows, of equal length, and at least one has a cell. `marks` stand for missing values."""
    written = rows = [_without_marks(row, marks) for row in rows] if marks else rows
    rows = [[""] * len(row) if is_decoration(row) else row for row in rows]
    rows = rows if any(map(any, rows)) else written
    profile = Profile.of(rows)
    top = _past_titles(rows, profile)
    if not _is_naming(rows[top], rows[top + 1 : top + 2], profile):
        return Header(None, top, profile.kinds, [*_skipped(rows[:top], "above the table"), told.no_header()])
    start = _first_data_row(rows, top, profile)
    position = _best_header(rows, top, start, profile)
    labels, above = rows[position], rows[:position]
    if above:
        groups = [cell if kind is not Kind.BLANK else "" for cell, kind in zip(above[-1], profile.kinds, strict=True)]
        if _needs_groups(labels, groups):
            labels, above = _grouped(groups, labels), above[:-1]
    corner, *others = rows[start - 1]
    if not any(others) and profile.time == 0 and is_named_as_date(corner) and not is_named_as_date(labels[0]):
        # Under several rows of column names, pandas gives the name of the index a row of its own.
        labels = [corner, *labels[1:]]
    start += any(map(is_decoration, written[start : start + 1]))
    notes = [*_skipped(above, "above the header"), *_skipped(written[position + 1 : start], "under the header")]
    return Header(labels, start, profile.kinds, notes)


def is_table(head: list[Row], header: Header, least: int = 3) -> bool:
    profile = Profile(header.kinds)
    rows = [row for row in head[header.start :] if any(row)]
    if profile.typed:
        return sum(bool(profile.fits(row)) for row in rows) >= max(least, len(rows) / 2)
    return sum(len(filled(row)) > 1 for row in rows) >= 10


def _without_marks(row: Row, marks: Collection[str]) -> Row:
    """Among values, that is: a column may be named like a mark."""
    is_data = any(kind_of(cell) in (Kind.NUMBER, Kind.DATE) for cell in row)
    return ["NA" if is_data and cell.lower() in marks else cell for cell in row]


def _usual_kind(cells: Row, most_votes: int) -> Kind:
    if not cells:
        return Kind.BLANK
    votes = Counter(map(kind_of, cells[:: -(len(cells) // most_votes + 1)]))
    kind = max((Kind.DATE, Kind.NUMBER, Kind.TEXT), key=lambda kind: votes[kind])
    return kind if votes[kind] else Kind.NUMBER


def _past_titles(rows: list[Row], profile: Profile) -> int:
    """The first row that is neither empty, a title, nor a line of export details such as `Exported, 2024-01-31`."""
    positions = [position for position, row in enumerate(rows) if any(row)]
    top, widest, rows_like_data = None, 0, 0
    for position in positions[:_MOST_TITLE_ROWS]:
        row = rows[position]
        if any(_is_years_over_periods(row, below) for below in rows[position + 1 : position + 2]):
            return position + 1
        cells = filled([row[column] for column in profile.used]) or filled(row)[:1]
        # Narrow tables have rows that look like titles, so a header found is given up only for a clearly better one.
        set_apart = len(cells) == widest and not any(rows[position - 1]) and bool(profile.typed)
        set_apart &= row not in rows[:position] and rows_like_data < 3
        stands_out = len(cells) > widest or set_apart or (top is None and len(cells) == widest)
        if stands_out and profile.covers(row) and _is_naming(row, rows[position + 1 : position + 2], profile):
            top = position
        is_title = kind_of(cells[0]) is Kind.TEXT or len(cells) == 1 < len(profile.used)
        if not is_title or len(cells) > max(2, len(profile.used) // 2):
            break
        widest, rows_like_data = max(widest, len(cells)), rows_like_data + bool(profile.fits(row))
    if top is None:
        return next((at for at in positions if profile.covers(rows[at]) or profile.fits(rows[at]) > 1), positions[0])
    return top


def _is_naming(row: Row, following: list[Row], profile: Profile) -> bool:
    if not profile.typed or _is_row_of_periods(row, following, profile):
        return True
    if profile.time is not None and row[profile.time] and kind_of(row[profile.time]) is not Kind.BLANK:
        return not profile.is_dated(row) or (len(profile.typed) > 2 and profile.fits(row) == 1 < profile.clashes(row))
    if profile.time is not None and all(cell.isdecimal() for cell in filled(row)):
        # pandas writes no name over an index of dates, and numbers over columns that have none.
        return True
    return profile.clashes(row) > 0 or (not profile.fits(row) and all(row[column] for column in profile.typed))


def _is_row_of_periods(row: Row, following: list[Row], profile: Profile) -> bool:
    """Years or 1, 2, 3 over columns of numbers look like data, but the next row does not count on like that."""
    return _counts_on(row, profile) and not any(_counts_on(other, profile) for other in following)


def _counts_on(row: Row, profile: Profile) -> bool:
    cells = [row[column] for column in profile.typed if kind_of(row[column]) is Kind.NUMBER]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
    if all(re.fullmatch(r"(1[89]|2[01])\d\d([01]\d([0-3]\d)?)?", cell) for cell in cells):
        return (min(steps) > 0 or max(steps) < 0) and (len(cells) > 3 or steps <= {1, -1, 5, 10})
    return steps == {1} and cells[0] in ("0", "1") and len(cells) > (3 if cells[0] == "1" else 1)


def _first_data_row(rows: list[Row], top: int, profile: Profile) -> int:
    """Past the rows that describe the columns further."""
    start = top + 1
    for position, row in enumerate(rows[top + 1 : top + _MOST_TITLE_ROWS], start=top + 1):
        if any(row):
            if not _describes_columns(row, rows[top], start > top + 1, profile):
                break
            start = position + 1
    return start


def _describes_columns(row: Row, first: Row, follows_description: bool, profile: Profile) -> bool:
    """`first` is the row that opens the header. A row with one stray word is data, and must stay."""
    if profile.is_dated(row) or not profile.typed:
        return False
    cells = filled(row)
    if profile.time is not None and all(kind_of(cell) is Kind.BLANK for cell in cells):
        return True  # dashes, for columns without a unit
    has_word_for_date = profile.time is not None and row[profile.time][:1].isalpha()
    names_more_columns = len(set(cells)) > len(set(filled(first)))
    if profile.fits(row):
        are_years = _counts_on(row, profile) and bool(_YEAR.fullmatch(cells[-1])) and not _counts_on(first, profile)
        return (are_years and names_more_columns) or (follows_description and has_word_for_date)
    clashes = profile.clashes(row)
    goes_on = follows_description and profile.time is not None and not row[profile.time]
    return has_word_for_date or _is_units(cells) or clashes > 1 or (clashes == 1 and (names_more_columns or goes_on))


def _is_units(cells: Row) -> bool:
    return all(re.match(UNIT, cell) for cell in cells) and any(kind_of(cell) is Kind.TEXT for cell in cells)


def _best_header(rows: list[Row], top: int, start: int, profile: Profile) -> int:
    """The row that names the most columns. In a table of two, export details look the same, but come first."""
    narrow = len(profile.used) <= 2

    def merit(position: int) -> tuple[int, ...]:
        row = rows[position]
        cells = filled([row[column] for column in (profile.used if narrow else profile.used[1:])])
        if narrow:
            is_next_to_data = sum(map(any, rows[position + 1 : start])) < 3
            is_worded = position == top or (is_next_to_data and all(kind_of(cell) is Kind.TEXT for cell in cells))
            return is_worded, len(cells), len(set(cells)), not _is_units(cells), position
        return len(cells), len(set(cells)), not _is_units(cells), len(cells) - len(filled(row[1:])), -position

    return max(range(top, start), key=merit)


def _needs_groups(labels: Row, above: Row) -> bool:
    """Names that repeat, or are missing, under a row of group names."""
    if _is_years_over_periods(above, labels):
        return True
    if len(filled(above)) < 2:
        return False
    cells = filled(labels)
    return len(set(cells)) < len(cells) or any(group and not label for group, label in zip(above, labels, strict=True))


def _is_years_over_periods(above: Row, labels: Row) -> bool:
    """`2019` over `Jan`, `Feb`, ... or over `Q1` to `Q4`."""
    years = [(cell, label) for cell, label in zip(above, labels, strict=True) if cell]
    return bool(years) and all(
        _YEAR.fullmatch(cell) and kind_of(label) is Kind.TEXT and kind_of(f"{cell} {label}") is Kind.DATE
        for cell, label in years
    )


def _grouped(groups: Row, labels: Row) -> Row:
    copies, dated = Counter(labels), _is_years_over_periods(groups, labels)
    names, group = [], ""
    for cell, label in zip(groups, labels, strict=True):
        group = cell or group
        names.append(f"{group} {label}".strip() if label and (dated or copies[label] > 1) else label or cell)
    return names


def _skipped(rows: list[Row], where: str) -> list[Note]:
    rows = [row for row in rows if any(row)]
    return [told.rows_skipped(len(rows), where, filled(rows[0])[0])] if rows else []
