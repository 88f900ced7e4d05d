"""Totals on a cluster. A path has the same random weights in every partition, so their draws add up."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError
from foretell.forecasting import tables
from foretell.forecasting.distributed.partitions import Partitioned
from foretell.forecasting.distributed.tasks import Learned
from foretell.forecasting.judging.judgement import ended_long_ago
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.totals.hierarchy import group_numbers
from foretell.forecasting.totals.paths import SamplePaths
from foretell.forecasting.totals.periods import PlanPeriods
from foretell.forecasting.totals.tables import _limits, _read_arguments, _so_far, total_table
from foretell.locations import is_location
from foretell.quantiles import quantile_name, read_levels
from foretell.series.keys import find_series
from foretell.table.names import free_name
from foretell.table.reading import ReadOptions, read_table

_PATHS = 1000
_CELLS, _PARTS = "foretell:cells", "foretell:parts"  # how many forecasts a total adds, and from how many partitions
_Sums: TypeAlias = tuple[pl.DataFrame, Floats]  # rows as `total_table` gives them, and their draws [rows, paths]


class _PartitionPaths(SamplePaths):
    """They move together as the sample's do."""

    def __init__(self, forecast: Forecast, steps: Integers, sharing: tuple[float, Floats], number: int) -> None:
        super().__init__(forecast, steps, forecast.options.seed)
        (self._across_steps, self._common), self._number = sharing, number

    def _draw(self, *arguments: Any) -> None:
        # The weights have been drawn. What is left to chance from here on must differ between partitions.
        self._seed = self._forecast.options.seed + 1 + self._number
        super()._draw(*arguments)


def cluster_totals(data: Partitioned, sample: Forecast, over: Any, by: Any, plan: dict[str, Any]) -> pl.DataFrame:
    from dask import delayed

    dataset, above = sample.dataset, plan.pop("above", None)
    total_table(sample, over, by, **plan)  # a bad argument is named before any worker starts
    over_time, over_series, kept = _read_arguments(over, by, dataset.panel.keys)
    levels = sample.options.levels if plan.get("quantiles") is None else read_levels(plan["quantiles"])
    names = tables.column_names(dataset, levels)
    names |= {
        name: free_name(name, [*dataset.by, dataset.time]) for name in ("period", "complete", "above", "chance_above")
    }
    periods = PlanPeriods(dataset.panel.calendar, plan["per"], plan.get("year_start", 1)) if plan.get("per") else None
    groups = kept if over_series else tuple(dataset.by)
    labels = (*groups, names["period"]) if periods else groups if over_time else (*groups, dataset.time)
    if is_location(above):  # the file may be on the driver alone
        above = read_table(above, ReadOptions().after(dataset.schema.precedent), [*dataset.by, names["period"]]).frame
    paths = SamplePaths(sample, dataset.future()[1], sample.options.seed)
    sharing, asked = (paths._across_steps, paths._common), plan | {"over": over, "by": by}
    adder = _Adder(Learned.of(sample), asked, over_series, groups, labels, periods, levels, names, sharing, above)

    sent = data.constant(adder)
    parts = [delayed(_Adder.part)(sent, *part, number) for number, part in enumerate(data.partitions())]
    parts = [data.merged(_merged, parts, sent)] if over_series else parts
    found = pl.concat(
        each for each in data.compute([delayed(_Adder.finished)(sent, part) for part in parts]) if len(each)
    )
    if above is not None and not found[names["above"]].count():
        _limits(above, found, dataset, groups, periods, names)  # says why no row of it fits
    return found.sort(labels) if labels else found


