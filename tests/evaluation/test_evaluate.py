"""Every score is checked against a join written out by hand."""

import re
from datetime import date
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from interface.samples import monthly, months, priced, seasonal, shops
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.cli import run

ALL = shops(3, 54)
HISTORY, LATER = (
    ALL.filter(rows) for rows in (pl.col("month") < date(2019, 1, 1), pl.col("month") >= date(2019, 1, 1))
)
MISS = (pl.col("forecast") - pl.col("sales")).abs()
BY_HAND = {
    "wape": MISS.sum() / pl.col("sales").abs().sum(),
    "bias": pl.col("forecast").sum() / pl.col("sales").sum() - 1,
    "mae": MISS.mean(),
    "rmse": (MISS**2).mean().sqrt(),
    "coverage": pl.col("sales").is_between("p10", "p90").mean(),
}


@pytest.fixture(scope="module")
def result():
    return ft.forecast(HISTORY, 12, models="theta")


def assert_scores(scores, forecasts, actuals, on=("shop", "month")):
    expected = forecasts.join(actuals, on=on).select(**BY_HAND)
    assert_frame_equal(scores.select(*BY_HAND), expected, rel_tol=1e-5, abs_tol=1e-6)


def codes(found):
    return [warning.code for warning in found.warnings]


def command(*words):
    with pytest.raises(SystemExit) as ended:
        run([*map(str, words)])
    return ended.value.code


def test_a_result_is_scored_overall_by_series_and_by_step(result):
    found, rows = result.evaluate(LATER), result.table.join(LATER, on=["shop", "month"], maintain_order="left")
    assert_scores(found.scores, result.table, LATER)
    assert found.scores["name"].to_list() == ["forecast"]
    assert_frame_equal(found.by_series["shop", *BY_HAND], rows.group_by("shop").agg(**BY_HAND).sort("shop"))
    assert_frame_equal(found.by_step[list(BY_HAND)], rows.group_by("month").agg(**BY_HAND).sort("month").drop("month"))
    assert found.by_step["step"].to_list() == [1, 2, 3, 4, 5, 6]
    assert_frame_equal(
        found.table["shop", "month", "forecast", "actual"],
        rows["shop", "month", "forecast"].with_columns(actual=rows["sales"]),
    )
    assert found.warnings == []


def test_naive_and_mase_come_from_the_history_wherever_it_is_known(result):
    past, actual = HISTORY["sales"].to_numpy().reshape(3, -1), LATER["sales"].to_numpy().reshape(3, -1)
    misses = np.abs(result.table["forecast"].to_numpy().reshape(3, -1)[:, :6] - actual)
    mase = (misses / np.abs(past[:, 12:] - past[:, :-12]).mean(axis=1, keepdims=True)).mean()
    expected = mase, misses.sum() / np.abs(past[:, -12:-6] - actual).sum()
    for found in (result.evaluate(LATER), result.evaluate(ALL), ft.evaluate(result.table, ALL)):
        assert found.scores["mase", "versus_naive"].row(0) == pytest.approx(expected)
    assert ft.evaluate(result.table, LATER).scores["mase", "versus_naive"].row(0) == (None, None)


def test_several_are_compared_on_the_rows_that_all_have(result, tmp_path):
    edited = result.table.with_columns(pl.when(pl.col("shop") != "s001").then(pl.col("forecast") + 9).alias("forecast"))
    edited.with_columns(remark=pl.lit("by sales")).write_excel(tmp_path / "plan.xlsx")
    found = ft.evaluate({"ours": result.save(tmp_path / "ours.foretell"), "sales": tmp_path / "plan.xlsx"}, LATER)
    kept = LATER.filter(pl.col("shop") != "s001")
    assert_scores(found.scores.filter(name="ours"), result.table, kept)
    assert_scores(found.scores.filter(name="sales"), edited, kept)
    assert found.scores["versus_naive"].null_count() == 0
    assert "'sales' differs from 'ours' in 12 rows" in repr(found).replace("\n", " ")
    assert "By series" in found.report(tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(ft.InputError):
        found.report(tmp_path / "plan.xlsx")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 3), st.integers(1, 5))
