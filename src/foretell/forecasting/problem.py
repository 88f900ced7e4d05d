"""The user's series as the engine must see them: with totals stacked on, and past drivers forecast."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from foretell.arrays import Floats, offsets, spans
from foretell.forecasting import engine
from foretell.forecasting.leaderboard import build_leaderboard
from foretell.forecasting.outcome import ENSEMBLE, Evidence, Forecasts, Outcome, Recipe, Settings
from foretell.forecasting.past import add_past_drivers, past_forecasts
from foretell.forecasting.totals.hierarchy import Hierarchy, find_hierarchy, stack_totals
from foretell.forecasting.totals.reconciliation import reconcile
from foretell.models.base import Fitted
from foretell.series.dataset import Dataset
from foretell.series.keys import find_series
from foretell.series.updating import with_future
from foretell.table.reading import Table


@dataclass(frozen=True, eq=False)
class Problem:
    given: Dataset  # as read
    source: Dataset  # as forecast
    settings: Settings
    hierarchy: Hierarchy | None

    def learn(self) -> Evidence:
        evidence = engine.learn(self.source.panel, self._engine_settings())
        return evidence if self.hierarchy is None else self._reconcile_backtest(evidence, self.hierarchy)

    def apply(self, recipe: Recipe, fitted: dict[str, Fitted] | None = None) -> Outcome:
        outcome = engine.apply(recipe, self.source.panel, self._engine_settings(), fitted)
        if self.hierarchy is None:
            return outcome
        return replace(outcome, forecasts=reconcile(outcome.forecasts, self.hierarchy.summing(), *self.limits()))

    def updated(self, given: Dataset, settings: Settings) -> "Problem":
        return pose(given, replace(settings, horizon=given.grid_horizon), self.hierarchy is not None)

    def with_future(self, future: Table, settings: Settings) -> "Problem":
        given = with_future(self.given, future)
        return pose(given, settings, self.hierarchy is not None, past_forecasts(self.source))

    def carry_over(self, evidence: Evidence, keys: pl.DataFrame) -> Evidence:
        """The evidence from an earlier panel with these `keys`, for this one, which has gained series."""
        backtest = evidence.backtest
        series = find_series(self.source.panel.keys, keys[backtest.series]).astype(np.int64)
        # A new series can undo a level of a hierarchy, whose totals then have no place.
        series, actual = np.maximum(series, 0), np.where(series[:, None] < 0, np.nan, backtest.actual)
        note = "The new rows hold new series. Per-series models were fitted again; the backtest is of the old series."
        notes = evidence.notes if note in evidence.notes else [*evidence.notes, note]
        return replace(evidence, backtest=replace(backtest, series=series, actual=actual), notes=notes)

    def limits(self, cutoff: float = np.inf) -> tuple[Floats, float]:
        """The least value of each given series [series] and the greatest of any, as known at a calendar position."""
        panel = self.given.panel
        if self.settings.bounds is not None:
            low, high = self.settings.bounds
            return np.full(len(panel), -np.inf if low is None else low), np.inf if high is None else high
        negative = np.flatnonzero(panel.values[spans(panel.starts, panel.lengths)] < 0)
        starts = offsets(panel.lengths)
        series = np.searchsorted(starts, negative, side="right") - 1
        lows = np.zeros(len(panel))
        lows[series[panel.first[series] + negative - starts[series] <= cutoff]] = -np.inf
        return lows, np.inf

    def _engine_settings(self) -> Settings:
        """Bounds are on the user's series. The engine sees totals too, and gets those that hold for a sum."""
        if self.hierarchy is None or self.settings.bounds is None:
            return self.settings
        low, high = self.settings.bounds
        low, high = (None if low is None or low < 0 else low), (None if high is None or high > 0 else high)
        return replace(self.settings, bounds=(low, high))

    def _reconcile_backtest(self, evidence: Evidence, hierarchy: Hierarchy) -> Evidence:
        backtest = evidence.backtest
        if not len(backtest.cutoffs):
            return evidence
        if len(backtest.series) < len(hierarchy.keys):
            note = "The backtest is of a sample of the series, so its errors are from before they were made to add up."
            return replace(evidence, notes=[*evidence.notes, note])
        parts = [getattr(backtest.forecasts[ENSEMBLE], part.name) for part in fields(Forecasts)]
        summing = hierarchy.summing()
        windows = [
            reconcile(Forecasts(*(part[window] for part in parts)), summing, *self.limits(cutoff))
            for window, cutoff in enumerate(backtest.cutoffs)
        ]
        coherent = Forecasts(*(np.stack([getattr(one, part.name) for one in windows]) for part in fields(Forecasts)))
        backtest = replace(backtest, forecasts=backtest.forecasts | {ENSEMBLE: coherent})
        weights, seconds = (dict(evidence.leaderboard["model", column].iter_rows()) for column in ("weight", "seconds"))
        return replace(evidence, backtest=backtest, leaderboard=build_leaderboard(backtest, weights, seconds))


def pose(given: Dataset, settings: Settings, hierarchy: bool, first_stage: Floats | None = None) -> Problem:
    """`first_stage` holds the past drivers' forecasts, where they have been made already."""
    totals = find_hierarchy(given.panel.keys) if hierarchy else None
    source = given if totals is None else stack_totals(given, totals)
    if source.past:
        source = add_past_drivers(source, settings, first_stage)
    return Problem(given, source, settings, totals)
