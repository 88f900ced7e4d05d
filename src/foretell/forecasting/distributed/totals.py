"""Totals on a cluster. A path has the same random weights in every partition, so their draws add up."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError
from foretell.forecasting import tables
from foretell.forecasting.distributed.partitions import Partitioned
from foretell.forecasting.distributed.tasks import Learned
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.totals.hierarchy import group_numbers
from foretell.forecasting.totals.paths import SamplePaths, Sharing
from foretell.forecasting.totals.tables import TotalPlan, plan_totals, read_limits
from foretell.locations import is_location
from foretell.quantiles import quantile_name
from foretell.table.reading import ReadOptions, read_table

_PATHS = 1000
# How many forecasts a total adds, and from how many partitions with series that go on.
_CELLS, _PARTS = "foretell:cells", "foretell:parts"
_BEGUN = "foretell:begun"  # how many series have their first forecast in a total
_Sums: TypeAlias = tuple[pl.DataFrame, Floats]  # rows as `total_table` gives them, and their draws [rows, paths]


def cluster_totals(data: Partitioned, sample: Forecast, asked: dict[str, Any]) -> pl.DataFrame:
    from dask import delayed

    dataset, above = sample.dataset, asked.pop("above", None)
    plan = plan_totals(sample, **asked)  # a bad argument is named before any worker starts
    if is_location(above):  # the file may be on the driver alone
        reading = ReadOptions().after(dataset.schema.precedent)
        above = read_table(above, reading, [*dataset.by, plan.names["period"]]).frame
    sharing = SamplePaths(sample, plan.steps, sample.options.seed).sharing

    sent = data.constant(_Adder(Learned.of(sample), asked, plan, sharing, above))
    parts = [delayed(_Adder.part)(sent, *part, number) for number, part in enumerate(data.partitions())]
    parts = [data.merged(_merged, parts, sent)] if plan.over_series else parts
    found = pl.concat(
        each for each in data.compute([delayed(_Adder.finished)(sent, part) for part in parts]) if len(each)
    )
    if above is not None and not found[plan.names["above"]].count():
        read_limits(above, found, dataset, plan.groups, plan.periods, plan.names)  # says why no row of it fits
    return found.sort(plan.labels) if plan.labels else found


@dataclass(frozen=True, eq=False)
class _Adder:
    learned: Learned
    asked: dict[str, Any]  # of `plan_totals`
    plan: TotalPlan  # the sample's, for its columns
    sharing: Sharing
    above: Any

    def part(self, rounds: list[Any], future: Any, number: int) -> _Sums | None:
        if not (forecast := self.learned.forecast(rounds, future)):
            return None
        among = self.learned.ended(forecast.given.panel), self.learned.earliest_end
        if not len((own := plan_totals(forecast, **self.asked, among=among)).frame):
            return None
        draws, added = np.zeros((len(own.frame), _PATHS), np.float32), own.cells[own.cells >= 0]
        paths = SamplePaths(forecast, own.steps, forecast.options.seed, self.sharing, number)
        for numbers, sums in paths.sums(own.cells, _PATHS) if len(added) else ():
            draws[numbers] = sums
        quantiles = np.nan_to_num(own.exact) + own.so_far[:, None]
        series = np.flatnonzero(own.cells >= 0) // own.steps.shape[1]
        columns = [
            *tables.value_columns(own.mean + own.so_far, quantiles, own.levels, own.names),
            pl.Series(_CELLS, np.bincount(added, minlength=len(draws))),
            pl.Series(_BEGUN, np.bincount(added[np.unique(series, return_index=True)[1]], minlength=len(draws))),
            pl.Series(_PARTS, own.going_on.astype(np.int64)),
        ]
        return own.frame.drop(own.names["series_counted"], strict=False).hstack(columns), draws

    def finished(self, sums: _Sums | None) -> pl.DataFrame:
        if sums is None:
            return pl.DataFrame()
        (totals, draws), plan, names, dataset = sums, self.plan, self.plan.names, self.learned.example
        if plan.periods and plan.over_series:
            # No partition knew the period under way. It is the first that any series is forecast for.
            periods = plan.periods.of(totals[names["first"]])
            kept = periods >= periods[totals[_CELLS].to_numpy() > 0].min()
            totals, draws = totals.filter(kept), draws[kept]
        so_far = totals[names["actual"]].to_numpy() if names["actual"] in totals.columns else np.zeros(len(totals))
        drawn = np.quantile(draws, plan.levels, axis=1, method="inverted_cdf") + so_far
        # A total of one forecast has that one's own quantiles.
        totals = totals.with_columns(
            pl.when(pl.col(_CELLS) > 1).then(pl.Series(values)).otherwise(name).alias(name)
            for name, values in zip((names[quantile_name(level)] for level in plan.levels), drawn, strict=True)
        )
        if plan.periods:
            parts = pl.col(_PARTS).max().over(plan.groups) if plan.groups else pl.col(_PARTS).max()
            totals = totals.with_columns(pl.col(names["complete"]) & (pl.col(_PARTS) == parts))
        elif dataset.time in plan.labels:
            members = pl.col(_BEGUN).sum().over(plan.groups) if plan.groups else pl.col(_BEGUN).sum()
            if len(totals.filter(pl.col(_CELLS) < members)):
                totals.insert_column(len(plan.labels), totals[_CELLS].alias(names["series_counted"]))
        totals = totals.drop(_CELLS, _PARTS, _BEGUN)
        if self.above is None:
            return totals
        limits = np.full(len(totals), np.nan)
        with suppress(InputError):  # a budget may be for other partitions' series
            limits = read_limits(self.above, totals, dataset, plan.groups, plan.periods, names)
        chance = np.where(np.isnan(limits), np.nan, (draws > (limits - so_far)[:, None]).mean(axis=1))
        answers = {names["above"]: limits, names["chance_above"]: chance}
        return totals.hstack(pl.DataFrame(answers, nan_to_null=True))


def _merged(parts: list[_Sums | None], adder: _Adder) -> _Sums | None:
    if not (present := [part for part in parts if part and len(part[0])]):
        return None
    totals, names = pl.concat([totals for totals, _ in present], how="diagonal_relaxed"), adder.plan.names
    numbers = group_numbers(totals, adder.plan.labels)
    draws = np.zeros((numbers.max() + 1, _PATHS))
    np.add.at(draws, numbers, np.concatenate([draws for _, draws in present]))
    rules = dict.fromkeys(adder.plan.labels, pl.Expr.first) | {names["first"]: pl.Expr.min, names["last"]: pl.Expr.max}
    rules |= {names["complete"]: pl.Expr.all}
    combined = (rules.get(name, pl.Expr.sum)(pl.col(name)) for name in totals.columns)
    return totals.group_by(pl.Series("", numbers)).agg(combined).sort("").drop(""), draws
