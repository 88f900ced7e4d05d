"""A fitted model on later rows: its scores there, and how far each column has drifted from the training rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretell import metrics
from foretell.errors import InputError
from foretell.notes import Note
from foretell.notes import evaluation as told
from foretell.notes.tabular import blank_targets_left_out
from foretell.report.blocks import Figure, Grid, Section, Summary
from foretell.report.charts import BLUE, bars, chart
from foretell.results import Result, Source
from foretell.table.encoding import Feature
from foretell.table.frames import to_library
from foretell.table.reading import Table, require_columns
from foretell.tabular.ensemble import FittedPipeline
from foretell.tabular.suspects import Ranges
from foretell.tabular.validation.scores import FitTables
from foretell.words import counted, number, percent, quoted

_LEAST_DRIFT, _STANDARD_ERRORS = 0.3, 4.0  # to be flagged, a drift must both matter and be beyond chance
_GROWN, _LEAST_ROWS = 1.5, 30
_LABELS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "coverage": "Band held", "log_loss": "Log loss", "auc": "AUC"}
_LABELS |= {"accuracy": "Accuracy"}


class FitEvaluation(Result):
    """How a model from `fit` does on later rows."""

    details = ("column", "row")

    def __init__(
        self, source: Source, added: pl.DataFrame, scores: dict[str, Any], drift: pl.DataFrame, fitted: FitTables
    ) -> None:
        self._source, self._added, self._scores, self._drift = source, added, scores, drift
        self._held_out, self.inputs, self.notes = fitted.scores(), [source.path], source.renaming_notes(added)
        self.detail: str | None = None  # which table the command line writes, if not the scores
        if len(drifted := drift.filter("drifted")):
            self.notes.append(told.columns_drifted(drifted["column"].to_list(), drifted["change"][0]))
        loss = "rmse" if "rmse" in scores else "log_loss"
        if scores["rows"] >= _LEAST_ROWS and scores[loss] > _GROWN * (self._held_out[loss] or np.inf):
            self.notes.append(told.error_has_grown(_LABELS[loss], self._held_out[loss], scores[loss]))

    @cached_property
    def scores(self) -> Any:
        """One row, with the measures of the model's leaderboard."""
        return to_library(pl.DataFrame([self._scores]).fill_nan(None), self._source.library)

    @cached_property
    def drift(self) -> Any:
        """A row per column, largest `drift` first, with `drifted` and the `change` in words."""
        return to_library(self._drift, self._source.library)

    @cached_property
    def table(self) -> Any:
        """The rows with their predictions."""
        return self._source.for_caller(self._added)

    def main_table(self) -> pl.DataFrame:
        tables = {"column": self._drift, "row": self._source.beside(self._added)}
        return tables.get(self.detail or "", pl.DataFrame([self._scores]).fill_nan(None))

    def summary(self) -> Summary:
        figures = []
        for name in filter(self._scores.__contains__, _LABELS):
            shown = percent if name in ("coverage", "accuracy") else number
            score, earlier = self._scores[name], f"{shown(self._held_out[name])} held out"
            figures.append(Figure(_LABELS[name], shown(score), earlier, facts={"number": score}))
        verdict = (
            f"On {counted(self._scores['rows'], 'row')}, {figures[0].label} is {figures[0].value}, against "
            f"{figures[0].detail}. Of {counted(len(self._drift), 'column')}, {self._drift['drifted'].sum()} drifted."
        )
        return Summary(f"The model on {self._source.name}", verdict, figures, [Grid(self._drift, "Drift", limit=5)])

    def sections(self) -> list[Section]:
        top = self._drift.head(20)
        drawn = chart(bars(top["column"], top["drift"], color=BLUE), height=60 + 26 * len(top))
        lead = "Each column's largest change from the training rows, in standard deviations: 0.2 is small, 0.8 large."
        return [Section("Drift", [drawn, Grid(self._drift)], lead)]


