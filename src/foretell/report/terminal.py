"""A summary as terminal text. Only `Text` objects reach Rich, so nothing a user wrote is read as markup."""

import io
import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from foretell.report.blocks import Grid, Summary, lay_out
from foretell.words import printable

_MOST_ROWS, _MOST_WARNINGS = 40, 6
_TONES = {"good": "bold green", "caution": "bold yellow", "neutral": "bold"}


def print_summary(summary: Summary, console: Console, warnings: Sequence[str] = ()) -> None:
    console.print(_text(summary.title, "bold"))
    if summary.subtitle:
        console.print(_text(summary.subtitle, "dim"))
    console.print()
    lines = [_text(f"Warning: {warning}", "yellow") for warning in warnings[:_MOST_WARNINGS]]
    if len(warnings) > _MOST_WARNINGS:
        lines.append(_text(f"And {len(warnings) - _MOST_WARNINGS:,} more."))
    verdict = _text(summary.verdict)
    for line in [_text(summary.headline, "bold"), *lines, verdict] if summary.headline else [verdict, *lines]:
        console.print(line, width=min(console.width, 100))
    if summary.figures:
        figures = Table.grid(padding=(0, 2))
        for figure in summary.figures:
            figures.add_row(_text(figure.label), _text(figure.value, _TONES[figure.tone]), _text(figure.detail, "dim"))
        console.print()
        console.print(figures)
    for grid in summary.grids:
        console.print()
        print_grid(grid, console)


def print_grid(grid: Grid, console: Console) -> None:
    laid_out = lay_out(grid.frame, min(grid.limit, _MOST_ROWS), grid.percent, grid.labels)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header, numeric in zip(laid_out.headers, laid_out.numeric, strict=True):
        table.add_column(_text(header), justify="right" if numeric else "left", overflow="fold")
    for row in laid_out.rows:
        table.add_row(*map(_text, row), style="bold" if row[0] == grid.highlight else None)
    if grid.title:
        console.print(_text(grid.title, "bold"))
    console.print(table)
    if footer := f"{laid_out.left_out} {grid.caption}".strip():
        console.print(_text(footer, "dim"), width=min(console.width, 100))


def summary_text(summary: Summary, warnings: Sequence[str] = ()) -> str:
    """In characters that standard output can take: Windows gives a pipe or a file a code page such as cp1252."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    written = io.TextIOWrapper(io.BytesIO(), encoding, errors="replace")
    print_summary(summary, Console(file=written, width=100, color_system=None, force_jupyter=False), warnings)
    written.seek(0)
    return "\n".join(line.rstrip() for line in written.read().splitlines())


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
