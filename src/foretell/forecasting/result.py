"""What `forecast` returns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from foretell.errors import require_whole_number
from foretell.forecasting import tables
from foretell.forecasting.outcome import Evidence, Outcome
from foretell.forecasting.problem import Problem
from foretell.kernels.threads import usable_threads
from foretell.models.base import Fitted
from foretell.quantiles import quantile_name
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Result
from foretell.series.updating import append
from foretell.table.frames import to_library
from foretell.table.reading import ReadOptions, Table, read_table

if TYPE_CHECKING:
    from foretell.forecasting.explaining.components import Explanation


class ForecastResult(Result):
    """A forecast and the evidence for it. Its tables are built when first used, in the caller's frame library."""

    kind = "forecast"

    def __init__(
        self, problem: Problem, evidence: Evidence, outcome: Outcome, inputs: Sequence[Path | None] = ()
    ) -> None:
        self.problem, self.evidence, self.outcome, self.inputs = problem, evidence, outcome, inputs
        self.source, self.settings = problem.source, problem.settings
        self.names = tables.column_names(self.source, self.settings.levels)
        shown = ["forecast", *map(quantile_name, self.settings.levels), "cutoff", "model", "actual"]
        renamed = [name for name in shown if self.names[name] != name]
        self.notes = [
            *self.source.notes,
            *evidence.notes,
            *outcome.notes,
            *(note for own in outcome.fitted.values() if self.settings.models for note in own.model.choices(own.state)),
            *(f"Your data has a column {name!r}, so Foretell's own is {self.names[name]!r}." for name in renamed),
        ]
        self._unchecked = False

    @cached_property
    def frame(self) -> pl.DataFrame:
        """`table`, always in Polars."""
        return tables.forecast_table(self.problem, self.outcome.forecasts, self.names)

    @cached_property
    def table(self) -> Any:
        """The `by` columns, the time, `forecast` (the expected value) and the quantiles; by series, then time."""
        return self._handed_back(self.frame)

    @cached_property
    def leaderboard(self) -> Any:
        """Each model's errors in the backtest, and the ensemble's; best first."""
        return self._handed_back(self.evidence.leaderboard)

    @cached_property
    def backtest(self) -> Any:
        """Every held-out forecast beside what happened: a row per series, cutoff, time and model."""
        return self._handed_back(tables.backtest_table(self.problem, self.evidence.backtest, self.names))

    @cached_property
    def explanation(self) -> "Explanation":
        from foretell.forecasting.explaining.components import explain

        panel, mean = self.source.panel, self.outcome.forecasts.mean
        return explain(panel, mean, self.settings.models or (), threads=self.settings.threads)

    @cached_property
    def components(self) -> Any:
        """The trend, each season, holidays, each driver and what they leave unexplained. They add up to `forecast`."""
        return self._handed_back(tables.components_table(self.source, self.explanation.future))

    @cached_property
    def modes(self) -> Any:
        """A row per series: whether its components were found to be "additive" or "multiplicative"."""
        modes = pl.Series(tables.free_name("mode", self.source.by), self.explanation.modes)
        return self._handed_back(pl.DataFrame([*self.source.panel.keys, modes]))

    @property
    def models(self) -> dict[str, Fitted]:
        """The fitted members of the ensemble by leaderboard name, each with its `.model` and learned `.state`."""
        return dict(self.outcome.fitted)

    @cached_property
    def lagged_table(self) -> Any:
        """What autoregression was trained on: a row per series and time, with the target, its fit and its lags."""
        return self._handed_back(tables.lagged_table(self.problem, self._fitted()))

    def total(self, over: str | Sequence[str] = "time", by: str | Sequence[str] | None = None) -> Any:
        """Totals with their own quantiles: over "time", "series" or both. `by` names columns to keep apart."""
        from foretell.forecasting.totals.tables import total_table

        return self._handed_back(total_table(self.problem, self.evidence.backtest, self.outcome.forecasts, over, by))

    def update(
        self,
        new_rows: Any,
        future: Any = None,
        *,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool = False,
        **reading: Any,
    ) -> "ForecastResult":
        """A new forecast from the history with these rows added, by the same models, weights and calibration.

        Rows that hold drivers and no target column are a what-if, as in `predict`.
        `future` gives the drivers for the new horizon. `seed` is for anything that must be fitted again; by default, it
        is the first run's. `reading` takes sheet, encoding, separator and so on.
        """
        seed = self.settings.seed if seed is None else require_whole_number("seed", seed, least=0)
        settings = replace(self.settings, seed=seed, threads=usable_threads(threads), progress=progress)
        rows = self._read(new_rows, reading)
        if future is None and self._holds_only_drivers(rows):
            return self._continued(self.problem.with_future(rows, settings), [rows.path])
        ahead = None if future is None else self._read(future, reading | {"sheet": None})
        problem = self.problem.updated(append(self.problem.given, rows, ahead), settings)
        return self._continued(problem, [rows.path, None if ahead is None else ahead.path])

    def predict(
        self, future: Any, *, threads: int | None = None, progress: bool = False, **reading: Any
    ) -> "ForecastResult":
        """What if: the forecast for the same dates with other values of the drivers. Nothing is refitted."""
        ahead = self._read(future, reading)
        settings = replace(self.settings, threads=usable_threads(threads), progress=progress)
        return self._continued(self.problem.with_future(ahead, settings), [ahead.path])

    def _holds_only_drivers(self, rows: Table) -> bool:
        schema = self.problem.given.schema
        return bool(schema.drivers and schema.roles.targets) and set(schema.roles.targets).isdisjoint(
            rows.frame.columns
        )

    def _read(self, data: Any, reading: dict[str, Any]) -> Table:
        return read_table(data, ReadOptions(**reading, date_order=self.source.schema.date_order), self.source.by)

    def _continued(self, problem: Problem, inputs: list[Path | None]) -> "ForecastResult":
        keys, evidence = self.source.panel.keys, self.evidence
        fitted: dict[str, Fitted] | None = self._fitted()
        if problem.settings.horizon != self.settings.horizon:
            # Models are trained for a number of steps on the local clock, which a change of the clock alters.
            evidence, fitted = problem.learn(), None
            evidence.notes.append("A change of the clock entered or left the horizon, so the models were tried afresh.")
        elif not problem.source.panel.keys.equals(keys):
            evidence, fitted = problem.carry_over(evidence, keys), None
        return ForecastResult(problem, evidence, problem.apply(evidence.recipe, fitted), [*self.inputs, *inputs])

    def _fitted(self) -> dict[str, Fitted]:
        if self._unchecked:
            from foretell.forecasting.saving import check_states
            from foretell.saving.archive import damage_reported

            with damage_reported("The saved forecast"):
                check_states(self.problem, self.outcome.fitted)
            self._unchecked = False
        return self.outcome.fitted

    def _handed_back(self, frame: pl.DataFrame) -> Any:
        return to_library(frame, self.source.library)

    def main_table(self) -> pl.DataFrame:
        return self.frame

    def summary(self) -> Summary:
        from foretell.forecasting.reporting import sections

        return sections.summary(self)

    def sections(self) -> list[Section]:
        from foretell.forecasting.reporting import sections

        return sections.sections(self)

    def main_chart(self) -> Chart:
        from foretell.forecasting.reporting import sections

        return sections.main_chart(self)

    def to_saved(self) -> dict[str, Any]:
        from foretell.forecasting.saving import to_saved

        return to_saved(self.problem, self.evidence, self.outcome)

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        from foretell.forecasting.saving import from_saved

        result = cls(*from_saved(saved))
        result._unchecked = True
        return result
