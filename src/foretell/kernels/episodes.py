"""Runs of values that are wildly unlikely for their series: spikes, disruptions, new levels and yearly episodes.

A run starts where the seasonally adjusted series leaves its recent level by far more than it ever does, judged over one
step and over several. It ends where the series is back within half of that. Values are logarithms where they can be.
"""

import math

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel
from foretell.kernels.zeros import EVENT, ORDINARY, SUSPECT

# The rows of a pattern: what each adds to the (logarithm of the) values.
SHIFT, GROWTH, YEARLY, CYCLE, HOLIDAYS, KNEES = range(6)
PATTERNS = 6
_WILD = 6.0  # standard deviations
_MATERIAL = 0.2  # in logarithms; less is within what any model can absorb
_AFTER, _BEFORE = (1, 1, 3, 8), (1, 4, 3, 8)  # the steps that each comparison averages
_SHORTEST, _LONGEST_RUN, _NEIGHBOURS = 8, 800, 12
_BEGIN, _END, _SIZE, _LASTING = range(4)


@kernel
def _sort(values: Floats) -> None:
    """Shell's method, which compiles in a tenth of the time that Numba's own takes."""
    gap = len(values)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for place in range(gap, len(values)):
            value = values[place]
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@kernel
def _median(values: Floats) -> float:
    """Reorders the values; 0 if there are none."""
    _sort(values)
    return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2 if len(values) else 0.0


@kernel
def mean(values: Floats, begin: int, end: int) -> float:
    total, begin, end = 0.0, max(begin, 0), min(end, len(values))
    for step in range(begin, end):
        total += values[step]
    return total / (end - begin)