def score_rows(table: Table, added: pl.DataFrame, pipeline: FittedPipeline, notes: list[Note]) -> dict[str, Any]:
    """`added` holds the model's answers for the table's rows."""
    target, classes = pipeline.target, pipeline.classes
    require_columns(table.frame, [target], "the model's target")
    values = table.numbers(target) if not len(classes) or classes.dtype.is_numeric() else table.frame[target]
    if not values.count():
        raise InputError(f"The target {target!r} is blank in every row. Give rows whose outcome is known.")
    if values.has_nulls():
        notes.append(blank_targets_left_out(target, values.null_count(), len(values)))
    added, values = added.filter(values.is_not_null()), values.drop_nulls()
    if not len(classes):
        actual, predicted = values.to_numpy(), added["prediction"].to_numpy()
        scores = {
            each.__name__: each(actual, predicted) for each in (metrics.rmse, metrics.mae, metrics.r2, metrics.mse)
        }
        if {"p10", "p90"} <= set(added.columns):
            scores["coverage"] = metrics.coverage(actual, added["p10"].to_numpy(), added["p90"].to_numpy())
        return scores | {"rows": len(values)}
    known, found = (each.cast(pl.Float64 if classes.dtype.is_numeric() else pl.String) for each in (classes, values))
    # A class that the model never saw comes after its own, with no chance at all.
    labels = found.replace_strict(known, range(len(known)), default=len(known), return_dtype=pl.Int64).to_numpy()
    if len(unseen := found.filter(labels == len(known))):
        notes.append(told.classes_unseen(target, unseen.unique(maintain_order=True).head(5).to_list(), len(unseen)))
    chances = np.pad(added[:, 1:].to_numpy(), ((0, 0), (0, 1)))
    accuracy = metrics.accuracy(labels, chances * np.append(pipeline.costs, 0))
    scores = {each.__name__: each(labels, chances) for each in (metrics.log_loss, metrics.auc)}
    return scores | {"accuracy": accuracy, "rows": len(values)}


def measure_drift(frame: pl.DataFrame, pipeline: FittedPipeline, ranges: Ranges, trained: int) -> pl.DataFrame:
    """From what the encoder holds of the `trained` rows. Dates are left out, since later rows always differ in them."""
    rows = []
    for feature in pipeline.encoder.features:
        if feature.part in ("number", "category") and feature.column in frame.columns:
            changes = _changes(feature, feature.values(frame[feature.column]), ranges.get(feature.column), trained)
            drift, change = max(changes, default=(0.0, ""))
            least = max(_LEAST_DRIFT, _STANDARD_ERRORS * np.sqrt(1 / len(frame) + 1 / trained))
            rows.append((feature.column, float(drift), bool(drift > least), change))
    schema = {"column": pl.String, "drift": pl.Float64, "drifted": pl.Boolean, "change": pl.String}
    return pl.DataFrame(rows, schema, orient="row").sort("drift", descending=True, maintain_order=True)


def _changes(feature: Feature, values: Any, ends: list[float] | None, trained: int) -> Iterator[tuple[float, str]]:
    """Effect sizes, on one scale: Cohen's d for a mean, and his h for a share of the rows."""

    def share(what: str, before: float, holds: Any) -> tuple[float, str]:
        angles = 2 * np.arcsin(np.sqrt(np.clip([before, now := holds.mean()], 0, 1)))
        return np.ptp(angles), f"{what} went from {percent(before)} to {percent(now)} of the rows"

    def excess(what: str, by_chance: float, holds: Any) -> tuple[float, str]:
        size = share(what, by_chance, holds)[0] * (holds.mean() > by_chance)
        return size, f"{percent(holds.mean())} of the rows hold {what}"

    if feature.part == "category":
        for code, (level, before) in enumerate(zip(feature.levels, feature.shares, strict=False)):
            yield share("blanks" if level is None else quoted(level), before, values == code)
        # By chance, no more are new than the share of the training rows that were the first of their kind.
        unlisted = 1 - sum(feature.shares) if len(feature.levels) == len(feature.shares) else 0
        yield excess("new values", unlisted + len(feature.levels) / trained, np.isnan(values))
        return
    blank = np.isnan(values)
    if blank.any() and (not feature.has_blanks or blank.all()):
        yield (np.pi, "it is now always blank") if feature.has_blanks else share("blanks", 0.0, blank)
    if not blank.all():
        mean = values[~blank].mean()
        moved = f"the mean went from {number(feature.centre)} to {number(mean)}"
        yield abs(mean - feature.centre) / feature.spread, moved
    if ends:
        yield excess("values beyond the training range", 2 / trained, (values < ends[0]) | (values > ends[1]))