def test_tables_of_any_size_and_order_with_gaps_and_other_columns(seed, count, length):
    random, table = np.random.default_rng(seed), shops(count, length).with_columns(item=pl.lit(7))
    forecasts = table.select("shop", "item", "month", forecast=pl.col("sales") + random.normal(0, 5, len(table)))
    forecasts = forecasts.with_columns(p10=pl.col("forecast") - 4, p90=pl.col("forecast") + 4)
    actuals = table.sample(max(len(table) - 2, 1), shuffle=True, seed=seed)
    assert_scores(ft.evaluate(forecasts.reverse(), actuals, target="sales").scores, forecasts, actuals)


def test_another_tools_layout(result):
    theirs = result.table.select("shop", ds=pl.col("month").dt.month_end(), yhat="forecast", promotion=pl.lit(0))
    actuals = LATER.with_columns(promotion=pl.int_range(pl.len()) % 2)
    found = ft.evaluate(theirs.to_pandas(), actuals.with_columns(price=2.5).to_pandas())
    assert found.scores["wape"].tolist() == pytest.approx(result.evaluate(LATER).scores["wape"].to_list())
    assert len(found.table) == len(LATER)
    with pytest.raises(ft.InputError, match="Several columns"):
        ft.evaluate(theirs, actuals.with_columns(orders=pl.col("sales") * 1.2))
    both = ft.evaluate(result.table.with_columns(budget=100), LATER, columns=["forecast", "budget"]).scores
    assert both["name"].to_list() == ["forecast", "budget"]
    assert both["bias"][1] == pytest.approx(100 / LATER["sales"].mean() - 1)
    assert_scores(result.evaluate(LATER.rename({"sales": "actual"})).scores, result.table, LATER)


def test_finer_actuals_are_combined_and_a_part_period_is_left_out():
    days = pl.DataFrame({"day": pl.date_range(date(2015, 1, 1), date(2019, 3, 10), eager=True), "sales": 2.0})
    old, new = days.filter(pl.col("day") < date(2019, 1, 12)), days.filter(pl.col("day") >= date(2019, 1, 12))
    result = ft.forecast(old, 4, freq="month", aggregate="sum", models="naive")
    for found in (result.evaluate(new), ft.evaluate(result.table, days, aggregate="sum")):
        assert found.table["actual"].to_list() == [62, 56]
    with pytest.raises(ft.InputError, match="aggregate"):
        ft.evaluate(result.table, days)
    with pytest.raises(ft.InputError, match="are monthly, but the forecast is daily"):
        ft.evaluate(days.rename({"sales": "forecast"}), LATER.filter(shop="s000").drop("shop"))


def test_drivers_totals_wide_tables_and_plain_lists():
    history, ahead = priced(60)
    driven = ft.forecast(history, 7, future=ahead.drop("sales"), target="sales", models="naive")
    assert_scores(driven.evaluate(ahead.drop("price")).scores, driven.table, ahead, ("shop", "day"))
    summed = ft.forecast(HISTORY, 6, hierarchy=True, models="naive")
    assert_scores(summed.evaluate(LATER).scores, summed.table, LATER)
    wide = ft.forecast(HISTORY.pivot("shop", index="month"), 6, target="*", models="naive")
    for actuals in (LATER.pivot("shop", index="month"), LATER.rename({"shop": "series", "sales": "value"})):
        assert_scores(wide.evaluate(actuals).scores, wide.table.rename({"series": "shop"}), LATER)
    assert ft.forecast([1.0, 2, 3, 4], 3, models="naive").evaluate([5, 7]).scores["mae"].item() == 2


def test_what_cannot_be_matched_is_named(result):
    misspelt = LATER.with_columns(pl.col("shop").replace("s001", "s01"))
    for forecast in (result, result.table):
        assert ft.evaluate(forecast, misspelt).warnings[0].series == ["shop='s01'"]
        with pytest.raises(ft.InputError, match=r"It runs from 2019-01-01 to 2019-12-01.*to 2018-12-01"):
            ft.evaluate(forecast, HISTORY)
    twice = pl.concat([result.table, result.table.with_columns(forecast=1.0)])
    for forecast, cause in [({}, "no forecast"), (HISTORY, "no column 'forecast'"), (twice, "one row for each")]:
        with pytest.raises(ft.InputError, match=cause):
            ft.evaluate(forecast, LATER)


