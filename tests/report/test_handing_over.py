import json
import re
import zipfile
from pathlib import Path

import fastexcel
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.cli import run
from foretell.table.reading import read_table

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
FORMULA = "{=1+1}"


def command(*words):
    with pytest.raises(SystemExit) as ended:
        run(list(map(str, words)))
    return ended.value.code


def test_a_workbook_holds_the_plan_and_reads_back_as_its_table(tmp_path):
    shops = pl.read_csv(EXAMPLES / "shops.csv").with_columns(pl.col("shop").replace("Airport", FORMULA))
    result = ft.forecast(shops.rename({"sales": "=sales"}), 3, models="drift")
    path = result.write(tmp_path / "plan.xlsx")
    book = fastexcel.read_excel(path)
    assert book.sheet_names == ["Forecast", "By period", "Totals", "All series", "Accuracy", "Notes"]
    sheets = {name: book.load_sheet(name).to_polars() for name in book.sheet_names}
    assert_frame_equal(sheets["Forecast"], result.table, check_dtypes=False)
    assert sheets["By period"].columns == ["shop", "Jan 2025", "Feb 2025", "Mar 2025"]
    assert sheets["By period"][:, 1:].to_numpy().ravel() == pytest.approx(result.table["forecast"].to_numpy())
    assert_frame_equal(sheets["Totals"], result.total(), check_dtypes=False)
    assert sheets["All series"]["Forecast"].to_list() == pytest.approx(result.total("series")["forecast"].to_list())
    assert {result.summary().headline, *result.notes} <= set(sheets["Notes"][:, 1])
    with zipfile.ZipFile(path) as archive:
        pages = [archive.read(name) for name in archive.namelist() if "worksheets/sheet" in name]
    assert all(b'state="frozen"' in page and not re.search(b"<f[ >]", page) for page in pages)
    read = read_table(path).frame
    assert read.columns == result.table.columns and FORMULA in read["shop"]


def test_the_command_writes_a_summary_and_the_further_tables(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    short = pl.DataFrame({"shop": "New", "month": ["2024-11-01", "2024-12-01"], "sales": [5, 6]})
    pl.concat([pl.read_csv(EXAMPLES / "shops.csv"), short]).write_csv("shops.csv")
    outputs = {name: f"{name}.parquet" for name in ("components", "backtest", "series")} | {"json": "run.json"}
    flags = [f"--{name}={path}" for name, path in outputs.items()]
    assert command("forecast", "shops.csv", "--models", "drift", "-o", "plan.csv", *flags) == 0
    result, summary = ft.forecast("shops.csv", models="drift"), json.loads(Path("run.json").read_text())
    for name in ("components", "backtest", "series"):
        assert_frame_equal(pl.read_parquet(outputs[name]), getattr(result, name))
    assert summary["outputs"] == outputs | {"table": "plan.csv"} and len(summary["notes"]) == len(result.notes)
    assert summary["figures"][-1]["number"] == pytest.approx(result.table["forecast"].sum())
    [warning] = [each for each in summary["warnings"] if each["series"] == ["New"]]
    assert warning["code"] in [each.code for each in result.warnings]
    assert f"Warning: {warning['text']}" in capfd.readouterr().err and "Warning: " in repr(result)


def test_other_jobs_write_a_summary_but_no_forecast_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("inspect", EXAMPLES / "airline.csv", "--json", "run.json") == 0
    summary = json.loads(Path("run.json").read_text())
    assert {figure["number"] for figure in summary["figures"]} == {0} and "monthly" in summary["verdict"]
    assert command("embed", EXAMPLES / "bakery.csv", "--save", "model.foretell", "-o", "map.csv") == 0
    assert command("predict", "model.foretell", EXAMPLES / "bakery.csv", "--series", "a.csv", "-o", "b.csv") == 2
    assert not Path("b.csv").exists()
