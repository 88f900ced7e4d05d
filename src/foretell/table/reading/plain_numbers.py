"""Columns of bare numbers, converted together. A table may have thousands, and taking each apart costs far more."""

from dataclasses import dataclass

import polars as pl

from foretell.table.reading.spellings import MISSING_MARKERS

# All that a column holds if its points, or commas, might stand between thousands.
_THREE_DECIMALS = r"^[-+]?(?:[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]+)$"


@dataclass(frozen=True)
class PlainNumbers:
    values: pl.Series
    mark: str | None = None  # the decimal mark that the values were read with, if they have one
    is_certain: bool = True


def plain_numbers(columns: list[pl.Series], decimal: str | None) -> dict[str, PlainNumbers]:
    """Those of `columns` that hold only digits, signs, one decimal mark and missing markers."""
    found: dict[str, PlainNumbers] = {}
    texts = _without_markers(pl.DataFrame(columns))
    for numbers in _convertible(texts, pl.all().cast(pl.Int64, strict=False)):
        found[numbers.name] = PlainNumbers(numbers)
    for mark in [decimal] if decimal else [".", ","]:
        rest = pl.DataFrame([column for column in texts if column.name not in found])
        # With the marks swapped, a column that has both fails to convert.
        pointed = pl.all() if mark == "." else pl.all().str.replace_many([",", "."], [".", ","])
        converted = _convertible(rest, pointed.cast(pl.Float64, strict=False))
        doubts = _by_column(rest, pl.all().str.contains(_THREE_DECIMALS).all())
        for numbers in converted:
            found[numbers.name] = PlainNumbers(numbers, mark, bool(decimal) or not doubts[numbers.name])
    return found


def codes_among(columns: list[pl.Series]) -> set[str]:
    """The columns with values like 007, or of whole numbers too long to be held exactly. Such numbers are names."""
    texts = pl.DataFrame(columns)
    padded = _by_column(texts, pl.all().str.contains("^0[0-9]+$").any())
    lengths = _by_column(texts, (pl.all().str.len_bytes() > 18).any())
    return {column.name for column in columns if padded[column.name] or (lengths[column.name] and _overflows(column))}


def _overflows(texts: pl.Series) -> bool:
    return texts.str.contains("^[0-9]+$").all() and texts.cast(pl.Int64, strict=False).count() < texts.count()


def _without_markers(texts: pl.DataFrame) -> pl.DataFrame:
    # Lower-casing every cell is slow, so the columns with nothing but numbers are spared it.
    has_words = _by_column(texts, (~pl.all().str.contains("^-?[0-9]")).any())
    worded = pl.col([name for name in texts.columns if has_words[name]])
    return texts.with_columns(pl.when(~worded.str.to_lowercase().is_in(list(MISSING_MARKERS))).then(worded))


def _convertible(texts: pl.DataFrame, conversion: pl.Expr) -> list[pl.Series]:
    converted = texts.select(conversion)
    return [numbers for numbers, text in zip(converted, texts, strict=True) if numbers.count() == text.count() > 0]


def _by_column(texts: pl.DataFrame, question: pl.Expr) -> dict[str, bool]:
    return texts.select(question).row(0, named=True) if texts.width else {}
