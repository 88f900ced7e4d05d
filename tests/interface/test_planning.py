"""The parts of a planning cycle, used together."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import foretell as ft

QUICK = ["drift", "seasonal_naive"]


def monthly(**series):
    months = pl.date_range(date(2019, 1, 1), date(2030, 1, 1), "1mo", eager=True)
    return pl.concat(
        pl.DataFrame({"shop": name, "month": months[: len(own)], "sales": own}) for name, own in series.items()
    )


@pytest.fixture(scope="module")
def sales():
    """Shop d's rows stop at the end of 2022."""
    values = 100 + np.random.default_rng(0).normal(size=(4, 52))
    return monthly(a=values[0], b=values[1], c=values[2], d=values[3, :48])


@pytest.fixture(scope="module")
def plan(sales):
    return ft.forecast(sales.filter(pl.col("month") < date(2023, 1, 1)), 6, models=QUICK)


def rows(sales, *months):
    return sales.filter(pl.col("month").is_in([date(2023, month, 1) for month in months]))


def test_an_update_takes_another_horizon_and_keeps_its_record(sales, plan, tmp_path):
    longer = plan.update(rows(sales, 1), horizon=11)
    assert longer.table.filter(shop="a")["month"].to_list() == [date(2023, month, 1) for month in range(2, 13)]
    assert "horizon_changed" in [note.code for note in longer.notes]
    longer.save(tmp_path / "plan.foretell")
    shorter = ft.load(tmp_path / "plan.foretell").update(rows(sales, 2), horizon=2)
    assert len(shorter.table.filter(shop="a")) == 2
    assert shorter.track_record.by_step["rows"].to_list() == [6, 3]
    assert plan.update(rows(sales, 1), horizon=6).table.equals(plan.update(rows(sales, 1)).table)
    with pytest.raises(ft.InputError, match="horizon is 0"):
        plan.update(rows(sales, 1), horizon=0)


def test_the_headline_and_the_workbook_add_up_the_table_when_a_series_is_late(sales, plan, tmp_path):
    later = plan.update(rows(sales, 1, 2))
    assert len(later.table.filter(shop="d")) == 4
    said = later.summary().figures[-1].facts
    assert said["number"] == pytest.approx(later.table["forecast"].sum())
    assert said["low"] < said["number"] < said["high"]
    assert abs(said["change"]) < 0.02
    later.write(tmp_path / "plan.xlsx")
    summed = pl.read_excel(tmp_path / "plan.xlsx", sheet_name="All series")
    assert summed["Series counted"].to_list() == [4, 4, 4, 4, 3, 3]
    assert summed["Forecast"].sum() == pytest.approx(said["number"])


def test_a_forecast_that_has_no_actual_value_is_named(sales, plan):
    for forecast in (plan, plan.table):
        (note,) = (note for note in ft.evaluate(forecast, sales).notes if note.code == "series_without_actuals")
        assert note.facts["series"] == ["shop='d'"]
    assert "series_without_actuals" not in [n.code for n in ft.evaluate(plan.table.head(18), sales).notes]


@pytest.mark.parametrize(
    ("name", "shift", "opening"), [("value", 8, "Average"), ("value", 80, "Total"), ("profit", 8, "Total")]
)
def test_values_below_zero_have_no_total_unless_they_are_amounts(name, shift, opening):
    values = monthly(a=shift + 12 * np.sin(np.arange(48) * np.pi / 6)).drop("shop").rename({"sales": name})
    assert ft.forecast(values, 12, models=QUICK).summary().headline.startswith(f"{opening} {name} of about")


def test_a_budget_counts_only_for_totals_that_its_rows_make_up():
    days = pl.date_range(date(2023, 10, 1), date(2024, 2, 14), eager=True)
    history = pl.DataFrame({"day": days, "sales": 10 + np.random.default_rng(0).normal(size=len(days))})
    result = ft.forecast(history, 90, models=QUICK)
    starts = pl.date_range(date(2024, 1, 1), date(2024, 6, 1), "1mo", eager=True)
    for months in (starts, starts.dt.month_end()):
        budget = pl.DataFrame({"month": months, "budget": 300.0})
        assert result.total(per="quarter", to_date=True, above=budget)["above"].to_list() == [900, None]
        assert result.total(per="month", to_date=True, above=budget)["above"].to_list() == [300] * 4
        # January is missing; the horizon cuts February and May; a day is no month.
        for table, asked in (
            (budget[1:], {"per": "quarter", "to_date": True}),
            (budget, {}),
            (budget, {"over": "series"}),
        ):
            with pytest.raises(ft.InputError, match="cover the totals"):
                result.total(above=table, **asked)
