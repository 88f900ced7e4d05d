"""What a fit showed, as the tables that a result hands out, reports and saves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, sample_rows
from foretell.table.encoding import Encoder
from foretell.table.reading import Table
from foretell.tabular.assessment import Assessment
from foretell.tabular.candidates import Candidate
from foretell.tabular.lesson import Predictor, Rows
from foretell.tabular.linear import Linear
from foretell.tabular.problem import Problem
from foretell.tabular.training import FoldResult, grid_losses


@dataclass(frozen=True)
class Evidence:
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

    def notes(self) -> list[str]:
        notes = [f"Scores come from {self.held_out['row'].n_unique():,} held-out rows: {self.validation}."]
        for name in self.search["model"].unique(maintain_order=True):
            notes.append(f"The search chose {_in_words(self.settings[name])} for {name}.")
        if self.inliers is not None:
            outliers = self.rows - self.inliers.sum()
            notes.append(f"RANSAC set aside {outliers:,} of the {self.rows:,} rows as outliers.")
        return notes


def gather_evidence(
    table: Table,
    validation: str,
    assessment: Assessment,
    band: Floats | None,
    candidates: list[Candidate],
    rows: Rows,
    fitted: dict[str, Predictor],
) -> Evidence:
    problem, results, leaderboard = assessment.problem, assessment.results, assessment.leaderboard(band)
    linear = {name: model for name in leaderboard["model"] if isinstance(model := fitted.get(name), Linear)}
    best_linear = next(iter(linear), "")
    inliers = next((model.inliers for model in linear.values() if len(model.inliers)), None)
    return Evidence(
        source=table.name,
        rows=len(rows),
        validation=validation,
        final=assessment.final,
        leaderboard=leaderboard,
        held_out=assessment.held_out(band),
        search=_search_table(candidates, results, leaderboard.columns[1]),
        settings={each.name: each.grid[np.argmin(grid_losses(each, results))] for each in candidates if any(each.grid)},
        linear_model=best_linear,
        coefficients=_coefficient_table(linear.get(best_linear), rows.encoder, problem.classes),
        loss_curve=_loss_curve_table(fitted),
        inliers=None if inliers is None else np.isin(np.arange(table.frame.height), problem.positions[inliers]),
        points=_points(problem, rows.encoder, inliers),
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


def _coefficient_table(model: Linear | None, encoder: Encoder, classes: pl.Series) -> pl.DataFrame:
    """For classes, the log-odds of each against the first."""
    terms = model.coefficients(encoder) if model else []
    names = pl.Series("feature", [name for name, _ in terms], pl.String)
    weights = np.array([weight for _, weight in terms]).reshape(len(terms), len(classes) or 1)
    if not len(classes):
        return pl.DataFrame({"feature": names, "coefficient": weights[:, 0]})
    odds = (weights[:, 1:] - weights[:, :1]).T.ravel()
    owners = classes.gather(np.repeat(np.arange(1, len(classes)), len(names)))
    return pl.DataFrame({"feature": pl.concat([names] * (len(classes) - 1)), "class": owners, "coefficient": odds})


def _loss_curve_table(predictors: dict[str, Predictor]) -> pl.DataFrame:
    rows = [
        (name, epoch, float(loss))
        for name, predictor in predictors.items()
        for epoch, loss in enumerate(getattr(predictor, "loss_curve", ()), start=1)
    ]
    return pl.DataFrame(rows, {"model": pl.String, "epoch": pl.Int64, "loss": pl.Float64}, orient="row")


def _points(problem: Problem, encoder: Encoder, inliers: Flags | None) -> pl.DataFrame | None:
    if len(problem.classes) or len(encoder.columns) > 1 or encoder.features[0].levels:
        return None
    x = problem.frame.get_column(encoder.columns[0])
    if not (x.dtype.is_numeric() or x.dtype in (pl.Date, pl.Datetime)):
        return None
    points = pl.DataFrame(
        {"x": x, "y": problem.target, "inlier": np.ones(len(x), bool) if inliers is None else inliers}
    )
    points = points.filter(pl.col("x").to_physical().is_finite())
    return points[sample_rows(points.height, 3000, 0)]
