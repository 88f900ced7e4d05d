"""A frame as rows of text, for the page and the terminal alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from foretell.words import cells, printable

_MOST_COLUMNS = 40


@dataclass(frozen=True)
class TextTable:
    headers: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    left_out: str  # says what did not fit; empty if everything did


def lay_out(frame: pl.DataFrame, limit: int, percent: Sequence[str] = ()) -> TextTable:
    columns = frame.head(limit).get_columns()[:_MOST_COLUMNS]
    parts = [(limit, frame.height, "rows"), (_MOST_COLUMNS, frame.width, "columns")]
    cut = " and ".join(f"{shown:,} of {total:,} {noun}" for shown, total, noun in parts if total > shown)
    return TextTable(
        headers=[printable(column.name, 80) for column in columns],
        numeric=[column.dtype.is_numeric() for column in columns],
        rows=list(zip(*(cells(column, column.name in percent) for column in columns), strict=True)),
        left_out=f"The first {cut}." if cut else "",
    )
