"""What a report is made of. All text is plain: whatever shows it does the escaping."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import polars as pl

from foretell.words import cells, printable

Tone: TypeAlias = Literal["good", "caution", "neutral"]

_MOST_COLUMNS = 40
MOST_LISTED = 20_000


@dataclass(frozen=True)
class Figure:
    """One headline number, such as Figure("Typical error", "4.2%", "about 18 passengers")."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = "neutral"
    facts: Mapping[str, float] = field(default_factory=dict)  # unrounded, for programs; `number` is the value's


@dataclass(frozen=True)
class Prose:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True, eq=False)
class Grid:
    """A table. Numbers are formatted a column at a time; rows past `limit` are counted and left out."""

    frame: pl.DataFrame
    title: str = ""
    caption: str = ""
    percent: Sequence[str] = ()  # columns of shares, shown as percentages
    highlight: str | None = None  # stress the row whose first cell is this
    limit: int = 100
    download: str = ""  # the name under which the page offers every row, as CSV
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column, what to show for its first cells


@dataclass(frozen=True, eq=False)
class Chart:
    """A Plotly figure as plain data. Build it with `charts.chart`."""

    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Beside:
    """Blocks two to a row on a wide screen, and one below another on a narrow one."""

    blocks: Sequence["Block"]


@dataclass(frozen=True, eq=False)
class Drawings:
    """Series as bare numbers, which the page draws on demand. `drawSeries` in page.js says what a pack holds."""

    charts: Sequence[Chart]  # how to draw them: each has a line for the history, a band and a line for the forecast
    packs: Callable[[], Iterator[tuple[list[int], Any]]]  # some row numbers and their pack; the most wanted first


@dataclass(frozen=True, eq=False)
class Listing:
    """A list to search, sort and download. Choosing a row shows its `details`, which are keyed by row number.

    The page keeps as many rows and details as its size allows, in the order given, and says how many that is.
    """

    frame: pl.DataFrame
    noun: str = "rows"  # what the rows are, in the plural
    details: Mapping[int, Sequence["Block"]] = field(default_factory=dict)
    percent: Sequence[str] = ()
    drawings: Drawings | None = None  # in place of `details`, for rows by the thousand


Block: TypeAlias = Prose | Bullets | Grid | Chart | Beside | Listing


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    lead: str = ""  # a sentence or two on how to read the section


@dataclass(frozen=True)
class Summary:
    """The top of a report, and all that a terminal or a notebook shows. It should be quick to build."""

    title: str
    verdict: str
    figures: Sequence[Figure] = ()
    grids: Sequence[Grid] = ()  # for the terminal and the notebook only: a report has its sections instead
    subtitle: str = ""
    headline: str = ""  # the answer itself, where the verdict only says how far to trust it
    made: str = ""  # when, in ISO 8601


def charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Chart):
            yield block
        elif isinstance(block, Beside):
            yield from charts_in(block.blocks)


@dataclass(frozen=True)
class TextTable:
    """A frame as rows of text, for the page and the terminal alike."""

    headers: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    left_out: str  # says what did not fit; empty if everything did


def lay_out(
    frame: pl.DataFrame, limit: int, percent: Sequence[str] = (), labels: Mapping[str, Sequence[str]] = {}
) -> TextTable:
    columns = frame.head(limit).get_columns()[:_MOST_COLUMNS]
    parts = [(limit, frame.height, "rows"), (_MOST_COLUMNS, frame.width, "columns")]
    cut = " and ".join(f"{shown:,} of {total:,} {noun}" for shown, total, noun in parts if total > shown)
    return TextTable(
        headers=[printable(column.name, 80) for column in columns],
        numeric=[column.dtype.is_numeric() for column in columns],
        rows=list(
            zip(
                *(labels.get(column.name, [])[:limit] or cells(column, column.name in percent) for column in columns),
                strict=True,
            )
        ),
        left_out=f"The first {cut}." if cut else "",
    )
