"""Describe moments in a series' past, each scaled by its own recent level and spread."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

# The order of the slots is part of what a trained model means, and of the shipped network's weights.
# fmt: off
(  # Columns of the running sums.
    _VALUE, _ZERO,
    _STEP_CHANGE, _SHORT_CHANGE, _LONG_CHANGE, _THREE_STEP_CHANGE,  # the size of the change over each lag
    _STEP_BEND, _SHORT_BEND, _LONG_BEND,  # how the change over one step differs from the one a lag earlier
    RUNNING_SUMS,
) = range(10)
(  # An origin's context. Values are counted in spreads from the centre.
    _RECENT_LOW, _RECENT_HIGH,
    _MEAN_OF_FOUR, _MEAN_OF_HALF_LEVEL, _MEAN_OF_REACH, _MEAN_OF_FOUR_REACHES,
    _ONE_LEVEL_AGO, _TWO_LEVELS_AGO, _FOUR_LEVELS_AGO,
    _SLOPE, _LONG_SLOPE,
    _ZERO_SHARE, _RECENT_ZERO_SHARE,
    _RECENT_STEP_CHANGE, _RECENT_SHORT_CHANGE, _SEASONAL_GAIN, _LONG_RUN_CHANGE,
    # Each of these running sums against the change over one step, in the long run.
    _SHORT_CHANGE_RATIO, _LONG_CHANGE_RATIO, _THREE_STEP_CHANGE_RATIO,
    _STEP_BEND_RATIO, _SHORT_BEND_RATIO, _LONG_BEND_RATIO,
    _AGE, _AGE_IN_LEVELS,
    CONTEXT_FEATURES,
) = range(26)
(  # A step's echoes: its phase in the latest season, then in the usual one.
    _LAST_VALUE, _LAST_MOVE, _LAST_JUMP,  # a move is from the level, a jump from one value, a hop from a few
    _USUAL_VALUE, _USUAL_MOVE, _USUAL_JUMP, _USUAL_HOP,
    _TRIMMED_MOVE, _SURROUNDINGS, _MOVE_DEVIATION, _SEASONS_SEEN,
    FEATURES_PER_SEASON,
) = range(12)
# fmt: on
_LARGEST_ECHO = 30.0
_CYCLES = 8  # how many earlier seasons an average looks at
_FADE = 0.85  # and how much less each counts than the one after it


@kernel
def accumulate(values: Floats, starts: Integers, ends: Integers, short: int, long: int, sums: Floats) -> None:
    """Running sums [points, RUNNING_SUMS], so that any window's mean costs one subtraction."""
    for index in range(len(starts)):
        start = starts[index]
        for at in range(start, ends[index]):
            value, row, age = values[at], sums[at], at - start
            change = value - values[at - min(age, 1)]
            row[_VALUE], row[_ZERO], row[_STEP_CHANGE] = value, value == 0, abs(change)
            row[_SHORT_CHANGE] = abs(value - values[at - (short if age >= short else min(age, 1))])
            row[_LONG_CHANGE] = abs(value - values[at - (long if age >= long else min(age, 1))])
            row[_THREE_STEP_CHANGE] = abs(value - values[at - min(age, 3)])
            for column, lag in ((_STEP_BEND, np.int64(1)), (_SHORT_BEND, short), (_LONG_BEND, long)):
                row[column] = abs(change - values[at - lag] + values[at - lag - 1]) if age > lag else 1.4 * abs(change)
            if age:
                for column in range(RUNNING_SUMS):
                    row[column] += sums[at - 1, column]


@kernel
def _mean(sums: Floats, start: int, last: int, length: int) -> float:
    """Of one column of sums, over the `length` steps up to `last`, or as many as the series has."""
    last = max(last, start)
    if last - length < start:
        return sums[last] / (last - start + 1)
    return (sums[last] - sums[last - length]) / length


@kernel
def _squash(value: float) -> float:
    """Unchanged up to 4 spreads, then ever flatter, so that one spike cannot swamp a network."""
    size = abs(value)
    return value if size <= 4 else np.sign(value) * (4 + 12 * (size - 4) / (size + 8))


