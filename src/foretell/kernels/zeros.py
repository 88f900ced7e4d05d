"""What each zero of a series that is never negative means: closed, not yet launched, an outage, or simply no sale."""

import math

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

# What a step is taken to be. From BY_SEASON on it is closed, and from BY_DRIVER on by that column of the drivers.
ORDINARY, UNKNOWN, SUSPECT, UNLAUNCHED, BY_SEASON, BY_YEAR, BY_DRIVER = range(7)
EVENT, SWITCH = 0, 1  # kinds of driver column
_UNLIKELY = 9.0  # nats: once in ten thousand
_CLEAR_CLOSURE = 4.5
_STRAY = 0.05  # of the usual sale
_RECENT = 24  # sales that say how near to 0 the series runs
_RECENT_CYCLES = (13, 4)  # opening days may be of long standing, or newly changed


@kernel
def _entropy(zeros: float, count: float) -> float:
    """Nats to tell which of `count` steps are the zeros."""
    if zeros <= 0 or zeros >= count:
        return 0.0
    return -zeros * math.log(zeros / count) - (count - zeros) * math.log(1 - zeros / count)


@kernel
def _selling(series: Floats) -> tuple[int, int]:
    """The steps of the first and the last sale."""
    first, last = len(series), -1
    for step in range(len(series)):
        if series[step] > 0:
            first, last = min(first, step), step
    return first, last


@kernel
def _close_phases(
    series: Floats, position: int, period: float, cycles: int, peers: Floats, marks: Integers, closed: Floats
) -> None:
    """Close the phases that never sell in so many recent `cycles`, if that tells the zeros more briefly than chance.

    With 0 cycles the period is the year. Its closed part must be a month or more, and have been seen between sales:
    twice, unless the yearly profile of the `peers` has it too, or there is none.
    """
    (first, last), bins, yearly = _selling(series), int(period + 0.5), cycles == 0
    if last - first < period:
        return
    begin = max(first - bins + 1, 0) if yearly else max(first, last - cycles * bins + 1)
    seen, sold, between, amount = np.zeros(bins), np.zeros(bins), np.zeros(bins), 0.0
    for step in range(begin, min(last + bins, len(series)) if yearly else last + 1):
        if marks[step] == ORDINARY:
            phase = int((position + step + 0.5) % period / period * bins)
            seen[phase] += 1
            sold[phase] += series[step] > 0
            between[phase] += first < step < last
            amount += series[step] if series[step] % 1 == 0 else 1000
    shut, shortest = np.zeros(bins), bins // 12 if yearly else 1
    for phase in range(bins):
        length = witnesses = asked = 0
        while length < bins and sold[(phase + length) % bins] == 0 and sold[phase - 1] > 0:
            own = (phase + length) % bins
            witnesses += between[own] > 0 and (seen[own] > 1 or not len(peers) or peers[own] < -0.5)
            asked += yearly or seen[own] > 0  # the nights around a closed day are closed already
            length += 1
        if length >= shortest and 2 * witnesses >= asked:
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
    # Small counts fall to 0 by themselves; and what sold in one stretch of one year has a life, not a season.
    if gain < (_CLEAR_CLOSURE if amount > 5 * sales else _UNLIKELY) or (yearly and sales < 0.55 * open_steps):
        return
    for step in range(len(marks)):
        if shut[int((position + step + 0.5) % period / period * bins)] and marks[step] == ORDINARY:
            if step >= len(series):
                closed[step - len(series)] = 1.0
            if step >= len(series) or series[step] == 0:
                marks[step] = BY_YEAR if yearly else BY_SEASON


@kernel
def _open_phases(series: Floats, period: int, marks: Integers) -> None:
    """Where a phase sells now, after long being the only one that did not, those zeros were closures."""
    for latest in range(max(len(series) - period, 0), len(series)):
        step, sales, zeros, beside = latest, 0, 0, 0
        while step >= 0 and series[step] > 0:
            step, sales = step - period, sales + 1
        while step - zeros * period >= 2 and series[step - zeros * period] == 0:
            beside += series[step - zeros * period - 1] > 0 or series[step - zeros * period - 2] > 0
            zeros += 1
        if (
            sales >= 3
            and beside >= max(8, 0.9 * zeros)
            and _nats_per_zero(series, marks, latest, np.int64(-1)) > _CLEAR_CLOSURE
        ):
            for earlier in range(step, -1, -period):
                marks[earlier] = BY_SEASON if marks[earlier] == ORDINARY and series[earlier] == 0 else marks[earlier]


