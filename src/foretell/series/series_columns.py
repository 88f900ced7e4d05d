"""Which columns tell the series of a table apart."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from foretell.series.time_columns import words_of
from foretell.table.reading import Table

_ID_WORDS = {
    "id", "series", "code", "store", "shop", "branch", "site", "station", "location", "city", "region", "country",
    "item", "sku", "product", "dept", "department", "sensor", "device", "meter", "ticker", "symbol",
}  # fmt: skip
_MEASURE_WORDS = {"price", "sales", "count", "amount", "quantity", "qty", "revenue", "cost", "value", "units", "total"}
_SERIES_NAMES = ("unique_id", "series", "series_id", "item_id")
_TIME = "foretell:time"


def is_identifier(name: str) -> bool:
    words = words_of(name)
    naming = _ID_WORDS | {"no", "nr", "nbr", "number", "name", "key", "unique"}
    return words[-1:] in (["id"], ["code"]) or (bool(_ID_WORDS.intersection(words)) and naming.issuperset(words))


def holds_numbers(table: Table, name: str) -> bool:
    """Also true of numbers that reading left as text, for a stray word or an ambiguous decimal mark."""
    return table.frame[name].dtype.is_numeric() or (not is_identifier(name) and table.resembles(name) == "number")


def infer_series_columns(table: Table, times: pl.Series, columns: Sequence[str], regrouped: bool) -> list[str]:
    """The fewest columns that leave one row per series and time, and any that group those series, such as a region."""
    frame = table.frame
    texts = [name for name in columns if frame[name].dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)]
    labels = [name for name in texts if not holds_numbers(table, name)]
    whole = [name for name in columns if _may_number_series(frame[name])]
    stated = [name for name in labels + whole if name in _SERIES_NAMES]
    if len(stated) == 1 and labels in ([], stated):
        return stated
    if not labels and not whole:
        return []
    sample = _sample(frame.select(*labels, *whole).with_columns(times.alias(_TIME)))
    # An order number makes every row unique without making any series.
    varied = [name for name in columns if name in sample.columns and 1 < sample[name].n_unique() <= 0.8 * sample.height]
    if sample[_TIME].n_unique() == sample.height:  # series that follow one another, or report on different days
        return [] if regrouped else [name for name in varied if name in labels and is_identifier(name)][:1]
    trial = _Trial(sample.with_columns(pl.col(_TIME).rank("dense")))
    named = [name for name in varied if name in labels or is_identifier(name)]
    unnamed = [name for name in varied if name not in named and trial.density((name,)) >= 0.8]
    chosen = trial.fewest(named + unnamed)
    if trial.rows(chosen) < 0.95 * sample.height:
        chosen = tuple(name for name in chosen if name in named)
    if regrouped and (trial.rows(chosen) < 0.95 * sample.height or trial.density(chosen) < 0.5):
        return []
    parents = [name for name in labels if name in varied and name not in chosen and _groups(frame, name, chosen)]
    return [name for name in columns if name in chosen or name in parents]


def _may_number_series(column: pl.Series) -> bool:
    if column.dtype.is_integer():
        return not _MEASURE_WORDS.intersection(words_of(column.name))
    return column.dtype.is_float() and is_identifier(column.name) and (column % 1 == 0).all()


def infer_row_names(frame: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that name the rows of a table with dates as columns."""
    labels = [name for name in columns if frame[name].dtype in (pl.String, pl.Categorical, pl.Enum)]
    whole = [name for name in columns if frame[name].dtype.is_integer()]
    chosen = _Trial(frame.select(*labels, *whole).with_columns(pl.lit(1).alias(_TIME))).fewest(labels + whole)
    return list(chosen) or labels[:1]


def _sample(frame: pl.DataFrame) -> pl.DataFrame:
    """All the rows at a few times, which is enough to see what shares a time."""
    if frame.height <= 200_000:
        return frame
    rows = (frame.height * (np.arange(1, 9) * 0.6180339887 % 1)).astype(np.int64)  # spread out, but in no rhythm
    return frame.filter(frame[_TIME].is_in(frame[_TIME].gather(rows).implode()))


def _groups(frame: pl.DataFrame, name: str, chosen: tuple[str, ...]) -> bool:
    """Whether a column gathers the values of a chosen one, as a state does its towns."""
    if frame.height > 1_000_000:
        return False
    size = frame[name].n_unique()
    return any(size < frame[key].n_unique() == frame.select(key, name).n_unique() for key in chosen)


class _Trial:
    """Scores sets of columns as the key of a series. Times are ranks."""

    def __init__(self, sample: pl.DataFrame) -> None:
        self.sample = sample
        self.rows = cache(self._rows)

    def _rows(self, key: tuple[str, ...]) -> int:
        return self.sample.select(_TIME, *key).n_unique()

    def density(self, key: tuple[str, ...]) -> float:
        """The share of times, from each series' first to its last, at which it has a row."""
        if not key:
            return 1.0
        spans = self.sample.group_by(key).agg(pl.col(_TIME).max() - pl.col(_TIME).min() + 1)[_TIME].cast(pl.Int64)
        return self.rows(key) / float(spans.sum())

    def fewest(self, candidates: list[str]) -> tuple[str, ...]:
        chosen = tuple(candidates)
        # Columns that come and go over time, like the weather, are the first to be tried without.
        latest_first = reversed(candidates)
        for name in sorted(latest_first, key=lambda name: self.density((name,)) >= 0.95):
            rest = tuple(other for other in chosen if other != name)
            lost = self.rows(chosen) - self.rows(rest)
            by_chance = lost <= max(2, 0.02 * self.sample.height)
            if not lost or (by_chance and self.density(rest) > 1.2 * self.density(chosen)):
                chosen = rest
        return chosen
