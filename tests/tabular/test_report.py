import io
import subprocess
import sys
from datetime import date

import polars as pl
from browser import open_report

import foretell as ft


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
    assert effect[:, 1].is_sorted()
