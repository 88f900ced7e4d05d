"""Text whose columns are set apart by spaces, where a header's place on its line says which column it names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from foretell.table.reading.cells import UNIT, Kind, Row, filled, kind_of

# Every run of spaces separates; or not the one between a date and its time; or only those of two or more.
_WORDS, _PHRASES = r'"[^"]*"|\S+', r"\S+(?: \S+)*"
_PATTERNS = (_WORDS, r'"[^"]*"|\S+(?: \d\d?:\d\d\S*)?', _PHRASES)
_LINES = 60
_MOST_LINES_ABOVE = 1000

_Span = tuple[int, int]


def usual_fields(lines: list[str]) -> tuple[int, int, str]:
    """The way of splitting under which most lines agree: their count, their number of fields, and its pattern."""
    found = []
    for pattern in _PATTERNS:
        widths = Counter(len(re.findall(pattern, line)) for line in lines)
        found.append((*max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1)), pattern))
    return max(found, key=lambda each: each[0])


def _table_lines(lines: list[str]) -> list[str]:
    """Some lines from the table itself: in a long file, prose comes before them."""
    lines = [line for line in lines[:_MOST_LINES_ABOVE] if line.strip() and line[0] != "#"]
    first = next((at for at, line in enumerate(lines[:100]) if _is_mostly_values(line.split())), 0)
    return lines[max(first - 2, 0) :][:_LINES]


def spaced_rows(lines: Iterable[str], sample: str, remarks: list[str]) -> Iterator[Row]:
    """A row for each line. Words after a full row of values, such as `Provisional`, go to `remarks`."""
    start = sample.split("\n")[:_MOST_LINES_ABOVE]
    body = _table_lines(start)
    _, width, pattern = usual_fields(body)
    fields = re.compile(pattern)
    body = [line for line in body if len(cells := fields.findall(line)) == width and _is_mostly_values(cells)]
    above = _rows_above(start[: start.index(body[0])], body, fields) if body else []
    for position, line in enumerate(lines):
        row = above[position] if position < len(above) else fields.findall(line.removeprefix("# "))
        if position >= len(above) and len(row) > width > 2 and _is_remark(row[:width], row[width:]):
            remarks.append(" ".join(row[width:]))
            row = row[:width]
        yield [cell.strip('"') for cell in row]


def _is_mostly_values(cells: Row) -> bool:
    judged = cells[-20:]
    return len(cells) > 1 and sum(kind_of(cell) in (Kind.NUMBER, Kind.DATE) for cell in judged) * 2 > len(judged)


def _is_remark(values: Row, rest: Row) -> bool:
    return len(rest[0]) > 3 and kind_of(rest[0]) is Kind.TEXT and Kind.TEXT not in map(kind_of, values)


def _rows_above(lines: list[str], body: list[str], fields: re.Pattern[str]) -> list[Row]:
    """The lines above the first row of values: those of the header in their columns, and prose as one cell."""
    edges = zip(*([field.span() for field in fields.finditer(line)] for line in body), strict=True)
    columns = [(min(start for start, _ in spans), max(end for _, end in spans)) for spans in edges]
    rows = [[line.strip()] for line in lines]
    header: list[int] = []
    is_named = False
    for position in reversed(range(len(lines))):
        line = re.sub("^#", " ", lines[position])
        cells = fields.findall(line)
        if not cells:
            continue
        has_gaps = bool(re.search(r"\S\s\s+\S", line))
        is_prose = not has_gaps and (is_named or line.rstrip().endswith("."))
        # R writes no name over its row names.
        is_short = position == 0 and len(cells) == len(columns) - 1 and not has_gaps and not header
        placed = cells if (len(cells) == len(columns) and not is_prose) or is_short else _placed(line, columns)
        if not header and kind_of(cells[0]) is not Kind.TEXT and not line.rstrip().endswith("."):
            rows[position] = cells  # a line of dashes, or data with gaps in it
        elif placed:
            rows[position] = placed
            is_named |= len(cells) > 1 and not any(re.match(UNIT, cell) for cell in filled(placed))
            header.append(position)
        elif header:
            break
    named = [position for position in reversed(header) if len(filled(rows[position])) > 1]
    if len(named) > 1 and all("" in rows[position][1:] for position in named):
        # Where no line names every column, the names run on from line to line.
        names = [" ".join(filled(list(cells))) for cells in zip(*(rows[position] for position in named), strict=True)]
        for position in named:
            rows[position] = names if position == named[-1] else []
    return rows


def _placed(line: str, columns: list[_Span]) -> Row | None:
    """Each phrase, or else each word, in the first column under it or the nearest, unless two would share one."""
    is_spread = len(re.findall(_PHRASES, line)) > 1
    for pattern in (_PHRASES, _WORDS) if is_spread else (_PHRASES,):
        found = list(re.finditer(pattern, line))
        overlaps = [[min(end - each.start(), each.end() - start, 1) for start, end in columns] for each in found]
        places = [row.index(max(row)) for row in overlaps]
        if len(set(places)) == len(places) and all(row.count(1) <= 1 + is_spread for row in overlaps):
            cells = dict(zip(places, (each[0] for each in found), strict=True))
            return [cells.get(column, "") for column in range(len(columns))]
    return None
