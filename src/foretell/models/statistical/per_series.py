"""What the per-series statistical models share: a prepared history, and fitting chunk by chunk on all cores."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.threads import map_chunks
from foretell.models.base import Model, Prediction, State, Task, join_states, spare_offset, state_rows
from foretell.series.panel import Panel

_LONGEST_HISTORY, _LONGEST_CYCLES = 300, 6  # whichever is more
# A level shift or a bend in the trend passes for a weak season, so noise is taken to be more than it measures.
_NOISE_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class History:
    """The recent past of some series, end to end, with a mean absolute value of 1."""

    values: Floats  # [points]
    starts: Integers  # [series]
    ends: Integers  # [series]
    scale: Floats  # [series]; what the values were divided by. 0 for a flat series.
    offset: Floats  # [series]; what was subtracted first. 0 unless a series hardly varies for its size.
    season: int
    seasons: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def lengths(self) -> Integers:
        return self.ends - self.starts

    @cached_property
    def lowest(self) -> Floats:
        return np.minimum.reduceat(self.values, self.starts)

    @cached_property
    def highest(self) -> Floats:
        return np.maximum.reduceat(self.values, self.starts)

    @cached_property
    def seasonal(self) -> Flags:
        """Which series have the two cycles that it takes to tell a season from a trend."""
        return (self.lengths >= 2 * self.season) & (self.season > 1)

    def raw_seasonal_figures(self, relative: bool, memory: float) -> tuple[Floats, Floats]:
        """The classical decomposition's figures [series, season], and their sampling variance [series]."""
        from foretell.kernels.seasons import seasonal_figures

        figures, noise = np.zeros((len(self), self.season)), np.zeros(len(self))
        if self.seasonal.any():
            seasonal_figures(self.values, self.starts, self.ends, relative, memory, figures, noise)
        return figures, noise

    def seasonal_figures(self, relative: bool, memory: float) -> Floats:
        """[series, season]; the figures, shrunk to the share of them that is not noise."""
        figures, noise = self.raw_seasonal_figures(relative, memory)
        variance = (figures**2).sum(axis=1) / max(self.season - 1, 1)
        return figures * np.maximum(1 - (_NOISE_MARGIN * noise + 1e-18) / (variance + 1e-18), 0.0)[:, None]

    def repeat(self, figures: Floats, horizon: int) -> tuple[Floats, Floats]:
        """Seasonal `figures` [series, season] laid along the history [points], and on from it [series, horizon]."""
        series = np.repeat(np.arange(len(self)), self.lengths)
        phases = (np.arange(len(series)) - self.starts[series]) % self.season
        ahead = (self.lengths[:, None] + np.arange(horizon)) % self.season
        return figures[series, phases], np.take_along_axis(figures, ahead, axis=1)


def prepare_history(panel: Panel, length: int) -> History:
    """The last `length` steps of series that have no gaps and at least one value."""
    packed = panel.tail(length).compact()
    seasons = tuple(float(season) for season in panel.calendar.seasons if season >= 2)
    values = packed.values
    offset = spare_offset(np.minimum.reduceat(values, packed.starts), np.maximum.reduceat(values, packed.starts))
    values -= np.repeat(offset, packed.lengths)
    scale = np.add.reduceat(np.abs(values), packed.starts) / packed.lengths
    values /= np.repeat(np.where(scale > 0, scale, 1.0), packed.lengths)
    return History(values, packed.starts, packed.ends, scale, offset, panel.calendar.season, seasons)


def straying_room(lowest: Floats, highest: Floats, lengths: Integers | int, horizon: int) -> Floats:
    """[..., horizon]; how far beyond its past's extremes a forecast may go. One that goes further has run away."""
    return (highest - lowest)[..., None] * (1 + 5 * np.arange(1, horizon + 1) / np.asarray(lengths)[..., None])


def likelihood_weights(deviance: Floats) -> Floats:
    """Weights that add up to 1 along the last axis, from minus twice the log likelihood."""
    weights = np.exp(-0.5 * np.minimum(deviance - deviance.min(axis=-1, keepdims=True), 200.0))
    return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class PerSeriesModel(Model):
    """A subclass writes only the mathematics, for one chunk of prepared series."""

    def _prepare(self, panel: Panel) -> History:
        return prepare_history(panel, max(_LONGEST_HISTORY, _LONGEST_CYCLES * panel.calendar.season))

    @abstractmethod
    def _fit(self, history: History, horizon: int, previous: State | None) -> State: ...

    @abstractmethod
    def _predict(self, state: State, history: History, horizon: int) -> tuple[Floats, Floats]:
        """The mean and spread [series, horizon], in the history's units."""

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        def fit_chunk(chunk: slice) -> State:
            return self._fit(
                self._prepare(panel.take(chunk)), task.horizon, state_rows(previous, chunk) if previous else None
            )

        states = map_chunks(fit_chunk, len(panel), task.threads)
        return join_states(states) if states else {}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        mean, spread = np.empty((2, len(panel), task.horizon))

        def predict_chunk(chunk: slice) -> None:
            history = self._prepare(panel.take(chunk))
            scaled_mean, scaled_spread = self._predict(state_rows(state, chunk), history, task.horizon)
            room = straying_room(history.lowest, history.highest, history.lengths, task.horizon)
            scaled_mean = np.clip(scaled_mean, history.lowest[:, None] - room, history.highest[:, None] + room)
            mean[chunk] = scaled_mean * history.scale[:, None] + history.offset[:, None]
            spread[chunk] = scaled_spread * history.scale[:, None]

        map_chunks(predict_chunk, len(panel), task.threads, size=256)
        return Prediction(mean, spread)
