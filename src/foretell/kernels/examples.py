"""What the pooled models are told of a moment in a series, and of each step ahead of it.

Each step has a reference forecast, the last value moved by the season, and a scale, the usual error of that forecast.
Features are distances from the reference in units of the scale, so they mean the same in any series.
"""

from typing import Any

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.compiler import lean_kernel
from foretell.kernels.profiles import (
    CHAINS,
    PROFILES,
    SLOW,
    STAGES,
    YEAR_OF_WEEKS,
    _accumulate,
    _error_ratio,
    _fold,
    _link,
    _mean,
    _middle,
    _shape,
    _stage,
    _weigh,
    _width,
)

_OCTAVES = 11  # of lags and windows: 1, 2, 4, ... steps
_LAGS, _BLOCKS, _ECHOES = 16, 10, 8
_DRIFTS = 9
# Each table has its common columns, and then a block for each chain of the calendar.
ORIGIN_COMMON, ORIGIN_BLOCK = 2 * _LAGS + 2 * _BLOCKS + 4 * _OCTAVES + 33, 4 * PROFILES + 2
STEP_COMMON, STEP_BLOCK = _OCTAVES + _DRIFTS + 14, 2 * PROFILES + 7
# For models that read a step a row: the change over 1 to 4 steps, the last four values, and the closing facts.
SUMMARY = [*range(1, 9), *range(4 * _OCTAVES, 4 * _OCTAVES + 4), *range(ORIGIN_COMMON - 12, ORIGIN_COMMON)]
LEAST_SCALE = 1e-7
# Rows of running sums; after them come those of the absolute change over each octave.
_REST, _ZERO, _STILL, _GAP, _MISS, _SQUARE, _ABOVE, _EFFECT, _SWING, _POWER, _CHANGE = range(11)


@lean_kernel
def _summarise(
    count: int, rests: Floats, gaps: Flags, effects: Floats, season: int, logged: bool, totals: Floats, marks: Floats
) -> None:
    """`marks` gets each step's surprise, the least and greatest value so far, and the length of a run of zeros."""
    values, rest = rests[0], rests[STAGES][:count]
    level, slow, low, high, idle = rest[0], rest[0], values[0], values[0], 0.0
    _accumulate(rest, totals[_REST])
    for at in range(len(rest)):
        miss, zero = rest[at] - level, not logged and abs(values[at] + effects[at]) < 1e-12
        level += 0.15 * miss
        low, high, idle = min(low, values[at]), max(high, values[at]), (idle + 1) * zero
        marks[0, at], marks[1, at], marks[2, at], marks[3, at] = abs(miss), low, high, idle
        still = at > 0 and values[at] == values[at - 1]
        shape = values[at] - rest[at]
        slow += (rest[at] - slow) / max(season, 4)
        parts = (
            0.0 + zero, 0.0 + still, 0.0 + gaps[at], abs(miss), miss * miss, 0.0 + (miss > 0), effects[at],
            shape * (rest[at] - slow), shape * shape,
        )  # fmt: skip
        for row in range(len(parts)):
            totals[_ZERO + row, at + 1] = totals[_ZERO + row, at] + parts[row]
    for octave in range(_OCTAVES):
        lag, total, sums = 1 << octave, 0.0, totals[_CHANGE + octave]
        for at in range(len(rest) - lag):  # summed by the earlier step of each pair
            total += abs(rest[at + lag] - rest[at])
            sums[at + 1] = total


@lean_kernel
def _log(ratio: float) -> float:
    return np.float64(np.log(np.float32(min(max(ratio, 1e-4), 1e4))))


