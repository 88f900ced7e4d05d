"""Mixed columns as a matrix of numbers, by rules learned from the training rows alone.

    encoder = Encoder.fit(training_frame)
    plain = encoder.plain(frame)          # for trees: own units, category codes, NaN for blanks; see `features`
    dense = encoder.standardise(plain)    # for distances and slopes: no NaN, one-hot; see `dense_features`

New rows first go through `read_table(data, text_columns=encoder.text_columns)` and `encoder.select(table)`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError
from foretell.notes import Note
from foretell.notes.tabular import new_category
from foretell.table.dates.numeric import SHEET_DAYS, times_from_numbers
from foretell.table.reading import Table
from foretell.table.usable import read_clocks
from foretell.words import listing

_MOST_LEVELS = 200_000
_MOST_INDICATORS = 50
_DAY = 86_400_000_000
_CYCLES = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(f"{hour:02}:00" for hour in range(24)),
}
_CYCLE_UNITS = {"month": "datetime64[M]", "weekday": "datetime64[D]", "hour": "datetime64[h]"}


@dataclass(frozen=True)
class Feature:
    """One column of the plain matrix."""

    column: str
    # "number", "category", a text's "length", a duration's "minutes", or a date's "days" (since 1970) and cycles
    part: str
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
        """NumPy does most of it, since Polars takes longer to plan a step than a single row may take in all."""
        if self.part == "number":
            if series.dtype.is_integer():
                return series.to_numpy().astype(float)
            numbers = series.to_physical() if series.dtype.is_temporal() else series
            array = (numbers if numbers.dtype == pl.Float64 else numbers.cast(pl.Float64)).to_numpy()
            return np.where(np.isfinite(array), array, np.nan)
        if self.part == "length":
            return series.str.len_chars().to_numpy().astype(float)
        if self.part == "minutes":
            return series.cast(pl.Duration("us")).to_numpy() / np.timedelta64(1, "m")
        if self.part == "category":
            text = series if series.dtype == pl.String else series.cast(pl.String)
            if len(text) < 200 + len(self.levels):
                return np.array([self._codes.get(value, np.nan) for value in text.to_list()], dtype=float)
            known = pl.Series(self.levels, dtype=pl.String)
            return text.replace_strict(known, range(len(known)), default=None, return_dtype=pl.Float64).to_numpy()
        local = series.dt.replace_time_zone(None) if getattr(series.dtype, "time_zone", None) else series
        moments = local.to_numpy().astype("datetime64[us]")
        ticks = moments.astype(_CYCLE_UNITS.get(self.part, moments.dtype)).view(np.int64)
        # 1 January 1970 was a Thursday.
        codes = (
            ticks / _DAY if self.part == "days" else (ticks + 3 * (self.part == "weekday")) % len(_CYCLES[self.part])
        )
        return np.where(np.isnat(moments), np.nan, codes)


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
        return [feature.column for feature in self.features if feature.part in ("category", "length", "minutes")]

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

    def select(self, table: Table) -> pl.DataFrame:
        """The encoder's columns from new rows, each of the kind it had in training."""
        present = set(table.frame.columns)
        absent = [column for column in self.columns if column not in present]
        if absent:
            raise InputError(
                f"The new rows lack {listing(absent)}, which the model was fitted on. "
                f"They have: {listing(table.frame.columns)}. Add what is missing; blank cells will do."
            )
        parts = {feature.column: feature.part for feature in reversed(self.features)}
        columns = [_conform(table, column, parts[column]) for column in self.columns]
        return pl.DataFrame(
            [each if each.name == name else each.alias(name) for name, each in zip(self.columns, columns, strict=True)]
        )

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
        sources, centres, spreads, levelled, codes, flags = self._layout
        matrix = plain.T[sources].T
        blank = np.isnan(matrix)
        np.equal(matrix, codes, out=matrix, where=levelled, casting="unsafe")
        np.copyto(matrix, centres, where=blank)
        matrix[:, flags] = blank[:, flags]
        if scale:
            matrix -= centres
            matrix /= spreads
        return matrix

    @cached_property
    def _layout(self) -> tuple[np.ndarray, ...]:
        """For each dense feature: its source, centre and spread; if it is a level's, and which; if it marks blanks."""
        dense = self.dense_features
        sources = np.array([each.source for each in dense], int)
        indicators = np.array([each.indicator for each in dense], bool)
        levelled = np.array([bool(self.features[source].levels) for source in sources], bool)
        codes = np.arange(len(sources)) - np.searchsorted(sources, sources)
        centres, spreads = np.array([(each.centre, each.spread) for each in dense]).reshape(-1, 2).T
        return sources, centres, spreads, levelled, codes, indicators & ~levelled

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
        yield learn_number(series.name, "number", Feature(series.name, "number").values(series))
    else:
        counts = series.cast(pl.String).alias("level").value_counts()
        counts = counts.sort(["count", "level"], descending=[True, False]).head(_MOST_LEVELS)
        shares = counts["count"].head(_MOST_INDICATORS) / len(series)
        yield Feature(series.name, "category", tuple(counts["level"]), tuple(shares))


def learn_number(column: str, part: str, values: Floats) -> Feature:
    known = values[~np.isnan(values)]
    if not len(known):
        return Feature(column, part)
    # Dividing by a power of two is exact, and keeps the squares of very large and very small values in range.
    unit = 2.0 ** (int(np.frexp(np.abs(known).max())[1]) - 1)
    centre, spread = float((known / unit).mean()) * unit, float((known / unit).std()) * unit
    spread = spread if spread and known.min() < known.max() else 1.0
    return Feature(column, part, centre=centre, spread=spread, has_blanks=len(known) < len(values))


def _learn_date(series: pl.Series) -> Iterator[Feature]:
    days = learn_number(series.name, "days", Feature(series.name, "days").values(series))
    yield days
    span = np.ptp(np.nan_to_num(days.values(series), nan=days.centre))
    # A cycle seen less than twice or so cannot be told from the trend.
    for part, least_days in (("month", 540), ("weekday", 13), ("hour", 1.5)):
        codes = Feature(series.name, part).values(series)
        counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(_CYCLES[part]))
        if span >= least_days and np.count_nonzero(counts) > 1:
            yield Feature(series.name, part, _CYCLES[part], tuple((counts / counts.sum()).tolist()))


def _conform(table: Table, column: str, part: str) -> pl.Series:
    series = table.frame.get_column(column)
    if part in ("category", "length"):
        if series.dtype == pl.String:
            return series
        # pandas turns whole numbers into floats when one is blank, and 7.0 is still the category 7.
        whole = series.dtype.is_float() and not (np.nan_to_num(series.to_numpy()) % 1).any()
        return (series.cast(pl.Int64, strict=False) if whole else series).cast(pl.String)
    if part == "minutes":
        return read_clocks(table, column)
    if series.null_count() == len(series):
        return pl.Series(column, [None] * len(series), pl.Float64 if part == "number" else pl.Date)
    if part == "number":
        ready = series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Duration, pl.Time)
        return series if ready else table.numbers(column)
    # A spreadsheet's day counts are otherwise dates only under a date's name. Here the model vouches for them.
    counts = series.dtype.is_numeric() and series.is_between(*SHEET_DAYS).all()
    times = times_from_numbers(series.alias("date")) if counts else table.times(column)
    if not times.dtype.is_temporal():
        raise InputError(f"Column {column!r} held dates in training, but now holds {series[0]!r}. Give it dates.")
    return times
