"""The loops behind `Decomposition`: a filter for what the regression leaves over, and a ridge solver.

The filter predicts each residual as level + transient + echo. All three move by a share of each error: the level keeps
it, the transient fades, and the echo returns one season later. `gains` holds those three shares and the fading factor.
Callers allocate every array, which keeps compilation short.
"""

from foretell.arrays import Floats, Integers
from foretell.kernels.compiler import kernel

_HURRIED_GAIN = 0.3
_TINY = 1e-100  # keeps a fading transient from becoming subnormal, which is slow


@kernel(fastmath={"contract"})
def whiten(columns: Floats, trust: Floats, gains: Floats, memory: Floats, errors: Floats) -> None:
    """Write the filter's errors for each of `columns` [series, steps, columns], times `trust`, into `errors`.

    Least squares on these errors is the best fit under the filter's noise. `memory` is zeros [series, 2 + season,
    columns].
    """
    season = memory.shape[1] - 2
    for series in range(columns.shape[0]):
        level, transient = memory[series, 0], memory[series, 1]
        level_gain, transient_gain = gains[series, 0], gains[series, 1]
        echo_gain, fading = gains[series, 2], gains[series, 3]
        for step in range(columns.shape[1]):
            row, out, echo = columns[series, step], errors[series, step], memory[series, 2 + step % season]
            weight = trust[series, step]
            for column in range(len(row)):
                error = weight * (row[column] - level[column] - transient[column] - echo[column])
                out[column] = error
                level[column] += level_gain * error
                echo[column] += echo_gain * (error + transient[column])
                transient[column] = fading * (transient[column] + transient_gain * error) + _TINY


@kernel
def follow(
    residuals: Floats, gains: Floats, limits: Floats, fitted: Integers, season: int, carried: Floats, trust: Floats
) -> None:
    """Predict `residuals` [series, steps] one step ahead, or further over NaN, into `carried` [3, series, steps].

    An error beyond the series' limit is cut to it, and `trust` records by how much. The limit widens while errors
    keep passing it on one side, since that is a shift and no outlier. After the `fitted` steps, which are all that
    the gains were chosen for, the level also hurries after such a shift. `carried` and `trust` start as zeros.
    """
    steps = residuals.shape[1]
    for series in range(len(residuals)):
        level, transient, widening, previous = 0.0, 0.0, 1.0, 0.0
        for step in range(steps):
            echo = carried[2, series, step]
            carried[0, series, step], carried[1, series, step] = level, transient
            error = residuals[series, step] - level - transient - echo
            if error == error:
                widening = widening * 2.0 if error * previous > 0.0 else 1.0
                limit = limits[series] * widening
                weight = limit / abs(error) if abs(error) > limit else 1.0
                previous = error if abs(error) > limits[series] else 0.0
                trust[series, step] = weight
                error *= weight
            else:
                error = 0.0
            hurries = step >= fitted[series] and widening > 2.0 and gains[series, 0] < _HURRIED_GAIN
            level += (_HURRIED_GAIN if hurries else gains[series, 0]) * error
            if step + season < steps:
                carried[2, series, step + season] = echo + gains[series, 2] * (error + transient)
            transient = gains[series, 3] * (transient + gains[series, 1] * error)


@kernel(fastmath={"contract"})
def try_gains(residuals: Floats, trust: Floats, candidates: Floats, memory: Floats, losses: Floats) -> None:
    """Add the squared errors of every filter in `candidates` [4, filters] to `losses` [series, filters]."""
    season = memory.shape[1] - 2
    level_gain, transient_gain, echo_gain, fading = candidates[0], candidates[1], candidates[2], candidates[3]
    for series in range(len(residuals)):
        level, transient, loss = memory[series, 0], memory[series, 1], losses[series]
        for step in range(residuals.shape[1]):
            value, weight, echo = residuals[series, step], trust[series, step], memory[series, 2 + step % season]
            for each in range(len(loss)):
                error = weight * (value - level[each] - transient[each] - echo[each])
                loss[each] += error * error
                level[each] += level_gain[each] * error
                echo[each] += echo_gain[each] * (error + transient[each])
                transient[each] = fading[each] * (transient[each] + transient_gain[each] * error) + _TINY


@kernel(fastmath={"contract"})
def eliminate(systems: Floats, variances: Floats, scratch: Floats) -> None:
    """Solve penalised normal equations [series, terms + 1, terms + 1], the target last, by Gaussian elimination.

    The last row becomes minus the coefficients, then the penalised sum of squares. The diagonal of the inverse, which
    comes for nothing on the way, is added to `variances` [series, terms].
    """
    size = systems.shape[1]
    for series in range(len(systems)):
        system, variance = systems[series], variances[series]
        for pivot in range(size - 1):
            inverse = 1.0 / system[pivot, pivot]
            system[pivot, pivot] = 1.0
            for column in range(pivot + 1):
                scratch[column] = system[pivot, column]
                variance[column] += scratch[column] * scratch[column] * inverse
            for below in range(pivot + 1, size):
                scratch[below] = system[below, pivot]
                system[below, pivot] = 0.0
            for below in range(pivot + 1, size):
                factor, row = scratch[below] * inverse, system[below]
                for column in range(below + 1):
                    row[column] -= factor * scratch[column]
