from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from interface.samples import VALUES, monthly, months, priced, shops, values

import foretell as ft
from foretell.cli import run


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


@pytest.fixture(scope="module")
def midyear():
    """The history ends in May 2019."""
    history = shops(3, 53)
    return history, ft.forecast(history, 12, models="ets")


def test_periods_add_up_and_part_ones_are_marked(midyear):
    quarters = midyear[1].total(per="quarter").filter(shop="s001")
    assert quarters["period"].to_list() == ["2019-Q2", "2019-Q3", "2019-Q4", "2020-Q1", "2020-Q2"]
    assert quarters["complete"].to_list() == [False, True, True, True, False]
    own = midyear[1].table.filter(shop="s001")["forecast"].to_numpy()
    np.testing.assert_allclose(quarters["forecast"], np.add.reduceat(own, [0, 1, 4, 7, 10]))


@pytest.mark.parametrize("options", [{}, {"hierarchy": True}, {"ignore": [("2019-04", "2019-04")]}])
def test_the_fiscal_year_lands_at_actuals_plus_forecast(midyear, options):
    result = ft.forecast(midyear[0], 12, models="ets", **options)
    landing, rest = (result.total("series", per="year", year_start=4, to_date=each) for each in (True, False))
    so_far = midyear[0].filter(pl.col("month") >= date(2019, 4, 1))["sales"].sum()
    assert landing.row(0)[:4] == ("FY2020", date(2019, 4, 1), date(2020, 3, 1), True)
    np.testing.assert_allclose(values(landing), values(rest) + np.array([[so_far], [0]]))
    np.testing.assert_allclose(landing["actual"], [so_far, 0])


def test_a_landing_counts_what_an_ended_series_took():
    result = ft.forecast(monthly(a=np.full(34, 5), b=np.full(34, 5), gone=np.full(26, 7)), 2, models="naive")
    assert result.total("series", per="year", to_date=True).select("complete", "forecast").rows() == [(True, 134)]


def test_weeks_start_on_monday():
    weeks = ft.forecast(priced()[0].drop("price"), 14, models="naive").total("series", per="week", to_date=True)
    assert weeks.row(0)[:4] == ("2023-W29", date(2023, 7, 17), date(2023, 7, 23), True)
    assert weeks["complete"].to_list() == [True, True, False]


def test_a_lead_time_and_its_service_level_agree_with_the_chance(midyear):
    stock = midyear[1].total(steps=3, quantiles=[0.95])
    assert stock["last"].to_list() == [date(2019, 8, 1)] * 3
    chance = midyear[1].total(steps=3, above=stock.select("shop", "p95"))["chance_above"]
    np.testing.assert_allclose(chance, 0.05, atol=0.002)


def test_a_budget_is_added_up_to_each_total(midyear):
    result = midyear[1]
    budget = result.table.select("shop", "month", budget="forecast")
    for asked in ({"per": "quarter"}, {"over": "series"}, {"over": "series", "per": "year"}, {"steps": 2}):
        total = result.total(above=budget, **asked)
        np.testing.assert_allclose(total["above"], total["forecast"])
        assert total["chance_above"].is_between(0.35, 0.65).all()
    for when in ({"period": ["2019"]}, {"year": [2019]}):
        total = result.total("series", per="year", above=pl.DataFrame(when | {"amount": [1.0]}))
        assert total["chance_above"].to_list() == [1.0, None]


@pytest.mark.parametrize(
    "asked",
    [
        {"per": "week"},
        {"per": "year", "year_start": 13},
        {"to_date": True},
        {"steps": 13},
        {"above": pl.DataFrame({"shop": ["other"], "budget": [1]})},
        {"above": pl.DataFrame({"low": [1], "high": [2]})},
    ],
)
def test_bad_plans_are_refused(midyear, asked):
    with pytest.raises(ft.InputError):
        midyear[1].total(**asked)


def test_the_command_gives_the_same_totals_and_paths(midyear, tmp_path, capsys):
    def command(*words):
        with pytest.raises(SystemExit, match="0"):
            run(["total", str(tmp_path / "saved"), *words, "-o", str(tmp_path / "out.parquet")])
        return pl.read_parquet(tmp_path / "out.parquet")

    result = midyear[1]
    result.save(tmp_path / "saved")
    found = command("--per", "year", "--to-date", "--quantiles", "0.95", "--above", "800")
    assert found.equals(result.total(per="year", to_date=True, quantiles=[0.95], above=800))
    told = capsys.readouterr().err
    assert "Only a part of 2020" in told
    assert "--to-date" not in told
    assert command("--paths", "5").equals(result.paths(5))


def test_fiscal_periods_keep_their_own_quarters_and_years():
    starts = [date(2020, 2, 2) + timedelta(int(day)) for day in np.cumsum([0] + [28, 28, 35] * 14)]
    result = ft.forecast(pl.DataFrame({"period_start": starts, "sales": np.arange(43.0)}), 5, models="naive")
    quarters = result.total(per="quarter", to_date=True)
    assert quarters.select("period", "complete", "actual").rows() == [("FY2024-Q3", True, 42), ("FY2024-Q4", True, 0)]
