"""Where ordinary scores end."""

import numpy as np

from foretell.arrays import Floats, Integers

# For each method: the chance left for an ordinary row to pass the fence, and the least score that can be an anomaly.
# The chances differ because the forest's scores are bounded, and the local outlier factor's have a long tail.
_STRICTNESS = {"auto": (5e-5, 2.0), "isolation_forest": (3e-3, 0.55), "lof": (1e-7, 2.0)}
_MOST_HIDDEN = 0.2


def natural_threshold(scores: Floats, method: str, apart: float) -> float:
    """Past the tail that the ordinary rows' scores would have, so that a clean table has about none flagged.

    Many anomalies would pass for the tail itself. So the tail is also measured without the top scores, for the largest
    number of them that then all lie past it. That may lower the threshold only as far as `apart`.
    """
    chance, least = _STRICTNESS[method]
    falling = np.sort(scores)[::-1]
    counts = np.unique(np.geomspace(1, _MOST_HIDDEN * len(falling), 60).astype(int))[::-1]
    fences = np.maximum(_fences(falling, counts, chance), apart)
    found = fences[falling[counts - 1] > fences][:1]
    return float(max(min([*_fences(falling, np.zeros(1, int), chance), *found]), least))


def threshold_for_share(scores: Floats, share: float) -> float:
    """The score above which that share of the rows lie; fewer where rows tie at it."""
    falling = np.sort(scores[~np.isnan(scores)])[::-1]
    return float(falling[min(round(share * len(falling)), len(falling) - 1)])


def _fences(falling: Floats, skipped: Integers, chance: float) -> Floats:
    """Without each number of top scores, continue the tail between the top 25% and the top 8% as an exponential."""
    ranks = np.arange(len(falling))
    lower, upper = (np.interp(skipped + share * (ranks[-1] - skipped), ranks, falling) for share in (0.25, 0.08))
    return upper + (upper - lower) * np.log(0.08 / chance) / np.log(0.25 / 0.08)
