"""Holt-Winters smoothing under many settings at once.

One recursion is a chain in which each step waits for the last. Side by side, in lanes, the compiler runs several to
an instruction, so trying hundreds of settings costs less than an optimiser's walk through a few dozen.
"""

import math

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

LANES = 24
SMALLEST_MEAN = 0.01  # relative errors are taken against at least this, in a series whose mean is 1
BACKCAST_STEPS = 40

# Rows of one flat work array. At fixed distances, the compiler can see that they do not overlap.
_ALPHA, _BETA, _GAMMA, _PHI, _TRENDED, _LEVEL, _SLOPE, _SQUARES, _RELATIVE, _LOGS, _PRODUCT, _SEASON = range(
    0, 12 * LANES, LANES
)


@kernel
def _start(series: Floats, figure: Floats, multiplicative: bool, adjusted: Floats) -> float:
    """Fill `adjusted` with the series without its season, and return its least-squares slope."""
    length = len(series)
    moment = 0.0
    for step in range(length):
        season = figure[step % len(figure)]
        adjusted[step] = series[step] / season if multiplicative else series[step] - season
        moment += (step - (length - 1) / 2) * adjusted[step]
    return 12 * moment / max(length * (length * length - 1.0), 1.0)


@kernel
def smooth(
    values: Floats,
    starts: Integers,
    ends: Integers,
    figures: Floats,
    multiplicative: bool,
    settings: Floats,
    sums: Floats,
    states: Floats,
) -> None:
    """Filter each series from the seasonal start `figures` [series, period], under every lane of `settings`.

    settings [series or 1, 5, blocks * LANES]: alpha, beta, gamma, phi, and 1 for a trend or 0 for none.
    sums [series, 3, lanes]: of squared errors, of squared relative errors, and of the logarithms of the forecasts.
    states [series or 0, 2 + period, lanes]: the last level, slope and seasonal values.
    """
    period = figures.shape[1]
    work, seasons = np.empty(_SEASON), np.empty(period * LANES)
    for row in range(len(starts)):
        series = values[starts[row] : ends[row]]
        adjusted = np.empty(len(series))
        slope = _start(series, figures[row], multiplicative, adjusted)
        turn = min(len(series), BACKCAST_STEPS)
        origin = 0.0
        for step in range(turn):
            origin += (adjusted[step] + slope * (turn - step)) / turn

        for block in range(0, settings.shape[2], LANES):
            for index in range(_LEVEL):
                work[index] = settings[row % len(settings), index // LANES, block + index % LANES]
            for index in range(period * LANES):
                seasons[index] = figures[row, index // LANES]

            # The first level and slope come from smoothing backwards, which spares a search over them.
            for lane in range(LANES):
                work[_SLOPE + lane] = slope * work[_TRENDED + lane]
                work[_LEVEL + lane] = origin - (slope - work[_SLOPE + lane]) * (turn + 1) / 2
                work[_SQUARES + lane] = work[_RELATIVE + lane] = work[_LOGS + lane] = 0.0
                work[_PRODUCT + lane] = 1.0
            for step in range(turn - 1, -1, -1):
                value = adjusted[step]
                for lane in range(LANES):
                    base = work[_LEVEL + lane] - work[_SLOPE + lane]
                    work[_LEVEL + lane] = base + work[_ALPHA + lane] * (value - base)
                    work[_SLOPE + lane] -= work[_BETA + lane] * (value - base)
            for lane in range(LANES):
                work[_LEVEL + lane] -= work[_PHI + lane] * work[_SLOPE + lane]

            phase = 0
            for step in range(len(series)):
                value = series[step]
                season = seasons[phase * LANES :]
                for lane in range(LANES):
                    trend = work[_PHI + lane] * work[_SLOPE + lane]
                    base = work[_LEVEL + lane] + trend
                    mean = base * season[lane] if multiplicative else base + season[lane]
                    error = value - mean
                    size = max(mean, SMALLEST_MEAN)
                    relative = error / size
                    work[_SQUARES + lane] += error * error
                    work[_RELATIVE + lane] += relative * relative
                    work[_PRODUCT + lane] *= size
                    if multiplicative:
                        error /= season[lane]
                        season[lane] = max(season[lane] * (1 + work[_GAMMA + lane] * min(relative, 3.0)), 0.02)
                    else:
                        season[lane] += work[_GAMMA + lane] * error
                    work[_LEVEL + lane] = base + work[_ALPHA + lane] * error
                    work[_SLOPE + lane] = trend + work[_BETA + lane] * error
                phase = phase + 1 if phase + 1 < period else 0
                # One logarithm serves as many steps as the product can hold.
                if step % 128 == 127 or step == len(series) - 1:
                    for lane in range(LANES):
                        work[_LOGS + lane] += math.log(work[_PRODUCT + lane])
                        work[_PRODUCT + lane] = 1.0

            for index in range(3 * LANES):
                sums[row, index // LANES, block + index % LANES] = work[_SQUARES + index]
            if len(states):
                for index in range((2 + period) * LANES):
                    state = work[_LEVEL + index] if index < 2 * LANES else seasons[index - 2 * LANES]
                    states[row, index // LANES, block + index % LANES] = state
