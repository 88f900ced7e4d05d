"""The stepwise search over ARMA orders, and the forecasts of the models that it keeps."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels.arima import AR, MA, SLOTS, STATE, innovations, maximise
from foretell.kernels.compiler import kernel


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
