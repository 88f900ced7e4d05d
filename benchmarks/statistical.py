"""One of our per-series models against its counterpart in statsforecast, on the M3 competition's series."""

import json

import polars as pl
from harness import Comparison, shared_data, timed

import foretell as ft

_QUICK_SERIES = 40
_WARM_UP_SERIES = 4
_FREQUENCIES = {12: "1mo", 4: "1q"}


def against_statsforecast(model: str, peer: str, data_set: str, quick: bool) -> Comparison:
    """Both sides go from a frame to a frame with an 80% band, on two cores. Ours also backtests."""
    from statsforecast import StatsForecast, models

    about = json.loads(shared_data("forecasts", "sets.json").read_text())[data_set]
    horizon, season = about["horizon"], about["season"]
    frame = pl.read_parquet(shared_data("forecasts", f"{data_set}.parquet"))
    if quick:
        frame = some_series(frame, _QUICK_SERIES)
    past, actual = hold_out(frame, horizon)

    def ours(table: pl.DataFrame) -> pl.DataFrame:
        result = ft.forecast(table, horizon, time="time", target="value", by="series", models=[model], threads=2)
        return result.table.select("series", "time", median="p50")

    def theirs(table: pl.DataFrame) -> pl.DataFrame:
        tool = StatsForecast([getattr(models, peer)(season_length=season)], freq=_FREQUENCIES[season], n_jobs=2)
        answer = tool.forecast(df=table, h=horizon, level=[80], id_col="series", time_col="time", target_col="value")
        return answer.select("series", "time", median=peer)

    seconds, scores = [], []
    for side in (ours, theirs):
        side(some_series(past, _WARM_UP_SERIES))
        taken, forecasts = timed(lambda side=side: side(past))
        seconds.append(taken)
        scores.append(mase(past, actual, forecasts, season))
    case = f"{model}, {data_set}, {frame['series'].n_unique():,} series"
    return Comparison(case, seconds[0], f"statsforecast's {peer}", seconds[1], "MASE", *scores)


def hold_out(frame: pl.DataFrame, horizon: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    frame = frame.sort("series", "time")
    held_out = pl.int_range(pl.len()).reverse().over("series") < horizon
    return frame.filter(~held_out), frame.filter(held_out)


def some_series(frame: pl.DataFrame, count: int) -> pl.DataFrame:
    names = frame["series"].unique().sort()
    return frame.filter(pl.col("series").is_in(names.gather_every(max(len(names) // count, 1)).to_list()))


def mase(past: pl.DataFrame, actual: pl.DataFrame, forecasts: pl.DataFrame, season: int) -> float:
    scales = past.group_by("series").agg(scale=pl.col("value").diff(season).abs().mean())
    forecasts = forecasts.with_columns(pl.col("time").cast(actual.schema["time"]))
    rows = actual.join(forecasts, on=["series", "time"]).join(scales, on="series")
    if len(rows) != len(actual):
        raise ValueError("Some forecasts are missing or misdated.")
    return (
        rows.filter(pl.col("scale") > 0)
        .select(((pl.col("value") - pl.col("median")).abs() / pl.col("scale")).mean())
        .item()
    )
