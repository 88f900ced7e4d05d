"""Series that come and go."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from interface.samples import monthly, months, priced, shops, values
from polars.testing import assert_frame_equal

import foretell as ft

STEPS = np.arange(54)
SEASONS = {"ice": 1 + 0.5 * np.sin(2 * np.pi * STEPS / 12), "soup": 1 - 0.5 * np.sin(2 * np.pi * STEPS / 12)}
FACTS = pl.DataFrame(
    [(f"{kind}{size}{copy}", kind, size) for kind in SEASONS for size in (1, 4, 9) for copy in "ab"],
    ["shop", "kind", "size"],
    orient="row",
)
_NOISE = np.random.default_rng(0).normal(1, 0.03, (len(FACTS), len(STEPS)))
SALES = monthly(**{n: 50 * size * SEASONS[kind] * e for (n, kind, size), e in zip(FACTS.rows(), _NOISE, strict=True)})
END, NEW = months(48)[-1], "ice9a"
HISTORY = SALES.filter(pl.col("month") <= END, pl.col("shop") != NEW)


@pytest.fixture(scope="module")
def result():
    return ft.forecast(HISTORY, 6, attributes=FACTS, models="theta")


def test_a_new_series_takes_its_level_and_season_from_its_kind(result):
    own = result.table.filter(shop=NEW).join(SALES, on=["shop", "month"])
    np.testing.assert_allclose(own["forecast"], own["sales"], rtol=0.15)
    twin = result.table.filter(shop="ice9b")
    assert ((own["p90"] - own["p10"]) > 2 * (twin["p90"] - twin["p10"])).all()
    assert result.series.filter(status="new").select("shop", "warnings").rows() == [(NEW, "series_without_history")]
    [warning] = result.warnings
    assert (warning.series, warning.facts["like"][0][0]) == ([NEW], "ice9b")


def test_it_changes_no_other_forecast_and_counts_in_totals(result):
    plain = ft.forecast(HISTORY, 6, models="theta")
    assert_frame_equal(result.table.filter(pl.col("shop") != NEW), plain.table)
    assert_frame_equal(result.backtest, plain.backtest)
    landing = result.total("series", per="year", year_start=7, to_date=True)
    assert landing["complete"].to_list() == [True]
    assert (landing["forecast"] - landing["actual"]).item() == pytest.approx(result.table["forecast"].sum())
    assert np.isfinite(values(result.total())).all()


def test_it_is_saved_reported_and_takes_over_its_own_history(result, tmp_path):
    loaded = ft.load(result.save(tmp_path / "saved"))
    assert_frame_equal(loaded.table, result.table)
    assert NEW in loaded.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no history" in loaded.explanation.effects(NEW)[0]
    loaded.write(tmp_path / "plan.xlsx")
    assert len(loaded.components) == len(loaded.table)
    january = SALES.filter(month=date(2019, 1, 1))
    waiting = loaded.update(january.filter(pl.col("shop") != NEW))
    assert waiting.table.filter(shop=NEW)["month"].to_list() == months(6, skip=49)
    launched = waiting.update(SALES.filter(month=date(2019, 2, 1)).with_columns(sales=pl.lit(30.0)).filter(shop=NEW))
    assert "series_without_history" not in [note.code for note in launched.notes]
    assert launched.table.filter(shop=NEW)["forecast"].is_between(20, 45).all()
    later = loaded.update(january, attributes=pl.DataFrame({"shop": ["fresh"], "kind": ["soup"], "size": [4]}))
    assert later.table.filter(shop="fresh")["forecast"].to_numpy() == pytest.approx(
        later.table.filter(shop="soup4a")["forecast"].to_numpy(), rel=0.2
    )


def test_a_hierarchy_adds_up_with_a_wholly_new_branch():
    facts = pl.concat([FACTS.drop("size"), pl.DataFrame({"shop": ["tea1", "tea2"], "kind": "tea"})])
    history = HISTORY.join(facts, on="shop")
    table = ft.forecast(history, 3, by=["kind", "shop"], attributes=facts, hierarchy=True, models="theta").table
    summed = table.filter(pl.col("shop") != "Total").group_by("kind", "month").agg(pl.col("forecast").sum())
    assert_frame_equal(table.filter(level="kind").select(summed.columns), summed, check_row_order=False)
    assert (table["p10"] < table["p90"]).all()


def test_a_series_in_the_plan_follows_its_own_prices_from_its_launch():
    history, ahead = priced()
    plan = ahead.filter(shop="north").with_columns(shop=pl.lit("east"), price=pl.Series([2.0, 2, 2, 6, 2, 6, 2]))[2:]
    result = ft.forecast(
        history, 7, target="sales", future=pl.concat([ahead, plan]).drop("sales"), models="decomposition"
    )
    own = result.table.filter(shop="east")["p50"]
    np.testing.assert_allclose(own, [0, 0, 84, 52, 84, 52, 84], rtol=0.05)


def test_bands_hold_where_the_attributes_say_little():
    random = np.random.default_rng(1)
    sales = np.exp(random.normal(4, 0.8, (300, 1)) + random.normal(0, 0.1, (300, 27)))
    table = monthly(**{f"s{index:03}": row for index, row in enumerate(sales)})
    facts = table.select("shop").unique().sort("shop").with_columns(colour=pl.Series(random.choice(list("abc"), 300)))
    history = table.filter(pl.col("shop") < "s150", pl.col("month") < months(25)[-1])
    new = ft.forecast(history, 3, attributes=facts, models="naive").table.filter(pl.col("shop") >= "s150")
    held = new.join(table, on=["shop", "month"]).select(pl.col("sales").is_between("p10", "p90").mean()).item()
    assert 0.72 < held < 0.9


def test_trees_learn_from_attributes():
    state = ft.forecast(HISTORY, 2, attributes=FACTS, models="boosted", windows=1).models["boosted"].state
    assert state["keys"] == {"kind": ["ice", "soup"], "size": []}


def test_another_spelling_is_no_new_series():
    facts = pl.DataFrame({"shop": ["S000 ", "s001"], "size": [1, 2]})
    assert ft.forecast(shops(2), 1, attributes=facts, models="naive").table["shop"].to_list() == ["s000", "s001"]


@pytest.mark.parametrize("facts", [{"store": ["a"], "size": [1]}, {"shop": ["s000", "s000"], "size": [1, 2]}])
def test_bad_attributes_are_refused(facts):
    with pytest.raises(ft.InputError, match="attributes="):
        ft.forecast(shops(2), 1, attributes=pl.DataFrame(facts), models="naive")


@pytest.mark.parametrize("late", [2, 8])
def test_an_update_gives_no_past_dates(late, tmp_path):
    table, end = shops(4, 40 + late), months(40)[-1]
    first = ft.forecast(table.filter(pl.col("month") <= end), 12, models="naive")
    later = first.update(table.filter(pl.col("month") > end, pl.col("shop") != "s001"))
    for rows in (later.table, later.components, later.paths(2), later.total("series")):
        assert rows["month"].min() == months(41 + late)[-1]
    later.write(tmp_path / "plan.xlsx"), later.report(tmp_path / "report.html")
    assert later.total()["forecast"].sum() == pytest.approx(later.table["forecast"].sum())


def test_series_that_each_keep_their_own_time_all_move_on():
    table = monthly(a=np.arange(30), b=np.arange(45), c=np.arange(60))
    latest = pl.col("month") == pl.col("month").max().over("shop")
    assert len(ft.forecast(table.filter(~latest), 3, models="naive").update(table.filter(latest)).table) == 9
