"""Score every model's held-out forecasts."""

import numpy as np
import polars as pl

from foretell import metrics
from foretell.forecasting.outcome import Backtest, Forecasts

BASELINE = "seasonal_naive"


def build_leaderboard(backtest: Backtest, weights: dict[str, float], seconds: dict[str, float]) -> pl.DataFrame:
    """Best first. `versus_naive` is the error as a share of seasonal naive's."""
    rows = [
        {
            "model": name,
            **_score(backtest, forecasts),
            "weight": weights.get(name, 0.0),
            "seconds": seconds.get(name, 0.0),
        }
        for name, forecasts in backtest.forecasts.items()
    ]
    board = pl.DataFrame(rows).fill_nan(None)
    baseline = pl.col("mase").filter(pl.col("model") == BASELINE).first()
    board = board.with_columns(versus_naive=pl.when(baseline > 0).then(pl.col("mase") / baseline))
    return board.sort("mase", "mae", nulls_last=True, maintain_order=True)


def _score(backtest: Backtest, forecasts: Forecasts) -> dict[str, float]:
    """Absolute errors judge the median and squared errors the mean, since that is what each aims at."""
    actual = backtest.actual
    scaled = np.abs(actual - forecasts.median) / backtest.scale[..., None]
    return {
        "mase": float(metrics.mean_of_known(metrics.mean_of_known(scaled, axis=(0, 2)))),
        "rmse": metrics.rmse(actual, forecasts.mean),
        "mae": metrics.mae(actual, forecasts.median),
        "smape": metrics.smape(actual, forecasts.median),
        "r2": metrics.r2(actual, forecasts.mean),
        "coverage": metrics.coverage(actual, forecasts.band[..., 0], forecasts.band[..., 1]),
    }
