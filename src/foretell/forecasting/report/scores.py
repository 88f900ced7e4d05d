"""The figures behind a forecast's report: how each series fared in the backtest, and where it is heading."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.learning.backtest import BASELINE, ENSEMBLE, Backtest
from foretell.forecasting.totals.hierarchy import TOTAL, Hierarchy
from foretell.metrics import mean_of_known
from foretell.series.panel import Panel


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN unless `below` is above 0."""
    return above / np.where(below > 0, below, np.nan)


@dataclass(frozen=True, eq=False)
class Scores:
    """Arrays have an entry for every series of the panel, and NaN for those that were not backtested."""

    panel: Panel
    forecasts: Distribution
    backtest: Backtest

    @cached_property
    def compared(self) -> int:
        """How many held-out values there were."""
        return int(np.isfinite(self.misses()).sum())

    def misses(self, model: str = ENSEMBLE) -> Floats:
        """[windows, tested, horizon]; of the median, as the leaderboard's absolute errors are."""
        return np.abs(self.backtest.actual - self.backtest.forecasts[model].median)

    def _per_series(self, values: Floats) -> Floats:
        means = np.full(len(self.panel), np.nan)
        means[self.backtest.series] = mean_of_known(values, axis=(0, 2))
        return means

    @cached_property
    def error(self) -> Floats:
        return self._per_series(self.misses())

    @cached_property
    def percentages_fit(self) -> bool:
        """They mislead for values that cross 0, such as temperatures, and for sales that are mostly 0."""
        actual = self.backtest.actual
        return bool(not (actual < 0).any() and (actual > 0).sum() > (actual == 0).sum())

    @cached_property
    def share(self) -> Floats:
        """The error as a share of the actual values."""
        return ratio(self.error, self._per_series(self.backtest.actual))

    @cached_property
    def scaled(self) -> Floats:
        return self._per_series(ratio(self.misses(), self.backtest.scale[..., None]))

    @cached_property
    def versus_naive(self) -> Floats:
        return ratio(self.error, self._per_series(self.misses(BASELINE)))

    @cached_property
    def held(self) -> Floats:
        actual, band = self.backtest.actual, self.backtest.forecasts[ENSEMBLE].band
        inside = (band[..., 0] <= actual) & (actual <= band[..., 1])
        return self._per_series(np.where(np.isfinite(actual + band[..., 0]), inside, np.nan))

    def pooled(self, count: int) -> tuple[float, float, float]:
        """Over the first so many series, by volume: the `forecast` column's mean miss, the naive one's, and the mean
        actual value."""
        own = self.backtest.series < count
        ours, naive = (self.backtest.forecasts[name].mean[:, own] for name in (ENSEMBLE, BASELINE))
        actual = np.where(np.isfinite(ours + naive), self.backtest.actual[:, own], np.nan)
        missed, naive_missed, size = (float(mean_of_known(np.abs(actual - each))) for each in (ours, naive, 0))
        return missed, naive_missed, size

    def columns(self) -> tuple[dict[str, Floats], list[str]]:
        """Each series' scores under their headings, and which of those are shares."""
        error = {"Typical error": self.share if self.percentages_fit else self.error}
        shares = {"Error against naive": self.versus_naive - 1, "Band held": self.held}
        return error | {"MASE": self.scaled} | shares, [*shares, *(error if self.percentages_fit else ())]

    @cached_property
    def worst_first(self) -> Integers:
        return np.argsort(-(self.share if self.percentages_fit else self.scaled), kind="stable")

    @cached_property
    def outlook(self) -> Floats:
        """The mean forecast over the horizon."""
        return self.forecasts.mean.mean(axis=1)

    @cached_property
    def largest_first(self) -> Integers:
        return np.argsort(-np.abs(self.outlook), kind="stable")

    @property
    def horizon(self) -> int:
        return self.forecasts.mean.shape[1]

    @cached_property
    def look_back(self) -> int:
        """Steps back to the latest past period that is like the horizon: a year, or else a whole number of seasons."""
        calendar = self.panel.calendar
        # Hours are compared with the same weekday's.
        season = round(calendar.seasons[-1]) if calendar.within_day and calendar.seasons else calendar.season
        year = round(calendar.year / season) * season
        if self.horizon <= year <= self.panel.lengths.max():
            return year
        return -(-self.horizon // season) * season

    @cached_property
    def change(self) -> Floats:
        """Of the forecast on the period `look_back` steps earlier, where most of that is known and none is below 0."""
        earlier = self.panel.at(self.panel.last[:, None] + np.arange(1, self.horizon + 1) - self.look_back)
        known = np.isfinite(earlier)
        growth = ratio((self.forecasts.mean * known).sum(axis=1), np.nansum(earlier, axis=1)) - 1
        return np.where((known.mean(axis=1) > 0.5) & ~(earlier < 0).any(axis=1), growth, np.nan)


def series_names(keys: pl.DataFrame, hierarchy: Hierarchy | None) -> pl.Series:
    """Such as "Leeds · bread", and in a hierarchy "Leeds (total)" and "Total"."""
    text = keys.cast(pl.String)
    if hierarchy is None:
        return _joined(text.fill_null("(blank)"))
    # The last row is the grand total, which shows how each column marks that it was summed over.
    kept = [column.set(column == column[-1], None) if column[-1] else column for column in text[hierarchy.parts :]]
    totals = _joined(pl.DataFrame(kept)).head(-1) + " (total)"
    return pl.concat([series_names(keys[: hierarchy.parts], None), totals, pl.Series([TOTAL])])


def _joined(text: pl.DataFrame) -> pl.Series:
    return text.select(pl.concat_str(pl.all(), separator=" · ", ignore_nulls=True)).to_series()
