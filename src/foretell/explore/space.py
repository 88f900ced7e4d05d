"""A table's usable columns as points in a space, where distance means difference."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, sample_rows
from foretell.errors import InputError, option
from foretell.explore.neighbours import one_thread, transform_rows
from foretell.kernels.threads import serial_blas
from foretell.lazy import importing
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.series.layout.roles import Names, as_names
from foretell.table.encoding import DenseFeature, Encoder
from foretell.table.names import require_columns
from foretell.table.reading import Table
from foretell.table.usable import as_meant, usable_columns
from foretell.words import counted, number

_MOST_FEATURES = 5_000
_MOST_FILLING_FEATURES = 200
_LARGEST = 1e100  # squares must stay finite


@dataclass(frozen=True)
class Space:
    """Numbers and dates are one feature each, and a category is one per level."""

    encoder: Encoder
    scale: bool
    regression: Floats | None = None  # [features, features]: each standardised feature from the others, to fill blanks

    @classmethod
    def fit(cls, frame: pl.DataFrame, scale: bool) -> Self:
        # Weekdays and blanks as features of their own would set rows apart that are alike.
        learned = (each for each in Encoder.fit(frame).features if each.part in ("number", "category", "days"))
        space = cls(Encoder(tuple(replace(feature, has_blanks=False) for feature in learned)), scale)
        if len(space.features) > _MOST_FEATURES:
            raise InputError(
                f"The columns make {len(space.features):,} features, and the limit is {_MOST_FEATURES:,}. "
                f"Choose fewer with {option('columns')}."
            )
        if 1 < len(space.features) <= _MOST_FILLING_FEATURES:
            sample = frame[sample_rows(frame.height, 20_000, 0)]
            for _ in range(3 if any(column.has_nulls() for column in sample) else 1):
                space = replace(space, regression=_regress_each_on_the_rest(replace(space, scale=True).points(sample)))
        return space

    @property
    def features(self) -> list[DenseFeature]:
        return self.encoder.dense_features

    @property
    def _standard(self) -> tuple[Floats, Floats]:
        return np.array([each.centre for each in self.features]), np.array([each.spread for each in self.features])

    def points(self, frame: pl.DataFrame) -> Floats:
        """[rows, features]. A blank number takes the value that the row's other columns suggest."""
        plain = self.encoder.plain(frame)
        points = np.ascontiguousarray(self.encoder.standardise(plain, self.scale))
        np.clip(points, -_LARGEST, _LARGEST, out=points)
        numbers = np.array([not feature.indicator for feature in self.features])
        blanks = np.isnan(plain)[:, [feature.source for feature in self.features]] & numbers
        rows = np.flatnonzero(blanks.any(axis=1))
        if len(rows) and self.regression is not None:
            centres, spreads = (0.0, 1.0) if self.scale else self._standard
            filled = _fill((points[rows] - centres) / spreads, blanks[rows], self.regression)
            points[rows] = np.where(blanks[rows], filled * spreads + centres, points[rows])
            np.clip(points, -_LARGEST, _LARGEST, out=points)
        return points

    def only(self, used: Flags) -> Self:
        """The space of the columns that these features come from. It fills blanks with means."""
        sources = sorted({feature.source for feature, kept in zip(self.features, used, strict=True) if kept})
        return type(self)(Encoder(tuple(self.encoder.features[source] for source in sources)), self.scale)

    def original_units(self, points: Floats) -> Floats:
        centres, spreads = self._standard
        return points * spreads + centres if self.scale else points


@dataclass(frozen=True)
class SpaceModel(ABC):
    """A model that answers for rows by where they lie in its space."""

    space: Space

    @abstractmethod
    def columns_for(self, frame: pl.DataFrame, threads: int) -> pl.DataFrame:
        """The columns to add to rows that hold the space's own."""

    @property
    def text_columns(self) -> list[str]:
        return self.space.encoder.text_columns

    def answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        encoder = self.space.encoder
        frame = encoder.select(table)
        notes = encoder.new_category_notes(frame, encoder.plain(frame)) + blank_notes(frame)
        return self.columns_for(frame, threads), notes


