"""The fitted ensemble: models blended by their held-out predictions, with calibrated probabilities or intervals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.threads import map_chunks, serial_blas
from foretell.lazy import importing
from foretell.learners.boosting import BoostedTrees, lightgbm_loads
from foretell.learners.weights import learn_weights, logarithmic_loss, squared_loss
from foretell.metrics import auc, log_loss
from foretell.quantiles import quantile_name
from foretell.table.encoding import Encoder
from foretell.tabular.features import FitEncoder
from foretell.tabular.models import Candidate
from foretell.tabular.models.base import PIECE, EncodedRows, TabularModel, TrainingSet, resample, softmax
from foretell.tabular.models.estimators import UserEstimator

_LEAST_WEIGHT = 0.03
_LEAST_CHANCE = 1e-5
_LEAST_ROWS = 100
_RARE = 0.4  # of an even share


@dataclass(frozen=True)
class SecondLevel:
    """A model of the user's choice, whose columns are the members' predictions."""

    encoder: Encoder
    model: TabularModel

    @classmethod
    def learn(cls, candidate: Candidate, predictions: Floats, target: Floats, weights: Floats) -> Self:
        frame, outputs = _as_columns(predictions), predictions.shape[2]
        rows = EncodedRows.encode(frame, Encoder.fit(frame))
        training = TrainingSet(rows, target, outputs * (outputs > 1), np.zeros(len(rows), bool), weights)
        return cls(rows.encoder, candidate.learn(training, {}))

    def predict(self, predictions: Floats) -> Floats:
        return self.model.predict(EncodedRows.encode(_as_columns(predictions), self.encoder))


def _as_columns(predictions: Floats) -> pl.DataFrame:
    """Less the baseline's, and the first of two classes, which say nothing more."""
    return pl.from_numpy(np.hstack(list(predictions[1:, :, int(predictions.shape[2] == 2) :])), orient="row")


@dataclass(frozen=True)
class Combiner:
    """Works on predictions [models, rows, outputs], of which the first is the baseline's."""

    weights: Floats  # [models]
    floor: float  # for a blend of numbers: 0 if the target is never negative
    sharpness: float  # for classes: multiplies the log-probabilities
    shifts: Floats  # [outputs] then added to them
    second: SecondLevel | None = None  # takes the place of all those, but the floor

    @classmethod
    def learn(cls, predictions: Floats, target: Floats, counts: Floats, floor: float, second: Candidate | None) -> Self:
        """`counts` are the rows' weights. With too few rows to learn from, the models count equally."""
        models, rows, outputs = predictions.shape
        weights = np.append(0.0, np.full(models - 1, 1 / (models - 1)))
        equal = cls(weights, floor, 1.0, np.zeros(outputs))
        if second and rows >= 10 and target.min() < target.max():
            return replace(equal, second=SecondLevel.learn(second, predictions, target, counts))
        if rows < 5 or (models == 2 and outputs == 1):
            return equal
        kept = resample(counts)
        predictions, target = predictions[:, kept], target[kept]
        labels = target.astype(np.int64) if outputs > 1 else 0
        loss = logarithmic_loss if outputs > 1 else squared_loss(target)
        weights = learn_weights(predictions[:, np.arange(rows), labels], loss, shrinkage=2 / rows)
        # A model with a sliver of the weight would cost a refit and slow every prediction, for nothing.
        weights[(weights < min(_LEAST_WEIGHT, weights[1:].max())) & (np.arange(models) >= (outputs > 1))] = 0
        weights /= weights.sum()
        if outputs == 1:
            return cls(weights, floor, 1.0, np.zeros(1))
        blend = np.tensordot(weights, predictions, 1)
        return cls(weights, floor, *_calibrate(_logarithms(blend), target.astype(np.int64)))

    def combine(self, predictions: Floats) -> Floats:
        if self.second:
            blend = self.second.predict(predictions)
        else:
            blend = (self.weights[:, None, None] * predictions).sum(axis=0)
        if blend.shape[1] == 1:
            return np.maximum(blend, self.floor)
        return softmax(self.sharpness * _logarithms(blend) + self.shifts)


