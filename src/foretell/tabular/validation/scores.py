"""Everything that follows from the folds' held-out predictions: weights, scores, intervals and tables."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from foretell import metrics
from foretell.arrays import Flags, Floats, Integers, sample_rows
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.table.encoding import Encoder
from foretell.table.reading import Table
from foretell.tabular.ensemble import Combiner, IntervalModel, class_columns, learn_costs, learn_intervals
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models import BASELINE, ENSEMBLE, Candidate
from foretell.tabular.models.base import EncodedRows, TabularModel, resample
from foretell.tabular.models.linear import LinearModel
from foretell.tabular.validation.cross_validation import FoldResult, grid_losses
from foretell.tabular.validation.folds import FoldPlanner


class HeldOutScores:
    def __init__(
        self,
        labelled: LabelledTable,
        planner: FoldPlanner,
        results: list[FoldResult],
        second: Candidate | None,
        costs: Floats | None,
    ) -> None:
        self.labelled, self.results, self._seed = labelled, results, planner.seed
        self.names = list(results[0].trials)
        self.final = ENSEMBLE if len(self.names) > 2 or second else self.names[1]
        self.rows = np.concatenate([result.test for result in results])
        self._held_out, self._actual = self._gather("held_out"), labelled.target[self.rows]
        self._blocks = planner.blocks(self.rows)
        self._floor = 0.0 if labelled.target.min() >= 0 else -np.inf
        floor = self._floor if self.final == ENSEMBLE else -np.inf
        self._counts = labelled.weights[self.rows]

        def learn(rows: Flags) -> Combiner:
            return Combiner.learn(self._held_out[:, rows], self._actual[rows], self._counts[rows], floor, second)

        self.combiner = learn(self._blocks >= 0)
        self.weights = dict(zip(self.names, self.combiner.weights.tolist(), strict=True))
        # Each block is blended by a combiner that learned from the other blocks; by time, from earlier ones only.
        self.predicted = np.empty(self._held_out.shape[1:])
        for block in np.unique(self._blocks):
            own, others = (
                self._blocks == block,
                self._blocks != block if planner.times is None else self._blocks < block,
            )
            self.predicted[own] = learn(others).combine(self._held_out[:, own])
        if costs is None and len(labelled.classes):
            costs = learn_costs(self._actual.astype(np.int64), self.predicted, self._counts)
        self.costs = np.ones(0) if costs is None else costs

    def intervals(self, rows: EncodedRows, levels: list[float]) -> tuple[IntervalModel | None, Floats | None]:
        """For regression, the intervals and the held-out rows' 80% band. `rows` are all the table's."""
        if len(self.labelled.classes):
            return None, None
        half, plain = self._blocks % 2 == 0, rows.plain[self.rows]
        return learn_intervals(
            self.predicted[:, 0], self._actual, self._counts, plain, half, levels, self._floor, self._seed
        )

    def leaderboard(self, band: Floats | None) -> pl.DataFrame:
        """Best first. The final model's held-out scores come from rows that its combiner did not learn from."""
        training = self._gather("training")
        trained_on = np.concatenate([result.scored for result in self.results])
        predictions = dict(zip(self.names, zip(self._held_out, training, strict=True), strict=True))
        predictions[self.final] = self.predicted, self.combiner.combine(training)
        rows = [
            {
                "model": name,
                **self._scores(name, self.rows, held_out),
                **self._scores(name, trained_on, fitted, "train_"),
            }
            | {"weight": None if self.combiner.second else self.weights.get(name)}
            for name, (held_out, fitted) in predictions.items()
        ]
        board = pl.DataFrame(rows, schema_overrides={"weight": pl.Float64})
        if band is not None:
            kept = resample(self._counts)
            covered = metrics.coverage(self._actual[kept], *band[kept].T)
            board.insert_column(5, pl.when(pl.col("model") == self.final).then(covered).alias("coverage"))
        return board.sort(board.columns[1], maintain_order=True)

    def held_out(self, band: Floats | None) -> pl.DataFrame:
        labelled, sizes = self.labelled, [len(result.test) for result in self.results]
        columns: dict[str, Any] = {
            "row": labelled.positions[self.rows],
            "fold": np.repeat(np.arange(len(sizes)), sizes),
        }
        if labelled.times is not None:
            columns["time"] = labelled.times.gather(self.rows)
        if self._counts.min() < self._counts.max():
            columns["weight"] = self._counts
        if band is None:
            columns["actual"] = labelled.classes.gather(self._actual.astype(np.int64))
            columns |= class_columns(labelled.classes, self.predicted, self.costs)
        else:
            columns |= {"actual": self._actual, "prediction": self.predicted[:, 0]}
            columns["p10"], columns["p90"] = band.T
        return pl.DataFrame(columns).sort("row", "fold")

    def _gather(self, part: str) -> Floats:
        """[models, rows of every fold, outputs]"""
        return np.array([np.vstack([getattr(each.trials[name], part) for each in self.results]) for name in self.names])

    def _scores(self, model: str, rows: Integers, predicted: Floats, prefix: str = "") -> dict[str, float]:
        target, weights = self.labelled.target[rows], self.labelled.weights[rows] / self.labelled.weights[rows].mean()
        if predicted.shape[1] == 1:
            errors = (metrics.rmse, metrics.mae, metrics.r2, metrics.mse)
            return {prefix + measure.__name__: measure(target, predicted[:, 0], weights) for measure in errors}
        chosen = predicted if model == BASELINE else predicted * self.costs
        measures = {metrics.log_loss: predicted, metrics.auc: predicted, metrics.accuracy: chosen}
        return {prefix + each.__name__: each(target.astype(np.int64), own, weights) for each, own in measures.items()}


