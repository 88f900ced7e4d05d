"""Fit every candidate on every fold, and then on all the rows. Whatever learns from data does so inside the fold."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from foretell import metrics
from foretell.arrays import Floats, Integers, blocks, sample_rows
from foretell.errors import InputError
from foretell.kernels.threads import map_in_threads
from foretell.lazy import serial_openmp
from foretell.progress import Progress
from foretell.table.encoding import Encoder
from foretell.tabular.features import training_set
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models import Candidate
from foretell.tabular.models.base import PIECE, EncodedRows, TabularModel, TrainingSet
from foretell.tabular.selection import best_columns
from foretell.tabular.validation import Fold
from foretell.tabular.validation.folds import FoldPlanner

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_KEPT_FOLDS = 5
_MOST_SCORED = 1000  # training rows of each fold that are predicted for the training error


@dataclass(frozen=True)
class FoldPredictions:
    """One candidate on one fold."""

    held_out: Floats  # [test rows, outputs]
    training: Floats  # [scored training rows, outputs]
    losses: list[float]  # on the test rows, for each setting in the grid
    lengths: list[float | None]
    predictor: TabularModel | None


@dataclass(frozen=True)
class FoldResult:
    test: Integers
    scored: Integers
    encoder: Encoder
    trials: dict[str, FoldPredictions]


@dataclass(frozen=True)
class _EncodedFold:
    train: Integers
    test: Integers
    training: TrainingSet
    test_rows: EncodedRows
    scored: Integers  # of the training rows
    inner: list["_EncodedFold"]  # folds of the training rows, for a search


@dataclass
class Trainer:
    labelled: LabelledTable
    planner: FoldPlanner
    select: int | None
    select_by: str
    threads: int
    progress: Progress
    library: str
    deadline: float = math.inf

    def cross_validate(self, candidates: list[Candidate], folds: list[Fold]) -> list[FoldResult]:
        """A few folds at a time, to bound memory. After the deadline no fold begins but the first."""
        searching = any(len(candidate.grid) > 1 for candidate in candidates)
        wave = _KEPT_FOLDS if self.deadline == math.inf else 1
        results: list[FoldResult] = []
        for start in range(0, len(folds), wave):
            if results and time.monotonic() > self.deadline:
                break
            prepared = self._map(lambda fold: self._encode(fold, searching), folds[start : start + wave])
            jobs = [(candidate, encoded, start < _KEPT_FOLDS) for encoded in prepared for candidate in candidates]
            trials = iter(self._map(lambda job: self._try(*job), jobs))
            for encoded in prepared:
                named = {candidate.name: next(trials) for candidate in candidates}
                scored = encoded.train[encoded.scored]
                results.append(FoldResult(encoded.test, scored, encoded.training.rows.encoder, named))
        return results

    def refit(
        self, candidates: list[Candidate], results: list[FoldResult]
    ) -> tuple[TrainingSet, dict[str, TabularModel]]:
        """Each candidate on all the rows, with the settings and the length of training that did best on the folds."""
        training = self._training_set(np.arange(len(self.labelled.target)))

        def learn(candidate: Candidate) -> TabularModel:
            self.progress.advance(f"Refitting {candidate.name} on all rows", 0)
            best = int(np.argmin(grid_losses(candidate, results)))
            lengths = [length for result in results if (length := result.trials[candidate.name].lengths[best])]
            final = replace(training, length=float(np.mean(lengths)) if lengths else None, threads=self.threads)
            predictor = candidate.learn(final, candidate.grid[best])
            self.progress.advance("Refitting on all rows")
            return predictor

        return training, dict(zip([each.name for each in candidates], self._map(learn, candidates), strict=True))

    def _training_set(self, train: Integers) -> TrainingSet:
        labelled = self.labelled
        training = training_set(labelled, self.planner, train)
        if self.select is not None and self.select < labelled.frame.width:
            best = best_columns(training, self.select_by, self.select)
            frame = labelled.frame[[name for name in labelled.frame.columns if name in best]]
            training = training_set(replace(labelled, frame=frame), self.planner, train)
        return replace(training, deadline=self.deadline, library=self.library)

    def _encode(self, fold: Fold, searching: bool) -> _EncodedFold:
        train, test = fold
        training = self._training_set(train)
        inner = [self._encode(each, False) for each in self.planner.folds(train, 3)] if searching else []
        test_rows = EncodedRows.encode(self.labelled.frame[test], training.rows.encoder)
        scored = sample_rows(len(train), _MOST_SCORED, self.planner.seed)
        return _EncodedFold(train, test, training, test_rows, scored, inner)

    def _try(self, candidate: Candidate, encoded: _EncodedFold, keep: bool) -> FoldPredictions:
        """Every setting is scored on the test rows, for the final choice; but the fold's own is chosen without them."""
        self.progress.advance(f"Checking {candidate.name}", 0)
        losses: list[float] = [math.inf] * len(candidate.grid)
        lengths: list[float | None] = [None] * len(candidate.grid)
        best_inner = math.inf
        for index, settings in enumerate(candidate.grid):
            if index and encoded.training.late:
                break
            predictor, held_out, losses[index] = self._test(candidate, settings, encoded)
            lengths[index] = getattr(predictor, "length", None)
            inner = encoded.inner if len(candidate.grid) > 1 else []
            inner_loss = sum(self._test(candidate, settings, each)[2] for each in inner)
            if inner_loss < best_inner or not index:
                best_inner, chosen = inner_loss, (predictor, held_out)
        training = chosen[0].predict(encoded.training.rows[encoded.scored])
        self.progress.advance("Checking models")
        return FoldPredictions(chosen[1], training, losses, lengths, chosen[0] if keep else None)

    def _test(
        self, candidate: Candidate, settings: dict[str, Any], encoded: _EncodedFold
    ) -> tuple[TabularModel, Floats, float]:
        """The fitted model, its predictions of the test rows, and their loss."""
        predictor, rows = candidate.learn(encoded.training, settings), encoded.test_rows
        try:
            predicted = np.vstack([predictor.predict(rows[piece]) for piece in blocks(len(rows), PIECE)])
            if not np.isfinite(predicted).all():
                raise ValueError("some of its predictions are not numbers.")
        except ValueError as error:
            raise InputError(f"The model {candidate.name!r} cannot predict: {error} Change its settings.") from error
        return (
            predictor,
            predicted,
            loss(self.labelled.target[encoded.test], predicted, self.labelled.weights[encoded.test]),
        )

    def _map(self, work: Callable[[Item], Answer], items: list[Item]) -> list[Answer]:
        def alone(item: Item) -> Answer:
            with serial_openmp():
                return work(item)

        return map_in_threads(alone, items, self.threads)


def loss(target: Floats, predicted: Floats, weights: Floats) -> float:
    """What models are chosen by: squared error, or log loss for classes."""
    if predicted.shape[1] == 1:
        return metrics.mse(target, predicted[:, 0], weights / weights.mean())
    return metrics.log_loss(target.astype(np.int64), predicted, weights / weights.mean())


def grid_losses(candidate: Candidate, results: list[FoldResult]) -> Floats:
    """The held-out loss of each setting; infinite for one that the time limit left untried on some fold."""
    losses = [result.trials[candidate.name].losses for result in results]
    return np.average(losses, axis=0, weights=[len(result.test) for result in results])
