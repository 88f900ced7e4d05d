"""Which columns the model leans on, and how its prediction moves with each."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from foretell.arrays import Floats, sample_rows
from foretell.kernels.threads import map_in_threads
from foretell.table.encoding import Feature
from foretell.tabular.ensemble import FittedPipeline, Stack
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models.base import EncodedRows, contained
from foretell.tabular.validation.cross_validation import FoldResult, loss

_MOST_EFFECTS = 6


@dataclass(frozen=True)
class FeatureEffects:
    importance: pl.DataFrame  # feature, importance
    effects: list[pl.DataFrame]  # of the leading columns: the column's values, then the mean of each output at each


@dataclass(frozen=True)
class _HeldOutSample:
    """Held-out rows, with the stack of the fold that did not see them."""

    rows: EncodedRows
    target: Floats
    stack: Stack


class Explainer:
    """Holds a few rows and the folds' models, so that the explanation costs nothing until it is asked for."""

    def __init__(
        self, labelled: LabelledTable, results: list[FoldResult], pipeline: FittedPipeline, seed: int, threads: int
    ) -> None:
        self._pipeline, self._seed, self._threads, self._columns = pipeline, seed, threads, labelled.frame.columns
        self._samples, room = [], int(np.clip(20_000 // labelled.frame.width, 100, 1500))
        for result in results:
            members = [trial.predictor for trial in result.trials.values()]
            if room > 0 and all(members):
                test = result.test[sample_rows(len(result.test), room, seed)]
                rows = EncodedRows.encode(labelled.frame[test], result.encoder)
                self._samples.append(
                    _HeldOutSample(rows, labelled.target[test], Stack(members, pipeline.stack.combiner))
                )
                room -= len(test)
        self._typical = labelled.frame[sample_rows(labelled.frame.height, 2000, seed)]

    def explain(self) -> FeatureEffects:
        with contained():
            usual = self._error(None)
            rises = np.array(map_in_threads(self._error, self._columns, self._threads)) - usual
            importance = pl.DataFrame({"feature": self._columns, "importance": rises})
            importance = importance.sort("importance", descending=True, maintain_order=True)
            features = {feature.column: feature for feature in reversed(self._pipeline.encoder.features)}
            leading = [features[name] for name, rise in importance.rows() if name in features and rise > 0]
            return FeatureEffects(importance, map_in_threads(self._effect, leading[:_MOST_EFFECTS], self._threads))

    def _error(self, column: str | None) -> float:
        """The held-out RMSE or log loss, with the column shuffled among the rows."""
        random, targets, predictions = np.random.default_rng(self._seed), [], []
        repeats = int(np.clip(500 // sum(len(sample.rows) for sample in self._samples), 1, 5))
        for sample in self._samples * repeats:
            targets.append(sample.target)
            predictions.append(sample.stack.predict(self._shuffled(sample.rows, column, random)))
        error = loss(np.concatenate(targets), np.vstack(predictions))
        return error if len(self._pipeline.classes) else error**0.5

    def _shuffled(self, rows: EncodedRows, column: str | None, random: np.random.Generator) -> EncodedRows:
        if column not in rows.encoder.columns:
            return rows
        # Drawn from all the rows: one fold's few, or its one window of time, may hardly differ.
        return _with_values(
            rows, self._typical.get_column(column).gather(random.choice(self._typical.height, len(rows)))
        )

    def _effect(self, feature: Feature) -> pl.DataFrame:
        """Partial dependence: the mean prediction when every row is given each of the column's values in turn."""
        values = self._typical.get_column(feature.column)
        if feature.levels:
            grid = pl.Series(feature.column, feature.levels[:12], pl.String)
        else:
            ordered = values.drop_nulls().sort()
            grid = ordered.gather((np.linspace(0.02, 0.98, 20) * len(ordered)).astype(int)).unique(maintain_order=True)
        base = sample_rows(self._typical.height, 100, self._seed)
        rows = EncodedRows.encode(self._typical[np.tile(base, len(grid))], self._pipeline.encoder)
        given = grid.gather(np.repeat(np.arange(len(grid)), len(base)))
        if feature.part == "days" and grid[-1] - grid[0] > timedelta(weeks=20):
            # Each row keeps its weekday and hour. Those that the grid happens to fall on would make the curve zigzag.
            own = rows.frame.get_column(feature.column)
            given = given.dt.truncate("1w") + (own - own.dt.truncate("1w"))
        outputs = self._pipeline.stack.predict(_with_values(rows, given))
        means = outputs.reshape(len(grid), len(base), -1).mean(axis=1)
        return pl.DataFrame([grid, *(pl.Series(f"{grid.name} {index}", mean) for index, mean in enumerate(means.T))])


def _with_values(rows: EncodedRows, values: pl.Series) -> EncodedRows:
    plain = rows.plain.copy()
    for index, feature in enumerate(rows.encoder.features):
        if feature.column == values.name:
            plain[:, index] = feature.values(values)
    return replace(rows, frame=rows.frame.with_columns(values), plain=plain)
