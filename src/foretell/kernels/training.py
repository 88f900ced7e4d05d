"""The element-by-element parts of training a network, fused so that the matrix products dominate."""

from typing import Any

import numpy as np

from foretell.arrays import Floats
from foretell.kernels.adam import adam_update
from foretell.kernels.compiler import kernel


@kernel
def pinball_gradient(outputs: Floats, shared: Floats, targets: Floats, weights: Floats, levels: Floats) -> None:
    """Replace `outputs` [rows, levels, steps] and `shared` [rows, steps], which add up, with the loss's gradient."""
    misses = np.empty(outputs.shape[2], dtype=np.float32)
    for row in range(outputs.shape[0]):
        for step in range(len(misses)):
            misses[step] = targets[row, step] - shared[row, step]
            shared[row, step] = 0
        for index in range(len(levels)):
            level = levels[index]
            for step in range(len(misses)):
                gradient = weights[row, step] * (np.float32(outputs[row, index, step] > misses[step]) - level)
                outputs[row, index, step] = gradient
                shared[row, step] += gradient


_adam_update = kernel(adam_update, inline="always")


@kernel
def adam_step(
    weights: Floats, anchor: Floats, slope: Floats, mean: Floats, square: Floats, rate: Any, pull: Any, forgetting: Any
) -> None:
    """`adam_update` in one pass over the weights."""
    for at in range(len(weights)):
        weights[at], mean[at], square[at] = _adam_update(
            weights[at], anchor[at], slope[at], mean[at], square[at], rate, pull, forgetting
        )
