"""Demand that is often zero."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from foretell.arrays import Floats
from foretell.errors import require_choice
from foretell.models.base import LEVELS, Model, Prediction, State, Task
from foretell.series.panel import Panel

_LONGEST_HISTORY = 400
_SMOOTHING = 0.1  # the usual value: sparse series hold too little to estimate it
_BUCKET_SMOOTHING = 0.25


@dataclass(frozen=True)
class Intermittent(Model):
    """A rate of demand by Croston's method, TSB, aggregation, or the mean of the three.

    The quantiles are those of "a sale with some chance, of one of the sizes seen", so they are amounts that can occur.

    Args:
        method: "croston", "tsb" or "aggregation"; "auto" is their mean.
    """

    name: ClassVar[str] = "intermittent"
    handles_gaps: ClassVar[bool] = True

    method: Literal["auto", "croston", "tsb", "aggregation"] = "auto"

    def __post_init__(self) -> None:
        require_choice("Intermittent's method", self.method, ("auto", "croston", "tsb", "aggregation"))

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        return {}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        history = panel.recent(min(int(panel.lengths.max()), _LONGEST_HISTORY))[:, ::-1]  # latest first
        known, demand = np.isfinite(history), np.nan_to_num(history)
        sales = demand != 0
        age, sales_since = np.cumsum(known, axis=1) - known, np.cumsum(sales, axis=1) - sales
        by_step, by_sale = known * (1 - _SMOOTHING) ** age, known * (1 - _SMOOTHING) ** sales_since
        size = _average(demand, by_sale * sales)
        interval = np.ceil(known.sum(axis=1) / np.maximum(sales.sum(axis=1), 1)).clip(1)[:, None]
        rates = {
            # Sizes over waits, each smoothed from sale to sale. The wait since the last sale counts too.
            "croston": _average(demand, by_sale),
            # The chance of a sale fades at every step without one.
            "tsb": size * _average(sales, by_step),
            # Smoothing over buckets as long as the usual wait.
            "aggregation": _average(demand, known * (1 - _BUCKET_SMOOTHING) ** (age // interval)),
        }
        rate = np.mean(list(rates.values()), axis=0) if self.method == "auto" else rates[self.method]
        chance = np.clip(np.divide(rate, size, out=np.zeros_like(rate), where=size != 0), 0, 1)
        weights = _shares(by_sale * sales) * chance[:, None]
        quantiles = _weighted_quantiles(np.column_stack([demand, 0 * rate]), np.column_stack([weights, 1 - chance]))
        return Prediction(
            np.repeat(rate[:, None], task.horizon, 1), quantiles=np.repeat(quantiles[:, None], task.horizon, 1)
        )


def _shares(weights: Floats) -> Floats:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def _average(values: np.ndarray, weights: Floats) -> Floats:
    return (values * _shares(weights)).sum(axis=1)


def _weighted_quantiles(values: Floats, weights: Floats) -> Floats:
    """[series, LEVELS]"""
    return np.quantile(values, LEVELS, axis=1, weights=weights, method="inverted_cdf").T
