import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browser import open_report

import foretell as ft
from foretell.report.blocks import Listing, charts_in

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
QUICK = ["drift", "seasonal_naive"]
HOSTILE = "<script>alert(1)</script><b>"


def monthly(series):
    """A long table from each series' name and values."""
    frames = []
    for name, values in series.items():
        months = [f"{2015 + step // 12}-{step % 12 + 1:02}-01" for step in range(len(values))]
        frames.append(pl.DataFrame({"shop": name, "month": months, "sales": np.asarray(values, dtype=float)}))
    return pl.concat(frames)


def shops(count):
    random = np.random.default_rng(0)
    series = {f"shop {index:03}": 100 + index + random.normal(size=60) for index in range(count - 1)}
    return monthly(series | {HOSTILE: random.uniform(10, 190, 60)})


@pytest.fixture(scope="module")
def airline():
    return ft.forecast(EXAMPLES / "airline.csv", 12, models=["ets", "drift"])


def test_the_verdict_agrees_with_the_backtest(airline):
    rows = airline.backtest.filter(model="ensemble")
    naive = airline.backtest.filter(model="seasonal_naive")
    error, naive_error = ((table["actual"] - table["p50"]).abs().mean() for table in (rows, naive))
    held = rows["actual"].is_between(rows["p10"], rows["p90"]).mean()
    said = re.search(r"off by ([\d.]+), or ([\d.]+)%.* (\d+)% less error.* held (\d+)%", airline.summary().verdict)
    assert float(said[1]) == pytest.approx(error, rel=0.01)
    assert float(said[2]) == pytest.approx(100 * error / rows["actual"].mean(), abs=0.06)
    assert float(said[3]) == pytest.approx(100 * (1 - error / naive_error), abs=3)
    assert float(said[4]) == pytest.approx(100 * held, abs=0.5)


def test_a_forecast_that_loses_to_the_naive_one_says_so():
    values = np.tile([10, 50, 90, 20, 70, 30, 80, 15, 60, 40, 95, 25], 6) + np.random.default_rng(0).normal(size=72)
    summary = ft.forecast(monthly({"a": values}), 12, models="drift").summary()
    assert "more error than the naive forecast" in summary.verdict
    assert summary.figures[1].tone == "caution"


def test_values_that_cross_zero_get_no_percentage_error():
    summary = ft.forecast(monthly({"a": np.random.default_rng(0).normal(size=60)}), 6, models=QUICK).summary()
    assert "%" not in summary.figures[0].value


def test_several_targets_are_named_in_the_title():
    result = ft.forecast(EXAMPLES / "bakery.csv", 3, target=["loaves", "price"], models=QUICK)
    assert result.summary().title == "Forecast of loaves and price"


def test_the_plot_draws_the_table(airline):
    traces = {trace.name: trace for trace in airline.plot().data}
    np.testing.assert_allclose(traces["Forecast"].y, airline.table["forecast"], rtol=1e-4)
    assert list(traces["Forecast"].x) == airline.table["month"].cast(pl.String).to_list()
    assert max(traces["80% band"].y) == pytest.approx(airline.table["p90"].max(), rel=1e-4)


@pytest.mark.parametrize(
    "series",
    [
        {"a": [3, 4]},
        {"a": [7] * 40},
        {"a": [0] * 40},
        {"a": [0] * 20 + [5] + [0] * 19},
        {"a": np.arange(1, 41) * 1e-12},
        {"a": [1], "b": [1, 2], "c": np.arange(40), "d": [0] * 40, "e": -np.arange(30)},
        {"a": [1, 2], "b": [3, 5]},
    ],
    ids=["two points", "flat", "zero", "one sale", "tiny", "ragged", "all short"],
)
def test_awkward_series_get_a_report_in_words(series, tmp_path):
    result = ft.forecast(monthly(series), 3, target="sales", by="shop", missing="unknown", models=QUICK)
    page = result.report(tmp_path / "report.html").read_text("utf-8").partition("</main>")[0]
    assert re.findall(r".{20}\b(?:nan|NaN|inf|None|Infinity)\b", page + repr(result)) == []
    assert 'class="chart"' in page


def test_many_series_draw_the_worst_and_the_largest():
    sections = ft.forecast(shops(400), 6, models=QUICK).sections()
    [listing] = [block for section in sections for block in section.blocks if isinstance(block, Listing)]
    assert listing.frame.height == 400 and listing.frame["Series"][0] == HOSTILE
    assert listing.frame["Typical error"].is_sorted(descending=True)
    drawn = {listing.frame["Series"][row]: next(charts_in(blocks)).title for row, blocks in listing.details.items()}
    assert {HOSTILE, "shop 398"} <= set(drawn) and len(drawn) <= 200
    assert all(title.startswith(name) for name, title in drawn.items())


@pytest.mark.parametrize("items", [("bread", "Total"), (1, 2)])
def test_a_hierarchy_names_its_totals_and_scores_its_levels(items):
    table = monthly({"Leeds": np.arange(40) % 7 + 5, "York": np.arange(40) % 5 + 9})
    table = pl.concat([table.with_columns(item=pl.lit(item)) for item in items])
    result = ft.forecast(table, 3, by=["shop", "item"], hierarchy=True, models=QUICK)
    blocks = {section.title: section.blocks for section in result.sections()}
    names = set(blocks["Every series"][0].frame["Series"])
    assert len(names) == 9 and {"Total", "York (total)", f"{items[1]} (total)", f"Leeds · {items[0]}"} <= names
    assert blocks["Leaderboard"][-1].frame["Series"].to_list() == [1, 2, 2, 4]
    summary, total = result.summary(), result.table.filter(level="Total")["forecast"].mean()
    assert "The grand total was off by" in summary.verdict
    assert float(summary.figures[-1].value) == pytest.approx(total, abs=0.1)


def test_sales_that_are_mostly_zero_get_their_error_in_units():
    result = ft.forecast(monthly({"Leeds": 3.0 * (np.arange(40) % 5 == 0)}), 3, models="intermittent")
    assert "%" not in result.summary().figures[0].value


def test_one_series_in_a_narrow_browser(airline, tmp_path):
    with open_report(airline.report(tmp_path / "report.html"), width=375) as page:
        assert page.inner_text(".verdict") == airline.summary().verdict
        titles = ["Forecast", "What drives it", "Backtests", "Leaderboard", "Residuals", "Notes"]
        assert page.locator("h2").all_inner_texts() == titles
        assert page.locator(".chart").first.locator(".scatterlayer .trace").count() == 4
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_many_series_can_be_searched_in_a_browser(tmp_path):
    result = ft.forecast(shops(210).rename({"sales": "<i>sales</i>"}), 6, models=QUICK)
    with open_report(result.report(tmp_path / "report.html")) as page:
        names, title = page.locator(".listing > .scroll td:first-child"), page.locator(".detail h3").first
        assert names.count() == 200 and names.first.inner_text() == HOSTILE
        names.last.scroll_into_view_if_needed()
        names.nth(209).wait_for()
        assert page.locator(".ytitle").first.text_content() == "<i>sales</i>"
        names.nth(3).click()
        assert title.inner_text() == f"{names.nth(3).inner_text()}: forecast"
        page.fill("input[type=search]", "SHOP 207")
        assert names.all_inner_texts() == ["shop 207"] and title.inner_text() == "shop 207: forecast"
        assert page.locator(".detail .js-plotly-plot").count() == 2
        page.fill("input[type=search]", "nowhere")
        assert names.count() == 0 and page.inner_text(".finder output") == "0 of 210 series"
