"""Patterns that the models cannot hold: a cycle that is not the calendar's, compound growth, and a ceiling."""

import math

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.compiler import kernel
from foretell.kernels.episodes import CYCLE, GROWTH, mean

_LONGEST_SEARCH, _FEWEST_CYCLES, _CYCLES_AVERAGED = 1500, 3.5, 6
_LEAST_GROWTH = math.log(3)
_GROWTH_FADING = 0.99


@kernel(fastmath={"reassoc", "contract"})
def _unlikeness(series: Floats, lag: int) -> float:
    """The standard deviation of the changes over a lag."""
    total = squares = 0.0
    later, count = series[lag:], len(series) - lag
    for step in range(count):
        change = later[step] - series[step]
        total, squares = total + change, squares + change * change
    return math.sqrt(max(squares / count - (total / count) ** 2, 0.0)) + 1e-9


@kernel
def _find_cycle(series: Floats, seasons: Floats, month: float, sparse: bool) -> int:
    """The shortest lag at which the series is far more like itself than at half of it, and more than the calendar's
    seasons account for; 0 if there is none."""
    most = min(int(len(series) / _FEWEST_CYCLES), len(series) - 20)
    unlike, best = np.empty(max(most + 2, 1)), 0
    for lag in range(1, most + 2):
        unlike[lag] = _unlikeness(series, lag)
    for lag in range(2, most + 1):
        base, known = 1.0, month > 0 and lag > 40 and abs(lag / month - round(lag / month)) * month < 1.5
        for season in seasons:
            known = known or season % lag == 0 or (season % 1 > 0 and abs(lag - season) < 0.1 * season)
            base = season if (base == 1 and season % 1 == 0) or 1.5 * season <= lag else base
        rival = round(max(round(lag / 2 / base), 1) * base)
        if known or unlike[lag] > min(unlike[lag - 1], unlike[lag + 1]) or 2 * rival > len(series):
            continue
        # Few cycles, or few sales, resemble each other by chance.
        limit = min(0.1 * len(series) / lag, 0.35 if sparse else 0.6)
        limit *= min(unlike[lag // 2], 1.25 * (unlike[rival] if rival <= most else _unlikeness(series, rival)))
        better = not best or unlike[lag] < 0.8 * unlike[best]
        if better and unlike[lag] < limit and _unlikeness(series, 2 * lag) < 1.2 * limit:
            best = lag
    return best


@kernel
def _lay_cycle(series: Floats, period: int, pattern: Floats) -> None:
    """Add what the nearest other cycles say of each step, so that the history's errors stay honest."""
    length, detail = len(series), np.empty(len(series))
    slope = (mean(series, length - period, length) - mean(series, np.int64(0), period)) / (length - period)
    level = mean(series, np.int64(0), period)
    for step in range(length):
        begin = min(max(step - period // 2, 0), length - period)
        if period // 2 < step <= length - period + period // 2:
            level += (series[begin + period - 1] - series[begin - 1]) / period
        detail[step] = series[step] - level - slope * (step - begin - (period - 1) / 2)
    for step in range(len(pattern)):
        last = min(step + _CYCLES_AVERAGED // 2 * period, step - (step - length + period) // period * period)
        total = count = 0.0
        while last >= 0 and count < _CYCLES_AVERAGED:
            if last != step:
                total, count = total + detail[last], count + 1
            last -= period
        pattern[step] += total / count


@kernel
def _line(series: Floats) -> tuple[float, float]:
    """The least-squares slope, and the standard deviation about it."""
    length, centre, moment, squares = len(series), mean(series, np.int64(0), len(series)), 0.0, 0.0
    for step in range(length):
        moment += (step - (length - 1) / 2) * series[step]
        squares += (series[step] - centre) ** 2
    slope = 12 * moment / (length * (length * length - 1.0))
    return slope, math.sqrt(max(squares - slope * moment, 0.0) / length)


@kernel
def _steady_growth(logarithms: Floats, period: int) -> float:
    """The rate at which a series has compounded throughout, and still does; 0 if it has not."""
    count = len(logarithms) - period + 1
    if count < 12:
        return 0.0
    smooth = np.empty(count)
    for step in range(count):
        smooth[step] = mean(logarithms, step, step + period)
    rate, deviation = _line(smooth)
    if rate * len(logarithms) < _LEAST_GROWTH or deviation > 0.02 * rate * count:
        return 0.0
    noise = min(deviation, _unlikeness(smooth, period) / 1.4)
    for steps in (count // 2, max(count // 5, 4)):
        if _line(smooth[-steps:])[0] < 0.92 * rate - 2 * noise * math.sqrt(12 / steps**3):
            return 0.0
    return min(rate, _line(smooth[count // 2 :])[0])


@kernel
def find_patterns(
    values: Floats, starts: Integers, ends: Integers, rows: Integers, chosen: Integers, may_grow: Flags, sparse: Flags,
    periods: Integers, seasons: Floats, month: float, patterns: Floats, found: Floats,
) -> None:  # fmt: skip
    """Add each chosen series' cycle and growth to `patterns`. `found` [series, 2] gets the period and the rate."""
    for index in chosen:
        series, row = values[starts[index] : ends[index]], rows[index]
        length = len(series)
        period = _find_cycle(series[-_LONGEST_SEARCH:], seasons, month, sparse[index])
        if period:
            _lay_cycle(series, period, patterns[CYCLE, row : rows[index + 1]])
        period, rate, span = period or periods[index], 0.0, min(length, _LONGEST_SEARCH)
        found[index, 0] = period * (period != periods[index])
        while may_grow[index]:
            rate = _steady_growth(series[-span:], period)
            if rate or span < max(48, 4 * period):  # within a season or two, a rise may be the season's own
                break
            span //= 2
        found[index, 1], grown = rate, 0.0
        for step in range((rows[index + 1] - row) * (rate > 0)):
            # It goes on for no more than it has been seen to.
            fading = _GROWTH_FADING ** (max(step - length, 0) * 40 / max(span, 40))
            grown = min(grown + rate * fading, rate * span) if step >= length else rate * max(step + 1 - length, -span)
            patterns[GROWTH, row + step] += grown


@kernel
def find_ceilings(values: Floats, starts: Integers, ends: Integers, highs: Floats, ceilings: Floats) -> None:
    """A greatest value is a ceiling if it is the 1 or 100 of a share, or if the series comes back to it again and
    again, and far more often than to the value below it."""
    for index in range(len(starts)):
        series, high = values[starts[index] : ends[index]], highs[index]
        at_top = visits = others = whole = repeats = 0
        second, at_second = -np.inf, 0
        for step in range(len(series)):
            value = series[step]
            if value == high:
                at_top, visits = at_top + 1, visits + (step == 0 or series[step - 1] != high)
            elif value < high:
                others, whole, repeats = others + 1, whole + (value % 1 == 0), repeats + (value == series[step - 1])
                at_second, second = (at_second if value <= second else 0) + (value >= second), max(second, value)
        if others < 6 or 2 * repeats >= others:
            continue
        if high == 100 or (high == 1 and whole < others):
            needed = 2  # an index is 100 once
        else:
            needed = 2 * at_second + 2 + 6 * (whole == others) if visits >= 4 else len(series)
        if at_top >= needed:
            ceilings[index] = high
