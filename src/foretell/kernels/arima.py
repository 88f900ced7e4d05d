"""The exact likelihood of a seasonal ARMA model, its maximum, the stepwise search over orders, and the forecasts.

An `order` is (p, q, P, Q, period, constant). `parameters` has a fixed slot for every possible term, so that one model
can start from another's. They are the inverse tanh of partial autocorrelations, which makes every model stationary
and invertible; the last slot is the constant.
"""

import math

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

MOST_TERMS = 3  # of each of the four polynomials
SLOTS = 4 * MOST_TERMS + 1
LEAST_VARIANCE = 1e-10  # keeps a perfect fit's likelihood finite
AR, MA, _STEPPED, _PURE, _COVARIANCE, _GAIN, _CHANGE, STATE, WORK_ROWS = range(9)


@kernel
def _multiply_out(parameters: Floats, order: Integers, work: Floats) -> None:
    """Fill the rows AR and MA with the coefficients of 1 + a[1] B + a[2] B² + ..., seasonal factors included."""
    factor = work[_STEPPED]
    for side in range(2):
        product = work[side]
        for lag in range(len(product)):
            product[lag] = lag == 0
        for kind in range(side, 4, 2):
            for term in range(1, order[kind] + 1):
                partial = -0.9999 * math.tanh(parameters[kind * MOST_TERMS + term - 1])
                for low in range(1, term // 2 + 1):
                    first, second = factor[low], factor[term - low]
                    factor[low], factor[term - low] = first + partial * second, second + partial * first
                factor[term] = partial
            spacing, degree = (1, 0) if kind < 2 else (order[4], order[side])
            for lag in range(degree, -1, -1):
                for term in range(1, order[kind] + 1):
                    product[lag + term * spacing] += product[lag] * factor[term]


@kernel
def _autocovariances(ar_degree: int, ma_degree: int, work: Floats) -> None:
    """At lags up to the larger degree, for shocks of variance 1: those of the AR part alone, passed through the MA."""
    ar, ma, stepped, pure, covariance = work[AR], work[MA], work[_STEPPED], work[_PURE], work[_COVARIANCE]
    size = max(ar_degree, ma_degree)
    # Levinson's recursion run backwards leaves the partial autocorrelations, and forwards, the covariances.
    for lag in range(ar_degree + 1):
        stepped[lag] = ar[lag]
    pure[0] = 1.0
    for top in range(ar_degree, 0, -1):
        partial = stepped[top]
        growth = 1 / (1 - partial * partial)
        pure[0] *= growth
        for low in range(1, top // 2 + 1):
            first, second = stepped[low], stepped[top - low]
            stepped[low], stepped[top - low] = (first - partial * second) * growth, (second - partial * first) * growth
    for top in range(1, size + ma_degree + 1):
        if top <= ar_degree:
            partial = stepped[top]
            for low in range(1, top // 2 + 1):
                first, second = stepped[low], stepped[top - low]
                stepped[low], stepped[top - low] = first + partial * second, second + partial * first
        total = 0.0
        for lag in range(1, min(top, ar_degree) + 1):
            total -= stepped[lag] * pure[top - lag]
        pure[top] = total
    for lag in range(size + 1):
        covariance[lag] = 0.0
    for distance in range(ma_degree + 1):
        total = 0.0
        for lag in range(ma_degree + 1 - distance):
            total += ma[lag] * ma[lag + distance]
        if total != 0:
            total *= 1.0 if distance else 0.5
            for lag in range(size + 1):
                covariance[lag] += total * (pure[lag + distance] + pure[abs(lag - distance)])


@kernel
def innovations(series: Floats, parameters: Floats, order: Integers, work: Floats, errors: Floats) -> float:
    """Fill `errors` so that the least sum of their squares is the greatest likelihood; return the shocks' variance.

    This is the Kalman filter in Chandrasekhar's form, which updates vectors in place of a covariance matrix.
    `work` [WORK_ROWS, over twice the largest degree + 3] is left holding the rows AR, MA and STATE.
    """
    ar_degree, ma_degree = order[0] + order[2] * order[4], order[1] + order[3] * order[4]
    size = max(ar_degree, ma_degree)
    _multiply_out(parameters, order, work)
    _autocovariances(ar_degree, ma_degree, work)
    ar, covariance, gain, change, state = work[AR], work[_COVARIANCE], work[_GAIN], work[_CHANGE], work[STATE]
    for index in range(size):
        total = 0.0
        for lag in range(min(index, ar_degree) + 1):
            total += ar[lag] * covariance[index + 1 - lag]
        gain[index] = change[index] = total
        state[index] = 0.0
    state[size] = change[size] = 0.0

    variance = covariance[0]
    precision = 1 / variance
    weight, root = -precision, math.sqrt(precision)
    mean = parameters[SLOTS - 1] * order[5]
    squares, determinant, settling = 0.0, 1.0, size > 0
    for step in range(len(series)):
        expected = state[0]
        error = series[step] - mean - expected
        errors[step] = error * root
        squares += error * error * precision
        determinant *= variance
        for index in range(size):
            state[index] = state[index + 1] - ar[index + 1] * expected + gain[index] * (error * precision)
        if settling:
            head, remaining = change[0], 0.0
            for index in range(size):
                moved = change[index + 1] - ar[index + 1] * head
                change[index] = moved - gain[index] * (head * precision)
                gain[index] += moved * (weight * head)
            variance += weight * head * head
            precision = 1 / variance
            weight -= (weight * head) ** 2 * precision
            root = math.sqrt(precision)
            if step % 8 == 7:
                for index in range(size):
                    remaining -= weight * change[index] ** 2
                settling = remaining > 1e-11
    spread = determinant ** (0.5 / len(series))
    for step in range(len(series)):
        errors[step] *= spread
    return squares / len(series)


@kernel
def maximise(
    series: Floats, parameters: Floats, order: Integers, ridge: float, tolerance: float, work: Floats
) -> float:
    """Improve `parameters` in place by Levenberg-Marquardt steps; return the deviance, less a constant.

    `ridge` times the squared parameters is added: a weak prior that keeps them off the flat edges of tanh.
    """
    length, count = len(series), 0
    slots = np.empty(SLOTS, np.int64)
    for slot in range(SLOTS):
        if order[5] if slot == SLOTS - 1 else slot % MOST_TERMS < order[slot // MOST_TERMS]:
            slots[count] = slot
            count += 1
        else:
            parameters[slot] = 0.0
    slopes, system = np.empty((count + 1, length)), np.empty((count + 1, count + 1))
    errors, accepted = slopes[count], np.empty(SLOTS)

    best, damping = 1e300, 0.01
    for _ in range(60):
        innovations(series, parameters, order, work, errors)
        variance, penalty = LEAST_VARIANCE, 0.0
        for step in range(length):
            variance += errors[step] ** 2 / length
        for slot in range(SLOTS - 1):
            penalty += ridge * parameters[slot] ** 2
        deviance = length * math.log(variance) + penalty
        if not deviance < best:
            if best == 1e300:
                break
            # Too far: go back most of the way.
            for slot in range(SLOTS):
                parameters[slot] = accepted[slot] + 0.3 * (parameters[slot] - accepted[slot])
            damping = 4 * damping + 0.02
            if damping > 1e3:
                break
            continue
        gained, best, damping = best - deviance, deviance, damping / 3
        for slot in range(SLOTS):
            accepted[slot] = parameters[slot]
        if gained < tolerance or count == 0:
            break

        for row in range(count):
            parameters[slots[row]] += 1e-6
            innovations(series, parameters, order, work, slopes[row])
            parameters[slots[row]] = accepted[slots[row]]
            for step in range(length):
                slopes[row, step] = (slopes[row, step] - errors[step]) * 1e6
        for row in range(count):
            for column in range(row, count + 1):
                total = 0.0
                for step in range(length):
                    total += slopes[row, step] * slopes[column, step]
                system[row, column] = system[column, row] = total / variance
            prior = ridge if slots[row] < SLOTS - 1 else 0.0
            system[row, row] = system[row, row] * (1 + damping) + prior + 1e-6
            system[row, count] += prior * parameters[slots[row]]
        # Gauss-Jordan elimination; a positive definite system needs no pivoting.
        for pivot in range(count):
            for row in range(count):
                ratio = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
                for column in range(pivot, count + 1):
                    system[row, column] -= ratio * system[pivot, column]
        for row in range(count):
            parameters[slots[row]] -= min(max(system[row, count] / system[row, row], -1.0), 1.0)
    if best < 1e300:
        for slot in range(SLOTS):
            parameters[slot] = accepted[slot]
    return best


@kernel
def search(
    values: Floats,
    starts: Integers,
    ends: Integers,
    orders: Integers,
    neighbours: Integers,
    ridge: float,
    tolerance: float,
    waiting: Integers,
    parameters: Floats,
    criteria: Floats,
    work: Floats,
) -> None:
    """Fit the waiting `orders` [models, 6], then the best one's `neighbours` [models, any], until none is better.

    waiting [series, models]: 1 to begin with, 0 to try if reached, -1 never to try.
    parameters [series, models, SLOTS]: where to start, and then the fit. criteria [series, models]: AICc, where fitted.
    """
    for row in range(len(starts)):
        series = values[starts[row] : ends[row]]
        best, moved = 0, len(series) > 0
        while moved:
            moved = False
            for model in range(len(orders)):
                order = orders[model]
                count = order[0] + order[1] + order[2] + order[3] + order[5] + 1
                if waiting[row, model] == 1:
                    waiting[row, model] = -1
                    deviance = maximise(series, parameters[row, model], order, ridge, tolerance, work)
                    criteria[row, model] = deviance + 2 * count * len(series) / max(len(series) - count - 1, 0.5)
                    if criteria[row, model] <= criteria[row, best]:
                        best, moved = model, True
            for model in neighbours[best]:
                if waiting[row, model] == 0:
                    waiting[row, model] = 1
                    for slot in range(SLOTS):
                        parameters[row, model, slot] = parameters[row, best, slot]


@kernel
def forecast(
    values: Floats,
    starts: Integers,
    ends: Integers,
    orders: Integers,
    parameters: Floats,
    means: Floats,
    echoes: Floats,
    work: Floats,
) -> None:
    """For `orders` [series, kept, 6]: the `means` [series, kept, horizon], and the `echoes` of one typical shock."""
    ar, ma, state = work[AR], work[MA], work[STATE]
    for row in range(len(starts)):
        series = values[starts[row] : ends[row]]
        errors = np.empty(len(series))
        for model in range(orders.shape[1]):
            order = orders[row, model]
            deviation = innovations(series, parameters[row, model], order, work, errors) ** 0.5
            size = max(order[0] + order[2] * order[4], order[1] + order[3] * order[4])
            for lead in range(means.shape[2]):
                mean = state[lead] if lead < size else 0.0
                echo = deviation * ma[lead] if lead <= size else 0.0
                for lag in range(1, min(lead, size) + 1):
                    mean -= ar[lag] * means[row, model, lead - lag]
                    echo -= ar[lag] * echoes[row, model, lead - lag]
                means[row, model, lead], echoes[row, model, lead] = mean, echo
            for lead in range(means.shape[2]):
                means[row, model, lead] += parameters[row, model, SLOTS - 1] * order[5]
