"""Separated text: its separator, and its rows. Slower than Polars, but as tolerant as a spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, groupby, islice, tee

import polars as pl

from foretell.errors import InputError
from foretell.table.reading.cells import Kind, Row, kind_of
from foretell.table.reading.header import HEAD_ROWS
from foretell.table.reading.sources import MOST_BYTES, MOST_COLUMNS, MOST_LINE_CHARACTERS, SAMPLE_BYTES, require_shape
from foretell.table.reading.spaced import spaced_rows, usual_fields
from foretell.words import quoted

SPACES = " "
# Stands for the separator of a file with one column.
NO_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", ";", ",", "|")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER_WITH_COMMAS = re.compile(r"\D{0,2}(\d+([. ]\d{3})*,\d+|\d{1,3}(,\d{3})+(\.\d+)?)\D{0,2}")
_SENTENCE = re.compile(r"(?=.*(?: [a-z]+){3})(?!.*(?:,\S|  \S.*  ))[^\t;|]*[.:]")
_LINES = 60
_MOST_LINES = 2000
_JUDGED_FIELDS = 30

_COMMENTS = re.compile(rb"(?:#(?:[# \t-][^\n]*)?\r?\n)+")
_HEAD_CELLS = 200_000
_BATCH_ROWS = 50_000


def find_separator(sample: str) -> str:
    if hint := re.match(r'"?sep=([,;\t|])"?\r?\n', sample):
        return hint[1]
    lines = _unquoted_lines(sample)
    counts = {separator: sum(separator in line for line in lines) for separator in _SEPARATORS}
    candidates = [separator for separator, count in counts.items() if count * 2 >= len(lines) and count]
    # Under a long title, a short table has its separator in few of the lines, but in the last ones.
    candidates = candidates or [mark for mark in _SEPARATORS if len(lines) > 3 and all(mark in x for x in lines[-2:])]
    if candidates == [","] and _commas_are_not_separators(lines):
        candidates = []
    if not candidates:
        return SPACES if _has_spaced_columns(lines) else NO_SEPARATOR
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda mark: _evidence_for(mark, candidates, lines))


def _evidence_for(separator: str, rivals: list[str], lines: list[str]) -> tuple[bool, int, int]:
    """How good a table the separator gives, which is its longest run of lines of one width.

    First, it leaves no rival's header above it. Then each line counts, and twice if no field holds a rival.
    Last comes the width.
    """
    rows = [line.split(separator) for line in lines]
    whole = [not any(_holds_separator(cell, rivals) for cell in row[:_JUDGED_FIELDS]) for row in rows]
    runs = groupby(range(len(rows)), lambda position: len(rows[position]))
    table = max((list(run) for width, run in runs if width > 1), key=len)
    top = table[0]
    return not top or whole[top - 1], sum(1 + whole[position] for position in table), len(rows[top])


def _holds_separator(cell: str, marks: list[str]) -> bool:
    """A comma before a space, or in a number or a date, separates nothing."""
    held = {mark for mark in marks if mark in cell.replace(", ", "")}
    return bool(held) and (held != {","} or kind_of(cell.strip()) is Kind.TEXT)


def describe_separator(separator: str) -> str:
    names = {",": "comma", ";": "semicolon", "\t": "tab", SPACES: "spaces", NO_SEPARATOR: "none (one column)"}
    return names.get(separator, separator)


def _unquoted_lines(sample: str) -> list[str]:
    lines = [line for line in _QUOTED.sub("q", sample).split("\n")[:_MOST_LINES] if line.strip()]
    table = [line for line in lines if not line.startswith("#")]
    table = table if len(table) > 1 else lines
    # Prose above a table may be longer than the table. Its commas and its spaces would mislead.
    prose = [at for at, line in enumerate(table[: HEAD_ROWS // 2]) if _SENTENCE.fullmatch(line.strip())]
    rest = table[prose[-1] + 1 :] if prose else table
    return (rest if len(rest) > 3 and not any(map(_SENTENCE.fullmatch, rest[:HEAD_ROWS])) else table)[:_LINES]


def _commas_are_not_separators(lines: list[str]) -> bool:
    """Under a header without commas, they may be decimal commas or the punctuation of a column of text."""
    if "," in lines[0]:
        return False
    if all(_NUMBER_WITH_COMMAS.fullmatch(word) for line in lines for word in line.split() if "," in word):
        return True
    usual = Counter(line.count(",") for line in lines[1:]).most_common(1)[0][1]
    text = "".join(lines)
    return usual < 0.7 * (len(lines) - 1) and text.count(", ") * 2 > text.count(",")


def _has_spaced_columns(lines: list[str]) -> bool:
    """Not so for one column of sentences, nor for `1 234` or `31 Jan 2019` under a header of one word."""
    worded = [line for line in lines if not re.search(r"\d", line)]
    if len(lines[0].split()) == 1 and worded == lines[:1]:
        return False
    return usual_fields(lines)[0] * 10 >= len(lines) * 6 and len(worded) * 2 <= len(lines)


@dataclass(frozen=True)
class Records:
    content: bytes
    name: str
    separator: str
    remarks: list[str] = field(default_factory=list)  # what `spaced_rows` left out

    def head(self) -> tuple[list[Row], list[int]]:
        """The first rows as written, and the number of lines before each."""
        rows: list[Row] = []
        lines = [0]
        for row, read in islice(self._rows(), self.comments + HEAD_ROWS):
            require_shape(1, len(row), self.name)
            rows.append(row)
            lines.append(read)
            if len(rows) > self.comments + 20 and len(rows) * len(row) > _HEAD_CELLS:
                break
        return rows, lines

    @cached_property
    def comments(self) -> int:
        """The number of comment lines on top."""
        block = _COMMENTS.match(self.content, 0, SAMPLE_BYTES)
        return block[0].count(b"\n") if block else 0

    def frame(self, start: int, width: int) -> pl.DataFrame:
        """The rows from `start` on as columns of text, at least `width` of them."""
        records = (row for row, _ in islice(self._rows(), start, None))
        cells: list[pl.Series] = [pl.Series(dtype=pl.String)]
        lengths: list[int] = []
        while rows := list(islice(records, _BATCH_ROWS)):
            lengths += map(len, rows)
            width = max(width, *lengths[-len(rows) :])
            require_shape(len(lengths), width, self.name)
            cells.append(pl.Series([cell for row in rows for cell in row], dtype=pl.String))
        flat, sizes = pl.concat(cells, rechunk=True), pl.Series(lengths, dtype=pl.Int64)
        starts = sizes.cum_sum() - sizes
        return pl.DataFrame(
            {str(column): flat.gather((starts + column).set(sizes <= column, None)) for column in range(width)}
        )

    def _rows(self) -> Iterator[tuple[Row, int]]:
        """Each row, and how many lines have been read when it ends."""
        stream = self._lines()
        if self.separator == SPACES:
            self.remarks.clear()
            yield from zip(
                spaced_rows(stream, self.content[:SAMPLE_BYTES].decode(errors="ignore"), self.remarks), count(1)
            )
            return
        csv.field_size_limit(MOST_BYTES - 1)
        lines, copies = tee(stream)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        read = 0
        for row in reader:
            own_lines = list(islice(copies, reader.line_num - read))
            if len(own_lines) > 1 or (row and row[-1].endswith("\n")):
                self._require_closed_quotes(own_lines, read + 1)
            read = reader.line_num
            yield row, read

    def _lines(self) -> Iterator[str]:
        stream = io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8", newline="")
        while line := stream.readline(MOST_LINE_CHARACTERS + 1):
            if len(line) > MOST_LINE_CHARACTERS:
                raise InputError(
                    f"{self.name} has a line of over {MOST_LINE_CHARACTERS:,} characters, which is the limit."
                    f" A table has a line for each row, and at most {MOST_COLUMNS:,} columns."
                )
            yield line

    def _require_closed_quotes(self, lines: list[str], number: int) -> None:
        """A stray quotation mark at the start of a value would swallow the rows that follow."""
        try:
            next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"Line {number} of {self.name} has a quotation mark that is never closed: {quoted(lines[0].strip())}."
                " Close or remove it."
            ) from None
