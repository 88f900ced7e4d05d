"""What each zero of a series that is never negative means: closed, not yet launched, an outage, or simply no sale."""

import math

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

# What a step is taken to be. From BY_SEASON on it is closed, and from BY_DRIVER on by that column of the drivers.
ORDINARY, UNKNOWN, SUSPECT, UNLAUNCHED, BY_SEASON, BY_YEAR, BY_DRIVER = range(7)
EVENT, SWITCH = 0, 1  # kinds of driver column
_WILD = 9.0  # nats: once in ten thousand
_CLEAR_CLOSURE = 4.5
_RECENT = 24  # sales that say how near to 0 the series runs
_RECENT_CYCLES = 13


@kernel
def _entropy(zeros: float, count: float) -> float:
    """Nats to tell which of `count` steps are the zeros."""
    if zeros <= 0 or zeros >= count:
        return 0.0
    return -zeros * math.log(zeros / count) - (count - zeros) * math.log(1 - zeros / count)


@kernel
def _close_phases(series: Floats, period: float, yearly: bool, marks: Integers, closed: Floats) -> None:
    """Close the phases of a cycle that never sell, if that tells the zeros more briefly than chance does.

    A closed part of the year must be a month or more, and have been seen between sales.
    """
    bins, first, last = int(period + 0.5), len(series), -1
    for step in range(len(series)):
        if series[step] > 0:
            first, last = min(first, step), step
    if last - first < period:
        return
    begin = max(first - bins + 1, 0) if yearly else max(first, last - _RECENT_CYCLES * bins + 1)
    seen, sold, between = np.zeros(bins), np.zeros(bins), np.zeros(bins)
    for step in range(begin, min(last + bins, len(series)) if yearly else last + 1):
        if marks[step] == ORDINARY:
            phase = int((step + 0.5) % period / period * bins)
            seen[phase] += 1
            sold[phase] += series[step] > 0
            between[phase] += first < step < last
    shut, shortest = np.zeros(bins), bins // 12 if yearly else 1
    for phase in range(bins):
        length = witnesses = 0
        while length < bins and sold[(phase + length) % bins] == 0 and sold[phase - 1] > 0:
            witnesses += between[(phase + length) % bins] > 0
            length += 1
        if length >= shortest and 2 * witnesses >= length:
            for later in range(length):
                shut[(phase + later) % bins] = seen[(phase + later) % bins] > 0 or yearly
    steps = open_steps = sales = phases = edges = 0.0
    for phase in range(bins):
        steps, open_steps = steps + seen[phase], open_steps + seen[phase] * (1 - shut[phase])
        sales, phases, edges = sales + sold[phase], phases + shut[phase], edges + (shut[phase] != shut[phase - 1])
    gain = (
        _entropy(sales, steps)
        - _entropy(sales, open_steps)
        - min(_entropy(phases, float(bins)), edges * math.log(bins))
    )
    # What sold in one stretch of one year has a life, and no season.
    if gain < _CLEAR_CLOSURE or (yearly and sales < 0.55 * open_steps):
        return
    for step in range(len(marks)):
        if shut[int((step + 0.5) % period / period * bins)] and marks[step] == ORDINARY:
            if step >= len(series):
                closed[step - len(series)] = 1.0
            if step >= len(series) or series[step] == 0:
                marks[step] = BY_YEAR if yearly else BY_SEASON


@kernel
def _close_by_switches(series: Floats, drivers: Floats, kinds: Integers, marks: Integers, closed: Floats) -> None:
    """A driver shuts the business if nothing sells whenever it is 0, or whenever it is 1."""
    for column in range(len(kinds)):
        for value in range(2 * (kinds[column] == SWITCH)):
            on = sales_on = off = zeros_off = 0
            for step in range(len(series)):
                if marks[step] == ORDINARY and drivers[step, column] == value:
                    on, sales_on = on + 1, sales_on + (series[step] > 0)
                elif marks[step] == ORDINARY:
                    off, zeros_off = off + 1, zeros_off + (series[step] == 0)
            if 50 * sales_on <= on and on * math.log((off + 1) / (zeros_off + 0.5)) >= _WILD:
                for step in range(len(marks)):
                    if drivers[step, column] == value and marks[step] == ORDINARY:
                        marks[step] = BY_DRIVER + column
                        if step >= len(series):
                            closed[step - len(series)] = 1.0