@dataclass(frozen=True)
class FitTables:
    """What a fit showed, as the tables that a result hands out, reports and saves."""

    source: str  # the table's name
    rows: int
    validation: str  # how rows were held out, in words
    final: str  # the leaderboard's row that `predict` uses
    leaderboard: pl.DataFrame
    held_out: pl.DataFrame
    search: pl.DataFrame
    settings: dict[str, Any]  # for each model that was given a grid, the best of it
    linear_model: str  # whose the coefficients are; empty if none is linear
    coefficients: pl.DataFrame
    loss_curve: pl.DataFrame
    inliers: Flags | None  # [input rows], from RANSAC
    points: pl.DataFrame | None  # for a number predicted from one number or date: x, y and inlier of some rows

    def scores(self, model: str | None = None) -> dict[str, float]:
        return self.leaderboard.row(by_predicate=pl.col("model") == (model or self.final), named=True)

    def unchecked(self) -> Self:
        """For a model that was scored on the rows that taught it: only the training scores stand."""
        checked = pl.selectors.float() - pl.selectors.starts_with("train_", "weight")
        board = self.leaderboard.with_columns(checked * pl.lit(None, pl.Float64))
        return replace(self, leaderboard=board, held_out=self.held_out.clear(), validation="")

    def notes(self) -> list[Note]:
        held = self.held_out["row"].n_unique()
        notes = [told.held_out_rows(held, self.validation) if held else told.nothing_held_out(self.rows)]
        for name in self.search["model"].unique(maintain_order=True):
            notes.append(told.search_chose(name, _in_words(self.settings[name])))
        if self.inliers is not None:
            notes.append(told.ransac_outliers(self.rows - int(self.inliers.sum()), self.rows))
        return notes


def gather_tables(
    table: Table,
    validation: str,
    scores: HeldOutScores,
    band: Floats | None,
    candidates: list[Candidate],
    rows: EncodedRows,
    fitted: dict[str, TabularModel],
) -> FitTables:
    labelled, results, leaderboard = scores.labelled, scores.results, scores.leaderboard(band)
    linear = {name: model for name in leaderboard["model"] if isinstance(model := fitted.get(name), LinearModel)}
    best_linear = next(iter(linear), "")
    inliers = next((model.inliers for model in linear.values() if len(model.inliers)), None)
    return FitTables(
        source=table.name,
        rows=len(rows),
        validation=validation,
        final=scores.final,
        leaderboard=leaderboard,
        held_out=scores.held_out(band),
        search=_search_table(candidates, results, leaderboard.columns[1]),
        settings={each.name: each.grid[np.argmin(grid_losses(each, results))] for each in candidates if any(each.grid)},
        linear_model=best_linear,
        coefficients=_coefficient_table(linear.get(best_linear), rows.encoder, labelled.classes),
        loss_curve=_loss_curve_table(fitted),
        inliers=None if inliers is None else np.isin(np.arange(table.frame.height), labelled.positions[inliers]),
        points=_points(labelled, rows.encoder, inliers),
    )


def _in_words(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _search_table(candidates: list[Candidate], results: list[FoldResult], measure: str) -> pl.DataFrame:
    rows = [
        (candidate.name, _in_words(settings), loss**0.5 if measure == "rmse" else loss)
        for candidate in candidates
        for settings, loss in zip(candidate.grid, grid_losses(candidate, results).tolist(), strict=True)
        if len(candidate.grid) > 1 and np.isfinite(loss)
    ]
    schema = {"model": pl.String, "settings": pl.String, measure: pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").sort(measure, maintain_order=True)


def _coefficient_table(model: LinearModel | None, encoder: Encoder, classes: pl.Series) -> pl.DataFrame:
    """For classes, the log-odds of each against the first."""
    terms = model.coefficients(encoder) if model else []
    names = pl.Series("feature", [name for name, _ in terms], pl.String)
    weights = np.array([weight for _, weight in terms]).reshape(len(terms), len(classes) or 1)
    if not len(classes):
        return pl.DataFrame({"feature": names, "coefficient": weights[:, 0]})
    odds = (weights[:, 1:] - weights[:, :1]).T.ravel()
    owners = classes.gather(np.repeat(np.arange(1, len(classes)), len(names)))
    return pl.DataFrame({"feature": pl.concat([names] * (len(classes) - 1)), "class": owners, "coefficient": odds})


def _loss_curve_table(predictors: dict[str, TabularModel]) -> pl.DataFrame:
    rows = [
        (name, epoch, float(loss))
        for name, predictor in predictors.items()
        for epoch, loss in enumerate(getattr(predictor, "loss_curve", ()), start=1)
    ]
    return pl.DataFrame(rows, {"model": pl.String, "epoch": pl.Int64, "loss": pl.Float64}, orient="row")


def _points(labelled: LabelledTable, encoder: Encoder, inliers: Flags | None) -> pl.DataFrame | None:
    if len(labelled.classes) or len(encoder.columns) > 1 or encoder.features[0].part not in ("number", "days"):
        return None
    x = labelled.frame.get_column(encoder.columns[0])
    if not (x.dtype.is_numeric() or x.dtype in (pl.Date, pl.Datetime)):
        return None
    points = pl.DataFrame(
        {"x": x, "y": labelled.target, "inlier": np.ones(len(x), bool) if inliers is None else inliers}
    )
    points = points.filter(pl.col("x").to_physical().is_finite())
    return points[sample_rows(points.height, 3000, 0)]
