"""What `fit` returns: a model that predicts, explains itself, reports and is saved."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import polars as pl

from foretell.arrays import Flags
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Predictor
from foretell.table.frames import to_library
from foretell.table.reading import Table
from foretell.tabular import report
from foretell.tabular.ensemble import FittedPipeline
from foretell.tabular.explaining import Explainer, FeatureEffects
from foretell.tabular.labelled import require_moderate
from foretell.tabular.models.base import EncodedRows
from foretell.tabular.schema import FIT
from foretell.tabular.validation.scores import FitTables


class FitResult(Predictor):
    """A fitted model with its held-out scores.

    `predict` adds `prediction` and its quantiles to new rows, or `prediction` and each class's probability.
    """

    kind = "fit"

    def __init__(
        self,
        pipeline: FittedPipeline,
        tables: FitTables,
        explanation: Explainer | FeatureEffects,
        notes: list[Note],
        library: str,
        date_order: str | None,
        inputs: Sequence[Path | None] = (),
    ) -> None:
        self._pipeline, self._tables, self._explaining = pipeline, tables, explanation
        self._library, self._date_order, self.notes, self.inputs = library, date_order, notes, inputs
        self._text_columns = pipeline.encoder.text_columns

    def _answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        encoder = self._pipeline.encoder
        rows = EncodedRows.encode(encoder.select(table), encoder)
        require_moderate(table, encoder.columns)
        used = set(encoder.columns)
        in_order = [name for name in table.frame.columns if name in used] == encoder.columns
        notes = [] if in_order else [told.columns_matched_by_name()]
        return self._pipeline.predict(rows, threads), notes + encoder.new_category_notes(rows.frame, rows.plain)

    @property
    def task(self) -> str:
        return "classification" if len(self._pipeline.classes) else "regression"

    @property
    def features(self) -> list[str]:
        """The columns that new rows must have."""
        return list(self._pipeline.encoder.columns)

    @property
    def leaderboard(self) -> Any:
        """A row per model, best first, with its held-out and training scores."""
        return to_library(self._tables.leaderboard, self._library)

    @property
    def held_out(self) -> Any:
        """Each held-out row's position in the input, its fold, its actual value and its prediction."""
        return to_library(self._tables.held_out, self._library)

    @property
    def importance(self) -> Any:
        """How much the held-out RMSE or log loss rises when each column is shuffled."""
        return to_library(self._explanation.importance, self._library)

    @property
    def coefficients(self) -> Any:
        """The best linear model's intercept and slopes, in the columns' own units; empty if none was fitted."""
        return to_library(self._tables.coefficients, self._library)

    @property
    def search_results(self) -> Any:
        """The held-out error of each combination that `search` tried, best first."""
        return to_library(self._tables.search, self._library)

    @property
    def best_params(self) -> dict[str, Any]:
        """The settings that `search` chose. With several models searched, each name is `model__setting`."""
        chosen = self._tables.settings
        return {
            f"{model}__{name}" if len(chosen) > 1 else name: value
            for model, settings in chosen.items()
            for name, value in settings.items()
        }

    @property
    def loss_curve(self) -> Any:
        """The training loss at each epoch, for the models fitted by gradient descent."""
        return to_library(self._tables.loss_curve, self._library)

    @property
    def inlier_mask(self) -> Flags | None:
        """For each input row, whether RANSAC counted it an inlier."""
        return self._tables.inliers

    def summary(self) -> Summary:
        return report.summary(self._pipeline, self._tables, self.notes)

    def sections(self) -> list[Section]:
        return report.sections(self._pipeline, self._tables, self._explanation, self.notes)

    def main_chart(self) -> Chart:
        return report.main_chart(self._pipeline, self._tables)

    def main_table(self) -> pl.DataFrame:
        return self._tables.leaderboard

    def to_saved(self) -> dict[str, Any]:
        return FIT.pack(
            {
                "pipeline": self._pipeline,
                "tables": self._tables,
                "explanation": self._explanation,
                "notes": self.notes,
                "library": self._library,
                "date_order": self._date_order,
            }
        )

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        parts = FIT.unpack(saved)
        parts["pipeline"].check()
        return cls(**parts)

    @property
    def _explanation(self) -> FeatureEffects:
        if isinstance(self._explaining, Explainer):
            self._explaining = self._explaining.explain()
        return self._explaining
