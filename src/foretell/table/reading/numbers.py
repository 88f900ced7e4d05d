"""Reading whole columns of text as numbers, under one convention."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from foretell.errors import option
from foretell.table.dates import month_number
from foretell.table.reading.cells import ACCOUNTING_ZERO, BOUND, CURRENCY, FLAG, MISSING_MARKERS, SCALE, SCALES
from foretell.table.unreadable import AmbiguousColumn, UnreadableColumn
from foretell.words import quoted

_CELL = (
    rf"^(?P<bound>{BOUND})?(?P<open>\()?\s*(?P<sign>[-+])?\s*(?P<before>{CURRENCY}|%)?\s*(?P<inner>[-(])?\s*"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9.])?|[.,][0-9]+)"
    rf"(?:(?P<exponent>[eE][-+]?[0-9]+)|(?P<gap> )?(?P<scale>{SCALE}))?\)?"
    rf"(?:\s*(?P<after>{CURRENCY}|%|‰|°[CF]?)|\s(?P<unit>\p{{L}}[\p{{L}}/]{{0,5}}))?(?P<close>[-)])?$"
)
_GROUPS = r"[1-9][0-9]{{0,2}}(?:[{0}][0-9]{{3}})+"
_INDIAN_GROUPS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WITH_MARK = {
    ".": rf"^(?:[0-9]*|{_GROUPS.format(',')}|{_GROUPS.format(chr(39) + ' ')}|{_INDIAN_GROUPS})(?:\.[0-9]*)?$",
    ",": rf"^(?:[0-9]*|{_GROUPS.format('.')}|{_GROUPS.format(chr(39) + ' ')})(?:,[0-9]+)?$",
}

# All that a column holds if its points, or commas, might stand between thousands.
_THREE_DECIMALS = r"^[-+]?(?:[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]+)$"


@dataclass(frozen=True)
class Convention:
    """What is known of a table's decimal mark: `stated` by the user, `shown` by its columns, or usual for its form."""

    stated: str | None = None
    shown: str | None = None
    separator: str | None = None
    quotes_numbers: bool = False

    def settle(self, digits: pl.Series) -> str | None:
        """The decimal mark of a column whose only marks stand before three digits, as in 1.234; None if in doubt."""
        points, commas = (int(digits.str.contains(mark, literal=True).sum()) for mark in ".,")
        if bool(points) == bool(commas):
            return None if points else "."
        # Where 765 stands beside 14.847, the mark appears just when the numbers reach a thousand.
        has_bare = 3 <= points + commas < digits.count()
        groups = has_bare and digits.str.extract("^-?([0-9]+)$").str.len_bytes().max() == 3
        return self._mark_beside_points(groups) if points else self._mark_beside_commas(groups)

    def _mark_beside_points(self, groups_thousands: bool) -> str | None:
        point_is_usual = self.separator != ";" and not self.quotes_numbers
        if self.shown == ",":
            # Between bare commas a program wrote 1.234, whatever a quoted "1,5" elsewhere may mean.
            return None if point_is_usual and self.separator in (",", None) else ","
        if self.shown == "." or self.separator is None:
            return "."
        return "." if point_is_usual and not groups_thousands else None

    def _mark_beside_commas(self, groups_thousands: bool) -> str | None:
        """Files have semicolons where the comma is the decimal mark, and commas where it is not."""
        if self.shown:
            return self.shown
        if self.separator == ";":
            return None if groups_thousands else ","
        return "." if groups_thousands or self.separator == "," else None


def without_markers(texts: pl.Series) -> pl.Series:
    """Null in place of `NA`, `-`, `#N/A` and the like."""
    marked = texts.str.strip_chars().str.to_lowercase().is_in(list(MISSING_MARKERS))
    return texts.set(marked, None) if marked.any() else texts


