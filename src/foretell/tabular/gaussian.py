"""Gaussian-process regression: the strongest model on small tables with smooth effects.

scikit-learn's holds a [rows, rows, columns] gradient while it learns a length for each column; this needs [rows, rows].
"""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Floats
from foretell.lazy import importing
from foretell.tabular.lesson import Lesson, Rows
from foretell.tabular.smooth import SmoothInputs

MOST_ROWS = 2500
_TUNING_ROWS = 500


@dataclass(frozen=True)
class GaussianProcess:
    inputs: SmoothInputs
    relevance: Floats  # [width] one over each input's length scale
    points: Floats  # [training rows, width], multiplied by the relevance
    weights: Floats  # [training rows]
    centre: float

    def predict(self, rows: Rows) -> Floats:
        similarity, _ = _matern(self.inputs.matrix(rows) * self.relevance, self.points)
        return (similarity @ self.weights + self.centre)[:, None]


def learn_gaussian_process(lesson: Lesson) -> GaussianProcess:
    with importing:
        from scipy.linalg import cho_factor, cho_solve

    lesson = lesson.sample(MOST_ROWS)
    inputs, centre = SmoothInputs.learn(lesson), float(lesson.target.mean())
    few = lesson.sample(_TUNING_ROWS)
    relevance, noise = _tune(inputs.matrix(few.rows), (few.target - centre) / (lesson.target.std() or 1.0))
    points = inputs.matrix(lesson.rows) * relevance
    covariance, _ = _matern(points, points)
    covariance[np.diag_indices(len(points))] += noise
    weights = cho_solve(cho_factor(covariance.T, overwrite_a=True, check_finite=False), lesson.target - centre)
    return GaussianProcess(inputs, relevance, points, weights, centre)


def _matern(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The Matérn 3/2 similarity of each pair of rows, and the exponential factor that its gradient needs."""
    distance = left @ (-2 * right.T)
    distance += np.square(left).sum(axis=1)[:, None]
    distance += np.square(right).sum(axis=1)
    np.sqrt(np.maximum(distance, 0, out=distance), out=distance)
    decay = np.exp(-distance)
    distance += 1
    return np.multiply(distance, decay, out=distance), decay


def _tune(matrix: Floats, target: Floats) -> tuple[Floats, float]:
    """The inputs' relevance and the noise that make the target most likely, under a mild prior on their logarithms."""
    with importing:
        from scipy.linalg import cho_factor, cho_solve
        from scipy.optimize import minimize

    count, width = matrix.shape
    prior = np.append(np.full(width, -0.5 * np.log(max(width, 1))), -2.0)

    def surprise(logs: Floats) -> tuple[float, Floats]:
        points, noise = matrix * np.exp(logs[:-1]), np.exp(logs[-1])
        covariance, decay = _matern(points, points)
        factor = cho_factor(covariance + noise * np.eye(count), check_finite=False)
        inverse = cho_solve(factor, np.eye(count), check_finite=False)
        weights = inverse @ target
        variance = target @ weights / count + 1e-12
        slope = inverse - np.outer(weights, weights / variance)
        pull = slope * decay
        gradient = (points * (pull @ points - points * pull.sum(axis=1)[:, None])).sum(axis=0)
        value = count * np.log(variance) / 2 + np.log(np.diag(factor[0])).sum() + np.square(logs - prior).sum() / 4
        return value, np.append(gradient, np.trace(slope) * noise / 2) + (logs - prior) / 2

    bounds = [(-8.0, 3.0)] * width + [(-12.0, 4.0)]
    logs = minimize(surprise, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 12}).x
    return np.exp(logs[:-1]), float(np.exp(logs[-1]))
