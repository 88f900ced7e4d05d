"""Write the generated examples beside this file. They are made up, and the same on every run."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).parent

# name: monthly sales at the start, yearly growth, the peak month, the peak's height, noise
SHOPS = {
    "Airport": (5200, 0.09, 7, 0.22, 0.04),
    "Harbour": (2100, 0.03, 8, 0.45, 0.07),
    "High Street": (8400, -0.03, 12, 0.10, 0.03),
    "Market Square": (3900, 0.02, 6, 0.12, 0.05),
    "Old Town": (1500, 0.00, 8, 0.30, 0.11),
    "Retail Park": (6800, 0.06, 11, 0.14, 0.04),
    "Station": (4400, 0.04, 10, 0.05, 0.03),
    "University": (1900, 0.05, 1, 0.35, 0.08),
}
WEEKDAY_EFFECTS = np.array([0.85, 0.88, 0.92, 0.98, 1.12, 1.35, 0.90])
PLANNED_DAYS = 28


def shops(random: np.random.Generator) -> pl.DataFrame:
    """Monthly sales: a wandering trend, a yearly season and a December rush."""
    months = pl.date_range(date(2019, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    month, years = months.dt.month().to_numpy(), np.arange(len(months)) / 12
    frames = []
    for shop, (level, growth, peak, height, noise) in SHOPS.items():
        trend = level * np.exp(growth * years + random.normal(0, 0.008, len(months)).cumsum())
        season = 1 + height * np.cos(2 * np.pi * (month - peak) / 12) + 0.2 * (month == 12)
        sales = trend * season * random.lognormal(0, noise, len(months))
        frames.append(pl.DataFrame({"shop": shop, "month": months, "sales": sales.round().astype(int)}))
    return pl.concat(frames)


def bakery(random: np.random.Generator) -> pl.DataFrame:
    """Daily loaves sold, which fall with the price and rise by 30% in a promotion."""
    days = pl.date_range(date(2022, 1, 3), date(2025, 3, 30), eager=True)
    week = np.arange(len(days)) // 7
    price = random.choice([2.2, 2.4, 2.6, 2.8], week.max() + 1)[week // 2]
    promotion = (random.random(len(days)) < 0.15)[np.arange(len(days)) // 3]
    yearly = 1 + 0.12 * np.cos(2 * np.pi * days.dt.ordinal_day().to_numpy() / 365.25)
    usual = np.linspace(280, 340, len(days)) * yearly * WEEKDAY_EFFECTS[days.dt.weekday().to_numpy() - 1]
    loaves = random.poisson(usual * (price / 2.5) ** -1.2 * np.where(promotion, 1.3, 1.0))
    return pl.DataFrame({"date": days, "loaves": loaves, "price": price, "promotion": promotion.astype(int)})


if __name__ == "__main__":
    shops(np.random.default_rng(0)).write_csv(HERE / "shops.csv")
    daily = bakery(np.random.default_rng(1))
    daily.head(-PLANNED_DAYS).write_csv(HERE / "bakery.csv")
    daily.tail(PLANNED_DAYS).drop("loaves").write_csv(HERE / "bakery_future.csv")
