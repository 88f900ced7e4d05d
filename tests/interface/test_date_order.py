"""A few new rows cannot settle whether the day or the month comes first. The first table did."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from series_tables import days

import foretell as ft


@pytest.fixture(params=["%d/%m/%Y", "%m/%d/%Y"])
def rows(request):
    """The last row is dated 4 March."""
    price = np.random.default_rng(0).uniform(1, 2, 64)
    return pl.DataFrame({"day": pl.Series(days(64)).dt.strftime(request.param), "price": price, "sales": 9 - price})


@pytest.mark.parametrize("learn", [lambda rows: ft.fit(rows, "sales", models="linear"), ft.embed], ids=["fit", "embed"])
def test_predict(rows, learn, tmp_path):
    model = ft.load(learn(rows).save(tmp_path / "model.foretell"))
    assert model.predict(rows[-1:])["day"].to_list() == [date(2024, 3, 4)]


def test_update(rows, tmp_path):
    path = ft.forecast(rows[:-1], 1, target="sales", models="naive").save(tmp_path / "model.foretell")
    assert ft.load(path).update(rows[-1:]).table["day"].to_list() == [date(2024, 3, 5)]


def test_future(rows):
    result = ft.forecast(rows[:-1], target="sales", future=rows[-1:].drop("sales"), models="naive")
    assert result.table["day"].to_list() == [date(2024, 3, 4)]