@kernel
def _close_by_events(series: Floats, drivers: Floats, kinds: Integers, marks: Integers, closed: Floats) -> None:
    """Each event's chance of closing an open day, drawn towards that of all events where it has seldom been seen."""
    seen, shut = np.zeros(len(kinds)), np.zeros(len(kinds))
    plain = plain_zeros = 0.0
    for step in range(len(series)):
        if marks[step] == ORDINARY:
            eventful = False
            for column in range(len(kinds)):
                if kinds[column] == EVENT and drivers[step, column] > 0:
                    seen[column] += 1
                    shut[column] += series[step] == 0
                    eventful = True
            plain, plain_zeros = plain + (not eventful), plain_zeros + (not eventful and series[step] == 0)
    chance = (plain_zeros + 0.5) / (plain + 1)
    events = shares = occurrences = zeros = 0.0
    for column in range(len(kinds)):
        if seen[column]:
            events, shares = events + 1, shares + shut[column] / seen[column]
            occurrences, zeros = occurrences + seen[column], zeros + shut[column]
    surprise = -zeros * math.log(chance) - (occurrences - zeros) * math.log(1 - chance) - _entropy(zeros, occurrences)
    if zeros <= chance * occurrences or surprise < _CLEAR_CLOSURE:
        return
    pull = 0.15 + 8 * chance  # where zeros are common, one of them says little
    for step in range(len(marks)):
        for column in range(len(kinds) * (marks[step] == ORDINARY)):
            if kinds[column] == EVENT and drivers[step, column] > 0:
                share = ((shut[column] + pull * shares / events) / (seen[column] + pull) - chance) / (1 - chance)
                if step >= len(series):
                    closed[step - len(series)] = max(closed[step - len(series)], share)
                if share > 0.15 and (step >= len(series) or series[step] == 0):
                    marks[step] = BY_DRIVER + column


@kernel
def _nats_per_zero(series: Floats, marks: Integers, step: int, direction: int) -> float:
    """How unlikely a 0 is, by a negative binomial fitted to the sales from `step` on in a direction."""
    count, total, squares, whole = 0, 0.0, 0.0, True
    while 0 <= step < len(series) and count < _RECENT:
        if marks[step] == ORDINARY and series[step] > 0:
            count, total, squares = count + 1, total + series[step], squares + series[step] ** 2
            whole = whole and series[step] % 1 == 0
        step += direction
    if count < 3:
        return 0.0
    mean = total / count if whole else 1000.0
    dispersion = max(squares * count / total**2 - 1 - 1 / mean, 0.0) + 0.3 / count
    return math.log1p(mean * dispersion) / dispersion


@kernel
def _judge_runs(series: Floats, marks: Integers) -> tuple[int, int]:
    """Mark unlikely runs of zeros. Gives the length of one that the series ends in, and of the longest pause before."""
    # Each run's first step, the step after it, and its zeros; closed steps within it do not count.
    runs, count, sales = np.zeros((len(series) // 2 + 2, 3), np.int64), 0, 0
    for step in range(len(series)):
        if marks[step] == ORDINARY and series[step] == 0:
            if runs[count, 2] == 0:
                runs[count, 0] = step
            runs[count, 1], runs[count, 2] = step + 1, runs[count, 2] + 1
        elif marks[step] == ORDINARY:
            if sales == 0 and count == 0 and runs[0, 2] == 0:
                count = 1  # the first run is the one before any sale, and may be empty
            sales, count = sales + 1, count + (runs[count, 2] > 0)
    pauses = longest = ending = 0
    for run in range(1, count):
        pauses, longest = pauses + runs[run, 2], max(longest, runs[run, 2])
    for run in range((count + 1) * (sales > 0)):
        begin, end, length = runs[run]
        inner = 0 < run < count
        others, alike = pauses - length * inner, 0
        if length == 0 or (inner and 4 * others > sales):
            continue
        surprise = math.lgamma(others + sales + 1 + length) - math.lgamma(others + 1 + length)
        surprise -= math.lgamma(others + sales + 1) - math.lgamma(others + 1)
        if 4 * others <= sales:
            side = _nats_per_zero(series, marks, end if run == 0 else begin, np.int64(1 if run == 0 else -1))
            surprise = max(surprise, length * side if side > _WILD / 2 else 0.0)
        for other in range(1, count * inner):
            alike += other != run and 2 * runs[other, 2] >= length
        if surprise < _WILD or alike > 1 + len(series) // 200:
            continue
        # One that closed for the season a little earlier than before has not stopped.
        inner = inner or (run == count and marks[len(series) - 1] == BY_YEAR and 4 * length < len(series) - begin)
        if run == count and not inner:
            ending = length
        for step in range(begin * (run > 0), end):
            if run == 0:
                marks[step] = UNLAUNCHED
            elif marks[step] == ORDINARY and inner:
                marks[step] = SUSPECT
    return ending, longest if count > 2 else 0


@kernel
def judge_zeros(
    values: Floats, starts: Integers, ends: Integers, rows: Integers, chosen: Integers, periods: Floats, year: float,
    drivers: Floats, driver_starts: Integers, kinds: Integers, marks: Integers, closed: Floats, ending: Integers,
) -> None:  # fmt: skip
    """For the `chosen` series: fill `marks`, which start at `rows` and run to the end of the horizon; the chance of
    being `closed` [series, horizon]; and `ending` [series, 2], as `_judge_runs` gives it."""
    for index in chosen:
        series = values[starts[index] : ends[index]]
        own, known = marks[rows[index] : rows[index] + len(series) + closed.shape[1]], drivers[driver_starts[index] :]
        _close_by_switches(series, known, kinds, own, closed[index])
        for period in periods:
            _close_phases(series, period, period == year, own, closed[index])
        _close_by_events(series, known, kinds, own, closed[index])
        ending[index, 0], ending[index, 1] = _judge_runs(series, own)
