"""The recursion of a dynamic Theta model: its line is refitted at every step, so no error has seen the future."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

WARM_UP = 2  # steps before there is a line to follow


@kernel
def theta_moments(values: Floats, starts: Integers, ends: Integers, alphas: Floats, moments: Floats) -> None:
    """The one-step forecast is a smoothed level, plus a share (1 - 1/theta) of a pull along the line fitted so far.

    The error is linear in that share, so three sums settle it. For `alphas` [series, lanes], `moments`
    [series, 6, lanes] gets the sums of error², error * pull and pull² at a share of 0; then the next step's level
    and pull, and the line's slope.
    """
    for row in range(len(starts)):
        series = values[starts[row] : ends[row]]
        slopes = np.empty(len(series))
        total = moment = 0.0
        for step in range(len(series)):
            count = step + 1.0
            total += series[step]
            moment += count * series[step]
            slopes[step] = 12 * (moment - (count + 1) / 2 * total) / max(count * (count * count - 1), 1.0)

        for lane in range(alphas.shape[1]):
            alpha = alphas[row, lane]
            level = weight = age = pull = 0.0
            squares = products = pulls = 0.0
            for step in range(len(series)):
                error = series[step] - level
                if step >= WARM_UP:
                    squares += error * error
                    products += error * pull
                    pulls += pull * pull
                # The level is a weighted mean of the values so far, so it needs no start, and lags by their mean age.
                weight = (1 - alpha) * weight + 1
                level += error / weight
                age = (1 - 1 / weight) * age + 1
                pull = age * slopes[step] * step / (step + 2.0)  # the slope of a few values is mostly noise
            moments[row, 0, lane], moments[row, 1, lane], moments[row, 2, lane] = squares, products, pulls
            moments[row, 3, lane], moments[row, 4, lane] = level, age * slopes[len(series) - 1]
            moments[row, 5, lane] = slopes[len(series) - 1]
