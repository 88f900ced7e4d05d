"""`Decomposition` beside Prophet: speed over many daily series, and errors in rolling backtests."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from harness import Comparison, main, shared_data, timed

import foretell as ft
from foretell.kernels.threads import map_in_threads, usable_threads

# Horizon, steps between cutoffs, and the season of MASE.
ROLLING = {"page_views": (90, 150, 7), "retail_sales": (12, 12, 12), "pedestrians": (30, 60, 7)}
CUTOFFS = 12


def prophet(past: pl.DataFrame, times: pl.Series) -> np.ndarray:
    """With its defaults, which include an interval, as ours do."""
    from prophet import Prophet

    logging.getLogger("cmdstanpy").disabled = logging.getLogger("prophet").disabled = True
    model = Prophet().fit(past.select("ds", "y").to_pandas())
    return model.predict(times.to_frame("ds").to_pandas())["yhat"].to_numpy()


def ours(past: pl.DataFrame, horizon: int, **options: object) -> pl.DataFrame:
    """The whole call: reading, backtest and calibration too."""
    return ft.forecast(past, horizon=horizon, time="ds", target="y", models=["decomposition"], **options).table


def mase(past: pl.DataFrame, held_out: pl.DataFrame, forecast: np.ndarray, season: int) -> float:
    return np.nanmean(np.abs(held_out["y"].to_numpy() - forecast)) / past["y"].diff(season).abs().mean()


def many_daily_series(quick: bool) -> Comparison:
    table = pl.read_parquet(shared_data("forecasts", "nn5_daily.parquet")).rename({"time": "ds", "value": "y"})
    series = table.sort("series", "ds").partition_by("series")[: 8 if quick else None]
    splits = [(rows[:-56], rows[-56:]) for rows in series]
    past = pl.concat(past for past, _ in splits)
    seconds, table = timed(lambda: ours(past, 56, by="series"), repeats=3)
    # Stan runs as a process of its own, so threads give Prophet every core too.
    prophet(splits[0][0], splits[0][1]["ds"])
    fit_all = partial(map_in_threads, lambda split: prophet(split[0], split[1]["ds"]), splits, usable_threads(None))
    peer_seconds, theirs = timed(fit_all)
    score, peer_score = (
        np.mean([mase(*split, forecast, 7) for split, forecast in zip(splits, forecasts, strict=True)])
        for forecasts in (table["forecast"].to_numpy().reshape(-1, 56), theirs)
    )
    case = f"decomposition, {len(splits)} daily series"
    return Comparison(case, seconds, "Prophet", peer_seconds, "MASE", score, peer_score)


def rolling_backtest(name: str, quick: bool) -> Comparison:
    horizon, stride, season = ROLLING[name]
    rows = pl.read_csv(shared_data("series", f"{name}.csv"), try_parse_dates=True).sort("ds")
    rows = rows.upsample("ds", every="1d") if season == 7 else rows
    totals = np.zeros(4)
    cutoffs = len(rows) - horizon - stride * np.arange(2 if quick else CUTOFFS)
    for cutoff in cutoffs.tolist():
        past, held_out = rows[:cutoff], rows[cutoff : cutoff + horizon]
        seconds, table = timed(partial(ours, past.drop_nulls(), horizon + 30))
        forecast = held_out.join(table, on="ds", how="left", maintain_order="left")["forecast"].to_numpy()
        peer_seconds, theirs = timed(partial(prophet, past, held_out["ds"]))
        totals += seconds, peer_seconds, mase(past, held_out, forecast, season), mase(past, held_out, theirs, season)
    case = f"decomposition, {name}, {len(cutoffs)} cutoffs"
    return Comparison(case, totals[0], "Prophet", totals[1], "MASE", *totals[2:] / len(cutoffs))


def compare(quick: bool) -> Iterator[Comparison]:
    yield many_daily_series(quick)
    yield from (rolling_backtest(name, quick) for name in ROLLING)


if __name__ == "__main__":
    main(compare)
