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
def _beside(series: Floats, edge: int, direction: int, sums: Floats, counts: Floats) -> float:
    """The mean of the nearest whole season on one side of a gap, or NaN. Adds such seasons' shapes to `sums`."""
    season, level = len(sums), np.nan
    for cycle in range(_SEASONS_SEARCHED):
        begin = edge + direction * cycle * season - (season - 1) * (direction < 0)
        if begin < 0 or begin + season > len(series):
            break
        total = 0.0
        for step in range(begin, begin + season):
            total += series[step]
        if not np.isnan(total):
            level = total / season if np.isnan(level) else level
            for step in range(begin, begin + season):
                sums[step % season] += series[step] - total / season
                counts[step % season] += 1
    return level


@kernel
def fill(values: Floats, starts: Integers, ends: Integers, season: int, filled: Floats) -> None:
    """Write each gap's estimate into `filled`, a copy of `values`. Estimates stay within the series' own range."""
    sums, counts = np.empty(season), np.empty(season)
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
            # Over more than a season, the single values at the edges say little, and have their own phase in them.
            left = right = np.nan
            if after - before > season > 1:
                for phase in range(season):
                    sums[phase] = counts[phase] = 0.0
                left = _beside(series, before, np.int64(-1), sums, counts)
                right = _beside(series, after, np.int64(1), sums, counts)
                left, right = (right if np.isnan(left) else left), (left if np.isnan(right) else right)
            for at in range(before + 1, after):
                estimate = _bridge(series, before, after, at)
                if not np.isnan(left):
                    estimate = left + (right - left) * (at - before) / (after - before) + sums[at % season] / counts[0]
                elif season > 1:
                    estimate += _seasonal_bump(series, before, after, at, season)
                filled[starts[index] + at] = min(max(estimate, low), high)
            before = after
