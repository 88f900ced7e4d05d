"""Errors of predictions. Arguments broadcast together, and pairs with a missing side are left out.

scikit-learn's take 4 (AUC) to 45 (log loss) times as long on 8,000 rows, refuse missing values, and would make every
forecast import it.
"""

import numpy as np

from foretell.arrays import Floats, Integers


def mean_of_known(values: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The mean of the values that are not NaN; NaN, without a warning, where there are none."""
    known = ~np.isnan(values)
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


def log_loss(labels: Integers, chances: Floats) -> float:
    """For class numbers [rows] and probabilities [rows, classes]."""
    return float(-np.log(np.maximum(chances[np.arange(len(labels)), labels], 1e-15)).mean())


def accuracy(labels: Integers, chances: Floats) -> float:
    return float((chances.argmax(axis=1) == labels).mean())


def auc(labels: Integers, chances: Floats) -> float:
    """The area under the ROC curve, averaged over each class against the rest; NaN with one class."""
    areas = []
    for label in np.unique(labels):
        own, others = chances[labels == label, label], np.sort(chances[labels != label, label])
        beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(beaten.mean() / (2 * len(others)) if len(others) else np.nan)
    return float(np.mean(areas))
