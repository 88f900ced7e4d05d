import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from interface.samples import QUICK, monthly, months, priced, seasonal, shops
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.totals.hierarchy import find_hierarchy
from foretell.forecasting.totals.reconciliation import reconcile

KNOTS = np.array([0.1, 0.5, 0.9])
BY = ["state", "town", "item"]
KEYS = pl.DataFrame({"state": ["N", "N", "S", "S"], "town": list("abcd")}).join(
    pl.DataFrame({"item": ["x", "y"]}), how="cross"
)


def crossed(length=48):
    frames = [
        pl.DataFrame({**key, "month": months(length), "sales": seasonal(length, index)})
        for index, key in enumerate(KEYS.iter_rows(named=True))
    ]
    # One series dies away, which tempts reconciliation below zero.
    dying = (pl.col("town") == "a") & (pl.col("item") == "x") & (pl.col("month") > months(1, skip=20)[0])
    return pl.concat(frames).with_columns(sales=pl.when(dying).then(0.0).otherwise("sales"))


def assert_coherent(table, by, when):
    parts = table.filter(pl.all_horizontal(pl.col(by) != "Total"))
    assert len(parts) < len(table)
    for row in table.iter_rows(named=True):
        members = parts.filter(**{name: row[name] for name in (*by, *when) if row[name] != "Total"})
        assert members["forecast"].sum() == pytest.approx(row["forecast"], rel=1e-9, abs=1e-9)


@pytest.fixture(scope="module")
def result():
    return ft.forecast(crossed(), 3, by=BY, hierarchy=True, models=QUICK)


def test_nested_and_crossed_levels_are_each_forecast_once(result):
    counts = dict(result.table.unique(BY)["level"].value_counts().iter_rows())
    assert counts == {"state × town × item": 8, "state × town": 4, "state × item": 4, "state": 2, "item": 2, "Total": 1}


def test_forecasts_add_up_and_stay_at_or_above_zero(result):
    assert_coherent(result.table, BY, ["month"])
    assert_coherent(result.backtest.filter(model="ensemble"), BY, ["cutoff", "month"])
    assert result.table.select("forecast", "p10").to_numpy().min() >= 0
    assert (np.diff(result.table.select("p10", "p50", "p90").to_numpy()) >= 0).all()


def test_totals_are_not_counted_twice(result):
    np.testing.assert_allclose(result.total("series")["forecast"], result.table.filter(level="Total")["forecast"])
    assert len(result.total("time")) == 21


def test_it_saves_and_updates(result, tmp_path):
    loaded = ft.load(result.save(tmp_path / "saved.foretell"))
    assert_frame_equal(loaded.table, result.table)
    updated = loaded.update(crossed(49).filter(month=months(1, skip=48)[0]))
    assert updated.table["month"].min() == months(1, skip=49)[0]
    assert_coherent(updated.table, BY, ["month"])


def test_bounds_hold_for_the_series_and_not_for_their_totals():
    table = ft.forecast(shops(3), 6, hierarchy=True, bounds=(0, 80), models="theta").table
    assert table.filter(level="shop")["forecast"].max() == 80
    assert table.filter(level="Total")["p50"].min() > 150
    assert_coherent(table, ["shop"], ["month"])


def test_gaps_late_starts_and_early_ends():
    table = monthly(a=seasonal(), b=seasonal(57, 1), Total=seasonal(seed=2))
    table = table.filter(~pl.int_range(pl.len()).is_in([20, 30, *range(117, 130)]))
    result = ft.forecast(table, 3, by="shop", hierarchy=True, models="theta")
    assert result.table["month"].unique().to_list() == months(3, skip=60)
    parts, total = (result.table.filter(level=level) for level in ("shop", "Total"))
    assert set(total["shop"]) == {"Total_"}
    np.testing.assert_allclose(
        parts.group_by("month").agg(pl.sum("forecast")).sort("month")["forecast"], total["forecast"]
    )


def test_totals_follow_the_drivers_of_their_parts():
    history, ahead = priced()
    result = ft.forecast(history, 7, target="sales", future=ahead.drop("sales"), hierarchy=True, models="decomposition")
    happened = ahead.group_by("day").agg(pl.sum("sales")).sort("day")["sales"]
    assert (result.table.filter(level="Total")["forecast"] - happened).abs().mean() < 3


def test_one_series_is_refused():
    with pytest.raises(ft.InputError, match="by="):
        ft.forecast(shops(1).drop("shop"), 3, hierarchy=True)


@given(st.integers(0, 1000))
def test_reconciliation_is_weighted_least_squares(seed):
    random, summing = np.random.default_rng(seed), find_hierarchy(KEYS).summing()
    dense = np.vstack([np.eye(8), summing.toarray()])
    mean, deviation = dense @ random.normal(size=(8, 1)) + random.normal(size=(21, 1)), random.uniform(0.3, 3, (21, 1))
    band = np.stack([mean - deviation, mean + deviation], axis=-1)
    forecasts = Distribution(mean, np.insert(band, 1, mean, axis=-1), np.tile([-np.inf, np.inf, 0], (21, 1)), KNOTS)
    found = reconcile(forecasts, find_hierarchy(KEYS), None)
    expected = dense @ np.linalg.lstsq(dense / np.sqrt(deviation), mean / np.sqrt(deviation))[0]
    np.testing.assert_allclose(found.mean, expected, atol=1e-7)
    np.testing.assert_allclose(found.band[..., 1], expected + deviation, atol=1e-7)