def test_the_record_holds_every_replaced_forecast_through_saving_and_relearning(result, tmp_path):
    assert result.track_record.table.is_empty()
    assert "No earlier forecast" in repr(result.track_record)
    replaced, told, rows = [], set(), pl.concat([LATER, monthly(new=seasonal(54))[49:]])
    for month in months(6, skip=48):
        replaced.append(result.table)
        result = ft.load(result.update(rows.filter(month=month)).save(tmp_path / "plan.foretell"))
        told |= {note.code for note in result.notes}
    assert "learned_again" in told
    assert "lasting_bias" not in told
    corrected = result.update(rows.filter(month=month))
    for each in (result, corrected):
        assert_scores(each.track_record.scores, pl.concat(replaced), rows)
    assert result.track_record.by_step["rows"].to_list() == [22, 18, 14, 10, 6, 3]
    assert command("evaluate", tmp_path / "plan.foretell", "--detail", "step", "-o", tmp_path / "steps.parquet") == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "steps.parquet"), result.track_record.by_step)


@pytest.mark.parametrize(("growth", "named"), [([1.08, 1.08], []), ([1.0, 1.08], ["shop='small'"])])
def test_a_lasting_bias_is_warned_of(growth, named):
    steps, noise = np.arange(30), np.random.default_rng(0).normal(1, 0.01, (2, 30))
    table = monthly(large=1e5 * growth[0] ** steps * noise[0], small=growth[1] ** steps * noise[1])
    result = ft.forecast(table.filter(pl.col("month") < date(2017, 1, 1)), 3, models="naive")
    for month in months(6, skip=24):
        result = result.update(table.filter(month=month))
    [warning] = result.track_record.warnings
    assert (warning.code, warning.series, warning in result.warnings) == ("lasting_bias", named, True)
    assert warning.facts["bias"] == pytest.approx(1 / 1.08 - 1, abs=0.01)


def test_the_leaderboard_has_wape_and_bias(result):
    expected = result.backtest.filter(model="ensemble").rename({"actual": "sales"}).select(**BY_HAND)
    assert_frame_equal(result.leaderboard.filter(model="ensemble")["wape", "bias"], expected["wape", "bias"])


