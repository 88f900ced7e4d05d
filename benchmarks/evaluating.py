"""Scoring a table of forecasts against the actual values, beside a Polars join and group-by."""

from collections.abc import Iterator
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from harness import Comparison, main, timed

import foretell as ft


def tables(count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ten months of so many series."""
    months = pl.date_range(date(2024, 1, 1), date(2024, 10, 1), "1mo", eager=True).to_frame("month")
    rows = pl.DataFrame({"item": [f"item {number}" for number in range(count)]}).join(months, how="cross")
    sales, noise = np.random.default_rng(0).gamma(20, 5, (2, len(rows)))
    forecasts = rows.with_columns(forecast=(sales + noise) / 2, p10=noise - 20, p90=noise + 20)
    return forecasts, rows.with_columns(sales=sales)


def ours(forecasts: pl.DataFrame, actuals: pl.DataFrame) -> float:
    found = ft.evaluate(forecasts, actuals)
    return found.scores["wape"].item() if len(found.by_series) else np.nan


def by_hand(forecasts: pl.DataFrame, actuals: pl.DataFrame) -> float:
    miss = (pl.col("forecast") - pl.col("sales")).abs().sum()
    sums = forecasts.join(actuals, on=["item", "month"]).group_by("item").agg(pl.col("sales").abs().sum(), miss=miss)
    return sums.select(pl.sum("miss") / pl.sum("sales")).item()


def compare(quick: bool) -> Iterator[Comparison]:
    ordered = tables(10_000 if quick else 100_000)
    shuffled = [table.sample(fraction=1, shuffle=True, seed=seed) for seed, table in enumerate(ordered)]
    for order, given in (("in order", ordered), ("shuffled", shuffled)):
        (seconds, wape), (theirs, expected) = (timed(partial(work, *given), 3, True) for work in (ours, by_hand))
        case = f"evaluate, {len(given[0]):,} rows {order}"
        yield Comparison(case, seconds, "Polars join and group-by", theirs, "WAPE", wape, expected)


if __name__ == "__main__":
    main(compare)
