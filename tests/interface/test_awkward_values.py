"""Values and panels that break other tools, through the default forecast."""

import numpy as np
import polars as pl
import pytest
from interface.samples import monthly, months, priced, seasonal, values
from polars.testing import assert_frame_equal

import foretell as ft

LEVELS = [0.001, 0.1, 0.49, 0.5, 0.9, 0.999]


def with_value(index, value):
    series = seasonal(seed=3)
    series[index] = value
    return series


@pytest.fixture(scope="module")
def mixed():
    table = monthly(
        falling=np.maximum(np.round(np.linspace(90, 1, 60) + np.random.default_rng(0).normal(0, 2, 60)), 0),
        constant=np.full(60, 7.5),
        zero=np.zeros(60),
        one_sale=np.eye(60)[40] * 3,
        one=[5.0],
        two=[5.0, 6.0],
        five=[5.0, 6.0, 4.0, 5.0, 7.0],
        near_zero=with_value(50, 1e-6),
        sensor_code=with_value(55, -9999),
        spike=with_value(57, 1e7),
        usual=seasonal(),
    )
    return ft.forecast(table, 12, quantiles=LEVELS)


def of(result, shop):
    return result.table.filter(shop=shop).drop("shop", "month")


def test_falling_counts_stay_at_or_above_zero(mixed):
    assert of(mixed, "falling").to_numpy().min() >= 0


def test_constant_zero_and_sparse_series(mixed):
    np.testing.assert_allclose(of(mixed, "constant").to_numpy(), 7.5)
    assert not of(mixed, "zero").to_numpy().any()
    assert of(mixed, "one_sale")["forecast"].is_between(0, 1, closed="none").all()


def test_a_flat_series_is_counted_and_the_ranking_stands(mixed):
    assert any("flat" in note for note in mixed.notes)
    assert mixed.leaderboard["mase"].is_finite().all(ignore_nulls=False)


def test_short_series_continue_from_their_own_ends(mixed):
    for shop, length in (("one", 1), ("two", 2), ("five", 5)):
        assert mixed.table.filter(shop=shop)["month"].to_list() == months(12, skip=length)
        assert of(mixed, shop)["p50"].is_between(0, 20).all()
    assert any("short" in note for note in mixed.notes)
    assert any("different" in note for note in mixed.notes)


@pytest.mark.parametrize("shop", ["near_zero", "sensor_code", "spike"])
def test_one_wild_value_does_not_explode_the_forecast(mixed, shop):
    assert of(mixed, shop)["forecast"].is_between(60, 200).all()


def test_a_sensor_code_is_named():
    notes = " ".join(ft.forecast(monthly(a=with_value(55, -9999)), 3, models="theta").notes)
    assert "-9999" in notes.replace(",", "").replace("−", "-")


def test_quantiles_are_in_order_also_after_clipping(mixed):
    bounded = ft.forecast(monthly(a=seasonal()), 12, by="shop", quantiles=LEVELS, bounds=(110, 130), models="ets")
    assert of(bounded, "a").to_numpy().min() == 110
    assert of(bounded, "a").to_numpy().max() == 130
    for result in (mixed, bounded):
        for table in (result.table, result.backtest, result.total(), result.total("series")):
            assert (np.diff(table.select(pl.selectors.matches(r"^p\d")).to_numpy()) >= 0).all()


def test_no_backtest_sees_a_later_date_in_any_series():
    table = monthly(early=seasonal(50, 1), late=seasonal(60, 2), later=seasonal(64, 3))
    before = ft.forecast(table, 4, windows=3).backtest
    cutoff = before["cutoff"].unique().sort()[1]
    poisoned = table.with_columns(pl.col("sales") * pl.when(pl.col("month") > cutoff).then(1.7).otherwise(1))
    after = ft.forecast(poisoned, 4, windows=3).backtest
    assert_frame_equal(*(rows.filter(pl.col("cutoff") <= cutoff).drop("actual") for rows in (before, after)))


def test_scaling_or_rounding_the_values_changes_nothing_else():
    history = seasonal()
    plain = values(ft.forecast(monthly(a=history), 6).table)
    for factor in (1e12, 1e-12):
        np.testing.assert_allclose(values(ft.forecast(monthly(a=history * factor), 6).table) / factor, plain, rtol=2e-3)
    np.testing.assert_allclose(values(ft.forecast(monthly(a=history.round(3)), 6).table), plain, rtol=2e-3)


def test_constant_copied_and_late_drivers_do_not_stop_the_fit():
    def with_extras(frame):
        late = pl.when(pl.col("day").dt.month() > 4).then(pl.col("day").dt.ordinal_day() % 5)
        return frame.with_columns(copy="price", steady=1.0, late=late)

    history, ahead = map(with_extras, priced())
    result = ft.forecast(history, 7, target="sales", future=ahead.drop("sales"))
    assert (result.table["forecast"] - ahead["sales"]).abs().mean() < 3
    for name in ("copy", "steady", "late"):
        assert any(name in note for note in result.notes)