@dataclass(frozen=True)
class Principal:
    """Principal components."""

    centre: Floats
    loadings: Floats  # [features, dimensions], each column of length 1
    explained: Floats  # each dimension's share of the variance

    least_rows = 2

    @classmethod
    def fit(cls, points: Floats, dimensions: int, seed: int) -> Self:
        with importing:
            from sklearn.decomposition import PCA

        centre = points.mean(axis=0)
        with one_thread():
            # Centred here, since the solver for long tables loses its digits on columns far from 0.
            model = PCA(dimensions, copy=False, random_state=seed).fit(points - centre)
        return cls(centre, model.components_.T, model.explained_variance_ratio_)

    def place(self, points: Floats, threads: int = 1) -> Floats:
        return transform_rows(points - self.centre, self.loadings)


def choose_columns(table: Table, columns: Names, exclude: Names, least_rows: int) -> tuple[pl.DataFrame, list[Note]]:
    """The columns to explore, and notes on that choice. One that is asked for is used even if it looks like an id."""
    frame, asked, left_out = table.frame, as_names(columns), as_names(exclude)
    require_columns(frame, asked, "columns")
    require_columns(frame, left_out, "exclude")
    if frame.height < least_rows:
        raise InputError(f"The table has {counted(frame.height, 'row')}. Give it at least {least_rows}.")
    candidates = [name for name in (frame.columns if columns is None else asked) if name not in left_out]
    frame = pl.DataFrame([as_meant(table, name) for name in candidates])
    varying, notes = usable_columns(frame, candidates, trusted=asked)
    used = [name for name in varying if asked or not _hardly_repeats(frame[name])]
    notes += [told.column_hardly_repeats(name) for name in varying if name not in used]
    if not used:
        fix = "Give a column of numbers, dates or categories that varies; for free text, use topics."
        raise InputError(" ".join(["There are no usable columns.", *notes[:5], fix]))
    if not asked:
        notes.append(told.columns_explored(used))
    frame = frame.select(used)
    return frame, notes + blank_notes(frame)


def blank_notes(frame: pl.DataFrame) -> list[Note]:
    counts = {
        column.name: column.null_count() + (int((~column.is_finite()).sum()) if column.dtype.is_float() else 0)
        for column in frame
        if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean
    }
    names = [name for name, count in counts.items() if count]
    return [told.blanks_estimated(sum(counts.values()), names)] if names else []


def in_words(value: float, part: str, spread: float) -> str:
    """A feature's value in its column's own units, with enough digits to tell it from its neighbours."""
    if part == "days":
        return str(np.datetime64(round(value * 1440), "m").astype("datetime64[D]" if spread > 3 else "datetime64[m]"))
    size = min(abs(value), 10 * spread) or spread
    if not 1e-5 <= size < 1e15:
        return number(value)
    decimals = max(0, 2 - math.floor(math.log10(size)))
    return f"{value:z,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:z,.0f}"


def as_written(value: float) -> str:
    """A short number whole, so that it can be searched for, and a long one cut to six digits."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _hardly_repeats(column: pl.Series) -> bool:
    """Such as names or ticket numbers, which make no groups."""
    return column.dtype == pl.String and column.n_unique() > max(20, column.count() / 2)


def _regress_each_on_the_rest(points: Floats) -> Floats:
    with serial_blas():
        precision = np.linalg.inv(points.T @ points / len(points) + 0.01 * np.eye(points.shape[1]))
    return np.eye(len(precision)) - precision / np.diag(precision)


def _fill(points: Floats, blanks: Flags, regression: Floats) -> Floats:
    """Each blank from the rest of its row, over and over, since a row's blanks also depend on each other."""
    for _ in range(8):
        for feature in np.flatnonzero(blanks.any(axis=0)):
            rows = blanks[:, feature]
            points[rows, feature] = transform_rows(points[rows], regression[:, [feature]])[:, 0]
    return points
