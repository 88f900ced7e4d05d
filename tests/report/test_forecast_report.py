import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browser import open_report

import foretell as ft
from foretell.report.blocks import Listing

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


def outlook(result):
    return result.summary().figures[-1].facts


def test_the_headline_gives_the_years_total_its_band_and_its_growth(airline):
    said = re.fullmatch(
        r"About (\S+) passengers in 1961 \((\S+) to (\S+)\), up (\S+)% on a year earlier\.", airline.summary().headline
    )
    *amounts, growth = (float(text.replace(",", "")) for text in said.groups())
    total = airline.total().select("forecast", "p10", "p90").row(0)
    assert amounts == pytest.approx(total, abs=5)
    assert growth == pytest.approx(100 * (total[0] / 5714 - 1), abs=0.5)


def test_many_series_are_totalled_and_weighed_by_volume():
    random, steps = np.random.default_rng(0), np.arange(48)
    small = {f"kiosk {index}": 10 + random.normal(0, 0.1, 48) for index in range(5)}
    table = monthly(small | {"store": 1000 + 30 * steps + random.normal(0, 200, 48), "closed": [300] * 38})
    result = ft.forecast(table, 12, models=QUICK)
    total, earlier = result.total(["time", "series"]), table.filter(pl.col("month") >= "2018")["sales"].sum()
    assert "sales over 6 series in 2019" in result.summary().headline
    assert [outlook(result)[name] for name in ("number", "low", "high")] == pytest.approx(
        total.select("forecast", "p10", "p90").row(0)
    )
    assert outlook(result)["change"] == pytest.approx(total["forecast"][0] / earlier - 1)
    rows = result.backtest.filter(model="ensemble")
    wape = (rows["actual"] - rows["forecast"]).abs().sum() / rows["actual"].sum()
    assert result.summary().figures[0].facts["number"] == pytest.approx(wape)


# A sample cannot show that series share nothing at all, so their band is then on the wide side.
@pytest.mark.parametrize(("shared", "widest"), [(0.0, 2.0), (0.3, 1.25)])
def test_a_sample_of_very_many_series_gives_their_totals_band(shared, widest, monkeypatch):
    monkeypatch.setattr("foretell.forecasting.learning.cutoffs._MOST_SERIES", 150)
    random = np.random.default_rng(0)
    values = 100 + random.normal(size=(900, 48)) + shared * random.normal(size=48)
    result = ft.forecast(monthly({str(index): own for index, own in enumerate(values)}), 6, models="naive")
    total, said = result.total(["time", "series"]).row(0, named=True), outlook(result)
    assert said["number"] == pytest.approx(total["forecast"])
    assert 0.75 < (said["high"] - said["low"]) / (total["p90"] - total["p10"]) < widest


def test_what_does_not_add_up_is_not_totalled():
    prices = ft.forecast(shops(3).rename({"sales": "unit_price"}), 6, models=QUICK)
    assert prices.summary().headline.startswith("Average unit_price of about")
    assert outlook(prices)["number"] == pytest.approx(prices.table["forecast"].mean())
    both = ft.forecast(EXAMPLES / "bakery.csv", 3, target=["loaves", "price"], models=QUICK)
    assert " loaves in the next 3 days" in both.summary().headline
    assert outlook(both)["number"] == pytest.approx(both.table["forecast"][:3].sum())
    assert len(both.plot().data[0].x) > 364


def test_a_saved_forecast_keeps_its_date_and_its_band(airline, tmp_path, monkeypatch):
    path = airline.save(tmp_path / "saved.foretell")
    monkeypatch.setattr("foretell.forecasting.totals.paths.SamplePaths", None)
    monkeypatch.setattr("foretell.forecasting.report.outlook.datetime", None)
    before, after = airline.summary(), ft.load(path).summary()
    assert (after.made, after.headline) == (before.made, before.headline) and after.made


def test_the_plot_draws_a_chosen_series_over_its_actuals():
    table = shops(3)
    result = ft.forecast(table.filter(pl.col("month") < "2019-07"), 6, by="shop", hierarchy=True, models=QUICK)
    later = table.filter(pl.col("month") >= "2019-07")
    own, total = later.filter(shop="shop 001")["sales"], later["sales"].to_numpy().reshape(3, 6).sum(axis=0)
    for name, expected in [("shop 001", own), ({"shop": "shop 001"}, own), ("Total", total)]:
        np.testing.assert_allclose(result.plot(name, later).data[-1].y, expected, rtol=1e-4)
    with pytest.raises(ft.InputError, match="'shop 000'"):
        result.plot("nowhere")


