"""Trailing means. A centred mean would carry the future into the history."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.series.grid import Grid


def trailing_means(grid: Grid, window: int) -> Grid:
    """The mean of what is known of each step and those before it. A series starts at its first whole window."""
    known = ~np.isnan(grid.values)
    ages = np.arange(known.shape[1]) - np.repeat(grid.starts, grid.lengths)
    sums = _trailing_sums(np.where(known, grid.values, 0.0), ages, window)
    counts = _trailing_sums(known.astype(np.float64), ages, window)
    means = replace(grid, values=sums / np.where(counts > 0, counts, np.nan))
    return means.between(np.minimum(grid.first + window - 1, grid.last), grid.last)


def _trailing_sums(values: Floats, ages: Integers, window: int) -> Floats:
    """By doubling, since a running total would carry one series' rounding errors into the next."""
    total, covered, width = np.zeros_like(values), 0, 1
    window = min(window, int(ages.max()) + 1)
    while width <= window:
        if window & width:
            total += _delayed(values, ages, covered)
            covered += width
        values = values + _delayed(values, ages, width)
        width *= 2
    return total


def _delayed(values: Floats, ages: Integers, steps: int) -> Floats:
    return np.where(ages >= steps, np.roll(values, steps, axis=1), 0.0)
