"""Which columns of a table can teach a model anything."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foretell.notes import Note
from foretell.notes.tabular import column_unused, id_column_unused, strays_blanked
from foretell.table.names import words_of
from foretell.table.reading import Table
from foretell.table.reading.numbers import without_markers
from foretell.table.unreadable import AmbiguousColumn, UnreadableColumn

ID_WORDS = {"id", "idx", "index", "key", "row", "rownames", "no", "nr", "number", "serial", "uuid", "guid", "unnamed"}
ID_WORDS |= {"record", "rowid", "ид", "номер", "код", "nummer", "numero"}
# Names under which evenly spaced whole numbers are a measurement rather than a count of rows.
_MEASURE_WORDS = {"x", "t", "time", "step", "year", "month", "week", "day", "days", "hour", "age", "size", "dose"}
_LEAST_ROWS = 20
_MOST_STRAYS = 10
_CLOCK = r"(?i)^\s*(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?\s*$"


def as_meant(table: Table, column: str) -> pl.Series:
    """Numbers or dates that a stray word or two readings left as text would pass for categories; they are refused."""
    values, kind = table.frame.get_column(column), table.resembles(column)
    if values.dtype != pl.String or kind == "text":
        return values
    sample = values.gather_every(len(values) // 2000 + 1).drop_nulls()
    odd = sample.filter(sample.str.contains(r"\p{L}|\d[-/]\d" if kind == "number" else r"^\D*$"))
    if len(odd) > max(1, len(sample) // 20):
        return values
    if kind == "number":
        # Whole numbers beside a few such as 85123A are codes, and a few values repeated do well as categories.
        codes = odd.str.contains(r"\d").sum() > 1 and not sample.str.contains(r"\d[.,]\d").any()
        few = sample.n_unique() <= min(20, len(sample) / 2)
        return values if codes or few else table.numbers(column).alias(column)
    try:
        return table.times(column).alias(column)
    except UnreadableColumn as error:
        # With no word among them, these only look like dates: versions, ranges or telephone numbers.
        if len(odd) or isinstance(error, AmbiguousColumn):
            raise
        return values


def without_strays(table: Table, column: str, trained: bool = False) -> tuple[pl.Series, list[Note]]:
    """A column of numbers with its few stray words blanked, and a warning; any other column as it is.

    `trained` says that a model knows the column to hold numbers.
    """
    values = rest = table.frame.get_column(column)
    if values.dtype != pl.String or not (trained or (table.resembles(column) == "number" and not _has_codes(values))):
        return values, []
    for _ in range(_MOST_STRAYS + 1):
        try:
            numbers = replace(table, frame=rest.to_frame()).numbers(column).alias(column)
        except AmbiguousColumn:
            break
        except UnreadableColumn as error:
            rest = rest.set(rest == rest[error.position], None)
            continue
        strays = (rest.is_null() & values.is_not_null()).arg_true()
        # Among a few values, a common one such as "5 or more" makes them categories.
        rare = len(strays) <= max(1, len(values) // 50) or (len(strays) < len(values) / 2 and numbers.n_unique() > 20)
        if len(strays) and numbers.count() and (rare or trained):
            return numbers, [strays_blanked(column, len(strays), values[strays[0]], table.place(strays[0]))]
        break
    return values, []


def _has_codes(values: pl.Series) -> bool:
    """Whole numbers beside several such as 85123A."""
    sample = values.gather_every(len(values) // 20_000 + 1)
    return sample.str.contains(r"^\S*(\d\p{L}|\p{L}\d)\S*$").sum() > 1 and not sample.str.contains(r"\d[.,]\d").any()


def are_clocks(values: pl.Series) -> bool:
    """Times of day or lengths of time, such as 9:05 pm or 1:02:30, and more of them than would do as categories."""
    if values.dtype != pl.String:
        return False
    sample = values.drop_nulls().gather_every(values.count() // 2000 + 1)
    return sample.str.contains(_CLOCK).sum() > 0.95 * len(sample) and sample.n_unique() > 24


def read_clocks(table: Table, column: str) -> pl.Series:
    """As durations, which for times of day run from midnight."""
    values = table.frame.get_column(column)
    if values.dtype in (pl.Duration, pl.Time):
        return values.cast(pl.Duration("us"))
    texts = values.cast(pl.String)
    *numbers, half = texts.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, seconds = (each.cast(pl.Float64).to_numpy() for each in numbers)
    if np.isnan(hours).any() and len(
        odd := (without_markers(texts).is_not_null() & pl.Series(np.isnan(hours))).arg_true()
    ):
        problem = "which is not a time such as 9:05. Correct it, or leave the cell empty."
        raise UnreadableColumn(column, odd[0], texts[odd[0]], problem, table.place(odd[0]))
    if half.count():
        hours = np.where(half.is_null(), hours, hours % 12 + 12 * half.is_in(["p", "P"]).fill_null(False).to_numpy())
    micros = ((hours * 60 + minutes) * 60 + np.nan_to_num(seconds)) * 1e6
    return pl.Series(column, micros, nan_to_null=True).cast(pl.Duration("us"), strict=False)


def is_prose(series: pl.Series) -> bool:
    """Free text or a list of tags: several words to a cell, and too many different cells to be categories."""
    if series.dtype != pl.String:
        return False
    sample = series.drop_nulls().gather_every(series.count() // 2000 + 1)
    sample = sample.filter(sample != "")
    if len(sample) < _LEAST_ROWS / 2 or sample.n_unique() <= min(50, len(sample) / 2):
        return False
    words = sample.str.extract_all(
        r"[\p{Han}\p{Hiragana}\p{Thai}]{2}|(?:^|[\s,;|])\W*\p{L}[\w--[\p{Han}\p{Hiragana}\p{Thai}]]*"
    )
    words = words.explode().drop_nulls().str.strip_chars(" ,;|")
    # Cells of two words, such as "red shirt", count where the words repeat and the cells do not.
    short = len(words) > 1.5 * len(sample) and sample.n_unique() > max(len(sample) / 2, 2 * words.n_unique())
    return short or len(words) > 2 * len(sample)


def usable_columns(
    frame: pl.DataFrame, columns: Sequence[str], trusted: Collection[str] = ()
) -> tuple[list[str], list[Note]]:
    """Those of `columns` that vary and are `trusted` or not ids, and a note on each that was left out."""
    flaws = {column: _flaw(frame.get_column(column)) for column in columns}
    alone = list(flaws.values()).count(None) == 1
    used, notes = [], []
    for column, flaw in flaws.items():
        if flaw:
            notes.append(column_unused(column, flaw))
        elif column not in trusted and is_identifier(frame.get_column(column), alone):
            notes.append(id_column_unused(column))
        else:
            used.append(column)
    return used, notes


def is_identifier(series: pl.Series, alone: bool = False) -> bool:
    """Text that hardly ever repeats, or whole numbers that are named like an id or count the rows.

    A column that is `alone` in its table is taken for a row count only if its name says so.
    """
    known = series.drop_nulls()
    if known.dtype.is_float() and len(known) and (known == known.floor()).all():
        known = known.cast(pl.Int64, strict=False).drop_nulls()
    if known.is_empty() or not (known.dtype.is_integer() or known.dtype == pl.String):
        return False
    words = words_of(series.name)
    distinct = known.n_unique() / len(known)
    if known.dtype == pl.String:
        return distinct >= 0.95 and (len(known) >= _LEAST_ROWS or "id" in words)
    if words and words[-1] == "id":
        return distinct >= 0.9
    values = known.to_numpy()
    # Measurements this tightly packed would repeat.
    counts_rows = distinct == 1 and int(values.max()) - int(values.min()) < 2 * len(known)
    if not words or words[-1] in ID_WORDS:
        return counts_rows or (distinct == 1 and len(known) >= _LEAST_ROWS and bool(words) and words[-1] != "index")
    from_start = len(known) >= _LEAST_ROWS and 0 <= values.min() <= len(known) // 10
    return counts_rows and from_start and not alone and not _MEASURE_WORDS.intersection(words)


def _flaw(series: pl.Series) -> str | None:
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
        return "nested"
    if series.dtype.is_float():
        series = series.fill_nan(None)
    if series.null_count() == len(series):
        return "empty"
    return "constant" if series.n_unique() == 1 else None
