"""Adam's update, written once: NumPy runs it on whole arrays, and `kernels.training` compiles it for single weights.

It is apart from the compiled kernels so that `fit` does not load Numba.
"""

from typing import Any

import numpy as np


def adam_update(
    weights: Any, anchor: Any, slope: Any, mean: Any, square: Any, rate: Any, pull: Any, forgetting: Any
) -> tuple[Any, Any, Any]:
    """Arrays change in place. The weights decay by `pull` towards `anchor`; `forgetting` is 1 - beta 2."""
    # The tiny constants keep an idle weight's moments out of the slow subnormal range.
    mean += np.float32(0.1) * (slope - mean)
    mean += np.float32(1e-30)
    square += forgetting * (slope * slope + np.float32(1e-16) - square)
    weights += pull * (anchor - weights) - rate * mean / np.sqrt(square)
    return weights, mean, square
