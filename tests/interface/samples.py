"""Small generated tables for the tests of the public interface."""

from datetime import date, timedelta

import numpy as np
import polars as pl

QUICK = ["ets", "theta"]
VALUES = ["forecast", "p10", "p50", "p90"]


def months(count, skip=0):
    return [date(2015 + month // 12, month % 12 + 1, 1) for month in range(skip, skip + count)]


def monthly(**series):
    """A long table from named arrays, which all start in January 2015."""
    lengths = [len(values) for values in series.values()]
    return pl.DataFrame(
        {
            "shop": np.repeat(list(series), lengths),
            "month": [month for length in lengths for month in months(length)],
            "sales": np.concatenate(list(series.values()), dtype=float),
        }
    )


def seasonal(length=60, seed=0, level=100.0):
    steps = np.arange(length)
    noise = np.random.default_rng(seed).normal(0, 0.03, length)
    return level * (1 + 0.004 * steps + 0.2 * np.sin(2 * np.pi * steps / 12) + noise)


def shops(count=4, length=60):
    return monthly(**{f"s{index:03}": seasonal(length, index, 50.0 + 10 * index) for index in range(count)})


def priced(length=200, ahead=7, seed=0):
    """Daily sales of two shops that fall by 8 for each unit of price, and the prices of the days ahead."""
    random = np.random.default_rng(seed)
    days = [date(2023, 1, 1) + timedelta(day) for day in range(length + ahead)]
    frames = []
    for shop in ("north", "south"):
        price = random.uniform(2, 6, len(days)).round(2)
        sales = 100 - 8 * price + random.normal(0, 1, len(days))
        frames.append(pl.DataFrame({"shop": shop, "day": days, "sales": sales, "price": price}))
    frame = pl.concat(frames)
    known = pl.col("day") < days[length]
    return frame.filter(known), frame.filter(~known)


def values(table):
    return table.select(VALUES).to_numpy()