@kernel
def describe_origins(
    values: Floats, sums: Floats, starts: Integers, origins: Integers, level: int, reach: int,
    centres: Floats, spreads: Floats, context: Floats,
) -> None:  # fmt: skip
    """For each origin (the last value seen): its centre, spread, and `context` [origins, CONTEXT_FEATURES].

    `starts` is per origin. The centre is the mean of `level` steps, and the spread the mean change over `reach`.
    """
    totals, block = sums[:, _VALUE], max(level, 3)
    for row in range(len(origins)):
        start, origin, out = starts[row], origins[row], context[row]
        seen = origin - start + 1
        centre = _mean(totals, start, origin, level)
        change = _mean(sums[:, _STEP_CHANGE], start, origin, reach)
        seasonal = _mean(sums[:, _SHORT_CHANGE], start, origin, reach)
        # The whole past sets a floor, so that a flat stretch does not make the next change look enormous.
        spread = 0.5 * (change + seasonal) + 0.1 * sums[origin, _STEP_CHANGE] / seen + 1e-8
        centres[row], spreads[row] = centre, spread
        low, high = np.inf, -np.inf
        for at in range(max(origin - max(level, 8) + 1, start), origin + 1):
            low, high = min(low, values[at]), max(high, values[at])
        out[_RECENT_LOW], out[_RECENT_HIGH] = (low - centre) / spread, (high - centre) / spread
        for slot, length in (
            (_MEAN_OF_FOUR, np.int64(4)), (_MEAN_OF_HALF_LEVEL, level // 2 + 1),
            (_MEAN_OF_REACH, reach), (_MEAN_OF_FOUR_REACHES, 4 * reach),
        ):  # fmt: skip
            out[slot] = (_mean(totals, start, origin, length) - centre) / spread
        for slot, levels in ((_ONE_LEVEL_AGO, 1), (_TWO_LEVELS_AGO, 2), (_FOUR_LEVELS_AGO, 4)):
            out[slot] = (_mean(totals, start, origin - levels * level, level) - centre) / spread
        for slot, length in ((_SLOPE, reach), (_LONG_SLOPE, 5 * reach)):
            back = min(length, max(seen - level, 1))
            out[slot] = 2 * block * (centre - _mean(totals, start, origin - back, level)) / (back * spread)
        out[_ZERO_SHARE] = 3 * _mean(sums[:, _ZERO], start, origin, reach)
        out[_RECENT_ZERO_SHARE] = 3 * _mean(sums[:, _ZERO], start, origin, block)
        out[_RECENT_STEP_CHANGE] = 2 * (_mean(sums[:, _STEP_CHANGE], start, origin, block) - change) / spread
        out[_RECENT_SHORT_CHANGE] = 2 * (_mean(sums[:, _SHORT_CHANGE], start, origin, block) - seasonal) / spread
        out[_SEASONAL_GAIN] = 2 * (change - seasonal) / spread
        longer = _mean(sums[:, _STEP_CHANGE], start, origin, 5 * reach) + 0.01 * spread
        out[_LONG_RUN_CHANGE] = 2 * np.log(longer / spread)
        for slot, column in (
            (_SHORT_CHANGE_RATIO, _SHORT_CHANGE), (_LONG_CHANGE_RATIO, _LONG_CHANGE),
            (_THREE_STEP_CHANGE_RATIO, _THREE_STEP_CHANGE),
            (_STEP_BEND_RATIO, _STEP_BEND), (_SHORT_BEND_RATIO, _SHORT_BEND), (_LONG_BEND_RATIO, _LONG_BEND),
        ):  # fmt: skip
            out[slot] = 3 * np.log(_mean(sums[:, column], start, origin, 5 * reach) / longer + 0.02)
        out[_AGE] = np.log(min(seen, 1000)) - 4
        out[_AGE_IN_LEVELS] = np.log(min(seen / level, 30.0)) - 2
        for slot in range(CONTEXT_FEATURES):
            out[slot] = _squash(out[slot])


@kernel
def gather_lags(
    values: Floats, starts: Integers, origins: Integers, season: int, centres: Floats, spreads: Floats, lags: Floats
) -> None:
    """`lags` [origins, length], latest first. Before a series' start, its first season repeats."""
    for row in range(len(origins)):
        origin, centre, inverse = origins[row], centres[row], 1 / spreads[row]
        known = min(origin - starts[row] + 1, lags.shape[1])
        for lag in range(known):
            lags[row, lag] = _squash((values[origin - lag] - centre) * inverse)
        back = season if known >= season else 1
        for lag in range(known, lags.shape[1]):
            lags[row, lag] = lags[row, lag - back]


@kernel
def _shift(cycles: int, period: float, snap: int) -> int:
    """Steps in so many seasons, as a multiple of `snap`, so that last year's Monday stands for a Monday."""
    return int(cycles * period / snap + 0.5) * snap


@kernel
def gather_moves(
    values: Floats, sums: Floats, starts: Integers, origins: Integers, period: float, snap: int, level: int,
    spreads: Floats, moves: Floats,
) -> None:  # fmt: skip
    """The usual move from the centre to every step, `moves` [origins, horizon]: one of the echoes, found faster."""
    horizon = moves.shape[1]
    totals, weights, moved = sums[:, _VALUE], np.empty(horizon), np.empty(horizon)
    for row in range(len(origins)):
        start, origin = starts[row], origins[row]
        for step in range(horizon):
            weights[step] = moved[step] = 0.0
        # The oldest season first, each fading those before it.
        for cycles in range(_CYCLES + int(horizon / period), 0, -1):
            shift = _shift(cycles, period, snap)
            centre = _mean(totals, start, origin - shift, level)
            for step in range(max(start + shift - origin - 1, 0), min(shift, horizon)):
                weights[step] = _FADE * weights[step] + 1
                moved[step] = _FADE * moved[step] + values[origin + step + 1 - shift] - centre
        for step in range(horizon):
            move = moved[step] / (max(weights[step], 1.0) * spreads[row])
            moves[row, step] = min(max(move, -_LARGEST_ECHO), _LARGEST_ECHO)


@kernel
def gather_echoes(
    values: Floats, sums: Floats, starts: Integers, origins: Integers, steps: Integers, period: float, snap: int,
    level: int, centres: Floats, spreads: Floats, echoes: Floats,
) -> None:  # fmt: skip
    """What happened at each step's phase in earlier seasons: `echoes` [origins, steps, FEATURES_PER_SEASON], zeroed."""
    totals, near = sums[:, _VALUE], max(min(level // 4, 4), 2)
    for row in range(len(origins)):
        start, origin, centre, inverse = starts[row], origins[row], centres[row], 1 / spreads[row]
        for column in range(steps.shape[1]):
            step, out = steps[row, column], echoes[row, column]
            nearest = int(np.ceil(step / period))
            weights, weight, same, moves, squares, jumps, hops, around = 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
            count, plain, low, high = 0, 0.0, np.inf, -np.inf
            for cycle in range(_CYCLES):
                shift = max(_shift(nearest + cycle, period, snap), step)
                then, before = origin + step - shift, max(origin - shift, start)
                if then < start:
                    break
                value = values[then]
                move = (value - _mean(totals, start, before, level)) * inverse
                if cycle == 0:
                    out[_LAST_VALUE], out[_LAST_MOVE] = (value - centre) * inverse, move
                    out[_LAST_JUMP] = (value - values[before] + values[origin] - centre) * inverse
                weights += weight
                same += weight * value
                moves += weight * move
                squares += weight * move * move
                jumps += weight * (value - values[before])
                hops += weight * (value - _mean(totals, start, before, near))
                around += weight * (_mean(totals, start, min(then + max(snap // 2, 1), origin), max(snap, 3)) - value)
                count, plain, low, high = count + 1, plain + move, min(low, move), max(high, move)
                weight *= _FADE
            if count:
                out[_USUAL_VALUE], out[_USUAL_MOVE] = (same / weights - centre) * inverse, moves / weights
                out[_USUAL_JUMP] = (values[origin] + jumps / weights - centre) * inverse
                out[_USUAL_HOP] = (_mean(totals, start, origin, near) + hops / weights - centre) * inverse
                out[_TRIMMED_MOVE] = (plain - low - high) / (count - 2) if count > 2 else plain / count
                out[_SURROUNDINGS] = around / weights * inverse
                out[_MOVE_DEVIATION] = np.sqrt(max(squares / weights - (moves / weights) ** 2, 0.0))
                out[_SEASONS_SEEN] = 2 * np.log(1 + weights) - 2
            else:
                out[_SEASONS_SEEN] = -2.0
            for feature in range(FEATURES_PER_SEASON):
                out[feature] = min(max(out[feature], -_LARGEST_ECHO), _LARGEST_ECHO)
