"""Small networks pooled over all series, trained on the quantile loss."""

from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import chain
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats
from foretell.kernels.training import adam_step, pinball_gradient
from foretell.learners.network import Adam, Network
from foretell.models.base import LEVELS, Prediction, State, Stop, Task
from foretell.models.pooled.examples import COMMON_FEATURES, ExampleModel, Examples
from foretell.series.panel import Panel

_LONGEST_WINDOW_HORIZON = 400
_WIDTH = 128
_BLOCK = 2048  # rows whose hidden layers stay in the processor's cache


@dataclass(frozen=True)
class TrainingPlan:
    rounds: int
    batch: int
    rate: float
    decay: float  # of the weights towards their anchor, per unit of rate
    must_stop: Stop = lambda: False


class QuantileNetwork(Network):
    """Maps [rows, inputs] to quantiles [rows, steps, LEVELS]. The skip moves all of a step's quantiles together."""

    def __init__(self, inputs: int, steps: int, weights: Floats | None = None) -> None:
        super().__init__([inputs, _WIDTH, _WIDTH, len(LEVELS) * steps], weights, skips=steps)

    def initialise(self, random: np.random.Generator) -> None:
        (first, _), (second, _), (_, output_bias) = self.layers
        first[:] = random.standard_normal(first.shape) * 0.7 / np.sqrt(len(first))
        second[:] = random.standard_normal(second.shape) / np.sqrt(len(second))
        output_bias[:] = np.repeat([NormalDist().inv_cdf(level) for level in LEVELS], self.skips)

    def with_inputs(self, inputs: int) -> Floats:
        """The weights of the same function with more inputs, which it ignores."""
        wider = QuantileNetwork(inputs, self.skips)
        for new, old in zip(chain(*wider.layers, [wider.skip]), chain(*self.layers, [self.skip]), strict=True):
            new[: len(old)] = old
        return wider.weights

    def predict(self, inputs: Floats) -> Floats:
        blocks = range(0, max(len(inputs), 1), _BLOCK)
        return np.concatenate([self._quantiles(inputs[start : start + _BLOCK]) for start in blocks])

    def _quantiles(self, inputs: Floats) -> Floats:
        outputs = self.forward(inputs)[-1].reshape(len(inputs), len(LEVELS), self.skips)
        return np.sort((outputs + (inputs @ self.skip)[:, None]).transpose(0, 2, 1), axis=2)

    def train(
        self,
        inputs: Floats,
        targets: Floats,
        weights: Floats,
        plan: TrainingPlan,
        random: np.random.Generator,
        anchor: Floats | None = None,
    ) -> None:
        """`targets` and `weights` are [rows, steps]. The network's weights decay towards `anchor`, or zero."""
        adam = Adam(self, 0.02, np.zeros_like(self.weights) if anchor is None else anchor, adam_step)
        levels = LEVELS.astype(np.float32)
        for done in range(plan.rounds):
            if plan.must_stop():
                break
            rows = random.integers(len(inputs), size=plan.batch)
            values = self.forward(inputs.take(rows, axis=0))
            outputs, shared = values[-1], values[0] @ self.skip
            pinball_gradient(outputs.reshape(len(rows), len(LEVELS), -1), shared, targets[rows], weights[rows], levels)
            rate = plan.rate * min((done + 1) / (0.05 * plan.rounds + 10), 1 - done / plan.rounds)
            adam.step(values, outputs, rate, rate * plan.decay, shared)


@cache
def _prior() -> QuantileNetwork:
    """Trained on generated series alone, by tools/train_prior.py."""
    with resources.files("foretell.models.pooled").joinpath("prior.npy").open("rb") as file:
        return QuantileNetwork(COMMON_FEATURES, 1, np.load(file))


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
class NeuralPrior(ExampleModel):
    """The network as it ships. It needs no training, so a short history cannot mislead it."""

    name: ClassVar[str] = "neural_prior"

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        # A saved forecast carries the weights, so that it stays the same when a release ships new ones.
        return {"weights": _prior().weights}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        examples = Examples(panel, task.horizon)
        table = examples.common_features(examples.latest, examples.every_step(examples.latest))
        return _prediction(
            examples, QuantileNetwork(COMMON_FEATURES, 1, state["weights"]).predict(table.reshape(-1, COMMON_FEATURES))
        )


@dataclass(frozen=True)
class Neural(ExampleModel):
    """The shipped network, trained further on the panel, its calendar and its drivers. It forecasts a step a row."""

    name: ClassVar[str] = "neural"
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
        network = QuantileNetwork(table.shape[1], 1, anchor if previous is None else previous["weights"])
        if len(table):
            targets, weights = examples.targets(origins, steps)
            plan = TrainingPlan(rounds, batch, rate=1.5e-3, decay=1.5, must_stop=task.must_stop)
            network.train(table, targets.reshape(-1, 1), weights.reshape(-1, 1), plan, random, anchor)
        return {"weights": network.weights}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        examples = Examples(panel, task.horizon)
        table = examples.step_table(examples.latest, examples.every_step(examples.latest))
        return _prediction(examples, QuantileNetwork(table.shape[1], 1, state["weights"]).predict(table))


@dataclass(frozen=True)
class NeuralWindow(ExampleModel):
    """A network trained from nothing, from a long window of lags to the whole horizon at once."""

    name: ClassVar[str] = "neural_window"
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
        network = QuantileNetwork(table.shape[1], task.horizon, previous["weights"] if previous else None)
        if not previous:
            network.initialise(random)
        plan = TrainingPlan(rounds, batch, rate=3e-3, decay=0.4, must_stop=task.must_stop)
        network.train(table, *examples.targets(origins, examples.every_step(origins)), plan, random)
        return {"weights": network.weights}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        if not state:
            return Prediction(np.full((len(panel), task.horizon), np.nan))
        examples = Examples(panel, task.horizon)
        table = examples.window_table(examples.latest)
        return _prediction(examples, QuantileNetwork(table.shape[1], task.horizon, state["weights"]).predict(table))
