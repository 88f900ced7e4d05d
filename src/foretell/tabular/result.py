"""What `fit` returns: a model that predicts, explains itself, reports and is saved."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from foretell.arrays import Flags
from foretell.kernels.threads import usable_threads
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Result
from foretell.table.frames import to_library
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.source import Source
from foretell.tabular import report, saving
from foretell.tabular.evidence import Evidence
from foretell.tabular.explaining import Explainer, Explanation
from foretell.tabular.lesson import Rows
from foretell.tabular.model import Model
from foretell.tabular.problem import require_moderate


class FitResult(Result):
    kind = "fit"

    def __init__(
        self,
        model: Model,
        evidence: Evidence,
        explanation: Explainer | Explanation,
        notes: list[str],
        library: str,
        inputs: Sequence[Path | None] = (),
        date_order: str | None = None,
    ) -> None:
        self._date_order = date_order
        self._model, self._evidence, self._explaining, self._library = model, evidence, explanation, library
        self._fit_notes, self.notes, self.inputs = notes, list(notes), inputs

    def predict(
        self,
        new: Any,
        *,
        sheet: str | int | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        threads: int | None = None,
    ) -> Any:
        """The rows of `new` with `prediction` and its quantiles, or each class's probability, added.

        Remarks on these rows replace those on the last ones, at the end of `notes`.
        """
        encoder = self._model.encoder
        options = ReadOptions(sheet, encoding, separator, decimal, date_format, self._date_order)
        table = read_table(new, options, encoder.text_columns)
        rows, source = Rows.encode(encoder.select(table), encoder), Source.of(new, table)
        require_moderate(table, encoder.columns)
        added = self._model.predict(rows, usable_threads(threads))
        remarks = [*table.notes, *self._order_notes(table), *encoder.new_category_notes(rows.frame, rows.plain)]
        self.notes = list(dict.fromkeys([*self._fit_notes, *remarks, *source.renaming_notes(added)]))
        return source.for_caller(added)

    @property
    def task(self) -> str:
        return "classification" if len(self._model.classes) else "regression"

    @property
    def features(self) -> list[str]:
        """The columns that new rows must have."""
        return list(self._model.encoder.columns)

    @property
    def leaderboard(self) -> Any:
        """A row per model, best first, with its held-out and training scores."""
        return to_library(self._evidence.leaderboard, self._library)

    @property
    def held_out(self) -> Any:
        """Each held-out row's position in the input, its fold, its actual value and its prediction."""
        return to_library(self._evidence.held_out, self._library)

    @property
    def importance(self) -> Any:
        """How much the held-out RMSE or log loss rises when each column is shuffled."""
        return to_library(self._explanation.importance, self._library)

    @property
    def coefficients(self) -> Any:
        """The best linear model's intercept and slopes, in the columns' own units; empty if none was fitted."""
        return to_library(self._evidence.coefficients, self._library)

    @property
    def search_results(self) -> Any:
        """The held-out error of each combination that `search` tried, best first."""
        return to_library(self._evidence.search, self._library)

    @property
    def best_params(self) -> dict[str, Any]:
        """The settings that `search` chose. With several models searched, each name is `model__setting`."""
        chosen = self._evidence.settings
        return {
            f"{model}__{name}" if len(chosen) > 1 else name: value
            for model, settings in chosen.items()
            for name, value in settings.items()
        }

    @property
    def loss_curve(self) -> Any:
        """The training loss at each epoch, for the models fitted by gradient descent."""
        return to_library(self._evidence.loss_curve, self._library)

    @property
    def inlier_mask(self) -> Flags | None:
        """For each input row, whether RANSAC counted it an inlier."""
        return self._evidence.inliers

    def summary(self) -> Summary:
        return report.summary(self._model, self._evidence, self._fit_notes)

    def sections(self) -> list[Section]:
        return report.sections(self._model, self._evidence, self._explanation, self._fit_notes)

    def main_chart(self) -> Chart:
        return report.main_chart(self._model, self._evidence)

    def main_table(self) -> pl.DataFrame:
        return self._evidence.leaderboard

    def to_saved(self) -> dict[str, Any]:
        parts = saving.to_saved([self._model, self._evidence, self._explanation])
        return {"parts": parts, "notes": self._fit_notes, "library": self._library, "date_order": self._date_order}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        model, evidence, explanation = saving.from_saved(saved["parts"])
        model.check()
        return cls(model, evidence, explanation, saved["notes"], saved["library"], date_order=saved.get("date_order"))

    @cached_property
    def _explanation(self) -> Explanation:
        if isinstance(self._explaining, Explainer):
            self._explaining = self._explaining.explain()
        return self._explaining

    def _order_notes(self, table: Table) -> list[str]:
        used = set(self.features)
        if [name for name in table.frame.columns if name in used] == self.features:
            return []
        return ["The new rows have their columns in another order; they were matched by name."]