def test_the_command_compares_files_and_overwrites_none(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result.save("ours.foretell")
    result.table.write_csv("edited.csv")
    LATER.write_csv("later.csv", separator=";", decimal_comma=True)
    assert command("evaluate", "ours.foretell", "edited.csv", "later.csv", "--decimal", ",", "-o", "scores.csv") == 0
    scores = pl.read_csv("scores.csv")
    assert scores["name"].to_list() == ["ours", "edited"]
    assert_scores(scores[1], result.table, LATER)
    assert command("evaluate", "edited.csv", "later.csv", "-o", "edited.csv") == 2
    assert command("evaluate", "edited.csv") == 2


def houses(seed, shift=0.0):
    random = np.random.default_rng(seed)
    area, age, town = random.normal(80 + shift, 10, 400), random.uniform(0, 50, 400), random.choice(["a", "b"], 400)
    return pl.DataFrame({"area": area, "age": age, "town": town, "price": 2 * area - age + random.normal(0, 3, 400)})


def test_a_fitted_model_is_scored_on_later_rows_with_their_drift(tmp_path):
    model = ft.fit(houses(0), "price", models="linear")
    found = model.evaluate(houses(1))
    expected = model.predict(houses(1)).rename({"prediction": "forecast", "price": "sales"}).select(**BY_HAND)
    assert_frame_equal(found.scores["mae", "rmse", "coverage"], expected["mae", "rmse", "coverage"])
    assert (found.warnings, found.drift["drifted"].any()) == ([], False)
    moved = ft.evaluate(
        model.save(tmp_path / "model"), houses(1, 20).with_columns(pl.col("price") + 9, town=pl.lit("a"))
    )
    assert set(moved.drift.filter("drifted")["column"]) == {"area", "town"}
    assert codes(moved) == ["columns_drifted", "error_has_grown"]
    assert "the mean went from" in moved.report(tmp_path / "drift.html").read_text("utf-8")
    with pytest.raises(ft.InputError, match="no column 'price'"):
        model.evaluate(houses(1).drop("price"))


def test_classes_are_scored_and_an_unseen_one_counts_as_missed():
    old, new = (
        houses(seed).with_columns(price=pl.when(pl.col("price") > 135).then(pl.lit("high")).otherwise(pl.lit("low")))
        for seed in (0, 1)
    )
    model = ft.fit(old, "price", models="linear")
    new[0, "price"] = "unsold"
    found, predicted = model.evaluate(new), model.predict(new)
    assert found.scores["accuracy"].item() == pytest.approx((predicted["prediction"] == new["price"]).mean())
    assert found.scores["auc"].item() > 0.8
    assert "classes_unseen" in codes(found)


def test_our_own_workbook_is_read_back_after_editing(result, tmp_path):
    with ZipFile(result.write(tmp_path / "plan.xlsx")) as book, ZipFile(tmp_path / "edited.xlsx", "w") as copy:
        for name in book.namelist():
            part = book.read(name)
            copy.writestr(name, re.sub(rb'(r="C2"[^>]*><v>)[^<]+', rb"\g<1>500", part) if "sheet1" in name else part)
    edited = result.table.clone()
    edited[0, "forecast"] = 500
    found = ft.evaluate({name: tmp_path / f"{name}.xlsx" for name in ("plan", "edited")}, LATER)
    assert_scores(found.scores[0], result.table, LATER)
    assert_scores(found.scores[1], edited, LATER)
    assert_frame_equal(
        pl.read_excel(found.write(tmp_path / "scores.xlsx"), sheet_name="By step")[["wape"]], found.by_step[["wape"]]
    )


def test_many_rare_categories_are_no_drift_until_they_are_new():
    random = np.random.default_rng(0)
    places = [f"place {number}" for number in range(80)]
    old, new = (houses(seed).with_columns(place=random.choice(places, 400)) for seed in (0, 1))
    model = ft.fit(old, "price", models="linear")
    assert not model.evaluate(new).drift["drifted"].any()
    moved = model.evaluate(new.with_columns(pl.col("place") + " east"))
    assert moved.drift.filter("drifted")["column"].to_list() == ["place"]


def test_only_the_rows_that_an_update_showed_are_scored():
    facts = pl.DataFrame({"shop": ["s000", "s001", "s002", "s003"], "size": [1, 2, 3, 3]})
    first = ft.forecast(HISTORY, 4, attributes=facts, models="naive")
    rows = shops(4, 54).filter(pl.col("month") >= date(2019, 1, 1))
    assert_scores(first.evaluate(rows).scores, first.table, rows)
    second = first.update(rows.filter(pl.col("shop") < "s002", month=date(2019, 1, 1)))
    assert_scores(second.evaluate(rows).scores, second.table, rows)


def test_capitals_do_not_matter_between_tables(result):
    shouted = pl.col("shop").str.to_uppercase()
    assert LATER.select(shouted != pl.col("shop")).to_series().all()
    exported = LATER.with_columns(shouted).rename(str.upper)
    assert_scores(ft.evaluate(result.table, exported).scores, result.table, LATER)
    both = ft.evaluate({"ours": result, "typed": result.table.with_columns(shouted)}, LATER)
    assert_scores(both.scores[1], result.table, LATER)


def test_a_forecast_in_the_place_of_the_actual_values_is_named(result, tmp_path):
    result.save(tmp_path / "plan.foretell")
    for last in (result, tmp_path / "plan.foretell"):
        with pytest.raises(ft.InputError, match="Give the actual values last"):
            ft.evaluate(LATER, last)
