"""Everything that follows from the folds' held-out predictions: weights, scores, intervals and tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretell import metrics
from foretell.arrays import Flags, Floats, sample_rows
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.table.encoding import Encoder
from foretell.table.reading import Table
from foretell.tabular.ensemble import Combiner, IntervalModel, class_columns, cross_fit, learn_intervals
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models import ENSEMBLE, Candidate
from foretell.tabular.models.base import EncodedRows, TabularModel
from foretell.tabular.models.linear import LinearModel
from foretell.tabular.validation.cross_validation import FoldResult, grid_losses
from foretell.tabular.validation.folds import FoldPlanner


class HeldOutScores:
    def __init__(self, labelled: LabelledTable, planner: FoldPlanner, results: list[FoldResult]) -> None:
        self.labelled, self.results, self._seed = labelled, results, planner.seed
        self.names = list(results[0].trials)
        self.final = ENSEMBLE if len(self.names) > 2 else self.names[1]
        self.rows = np.concatenate([result.test for result in results])
        self._held_out, self._actual = self._gather("held_out"), labelled.target[self.rows]
        self._blocks = planner.blocks(self.rows)
        self._floor = 0.0 if labelled.target.min() >= 0 else -np.inf
        floor = self._floor if self.final == ENSEMBLE else -np.inf
        self.combiner = Combiner.learn(self._held_out, self._actual, floor)
        self.weights = dict(zip(self.names, self.combiner.weights.tolist(), strict=True))
        self.predicted = cross_fit(self._held_out, self._actual, floor, self._blocks, planner.times is not None)

    def intervals(self, rows: EncodedRows, levels: list[float]) -> tuple[IntervalModel | None, Floats | None]:
        """For regression, the intervals and the held-out rows' 80% band. `rows` are all the table's."""
        if len(self.labelled.classes):
            return None, None
        half, plain = self._blocks % 2 == 0, rows.plain[self.rows]
        return learn_intervals(self.predicted[:, 0], self._actual, plain, half, levels, self._floor, self._seed)

    def leaderboard(self, band: Floats | None) -> pl.DataFrame:
        """Best first. The final model's held-out scores come from rows that its combiner did not learn from."""
        training = self._gather("training")
        trained_on = self.labelled.target[np.concatenate([result.scored for result in self.results])]
        predictions = dict(zip(self.names, zip(self._held_out, training, strict=True), strict=True))
        predictions[self.final] = self.predicted, self.combiner.combine(training)
        rows = [
            {"model": name, **_scores(self._actual, held_out), **_scores(trained_on, fitted, "train_")}
            | {"weight": self.weights.get(name)}
            for name, (held_out, fitted) in predictions.items()
        ]
        board = pl.DataFrame(rows)
        if band is not None:
            covered = metrics.coverage(self._actual, *band.T)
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
        if band is None:
            columns["actual"] = labelled.classes.gather(self._actual.astype(np.int64))
            columns |= class_columns(labelled.classes, self.predicted)
        else:
            columns |= {"actual": self._actual, "prediction": self.predicted[:, 0]}
            columns["p10"], columns["p90"] = band.T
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

    def notes(self) -> list[Note]:
        notes = [told.held_out_rows(self.held_out["row"].n_unique(), self.validation)]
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
    if len(labelled.classes) or len(encoder.columns) > 1 or encoder.features[0].levels:
        return None
    x = labelled.frame.get_column(encoder.columns[0])
    if not (x.dtype.is_numeric() or x.dtype in (pl.Date, pl.Datetime)):
        return None
    points = pl.DataFrame(
        {"x": x, "y": labelled.target, "inlier": np.ones(len(x), bool) if inliers is None else inliers}
    )
    points = points.filter(pl.col("x").to_physical().is_finite())
    return points[sample_rows(points.height, 3000, 0)]
