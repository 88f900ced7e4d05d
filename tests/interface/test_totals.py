import numpy as np
import polars as pl
import pytest
from interface.samples import VALUES, monthly, months, shops, values

import foretell as ft


def width(table):
    return (table["p90"] - table["p10"]).to_numpy()


@pytest.fixture(scope="module")
def result():
    table = shops(6).with_columns(
        region=pl.when(pl.col("shop") < "s002").then(pl.lit("east")).otherwise(pl.lit("west"))
    )
    return ft.forecast(table, 6, by=["region", "shop"], models="ets")


@pytest.mark.parametrize(
    ("over", "by", "labels", "span"),
    [
        ("time", None, ["region", "shop"], ["first", "last"]),
        ("series", None, ["month"], []),
        ("series", "region", ["region", "month"], []),
        (["time", "series"], "region", ["region"], ["first", "last"]),
    ],
)
def test_means_add_up_and_bands_are_narrower_than_their_sum(result, over, by, labels, span):
    total = result.total(over, by)
    summed = result.table.group_by(labels).agg(pl.col(VALUES).sum()).sort(labels)
    assert total.columns == [*labels, *span, *VALUES]
    assert total.select(labels).equals(summed.select(labels))
    np.testing.assert_allclose(total["forecast"], summed["forecast"])
    assert (width(total) < 0.9 * width(summed)).all()


def test_a_total_of_one_term_is_that_term():
    result = ft.forecast(shops(1), 1, models="ets")
    for over in ("time", "series", ["time", "series"]):
        np.testing.assert_allclose(values(result.total(over)), values(result.table))


@pytest.mark.parametrize("walks", [False, True])
def test_totals_over_time_cover_what_happens(walks):
    noise = np.random.default_rng(1).normal(size=(400, 72))
    series = 100 + (noise.cumsum(axis=1) if walks else noise)
    table = monthly(**{f"s{index:03}": row[:60] for index, row in enumerate(series)})
    total = ft.forecast(table, 12, models="ets").total()
    happened = series[:, 60:].sum(axis=1)
    assert ((total["p10"].to_numpy() <= happened) & (happened <= total["p90"].to_numpy())).mean() == pytest.approx(
        0.8, abs=0.08
    )


@pytest.mark.parametrize("shared", [0.0, 0.7])
def test_totals_over_series_widen_with_what_the_series_share(shared):
    random = np.random.default_rng(2)
    series = 100 + np.sqrt(shared) * random.normal(size=120) + np.sqrt(1 - shared) * random.normal(size=(50, 120))
    table = monthly(**{f"s{index:03}": row for index, row in enumerate(series)})
    total = ft.forecast(table, 6, models="ets", windows=6).total("series")
    assert width(total).mean() == pytest.approx(2.563 * np.sqrt(50 + 50 * 49 * shared), rel=0.35)


def test_a_total_of_sparse_series_has_a_band_though_they_have_none():
    sales = np.random.default_rng(3).poisson(0.06, size=(200, 60))
    table = monthly(**{f"s{index:03}": row for index, row in enumerate(sales)})
    total = ft.forecast(table, 3, models="intermittent").total("series")
    assert total["p10"].is_between(2, 12).all()
    assert total["p90"].is_between(13, 26).all()


def test_series_with_different_ends_are_counted():
    total = ft.forecast(monthly(a=np.arange(30), b=np.arange(31)), 2, models="naive").total("series")
    assert total["month"].to_list() == months(3, skip=30)
    assert total["series_counted"].to_list() == [1, 2, 1]


@pytest.mark.parametrize(("over", "by"), [("shop", None), (None, None), ("time", "region"), ("series", "month")])
def test_bad_arguments_are_refused(result, over, by):
    with pytest.raises(ft.InputError):
        result.total(over, by)
