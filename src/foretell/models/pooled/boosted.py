"""Gradient-boosted trees pooled over all series."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.learners.boosting import BoostedTrees
from foretell.models.base import Prediction, State, Task
from foretell.models.pooled.examples import ExampleModel, Examples, Origins
from foretell.series.panel import Panel

_MOST_ROWS = 24_000
_LEAST_ORIGINS = 10
_MOST_KEY_VALUES = 60
_SETTINGS = {
    "objective": "l1",
    "learning_rate": 0.13,
    "num_leaves": 40,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.4,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
}


@dataclass(frozen=True)
class Boosted(ExampleModel):
    """LightGBM on scaled lags, rolling statistics, the calendar, drivers, keys and attributes, a step a row."""

    name: ClassVar[str] = "boosted"
    trains_in_rounds: ClassVar[bool] = True
    knows_spread: ClassVar[bool] = False

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        if previous and task.rehearsal:
            return previous

        # Trees find the drivers' effects themselves, and so make other mistakes than the networks.
        examples = Examples(panel, task.horizon, linear_effects=False)
        origins = examples.sample(min(_MOST_ROWS // 2, 2 * examples.origin_count), 2, np.random.default_rng(task.seed))
        if examples.origin_count < _LEAST_ORIGINS or not origins.steps.size:
            return previous or {}
        keys = _shared_keys(panel)
        targets, usable = examples.targets(origins)
        table = _table(examples, origins, keys)
        if task.must_stop() and previous:
            return previous
        trees = BoostedTrees.grow(
            _SETTINGS | {"seed": task.seed},
            100,
            (table, targets.ravel()),
            weights=(usable * examples.importance(origins)).ravel(),
            stop=lambda tried, grown: grown < tried or task.must_stop(),
        )
        return {"trees": trees.text, "keys": keys}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        if not state:
            return Prediction(np.full((len(panel), task.horizon), np.nan))

        examples = Examples(panel, task.horizon, linear_effects=False)
        origins = examples.latest()
        corrections = BoostedTrees(state["trees"]).predict(_table(examples, origins, state["keys"]))
        return Prediction(examples.restore(origins, np.reshape(corrections, origins.steps.shape)))


def _shared_keys(panel: Panel) -> dict[str, list[str]]:
    """The values of the `by` columns and attributes that group several series, such as a region; one name a series
    says nothing. An attribute that is a number has none, and is used as it is."""
    keys = panel.described()
    values = {column.name: column.cast(pl.String).drop_nulls().unique().sort().to_list() for column in keys}
    shared = {name: found for name, found in values.items() if 1 < len(found) <= min(_MOST_KEY_VALUES, len(keys) // 2)}
    return shared | {column.name: [] for column in keys if column.dtype == pl.Float64 and column.name not in panel.keys}


def _table(examples: Examples, origins: Origins, keys: dict[str, list[str]]) -> Floats:
    own = examples.panel.described()
    codes = [
        (own[name].cast(pl.String).cast(pl.Enum(values), strict=False).to_physical() if values else own[name])
        .cast(pl.Float32, strict=False)
        .to_numpy()
        for name, values in keys.items()
    ]
    series = np.repeat(origins.series, origins.steps.shape[1])
    return np.column_stack([examples.table(origins, examples.phases(origins)), *(code[series] for code in codes)])
