"""A small network in NumPy, and its optimiser. Each job brings its own loss and its own plan of learning rates."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from foretell.arrays import Floats
from foretell.kernels.adam import adam_update


class Network:
    """Layers with ReLU between them. Their weights are views of one flat array, so that Adam updates all at once.

    `sizes` are of the input, each hidden layer and the output.
    The flat array, which saved models hold, is each layer's weights and then its biases.
    """

    def __init__(self, sizes: Sequence[int], weights: Floats | None = None) -> None:
        self.sizes = sizes
        ends = np.cumsum([(before + 1) * after for before, after in pairwise(sizes)])
        count = ends[-1]
        self.weights = np.zeros(count, np.float32) if weights is None else np.array(weights, np.float32).reshape(count)
        blocks = np.split(self.weights, ends[:-1])
        shaped = [block.reshape(-1, size) for block, size in zip(blocks, sizes[1:], strict=True)]
        self.layers = [(block[:-1], block[-1]) for block in shaped]

    def forward(self, inputs: Floats, shifts: Floats | None = None) -> list[Floats]:
        """The input, each hidden layer's values, and the last layer's output; each is [rows, its size].

        `shifts` [groups, size] are added to the first layer's sums, each to an equal run of rows.
        """
        values = [inputs]
        for depth, (weights, biases) in enumerate(self.layers, start=1):
            sums = values[-1] @ weights
            if depth == 1 and shifts is not None:
                grouped = sums.reshape(len(shifts), -1, len(biases))
                grouped += (shifts + biases)[:, None]
            else:
                sums += biases
            values.append(np.maximum(sums, 0, out=sums) if depth < len(self.layers) else sums)
        return values


class Adam:
    """Trains a network a batch at a time, with weights that decay towards `anchor`.

    `update` is `adam_update`, or its compiled form.
    """

    def __init__(
        self, network: Network, forgetting: float, anchor: Any = 0.0, update: Callable[..., Any] = adam_update
    ) -> None:
        self._network, self._forgetting, self._anchor, self._update = network, np.float32(forgetting), anchor, update
        self._slopes = Network(network.sizes)
        self._mean, self._square = np.zeros_like(network.weights), np.zeros_like(network.weights)

    def step(self, values: list[Floats], error: Floats, rate: float, pull: float) -> None:
        """`values` are from `forward`; `error` is the loss's gradient at the last layer."""
        network, slopes, ones = self._network, self._slopes, np.ones(len(error), np.float32)
        for depth in reversed(range(len(network.layers))):
            np.matmul(values[depth].T, error, out=slopes.layers[depth][0])
            np.matmul(ones, error, out=slopes.layers[depth][1])
            if depth:
                error = np.dot(error, network.layers[depth][0].T)
                error *= values[depth] > 0
        rates = np.float32(rate), np.float32(pull), self._forgetting
        self._update(network.weights, self._anchor, slopes.weights, self._mean, self._square, *rates)
