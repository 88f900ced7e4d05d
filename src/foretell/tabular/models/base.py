"""What a model learns from: encoded rows, their targets, and the inputs that are derived from them."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Protocol, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.kernels.threads import serial_blas
from foretell.lazy import importing, no_warnings
from foretell.table.encoding import Encoder

PIECE = 4096  # rows predicted at once: some models hold a row of similarities or of tree nodes for each
_MOST_RATIOS = 10


@dataclass(frozen=True)
class EncodedRows:
    """Rows of a table, with the encoder that was fitted on the training rows."""

    frame: pl.DataFrame
    encoder: Encoder
    plain: Floats  # [rows, encoder.features]

    @classmethod
    def encode(cls, frame: pl.DataFrame, encoder: Encoder) -> Self:
        return cls(frame, encoder, encoder.plain(frame))

    def __len__(self) -> int:
        return len(self.plain)

    def __getitem__(self, positions: Integers | slice) -> Self:
        return replace(self, frame=self.frame[positions], plain=self.plain[positions])

    def dense(self, scale: bool = True) -> Floats:
        return self.encoder.standardise(self.plain, scale)


@dataclass(frozen=True)
class TrainingSet:
    """Training rows and their targets."""

    rows: EncodedRows
    target: Floats  # [rows]; for classes, each row's class number
    classes: int  # 0 for regression
    watched: Flags  # [rows] those a learner may set aside to tell when to stop: the latest, whole groups, or random
    weights: Floats  # [rows] as the user gave them, or all 1
    seed: int = 0
    deadline: float = math.inf  # on time.monotonic()
    threads: int = 1  # that one learner may use
    library: str = "polars"  # the user's, for a pipeline that takes frames
    length: float | None = None  # rounds or epochs that suited the folds; given one, a learner sets no rows aside

    @property
    def labels(self) -> Integers:
        return self.target.astype(np.int64)

    @property
    def outputs(self) -> Floats:
        """[rows, outputs]: the target as one column, or a column of 0 and 1 for each class."""
        return np.eye(self.classes)[self.labels] if self.classes else self.target[:, None]

    @property
    def late(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def relative_weights(self) -> Floats:
        return self.weights / self.weights.mean()

    @property
    def sample_weight(self) -> Floats | None:
        """For a library's fit: the relative weights, or None where all are equal."""
        return self.relative_weights if self.weights.min() < self.weights.max() else None

    def sample(self, most: int) -> Self:
        return self if len(self.rows) <= most else self._keep(sample_rows(len(self.rows), most, self.seed))

    def resampled(self) -> Self:
        """For what cannot weigh rows: each is repeated or dropped to suit its weight."""
        if self.sample_weight is None:
            return self
        return replace(self._keep(resample(self.weights)), weights=np.ones(len(self.rows)))

    def _keep(self, kept: Integers) -> Self:
        return replace(
            self, rows=self.rows[kept], target=self.target[kept], watched=self.watched[kept], weights=self.weights[kept]
        )


def resample(weights: Floats) -> Integers:
    """As many positions as there are weights, each in proportion to its own; every one once if they are equal."""
    ends = np.cumsum(weights / weights.mean())
    return np.searchsorted(ends, np.arange(len(weights)) + 0.5)


class TabularModel(Protocol):
    """A fitted model: a dataclass whose fields are arrays, numbers and text."""

    def predict(self, rows: EncodedRows) -> Floats:
        """[rows, 1] for regression; [rows, classes] of probabilities for classification."""


def softmax(scores: Floats) -> Floats:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


@contextmanager
def contained() -> Iterator[None]:
    """Keep other libraries' warnings from the user, and their matrix products on one thread each."""
    with importing:
        import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    with no_warnings(), serial_blas():
        yield


# Ratios are inputs that trees and networks are slow to find for themselves.


def find_ratios(training: TrainingSet) -> Integers:
    """[pairs, 2] of positive columns that grow together, as rooms and households do: their ratio is free of size."""
    rows = training.sample(5000).rows
    sizes = [
        index
        for index, (feature, values) in enumerate(zip(rows.encoder.features, rows.plain.T, strict=True))
        if feature.part == "number" and (values > 0).mean() > 0.95 and not (values < 0).any()
        if len(np.unique(values)) > 20
    ][:100]
    if len(sizes) < 2:
        return np.zeros((0, 2), np.int64)
    logs = np.log(np.where(rows.plain[:, sizes] > 0, rows.plain[:, sizes], np.nan))
    correlation = np.corrcoef(np.where(np.isnan(logs), np.nanmean(logs, axis=0), logs).T)
    pairs = [pair for pair in combinations(range(len(sizes)), 2) if 0.6 < correlation[pair] < 0.9999]
    closest = sorted(pairs, key=lambda pair: -correlation[pair])[:_MOST_RATIOS]
    return np.array(sizes)[np.array(closest, np.int64).reshape(-1, 2)]


def ratios(plain: Floats, pairs: Integers) -> Floats:
    below = plain[:, pairs[:, 1]]
    return plain[:, pairs[:, 0]] / np.where(below > 0, below, np.nan)


def choose_link(training: TrainingSet) -> tuple[str, float, float]:
    """How a model's scores become the target, and the centre and spread that bring it within single precision."""
    if training.classes:
        return "softmax", 0.0, 1.0
    target = training.target
    mean, spread = float(target.mean()), float(target.std())
    # An amount with a long upper tail, such as a price, has causes that tend to multiply.
    is_amount = 0 <= target.min() < target.max() and target[~training.watched].any()
    if is_amount and (((target - mean) / target.std()) ** 3).mean() > 1.5:
        return "exp", 0.0, mean
    return "identity", mean, spread or 1.0
