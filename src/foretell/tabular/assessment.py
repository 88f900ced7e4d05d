"""Everything that follows from the folds' held-out predictions: the weights, the scores and the intervals."""

from typing import Any

import numpy as np
import polars as pl

from foretell import metrics
from foretell.arrays import Floats
from foretell.tabular.candidates import ENSEMBLE
from foretell.tabular.intervals import Intervals, learn_intervals
from foretell.tabular.lesson import Rows
from foretell.tabular.model import probability_names
from foretell.tabular.problem import Problem
from foretell.tabular.stacking import Combiner, cross_fit
from foretell.tabular.training import FoldResult
from foretell.tabular.validation import Layout


class Assessment:
    def __init__(self, problem: Problem, layout: Layout, results: list[FoldResult]) -> None:
        self.problem, self.results, self._seed = problem, results, layout.seed
        self.names = list(results[0].trials)
        self.final = ENSEMBLE if len(self.names) > 2 else self.names[1]
        self.rows = np.concatenate([result.test for result in results])
        self._held_out, self._actual = self._gather("held_out"), problem.target[self.rows]
        self._blocks = layout.blocks(self.rows)
        self._floor = 0.0 if problem.target.min() >= 0 else -np.inf
        floor = self._floor if self.final == ENSEMBLE else -np.inf
        self.combiner = Combiner.learn(self._held_out, self._actual, floor)
        self.weights = dict(zip(self.names, self.combiner.weights.tolist(), strict=True))
        self.predicted = cross_fit(self._held_out, self._actual, floor, self._blocks, layout.times is not None)

    def intervals(self, rows: Rows, levels: list[float]) -> tuple[Intervals | None, Floats | None]:
        """For regression, the intervals and the held-out rows' 80% band. `rows` are all the problem's."""
        if len(self.problem.classes):
            return None, None
        half, plain = self._blocks % 2 == 0, rows.plain[self.rows]
        return learn_intervals(self.predicted[:, 0], self._actual, plain, half, levels, self._floor, self._seed)

    def leaderboard(self, band: Floats | None) -> pl.DataFrame:
        """Best first. The final model's held-out scores come from rows that its combiner did not learn from."""
        training = self._gather("training")
        taught = self.problem.target[np.concatenate([result.scored for result in self.results])]
        predictions = dict(zip(self.names, zip(self._held_out, training, strict=True), strict=True))
        predictions[self.final] = self.predicted, self.combiner.combine(training)
        rows = [
            {"model": name, **_scores(self._actual, held_out), **_scores(taught, fitted, "train_")}
            | {"weight": self.weights.get(name)}
            for name, (held_out, fitted) in predictions.items()
        ]
        board = pl.DataFrame(rows)
        if band is not None:
            covered = metrics.coverage(self._actual, *band.T)
            board.insert_column(5, pl.when(pl.col("model") == self.final).then(covered).alias("coverage"))
        return board.sort(board.columns[1], maintain_order=True)

    def held_out(self, band: Floats | None) -> pl.DataFrame:
        problem, sizes = self.problem, [len(result.test) for result in self.results]
        columns: dict[str, Any] = {"row": problem.positions[self.rows], "fold": np.repeat(np.arange(len(sizes)), sizes)}
        if problem.times is not None:
            columns["time"] = problem.times.gather(self.rows)
        if band is None:
            columns["actual"] = problem.classes.gather(self._actual.astype(np.int64))
            columns["prediction"] = problem.classes.gather(self.predicted.argmax(axis=1))
            columns |= dict(zip(probability_names(problem.classes), self.predicted.T, strict=True))
        else:
            columns |= {
                "actual": self._actual,
                "prediction": self.predicted[:, 0],
                "p10": band[:, 0],
                "p90": band[:, 1],
            }
        return pl.DataFrame(columns).sort("row", "fold")

    def _gather(self, part: str) -> Floats:
        """[models, rows of every fold, outputs]"""
        return np.array([np.vstack([getattr(each.trials[name], part) for each in self.results]) for name in self.names])


def _scores(target: Floats, predicted: Floats, prefix: str = "") -> dict[str, float]:
    if predicted.shape[1] == 1:
        errors = (metrics.rmse, metrics.mae, metrics.r2, metrics.mse)
        return {prefix + measure.__name__: measure(target, predicted[:, 0]) for measure in errors}
    measures = (metrics.log_loss, metrics.auc, metrics.accuracy)
    return {prefix + measure.__name__: measure(target.astype(np.int64), predicted) for measure in measures}
