"""Adam's update, fused so that the matrix products dominate a network's training."""

from typing import Any

from foretell.arrays import Floats
from foretell.kernels.adam import adam_update
from foretell.kernels.compiler import kernel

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