@dataclass(frozen=True)
class Stack:
    """Fitted models, in the order of the combiner's weights; None for one with no weight."""

    members: list[TabularModel | None]
    combiner: Combiner

    @property
    def takes_frames(self) -> bool:
        return any(isinstance(member, UserEstimator) and member.library for member in self.members)

    def predict(self, rows: EncodedRows) -> Floats:
        predictions = np.zeros((len(self.members), len(rows), len(self.combiner.shifts)))
        for member, weight, own in zip(self.members, self.combiner.weights, predictions, strict=True):
            if member and weight:
                own[:] = member.predict(rows)
        return self.combiner.combine(predictions)


def learn_costs(labels: Integers, chances: Floats, weights: Floats) -> Floats:
    """Costs of missing each class, under which a rare one is chosen where that gives it the best F1 score.

    For calibrated probabilities that is from half of that score up, a far steadier cut than the best one in a sample.
    """
    kept, costs = resample(weights), np.ones(chances.shape[1])
    labels, chances = labels[kept], chances[kept]
    for label, own in enumerate(chances.T):
        hits = labels == label
        if not 0 < hits.mean() < _RARE / len(costs):
            continue
        # Where the class is ranked no better than by chance, choosing it would only add mistakes.
        if auc(hits.astype(int), np.column_stack([1 - own, own])) > 0.5 + 2.5 / np.sqrt(12 * hits.sum()):
            order = np.argsort(-own, kind="stable")
            half_f1 = (np.cumsum(hits[order]) / (np.arange(1, len(own) + 1) + hits.sum())).max()
            cut = np.clip(min(half_f1, own[order[hits.sum() - 1]]), _LEAST_CHANCE, 0.5)
            costs[label] = (1 - cut) / cut
    return costs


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


@dataclass(frozen=True)
class IntervalModel:
    """They widen where the noise does: a model of the errors' size, scaled to cover held-out rows."""

    levels: list[float]  # ascending
    multiples: Floats  # [levels] of the expected size of the error
    sizers: list[BoostedTrees]  # none where there were too few rows: the size is then the same everywhere
    floor: float

    def predict(self, predicted: Floats, plain: Floats) -> Floats:
        """[rows, levels]"""
        inputs = np.column_stack([predicted, plain])
        sizes = np.mean([sizer.predict(inputs) for sizer in self.sizers], axis=0) if self.sizers else 1.0
        return _place(predicted, sizes * self.multiples, self.floor)


