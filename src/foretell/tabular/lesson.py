"""What a learner is given, and what it hands back."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.kernels.threads import serial_blas
from foretell.lazy import importing
from foretell.quiet import no_warnings
from foretell.table.encoding import Encoder

PIECE = 4096


@dataclass(frozen=True)
class Rows:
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
class Lesson:
    """Training rows and their targets."""

    rows: Rows
    target: Floats  # [rows]; for classes, each row's class number
    classes: int  # 0 for regression
    watched: Flags  # [rows] those a learner may set aside to tell when to stop: the latest, whole groups, or random
    seed: int = 0
    deadline: float = math.inf  # on time.monotonic()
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

    def sample(self, most: int) -> Self:
        if len(self.rows) <= most:
            return self
        kept = sample_rows(len(self.rows), most, self.seed)
        return replace(self, rows=self.rows[kept], target=self.target[kept], watched=self.watched[kept])


class Predictor(Protocol):
    """A fitted model: a dataclass whose fields are arrays, numbers and text."""

    def predict(self, rows: Rows) -> Floats:
        """[rows, 1] for regression; [rows, classes] of probabilities for classification."""


def softmax(scores: Floats) -> Floats:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def predict_in_pieces(predictor: Predictor, rows: Rows) -> Floats:
    """Some models hold a row of similarities or of tree nodes for every row they are given."""
    if len(rows) <= PIECE:
        return predictor.predict(rows)
    return np.vstack([predictor.predict(rows[start : start + PIECE]) for start in range(0, len(rows), PIECE)])


@contextmanager
def contained() -> Iterator[None]:
    """Keep other libraries' warnings from the user, and their matrix products on one thread each."""
    with importing:
        import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    with no_warnings(), serial_blas():
        yield
