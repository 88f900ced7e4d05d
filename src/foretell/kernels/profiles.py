"""Seasonal profiles that are updated step by step, so that any moment's estimate has seen only what came before it.

A chain links each step to the one that is most like it: yesterday's, the last workday's, last week's or last year's.
Each chain carries several profiles, from its last value alone to a slow, smoothed mean. They are mixed by their
record, first those of the short chains and then, on what these leave, those of the year.
"""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import lean_kernel

# The chains: the shortest whole season, days of one kind, a longer whole season, and the year by weekday and by date.
SHORT, WORKDAY, LONG, YEAR_OF_WEEKS, YEAR_OF_DATES, CHAINS = range(6)
STAGES = 2
LAST, MEDIAN, FAST, SLOW, SMOOTH, SMOOTHER, PROFILES = range(7)
_FAST_RATE, _SLOW_RATE = 0.35, 0.05
_LEAP_DAY = 55 / 365.25  # how far into the year, from the calendar's position 0, a leap day falls
_SHARPNESS = 8  # a profile's weight is its error to the power of minus this
_LONGEST_MIXED_YEAR = 400  # steps; an hour of last year is a hint, and too unsure to be part of the mix


@lean_kernel
def _mean(sums: Floats, at: int, length: int) -> float:
    """Of up to `length` values until `at`, from their running `sums`, which begin with 0."""
    length = max(min(length, at + 1), 1)
    return (sums[at + 1] - sums[at + 1 - length]) / length


@lean_kernel
def _accumulate(values: Floats, sums: Floats) -> None:
    total = sums[0] = 0.0
    for at in range(len(values)):
        total += values[at]
        sums[at + 1] = total


@lean_kernel
def _link(chain: int, period: float, day: int, first: int, before: Integers) -> None:
    """`before` gets the step that each one follows in the chain. Position 0 begins a Monday."""
    at = 0
    while at < len(before):
        lag, run = round(period), len(before)
        if chain == WORKDAY:
            weekday = (first + at) // day % 7
            lag, run = day * (3 if weekday == 0 else 1 if weekday < 5 else 7), day - (first + at) % day
        elif chain == YEAR_OF_DATES:
            year, days = np.floor((first + at) / period - _LEAP_DAY), period / day
            lag = day * int(np.floor(year * days + 0.5) - np.floor((year - 1) * days + 0.5))
            run = max(int(np.ceil((year + 1 + _LEAP_DAY) * period)) - first - at, 1)
        for step in range(at, min(at + run, len(before))):
            before[step] = step - lag
        at += run


@lean_kernel
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@lean_kernel
def _chain_median(values: Floats, before: Integers, at: int, seen: float) -> float:
    """Of the last five values of a chain, or of fewer where it has not `seen` so many."""
    if seen < 3:
        return (values[at] + values[before[at] if seen > 1 else at]) / 2
    third = before[before[at]]
    a, b, c = values[at], values[before[at]], values[third]
    if seen < 5:
        return _middle(a, b, c)
    # The least and the greatest of four cannot be the median of five.
    d, e = values[before[third]], values[before[before[third]]]
    return _middle(max(min(a, b), min(d, e)), min(max(a, b), max(d, e)), c)


@lean_kernel
def _update(values: Floats, levels: Floats, before: Integers, period: int, sums: Floats, work: Floats) -> None:
    """`sums` [PROFILES, steps + 1] gets the running sums of each profile's state, once it has taken in that step."""
    fast, slow, seen = work[0], work[1], work[2]
    opening = _mean(levels, period - 1, period)
    # The first season has no level behind it. Without this slope, a trend would pass for a saw-toothed season.
    slope = (_mean(levels, 2 * period - 1, period) - opening) / period if len(values) >= 2 * period else 0.0
    medians = fasts = slows = 0.0
    for at in range(len(values)):
        level = (levels[at + 1] - levels[at + 1 - period]) / period if at >= period else opening
        deviation, back = values[at] - level - slope * min(at + 1 - period, 0), before[at]
        if back < 0:
            fast[at], slow[at], seen[at] = deviation, deviation, 1.0
        else:
            seen[at] = seen[back] + 1
            fast[at] = fast[back] + max(_FAST_RATE, 1 / seen[at]) * (deviation - fast[back])
            slow[at] = slow[back] + max(_SLOW_RATE, 1 / seen[at]) * (deviation - slow[back])
        middle = _chain_median(values, before, at, seen[at])
        medians, fasts, slows = medians + middle, fasts + fast[at], slows + slow[at]
        sums[LAST, at + 1], sums[MEDIAN, at + 1] = levels[at + 1], medians
        sums[FAST, at + 1], sums[SLOW, at + 1] = fasts, slows


