"""One pass over each series for the facts that scaling, guarding and combining need."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

# Columns of the array that `measure` fills.
KNOWN, LOW, HIGH, ZERO_SHARE, SCALE, UNIT = range(6)
COLUMNS = 6


@kernel
def _mean_change(series: Floats, lag: int) -> float:
    total, count = 0.0, 0
    for step in range(lag, len(series)):
        change = abs(series[step] - series[step - lag])
        if not np.isnan(change):
            total += change
            count += 1
    return total / count


@kernel
def _common_unit(series: Floats, high: float) -> float:
    """The largest amount of which every value is a multiple (Euclid's method), or 0 if that is a tiny one."""
    unit, tolerance = 0.0, 1e-9 * high
    for value in series:
        rest = value
        while rest > tolerance:
            unit, rest = rest, unit % rest
    return unit if unit > 1e-4 * high else 0.0


@kernel
def measure(values: Floats, starts: Integers, ends: Integers, season: int, traits: Floats) -> None:
    """Fill `traits` [series, COLUMNS]."""
    for index in range(len(starts)):
        series = values[starts[index] : ends[index]]
        known, zeros, low, high = 0, 0, np.inf, -np.inf
        for value in series:
            if not np.isnan(value):
                known += 1
                zeros += value == 0
                low, high = min(low, value), max(high, value)
        scale = _mean_change(series, season)
        if np.isnan(scale):
            scale = _mean_change(series, np.int64(1))
        traits[index, KNOWN] = known
        traits[index, LOW], traits[index, HIGH] = low, high
        traits[index, ZERO_SHARE] = zeros / max(known, 1)
        traits[index, SCALE] = scale if scale > 1e-12 * max(abs(low), abs(high)) else np.nan
        traits[index, UNIT] = _common_unit(series, high) if low == 0 else 0.0
