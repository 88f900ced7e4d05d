"""Adam's update, written once: NumPy runs it on whole arrays, and `kernels.training` compiles it for single weights.

It is apart from the compiled kernels so that `fit` does not load Numba.
"""

from typing import Any

import numpy as np


def adam_update(
    weights: Any, anchor: Any, slope: Any, mean: Any, square: Any, rate: Any, pull: Any, forgetting: Any
) -> tuple[Any, Any, Any]:
    """Arrays change in place, `slope` too. Weights decay by `pull` towards `anchor`. `forgetting` is 1 - beta 2."""
    # Statement by statement, to keep few temporary arrays: with more, a small batch took twice as long.
    # The tiny constants keep an idle weight's moments out of the slow subnormal range.
    change = slope - mean
    change *= np.float32(0.1)
    mean += change
    mean += np.float32(1e-30)
    slope *= slope
    slope += np.float32(1e-16)
    slope -= square
    slope *= forgetting
    square += slope
    change = rate * mean
    change /= np.sqrt(square)
    decay = anchor - weights
    decay *= pull
    decay -= change
    weights += decay
    return weights, mean, square
