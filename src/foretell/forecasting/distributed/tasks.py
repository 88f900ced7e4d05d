"""What the workers do: learn from the sample, and forecast, write or score a partition."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Integers
from foretell.errors import InputError, option, options_as_flags
from foretell.evaluation.outcomes import LONE, Outcomes
from foretell.evaluation.reading import later_actuals, left_out
from foretell.forecasting import pipeline, tables, tracking
from foretell.forecasting.distributed.partitions import read_rounds
from foretell.forecasting.ensemble import Ensemble
from foretell.forecasting.judging.judgement import earliest_living_end
from foretell.forecasting.learning.backtest import Backtest
from foretell.forecasting.learning.cutoffs import choose_series, sample_series
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.pipeline import Forecast
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.arrivals import present_step
from foretell.series.dataset import Dataset
from foretell.series.keys import find_series, tidy_keys
from foretell.series.panel import Panel
from foretell.series.updating import like
from foretell.table.frames import to_library
from foretell.table.reading import Table
from foretell.table.writing import write_table


@dataclass(frozen=True, eq=False)
class Learned:
    """What a worker needs of the sample's forecast."""

    options: ForecastOptions
    example: Dataset  # one series, which carries how the sample was read and where it ends
    ensemble: Ensemble
    backtest: Backtest  # without its forecasts
    ends: Integers  # the last position of each of the sample's series
    now: int | None  # after an update, the step that the series have reached, unless each keeps its own time

    @classmethod
    def of(cls, sample: Forecast) -> Self:
        ends = sample.given.panel.last
        example, backtest = sample.given.take(ends.argmax(axis=0, keepdims=True)), sample.backtest
        backtest = replace(backtest, cutoffs=backtest.cutoffs[:0], series=backtest.series[:0], forecasts={})
        now = present_step(sample.given.observed, sample.given.horizon)
        shared = bool(sample.replaced) and np.mean(ends >= now) >= 0.5
        return cls(sample.options, example, sample.ensemble.for_other_series(), backtest, ends, now if shared else None)

    def forecast(self, rounds: list[Any], future: Any) -> Forecast | None:
        """None for a partition that is empty, or holds only series without a value, which one machine leaves out."""
        options, target = self.options, self.example.target
        # A table with dates as columns has no target column.
        if not any(rows[target].notna().any() if target in rows.columns else len(rows) for rows in rounds):
            return None
        table = read_rounds(options, rounds, self.example.schema.roles.time)
        # A share of the future is empty where all its series have stopped or ended.
        ahead = options.read_beside(future) if isinstance(future, Table | None) or len(future) else None
        given = like(self.example, table, ahead, beside=True)
        return _PartitionForecast(
            **vars(pipeline.run(given, options, (self.ensemble, self.backtest), partition=True)), learned=self
        )

    @property
    def earliest_end(self) -> int:
        """Of a series that has not ended. The sample says, since a partition's own series may be few and unusual."""
        return earliest_living_end(self.ends, self.example.panel.calendar)

    def ended(self, panel: Panel) -> Flags:
        return panel.last < self.earliest_end


@dataclass(frozen=True, eq=False, kw_only=True)
class _PartitionForecast(Forecast):
    learned: Learned

    def current(self, steps: Integers) -> Flags:
        panel, now = self.dataset.panel, self.learned.now
        if now is None:
            return np.ones(steps.size, dtype=bool)
        return ((panel.last[:, None] + steps >= now) & ~self.learned.ended(panel)[:, None]).ravel()


def learn(options: ForecastOptions, rounds: list[Any], future: Any, name: str, flags: bool) -> tuple[Forecast, bool]:
    """The sample's forecast, and whether it is of every series."""
    with options_as_flags(flags):
        given = replace(options.read_dataset(read_rounds(options, rounds), options.read_beside(future)), name=name)
        if given.by != options.by:
            raise InputError(f"A cluster forecasts one column at a time. Name it with {option('target')}.")
        sample, whole = _tested(given, rounds, options)
        return pipeline.run(sample, options), whole


def resume(
    options: ForecastOptions, rounds: list[Any], future: Any, earlier: Forecast, alone: bool, flags: bool
) -> tuple[Forecast, bool] | None:
    """As `learn`, by what is known already. None if the rows only carry the earlier ones on.

    Rows that hold few of the earlier series do that too, unless they must stand `alone`.
    """
    with options_as_flags(flags):
        table = read_rounds(options, rounds, earlier.given.schema.roles.time)
        given = replace(like(earlier.given, table, options.read_beside(future)), name=earlier.given.name)
        old, numbers = earlier.given.observed, find_series(given.keys, earlier.given.keys)
        retold = (numbers >= 0) & (given.observed.first[numbers] <= (old.first + old.last) / 2)
        if len(rounds) == 1 and 2 * retold.sum() < ((numbers >= 0).sum() if alone else len(numbers)):
            return None
        sample, whole = _tested(given, rounds, options)
        # Workers fit each series afresh, and so the sample must.
        return pipeline.resume(replace(earlier, ensemble=earlier.ensemble.for_other_series()), sample, options), whole


def _tested(given: Dataset, rounds: list[pl.DataFrame], options: ForecastOptions) -> tuple[Dataset, bool]:
    chosen = choose_series(given.panel, given.grid_horizon, options.seed)
    keys = pl.concat(tidy_keys(rows[options.by]).cast(pl.String) for rows in rounds).unique()
    # The sample is all there is if it would have had room for more.
    roomy = len(sample_series(pl.concat([keys, keys.head(1)]), options.seed)) > len(keys)
    # The future also names the series outside the sample, so `Partitioned.only_in_future` tells which have no history.
    notes = [note for note in given.notes if note.code != "series_only_in_future"]
    return replace(given.take(chosen), notes=notes), roomy and len(chosen) == len(given.panel)


def _table(forecast: Forecast) -> pl.DataFrame:
    return tables.forecast_table(forecast).filter(forecast.current(forecast.dataset.future()[1]))


def table_part(learned: Learned, rounds: list[Any], future: Any, empty: Any) -> Any:
    forecast = learned.forecast(rounds, future)
    return to_library(_table(forecast), "pandas") if forecast else empty


def write_part(learned: Learned, rounds: list[Any], future: Any, path: str) -> tuple[int, list[Note]]:
    """A partition has one file name, so a task that is run again replaces its rows instead of repeating them."""
    if not (forecast := learned.forecast(rounds, future)):
        return 0, []
    write_table(_table(forecast), path)
    panel, notes = forecast.dataset.panel, [note for note in forecast.notes if note.code != "series_ended"]
    if (ended := np.flatnonzero(learned.ended(panel))).size:
        named = [" / ".join(map(str, key)) for key in panel.keys[ended[:3]].rows()]
        notes.append(wording.series_ended(named, len(ended), panel.calendar.label(panel.last[ended[0]])))
    return len(panel), notes


def score_part(learned: Learned, rounds: list[Any], future: Any, actuals: Any) -> tuple[Outcomes, list[Note]] | None:
    if not len(actuals) or not (forecast := learned.forecast(rounds, future)):
        return None
    given, notes = forecast.given, list[Note]()
    panel = later_actuals(given, learned.options.read(actuals), notes)
    outcomes = Outcomes.of({LONE: [tracking.issued(forecast)]}, panel, given.schema.timeline, given.time)
    return (outcomes, notes + left_out(outcomes, outcomes, panel)) if len(outcomes.rows[LONE]) else None
