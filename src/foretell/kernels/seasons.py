"""Moving averages and the classical seasonal decomposition."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel


@kernel
def moving_average(series: Floats, width: float, average: Floats) -> int:
    """Centred, over any width up to the series' length: the outermost two values get the weight that is left.

    Returns the reach: that many values at each end have no full window, and are left as they were.
    """
    inner = int((width - 1) / 2)
    edge = (width - 1) / 2 - inner
    reach = inner + (edge > 0)
    total = 0.0
    for step in range(reach - inner, min(reach + inner, len(series))):
        total += series[step]
    for step in range(reach, len(series) - reach):
        total += series[step + inner]
        average[step] = (total + edge * (series[step - reach] + series[step + reach])) / width
        total -= series[step - inner]
    return reach


@kernel
def seasonal_figures(
    values: Floats, starts: Integers, ends: Integers, relative: bool, memory: float, figures: Floats, noise: Floats
) -> None:
    """Each phase's mean distance from the moving average, or its share of it if `relative`.

    `figures` [series, period] count phases from each series' start and add up to 0; `noise` [series] is their
    sampling variance. A cycle weighs `memory` times the next. Series with under two cycles are left as they were.
    """
    period = figures.shape[1]
    weights, squared_weights = np.empty(period), np.empty(period)
    for row in range(len(starts)):
        series = values[starts[row] : ends[row]]
        if len(series) < 2 * period:
            continue
        trend = np.empty(len(series))
        reach = moving_average(series, float(period), trend)
        figure = figures[row]
        for phase in range(period):
            figure[phase] = weights[phase] = squared_weights[phase] = 0.0
        squares, weight, decay = 0.0, 1.0, memory ** (1 / period)
        for step in range(len(series) - 1, -1, -1):
            # Beyond the last full window the trend is only a guess, so those values count for little.
            centre = min(max(step, reach), len(series) - reach - 1)
            share = weight if centre == step else 0.25 * weight
            distance = series[step] - trend[centre]
            if centre != step and len(series) > 2 * reach + 1:
                other = min(max(centre + (period if step < centre else -period), reach), len(series) - reach - 1)
                distance -= (step - centre) * (trend[other] - trend[centre]) / (other - centre)
            if relative:
                distance /= max(trend[centre], 1e-3)
            figure[step % period] += share * distance
            weights[step % period] += share
            squared_weights[step % period] += share * share
            squares += share * distance * distance
            weight *= decay
        centre_of_figures = freedom = variance = 0.0
        for phase in range(period):
            figure[phase] /= weights[phase]
            squares -= weights[phase] * figure[phase] ** 2
            freedom += weights[phase] - squared_weights[phase] / weights[phase]
            variance += squared_weights[phase] / weights[phase] ** 2 / period
            centre_of_figures += figure[phase] / period
        for phase in range(period):
            figure[phase] -= centre_of_figures
        noise[row] = max(squares, 0.0) / freedom * variance
