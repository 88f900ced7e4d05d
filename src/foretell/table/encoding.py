"""Mixed columns as a matrix of numbers, by rules learned from the training rows alone.

    encoder = Encoder.fit(training_frame)
    plain = encoder.plain(frame)          # for trees: own units, category codes, NaN for blanks; see `features`
    dense = encoder.standardise(plain)    # for distances and slopes: no NaN, one-hot; see `dense_features`

New rows first go through `read_table(data, text_columns=encoder.text_columns)` and `encoder.select(table)`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError
from foretell.notes import Note
from foretell.notes.tabular import new_category
from foretell.words import listing

if TYPE_CHECKING:
    from foretell.table.reading import Table

_MOST_LEVELS = 20_000
_MOST_INDICATORS = 50
_DAY = 86_400_000_000
_CYCLES = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(f"{hour:02}:00" for hour in range(24)),
}


@dataclass(frozen=True)
class Feature:
    """One column of the plain matrix."""

    column: str
    part: str  # "number", "category", or of a date: "days" (since 1970), "month", "weekday", "hour"
    levels: tuple[str | None, ...] = ()  # what each code stands for; categories run from the most common, None is blank
    shares: tuple[float, ...] = ()  # of the training rows, for each level that gets an indicator
    centre: float = 0.0
    spread: float = 1.0
    has_blanks: bool = False

    @property
    def name(self) -> str:
        return self.column if self.part in ("number", "category") else f"{self.column} ({self.part})"

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def values(self, series: pl.Series) -> Floats:
        if self.part == "number":
            numbers = series.to_physical().cast(pl.Float64) if series.dtype.is_temporal() else series.cast(pl.Float64)
            array = numbers.to_numpy()
            return np.where(np.isfinite(array), array, np.nan)
        if self.part == "category":
            text = series.cast(pl.String)
            if len(text) < 200:  # Polars takes longer to plan a lookup than Python does to finish a short one.
                return np.array([self._codes.get(value, np.nan) for value in text.to_list()], dtype=float)
            known = pl.Series(self.levels, dtype=pl.String)
            return text.replace_strict(known, range(len(known)), default=None, return_dtype=pl.Float64).to_numpy()
        moments = series.cast(pl.Datetime("us")) if series.dtype == pl.Date else series.dt.replace_time_zone(None)
        if self.part == "days":
            return moments.dt.epoch("us").cast(pl.Float64).to_numpy() / _DAY
        first = 0 if self.part == "hour" else 1
        return getattr(moments.dt, self.part)().cast(pl.Float64).to_numpy() - first


@dataclass(frozen=True)
class DenseFeature:
    """One column of the standardised matrix: (value - centre) / spread. Indicators are centred but not scaled."""

    name: str
    column: str
    source: int  # its column in the plain matrix
    centre: float
    spread: float = 1.0
    indicator: bool = False


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> Self:
        """Learn every column of `frame`; `usable_columns` says which are worth passing."""
        return cls(tuple(feature for series in frame.iter_columns() for feature in _learn(series)))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    @property
    def text_columns(self) -> list[str]:
        return [feature.column for feature in self.features if feature.part == "category"]

    @cached_property
    def dense_features(self) -> list[DenseFeature]:
        dense = []
        for source, feature in enumerate(self.features):
            for level, share in zip(feature.levels, feature.shares, strict=False):
                name = f"{feature.name} = {'(blank)' if level is None else level}"
                dense.append(DenseFeature(name, feature.column, source, share, indicator=True))
            if not feature.levels:
                dense.append(DenseFeature(feature.name, feature.column, source, feature.centre, feature.spread))
            if feature.has_blanks:
                dense.append(DenseFeature(f"{feature.name} is blank", feature.column, source, 0.0, indicator=True))
        return dense

    def keep(self, columns: Sequence[str]) -> Self:
        return type(self)(tuple(feature for feature in self.features if feature.column in columns))

    def select(self, table: "Table") -> pl.DataFrame:
        """The encoder's columns from new rows, each of the kind it had in training."""
        present = set(table.frame.columns)
        absent = [column for column in self.columns if column not in present]
        if absent:
            raise InputError(
                f"The new rows lack {listing(absent)}, which the model was fitted on. "
                f"They have: {listing(table.frame.columns)}. Add what is missing; blank cells will do."
            )
        parts = {feature.column: feature.part for feature in reversed(self.features)}
        return pl.DataFrame({column: _conform(table, column, parts[column]) for column in self.columns})

    def plain(self, frame: pl.DataFrame) -> Floats:
        """[rows, features]. A blank number and a category not seen in training are NaN."""
        matrix = np.empty((frame.height, len(self.features)), order="F")
        for index, feature in enumerate(self.features):
            matrix[:, index] = feature.values(frame.get_column(feature.column))
        return matrix

    def standardise(self, plain: Floats, scale: bool = True) -> Floats:
        """[rows, dense features]. Blanks and new categories sit at the training average.

        With `scale=False`, numbers keep their own units and indicators are 0 or 1.
        """
        matrix = np.empty((len(plain), len(self.dense_features)), order="F")
        index = 0
        for feature, values in zip(self.features, plain.T, strict=True):
            blank = np.isnan(values)
            if feature.levels:
                shares = np.array(feature.shares)
                block = np.where(blank[:, None], shares, values[:, None] == np.arange(len(shares)))
                matrix[:, index : index + len(shares)] = block - shares if scale else block
                index += len(shares)
            else:
                filled = np.where(blank, feature.centre, values)
                matrix[:, index] = (filled - feature.centre) / feature.spread if scale else filled
                index += 1
            if feature.has_blanks:
                matrix[:, index] = blank
                index += 1
        return matrix

    def new_category_notes(self, frame: pl.DataFrame, plain: Floats) -> list[Note]:
        notes = []
        for feature, codes in zip(self.features, plain.T, strict=True):
            if feature.part == "category" and np.isnan(codes).any():
                new = frame.get_column(feature.column).filter(np.isnan(codes))
                notes.append(new_category(feature.column, len(new), new.unique(maintain_order=True)[:5].to_list()))
        return notes