@kernel
def _close_by_switches(series: Floats, drivers: Floats, kinds: Integers, marks: Integers, closed: Floats) -> None:
    """A driver shuts the business if nothing sells whenever it is 0, or whenever it is 1."""
    first, last = _selling(series)  # what a driver did before a launch or after a stop shut nothing
    for column in range(len(kinds)):
        if kinds[column] != SWITCH:
            continue
        for value in range(2):
            on = sales_on = off = zeros_off = 0
            for step in range(first, last + 1):
                if marks[step] == ORDINARY and drivers[step, column] == value:
                    on, sales_on = on + 1, sales_on + (series[step] > 0)
                elif marks[step] == ORDINARY:
                    off, zeros_off = off + 1, zeros_off + (series[step] == 0)
            if 50 * sales_on <= on and on * math.log((off + 1) / (zeros_off + 0.5)) >= _UNLIKELY:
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
    first, last = _selling(series)
    for step in range(first, last + 1):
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
        if marks[step] != ORDINARY:
            continue
        for column in range(len(kinds)):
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
def _judge_runs(series: Floats, marks: Integers, ending: Integers) -> None:
    """Mark unlikely runs of zeros. Of one that the series ends in, `ending` gets the zeros and the first step; and
    then the length of the longest pause, if the series has had several."""
    # Each run's first step, the step after it, and its zeros; closed steps and stray sales within it do not count.
    runs, count, sales, strays, level = np.zeros((len(series) // 2 + 2, 3), np.int64), 0, 0, 0, 0.0
    for step in range(len(series)):
        if marks[step] != ORDINARY:
            continue
        if series[step] == 0:
            if runs[count, 2] == 0:
                runs[count, 0], strays = step, 0
            runs[count, 1], runs[count, 2] = step + 1, runs[count, 2] + 1
        elif series[step] < _STRAY * level and runs[count, 2] >= 3 * (strays + 1):
            runs[count, 1], strays = step + 1, strays + 1
        else:
            # The first run is the one before any sale, and may be empty.
            sales, count = sales + 1, count + (runs[count, 2] > 0 or sales == 0)
            level += (series[step] - level) / min(sales, _RECENT)
    pauses = longest = 0
    for run in range(1, count):
        pauses, longest = pauses + runs[run, 2], max(longest, runs[run, 2])
    for run in range(count + 1 if sales else 0):
        begin, end, length = runs[run]
        inner = 0 < run < count
        others, alike = pauses - length * inner, 0
        if length == 0 or (inner and 4 * others > sales):
            continue
        surprise = math.lgamma(others + sales + 1 + length) - math.lgamma(others + 1 + length)
        surprise -= math.lgamma(others + sales + 1) - math.lgamma(others + 1)
        if 4 * others <= sales:
            side = _nats_per_zero(series, marks, end if run == 0 else begin, np.int64(1 if run == 0 else -1))
            surprise = max(surprise, length * side if side > _UNLIKELY / 2 else 0.0)
        for other in range(1, count if inner else 0):
            alike += other != run and 2 * runs[other, 2] >= length
        if surprise < _UNLIKELY or alike > 1 + len(series) // 200:
            continue
        # One that closed for the season a little earlier than before has not stopped.
        inner = inner or (run == count and marks[len(series) - 1] == BY_YEAR and 4 * length < len(series) - begin)
        if run == count and not inner:
            ending[0], ending[1] = length, begin
        for step in range(begin if run else 0, end):
            if run == 0:
                marks[step] = UNLAUNCHED
            elif marks[step] == ORDINARY and inner:
                marks[step] = SUSPECT
    ending[2] = longest if count > 2 else 0


@kernel
def judge_zeros(
    values: Floats, starts: Integers, ends: Integers, rows: Integers, chosen: Integers, periods: Floats, year: float,
    first: Integers, peers: Floats, drivers: Floats, driver_starts: Integers, kinds: Integers,
    marks: Integers, closed: Floats, ending: Integers,
) -> None:  # fmt: skip
    """For the `chosen` series: fill `marks`, which start at `rows` and run to the end of the horizon; the chance of
    being `closed` [series, horizon]; and `ending` [series, 3], as `_judge_runs` does."""
    for index in chosen:
        series = values[starts[index] : ends[index]]
        own, known = marks[rows[index] : rows[index + 1]], drivers[driver_starts[index] :]
        _close_by_switches(series, known, kinds, own, closed[index])
        for period in periods:
            if period == year:
                _close_phases(series, first[index], period, np.int64(0), peers, own, closed[index])
                continue
            for cycles in _RECENT_CYCLES:
                _close_phases(series, first[index], period, cycles, peers[:0], own, closed[index])
            _open_phases(series, int(period), own)
        _close_by_events(series, known, kinds, own, closed[index])
        _judge_runs(series, own, ending[index])
