"""The pretrained network as a model: as it ships, tuned on the user's series, or trained on them alone."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats
from foretell.kernels.threads import map_chunks
from foretell.models.base import LEVELS, Prediction, State, Task
from foretell.models.pooled.examples import ExampleModel, Examples, Origins, chain_periods
from foretell.models.pooled.pretrained import ForecastNetwork, Lessons, TuningPlan, shipped
from foretell.series.panel import Panel

_BATCH, _STEPS = 32, 8  # origins, and steps ahead of each
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class NeuralPrior(ExampleModel):
    """The network as it ships. It needs no training, so a short history cannot mislead it."""

    name: ClassVar[str] = "neural_prior"

    def _examples(self, panel: Panel, task: Task) -> Examples:
        """In logarithms only for the drivers of sales, which act as factors."""
        return Examples(panel, task.horizon, logarithms=panel.drivers is not None and not panel.calendar.within_day)

    def _features(self, examples: Examples, origins: Origins) -> Floats:
        return origins.features

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        # A saved forecast carries the weights, so that it stays the same when a release ships new ones.
        return previous or shipped().narrowed(chain_periods(panel.calendar)[0] > 0).state()

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        network, examples = ForecastNetwork.from_state(state), self._examples(panel, task)
        quantiles = np.empty((len(panel), task.horizon, len(LEVELS)))

        def predict_some(chosen: slice) -> None:
            origins = examples.latest(chosen)
            quantiles[chosen] = examples.restore(
                origins, network.predict(origins.context, self._features(examples, origins))
            )

        map_chunks(predict_some, len(panel), task.threads, max(_ROWS_AT_ONCE // task.horizon, 1))
        return Prediction.from_quantiles(quantiles)


@dataclass(frozen=True)
class Neural(NeuralPrior):
    """The shipped network, tuned on the panel, its calendar and its drivers."""

    name: ClassVar[str] = "neural"
    trains_in_rounds: ClassVar[bool] = True
    _most_rounds: ClassVar[int] = 150
    _rate: ClassVar[float] = 4e-4
    _decay: ClassVar[float] = 30.0

    def _examples(self, panel: Panel, task: Task) -> Examples:
        """In logarithms where it can, so that it errs otherwise than the network as it ships."""
        return Examples(panel, task.horizon)

    def _features(self, examples: Examples, origins: Origins) -> Floats:
        return np.concatenate([origins.features, examples.driver_features(origins), examples.waves(origins)], axis=2)

    def _start(self, task: Task) -> ForecastNetwork:
        return shipped()

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        if previous and task.rehearsal:
            return previous
        # Seeded by the cutoff too, so that each window trains on other examples.
        examples, random = self._examples(panel, task), np.random.default_rng([task.seed, int(panel.last.max()) % 997])
        # More than three passes learn noise. A backtest needs only to tell whether tuning helps.
        rounds = int(
            np.clip(3 * examples.origin_count // (2 * _BATCH), 10, self._most_rounds * (0.6 if task.rehearsal else 1))
        )
        origins = examples.sample(min(2 * rounds * _BATCH // 3, 2 * examples.origin_count), _STEPS, random)
        features = self._features(examples, origins)
        anchor = self._start(task).narrowed(examples.chains, features.shape[2] - origins.features.shape[2])
        network = ForecastNetwork.from_state(anchor.state())
        if len(features):
            targets, usable = examples.targets(origins)
            outcomes = np.stack([targets, examples.floors(origins), usable * examples.importance(origins)])
            plan = TuningPlan(rounds, _BATCH, self._rate, self._decay, task.must_stop)
            network.tune(Lessons(origins.context, features, outcomes), plan, anchor, random)
        return network.state()


@dataclass(frozen=True)
class NeuralWindow(Neural):
    """The same design with random weights, whose decoder is trained on the panel alone."""

    name: ClassVar[str] = "neural_window"
    _most_rounds: ClassVar[int] = 600
    _rate: ClassVar[float] = 1e-3
    _decay: ClassVar[float] = 1.0

    def _start(self, task: Task) -> ForecastNetwork:
        return ForecastNetwork.untrained(shipped().encoder.sizes, shipped().decoder.sizes, task.seed)
