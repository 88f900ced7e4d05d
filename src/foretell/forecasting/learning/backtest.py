"""Rolling-origin backtests: each member forecasts from each cutoff, having seen nothing after it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from foretell import metrics
from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.ensemble import Blend
from foretell.forecasting.learning.cutoffs import emphasis, resemblance, usual_end
from foretell.forecasting.learning.presets import ForecastCandidate
from foretell.forecasting.learning.weighing import ForecastTrial, learn_blend
from foretell.forecasting.window import TrainingWindow
from foretell.kernels.threads import map_in_threads
from foretell.models.statistical.baselines import SeasonalNaive
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.keys import find_series
from foretell.series.panel import Panel

ENSEMBLE, BASELINE = "ensemble", SeasonalNaive.name


@dataclass(frozen=True, eq=False)
class Backtest:
    """Held-out forecasts. NaN where a series had no past at a cutoff, or no value to compare with."""

    series: Integers  # [tested]; which of the panel's series were tested: all, or a bounded sample of many
    cutoffs: Integers  # [windows], ascending and perhaps none; the last calendar position that each window saw
    actual: Floats  # [windows, tested, horizon]
    scale: Floats  # [windows, tested]; MASE's denominator, from before the cutoff; NaN for a flat series
    # By leaderboard name, with ENSEMBLE and BASELINE always. The ensemble's forecasts in a window use weights and
    # calibration that were not learned from that window's values or any later ones.
    forecasts: dict[str, Distribution]
    leaderboard: pl.DataFrame  # kept, so that a saved one stays the same when the scores change
    notes: list[Note]

    def renumbered(self, keys: pl.DataFrame, new_keys: pl.DataFrame) -> Self:
        """For a panel that has gained series."""
        series = find_series(new_keys, keys[self.series]).astype(np.int64)
        # A new series can undo a level of a hierarchy, whose totals then have no place.
        actual = np.where(series[:, None] < 0, np.nan, self.actual)
        notes = list(dict.fromkeys([*self.notes, wording.new_series_untested()]))
        return replace(self, series=np.maximum(series, 0), actual=actual, notes=notes)


class BacktestWindows:
    """The past at each cutoff, and apart from it, the truth."""

    def __init__(self, sample: Panel, cutoffs: Integers, pasts: list[TrainingWindow], horizon: int) -> None:
        self.cutoffs, self.pasts = cutoffs, pasts
        self._calendar, self._end = sample.calendar, usual_end(sample)
        self._positions = cutoffs[:, None] + np.arange(1, horizon + 1)
        shape = (len(cutoffs), len(sample))
        self.actual = np.array([sample.at(positions) for positions in self._positions]).reshape(*shape, horizon)
        self.scale = np.array([past.traits.scale for past in pasts]).reshape(shape)
        self._changes = np.array([past.typical_change for past in pasts]).reshape(shape)
        self._kinds = np.array([past.kinds for past in pasts], dtype=np.int64).reshape(shape)
        begun = np.array([past.traits.known > 0 for past in pasts], dtype=bool).reshape(shape)
        self._tested = begun & (sample.last > cutoffs[:, None])
        self.actual[~self._tested] = np.nan

    def trial(self, candidate: ForecastCandidate, answers: list[tuple[Distribution, Flags]]) -> ForecastTrial:
        """In the windows after its last answer, the candidate counts as failed."""
        answers = answers + [(own, np.ones_like(failed)) for own, failed in answers[-1:]] * (
            len(self.pasts) - len(answers)
        )
        failed = np.array([failed for _, failed in answers], dtype=bool).reshape(self.actual.shape[:2])
        return ForecastTrial(
            candidate, Distribution.stack([forecast for forecast, _ in answers], self.actual.shape), failed
        )

    def learn(self, trials: list[ForecastTrial], now: TrainingWindow, cutoff: float = np.inf) -> Blend:
        """The blend that the values up to `cutoff` call for. `now` is the past at that cutoff."""
        hidden = np.array([*map(now.judged.tells_nothing, self.cutoffs, self._positions)], bool).reshape(
            self.actual.shape
        )
        usable = np.where((self._positions[:, None] <= cutoff) & ~hidden, self.actual, np.nan)
        counts = emphasis(self._calendar, self.cutoffs, min(cutoff, self._end), self.actual.shape[2])
        return learn_blend(trials, usable, counts, self._changes, self._kinds, now)

    def replay_all(
        self, trials: dict[str, ForecastTrial], threads: int, idle: Sequence[ForecastTrial] = ()
    ) -> dict[str, Distribution]:
        """The held-out forecasts of the ensemble, of each member alone, and of the baseline.

        `idle` members were dropped for what the first window showed, so in that window they are still in the ensemble.
        """
        teams = {name: [trial] for name, trial in trials.items()}
        if len(trials) > 1 or idle:
            teams = {ENSEMBLE: [*trials.values(), *idle]} | teams
        finishes = [TrainingWindow.finish] * len(teams)
        if BASELINE not in teams:
            answers = [(past.yardstick(), np.zeros(len(past.panel), bool)) for past in self.pasts]
            teams[BASELINE] = [self.trial(ForecastCandidate(SeasonalNaive()), answers)]
            finishes.append(TrainingWindow.bounded)
        work = zip(teams.values(), finishes, strict=True)
        replays = dict(zip(teams, map_in_threads(lambda each: self._replay(*each), work, threads), strict=True))
        return {ENSEMBLE: next(iter(replays.values()))} | replays  # one member is its own ensemble

    def _replay(
        self, trials: list[ForecastTrial], finish: Callable[[TrainingWindow, Distribution], Distribution]
    ) -> Distribution:
        """What the blend would have said at each cutoff, with weights and calibration learned only before it."""
        replayed = Distribution.blank(self.actual.shape)
        for window, past in enumerate(self.pasts):
            blend, tested = self.learn(trials, past, self.cutoffs[window]), self._tested[window]
            failed = np.stack([trial.failed[window] for trial in trials])
            blended = blend.apply([trial.forecasts.take(window) for trial in trials], failed, self._kinds[window])
            replayed.put((window, tested), finish(past, blended.rounded()).take(tested))
        return replayed

    def leaderboard(
        self, forecasts: dict[str, Distribution], weights: dict[str, float], seconds: dict[str, float]
    ) -> pl.DataFrame:
        """Best first. `versus_naive` is the error as a share of seasonal naive's."""
        rows = [
            {"model": name, **self._score(own), "weight": weights.get(name, 0.0), "seconds": seconds.get(name, 0.0)}
            for name, own in forecasts.items()
        ]
        baseline = pl.col("mase").filter(pl.col("model") == BASELINE).first()
        board = pl.DataFrame(rows).fill_nan(None)
        board = board.with_columns(versus_naive=pl.when(baseline > 0).then(pl.col("mase") / baseline))
        return board.sort("mase", "mae", nulls_last=True, maintain_order=True)

    def _score(self, forecasts: Distribution) -> dict[str, float]:
        """Absolute errors judge the median and squared errors the mean, since that is what each aims at."""
        actual, quantiles = self.actual, forecasts.at((0.1, 0.5, 0.9))
        low, median, high = np.moveaxis(quantiles, -1, 0)
        scaled = np.abs(actual - median) / self.scale[..., None]
        return {
            "mase": float(metrics.mean_of_known(metrics.mean_of_known(scaled, axis=(0, 2)))),
            "rmse": metrics.rmse(actual, forecasts.mean),
            "mae": metrics.mae(actual, median),
            "smape": metrics.smape(actual, median),
            "r2": metrics.r2(actual, forecasts.mean),
            "coverage": metrics.coverage(actual, low, high),
            "wape": metrics.wape(actual, forecasts.mean),
            "bias": metrics.bias(actual, forecasts.mean),
        }

    def notes(self, series: int) -> list[Note]:
        """What the backtest could not test, of so many series in all."""
        if not len(self.cutoffs):
            return [wording.too_short_to_backtest()]
        compared = np.isfinite(self.actual)
        tested, reached = compared.any(axis=2), np.flatnonzero(compared.any(axis=(0, 1)))
        notes = [wording.backtest_sampled(tested.shape[1], series)] if tested.shape[1] < series else []
        if untested := int((~tested.any(axis=0)).sum()):
            notes.append(wording.series_untested(untested))
        if flat := int((tested.any(axis=0) & ~(tested & np.isfinite(self.scale)).any(axis=0)).sum()):
            notes.append(wording.flat_series_unscaled(flat))
        if len(reached) and reached[-1] + 1 < compared.shape[2]:
            notes.append(wording.later_steps_untested(reached[-1] + 1))
        if resemblance(self._calendar, self.cutoffs, self._end, compared.shape[2]).sum() < 0.5:
            notes.append(wording.time_of_year_untested())
        return notes
