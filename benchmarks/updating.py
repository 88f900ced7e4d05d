"""Updating a forecast with one new row per series, beside forecasting afresh; and saving and loading it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from harness import Comparison, main, timed
from monthly import HORIZON, LENGTH, generated

import foretell as ft


def compare(quick: bool) -> Iterator[Comparison]:
    for count in (1000,) if quick else (1000, 10_000):
        yield from compare_on(generated(count), count)


def compare_on(table: pl.DataFrame, count: int) -> Iterator[Comparison]:
    step = pl.col("month").rank("dense")
    history, new_rows, longer = (
        table.filter(rows) for rows in (step <= LENGTH, step == LENGTH + 1, step <= LENGTH + 1)
    )

    def error(forecasts: pl.DataFrame) -> float:
        rows = forecasts.join(table, on=["item", "month"])
        return rows.select((100 * (pl.col("p50") / pl.col("sales") - 1)).abs().mean()).item()

    result = ft.forecast(history, HORIZON, by="item")
    afresh, fresh = timed(lambda: ft.forecast(longer, HORIZON, by="item").table)
    seconds, updated = timed(lambda: result.update(new_rows).table, repeats=3)
    yield Comparison(f"update, {count:,} series", seconds, "afresh", afresh, "MAPE", error(updated), error(fresh))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.foretell"
        yield Comparison(f"save a forecast, {count:,} series", timed(lambda: result.save(path))[0])
        seconds, _ = timed(lambda: ft.load(path).update(new_rows).table, repeats=3)
        yield Comparison(f"load and update, {count:,} series", seconds, "afresh", afresh)


if __name__ == "__main__":
    main(compare)
