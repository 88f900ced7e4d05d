"""Find lone spikes, which would otherwise decide every least-squares fit."""

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.compiler import kernel

_LIMIT = 6.0  # in typical steps


@kernel
def _typical_step(series: Floats) -> float:
    """The mean size of the changes that are not zero, each capped at four times that mean."""
    typical = 1e300
    for _ in range(60):
        total, count = 0.0, 0
        for step in range(1, len(series)):
            change = abs(series[step] - series[step - 1])
            total += min(change, 4 * typical)
            count += change > 1e-12 * abs(series[step])
        before, typical = typical, total / max(count, 1)
        if typical >= 0.999 * before:
            break
    return typical


@kernel
def find_spikes(values: Floats, starts: Integers, ends: Integers, lags: Integers, spikes: Flags) -> None:
    """Mark each value that lies far outside all those `lags` steps before and after it.

    `lags` holds 1 and the seasons, so level shifts and seasonal peaks stay.
    """
    for row in range(len(starts)):
        series = values[starts[row] : ends[row]]
        length = len(series)
        if length < 8:
            continue
        typical = _typical_step(series)
        for step in range(length):
            low, high, pace = 1e308, -1e308, typical
            for lag in lags:
                if step >= lag:
                    low, high = min(low, series[step - lag]), max(high, series[step - lag])
                if step + lag < length:
                    low, high = min(low, series[step + lag]), max(high, series[step + lag])
            value = series[step]
            edge = min(max(value, low), high)
            if low > 0:
                # Where a series is otherwise flat, the spike's own two changes are the typical ones.
                pace = min(pace, high)
            if step >= 2:
                pace = max(pace, abs(series[step - 1] - series[step - 2]))
            if step + 2 < length:
                pace = max(pace, abs(series[step + 2] - series[step + 1]))
            limit = _LIMIT * pace
            if step == length - 1:
                # The last value may be the start of a new level, so it gets more room.
                limit = max(3 * limit, 0.5 * abs(edge))
            near_zero = 0 < 100 * value < low and low > 3 * pace
            # Among zeros a large value is a sale.
            spikes[starts[row] + step] = near_zero or (abs(value - edge) > limit and (low != 0 or high != 0))