def _learn(series: pl.Series) -> Iterator[Feature]:
    if series.dtype in (pl.Date, pl.Datetime):
        yield from _learn_date(series)
    elif series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Duration, pl.Time, pl.Null):
        yield _learn_number(series, "number")
    else:
        counts = series.cast(pl.String).alias("level").value_counts()
        counts = counts.sort(["count", "level"], descending=[True, False]).head(_MOST_LEVELS)
        shares = counts["count"].head(_MOST_INDICATORS) / len(series)
        yield Feature(series.name, "category", tuple(counts["level"]), tuple(shares))


def _learn_number(series: pl.Series, part: str) -> Feature:
    values = Feature(series.name, part).values(series)
    known = values[~np.isnan(values)]
    if not len(known):
        return Feature(series.name, part)
    # Dividing by a power of two is exact, and keeps the squares of very large and very small values in range.
    unit = 2.0 ** (int(np.frexp(np.abs(known).max())[1]) - 1)
    centre, spread = float((known / unit).mean()) * unit, float((known / unit).std()) * unit
    spread = spread if spread and known.min() < known.max() else 1.0
    return Feature(series.name, part, centre=centre, spread=spread, has_blanks=len(known) < len(values))


def _learn_date(series: pl.Series) -> Iterator[Feature]:
    days = _learn_number(series, "days")
    yield days
    span = np.ptp(np.nan_to_num(days.values(series), nan=days.centre))
    # A cycle seen less than twice or so cannot be told from the trend.
    for part, least_days in (("month", 540), ("weekday", 13), ("hour", 1.5)):
        codes = Feature(series.name, part).values(series)
        counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(_CYCLES[part]))
        if span >= least_days and np.count_nonzero(counts) > 1:
            yield Feature(series.name, part, _CYCLES[part], tuple((counts / counts.sum()).tolist()))


def _conform(table: "Table", column: str, part: str) -> pl.Series:
    series = table.frame.get_column(column)
    if part == "category":
        # pandas turns whole numbers into floats when one is blank, and 7.0 is still the category 7.
        whole = series.dtype.is_float() and (series % 1 == 0).all()
        return (series.cast(pl.Int64, strict=False) if whole else series).cast(pl.String)
    if series.null_count() == len(series):
        return pl.Series(column, [None] * len(series), pl.Float64 if part == "number" else pl.Date)
    if part == "number":
        ready = series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Duration, pl.Time)
        return series if ready else table.numbers(column)
    times = table.times(column)
    if not times.dtype.is_temporal():
        raise InputError(f"Column {column!r} held dates in training, but now holds {series[0]!r}. Give it dates.")
    return times
