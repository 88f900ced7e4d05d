"""What the engine is asked and what it answers, as arrays. Frames and column names are the result's business."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.models.base import Fitted, Model

ENSEMBLE = "ensemble"


@dataclass(frozen=True)
class Settings:
    horizon: int
    levels: tuple[float, ...] = (0.1, 0.5, 0.9)  # ascending
    bounds: tuple[float | None, float | None] | None = None  # None: never below 0 where the history never is
    models: tuple[Model, ...] | None = None  # None: the preset chooses
    preset: str = "default"
    windows: int | None = None  # how many backtest cutoffs; None: as many as the data needs
    window_length: int | None = None  # steps that each fit may see (a sliding window); None: all (expanding)
    time_limit: float | None = None
    seed: int = 0
    threads: int = 1
    progress: bool = False


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Every array has the same leading shape: [series, horizon], or [windows, series, horizon] in a backtest."""

    mean: Floats
    median: Floats
    quantiles: Floats  # [..., levels], at Settings.levels
    band: Floats  # [..., 2]; the 10% and 90% quantiles, whatever levels were asked for

    @classmethod
    def blank(cls, shape: tuple[int, ...], levels: int) -> "Forecasts":
        return cls(*(np.full(shape + extra, np.nan) for extra in ((), (), (levels,), (2,))))

    def arrays(self) -> tuple[Floats, ...]:
        return self.mean, self.median, self.quantiles, self.band


@dataclass(frozen=True, eq=False)
class Backtest:
    """Held-out forecasts. NaN where a series had no past at a cutoff, or no value to compare with."""

    series: Integers  # [tested]; which of the panel's series were tested: all, or a bounded sample of many
    cutoffs: Integers  # [windows], ascending and perhaps none; the last calendar position that each window saw
    actual: Floats  # [windows, tested, horizon]
    scale: Floats  # [windows, tested]; MASE's denominator, from before the cutoff; NaN for a flat series
    # By leaderboard name, with ENSEMBLE and "seasonal_naive" always. The ensemble's forecasts in a window use weights
    # and calibration that were not learned from that window's values or any later ones.
    forecasts: dict[str, Forecasts]


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that the backtest taught. It holds nothing per series, so it can forecast any chunk of them."""

    models: dict[str, Model]  # the ensemble's members, by leaderboard name
    pooled_states: dict[str, dict[str, Any]]  # for the pooled members
    blend: dict[str, Any]  # weights and calibration, as arrays and text


@dataclass(frozen=True, eq=False)
class Evidence:
    """What `learn` returns: the recipe, and why it is what it is."""

    recipe: Recipe
    backtest: Backtest
    leaderboard: pl.DataFrame  # model, mase, rmse, mae, smape, r2, coverage, weight, seconds, and versus_naive
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What `apply` returns: the forecasts of one panel, and the fitted members that made them."""

    forecasts: Forecasts
    fitted: dict[str, Fitted]
    notes: list[str]
