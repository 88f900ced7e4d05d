"""`Decomposition`: its `fit` and `predict` over a whole panel."""

from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats
from foretell.models.base import LEVELS, Model, Prediction, State, Task, choice_notes
from foretell.models.decomposition.batches import LONGEST_HISTORY, Batch, batches, for_each
from foretell.models.decomposition.fitting import fit_batch
from foretell.models.decomposition.projection import horizon_of, median_to_mean, project, spread_of
from foretell.models.decomposition.scaling import from_sum
from foretell.models.decomposition.settings import DecompositionSettings
from foretell.models.decomposition.terms import RegressionTerms
from foretell.notes import Note
from foretell.series.panel import Panel

_WIDEST_LOG_SPREAD = 1.5


@dataclass(frozen=True)
class Decomposition(DecompositionSettings, Model):
    """A piecewise-linear trend, Fourier seasons, holidays and drivers, with recent errors carried forward.

    Args:
        mode: "additive" or "multiplicative"; "auto" keeps whichever is more likely, for each series.
        yearly, weekly, daily: A Fourier order, or 0 to leave the season out. By default, the order suits the calendar,
            once the series is long enough.
        seasons: More seasons, as {name: (period in steps, order)}.
        day_of_month: Whether each day of the month has an effect. By default, where a daily series shows one.
        trend: "linear", "flat", "damped" or "saturating"; "auto" damps the slope as far as it is in doubt.
        damping: The share of a damped slope that is left after each step.
        cap, floor: The limits of a saturating trend.
        change_points: At how many places the slope may change.
        change_point_range: The share of the history that those places are spread over.
    """

    name: ClassVar[str] = "decomposition"
    handles_gaps: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        panel = panel.tail(LONGEST_HISTORY)
        state = _blank_state(RegressionTerms.of(self, panel), len(panel))
        has_values = np.array([np.isfinite(panel.series(index)).any() for index in range(len(panel))], dtype=bool)
        for_each(partial(fit_batch, self, state=state), batches(self, panel, panel.lengths * has_values), task.threads)
        return state

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        mean, spread = np.full((2, len(panel), task.horizon), np.nan)
        quantiles = np.full((*mean.shape, len(LEVELS)), np.nan)

        def predict_some(batch: Batch) -> None:
            rows = batch.chosen
            mean[rows], spread[rows], quantiles[rows] = self._distribution(batch, batch.own(state), task.horizon)

        for_each(predict_some, batches(self, panel, state["length"], task.horizon), task.threads)
        return Prediction(mean, spread, quantiles)

    def choices(self, state: State) -> list[Note]:
        modes = np.where(state["multiplicative"], "multiplicative", "additive")
        return choice_notes(self, "mode", modes, state["length"] > 0) if self.mode == "auto" else []

    def follow(self, state: State, panel: Panel, task: Task) -> Floats:
        """[series, `task.horizon`]; the steps of `panel` after those in `state`, each forecast from those before it."""
        forecasts = np.full((len(panel), task.horizon), np.nan)

        def follow_some(batch: Batch) -> None:
            own = batch.own(state)
            total = project(self, batch.terms, own, batch.panel, task.horizon).total
            steps = own["length"][:, None] + np.arange(task.horizon)
            forecasts[batch.chosen] = from_sum(own, np.take_along_axis(total, steps, axis=1))

        for_each(follow_some, batches(self, panel, state["length"], task.horizon), task.threads)
        return forecasts

    def _distribution(self, batch: Batch, state: State, horizon: int) -> tuple[Floats, Floats, Floats]:
        """The mean, the spread and the quantiles, which are skewed in a multiplicative series."""
        total = project(self, batch.terms, state, batch.panel, horizon).total[horizon_of(batch.panel, horizon)]
        mean = np.maximum(from_sum(state, total), state["least"][:, None])
        logged, spread = state["multiplicative"][:, None], spread_of(batch.terms, state, horizon)
        spread = np.where(logged, np.minimum(spread, _WIDEST_LOG_SPREAD), spread)
        middle = total - median_to_mean(state)[:, None]
        quantiles = np.stack([from_sum(state, middle + NormalDist().inv_cdf(at) * spread) for at in LEVELS], axis=-1)
        return mean, spread * np.where(logged, mean + state["lift"][:, None], 1), quantiles


def _blank_state(terms: RegressionTerms, count: int) -> State:
    """A series that is never fitted keeps a length of 0."""
    state: State = {name: np.zeros(count) for name in ("lift", "centre", "scale", "noise", "limit", "least")}
    state |= {name: np.zeros(count, np.int64) for name in ("first", "length")}
    state |= {f"driver_{name}": np.zeros((count, len(terms.drivers))) for name in ("mean", "origin", "weight")}
    state |= {"coefficients": np.zeros((count, terms.width)), "clear": np.zeros((count, terms.width), bool)}
    return state | {"gains": np.zeros((count, 4)), "multiplicative": np.zeros(count, bool)}
