"""Where ordinary scores end."""

import numpy as np

from foretell.arrays import Floats

# For each method: the chance left for an ordinary row to pass the fence, and the least score that can be an anomaly.
# The chances differ because the forest's scores are bounded, and the local outlier factor's have a long tail.
_STRICTNESS = {"auto": (5e-5, 2.0), "isolation_forest": (3e-3, 0.55), "lof": (1e-7, 2.0)}
_LARGEST_CLUMP = 0.1


def natural_threshold(scores: Floats, method: str) -> float:
    """Past the tail that the ordinary rows' scores would have, so that a clean table has about none flagged."""
    chance, least = _STRICTNESS[method]
    falling = np.sort(scores)[::-1]
    fence = _fence(falling, chance)
    # Many anomalies would pass for the tail itself, so it is also measured without those above a wide gap.
    top = falling[: max(int(_LARGEST_CLUMP * len(falling)), 1) + 1]
    clump = int(np.argmax((top[:-1] / top[1:] > 1.1) * np.arange(1, len(top)))) + 1
    without = _fence(falling[clump:], chance)
    return max(min(fence, without) if falling[clump - 1] > without else fence, least)


def threshold_for_share(scores: Floats, share: float) -> float:
    """The score above which that share of the rows lie; fewer where rows tie at it."""
    falling = np.sort(scores[~np.isnan(scores)])[::-1]
    return float(falling[min(round(share * len(falling)), len(falling) - 1)])


def _fence(scores: Floats, chance: float) -> float:
    """Continue the tail between the top 25% and the top 8% as an exponential."""
    lower, upper = np.quantile(scores, [0.75, 0.92])
    return float(upper + (upper - lower) * np.log(0.08 / chance) / np.log(0.25 / 0.08))
