"""What each column holds, the values in it that are probably mistakes, and which columns move together."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, sample_rows
from foretell.kernels.threads import serial_blas
from foretell.series.cleaning.suspects import find_codes
from foretell.series.layout.rows import LongRows
from foretell.table.names import other_spellings
from foretell.table.reading import Table
from foretell.table.unreadable import AmbiguousColumn, UnreadableColumn
from foretell.words import quoted

_MOST_SUSPECTS = 5
_MOST_LABELS = 10_000
MOST_COLUMNS = 200
MOST_ROWS = 50_000
_LEAST_ROWS = 5


@dataclass(frozen=True)
class Suspect:
    value: str
    count: int
    position: int  # of the first
    reason: str


@dataclass(eq=False)
class ColumnProfile:
    values: pl.Series
    kind: str
    usable: Floats | None = None  # a column of numbers, with NaN for its gaps and for codes such as -9999
    suspects: list[Suspect] = field(default_factory=list)
    problem: str | None = None  # what a job that used the column would be refused with

    @property
    def name(self) -> str:
        return self.values.name


def profile_column(table: Table, values: pl.Series) -> ColumnProfile:
    if values.null_count() == len(values):
        return ColumnProfile(values, "empty")
    if values.dtype.is_numeric():
        return _numbers(values)
    if values.dtype == pl.String:
        return _text(table, values)
    if isinstance(values.dtype, pl.Datetime):
        return ColumnProfile(values, f"date and time ({zone})" if (zone := values.dtype.time_zone) else "date and time")
    kinds = {pl.Date: "date", pl.Boolean: "true or false", pl.Time: "time of day", pl.Duration: "duration"}
    return ColumnProfile(values, kinds.get(values.dtype.base_type(), "other"))


def _numbers(values: pl.Series) -> ColumnProfile:
    written = values.cast(pl.Float64).to_numpy()
    at_one_time = np.zeros(len(written), dtype=np.int64)
    one_series = LongRows(pl.DataFrame(), at_one_time, pl.Series(at_one_time), [written])
    codes = find_codes(written, one_series, None)
    infinities = np.flatnonzero(np.isinf(written))
    usable = written.copy()
    usable[infinities] = np.nan
    usable[codes] = np.nan
    suspects = _grouped(written, codes, "looks like a code for a missing reading")
    suspects += _grouped(written, infinities, "is not a finite number")
    suspects += _grouped(written, _far_out(usable), "lies far from all the other values")
    return ColumnProfile(values, "whole number" if values.dtype.is_integer() else "number", usable, suspects)


def _far_out(numbers: Floats) -> Integers:
    """The rows of a rare greatest or least value that stands far from the rest. A column has no order to judge by."""
    top, bottom = np.fmax.reduce(numbers), np.fmin.reduce(numbers)
    inner = numbers[(numbers > bottom) & (numbers < top)]
    if len(numbers) < 12 or not len(inner) or (low := inner.min()) == (high := inner.max()):
        return np.zeros(0, dtype=np.int64)
    too_high = top - high > 4 * (high - low) and (bottom != 0 or top > 20 * high)  # lumpy demand has large orders
    near_zero = 0 <= bottom < low / 50 and low > high / 10 and (bottom > 0 or low > 20)
    too_low = low - bottom > 4 * (high - low) or near_zero
    rows = np.flatnonzero((too_high & (numbers == top)) | (too_low & (numbers == bottom)))
    return rows if len(rows) <= max(2, len(numbers) // 100) else rows[:0]


def _grouped(numbers: Floats, positions: Integers, reason: str) -> list[Suspect]:
    values, firsts, counts = np.unique(numbers[positions], return_index=True, return_counts=True)
    return [
        Suspect(f"{value:.10g}", int(count), int(positions[first]), reason)
        for value, first, count in zip(values[:_MOST_SUSPECTS], firsts, counts, strict=False)
    ]


def _text(table: Table, values: pl.Series) -> ColumnProfile:
    meant = table.resembles(values.name)
    if meant == "text":
        return ColumnProfile(values, "text", suspects=_misspelt(values))
    try:
        (table.numbers if meant == "number" else table.times)(values.name)
    except UnreadableColumn as error:
        ambiguous = isinstance(error, AmbiguousColumn)
        reason = "can be read in two ways" if ambiguous else f"cannot be read like the other {meant}s"
        suspect = Suspect(str(error.value), int((values == error.value).sum()), error.position, reason)
        return ColumnProfile(
            values, f"{meant}, {'ambiguous' if ambiguous else 'unreadable'}", None, [suspect], str(error)
        )
    return ColumnProfile(values, f"{meant} as text")


def _misspelt(values: pl.Series) -> list[Suspect]:
    """`NORTH` and `North.` beside `North` would each be a series or a category of their own."""
    if values.n_unique() > _MOST_LABELS:
        return []
    return [
        Suspect(text, count, position, f"may be another spelling of {quoted(usual)}")
        for text, count, position, usual in other_spellings(values).head(_MOST_SUSPECTS).rows()
    ]


@dataclass(frozen=True, eq=False)
class Correlations:
    names: list[str]
    matrix: Floats  # [columns, columns]; NaN where a pair has too few rows, or one of it does not vary

    def pairs(self) -> pl.DataFrame:
        """Each pair once, the strongest first."""
        first, second = np.triu_indices(len(self.names), 1)
        names = pl.Series(self.names, dtype=pl.String)
        pairs = {"column": names[first], "other": names[second], "correlation": self.matrix[first, second]}
        return pl.DataFrame(pairs).drop_nans().sort(pl.col("correlation").abs(), descending=True, maintain_order=True)


def correlate(profiles: list[ColumnProfile]) -> Correlations:
    """Pearson's correlation of each pair, over the rows where both have a usable value."""
    usable = {profile.name: profile.usable for profile in profiles[:MOST_COLUMNS] if profile.usable is not None}
    if len(usable) < 2:
        return Correlations([], np.zeros((0, 0)))
    rows = sample_rows(len(profiles[0].values), MOST_ROWS, 0)
    values = np.column_stack([column[rows] for column in usable.values()])
    known = np.isfinite(values).astype(float)
    with serial_blas(), np.errstate(all="ignore"):
        values = _standardised(values, known)
        counts, sums = known.T @ known, values.T @ known
        products = values.T @ values - sums * sums.T / counts
        squares = (values**2).T @ known - sums**2 / counts
        matrix = np.clip(products / np.sqrt(squares * squares.T), -1, 1).round(12)
    matrix[(counts < _LEAST_ROWS) | ~(squares > 1e-12) | ~(squares.T > 1e-12)] = np.nan
    return Correlations(list(usable), matrix)


def _standardised(values: Floats, known: Floats) -> Floats:
    """Within -1 and 1 about the median, and 0 where unknown, so that the sums of squares keep their digits."""
    middles = pl.DataFrame(values, orient="row", nan_to_null=True).median().to_numpy()
    centred = np.where(known > 0, values - middles, 0)
    return np.nan_to_num(centred / np.abs(centred).max(axis=0))
