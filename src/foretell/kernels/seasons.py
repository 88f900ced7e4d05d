"""The classical seasonal decomposition; then seasons of any length carried forward from past cycles, and their level.

What is carried uses only earlier cycles or steps, so its errors are honest and can choose between settings.
"""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

MOST_ORIGINS = 300  # a rule is scored from this many, spread evenly over the series
_SURPRISE = 2.0  # the most that one value may teach a season, in typical errors
_HALF_LIFE = 6.0  # in cycles, of an error's weight in the choice of settings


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


@kernel
def smooth_across(values: Floats, starts: Integers, ends: Integers, width: float, smooth: Floats) -> None:
    """Centred moving averages, continued to both ends along their slope. Series too short are left as they were."""
    run = int(width / 2) + 1
    for row in range(len(starts)):
        series, average = values[starts[row] : ends[row]], smooth[starts[row] : ends[row]]
        if len(series) < width + 2:
            continue
        first = moving_average(series, width, average)
        last = len(series) - 1 - first
        opening = (average[min(first + run, last)] - average[first]) / run
        closing = (average[last] - average[max(last - run, first)]) / run
        for step in range(1, first + 1):
            average[first - step] = average[first] - step * opening
            average[last + step] = average[last] + step * closing


@kernel
def _carry(band: Floats, period: float, gain: float, carried: Floats, learned: Floats) -> None:
    """`carried` gets what earlier cycles say of each step, past the end too; `learned` adds that step's own value.

    Cycles count equally until the newest one's share would fall below `gain`. Large surprises are capped.
    """
    whole = int(period)
    part = period - whole
    # Errors are judged over whole cycles, or a storm of two days would set its own standard and enter the week.
    typical, memory = 0.0, max(100, 3 * whole)
    for step in range(len(carried)):
        expected = 0.0
        if step >= whole:
            expected = (1 - part) * learned[step - whole] + part * learned[max(step - whole - 1, 0)]
        carried[step] = learned[step] = expected
        if step < whole and step < len(band):
            learned[step] = band[step]
        elif step < len(band):
            surprise = band[step] - expected
            typical += (abs(surprise) - typical) / min(step - whole + 1, memory)
            share = max(gain, 1 / (step // whole + 1))
            learned[step] += share * min(max(surprise, -_SURPRISE * typical), _SURPRISE * typical)


@kernel
def score_cycles(
    values: Floats,
    starts: Integers,
    ends: Integers,
    period: float,
    later: int,
    gains: Floats,
    strengths: Floats,
    losses: Floats,
) -> None:
    """Add to `losses` [series, gains, strengths] the absolute errors one cycle ahead, and `later` steps beyond."""
    decay = 0.5 ** (1 / (_HALF_LIFE * period))
    for row in range(len(starts)):
        band = values[starts[row] : ends[row]]
        carried, learned = np.empty(len(band)), np.empty(len(band))
        for choice in range(len(gains)):
            _carry(band, period, gains[choice], carried, learned)
            loss = losses[row, choice]
            weight = 1.0
            for step in range(len(band) - 1, int(period) - 1, -1):
                value, near = band[step], carried[step]
                far = carried[step - later] if step - later >= period else near
                for lane in range(len(strengths)):
                    loss[lane] += weight * (abs(value - strengths[lane] * near) + abs(value - strengths[lane] * far))
                weight *= decay


@kernel
def carry_cycles(
    values: Floats,
    starts: Integers,
    ends: Integers,
    period: float,
    gains: Floats,
    weights: Floats,
    past: Floats,
    future: Floats,
) -> None:
    """Add the blend `weights` [series, gains] of carried cycles to `past` [points] and `future` [series, horizon]."""
    for row in range(len(starts)):
        band = values[starts[row] : ends[row]]
        carried, learned = np.empty(len(band) + future.shape[1]), np.empty(len(band) + future.shape[1])
        for choice in range(len(gains)):
            _carry(band, period, gains[choice], carried, learned)
            weight = weights[row, choice]
            for step in range(len(band)):
                # The first cycle has no past, so it stands for itself.
                past[starts[row] + step] += weight * (carried[step] if step >= int(period) else learned[step])
            for lead in range(future.shape[1]):
                future[row, lead] += weight * carried[len(band) + lead]


@kernel
def track_levels(values: Floats, starts: Integers, ends: Integers, rates: Floats, levels: int, tracks: Floats) -> None:
    """`tracks` [points, rates]: running weighted means of the values; after the first `levels`, of their changes."""
    weights = np.empty(len(rates))
    for row in range(len(starts)):
        for lane in range(len(rates)):
            weights[lane] = 1.0
            tracks[starts[row], lane] = values[starts[row]] if lane < levels else 0.0
        for point in range(starts[row] + 1, ends[row]):
            for lane in range(len(rates)):
                value = values[point] if lane < levels else values[point] - values[point - 1]
                weights[lane] = (1 - rates[lane]) * weights[lane] + 1
                tracks[point, lane] = tracks[point - 1, lane] + (value - tracks[point - 1, lane]) / weights[lane]


@kernel
def score_rules(
    values: Floats, starts: Integers, ends: Integers, tracks: Floats, lead: int, rules: Floats, losses: Floats
) -> None:
    """Add to `losses` [series, lanes] the mean absolute error, `lead` steps on, of each of `rules` [rates, lanes]."""
    errors = np.empty(rules.shape[1])
    for row in range(len(starts)):
        origins = ends[row] - lead - starts[row]
        count = min(origins, MOST_ORIGINS)
        loss, share = losses[row], 1 / count
        for origin in range(count):
            point = ends[row] - lead - 1 - origin * origins // count
            for lane in range(len(errors)):
                errors[lane] = values[point + lead]
            for rate in range(len(rules)):
                track, rule = tracks[point, rate], rules[rate]
                for lane in range(len(errors)):
                    errors[lane] -= track * rule[lane]
            for lane in range(len(errors)):
                loss[lane] += abs(errors[lane]) * share
