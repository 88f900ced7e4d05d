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


@kernel
def find_spikes(values: Floats, starts: Integers, ends: Integers, ratio: float, spikes: Integers) -> None:
    """Fill `spikes` [series] with the index of a lone value, or -1.

    It lies `ratio` times the others' range outside it, or next to 0 while all the others keep well above.
    """
    for index in range(len(starts)):
        lowest, low, high, highest = np.inf, np.inf, -np.inf, -np.inf
        lowest_at, highest_at, known, zeros = -1, -1, 0, 0
        for at in range(starts[index], ends[index]):
            value = values[at]
            if np.isnan(value):
                continue
            known += 1
            zeros += value == 0
            low, high = min(low, max(value, lowest)), max(high, min(value, highest))
            if value < lowest:
                lowest, lowest_at = value, at
            if value > highest:
                highest, highest_at = value, at
        spikes[index] = -1
        # Among zeros a large value is a sale, and in a short series nothing is typical yet.
        if known >= 12 and 3 * zeros < known:
            reach = ratio * (high - low if high > low else abs(high))
            if highest - high > reach:
                spikes[index] = highest_at
            elif low - lowest > reach or (100 * abs(lowest) < low and 10 * low > high):
                spikes[index] = lowest_at