def test_the_list_has_the_worst_first():
    sections = ft.forecast(shops(40), 6, models=QUICK).sections()
    [listing] = [block for section in sections for block in section.blocks if isinstance(block, Listing)]
    assert listing.frame.height == 40 and listing.frame["Series"][0] == HOSTILE
    assert listing.frame["Typical error"].is_sorted(descending=True)


@pytest.mark.parametrize("items", [("bread", "Total"), (1, 2)])
def test_a_hierarchy_names_its_totals_and_scores_its_levels(items):
    table = monthly({"Leeds": np.arange(40) % 7 + 5, "York": np.arange(40) % 5 + 9})
    table = pl.concat([table.with_columns(item=pl.lit(item)) for item in items])
    result = ft.forecast(table, 3, by=["shop", "item"], hierarchy=True, models=QUICK)
    blocks = {section.title: section.blocks for section in result.sections()}
    names = set(blocks["Every series"][0].frame["Series"])
    assert len(names) == 9 and {"Total", "York (total)", f"{items[1]} (total)", f"Leeds · {items[0]}"} <= names
    assert blocks["Leaderboard"][-1].frame["Series"].to_list() == [1, 2, 2, 4]
    summary, total = result.summary(), result.table.filter(level="Total")["forecast"].sum()
    assert "The grand total was off by" in summary.verdict
    assert outlook(result)["number"] == pytest.approx(total)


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


def test_the_headline_and_the_forecast_show_without_scripts(airline, tmp_path):
    with open_report(airline.report(tmp_path / "report.html"), width=375, scripts=False) as page:
        assert page.inner_text(".headline") == airline.summary().headline
        assert page.locator("#section-1 tbody td:first-child").all_inner_texts()[::11] == ["Jan 1961", "Dec 1961"]
        assert not page.locator(".chart").first.is_visible()


def test_many_series_can_be_searched_sorted_downloaded_and_printed(tmp_path):
    table = shops(260).with_columns(pl.col("shop").str.replace("shop 0*", "T")).rename({"sales": "<i>sales</i>"})
    result = ft.forecast(table, 6, models=QUICK)
    with open_report(result.report(tmp_path / "report.html")) as page:
        names = page.locator(".listing > .scroll td:first-child")

        def drawn(name):
            page.locator(".detail").get_by_text(f"{name}: forecast", exact=True).wait_for()
            return page.evaluate("document.querySelector('.detail .chart').data")

        assert names.count() == 200 and names.first.inner_text() == HOSTILE
        assert page.locator(".ytitle").first.text_content() == "<i>sales</i>"
        names.nth(3).click()
        drawn(names.nth(3).inner_text())
        for name in ("T2", "T25", "T130"):
            page.fill("input[type=search]", name.lower())
            history, _, forecast = drawn(name)
            own = result.table.filter(shop=name)
            assert names.first.inner_text() == name and forecast["x"] == own["month"].cast(pl.String).to_list()
            np.testing.assert_allclose(forecast["y"], own["forecast"], rtol=1e-4)
            np.testing.assert_allclose(history["y"], table.filter(shop=name)[-36:, 2], rtol=1e-4)
        assert page.locator(".detail .js-plotly-plot").count() == 2 and page.inner_text(".detail td") == "Jan 2020"
        page.fill("input[type=search]", "nowhere")
        assert names.count() == 0 and page.inner_text(".finder output") == "0 of 260 series"

        page.fill("input[type=search]", "")
        page.click(".listing th:text('Average forecast')")
        largest = result.table.group_by("shop").agg(pl.mean("forecast")).sort("forecast")["shop"]
        assert names.first.inner_text() in largest[-2:] and page.locator(".listing .drawn").count() == 200

        with page.expect_download() as download:
            page.click("#section-1 .download")
        assert download.value.path().read_bytes() == result.write(tmp_path / "table.csv").read_bytes()

        page.set_viewport_size({"width": 700, "height": 900})
        page.emulate_media(media="print")
        page.pdf()
        assert names.count() == 260 and page.inner_text(".printed") == "260 of 260 series."
        hidden = "box => box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1"
        assert not page.evaluate(f"[...document.querySelectorAll('.scroll')].some({hidden})")
