"""One linear model for all series."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.models.base import Prediction, State, Task
from foretell.models.pooled.examples import ExampleModel, Examples, Origins
from foretell.series.panel import Panel

_MOST_ROWS = 120_000
_PENALTY = 30.0  # in rows' worth of evidence that a coefficient is 0


@dataclass(frozen=True)
class Linear(ExampleModel):
    """Robust ridge regression on scaled lags, seasonal echoes and drivers, fitted apart for near and far steps."""

    name: ClassVar[str] = "linear"
    knows_spread: ClassVar[bool] = False

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        examples = Examples(panel, task.horizon)
        origins = examples.sample(min(_MOST_ROWS // 4, 3 * examples.origin_count), 4, np.random.default_rng(task.seed))
        table = _table(examples, origins)
        targets, usable = (array.ravel() for array in examples.targets(origins))
        weights = usable * examples.importance(origins).ravel()
        # Origins are drawn with replacement, and a repeat is no new evidence.
        weights *= min(1.0, 2 * examples.origin_count / max(len(weights), 1))
        bands = _band(origins.steps.ravel())
        coefficients = np.zeros((_band(np.array(task.horizon)) + 1, table.shape[1]))
        for band in range(len(coefficients)):
            rows = bands == band
            # A band of steps that the history is too short to show does as the one before it.
            coefficients[band] = (
                _robust_ridge(table[rows], targets[rows], weights[rows]) if rows.any() else coefficients[band - 1]
            )
        return {"coefficients": coefficients}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        examples = Examples(panel, task.horizon)
        origins, coefficients = examples.latest(), state["coefficients"][_band(np.arange(1, task.horizon + 1))]
        table = _table(examples, origins).reshape(*origins.steps.shape, -1)
        return Prediction(examples.restore(origins, np.einsum("shf,hf->sh", table, coefficients)))


def _band(steps: Integers) -> Integers:
    """Steps 1, 2-3, 4-7, 8-15, ... share coefficients."""
    return np.log2(steps).astype(np.int64)


def _table(examples: Examples, origins: Origins) -> Floats:
    """With an intercept."""
    table = examples.table(origins, examples.waves(origins))
    return np.hstack([table, np.ones((len(table), 1), dtype=table.dtype)])


def _robust_ridge(table: Floats, targets: Floats, weights: Floats) -> Floats:
    """Reweighted least squares, approaching the absolute loss."""
    table = table.astype(np.float64)
    coefficients: Floats = np.zeros(table.shape[1])
    for _ in range(3):
        weighted = table.T * (weights / np.maximum(np.abs(targets - table @ coefficients), 0.3))
        coefficients = np.linalg.solve(weighted @ table + _PENALTY * np.eye(table.shape[1]), weighted @ targets)
    return coefficients
