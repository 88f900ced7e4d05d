"""Several tables in one file: one under another, or years, quarters and months in one column."""

from dataclasses import dataclass, replace

import polars as pl

from foretell.errors import InputError, subject
from foretell.notes import Note
from foretell.notes import table as told
from foretell.table.dates.days import day_readings
from foretell.table.reading.cells import Kind, Row, filled, kind_of, tidy
from foretell.table.reading.header import HEAD_ROWS, Header, Profile, find_header, is_table
from foretell.table.reading.options import ReadOptions
from foretell.table.reading.table import Table
from foretell.table.repeats import find_repeats
from foretell.words import counted

_MOST_BLOCKS = 200  # past it, empty rows set groups apart, not tables
_MOST_FORMS = 60
_PERIODS = {"year": "years", "split year": "years", "half": "half-years", "quarter": "quarters"}
_PERIODS |= dict.fromkeys(("ym", "my", "named month"), "months")


@dataclass(frozen=True)
class RowSpan:
    """One of a file's tables. `header` and `end` count rows from the top of the file."""

    header: Header
    end: int
    first_cell: str

    def rows(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Without the columns that only the file's wider tables have."""
        rows = cells[self.header.start : self.end]
        return rows[:, : max(len(self.header.kinds), *(at + 1 for at, column in enumerate(rows) if column.count()))]


def choose_table(sizes: list[int], labels: list[Row], name: str, options: ReadOptions, notes: list[Note]) -> int:
    """The position of the table asked for, or else of the longest."""
    tables = [
        f"{', '.join(filled(names)[:3])} ({counted(size, 'row')})" for size, names in zip(sizes, labels, strict=True)
    ]
    number = _number(options, len(sizes))
    if number is not None and number > len(sizes):
        raise InputError(
            f"{subject('table')} is {number}, and {name} holds {counted(len(sizes), 'table')}. Give a number from:"
            f" {told.numbered(tables)}."
        )
    position = sizes.index(max(sizes)) if number is None else number - 1
    if number is None and len(sizes) > 1:
        notes.append(told.table_chosen(position + 1, tables))
    return position


def _number(options: ReadOptions, count: int) -> int | None:
    earlier = options.first.table
    return options.table or (earlier if earlier and earlier <= count else None)


def choose_span(spans: list[RowSpan], name: str, options: ReadOptions) -> RowSpan:
    notes: list[Note] = []
    sizes, labels = [span.end - span.header.start for span in spans], [span.header.labels or [] for span in spans]
    span = spans[choose_table(sizes, labels, name, options, notes)]
    return replace(span, header=replace(span.header, notes=[*notes, *span.header.notes]))


def find_tables(cells: pl.DataFrame, options: ReadOptions) -> list[RowSpan]:
    """`cells` is a whole file as text. A new table follows an empty row or a comment, and has a header of its own."""
    if cells.width < 2 or not cells.height:
        return []
    is_empty = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
    is_comment = pl.first().str.contains(r"^#(?:[ #-]|$)").fill_null(False) & ~pl.first().str.starts_with("# of ")
    is_comment &= ~pl.nth(1).str.contains(r"^\s*-?[0-9.,]+$").fill_null(False)
    gaps = cells.select(is_empty | is_comment).to_series().rle().struct.unnest()
    blocks = gaps.with_columns(end=pl.col("len").cum_sum()).filter(~pl.col("value"), pl.col("len") > 2)
    spans: list[RowSpan] = []
    for length, _, end in blocks.rows() if 1 < blocks.height <= _MOST_BLOCKS else ():
        top = end - length
        rows = _rows(cells[top : min(end, top + HEAD_ROWS)])
        header = find_header(rows, options.marks)
        span = RowSpan(replace(header, start=top + header.start), end, rows[min(header.start, len(rows) - 1)][0])
        if is_table(rows, header, least=2) and (not spans or _opens_table(span, spans[-1], cells)):
            spans.append(span)
        elif spans:
            spans[-1] = replace(spans[-1], end=end)
    return spans


def _rows(cells: pl.DataFrame) -> list[Row]:
    width = max(
        (at + 1 for at, column in enumerate(cells) if column.str.strip_chars().replace("", None).count()), default=1
    )
    return [[tidy(cell).removesuffix(" 00:00:00") for cell in row] for row in cells[:, :width].rows()]


def _opens_table(span: RowSpan, earlier: RowSpan, cells: pl.DataFrame) -> bool:
    labels, profile = span.header.labels, Profile(span.header.kinds)
    if labels is None or not profile.typed or not profile.names_columns(labels):
        return False
    if labels != earlier.header.labels:
        return True
    # The same header again opens a new page, unless it has a title and the times start again or change their step.
    titles = [row for row in _rows(cells[earlier.end : span.header.start - 1]) if any(row)]
    first, before = span.first_cell, earlier.first_cell
    return bool(titles) and (first == before or _period(first) != _period(before))


def _period(cell: str) -> str | None:
    is_compact_month = len(cell) == 6 and cell.isdecimal()
    readings = day_readings(f"{cell[:4]}-{cell[4:]}" if is_compact_month else cell.rstrip("*"))
    return next((_PERIODS.get(reading) for reading in readings), None)


def keep_one_period(grid: Table, name: str, options: ReadOptions) -> None:
    """Years, quarters and months in one column are as many tables. Unless one is asked for, the finest is kept."""
    for column in grid.frame[:, :3]:
        periods = _mixed_periods(column)
        if len(kinds := list(dict.fromkeys(periods.values()))) > 1:
            each = column.str.replace_all("[0-9]", "9").replace_strict(periods, default=None)
            sizes = [int((each == kind).sum()) for kind in kinds]
            finest = max(kinds, key=list(_PERIODS.values()).index)
            if sizes[kinds.index(finest)] > 2:
                number = _number(options, len(kinds))
                kept = kinds[choose_table(sizes, [[kind] for kind in kinds], name, options, [])] if number else finest
                if number is None:
                    grid.notes.append(told.finest_periods_kept(column.name, kept, kinds))
                wanted = (each == kept).fill_null(True)
                grid.frame, grid.rows = grid.frame.filter(wanted), grid.rows.filter(wanted)
                return
    choose_table([grid.frame.height], [grid.frame.columns], name, options, [])


def _mixed_periods(column: pl.Series) -> dict[str, str]:
    """The period of each form, such as `9999 Q9`, in a column that holds nothing but periods."""
    first = column.head(100).drop_nulls().first()
    if not isinstance(first, str) or not _period(first):
        return {}
    texts = find_repeats(column.to_frame()).rows.to_series().drop_nulls().unique(maintain_order=True)
    examples = texts.filter(texts.str.replace_all("[0-9]", "9").is_first_distinct())
    if len(examples) > _MOST_FORMS or not any(kind_of(example) is Kind.DATE for example in examples):
        return {}
    forms = examples.str.replace_all("[0-9]", "9")
    periods = {form: period for form, example in zip(forms, examples, strict=True) if (period := _period(example))}
    return periods if len(periods) == len(forms) else {}