def learn_intervals(
    predicted: Floats,
    actual: Floats,
    weights: Floats,
    plain: Floats,
    half: Flags,
    levels: list[float],
    floor: float,
    seed: int,
) -> tuple[IntervalModel, Floats]:
    """The intervals, and the 80% band [rows, 2] of these held-out rows, each half's learned from the other half."""
    errors, inputs = actual - predicted, np.column_stack([predicted, plain])
    typical, sizes, sizers = np.abs(errors).mean(), np.ones(len(errors)), []
    sides = [half, ~half]
    if min(half.sum(), (~half).sum()) >= _LEAST_ROWS / 2 and typical > 0 and lightgbm_loads():
        goal = np.abs(errors) / typical + 0.01
        for side in sides:
            settings = {"objective": "gamma", "learning_rate": 0.12, "num_leaves": 4 if len(goal) < 3000 else 8}
            settings |= {"min_data_in_leaf": int(np.clip(side.sum() // 8, 10, 60)), "max_bin": 63, "seed": seed}
            sizers.append(BoostedTrees.grow(settings, 100, (inputs[~side], goal[~side]), (inputs[side], goal[side])))
            sizes[side] = sizers[-1].predict(inputs[side])[:, 0]
    band = np.full((len(errors), 2), np.nan)
    for side in sides if half.any() and not half.all() else ():
        multiples = _multiples((errors / sizes)[~side], weights[~side], [0.1, 0.9])
        band[side] = _place(predicted[side], sizes[side, None] * multiples, floor)
    return IntervalModel(levels, _multiples(errors / sizes, weights, levels), sizers, floor), band


def _multiples(scores: Floats, weights: Floats, levels: list[float]) -> Floats:
    # Weibull's positions, rank / (count + 1), are the ones that cover new rows at the stated rate.
    multiples, wanted = np.quantile(scores[resample(weights)], levels, method="weibull"), np.array(levels)
    return np.where(
        wanted <= 0.1, np.minimum(multiples, 0), np.where(wanted >= 0.9, np.maximum(multiples, 0), multiples)
    )


def _place(predicted: Floats, offsets: Floats, floor: float) -> Floats:
    """A lone model's own prediction may be below the floor; its interval still holds it."""
    return np.maximum(predicted[:, None] + offsets, np.minimum(predicted, floor)[:, None])


@dataclass(frozen=True)
class FittedPipeline:
    """What predicting needs: the encoder, the stack and the intervals."""

    target: str
    classes: pl.Series  # empty for regression
    encoder: FitEncoder
    stack: Stack
    intervals: IntervalModel | None
    costs: Floats  # [classes] of missing each; `prediction` is the class that would cost most to miss
    background: pl.DataFrame  # the rows that an explanation starts from

    @cached_property
    def _names(self) -> list[str]:
        return ["prediction", *map(quantile_name, self.intervals.levels if self.intervals else ())]

    def predict(self, rows: EncodedRows, threads: int = 1) -> pl.DataFrame:
        """The prediction with its quantiles, or the class with every class's probability."""
        if len(rows) <= 64:  # Too small for BLAS to use threads, and limiting them would take longer than predicting.
            outputs = self._outputs(rows)
        else:
            with serial_blas():
                outputs = np.vstack(map_chunks(lambda piece: self._outputs(rows[piece]), len(rows), threads, PIECE))
        if len(self.classes):
            return pl.DataFrame(class_columns(self.classes, outputs, self.costs))
        return pl.DataFrame(dict(zip(self._names, outputs.T, strict=True)), nan_to_null=True)

    def check(self) -> None:
        """Predict a blank row, so that saved arrays that do not fit together fail on opening and not in use."""
        second = self.stack.combiner.second
        if not any(isinstance(each, UserEstimator) for each in [*self.stack.members, second and second.model]):
            self.predict(EncodedRows(pl.DataFrame(), self.encoder, np.full((1, len(self.encoder.features)), np.nan)))

    def _outputs(self, rows: EncodedRows) -> Floats:
        outputs = self.stack.predict(rows)
        return np.hstack([outputs, self.intervals.predict(outputs[:, 0], rows.plain)]) if self.intervals else outputs


@dataclass(frozen=True)
class IdModel:
    """Where an id repeats, rows of known ids and of new ones each get a pipeline that was checked on their kind."""

    ids: pl.Series  # those seen in training, under their column's name
    for_seen: bool  # whose this pipeline is; the result's main one has the other rows
    pipeline: FittedPipeline

    @cached_property
    def _seen(self) -> frozenset[str]:
        return frozenset(self.ids)

    def serves(self, ids: pl.Series) -> Flags:
        return np.array([each in self._seen for each in ids.to_list()]) == self.for_seen


def class_columns(classes: pl.Series, chances: Floats, costs: Floats) -> dict[str, Any]:
    chosen = classes.gather((chances * costs).argmax(axis=1))
    return {"prediction": chosen, **dict(zip(probability_names(classes), chances.T, strict=True))}


def probability_names(classes: pl.Series) -> list[str]:
    return [f"probability_{label}" for label in classes]