@kernel
def _adjust(series: Floats, marks: Integers, period: int, adjusted: Floats, work: Floats) -> None:
    """Take out the season and the drift. Each change is set against the median one at its phase in the other cycles,
    which no break disturbs. A step that is not ordinary repeats the one before it."""
    length = len(series)
    adjusted[0] = 0.0
    for phase in range(1, period + 1):
        count = 0
        for step in range(phase, length, period):
            if marks[step] == ORDINARY or marks[step - 1] == ORDINARY:
                work[count] = series[step] - series[step - 1]
                count += 1
        usual = _median(work[:count])
        for step in range(phase, length, period):
            change = series[step] - series[step - 1]
            if period > 1 and count < 10 and (marks[step] == ORDINARY or marks[step - 1] == ORDINARY):
                low, high = (count - 2) // 2, (count - 1) // 2
                usual = work[low + (change <= work[low])] + work[high + (change <= work[high])] if count > 1 else 0.0
                usual /= 2
            adjusted[step] = change - usual
    for step in range(1, length):
        adjusted[step] += adjusted[step - 1]
    lag = min(max(period, 4), length // 2)
    count = min(length - lag, 25 + length // 8, 200)
    for index in range(count):
        step = index * (length - lag) // count
        work[index] = (adjusted[step + lag] - adjusted[step]) / max(lag, 1)
    drift = _median(work[:count])
    for step in range(1, length):
        adjusted[step] = adjusted[step] - drift * step if marks[step] == ORDINARY else adjusted[step - 1]


@kernel
def _deviation(adjusted: Floats, marks: Integers, after: int, before: int, work: Floats) -> float:
    """The standard deviation of one comparison, leaving out its wild values; infinite if it plainly has none."""
    count, stride, total, largest = 0, 1 + len(adjusted) // 400, 0.0, 0.0
    for step in range(before, len(adjusted) - after + 1, stride):
        if marks[step] == ORDINARY:
            work[count] = abs(mean(adjusted, step, step + after) - mean(adjusted, step - before, step))
            count, total, largest = count + 1, total + work[count], max(largest, work[count])
    if count < 6 * after or (stride == 1 and largest * count < 4 * total):
        return np.inf
    deviation = 1.48 * _median(work[:count])
    for _ in range(4):
        squares, kept = 0.0, 0
        # A series that mostly stands still is judged by the steps on which it moves.
        while kept < count and (work[kept] <= 3.5 * deviation or 10 * kept < 8 * count):
            squares, kept = squares + work[kept] ** 2, kept + 1
        deviation = math.sqrt(squares / kept)
    return deviation * (1 + 3 * after / count) + 1e-12


@kernel
def _middle(adjusted: Floats, begin: int, end: int, work: Floats) -> float:
    begin = max(begin, 0)
    for step in range(begin, end):
        work[step - begin] = adjusted[step]
    return _median(work[: end - begin])


@kernel
def _unrest(adjusted: Floats, begin: int, end: int, work: Floats) -> float:
    count = 0
    for step in range(max(begin, 1), min(end, len(adjusted))):
        work[count] = abs(adjusted[step] - adjusted[step - 1])
        count += 1
    return _median(work[:count]) if count >= 4 else 0.0


@kernel
def _amount(logarithms: Floats, adjusted: Floats, begin: int, end: int) -> float:
    """The mean size of some steps' adjusted changes, in the series' own units."""
    total, begin = 0.0, max(begin, 1)
    for step in range(begin, end):
        total += math.exp(logarithms[step]) * abs(math.expm1(adjusted[step - 1] - adjusted[step]))
    return total / (end - begin)


@kernel
def _extent(adjusted: Floats, step: int, reach: int, level: float, size: float, longest: int) -> tuple[int, int]:
    """The stretch, begun within `reach` steps, that is most clearly nearer to `level + size` than to `level`."""
    begin = best_begin = best_end = step
    total = best = 0.0
    for at in range(step, min(step + reach + longest, len(adjusted))):
        if total <= 0 and at < step + reach:
            begin, total = at, 0.0
        total += min((adjusted[at] - level) / size - 0.5, 1.0)
        if total > best:
            best, best_begin, best_end = total, begin, at + 1
        elif at >= step + reach and total < max(best - 4, 0.0):
            break
    return best_begin, best_end


@kernel
def _explained(drivers: Floats, kinds: Integers, length: int, step: int, lag: int) -> bool:
    """Whether an event, or a marked change in a driver, falls on a step."""
    for column in range(len(kinds)):
        change = drivers[step, column] - (drivers[step - lag, column] if step >= lag else 0.0)
        if kinds[column] == EVENT:
            if change != 0 or (lag == 1 and drivers[step, column] > 0):
                return True
            continue
        squares = count = 0.0
        for other in range(max(lag, step - 200), min(length, step + 200)):
            moved = (drivers[other, column] - drivers[other - lag, column]) ** 2
            if not np.isnan(moved):
                squares, count = squares + moved, count + 1
        if change**2 * count > 2 * squares:
            return True
    return False


@kernel
def _recurrence(adjusted: Floats, marks: Integers, begin: int, end: int, size: float, period: float) -> tuple[int, int]:
    """In how many other cycles a run's time was seen, and in how many something like it happened."""
    seen = alike = 0
    slack, before = int(period / 50), max(min(end - begin, 8), 2)
    for cycles in range(-4, 5):
        shift, best = round(cycles * period), -np.inf
        for start in range(begin + shift - slack, (begin + shift + slack + 1) * (cycles != 0)):
            if 0 < start <= len(adjusted) - (end - begin + 1) // 2 and marks[start] == ORDINARY:
                best = max(
                    best, (mean(adjusted, start, start + end - begin) - mean(adjusted, start - before, start)) / size
                )
        seen, alike = seen + (best > -np.inf), alike + (best > 0.4)
    return seen, alike


@kernel
def _find_runs(
    series: Floats, adjusted: Floats, marks: Integers, relative: bool, few_cycles: bool, work: Floats, runs: Floats
) -> int:
    """Fill `runs` [any, 4] and give their number. Each is smoothed out of `adjusted`, so that it hides no later one."""
    length, count, step = len(series), 0, 3
    limits, longest, calm = np.empty(len(_AFTER)), min(length // 3, _LONGEST_RUN), True
    for scale in range(len(_AFTER)):
        limits[scale] = _WILD * _deviation(adjusted, marks, _AFTER[scale], _BEFORE[scale], work)
        calm = calm and limits[scale] == np.inf
    if calm:
        return 0
    usual_unrest = _unrest(adjusted, length - 400, length, work)
    low, high = min(series[0], series[1]), max(series[0], series[1])
    while step < length:
        low, high = min(low, series[step - 1]), max(high, series[step - 1])
        excess, reach, level, size = 1.0, 0, 0.0, 0.0
        for scale in range(len(_AFTER)):
            if limits[scale] < np.inf and marks[step] == ORDINARY and _BEFORE[scale] <= step <= length - _AFTER[scale]:
                before = mean(adjusted, step - _BEFORE[scale], step)
                moved = mean(adjusted, step, step + _AFTER[scale]) - before
                if abs(moved) > excess * limits[scale]:
                    excess, reach, level, size = abs(moved) / limits[scale], _AFTER[scale], before, moved
        step += 1
        if not reach:
            continue
        begin, end = _extent(adjusted, step - 1, reach, level, size, longest)
        if begin >= step:
            continue  # it is judged from its own first step
        # The way back from a brief excursion is no run, so the jump must also leave where the series has usually been.
        jump = mean(adjusted, begin, min(end, begin + 8)) - level
        away = _middle(adjusted, begin, min(end, begin + _NEIGHBOURS), work) - _middle(
            adjusted, begin - _NEIGHBOURS, begin, work
        )
        span = min(max(end - begin, _NEIGHBOURS), 8 * _NEIGHBOURS)
        far = _middle(adjusted, begin, min(end, begin + span), work) - _middle(adjusted, begin - span, begin, work)
        # Nor is a bend in the trend one.
        half = min(end - begin, 8) // 2
        climb = mean(adjusted, begin + half, begin + 2 * half) - mean(adjusted, begin, begin + half) if half else 0.0
        if min(away / jump, far / jump) < 0.6 or (climb / jump > 0.4 and (half > 1 or jump > -0.5)):
            continue
        size = jump * min(away / jump, 1.0) if end - begin > 2 else jump
        level += jump - size
        end = max(_extent(adjusted, begin, np.int64(1), level, size, longest)[1], begin + 1)
        unrest = max(
            _unrest(adjusted, begin - _NEIGHBOURS, begin, work), _unrest(adjusted, end + 1, end + 1 + _NEIGHBOURS, work)
        )
        matters = abs(size) > 3 * (high - low) > 0 or abs(size) > (_MATERIAL if relative else (high - low) / 2)
        # Against one or two other cycles, an odd value there makes this one look odd too.
        echo = few_cycles and (mean(series, begin, end) - mean(series, begin - 2, begin)) / size < 0.4
        # Logarithms make much of a low value, which in a noisy series is no further down than others are up.
        slight = relative and -3.5 < size < 0 and -math.expm1(size) < 0.6 * abs(size) / excess
        if relative and size < 0 and not slight:  # nor is the last of a steady fall towards 0 any larger than the rest
            slight = (
                _amount(series, adjusted, begin, begin + 1) < 1.5 * _amount(series, adjusted, begin - 6, begin)
                and reach == 1
            )
        if not matters or slight or echo or unrest > 1.5 * excess * usual_unrest > 0:
            continue
        lasting = end - begin > longest or end == length
        runs[count, _BEGIN], runs[count, _END], runs[count, _SIZE], runs[count, _LASTING] = begin, end, size, lasting
        for at in range(max(begin - 8, 0) if lasting else begin, begin if lasting else end):
            adjusted[at] = adjusted[at] + size if lasting else level
        count, step = count + 1, begin + 1 if lasting else end
    return count


@kernel
def _habitual(runs: Floats, run: int, length: int) -> bool:
    alike, span = 0, runs[run, _END] - runs[run, _BEGIN]
    for other in range(len(runs)):
        ratio = runs[other, _SIZE] / runs[run, _SIZE]
        if runs[run, _LASTING] and span > _SHORTEST:
            alike += other != run and runs[other, _LASTING] > 0 and abs(ratio) > 0.5
        else:
            alike += other != run and ratio > 0.5 and 3 * (runs[other, _END] - runs[other, _BEGIN]) >= span
    return alike > 1 + length // 200


@kernel
def judge_runs(
    values: Floats, starts: Integers, ends: Integers, rows: Integers, chosen: Integers, relative: Floats,
    periods: Integers, longest_period: float, shortest_season: int, peers: Floats, first: Integers,
    drivers: Floats, driver_starts: Integers, kinds: Integers, driver_lag: int,
    marks: Integers, patterns: Floats, ending: Floats,
) -> None:  # fmt: skip
    """Mark the one-offs of the `chosen` series, and put their new levels and yearly episodes in `patterns`.

    A run that a series ends in is left to the caller: `ending` [series, 3] gets its length, its size, and the
    share of the usual patience that it deserves. An episode of
    `shortest_season` steps counts as yearly when seen once, unless the yearly profile of the `peers` lacks it.
    """
    one = np.int64(1)  # a literal would compile its callee again
    for index in chosen:
        series = values[starts[index] : ends[index]]
        length, row = len(series), rows[index]
        if length < _SHORTEST:
            continue
        own = marks[row : row + length]
        adjusted, work, runs = np.empty(length), np.empty(length), np.empty((length, 4))
        _adjust(series, own, periods[index], adjusted, work)
        plain = adjusted.copy()
        few_cycles = periods[index] > 1 and length < 4 * periods[index]
        count = _find_runs(series, adjusted, own, relative[index] > 0, few_cycles, work, runs)
        for run in range(count):
            begin, end, size = int(runs[run, _BEGIN]), int(runs[run, _END]), runs[run, _SIZE]
            if _habitual(runs[:count], run, length):
                continue
            if _explained(drivers[driver_starts[index] :], kinds, length, begin, driver_lag):
                continue
            seen, alike = 1, 0
            if longest_period > 0 and 2 * (end - begin) < longest_period:
                seen, alike = _recurrence(plain, own, begin, end, size, longest_period)
            if 3 * alike >= max(seen, 1):
                continue
            if end == length:
                # A series that is back from a pause at a fraction of its level has been down all that while.
                while size < -1 and own[begin - 1] == SUSPECT:
                    begin -= 1
                ending[index, 0], ending[index, 1] = end - begin, size
                # In a series that wanders, a move lasts more often, short of a collapse.
                wander = _deviation(plain, own, one, one, work) / _deviation(plain, own, one, 4 * one, work)
                ending[index, 2] = max(wander**2, 0.55) if wander < 1 and -0.5 < size < 0.6 else 1.0
            elif runs[run, _LASTING]:
                for step in range(begin):
                    patterns[SHIFT, row + step] -= size
            elif seen == 0 and _may_be_yearly(
                end - begin, size, shortest_season, peers, first[index] + begin, longest_period
            ):
                level = mean(plain, begin, min(end, begin + 8)) - size
                for step in range(begin, end):
                    part = mean(
                        plain, max(begin, step - shortest_season // 2), min(end, step + shortest_season // 2 + 1)
                    )
                    for cycles in range(int((rows[index + 1] - row - step) / longest_period) + 1):
                        at = row + step + round(cycles * longest_period)
                        if at < rows[index + 1]:
                            patterns[YEARLY, at] += part - level
            else:
                for step in range(begin, end):
                    own[step] = SUSPECT if own[step] == ORDINARY else own[step]


@kernel
def _may_be_yearly(length: int, size: float, shortest: int, peers: Floats, position: int, year: float) -> bool:
    if not 0 < shortest <= length or (length == 1 and abs(size) > 1.4):  # a lone value four times the rest is a slip
        return False
    if not len(peers):
        return True
    inside = peers[int((position + length // 2 + 0.5) % year / year * len(peers))]
    return (inside - peers[int((position - shortest - 0.5) % year / year * len(peers))]) / size > 0.25
