"""What `forecast` returns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import numpy as np
import polars as pl

from foretell.errors import checks_keywords, require_whole_number
from foretell.evaluation.outcomes import LONE
from foretell.forecasting import pipeline, tables, tracking
from foretell.forecasting.ensemble import Member
from foretell.forecasting.report.outlook import Heading
from foretell.kernels.threads import usable_threads
from foretell.notes import forecasting as wording
from foretell.quantiles import quantile_name
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Result
from foretell.series.arrivals import with_arrivals
from foretell.series.dataset import require_horizon
from foretell.series.updating import append, with_future
from foretell.table.frames import to_library
from foretell.table.names import free_name
from foretell.table.reading import ReadKeywords, ReadOptions, Table, read_table, takes_read_keywords
from foretell.table.writing import Sheet

if TYPE_CHECKING:
    from foretell.evaluation.reading import OwnForecast
    from foretell.evaluation.result import Evaluation
    from foretell.forecasting.explaining import Explanation
    from foretell.forecasting.report.sections import ForecastReport

_MOST_SAVED_PARTS = 25_000  # series times steps


class ForecastResult(Result):
    """A forecast and the evidence for it. Its tables are built when first used, in the caller's frame library."""

    kind = "forecast"

    def __init__(self, forecast: pipeline.Forecast, inputs: Sequence[Any] = (), saved: tuple[Any, ...] = ()) -> None:
        """`saved` is what a file held of the report's heading and of the explanation."""
        self._forecast, self.inputs, self._saved, self._unchecked = forecast, inputs, saved[1:], bool(saved)
        self._heading: Heading = saved[0] if saved else Heading()
        names = tables.column_names(forecast.dataset, forecast.options.levels)
        shown = ["forecast", *map(quantile_name, forecast.options.levels), "cutoff", "model", "actual"]
        renamed = [wording.our_column_renamed(name, names[name]) for name in shown if names[name] != name]
        self.notes = [*forecast.dataset.notes, *forecast.backtest.notes, *forecast.notes, *renamed]

    @cached_property
    def table(self) -> Any:
        """The `by` columns, the time, `forecast` (the expected value) and the quantiles; by series, then time."""
        return self._for_caller(self._frame)

    @cached_property
    def leaderboard(self) -> Any:
        """Each model's errors in the backtest, and the ensemble's; best first."""
        return self._for_caller(self._forecast.backtest.leaderboard)

    @cached_property
    def backtest(self) -> Any:
        """Every held-out forecast beside what happened: a row per series, cutoff, time and model."""
        return self._for_caller(tables.backtest_table(self._forecast))

    @cached_property
    def series(self) -> Any:
        """A row per series: its `status`, its errors in the backtest, and the codes of its `warnings`."""
        return self._for_caller(tables.series_table(self._forecast))

    @cached_property
    def explanation(self) -> "Explanation":
        """The parts of each series, and its effects in words."""
        from foretell.forecasting.explaining import Explanation

        return Explanation(self._checked(), *self._saved)

    @cached_property
    def components(self) -> Any:
        """The trend, each season, holidays, each driver and what they leave unexplained. They add up to `forecast`."""
        return self._for_caller(tables.components_table(self._forecast, self.explanation.parts.future))

    @cached_property
    def fitted(self) -> Any:
        """The history, with `fitted` and its parts. The fit has seen these values: `backtest` has held-out ones."""
        return self._for_caller(tables.fitted_table(self._forecast.dataset, *self.explanation._history()))

    @cached_property
    def modes(self) -> Any:
        """A row per series: whether its components were found to be "additive" or "multiplicative"."""
        keys = self._forecast.dataset.panel.keys
        return self._for_caller(
            pl.DataFrame(
                [
                    *keys,
                    pl.Series(
                        free_name("mode", keys.columns),
                        np.where(self.explanation.parts.multiplicative, "multiplicative", "additive"),
                    ),
                ]
            )
        )

    @property
    def models(self) -> dict[str, Member]:
        """The fitted members of the ensemble by leaderboard name, each with its `.model` and learned `.state`."""
        return dict(self._forecast.ensemble.members)

    @cached_property
    def lagged_table(self) -> Any:
        """What autoregression was trained on: a row per series and time, with the target, its fit and its lags."""
        forecast = self._checked()
        if forecast.ensemble.retired:
            forecast = pipeline.run(forecast.given, forecast.options)
        return self._for_caller(tables.lagged_table(forecast))

    @checks_keywords
    def total(
        self,
        over: str | Sequence[str] = "time",
        by: str | Sequence[str] | None = None,
        *,
        per: str | None = None,
        year_start: int = 1,
        to_date: bool = False,
        steps: int | None = None,
        quantiles: Sequence[float] | float | None = None,
        above: Any = None,
    ) -> Any:
        """Totals with their own quantiles.

        Args:
            over: "time", "series" or both.
            by: Columns whose groups of series are kept apart.
            per: "week", "month", "quarter" or "year": a row per period. `complete` is false for a part of one.
            year_start: The month in which the fiscal year starts.
            to_date: Add the actual values of the period under way.
            steps: Only the first so many steps, such as a lead time.
            quantiles: Other levels than the table's, such as a service level.
            above: A number, or a table such as a budget. Adds `chance_above`.
        """
        from foretell.forecasting.totals.tables import total_table

        plan = {"per": per, "year_start": year_start, "to_date": to_date, "steps": steps, "quantiles": quantiles}
        return self._for_caller(total_table(self._forecast, over, by, above=above, **cast(Any, plan)))

    @checks_keywords
    def paths(self, count: int = 1000, *, seed: int | None = None) -> Any:
        """Joint draws of the future that agree with `table`: the `by` columns, the time, `path` and the target.

        Args:
            count: How many paths to draw. One path's rows, over all series and times, are one way that things may go.
            seed: For other draws. By default, the forecast's.
        """
        from foretell.forecasting.totals.tables import paths_table

        seed = self._forecast.options.seed if seed is None else require_whole_number("seed", seed, least=0)
        return self._for_caller(paths_table(self._forecast, count, seed))

    @takes_read_keywords
    def update(
        self,
        new_rows: Any,
        future: Any = None,
        *,
        horizon: int | None = None,
        attributes: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> "ForecastResult":
        """A new forecast from the history with these rows added, by the same models, weights and calibration.

        Args:
            new_rows: A path or a table. Rows that hold drivers and no target column are a what-if, as in `predict`.
            future: The drivers for the new horizon.
            horizon: How many steps to forecast. With another than before, the models are tried afresh.
            attributes: Facts about further series, or corrections to the earlier ones.
            seed: For anything that must be fitted again. By default, the first run's.
            threads: How many cores to use. By default, all.
            progress: Show a progress bar on standard error.
            **reading
        """
        earlier, read = self._checked(), ReadOptions(**reading)
        seed = earlier.options.seed if seed is None else seed
        options = replace(earlier.options, seed=seed, threads=usable_threads(threads), progress=progress)
        rows, schema = self._read(new_rows, read), earlier.given.schema
        targets = set(schema.roles.targets)
        what_if = future is None and bool(schema.drivers and targets) and targets.isdisjoint(rows.frame.columns)
        ahead = None if future is None else self._read(future, replace(read, sheet=None, table=None))
        given = earlier.given if horizon is None else replace(earlier.given, horizon=require_horizon(horizon))
        given = with_future(given, rows) if what_if else append(given, rows, ahead)
        facts = None if attributes is None else self._read(attributes, replace(read, sheet=None, table=None))
        given = given if what_if else with_arrivals(given, ahead, facts)
        inputs = [*self.inputs, *(table.path for table in (rows, ahead, facts) if table is not None)]
        forecast = pipeline.resume(earlier, given, options, same_history=what_if)
        return ForecastResult(tracking.with_record(forecast, earlier), inputs)

    @takes_read_keywords
    def predict(
        self,
        future: Any,
        *,
        threads: int | None = None,
        progress: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> "ForecastResult":
        """What if: the forecast for the same dates with other values of the drivers. Nothing is refitted.

        Args:
            future: A path or a table of the drivers, with the `by` and time columns.
            threads: How many cores to use. By default, all.
            progress: Show a progress bar on standard error.
            **reading
        """
        earlier = self._checked()
        ahead = self._read(future, ReadOptions(**reading))
        options = replace(earlier.options, threads=usable_threads(threads), progress=progress)
        forecast = pipeline.resume(earlier, with_future(earlier.given, ahead), options, same_history=True)
        return ForecastResult(tracking.with_record(forecast, earlier), [*self.inputs, ahead.path])

    @takes_read_keywords
    def evaluate(self, actuals: Any, **reading: Unpack[ReadKeywords]) -> "Evaluation":
        """Score this forecast against what happened.

        Args:
            actuals: A path or a table of later rows, as for `update`. Drivers are not needed.
            **reading
        """
        from foretell.evaluation.reading import compare

        return compare({LONE: self._for_evaluating()}, actuals, ReadOptions(**reading))

    @cached_property
    def track_record(self) -> "Evaluation":
        """How all the forecasts that `update` replaced have done, by the rows that have come in since."""
        from foretell.evaluation.result import Evaluation

        outcomes, leaning = tracking.past_outcomes(self._forecast), [n for n in self.notes if n.code == "lasting_bias"]
        return Evaluation(outcomes, leaning, self._forecast.given.library, "Track record", self.inputs)

    def _for_evaluating(self) -> "OwnForecast":
        from foretell.evaluation.reading import OwnForecast

        return OwnForecast(tracking.issued(self._forecast), self._forecast.given, self.inputs)

    def main_table(self) -> pl.DataFrame:
        return self._frame

    def summary(self) -> Summary:
        return self._report().summary()

    def sections(self) -> list[Section]:
        return self._report().sections()

    def main_chart(self) -> Chart:
        return self._report().main_chart()

    @checks_keywords
    def plot(self, series: Any = None, actuals: Any = None) -> Any:
        """A series' history and forecast, as a Plotly figure.

        Args:
            series: Its name in the report, or its `by` values: one, a tuple or a dict. By default, the largest.
            actuals: A path or a table of later rows, as for `evaluate`, to draw over the forecast.
        """
        from foretell.evaluation.reading import later_actuals
        from foretell.report.charts import to_plotly

        later = None if actuals is None else later_actuals(self._forecast.given, self._read(actuals, ReadOptions()), [])
        return to_plotly(self._report().main_chart(series, later))

    def sheets(self) -> list[Sheet]:
        from foretell.forecasting.report.workbook import planner_sheets

        return planner_sheets(self._report(), self._frame, self.notes)

    def downloads(self) -> list[str]:
        models = [*(self._forecast.options.models or ()), *(member.model for member in self.models.values())]
        return [name for model in models for name in model.downloads()]

    def to_saved(self) -> dict[str, Any]:
        from foretell.forecasting.schema import FORECAST

        # Splitting a larger panel takes far longer than saving it, so that waits until it is asked for.
        parts = self.explanation.parts if self._forecast.distribution.mean.size <= _MOST_SAVED_PARTS else None
        return FORECAST.pack((self._forecast, self._report().outlook.heading, self._report().account, parts))

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        from foretell.forecasting.schema import FORECAST

        forecast, *explanation = FORECAST.unpack(saved)
        return cls(forecast, saved=tuple(explanation))

    @cached_property
    def _frame(self) -> pl.DataFrame:
        return tables.forecast_table(self._forecast)

    def _for_caller(self, frame: pl.DataFrame) -> Any:
        return to_library(self._forecast.given.as_written(frame), self._forecast.given.library)

    def _report(self) -> "ForecastReport":
        from foretell.forecasting.report.sections import ForecastReport

        name = self._forecast.given.name if any(self.inputs) else ""
        return ForecastReport(self._forecast, self.main_table, lambda: self.explanation, name, self._heading)

    def _read(self, data: Any, reading: ReadOptions) -> Table:
        given = self._forecast.given
        return read_table(data, reading.after(given.schema.precedent), given.by)

    def _checked(self) -> pipeline.Forecast:
        """A loaded file's states are checked before their first use, since reading its tables needs no kernel."""
        if self._unchecked:
            from foretell.forecasting.schema import check_states

            check_states(self._forecast)
            self._unchecked = False
        return self._forecast
