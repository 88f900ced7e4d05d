"""The presets against statsforecast's AutoETS alone, on the 13 public forecasting sets."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from harness import Comparison, main, shared_data, timed
from statistical import hold_out, mase, some_series

import foretell as ft

QUICK_SERIES = 10
PEER_HISTORY = 1000
FREQUENCIES = {"Y": "1y", "Q": "1q", "M": "1mo", "W": "1w", "D": "1d", "h": "1h"}
COLUMNS = {"time": "time", "target": "value", "by": "series"}


def ours(preset: str, past: pl.DataFrame, actual: pl.DataFrame, about: dict) -> pl.DataFrame:
    future = actual.drop("value") if actual.width > len(COLUMNS) else None
    result = ft.forecast(past, about["horizon"], **COLUMNS, future=future, preset=preset, threads=2)
    return result.table.select("series", "time", median="p50")


def auto_ets(past: pl.DataFrame, actual: pl.DataFrame, about: dict) -> pl.DataFrame:
    """It takes no gaps or drivers, and gets a shortened history, which only makes it quicker."""
    from statsforecast import StatsForecast, models

    filled = pl.col("value").fill_null(strategy="forward").fill_null(strategy="backward").over("series")
    table = past.select("series", "time", filled).group_by("series", maintain_order=True).tail(PEER_HISTORY)
    tool = StatsForecast([models.AutoETS(season_length=about["season"])], FREQUENCIES[about["freq"][0]], n_jobs=2)
    answer = tool.forecast(about["horizon"], table, level=[80], id_col="series", time_col="time", target_col="value")
    return answer.select("series", "time", median="AutoETS")


def compare(quick: bool) -> Iterator[Comparison]:
    tools = {"default": partial(ours, "default"), "fast": partial(ours, "fast"), "AutoETS": auto_ets}
    seconds, scores = dict.fromkeys(tools, 0.0), {tool: [] for tool in tools}
    for number, (name, about) in enumerate(json.loads(shared_data("forecasts", "sets.json").read_text()).items()):
        frame = pl.read_parquet(shared_data("forecasts", f"{name}.parquet"))
        past, actual = hold_out(some_series(frame, QUICK_SERIES) if quick else frame, about["horizon"])
        for tool, forecast in tools.items():
            taken, forecasts = timed(partial(forecast, past, actual, about), warm_up=number == 0)
            seconds[tool] += taken
            scores[tool].append(mase(past, actual, forecasts, about["season"]))
    overall = {tool: float(np.exp(np.log(values).mean())) for tool, values in scores.items()}
    for preset in ("default", "fast"):
        peer = ("statsforecast's AutoETS", seconds["AutoETS"])
        yield Comparison(f"{preset}, 13 sets", seconds[preset], *peer, "MASE", overall[preset], overall["AutoETS"])


if __name__ == "__main__":
    main(compare)
