"""Fill gaps so that a model which needs every value keeps its seasons' phase."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

_SEASONS_SEARCHED = 3


@kernel
def _bridge(series: Floats, before: int, after: int, at: int) -> float:
    """The straight line between the values at a gap's edges; level where an edge is off the series."""
    if before < 0:
        return series[after] if after < len(series) else 0.0
    if after >= len(series):
        return series[before]
    return series[before] + (series[after] - series[before]) * (at - before) / (after - before)


@kernel
def _seasonal_bump(series: Floats, before: int, after: int, at: int, season: int) -> float:
    """How far nearby seasons stood from their own straight line, at the same phase."""
    total, count = 0.0, 0
    if before < 0:
        return 0.0
    for seasons in range(-_SEASONS_SEARCHED, _SEASONS_SEARCHED + 1):
        shift = seasons * season
        right = after + shift if after < len(series) else len(series)
        if before + shift >= 0 and at + shift < len(series) and (after == len(series) or right < len(series)):
            bump = series[at + shift] - _bridge(series, before + shift, right, at + shift)
            if not np.isnan(bump):
                total += bump
                count += 1
    return total / count if count else 0.0


@kernel
def fill(values: Floats, starts: Integers, ends: Integers, season: int, filled: Floats) -> None:
    """Write each gap's estimate into `filled`, a copy of `values`. Estimates stay within the series' own range."""
    for index in range(len(starts)):
        series = values[starts[index] : ends[index]]
        low, high = np.inf, -np.inf
        for value in series:
            if not np.isnan(value):
                low, high = min(low, value), max(high, value)
        if low > high:
            low = high = 0.0
        before = -1
        for after in range(len(series) + 1):
            if after < len(series) and np.isnan(series[after]):
                continue
            for at in range(before + 1, after):
                estimate = _bridge(series, before, after, at)
                if season > 1:
                    estimate += _seasonal_bump(series, before, after, at, season)
                filled[starts[index] + at] = min(max(estimate, low), high)
            before = after
