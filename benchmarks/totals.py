"""Totals: how often their 80% bands hold, and a hierarchy's errors at each level beside bottom-up sums."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from harness import Comparison, main, shared_data, timed

import foretell as ft

TOURISM_BY = ["State", "Region", "Purpose"]
TOURISM_HORIZON = 8
GROUP_SIZE = 10


def compare(quick: bool) -> Iterator[Comparison]:
    yield from hierarchy(origins=1 if quick else 4)
    sets = json.loads(shared_data("forecasts", "sets.json").read_text())
    for name in ["hospital"] if quick else ["hospital", "car_parts", "nn5_daily", "electricity_weekly", "m4_hourly"]:
        yield from bands(name, sets[name]["horizon"], windows=1 if quick else 3)


def hierarchy(origins: int) -> Iterator[Comparison]:
    """Root mean squared error over the two years after each of several yearly origins."""
    table = pl.read_csv(shared_data("series", "australia_tourism.csv"), try_parse_dates=True)
    quarters = table["date_time"].unique().sort()
    seconds, plain_seconds, scored = 0.0, 0.0, []
    for origin in range(origins):
        history = table.filter(pl.col("date_time") < quarters[-TOURISM_HORIZON - 4 * origin])
        took, whole = timed(partial(ft.forecast, history, TOURISM_HORIZON, by=TOURISM_BY, hierarchy=True))
        plain_took, plain = timed(partial(ft.forecast, history, TOURISM_HORIZON, by=TOURISM_BY))
        seconds, plain_seconds = seconds + took, plain_seconds + plain_took
        parts = plain.table.join(table, on=[*TOURISM_BY, "date_time"])
        for (level,), rows in whole.table.group_by("level", maintain_order=True):
            labels = [*(name for name in TOURISM_BY if name in level), "date_time"]
            summed = parts.group_by(labels).agg(pl.col("Trips").sum(), bottom_up=pl.col("forecast").sum())
            scored.append(rows.join(summed, on=labels).select("level", "forecast", "bottom_up", "Trips"))
    errors = (pl.col("forecast", "bottom_up") - pl.col("Trips")).pow(2).mean().sqrt()
    for level, ours, theirs in pl.concat(scored).group_by("level", maintain_order=True).agg(errors).iter_rows():
        yield Comparison(f"hierarchy, tourism: {level}", seconds, "bottom-up", plain_seconds, "RMSE", ours, theirs)


def bands(name: str, horizon: int, windows: int) -> Iterator[Comparison]:
    """The mean over the last few horizons. Totals over series are of groups of ten, so that there are many to judge."""
    table = pl.read_parquet(shared_data("forecasts", f"{name}.parquet")).sort("series", "time")
    table = table.with_columns(group=(pl.col("series").rank("dense") - 1) // GROUP_SIZE)
    left = pl.int_range(pl.len()).reverse().over("series")
    found = [dict(held_on(table.filter(left >= back * horizon), table, horizon)) for back in range(1, windows + 1)]
    for over in ("time", "series"):
        seconds, *scores = np.mean([window[over] for window in found], axis=0)
        yield Comparison(f"total over {over}, {name}", seconds, "summed quantiles", None, "80% band held", *scores)


def held_on(history: pl.DataFrame, table: pl.DataFrame, horizon: int) -> Iterator[tuple[str, tuple[float, ...]]]:
    """The seconds that each kind of total took, and how often its band and the summed quantiles held."""
    result = ft.forecast(history, horizon, time="time", target="value", by=["group", "series"])
    same_time = pl.col("time").cast(table.schema["time"])
    rows = result.table.with_columns(same_time).join(table, on=["group", "series", "time"])
    held = pl.col("value").is_between("p10", "p90").mean()
    for over, by, labels in (("time", None, ["series"]), ("series", "group", ["group", "time"])):
        seconds, total = timed(partial(result.total, over, by))
        summed = rows.group_by(labels).agg(
            pl.col("value", "p10", "p90").sum(), whole=pl.col("value").is_not_null().all()
        )
        summed = summed.filter("whole")
        total = total.cast(dict(summed.select(labels).schema)).join(summed.select(*labels, "value"), on=labels)
        yield over, (seconds, total.select(held).item(), summed.select(held).item())


if __name__ == "__main__":
    main(compare)