class WrittenNumbers:
    """A column of text, taken apart into signs, digits and units."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = without_markers(texts.str.replace(ACCOUNTING_ZERO, "0"))
        plain = self.texts.str.normalize("NFKC").str.strip_chars().str.replace_many(["−", "–", "’"], ["-", "-", "'"])
        self.flagged = plain.str.contains(f"(?:{FLAG})$")
        plain = plain.str.replace(f"(?:{FLAG})$", "") if self.flagged.any() else plain
        unbalanced = plain.str.contains("(", literal=True) != plain.str.contains(")", literal=True)
        digits = pl.when(~unbalanced).then("digits")
        # The same letter after a space in every cell is a unit, as in 293 K.
        is_unit = (pl.col("gap").count() == pl.col("digits").count()) & (pl.col("scale").drop_nulls().n_unique() == 1)
        self.parts = (
            plain.str.extract_groups(_CELL)
            .struct.unnest()
            .select(
                "digits",
                "exponent",
                "bound",
                scale=pl.when(~is_unit).then("scale"),
                negative=(pl.col("sign") == "-").fill_null(False)
                | pl.any_horizontal(pl.col("open", "inner", "close").is_not_null()),
                symbol=pl.coalesce(pl.when(is_unit).then("scale"), "before", "after", "unit"),
                has_unit=pl.col("unit").is_not_null(),
                **{mark: digits.str.contains(pattern).fill_null(False) for mark, pattern in _WITH_MARK.items()},
            )
        )
        self.present = self.texts.is_not_null()

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks under which every cell is a number."""
        return [mark for mark in _WITH_MARK if not (self.present & ~self.parts[mark]).any()]

    @cached_property
    def symbol(self) -> str | None:
        return self.parts["symbol"].drop_nulls().first()  # type: ignore[return-value]

    def read(self, convention: Convention) -> pl.Series:
        """Int64 if every number is written whole and fits, else Float64."""
        self._require_numbers(convention.stated)
        mark = convention.stated or (self.marks[0] if len(self.marks) == 1 else self._settle(convention))
        digits = pl.col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        sign = pl.when("negative").then(pl.lit("-")).otherwise(pl.lit(""))
        power = pl.col("scale").replace_strict({scale: f"e{power}" for scale, power in SCALES.items()}, default="")
        plain = self.parts.select(sign + digits + pl.coalesce("exponent", power, pl.lit(""))).to_series()
        whole = plain.cast(pl.Int64, strict=False)
        numbers = whole if whole.count() == plain.count() else plain.cast(pl.Float64)
        # A value below a limit of detection or of rounding is by custom taken as half that limit.
        if (below := (self.parts["bound"].is_in(["<", "<=", "≤"]) & (numbers > 0)).fill_null(False)).any():
            numbers = (numbers / 2).zip_with(below, numbers.cast(pl.Float64))
        return numbers.alias(self.texts.name)

    def marked(self) -> list[pl.Series]:
        """The cells with a scale, those with a limit, and those with a flag."""
        kinds = (self.parts["scale"].is_not_null(), self.parts["bound"].is_not_null(), self.flagged)
        return [self.texts.filter(rows) for rows in kinds]

    def _require_numbers(self, stated: str | None) -> None:
        self._refuse(
            self.present & ~self.parts["."] & ~self.parts[","],
            "which is not a number. Correct it, or leave the cell empty if the value is unknown."
            f" A mark for unknown values can be named in {option('missing_values')}.",
        )
        units = self.parts["has_unit"]
        if units.sum() * 2 <= self.present.sum() or month_number(self.symbol or ""):
            self._refuse(units, "which is not a plain number like the others. Remove the word.")
        if self.symbol is not None:
            self._refuse(
                self.parts["symbol"] != self.symbol,
                f"while other rows are in {quoted(self.symbol)}. Convert them to one unit.",
            )
        if stated:
            self._refuse(self.present & ~self.parts[stated], f"which is not a number with {option('decimal', stated)}.")
        elif not self.marks:
            usual = max(_WITH_MARK, key=lambda mark: self.parts[mark].sum())
            self._refuse(
                self.present & ~self.parts[usual],
                f"while other rows have {usual!r} as their decimal mark. Write all the numbers in one way.",
            )

    def _refuse(self, wrong: pl.Series, problem: str, kind: type[UnreadableColumn] = UnreadableColumn) -> None:
        if wrong.any():
            position = wrong.arg_true()[0]
            raise kind(self.texts.name, position, self.texts[position], problem)

    def _settle(self, convention: Convention) -> str:
        mark = convention.settle(self.parts["digits"])
        if mark is None:
            either = " or ".join(option("decimal", mark) for mark in _WITH_MARK)
            problem = f"which has either decimals or a mark between thousands. Give {either}."
            self._refuse(self.parts["digits"].str.contains("[.,]"), problem, AmbiguousColumn)
        return mark or "."


@dataclass(frozen=True)
class PlainNumbers:
    values: pl.Series
    mark: str | None = None  # the decimal mark that the values were read with, if they have one
    is_certain: bool = True


def plain_numbers(columns: list[pl.Series], decimal: str | None) -> dict[str, PlainNumbers]:
    """Those of `columns` that hold only digits, signs, one decimal mark and missing markers.

    They are converted together: a table may have thousands, and taking each apart costs far more.
    """
    found: dict[str, PlainNumbers] = {}
    texts = _frame_without_markers(pl.DataFrame(columns))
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
    """The columns whose numbers are names: 007, whole numbers too long to be held exactly, and labels."""
    texts = pl.DataFrame(columns)
    padded = _by_column(texts, pl.all().str.contains("^0[0-9]+$").any())
    lengths = _by_column(texts, (pl.all().str.len_bytes() > 18).any())
    marked = _by_column(texts, pl.all().str.contains("^[<>≤≥]|[0-9][KMB]$").any())
    return {
        column.name
        for column in columns
        if padded[column.name]
        or (lengths[column.name] and _overflows(column))
        or (marked[column.name] and _are_labels(column))
    }


def _are_labels(texts: pl.Series) -> bool:
    """Classes such as `<=50K` and `>50K`, or seats, screens and terms such as 12B, 4K and 3M."""
    texts = without_markers(texts).drop_nulls()
    scaled = texts.filter(texts.str.contains(f"[0-9](?:{SCALE})$"))
    are_short = len(scaled) > 0 and scaled.str.contains("^(?:[0-9]{1,2}[KM]|[0-9]+B)$").all()
    return are_short or texts.str.contains(f"^(?:{BOUND})").all()


def _overflows(texts: pl.Series) -> bool:
    return texts.str.contains("^[0-9]+$").all() and texts.cast(pl.Int64, strict=False).count() < texts.count()


def _frame_without_markers(texts: pl.DataFrame) -> pl.DataFrame:
    # Lower-casing every cell is slow, so the columns with nothing but numbers are spared it.
    has_words = _by_column(texts, (~pl.all().str.contains("^-?[0-9]")).any())
    worded = pl.col([name for name in texts.columns if has_words[name]])
    return texts.with_columns(pl.when(~worded.str.to_lowercase().is_in(list(MISSING_MARKERS))).then(worded))


def _convertible(texts: pl.DataFrame, conversion: pl.Expr) -> list[pl.Series]:
    converted = texts.select(conversion)
    return [numbers for numbers, text in zip(converted, texts, strict=True) if numbers.count() == text.count() > 0]


def _by_column(texts: pl.DataFrame, question: pl.Expr) -> dict[str, bool]:
    return texts.select(question).row(0, named=True) if texts.width else {}
