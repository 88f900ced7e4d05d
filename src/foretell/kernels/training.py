"""The element-by-element parts of training a network, fused so that the matrix products dominate."""

import numpy as np

from foretell.arrays import Floats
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


@kernel
def adam_step(
    weights: Floats, anchor: Floats, gradient: Floats, mean: Floats, square: Floats, rate: np.float32, pull: np.float32
) -> None:
    """Adam, with the weights decaying towards `anchor`."""
    for index in range(len(weights)):
        slope = gradient[index]
        mean[index] += np.float32(0.1) * (slope - mean[index])
        # The floor keeps an idle weight's moments out of the slow subnormal range.
        square[index] += np.float32(0.02) * (slope * slope + np.float32(1e-16) - square[index])
        mean[index] = mean[index] if abs(mean[index]) > np.float32(1e-20) else np.float32(0)
        weights[index] += pull * (anchor[index] - weights[index]) - rate * mean[index] / np.sqrt(square[index])
