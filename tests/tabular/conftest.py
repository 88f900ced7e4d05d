from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import foretell as ft


def _houses(rows, seed=0):
    random = np.random.default_rng(seed)
    area, district = random.uniform(30, 200, rows), random.choice(["north", "south", "old town"], rows)
    price = 50 + 2 * area + 60 * (district == "old town") + random.normal(size=rows) * area / 10
    return pl.DataFrame(
        {
            "area": area,
            "district": district,
            "age": pl.Series(random.uniform(0, 90, rows)).scatter(np.arange(0, rows, 10), None),
            "sold": [date(2022, 1, 1) + timedelta(int(days)) for days in random.integers(0, 60, rows)],
            "price": price,
        }
    )


@pytest.fixture(scope="session")
def houses():
    """Makes a table whose price is 50 + 2 * area + 60 in the old town, with noise that grows with the area."""
    return _houses


@pytest.fixture(scope="session")
def default_model():
    return ft.fit(_houses(500), target="price")