@lean_kernel
def _describe_past(
    rests: Floats,
    totals: Floats,
    marks: Floats,
    now: int,
    season: int,
    logged: bool,
    grain: float,
    scales: Floats,
    out: Floats,
) -> float:
    """Fill the common columns of an origin, and `scales` with the usual change over each octave. Gives their unit."""
    values, rest, levels, age = rests[0], rests[STAGES], totals[_REST], now + 1
    column = 0
    for octave in range(_OCTAVES):
        lag, sums = 1 << octave, totals[_CHANGE + octave]
        if 2 * lag <= age:
            reach = max(2 * season, 12, 2 * lag)
            recent, usual = _mean(sums, now - lag, reach), _mean(sums, now - lag, 8 * reach)
            scales[octave] = 0.5 * recent + 0.45 * usual + 0.05 * _mean(sums, now - lag, age) + LEAST_SCALE
            out[column + 1] = 2 * (recent - usual) / scales[octave]
            pairs = min(8 * reach, age - lag)
            out[column + 2] = 2 * (_mean(levels, now, pairs) - _mean(levels, now - lag, pairs)) / scales[octave]
        else:
            scales[octave] = 1.3 * scales[octave - 1] if octave else LEAST_SCALE
        out[column] = 3 * _log(scales[octave] / scales[max(octave - 1, 0)])
        column += 3
    unit = (scales[0] + scales[2]) / 2
    for octave in range(_OCTAVES):
        out[column + octave] = (_mean(levels, now, 2 << octave) - rest[now]) / scales[octave]
    column += _OCTAVES
    for lag in range(1, min(_LAGS, now) + 1):
        out[column + lag - 1] = (rest[now - lag] - rest[now]) / unit
        out[column + _LAGS + lag - 1] = 0.5 * (values[now - lag] - values[now]) / unit
    column += 2 * _LAGS
    for length in (max(season, 4), 7 * max(season, 4)):
        level, scale = _mean(levels, now, length), scales[min(int(np.log2(length)) + 1, _OCTAVES - 1)]
        for block in range(min(_BLOCKS, now // length)):
            out[column + block] = (_mean(levels, now - (block + 1) * length, length) - level) / scale
        column += _BLOCKS
    for length in (4, 16, 64, 512):
        out[column] = 3 * _mean(totals[_ZERO], now, length)
        out[column + 1] = _mean(totals[_CHANGE], now - 1, length // 2) / scales[0] - 1
        column += 2
    for length in (max(season, 12), 10 * max(season, 12)):
        miss = _mean(totals[_MISS], now, length) + LEAST_SCALE
        out[column] = 3 * _mean(totals[_STILL], now, length)
        out[column + 1] = 3 * _mean(totals[_GAP], now, length)
        out[column + 2] = 6 * _mean(totals[_ABOVE], now, length) - 3
        out[column + 3] = 3 * (np.sqrt(abs(_mean(totals[_SQUARE], now, length))) / miss - 1.3)
        out[column + 4] = _log(miss / unit)
        column += 5
    power = abs(_mean(totals[_POWER], now, 4 * season)) + 0.1 * unit**2
    for length in (max(season // 4, 2), max(season, 4), 4 * max(season, 4)):  # how much stronger the season has been
        out[column] = 5 * _mean(totals[_SWING], now, length) / power
        column += 1
    low, high = marks[1, now], marks[2, now]
    facts = (
        _log(1 + marks[3, now]),
        _log(1 + (values[now] - low) / unit),
        _log(1 + (high - values[now]) / unit),
        0.0 if logged else _log(1 + abs(low) / unit) * np.sign(low),
        1.0 * logged,
        0.5 * _log(20 * unit / (1.0 if logged else abs(_mean(levels, now, 4 * season)) + unit)),
        0.7 * _log(age / 100),
        20 / (age + 5),
        0.5 * _log(power / unit**2),
        _log(1 + 8 * grain / unit / (np.exp(values[now]) if logged else 1.0)),
        0.5 * _log(season + 0.0),
        (values[now] - rest[now]) / unit / 3,
    )
    for index in range(len(facts)):
        out[column + index] = facts[index]
    return unit


@lean_kernel
def _describe_chains(
    now: int, unit: float, periods: Integers, bases: Integers, before: Integers, rests: Floats, sums: Floats,
    misses: Floats, weights: Floats, shapes: Floats, out: Floats,
) -> None:  # fmt: skip
    """Fill an origin's blocks with each profile's record, and `shapes` with how far it stands from the mix now."""
    column = ORIGIN_COMMON
    for chain in range(CHAINS):
        period, stage = periods[chain], _stage(chain)
        if 0 < period <= now + 1:
            back = before[chain, now] if now >= period and before[chain, now] >= 0 else now
            out[column], out[column + 1] = 0.7 * _log((now + 1) / period), 2 * period / (now + 1)
            for profile in range(PROFILES):
                width, slot = _width(profile, bases[stage]), column + 2 + 4 * profile
                shape = _shape(sums[chain, min(profile, SLOW)], back, width, max(now - 1, back), period)
                shapes[chain, profile] = shape - (rests[stage, now] - rests[stage + 1, now])
                record, plain = misses[chain, profile], misses[CHAINS, stage]
                out[slot] = 2 * _log(_error_ratio(record, plain, now, period, max(bases[stage], 8)))
                out[slot + 1] = 2 * _log(_error_ratio(record, plain, now, period, 12 * period))
                out[slot + 2], out[slot + 3] = 4 * weights[chain, profile], shapes[chain, profile] / unit
        column += ORIGIN_BLOCK * (period > 0)


@lean_kernel
def _describe_echoes(
    now: int, step: int, scale: float, lengths: Floats, periods: Integers, bases: Integers, before: Integers,
    rests: Floats, sums: Floats, marks: Floats, weights: Floats, shapes: Floats, out: Floats,
) -> tuple[float, float]:  # fmt: skip
    """Fill a step's blocks with what its phase held before, and what each profile expects. Gives each stage's mix."""
    column, short, yearly, per = len(out), 0.0, 0.0, 1 / scale
    for chain in range(CHAINS - 1, -1, -1):
        period, stage, mix = periods[chain], _stage(chain), 0.0
        column -= STEP_BLOCK * (period > 0)
        if 0 < period <= now + 1:
            back = now + step - int(int((step - 1) / lengths[chain]) * lengths[chain] + 0.5)
            while back > now:
                back = before[chain, back]
            back = max(back, 0)
            for profile in range(PROFILES):
                shape = _shape(sums[chain, min(profile, SLOW)], back, _width(profile, bases[stage]), now, period)
                shapes[1, chain, profile], mix = shape, mix + weights[chain, profile] * shape
            short, yearly = short + mix * (1 - stage), yearly + mix * stage
            low, high, total, miss, zeros, count = np.inf, -np.inf, 0.0, 0.0, 0.0, 0
            out[column], out[column + 1] = rests[stage, back] - rests[STAGES, now], 2 * (now - back) / period - 1
            while back >= 0 and count < _ECHOES:
                echo = rests[stage, back] - rests[STAGES, now]
                low, high, total, miss = min(low, echo), max(high, echo), total + echo, miss + marks[0, back]
                zeros, count, back = zeros + (marks[3, back] > 0), count + 1, before[chain, back]
            out[column + 2], out[column + 3], out[column + 4] = low, high, total / count
            out[column + 5], out[column + 6] = miss / count * per, 3 * zeros / count
    for chain in range(CHAINS):
        if 0 < periods[chain] <= now + 1:
            stage = _stage(chain)
            for slot in (column, column + 2, column + 3, column + 4):
                out[slot] = (out[slot] - (yearly if stage else short + yearly)) * per
            for profile in range(PROFILES):
                shape, slot = shapes[1, chain, profile] - (yearly if stage else short), column + 7 + 2 * profile
                out[slot], out[slot + 1] = shape * per, (shape - shapes[0, chain, profile]) * per
        column += STEP_BLOCK * (periods[chain] > 0)
    return short, yearly


@lean_kernel
def _levels_and_drifts(rest: Floats, levels: Floats, now: int, out: Floats) -> None:
    """The mean over each octave less the last value, the slope over each, and the last three's median less the last."""
    for octave in range(_OCTAVES):
        out[octave] = _mean(levels, now, 2 << octave) - rest[now]
    for octave in range(_DRIFTS):
        half = min(1 << octave if octave < _DRIFTS - 1 else now, (now + 1) // 2)
        out[_OCTAVES + octave] = (_mean(levels, now, half) - _mean(levels, now - half, half)) / max(half, 1)
    out[-1] = _middle(rest[now], rest[max(now - 1, 0)], rest[max(now - 2, 0)]) - rest[now]


def workspace(length: int, longest_period: int) -> tuple[Any, ...]:
    """What `describe` works in, for series of up to `length` steps. Rows that a calendar leaves alone cost nothing."""
    rows = (STAGES + 1,), (CHAINS, SLOW + 1), (CHAINS + 1, PROFILES), (YEAR_OF_WEEKS, PROFILES), (4,), (4,)
    return (
        *(np.zeros((*shape, length + 1)) for shape in (*rows, (_CHANGE + _OCTAVES,))),
        *(np.zeros(shape) for shape in ((CHAINS, PROFILES), (2, CHAINS, PROFILES), _OCTAVES, _OCTAVES + _DRIFTS + 1)),
        np.zeros((CHAINS, length + longest_period + 1), np.int64),
    )


@lean_kernel
def describe(
    panel: tuple[Floats, Flags, Floats, Integers, Integers, Integers, Flags, Floats],
    chains: tuple[Floats, Integers, Integers, Integers],
    origins: tuple[Integers, Integers, Integers],
    space: tuple[Any, ...],
    origin_table: Floats,
    step_table: Floats,
    references: Floats,
    scales: Floats,
) -> None:
    """Fill the last four arguments, of which the tables hold zeros, for origins that are sorted by series and age.

    The `effects` of drivers are already taken out of the `values`, and reach past each series' end. `grains` are what
    a count of 1 is in each series' values, before any logarithm; 0 if they are not counts.
    """
    values, gaps, effects, starts, effect_starts, first, logged, grains = panel
    lengths, periods, days, bases = chains
    series, ages, steps = origins
    rests, sums, misses, folds, work, marks, totals, weights, shapes, usual, shared, before = space
    season, built = max(bases[0], 1), 0
    for origin in range(len(series)):
        own, now = series[origin], ages[origin]
        effect = effects[effect_starts[own] :]
        if origin >= built:
            # Origins share one pass, unless a later one has a chain's second season, which restates the first.
            limit = rests.shape[1]
            for chain in range(CHAINS):
                limit = min(limit, 2 * periods[chain] - 1) if now < 2 * periods[chain] - 1 else limit
            while built < len(series) and series[built] == own and ages[built] < limit:
                built += 1
            count = ages[built - 1] + 1
            for at in range(count):
                rests[0, at] = values[starts[own] + at]
            for chain in range(CHAINS):
                if 0 < periods[chain] <= count:
                    _link(chain, lengths[chain], days[chain], first[own], before[chain][: count + periods[chain] + 1])
            _fold(count, periods, bases, before, rests, sums, misses, folds, weights, work)
            _summarise(count, rests, gaps[starts[own] :], effect, season, logged[own], totals, marks)
        out = origin_table[origin]
        unit = _describe_past(rests, totals, marks, now, season, logged[own], grains[own], usual, out)
        for stage in range(STAGES):
            _weigh(stage, periods, misses, now, weights)
        _describe_chains(now, unit, periods, bases, before, rests, sums, misses, weights, shapes[0], out)
        _levels_and_drifts(rests[STAGES], totals[_REST], now, shared)
        for index in range(steps.shape[1]):
            step, out = steps[origin, index], step_table[origin, index]
            octave = min(np.log2(step), _OCTAVES - 1.001)
            scale = usual[int(octave)] + (octave - int(octave)) * (usual[int(octave) + 1] - usual[int(octave)])
            short, yearly = _describe_echoes(
                now, step, scale, lengths, periods, bases, before, rests, sums, marks, weights, shapes, out
            )
            reference, lift, per = rests[STAGES, now] + short + yearly, effect[now + step], 1 / scale
            for slot in range(_OCTAVES):
                out[slot] = shared[slot] * per
            for slot in range(_DRIFTS):
                reach = min(step, 4 << slot) if slot < _DRIFTS - 1 else step
                out[_OCTAVES + slot] = shared[_OCTAVES + slot] * reach * per
            facts = (
                shared[-1] * per,
                short * per,
                yearly * per,
                (rests[0, now] - rests[1, now]) * per,
                (rests[1, now] - rests[2, now]) * per,
                (marks[1, now] - reference) * per / 4,
                (marks[2, now] - reference) * per / 4,
                (lift - _mean(totals[_EFFECT], now, 4 * max(season, 8))) * per,
                (lift - effect[now]) * per,
                _log(scale / unit),
                0.4 * octave - 1,
                2 / step,
                min(step / max(season, 4), 8.0) / 2 - 1,
                min(4 * step / (now + 1), 4.0),
            )
            for slot in range(len(facts)):
                out[_OCTAVES + _DRIFTS + slot] = facts[slot]
            references[origin, index], scales[origin, index] = reference, scale
