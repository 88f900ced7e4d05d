"""Sample paths, and the totals that are built on them."""

import numpy as np
import polars as pl
import pytest
from forecasting.situations import run, trade

import foretell as ft

RANDOM = np.random.default_rng


def held(rows, truth):
    return ((rows["p10"].to_numpy() <= truth) & (truth <= rows["p90"].to_numpy())).mean()


def test_paths_agree_with_the_table_and_the_totals():
    result = run([trade(60, seed=seed) for seed in range(3)], 6)
    paths, sales = result.paths(4000), pl.col("sales")
    assert paths.columns == ["item", "time", "path", "sales"]
    drawn = paths.group_by("item", "time").agg(forecast=sales.mean(), p10=sales.quantile(0.1), p90=sales.quantile(0.9))
    for name in ("forecast", "p10", "p90"):
        np.testing.assert_allclose(drawn.sort("item", "time")[name], result.table[name], rtol=0.02)
    total = paths.group_by("path").agg(sales.sum())["sales"].quantile(0.9)
    assert total == pytest.approx(result.total(over=["time", "series"])["p90"].item(), rel=0.005)
    assert result.paths(3).equals(result.paths(3)) and not result.paths(3).equals(result.paths(3, seed=1))
    with pytest.raises(ft.InputError, match="limit"):
        result.paths(10**9)


@pytest.mark.parametrize("wanders", [False, True])
def test_a_total_over_time_holds_for_noise_and_for_random_walks(wanders):
    shocks = RANDOM(0).normal(size=(400, 72))
    values = 500 + 5 * (shocks.cumsum(axis=1) if wanders else shocks)
    assert 0.73 < held(run(values[:, :60], 12).total(), values[:, 60:].sum(axis=1)) < 0.88


def test_a_total_over_series_is_wider_where_they_move_together():
    def width(shared):
        values = 200 + RANDOM(0).normal(0, 5, (50, 60)) + RANDOM(1).normal(0, shared, 60)
        rows = run(values, 6).total(over="series")
        return (rows["p90"] - rows["p10"]).mean() / 2.56 / np.hypot(5 * np.sqrt(50), 50 * shared)

    assert 0.8 < width(0) < 1.6 and 0.75 < width(5) < 1.35


def test_sparse_demand_is_drawn_in_packs_and_its_p95_gives_that_service():
    values = 6 * RANDOM(0).poisson(RANDOM(1).gamma(2, 0.2, (500, 1)), (500, 44))
    result = run(values[:, :40], 4, quantiles=[0.95])
    assert 0.94 < (values[:, 40:].sum(axis=1) <= result.total()["p95"].to_numpy()).mean() < 0.99
    paths = result.paths(50)["sales"]
    assert (paths % 6 == 0).mean() > 0.95 and paths.mean() == pytest.approx(result.table["forecast"].mean(), rel=0.03)


def test_a_dense_forecast_lies_within_its_band():
    rows = run(RANDOM(0).lognormal(0, 1.2, (60, 40)).cumsum(axis=1) ** 2, 12).table
    assert rows.select(pl.col("forecast").is_between("p10", "p90").all()).item()


def test_large_counts_are_drawn_about_their_forecast():
    values = np.r_[RANDOM(0).poisson(0.3, 70), RANDOM(1).poisson(2000, 50)]
    total = run(values, 6, "1w").total().row(0, named=True)
    assert total["p10"] < total["forecast"] < total["p90"]


def test_a_stop_in_doubt_lasts_for_a_whole_path_or_not_at_all():
    result = run(np.r_[trade(58), 0, 0], 12)
    years = result.paths(1000).group_by("path").agg(pl.col("sales").sum())["sales"]
    assert (years == 0).mean() == pytest.approx(0.5, abs=0.01) == years.is_between(4500, 6500).mean()
