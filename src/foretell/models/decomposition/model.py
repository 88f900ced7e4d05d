"""`Decomposition`: its settings, and its `fit` and `predict` over a whole panel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from foretell.arrays import Floats
from foretell.errors import InputError, require_choice, require_whole_number
from foretell.models.base import LEVELS, Model, Prediction, State, Task, choice_notes
from foretell.models.decomposition.batches import LONGEST_HISTORY, Batch, batches, for_each
from foretell.models.decomposition.fitting import fit_batch
from foretell.models.decomposition.projection import horizon_of, median_to_mean, project, spread_of
from foretell.models.decomposition.scaling import from_sum
from foretell.models.decomposition.terms import Terms
from foretell.notes import Note
from foretell.series.panel import Panel

_MOST_TERMS = 200  # of a season's order, and of change points; the work grows with their cube
_WIDEST_LOG_SPREAD = 1.5
_RESERVED = ("trend", "yearly", "weekly", "daily", "day_of_month", "holidays", "unexplained")


@dataclass(frozen=True)
class Decomposition(Model):
    """A piecewise-linear trend, Fourier seasons, holidays and drivers, with recent errors carried forward."""

    name: ClassVar[str] = "decomposition"
    handles_gaps: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True

    mode: str = "auto"  # or "additive", "multiplicative"
    # Fourier orders. None suits the order to the calendar, once the series is long enough; 0 leaves the season out.
    yearly: int | None = None
    weekly: int | None = None
    daily: int | None = None
    # More seasons, as {name: (period in steps, order)}; kept as (name, period, order), which can be hashed.
    seasons: Mapping[str, Sequence[float]] | Sequence[Sequence[Any]] = ()
    day_of_month: bool | None = None
    trend: str = "auto"  # damped as far as the slope is in doubt; or "linear", "flat", "damped", "saturating"
    damping: float = 0.95  # the share of a damped slope that is left after each step
    cap: float | None = None  # of a saturating trend
    floor: float = 0.0
    change_points: int = 20  # how many places are tried
    change_point_range: float = 0.9  # the share of the history that they are spread over

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, ("auto", "additive", "multiplicative"))
        require_choice("trend", self.trend, ("auto", "linear", "flat", "damped", "saturating"))
        for option in ("yearly", "weekly", "daily"):
            if getattr(self, option) is not None:
                _require_count(option, getattr(self, option), least=0)
        _require_count("change_points", self.change_points, least=0)
        _require_number("change_point_range", self.change_point_range, above=0, most=1)
        _require_number("damping", self.damping, above=0, most=1)
        if (self.trend == "saturating") != (self.cap is not None):
            raise InputError(f'trend is {self.trend!r} and cap is {self.cap!r}. Give trend="saturating" with a cap.')
        if self.cap is not None:
            _require_number("cap", self.cap, above=_require_number("floor", self.floor))
        object.__setattr__(self, "seasons", _checked_seasons(self.seasons))

    @property
    def custom_seasons(self) -> tuple[tuple[str, float, int], ...]:
        return _checked_seasons(self.seasons)

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        panel = panel.tail(LONGEST_HISTORY)
        state = _blank_state(Terms.of(self, panel), len(panel))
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
        """[series, horizon]; the steps after those that were fitted, each forecast from the values before it."""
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


def _blank_state(terms: Terms, count: int) -> State:
    """A series that is never fitted keeps a length of 0."""
    state: State = {name: np.zeros(count) for name in ("lift", "centre", "scale", "noise", "limit", "least")}
    state |= {name: np.zeros(count, np.int64) for name in ("first", "length")}
    state |= {f"driver_{name}": np.zeros((count, len(terms.drivers))) for name in ("mean", "origin", "weight")}
    state |= {"coefficients": np.zeros((count, terms.width)), "clear": np.zeros((count, terms.width), bool)}
    return state | {"gains": np.zeros((count, 4)), "multiplicative": np.zeros(count, bool)}


def _require_count(option: str, value: object, least: int) -> int:
    count = require_whole_number(option, value, least)
    if count > _MOST_TERMS:
        raise InputError(f"{option} is {count}. Give {_MOST_TERMS} or less.")
    return count


def _require_number(option: str, value: object, above: float = -np.inf, most: float = np.inf) -> float:
    if isinstance(value, Real) and np.isfinite(float(value)) and above < float(value) <= most:
        return float(value)
    limits = [f"{words} {limit:g}" for words, limit in ((" above", above), (" at most", most)) if np.isfinite(limit)]
    raise InputError(f"{option} is {value!r}. Give a number{' and'.join(limits)}.")


def _checked_seasons(seasons: Any) -> tuple[tuple[str, float, int], ...]:
    try:
        rows = [(name, *rest) for name, rest in seasons.items()] if isinstance(seasons, Mapping) else seasons
        unpacked = [(str(name), period, order) for name, period, order in rows]
    except (TypeError, ValueError) as error:
        raise InputError(f'seasons is {seasons!r}. Give {{"name": (period in steps, Fourier order)}}.') from error
    for name, period, order in unpacked:
        if name in _RESERVED:
            raise InputError(f"seasons names {name!r}, which is a part of every decomposition. Give another name.")
        _require_number(f"The period of {name!r}", period, above=np.nextafter(2, 0))
        _require_count(f"The order of {name!r}", order, least=1)
    return tuple((name, float(period), int(order)) for name, period, order in unpacked)
