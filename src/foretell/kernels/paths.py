"""From correlated normal scores to sample paths, added straight into the totals that they belong to."""

import math

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

_MOST_COUNTS = 4096
_LARGEST_COUNTED = 30  # a mean of more units is as well drawn from its quantiles


@kernel
def _count_cdf(mean: float, dispersion: float, cumulative: Floats) -> int:
    """Of a negative binomial whose variance is `dispersion` times its mean. Gives how many counts it takes."""
    size, odds = mean / (dispersion - 1), 1 - 1 / dispersion
    chance = cumulative[0] = dispersion**-size
    count = 1
    while count < len(cumulative) and cumulative[count - 1] < 1 - 1e-6:
        chance *= odds * (size + count - 1) / count
        cumulative[count] = cumulative[count - 1] + chance
        count += 1
    return count


@kernel
def add_paths(
    scores: Floats, knots: Floats, quantiles: Floats, means: Floats, support: Floats, dispersions: Floats,
    slots: Integers, sums: Floats,
) -> None:  # fmt: skip
    """Add each cell's draws to its row of `sums` [slots, paths]; a cell whose slot is -1 is left out.

    scores [cells, paths]; quantiles [cells, knots], at the normal scores `knots`; support [cells, 3], the floor,
    ceiling and unit. A cell with a unit is drawn as a count, and any other by straight lines between its quantiles.
    """
    cumulative = np.empty(_MOST_COUNTS)
    for cell in range(len(slots)):
        if slots[cell] < 0:
            continue
        out, own, mean = sums[slots[cell]], quantiles[cell], means[cell]
        floor, ceiling, unit = support[cell]
        if 0 < mean < _LARGEST_COUNTED * unit:
            # Large amounts are counted in bundles, so that the table of chances stays short.
            unit *= math.ceil(
                (mean + 12 * math.sqrt(mean * dispersions[cell]) + 12 * dispersions[cell]) / unit / _MOST_COUNTS
            )
            counts = _count_cdf(mean / unit, max(dispersions[cell] / unit, 1.05), cumulative)
            for path in range(len(out)):
                level, low, high = 0.5 * math.erfc(-scores[cell, path] / math.sqrt(2.0)), 0, counts - 1
                while low < high and cumulative[low] < level:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if cumulative[middle] < level else (low, middle)
                out[path] += min(max(low * unit, floor), ceiling)
            continue
        for path in range(len(out)):
            score, left = scores[cell, path], 0
            for knot in range(1, len(knots) - 1):
                left += score > knots[knot]
            value = own[left] + (score - knots[left]) * (own[left + 1] - own[left]) / (knots[left + 1] - knots[left])
            out[path] += min(max(math.floor(value / unit + 0.5) * unit if unit else value, floor), ceiling)