@dataclass(frozen=True, eq=False)
class _Adder:
    learned: Learned
    asked: dict[str, Any]  # of `total_table`, less `above`
    over_series: bool
    groups: tuple[str, ...]
    labels: tuple[str, ...]  # the columns that tell totals apart
    periods: PlanPeriods | None
    levels: tuple[float, ...]
    names: dict[str, str]
    sharing: tuple[float, Floats]
    above: Any

    @property
    def amounts(self) -> list[str]:
        return [self.names[name] for name in ("actual", "forecast", *map(quantile_name, self.levels))]

    def part(self, rounds: list[Any], future: Any, number: int) -> _Sums | None:
        if not (forecast := self.learned.forecast(rounds, future)):
            return None
        ended = self.learned.ended(forecast.given.panel) & self.over_series
        living = None if ended.all() else self._ahead(_some(forecast, np.flatnonzero(~ended)), number)
        if not (ended.any() and self.asked.get("to_date")):
            return living
        return _merged([living, self._before_ending(_some(forecast, np.flatnonzero(ended)))], self)

    def _ahead(self, forecast: Forecast, number: int) -> _Sums | None:
        rows, grid = forecast.dataset.future()
        summed = ~(ended_long_ago(forecast.given.panel) & self.over_series)
        added = (summed[:, None] & (np.arange(grid.shape[1]) < (self.asked.get("steps") or np.inf))).ravel()
        added &= forecast.current(grid) | bool(self.asked.get("to_date"))
        if not added.any():
            return None
        totals = total_table(forecast, **self.asked)
        own = find_series(totals[list(self.labels)], self._with_periods(rows)) if self.labels else 0
        cells, draws = np.where(added, own, -1), np.zeros((len(totals), _PATHS), np.float32)
        for numbers, sums in _PartitionPaths(forecast, grid, self.sharing, number).sums(cells, _PATHS):
            draws[numbers] = sums
        counts = pl.Series(_CELLS, np.bincount(cells[added], minlength=len(totals)))
        totals = totals.drop(self.names["series_counted"], strict=False)
        return totals.with_columns(counts, pl.lit(1).alias(_PARTS)), draws

    def _before_ending(self, forecast: Forecast) -> _Sums:
        """What series that have ended took in the period under way."""
        assert self.periods is not None
        dataset, names = forecast.dataset, self.names
        series, positions, values = _so_far(forecast, self.periods, None)
        times, now = dataset.times(series, positions), np.median(self.learned.ends, keepdims=True).astype(np.int64)
        rows = self._with_periods(pl.DataFrame([*tables.key_columns(dataset.panel.keys, series), times]))
        columns = {names["first"]: times, names["last"]: times, names["complete"]: np.isfinite(values)}
        columns |= dict.fromkeys(self.amounts, np.nan_to_num(values)) | dict.fromkeys([_CELLS, _PARTS], 0 * series)
        rows = rows.select(self.labels).hstack(pl.DataFrame(columns))
        rows = rows.filter(self.periods.of(times) >= self.periods.of(dataset.panel.calendar.times(now + 1)))
        return rows, np.zeros((len(rows), _PATHS), np.float32)

    def _with_periods(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.periods:
            return rows
        labels = self.periods.labels(self.periods.of(rows[self.learned.example.time]))
        return rows.with_columns(labels.alias(self.names["period"]))

    def finished(self, sums: _Sums | None) -> pl.DataFrame:
        if sums is None:
            return pl.DataFrame()
        (totals, draws), names, dataset = sums, self.names, self.learned.example
        so_far = totals[names["actual"]].to_numpy() if names["actual"] in totals.columns else np.zeros(len(totals))
        drawn = np.quantile(draws, self.levels, axis=1, method="inverted_cdf") + so_far
        # A total of one forecast has that one's own quantiles.
        totals = totals.with_columns(
            pl.when(pl.col(_CELLS) > 1).then(pl.Series(values)).otherwise(name).alias(name)
            for name, values in zip(self.amounts[2:], drawn, strict=True)
        )
        if self.periods:
            parts = pl.col(_PARTS).max().over(self.groups) if self.groups else pl.col(_PARTS).max()
            totals = totals.with_columns(pl.col(names["complete"]) & (pl.col(_PARTS) == parts))
        elif dataset.time in self.labels:
            count = totals.n_unique(self.groups) if self.groups else 1
            if len(totals) > count * (self.asked.get("steps") or dataset.horizon):
                totals.insert_column(len(self.labels), totals[_CELLS].alias(names["series_counted"]))
        totals = totals.drop(_CELLS, _PARTS)
        if self.above is None:
            return totals
        limits = np.full(len(totals), np.nan)
        with suppress(InputError):  # a budget may be for other partitions' series
            limits = _limits(self.above, totals, dataset, self.groups, self.periods, names)
        chance = np.where(np.isnan(limits), np.nan, (draws > (limits - so_far)[:, None]).mean(axis=1))
        answers = {names["above"]: limits, names["chance_above"]: chance}
        return totals.hstack(pl.DataFrame(answers, nan_to_null=True))


def _some(forecast: Forecast, chosen: Integers) -> Forecast:
    dataset = replace(forecast.dataset, panel=forecast.dataset.panel.take(chosen))
    given, distribution = forecast.given.take(chosen), forecast.distribution.take(chosen)
    return replace(forecast, given=given, dataset=dataset, distribution=distribution)


def _merged(parts: list[_Sums | None], adder: _Adder) -> _Sums | None:
    if not (present := [part for part in parts if part and len(part[0])]):
        return None
    totals, names = pl.concat([totals for totals, _ in present], how="diagonal_relaxed"), adder.names
    numbers = group_numbers(totals, adder.labels)
    draws = np.zeros((numbers.max() + 1, _PATHS))
    np.add.at(draws, numbers, np.concatenate([draws for _, draws in present]))
    rules = dict.fromkeys(adder.labels, pl.Expr.first) | {names["first"]: pl.Expr.min, names["last"]: pl.Expr.max}
    rules |= {names["complete"]: pl.Expr.all}
    combined = (rules.get(name, pl.Expr.sum)(pl.col(name)) for name in totals.columns)
    return totals.group_by(pl.Series("", numbers)).agg(combined).sort("").drop(""), draws
