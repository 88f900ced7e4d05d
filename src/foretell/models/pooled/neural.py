"""Small networks pooled over all series, trained on the quantile loss."""

from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats
from foretell.models.base import Model, Prediction, State, Task
from foretell.models.pooled.examples import COMMON_FEATURES, Examples
from foretell.models.pooled.network import Network, Schedule
from foretell.series.panel import Panel

_LONGEST_WINDOW_HORIZON = 400


@cache
def _prior() -> Network:
    """Trained on generated series alone, by tools/train_prior.py."""
    with resources.files("foretell.models.pooled").joinpath("prior.npy").open("rb") as file:
        return Network(COMMON_FEATURES, 1, np.load(file))


def _prediction(examples: Examples, scaled: Floats) -> Prediction:
    quantiles = examples.restore(examples.latest, scaled.reshape(len(examples.panel), examples.horizon, -1))
    return Prediction.from_quantiles(quantiles)


def _random(panel: Panel, task: Task) -> np.random.Generator:
    """Seeded by the cutoff too, so that each window trains on other examples."""
    return np.random.default_rng([task.seed, int(panel.last.max()) % 997])


def _effort(task: Task, previous: State | None) -> float:
    """Training goes on from window to window, so after the first it needs only to take in the new rows."""
    return 1.0 if previous is None else 0.25 if task.rehearsal else 0.7


@dataclass(frozen=True)
class NeuralPrior(Model):
    """The network as it ships. It needs no training, so a short history cannot mislead it."""

    name: ClassVar[str] = "neural_prior"
    pooled: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        # A saved forecast carries the weights, so that it stays the same when a release ships new ones.
        return {"weights": _prior().weights}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        examples = Examples(panel, task.horizon)
        table = examples.common_features(examples.latest, examples.every_step(examples.latest))
        return _prediction(
            examples, Network(COMMON_FEATURES, 1, state["weights"]).predict(table.reshape(-1, COMMON_FEATURES))
        )


@dataclass(frozen=True)
class Neural(Model):
    """The shipped network, trained further on the panel, its calendar and its drivers. It forecasts a step a row."""

    name: ClassVar[str] = "neural"
    pooled: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True
    trains_in_rounds: ClassVar[bool] = True

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        examples, random = Examples(panel, task.horizon), _random(panel, task)
        batch = int(np.clip(examples.origin_count // 16, 64, 256))
        # More than three passes learn noise, except where two seasons leave much that is regular to learn.
        least = 400 if len(panel.calendar.seasons) > 1 else 0
        rounds = int(_effort(task, previous) * np.clip(3 * examples.origin_count // batch, least, 1000))
        origins, steps = examples.sample_steps(min(rounds * batch, 200_000), 4, random)
        table = examples.step_table(origins, steps)
        anchor = _prior().with_inputs(table.shape[1])
        network = Network(table.shape[1], 1, anchor if previous is None else previous["weights"])
        network.anchor = anchor
        if len(table):
            targets, weights = examples.targets(origins, steps)
            schedule = Schedule(rounds, batch, rate=1.5e-3, decay=1.5, must_stop=task.must_stop)
            network.train(table, targets.reshape(-1, 1), weights.reshape(-1, 1), schedule, random)
        return {"weights": network.weights}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        examples = Examples(panel, task.horizon)
        table = examples.step_table(examples.latest, examples.every_step(examples.latest))
        return _prediction(examples, Network(table.shape[1], 1, state["weights"]).predict(table))


@dataclass(frozen=True)
class NeuralWindow(Model):
    """A network trained from nothing, from a long window of lags to the whole horizon at once."""

    name: ClassVar[str] = "neural_window"
    pooled: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True
    trains_in_rounds: ClassVar[bool] = True

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        examples, random = Examples(panel, task.horizon), _random(panel, task)
        if task.horizon > _LONGEST_WINDOW_HORIZON or not examples.origin_count:
            return {}
        batch = 128
        rounds = int(_effort(task, previous or None) * np.clip(5 * examples.origin_count // batch, 100, 1000))
        # A long horizon makes rows wide, so fewer of them fit in the same memory.
        origins = examples.sample(
            min(rounds * batch, 2 * examples.origin_count, 40_000, 2_000_000 // task.horizon), random
        )
        table = examples.window_table(origins)
        if not len(table):
            return {}
        network = Network(table.shape[1], task.horizon, previous["weights"] if previous else None)
        if not previous:
            network.initialise(random)
        schedule = Schedule(rounds, batch, rate=3e-3, decay=0.4, must_stop=task.must_stop)
        network.train(table, *examples.targets(origins, examples.every_step(origins)), schedule, random)
        return {"weights": network.weights}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        if not state:
            return Prediction(np.full((len(panel), task.horizon), np.nan))
        examples = Examples(panel, task.horizon)
        table = examples.window_table(examples.latest)
        return _prediction(examples, Network(table.shape[1], task.horizon, state["weights"]).predict(table))
