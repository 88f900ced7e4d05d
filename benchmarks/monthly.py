"""Generated monthly sales, for the benchmarks that need many series."""

from datetime import date

import numpy as np
import polars as pl

LENGTH, HORIZON = 72, 12


def generated(count: int, seed: int = 0) -> pl.DataFrame:
    """Monthly series with their own level, wandering trend, season and noise."""
    random, steps = np.random.default_rng(seed), np.arange(LENGTH + 1 + HORIZON)
    level, strength, phase = random.uniform([50, 0, 0], [500, 0.3, 6], (count, 3)).T[..., None]
    wander = random.normal(0.002, 0.015, (count, len(steps))).cumsum(axis=1)
    sales = level * np.exp(wander + strength * np.sin(np.pi * steps / 6 + phase) + random.normal(0, 0.05, wander.shape))
    months = pl.Series([date(2015 + step // 12, step % 12 + 1, 1) for step in steps.tolist()])
    step = np.tile(steps, count)
    return pl.DataFrame({"item": np.arange(count).repeat(len(steps)), "month": months[step], "sales": sales.ravel()})


def generated_history(count: int, seed: int = 0) -> pl.DataFrame:
    """The same series, without the months that come after their history."""
    return generated(count, seed).filter(pl.col("month").rank("dense") <= LENGTH)
