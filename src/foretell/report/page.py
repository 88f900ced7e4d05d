"""A report as one HTML file that needs nothing else to open."""

import base64
import gzip
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from foretell import __version__
from foretell.notes import Note, warnings_among
from foretell.report.blocks import (
    MOST_LISTED,
    Block,
    Bullets,
    Grid,
    Listing,
    Prose,
    Section,
    Summary,
    TextTable,
    lay_out,
)
from foretell.table.writing import write_table
from foretell.words import printable

_TEMPLATES = Path(__file__).parent / "templates"

# With Plotly's 5 MB, these keep any report under 15 MB.
_SECTION_BYTES = 9_000_000
_LISTED_BYTES = 2_000_000
_DETAIL_BYTES = 3_500_000
_DOWNLOAD_BYTES, _DOWNLOAD_CELLS = 1_500_000, 1_000_000
_MOST_NOTES, _MOST_WARNINGS = 100, 6


def render_page(summary: Summary, sections: Sequence[Section], notes: Sequence[Note]) -> bytes:
    room = _SECTION_BYTES
    rendered = []
    for section in sections:
        body = _render_blocks(section.blocks)
        if len(body.encode()) > room:
            body = _render_blocks([Prose("This section is left out, to keep the report small enough to send.")])
        room -= len(body.encode())
        rendered.append((section, body))
    if notes:
        section = Section("Notes", [Bullets(_first_notes(notes))], "What was inferred, filled in or left out.")
        rendered.append((section, _render_blocks(section.blocks)))
    page = _environment().get_template("page.html")
    return page.render(
        summary=summary,
        warnings=_first_notes(warnings_among(notes), _MOST_WARNINGS),
        sections=rendered,
        version=__version__,
        made=datetime.fromisoformat(summary.made) if summary.made else None,
        today=datetime.now(),
        style=Markup((_TEMPLATES / "page.css").read_text("utf-8")),
        script=Markup((_TEMPLATES / "page.js").read_text("utf-8")),
        plotly=Markup(_plotly_source()),
    ).encode()


def render_card(summary: Summary, notes: Sequence[Note]) -> str:
    """The summary alone, with no script, for a notebook."""
    card, warnings = _environment().get_template("card.html"), _first_notes(warnings_among(notes), _MOST_WARNINGS)
    return card.render(summary=summary, warnings=warnings, notes=_first_notes(notes))


def _first_notes(notes: Sequence[str], most: int = _MOST_NOTES) -> list[str]:
    extra = len(notes) - most
    return [*notes[:most], *([f"And {extra:,} more."] if extra > 0 else [])]


def _render_blocks(blocks: Sequence[Block]) -> Markup:
    render: Callable[..., Markup] = vars(_environment().get_template("blocks.html").module)["render"]
    return render(blocks)


def _fit_listing(listing: Listing) -> tuple[TextTable, dict[int, Markup], list[tuple[list[int], str]]]:
    """The rows that fit the page, their details by row number, and their packs of drawings."""
    table = lay_out(listing.frame, MOST_LISTED, listing.percent)
    rows = table.rows
    while len(_environment().call_filter("tojson", rows).encode()) > _LISTED_BYTES:
        rows = rows[: len(rows) * 3 // 4]
    details, room = {}, _DETAIL_BYTES
    for row in listing.details:
        if row < len(rows):
            body = _render_blocks(listing.details[row])
            room -= len(body.encode())
            if room < 0:
                break
            details[row] = body
    packs = []
    for numbers, pack in listing.drawings.packs() if listing.drawings else ():
        packed = _packed(json.dumps(pack, separators=(",", ":")).encode())
        room -= len(packed) + 6 * len(numbers)
        if room < 0:
            break
        packs.append((numbers, packed))
    return replace(table, rows=rows), details, packs


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 4, mtime=0)).decode()


def _packed_csv(frame: pl.DataFrame) -> str:
    """Empty if it is too large for the page. Where that makes it fit, numbers keep only seven digits."""
    if frame.height * frame.width <= _DOWNLOAD_CELLS:
        for table in (frame, frame.with_columns(pl.selectors.float().round_sig_figs(7))):
            write_table(table, stream := io.BytesIO())
            if len(packed := _packed(stream.getvalue())) <= _DOWNLOAD_BYTES:
                return packed
    return ""


def _plotly_source() -> str:
    """Read from Plotly's folder without importing Plotly, which takes longer than the rest of the report."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("Reports need Plotly, which is not installed.", name="plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {"lay_out": lay_out, "fit_listing": _fit_listing, "kind": lambda block: type(block).__name__}
    environment.globals |= {"packed_csv": _packed_csv, "Grid": Grid}
    return environment
