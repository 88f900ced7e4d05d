import io
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from browser import open_report

import foretell as ft
from foretell.tabular import report
from foretell.tabular.ensemble import Stack


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "foretell", *map(str, arguments)], capture_output=True, text=True)


def test_fit_and_predict_on_the_command_line(houses, tmp_path):
    data, new, saved, report = (tmp_path / name for name in ("houses.csv", "new.csv", "m.foretell", "r.html"))
    houses(150).write_csv(data, separator=";", decimal_comma=True)
    houses(3, seed=1).with_columns(district=pl.lit("harbour")).write_csv(new)
    options = ["--target", "price", "--time", "sold", "--models", "ridge,knn", "--search", "n_neighbors=2,5"]
    fitted = run("fit", data, *options, "--save", saved, "--report", report)
    assert set(pl.read_csv(io.StringIO(fitted.stdout))["model"]) == {"ensemble", "ridge", "knn", "baseline"}
    assert "later rows" in fitted.stderr and "n_neighbors=5" in report.read_text()
    predicted = run("predict", saved, new)
    assert pl.read_csv(io.StringIO(predicted.stdout))["p90"].equals(ft.load(saved).apply(new).table["p90"])
    assert "'harbour'" in predicted.stderr
    refused = run("fit", data, "--target", "prize")
    assert refused.returncode == 2 and refused.stderr.startswith("Error: There is no column 'prize'")


def test_the_regression_report(default_model, tmp_path):
    page = default_model.report(tmp_path / "r.html").read_text()
    for part in ("baseline", "train_mse", "Predicted against actual", "Residuals", "importance", "Effect of area"):
        assert part in page


def test_a_report_on_classes_draws_and_keeps_text_as_text(houses, tmp_path):
    label = "<img src=x onerror=alert(1)>"
    frame = houses(150).with_columns(pl.col("district").replace("north", label)).rename({"area": "<script>"})
    model = ft.fit(frame.with_row_index("id"), target="district", models="ridge")
    with open_report(model.report(tmp_path / "r.html")) as page:
        text = page.inner_text("body")
    for part in ("Confusion matrix", "Calibration", "AUC", "Suspected leaks and ids", label, "<script>"):
        assert part in text


def test_the_effect_of_a_date_does_not_zigzag_with_the_weekday():
    days = pl.date_range(date(2023, 1, 1), date(2023, 12, 31), eager=True)
    frame = pl.DataFrame({"day": days, "y": days.dt.ordinal_day() / 10 + 50 * (days.dt.weekday() > 5).cast(int)})
    (effect,) = ft.fit(frame, target="y", models="linear")._explanation.effects
    assert effect.columns[0] == "day (weekday)" and effect[:, 1].diff().abs()[5] == pytest.approx(50)
    (effect,) = ft.fit(frame.with_columns(y=pl.col("y") + pl.int_range(365)), "y", models="linear")._explanation.effects
    assert effect.columns[0] == "day" and effect[:, 1].is_sorted()


def test_effects_share_a_scale_and_are_put_in_words(default_model):
    words, _, effects = default_model.sections()[0].blocks
    assert "the predicted price rises" in words.items[0] and "for 'old town'" in words.items[1]
    assert len({tuple(chart.layout["yaxis"]["range"]) for chart in effects.blocks}) == 1


def test_a_coefficient_that_contradicts_its_effect_is_remarked_on():
    random = np.random.default_rng(0)
    size = random.uniform(0, 2, 600)
    age = size**4 + random.normal(0, 1, 600)
    model = ft.fit(
        pl.DataFrame({"size": size, "age": age, "y": size**4 - 0.3 * age}),
        "y",
        models=["polynomial", "ridge"],
        search={"degree": 4},
    )
    tables = replace(model._tables, coefficients=pl.DataFrame({"feature": ["size", "age"], "coefficient": [3.0, 0.2]}))
    remark, _ = report.sections(model._pipeline, tables, model._explanation, [])[-1].blocks
    assert remark.text.startswith("For age, the coefficients point the other way")
    assert len(model.sections()[-1].blocks) == 1


def test_a_wide_table_is_shuffled_a_bounded_number_of_times(monkeypatch):
    x = np.random.default_rng(0).normal(size=(300, 600))
    model = ft.fit(x, 9 * x[:, 123] + 7 * x[:, 456], models="boosted", search={"n_estimators": 20}, split=0.5)
    calls, predict = [], Stack.predict
    monkeypatch.setattr(Stack, "predict", lambda *given: calls.append(1) or predict(*given))
    assert model.importance["feature"][:2].to_list() == ["x123", "x456"] and len(calls) < 400


def test_weights_costs_a_share_and_explanations_on_the_command_line(houses, tmp_path):
    data, saved = tmp_path / "houses.csv", tmp_path / "m.foretell"
    houses(100).write_csv(data)
    options = ["--weight", "area", "--costs", "old town=1000", "--split", "0.3", "--combiner", "ridge"]
    assert "1 fold" in run("fit", data, "--target", "district", "--models", "knn", *options, "--save", saved).stderr
    predicted = pl.read_csv(io.StringIO(run("predict", saved, data, "--explain").stdout))
    assert set(predicted["prediction"]) == {"old town"} and "explain_price" in predicted.columns
