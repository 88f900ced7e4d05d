"""Errors of predictions. Arguments broadcast together, and pairs with a missing side are left out."""

import numpy as np

from foretell.arrays import Floats


def mean_of_known(values: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The mean of the finite values; NaN, without a warning, where there are none."""
    known = np.isfinite(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(known, values, 0.0).sum(axis=axis) / known.sum(axis=axis)


def mae(actual: Floats, predicted: Floats) -> float:
    return float(mean_of_known(np.abs(actual - predicted)))


def mse(actual: Floats, predicted: Floats) -> float:
    return float(mean_of_known((actual - predicted) ** 2))


def rmse(actual: Floats, predicted: Floats) -> float:
    return float(np.sqrt(mse(actual, predicted)))


def r2(actual: Floats, predicted: Floats) -> float:
    """The share of variance explained; NaN when the actual values do not vary."""
    scored = np.where(np.isfinite(predicted), actual, np.nan)
    variance = mse(scored, mean_of_known(scored))
    return 1 - mse(scored, predicted) / variance if variance > 0 else np.nan


def smape(actual: Floats, predicted: Floats) -> float:
    """Symmetric percentage error, from 0 to 200. Predicting 0 for 0 is no error."""
    size = np.abs(actual) + np.abs(predicted)
    return float(200 * mean_of_known(np.abs(actual - predicted) / np.where(size > 0, size, 1.0)))


def coverage(actual: Floats, low: Floats, high: Floats) -> float:
    """The share of actual values inside the band, its edges included."""
    return float(mean_of_known(np.where(np.isfinite(actual + low + high), (low <= actual) & (actual <= high), np.nan)))


def pinball(error: Floats, level: Floats | float) -> Floats:
    """The quantile loss of each error (actual minus predicted)."""
    return np.maximum(level * error, (level - 1) * error)
