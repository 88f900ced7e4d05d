"""Blend the models by their held-out predictions, and calibrate class probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.lazy import importing
from foretell.learners.weights import learn_weights, logarithmic_loss, squared_loss
from foretell.metrics import log_loss
from foretell.tabular.lesson import Predictor, Rows, predict_in_pieces, softmax

_LEAST_WEIGHT = 0.03
_LEAST_CHANCE = 1e-5


@dataclass(frozen=True)
class Combiner:
    """Works on predictions [models, rows, outputs], of which the first is the baseline's."""

    weights: Floats  # [models]
    floor: float  # for a blend of numbers: 0 if the target is never negative
    sharpness: float  # for classes: multiplies the log-probabilities
    shifts: Floats  # [outputs] then added to them

    @classmethod
    def learn(cls, predictions: Floats, target: Floats, floor: float) -> Self:
        """With no rows to learn from, the models count equally."""
        models, rows, outputs = predictions.shape
        weights = np.append(0.0, np.full(models - 1, 1 / (models - 1)))
        if rows < 5 or (models == 2 and outputs == 1):
            return cls(weights, floor, 1.0, np.zeros(outputs))
        labels = target.astype(np.int64) if outputs > 1 else 0
        loss = logarithmic_loss if outputs > 1 else squared_loss(target)
        weights = learn_weights(predictions[:, np.arange(rows), labels], loss, shrinkage=2 / rows)
        # A model with a sliver of the weight would cost a refit and slow every prediction, for nothing.
        weights[(weights < min(_LEAST_WEIGHT, weights[1:].max())) & (np.arange(models) >= (outputs > 1))] = 0
        weights /= weights.sum()
        if outputs == 1:
            return cls(weights, floor, 1.0, np.zeros(1))
        return cls(
            weights, floor, *_calibrate(_logarithms(np.tensordot(weights, predictions, 1)), target.astype(np.int64))
        )

    def combine(self, predictions: Floats) -> Floats:
        return self.finish(np.tensordot(self.weights, predictions, 1))

    def finish(self, blend: Floats) -> Floats:
        if blend.shape[1] == 1:
            return np.maximum(blend, self.floor)
        return softmax(self.sharpness * _logarithms(blend) + self.shifts)


@dataclass(frozen=True)
class Stack:
    """Fitted models, in the order of the combiner's weights; None for one with no weight."""

    members: list[Predictor | None]
    combiner: Combiner

    def predict(self, rows: Rows) -> Floats:
        pairs = zip(self.members, self.combiner.weights, strict=True)
        parts = [weight * predict_in_pieces(member, rows) for member, weight in pairs if member and weight]
        return self.combiner.finish(np.sum(parts, axis=0))


def cross_fit(predictions: Floats, target: Floats, floor: float, blocks: Integers, forward: bool) -> Floats:
    """Each block's blend, by a combiner that learned from the other blocks; if `forward`, from earlier ones only."""
    blend = np.empty(predictions.shape[1:])
    for block in np.unique(blocks):
        others = blocks < block if forward else blocks != block
        combiner = Combiner.learn(predictions[:, others], target[others], floor)
        blend[blocks == block] = combiner.combine(predictions[:, blocks == block])
    return blend


def _logarithms(chances: Floats) -> Floats:
    return np.log(np.maximum(chances, _LEAST_CHANCE))


def _calibrate(logarithms: Floats, labels: Integers) -> tuple[float, Floats]:
    """The sharpness and shifts with the least log loss, drawn towards no change where the rows are few."""
    with importing:
        from scipy.optimize import minimize

    truth, pull = np.eye(logarithms.shape[1])[labels], 10 / len(labels)

    def assess(change: Floats) -> tuple[float, Floats]:
        sharpness = np.exp(change[0])
        chances = softmax(sharpness * logarithms + change[1:])
        error = (chances - truth) / len(labels)
        gradient = np.append(sharpness * (error * logarithms).sum(), error.sum(axis=0))
        return float(log_loss(labels, chances) + pull * change @ change / 2), gradient + pull * change

    change = minimize(assess, np.zeros(1 + logarithms.shape[1]), jac=True, method="L-BFGS-B").x
    return float(np.exp(change[0])), change[1:]
