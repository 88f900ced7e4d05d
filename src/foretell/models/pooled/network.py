"""A small network in NumPy: two hidden layers and a linear skip, trained on the quantile loss."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foretell.arrays import Floats
from foretell.kernels.training import adam_step, pinball_gradient
from foretell.models.base import LEVELS, Stop

_WIDTH = 128
_BLOCK = 2048  # rows whose hidden layers stay in the processor's cache
_LEVELS = LEVELS.astype(np.float32)


@dataclass(frozen=True)
class Schedule:
    rounds: int
    batch: int
    rate: float
    decay: float  # of the weights towards their anchor, per unit of rate
    must_stop: Stop = lambda: False


class Network:
    """Maps [rows, inputs] to quantiles [rows, steps, LEVELS]. All its weights are views of one flat array."""

    def __init__(self, inputs: int, steps: int, weights: Floats | None = None) -> None:
        width, outputs = _WIDTH, len(LEVELS) * steps
        self._steps = steps
        self._shapes = [
            (inputs, width),
            (width,),
            (width, width),
            (width,),
            (width, outputs),
            (outputs,),
            (inputs, steps),
        ]
        size = sum(int(np.prod(shape)) for shape in self._shapes)
        self.weights = np.zeros(size, dtype=np.float32) if weights is None else weights.astype(np.float32).reshape(size)
        self.anchor = np.zeros_like(self.weights)  # what the weights decay towards
        self._layers = self._views(self.weights)

    def _views(self, flat: Floats) -> list[Floats]:
        edges = np.cumsum([np.prod(shape) for shape in self._shapes])[:-1]
        return [part.reshape(shape) for part, shape in zip(np.split(flat, edges), self._shapes, strict=True)]

    def initialise(self, random: np.random.Generator) -> None:
        first, _, second, _, _, output_bias, _ = self._layers
        first[:] = random.standard_normal(first.shape) * 0.7 / np.sqrt(len(first))
        second[:] = random.standard_normal(second.shape) / np.sqrt(len(second))
        output_bias[:] = np.repeat([NormalDist().inv_cdf(level) for level in LEVELS], self._steps)

    def with_inputs(self, inputs: int) -> Floats:
        """The weights of the same function with more inputs, which it ignores."""
        wider = Network(inputs, self._steps)
        for new, old in zip(wider._layers, self._layers, strict=True):
            new[: len(old)] = old
        return wider.weights

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        first, first_bias, second, second_bias, output, output_bias, skip = self._layers
        lower = inputs @ first
        lower += first_bias
        np.maximum(lower, 0, out=lower)
        upper = lower @ second
        upper += second_bias
        np.maximum(upper, 0, out=upper)
        outputs = upper @ output
        outputs += output_bias
        return lower, upper, outputs, inputs @ skip

    def predict(self, inputs: Floats) -> Floats:
        blocks = range(0, max(len(inputs), 1), _BLOCK)
        return np.concatenate([self._quantiles(inputs[start : start + _BLOCK]) for start in blocks])

    def _quantiles(self, inputs: Floats) -> Floats:
        _, _, outputs, shared = self._forward(inputs)
        quantiles = outputs.reshape(len(inputs), len(LEVELS), self._steps) + shared[:, None]
        return np.sort(quantiles.transpose(0, 2, 1), axis=2)

    def train(
        self, inputs: Floats, targets: Floats, weights: Floats, schedule: Schedule, random: np.random.Generator
    ) -> None:
        """`targets` and `weights` are [rows, steps]."""
        gradient, mean, square = (np.zeros_like(self.weights) for _ in range(3))
        slopes = self._views(gradient)
        _, _, second, _, output, _, _ = self._layers
        ones = np.ones(schedule.batch, dtype=np.float32)
        for done in range(schedule.rounds):
            if schedule.must_stop():
                break
            rows = random.integers(len(inputs), size=schedule.batch)
            batch = inputs.take(rows, axis=0)
            lower, upper, outputs, shared = self._forward(batch)
            pinball_gradient(outputs.reshape(len(rows), len(LEVELS), -1), shared, targets[rows], weights[rows], _LEVELS)
            upper_slope = outputs @ output.T
            upper_slope *= upper > 0
            lower_slope = upper_slope @ second.T
            lower_slope *= lower > 0
            for index, (below, above) in enumerate(((batch, lower_slope), (lower, upper_slope), (upper, outputs))):
                np.matmul(below.T, above, out=slopes[2 * index])
                np.matmul(ones, above, out=slopes[2 * index + 1])
            np.matmul(batch.T, shared, out=slopes[6])
            rate = schedule.rate * min((done + 1) / (0.05 * schedule.rounds + 10), 1 - done / schedule.rounds)
            adam_step(
                self.weights, self.anchor, gradient, mean, square, np.float32(rate), np.float32(rate * schedule.decay)
            )
