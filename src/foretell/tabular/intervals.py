"""Intervals that widen where the noise does: a model of the errors' size, scaled to cover held-out rows."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.learners.boosting import BoostedTrees

_LEAST_ROWS = 100


@dataclass(frozen=True)
class Intervals:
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
    predicted: Floats, actual: Floats, plain: Floats, half: Flags, levels: list[float], floor: float, seed: int
) -> tuple[Intervals, Floats]:
    """The intervals, and the 80% band [rows, 2] of these held-out rows, each half's learned from the other half."""
    errors, inputs = actual - predicted, np.column_stack([predicted, plain])
    typical, sizes, sizers = np.abs(errors).mean(), np.ones(len(errors)), []
    sides = [half, ~half]
    if min(half.sum(), (~half).sum()) >= _LEAST_ROWS / 2 and typical > 0:
        goal = np.abs(errors) / typical + 0.01
        for side in sides:
            settings = {"objective": "gamma", "learning_rate": 0.12, "num_leaves": 4 if len(goal) < 3000 else 8}
            settings |= {"min_data_in_leaf": int(np.clip(side.sum() // 8, 10, 60)), "max_bin": 63, "seed": seed}
            sizers.append(BoostedTrees.grow(settings, 100, (inputs[~side], goal[~side]), (inputs[side], goal[side])))
            sizes[side] = sizers[-1].predict(inputs[side])[:, 0]
    band = np.full((len(errors), 2), np.nan)
    for side in sides if half.any() and not half.all() else ():
        multiples = _multiples((errors / sizes)[~side], [0.1, 0.9])
        band[side] = _place(predicted[side], sizes[side, None] * multiples, floor)
    return Intervals(levels, _multiples(errors / sizes, levels), sizers, floor), band


def _multiples(scores: Floats, levels: list[float]) -> Floats:
    # Weibull's positions, rank / (count + 1), are the ones that cover new rows at the stated rate.
    multiples, wanted = np.quantile(scores, levels, method="weibull"), np.array(levels)
    return np.where(
        wanted <= 0.1, np.minimum(multiples, 0), np.where(wanted >= 0.9, np.maximum(multiples, 0), multiples)
    )


def _place(predicted: Floats, offsets: Floats, floor: float) -> Floats:
    """A lone model's own prediction may be below the floor; its interval still holds it."""
    return np.maximum(predicted[:, None] + offsets, np.minimum(predicted, floor)[:, None])
