"""Weights for a blend of models, learned from their held-out predictions."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from foretell.arrays import Floats

# Takes the blended predictions [rows]; gives the mean loss and its gradient with respect to them [rows].
Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]

_ROUNDS = 60


def absolute_loss(actual: Floats) -> Loss:
    def loss(blend: Floats) -> tuple[float, Floats]:
        error = blend - actual
        return float(np.abs(error).mean()), np.sign(error) / len(error)

    return loss


def squared_loss(actual: Floats) -> Loss:
    def loss(blend: Floats) -> tuple[float, Floats]:
        error = blend - actual
        return float((error**2).mean()), 2 * error / len(error)

    return loss


def logarithmic_loss(blend: Floats) -> tuple[float, Floats]:
    """For predictions that are each model's probability of what really happened."""
    chances = np.maximum(blend, 1e-12)
    return float(-np.log(chances).mean()), -1 / (chances * len(chances))


def learn_weights(predictions: Floats, loss: Loss, prior: Floats | None = None, shrinkage: float = 0.0) -> Floats:
    """Weights [models], at least 0 and adding to 1, for finite `predictions` [models, rows].

    Minimises log(loss) + shrinkage * KL(weights, prior) by exponentiated gradient steps. The logarithm makes
    `shrinkage` free of units: at 0.1, the weights move one nat from the prior only to cut the loss by a tenth.
    """
    prior = np.ones(len(predictions)) if prior is None else np.maximum(prior, 1e-12)
    anchor = np.log(prior / prior.sum())

    def assess(logits: Floats) -> tuple[float, Floats]:
        weights = np.exp(logits)
        value, slope = loss(weights @ predictions)
        value = max(value, 1e-300)
        distance = logits - anchor
        return np.log(value) + shrinkage * (weights @ distance), predictions @ slope / value + shrinkage * distance

    logits, rate = anchor, 1.0
    objective, gradient = assess(logits)
    for _ in range(_ROUNDS):
        trial = logits - rate * gradient
        trial -= np.logaddexp.reduce(trial)
        trial_objective, trial_gradient = assess(trial)
        if trial_objective < objective:
            logits, objective, gradient, rate = trial, trial_objective, trial_gradient, rate * 1.5
        else:
            rate *= 0.4
    return np.exp(logits)
