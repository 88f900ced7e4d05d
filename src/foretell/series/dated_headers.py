"""Tables with a column for each date."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from foretell.errors import InputError
from foretell.series.time_columns import words_of
from foretell.table.dates import FOOTNOTE_MARK, parse_times
from foretell.table.reading import Table
from foretell.table.reading.spellings import SUMMARY
from foretell.table.unreadable import AmbiguousColumn


def dated_headers(table: Table, columns: Sequence[str], least: int = 3) -> tuple[tuple[str, ...], pl.Series] | None:
    """The columns that are named after times, and those times."""
    shapes = {name: "" if re.search(SUMMARY, name) else _shape(name) for name in columns}
    common = Counter(shape for shape in shapes.values() if "9" in shape).most_common(1)
    names = tuple(name for name in columns if common and shapes[name] == common[0][0])
    if len(names) < least:
        return None
    numbered = [
        re.fullmatch(r"(?i)(?:[dtvxy]|day|week|month|period|step|year|yr|fy)[ _]?(\d+)", name) for name in names
    ]
    headers = [match[1] for match in numbered if match] if all(numbered) and len(names) >= 2 * least else list(names)
    try:
        times = parse_times(pl.Series(headers), table.options.date_format)
    except AmbiguousColumn:
        raise
    except InputError:
        return None
    return None if times.has_nulls() else (names, times.alias(words_of(names[0])[0] if all(numbered) else "time"))


def _shape(header: str) -> str:
    """Alike for `Jan. 2019`, `May 2019` and `Jun. 2019 (p)`."""
    return re.sub(r"[^\W\d_]+\.?", "a", re.sub(r"\d+", "9", re.sub(FOOTNOTE_MARK, "", header.strip())))
