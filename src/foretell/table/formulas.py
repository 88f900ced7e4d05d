"""The apostrophe that stops a spreadsheet from running a CSV's text as a formula, put on and taken off."""

import polars as pl

# Text that has apostrophes of its own in front gets one more, so that taking one off always restores it.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_HARMLESS = r"^(?:-|[+-]\d+(?:\.\d+)?)$"


def guard_formulas(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(f"^{_FORMULA}") & ~texts.str.contains(_HARMLESS)
    return ("'" + texts).zip_with(risky, texts).alias(texts.name) if risky.any() else texts


def unguard_formulas(texts: pl.Series) -> pl.Series:
    return texts.str.replace(f"^'({_FORMULA})", "$1") if texts.str.starts_with("'").any() else texts