@lean_kernel
def _width(profile: int, base: int) -> int:
    """How many neighbours on either side a profile is smoothed over."""
    return max(1, base // 64) if profile == SMOOTH else max(2, base // 16) if profile == SMOOTHER else 0


@lean_kernel
def _shape(sums: Floats, step: int, width: int, now: int, period: int) -> float:
    """How far a state stands from the mean of its profile, by what is known `now`."""
    low, high = max(step - width, 0), min(step + width, now) + 1
    state = (sums[high] - sums[low]) / (high - low) if width else sums[step + 1] - sums[step]
    return state - (sums[now + 1] - sums[now + 1 - period]) * (1 / period)


@lean_kernel
def _record(values: Floats, shapes: Floats, rate: float, levels: Floats, misses: Floats) -> None:
    """The running sums of the errors of `shapes` [profiles, steps], each on top of a level smoothed at `rate`."""
    for profile in range(len(shapes)):
        levels[profile] = values[0]
    for at in range(len(values)):
        for profile in range(len(shapes)):  # side by side, since each step waits for the one before
            miss = values[at] - shapes[profile, at] - levels[profile]
            levels[profile] += rate * miss
            misses[profile, at + 1] = misses[profile, at] + abs(miss)


@lean_kernel
def _error_ratio(misses: Floats, plain: Floats, now: int, period: int, length: int) -> float:
    """A profile's recent error as a share of that of no profile at all; nearer 1 where few steps tell."""
    length = min(length, now + 1 - period)
    if length < 1:
        return 1.0
    own, other = _mean(misses, now, length), _mean(plain, now, length)
    doubt = 1e-9 + 0.5 * (own + other) / length
    return (own + doubt) / (other + doubt)


@lean_kernel
def _stage(chain: int) -> int:
    return int(chain >= YEAR_OF_WEEKS)


@lean_kernel
def _weigh(stage: int, periods: Integers, misses: Floats, now: int, weights: Floats) -> None:
    """`weights` [CHAINS, PROFILES] gets the shares of a stage's profiles. What they leave goes to no season."""
    total, memory = 12.0 if stage else 3.0, 48
    chains = range(YEAR_OF_WEEKS * stage, CHAINS if stage else YEAR_OF_WEEKS)
    for chain in chains:
        memory = max(memory, 6 * periods[chain])
    for chain in chains:
        for profile in range(PROFILES):
            weights[chain, profile] = 0.0
            period = periods[chain]
            if 0 < period <= now and (stage == 0 or period <= _LONGEST_MIXED_YEAR):
                ratio = _error_ratio(misses[chain, profile], misses[CHAINS, stage], now, period, memory)
                weights[chain, profile] = min(2 * (now + 1 - period) / period, 1.0) / ratio**_SHARPNESS
                total += weights[chain, profile]
    for chain in chains:
        for profile in range(PROFILES):
            weights[chain, profile] /= total


@lean_kernel
def _fold(
    count: int,
    periods: Integers,
    bases: Integers,
    before: Integers,
    rests: Floats,
    sums: Floats,
    misses: Floats,
    shapes: Floats,
    weights: Floats,
    work: Floats,
) -> None:
    """From `count` values in `rests[0]`, fill `sums` and `misses`, and `rests[1:]` with what each stage leaves."""
    levels = work[3]
    for stage in range(STAGES):
        values, rest, base, low = rests[stage][:count], rests[stage + 1], bases[stage], YEAR_OF_WEEKS * stage
        rate, shortest = 1 / max(base / (12 if stage else 3), 3.0), count
        _accumulate(values, levels)
        for at in range(count):
            rest[at] = 0.0
        _record(values, rests[stage + 1 : stage + 2], rate, weights[low], misses[CHAINS][stage:])
        for chain in range(low, CHAINS if stage else YEAR_OF_WEEKS):
            period = periods[chain]
            if period == 0 or period > count:
                continue
            shortest, links = min(shortest, period), before[chain]
            _update(values, levels, links, period, sums[chain], work)
            for profile in range(PROFILES):
                own, width, shape = sums[chain, min(profile, SLOW)], _width(profile, base), shapes[chain - low, profile]
                for at in range(count):
                    shape[at] = _shape(own, links[at], width, at - 1, period) if min(at - period, links[at]) >= 0 else 0
            _record(values, shapes[chain - low], rate, weights[low], misses[chain])
        stride = max(base // (8 if stage else 2), 4)
        for start in range(shortest, count, stride):
            _weigh(stage, periods, misses, start - 1, weights)
            for chain in range(low, CHAINS if stage else YEAR_OF_WEEKS):
                for profile in range(PROFILES):
                    weight = weights[chain, profile]
                    if weight > 0:
                        for at in range(start, min(start + stride, count)):
                            rest[at] += weight * shapes[chain - low, profile, at]
        for at in range(count):
            rest[at] = values[at] - rest[at]
