"""What `fit` returns: a model that predicts, explains itself, reports and is saved."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from foretell.arrays import Flags
from foretell.errors import InputError
from foretell.kernels.threads import usable_threads
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Predictor, Source
from foretell.table.encoding import Encoder, Feature
from foretell.table.frames import as_frame, is_pandas_row, to_library
from foretell.table.names import unique_names
from foretell.table.reading import ReadKeywords, ReadOptions, Table, read_table, takes_read_keywords
from foretell.table.usable import without_strays
from foretell.tabular import report
from foretell.tabular.ensemble import FittedPipeline, IdModel
from foretell.tabular.evaluating import FitEvaluation, measure_drift, score_rows
from foretell.tabular.explaining import Explainer, FeatureEffects, contributions
from foretell.tabular.labelled import require_moderate
from foretell.tabular.models.base import EncodedRows
from foretell.tabular.schema import FIT
from foretell.tabular.suspects import CODES, Ranges, without_codes
from foretell.tabular.validation.scores import FitTables

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+)?")
_HUGE = 1e30
_ODD_SIZES = np.array([*np.abs(CODES), _HUGE], np.float32)


class FitResult(Predictor):
    """A fitted model with its held-out scores.

    `predict` adds `prediction` and its quantiles to new rows, or `prediction` and each class's probability.
    """

    kind = "fit"

    def __init__(
        self,
        pipeline: FittedPipeline,
        by_id: IdModel | None,
        ranges: Ranges,
        tables: FitTables,
        explanation: Explainer | FeatureEffects,
        notes: list[Note],
        library: str,
        date_order: str | None,
        inputs: Sequence[Path | None] = (),
    ) -> None:
        self._pipeline, self._tables, self._explaining = pipeline, tables, explanation
        self._library, self._date_order, self.notes, self.inputs = library, date_order, notes, inputs
        self._by_id, self._ranges = by_id, ranges
        # Of two pipelines, the one for known ids comes first, since it has the id among its columns.
        pipelines = [pipeline] if by_id is None else [by_id.pipeline, pipeline][:: 1 if by_id.for_seen else -1]
        features = [feature for each in pipelines for feature in each.encoder.features]
        self._wanted = Encoder((*features, *([Feature(by_id.ids.name, "category")] if by_id else [])))
        self._text_columns = self._wanted.text_columns
        self._numbers = {feature.column for feature in features if feature.part == "number"}

    def _read(self, new: Any, options: ReadOptions) -> Table:
        """A dict's values are typed already, so they skip the reader, which takes milliseconds."""
        row = is_pandas_row(new)
        if not (row or isinstance(new, Mapping | list | tuple | np.ndarray)):
            return super()._read(new, options)
        frame, columns = as_frame([dict(new.items())] if row else new), self._wanted.columns
        if (
            frame.columns == ["x0"]
            and len(columns) > 1
            and not (row or isinstance(new, Mapping))
            and np.isscalar(new[0])
        ):
            frame = as_frame([new])  # one row's values
        if frame.width == len(columns) and frame.columns[0] == "x0" and not set(frame.columns) & set(columns):
            frame.columns = columns  # an array, for a model that was fitted on a table
        parsed = set(columns).difference(self._text_columns)
        texts = [_iso_times(column) for column in frame if column.dtype == pl.String and column.name in parsed]
        for column in texts if options.date_format is None else ():
            frame.replace_column(frame.get_column_index(column.name), column)
        if frame.is_empty() or options.missing_values or any(column.dtype == pl.String for column in texts):
            return replace(read_table(frame, options, self._text_columns), library="pandas" if row else "polars")
        return Table(frame, library="pandas" if row else "polars", options=options)

    def _answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        return self._each_pipeline(table, lambda pipeline, rows: pipeline.predict(rows, threads))

    def _each_pipeline(
        self, table: Table, answer: Callable[[FittedPipeline, EncodedRows], pl.DataFrame]
    ) -> tuple[pl.DataFrame, list[Note]]:
        frame, notes = self._cleaned(table)
        shares: list[tuple[FittedPipeline, Any]] = [(self._pipeline, None)]
        if self._by_id and (served := self._by_id.serves(frame.get_column(self._by_id.ids.name))).any():
            other = self._by_id.pipeline
            shares = [(other, None)] if served.all() else [(other, served), (self._pipeline, ~served)]
        parts = []
        for pipeline, own in shares:
            rows = EncodedRows.encode(frame if own is None else frame.filter(own), pipeline.encoder)
            parts.append(answer(pipeline, rows))
            notes += pipeline.encoder.new_category_notes(rows.frame, rows.plain)
        if len(parts) == 1:
            return parts[0], notes
        return pl.concat(parts)[np.argsort(np.argsort(~served, kind="stable"))], notes

    def _cleaned(self, table: Table) -> tuple[pl.DataFrame, list[Note]]:
        """The model's columns, with stray words and codes blanked as they were in training."""
        wanted, notes = set(self._wanted.columns), []
        if [name for name in table.frame.columns if name in wanted] != self._wanted.columns:
            notes.append(told.columns_matched_by_name())
        for column in table.frame:
            if column.dtype == pl.String and column.name in self._numbers:
                column, strays = without_strays(table, column.name, trained=True)
                table, notes = replace(table, frame=table.frame.with_columns(column)), notes + strays
        frame = self._wanted.select(table)
        # Nearly always, one look at all the numbers together shows that none needs a closer one.
        numbers = [column.to_numpy() for column in frame if column.dtype.is_numeric()]
        sizes = np.abs(np.concatenate([*numbers, []])).clip(max=_HUGE).astype(np.float32)
        if not np.isin(sizes, _ODD_SIZES).any():
            return frame, notes
        require_moderate(table, self._wanted.columns)
        frame, codes = without_codes(table, frame, self._ranges, np.arange(len(frame)))
        return frame, notes + codes

    @takes_read_keywords
    def explain(self, rows: Any, *, threads: int | None = None, **reading: Unpack[ReadKeywords]) -> Any:
        """Why each row got its answer: `baseline` and a column per feature, which add up to the prediction.

        For two classes, they add up to the log-odds of the second. For more, to those of the row's `prediction`.

        Args:
            rows: Whatever `predict` takes.
            **reading
            threads: How many cores to use. By default, all.
        """
        table = self._read(rows, ReadOptions(**reading, date_order=self._date_order))
        explained = to_library(self._explained(table, usable_threads(threads)), table.library)
        index = Source.of(rows, table).index
        return explained if index is None else explained.set_axis(index)

    @takes_read_keywords
    def evaluate(self, rows: Any, *, threads: int | None = None, **reading: Unpack[ReadKeywords]) -> FitEvaluation:
        """The leaderboard's `scores` on later rows, and each column's `drift` from the training rows.

        Args:
            rows: Whatever `predict` takes, with the target.
            **reading
            threads: How many cores to use. By default, all.
        """
        table = self._read(rows, ReadOptions(**reading, date_order=self._date_order))
        added, notes = self._answer(table, usable_threads(threads))
        scores = {"name": self._tables.final} | score_rows(table, added, self._pipeline, notes)
        drift = measure_drift(self._cleaned(table)[0], self._pipeline, self._ranges, self._tables.rows)
        found = FitEvaluation(Source.of(rows, table), added, scores, drift, self._tables)
        found.notes[:0], found.inputs = [*table.notes, *notes], [*self.inputs, table.path]
        return found

    def _explained(self, table: Table, threads: int) -> pl.DataFrame:
        if self._pipeline.background.is_empty():
            raise InputError("This model was saved by a release that kept no rows to explain from. Fit it again.")

        def explain(pipeline: FittedPipeline, rows: EncodedRows) -> pl.DataFrame:
            outputs = np.full(len(rows), int(len(pipeline.classes) == 2))
            if len(pipeline.classes) > 2:
                outputs = (pipeline.predict(rows, threads)[:, 1:].to_numpy() * pipeline.costs).argmax(axis=1)
            baseline, *shares = contributions(pipeline, rows, outputs, threads).T
            named = dict(zip(pipeline.encoder.columns, shares, strict=True))
            columns = [baseline, *(named.get(name, 0 * baseline) for name in self.features)]
            return pl.DataFrame(dict(zip(unique_names(["baseline", *self.features]), columns, strict=True)))

        return self._each_pipeline(table, explain)[0]

    @property
    def classes(self) -> list[Any]:
        """The target's classes, in the order of their probabilities; empty for regression."""
        return self._pipeline.classes.to_list()

    @property
    def task(self) -> str:
        return "classification" if len(self._pipeline.classes) else "regression"

    @property
    def features(self) -> list[str]:
        """The columns that new rows must have."""
        return list(self._wanted.columns)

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
        return report.summary(self._pipeline, self._tables, self.notes, len(self.features))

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
                "by_id": self._by_id,
                "ranges": self._ranges,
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
        if parts["by_id"]:
            parts["by_id"].pipeline.check()
        return cls(**parts)

    @property
    def _explanation(self) -> FeatureEffects:
        if isinstance(self._explaining, Explainer):
            self._explaining = self._explaining.explain()
        return self._explaining


def _iso_times(texts: pl.Series) -> pl.Series:
    """Dates as JSON carries them; any other text stays."""
    cells = texts.to_list()
    if all(cell is None or _ISO_TIME.fullmatch(cell) for cell in cells):
        with suppress(ValueError):
            times = pl.Series(texts.name, [cell and datetime.fromisoformat(cell) for cell in cells], pl.Datetime("us"))
            return times if any(len(cell or "") > 10 for cell in cells) else times.cast(pl.Date)
    return texts
