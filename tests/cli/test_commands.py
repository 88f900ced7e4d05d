"""The commands, run in this process for speed. test_process.py covers what needs a real one."""

import inspect
import io
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.cli import commands, run
from foretell.forecasting.result import ForecastResult

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
AIRLINE = "forecast airline.csv --models drift"


@pytest.fixture
def foretell(tmp_path, monkeypatch, capfd):
    """Run a command line in a folder of the examples; gives its status, output and messages."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def call(line):
        with pytest.raises(SystemExit) as ended:
            run(line.split())
        return ended.value.code, *capfd.readouterr()

    return call


def read(text):
    return pl.read_csv(io.StringIO(text), try_parse_dates=True)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_every_argument_of_forecast_is_a_flag():
    arguments = set(inspect.signature(ft.forecast).parameters) - {"data", "client", "progress"}
    assert arguments <= set(inspect.signature(commands.forecast).parameters)


@pytest.mark.parametrize("job", ["forecast", "fit", "inspect", "cluster", "anomalies", "embed", "topics"])
def test_every_flag_is_a_keyword_of_the_library(job):
    flags = set(inspect.signature(getattr(commands, job)).parameters)
    own = {"file", "output", "report", "save", "quiet", "scheduler", "json", "components", "backtest", "series"}
    assert flags - own <= set(inspect.signature(getattr(ft, job)).parameters)


@pytest.mark.parametrize(("name", "columns"), [("airline.csv", ["month"]), ("shops.csv", ["shop", "month"])])
def test_the_examples_need_no_flags_and_a_pipe_gets_csv(foretell, name, columns):
    status, output, messages = foretell(f"forecast {name}")
    assert status == 0 and "Note: " in messages
    assert read(output).columns == [*columns, "forecast", "p10", "p50", "p90"]


def test_flags_give_what_the_library_gives(foretell):
    flags = "--horizon 3 --quantiles 0.025,0.5 0.975 --bounds -5 none --models naive drift --windows 2 --quiet"
    _, output, messages = foretell(f"forecast airline.csv {flags}")
    settings = {"quantiles": [0.025, 0.5, 0.975], "bounds": (-5, None), "models": ["naive", "drift"], "windows": 2}
    assert_frame_equal(read(output), ft.forecast("airline.csv", 3, **settings).table)
    assert messages == ""


@pytest.mark.parametrize(
    "words",
    ["two.csv --by shop item", "two.csv --by shop --by item", "--by shop item two.csv", "--by=shop item -- two.csv"],
)
def test_a_list_option_takes_several_values(foretell, words):
    shops = pl.read_csv("shops.csv")
    pl.concat([shops.with_columns(item=item) for item in (1, 2)]).write_csv("two.csv")
    _, output, _ = foretell(f"forecast --models drift --horizon 1 {words}")
    assert read(output).select("shop", "item").n_unique() == 16


def test_a_terminal_gets_a_summary_with_names_as_text(foretell, monkeypatch):
    pl.read_csv("airline.csv").rename({"passengers": "[/red]\x1b]0;title\x07"}).write_csv("odd.csv")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    status, output, messages = foretell("forecast odd.csv --models drift")
    assert status == 0 and "Forecast of [/red]" in output and "Typical error" in output
    assert "\x1b]" not in output + messages and "\x07" not in output + messages


def test_all_outputs_are_written(foretell):
    status, output, _ = foretell(f"{AIRLINE} -o table.parquet --report report.html --save model.foretell")
    assert (status, output) == (0, "")
    assert_frame_equal(pl.read_parquet("table.parquet"), ft.load("model.foretell").table)
    assert "Forecast of passengers" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{AIRLINE} --target nothing -o table.csv", "nothing"),
        (f"{AIRLINE} --horizon 0 --report report.html", "horizon"),
        (f"{AIRLINE} --horizon soon", "--horizon"),
        (f"{AIRLINE} --quantiles half", "half"),
        (f"{AIRLINE} --horison 3", "--horizon"),
        (f"{AIRLINE} -o ./airline.csv", "overwrite the input"),
        (f"{AIRLINE} --future shops.csv --save shops.csv", "overwrite the input"),
        (f"{AIRLINE} -o same.csv --report ./same.csv", "both name"),
        (f"{AIRLINE} --holidays US shops.csv -o shops.csv", "overwrite the input"),
        (f"{AIRLINE} --report shops.csv", "writes no table"),
        (f"{AIRLINE} --report -", "standard output"),
        # The input is missing too, so these show that outputs are checked first.
        ("forecast absent.csv --report nowhere/report.html", "no folder nowhere"),
        ("forecast absent.csv -o table.doc", "table.doc"),
        ("forecast absent --scheduler unused -o table.csv", "folder of Parquet files"),
        ("forecast absent.csv --save .", "is a folder"),
        ("forecast absent.csv", "absent.csv"),
        ("predict airline.csv shops.csv", "not a model"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(foretell, line, cause):
    before = files()
    status, output, messages = foretell(line)
    assert (status, output) == (2, "")
    assert messages.count("Error: ") == 1 and cause in messages
    assert files() == before


@pytest.mark.parametrize(("failure", "status"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt, 130)])
def test_if_one_output_fails_none_is_left(foretell, monkeypatch, failure, status):
    def fail(self):
        raise failure

    monkeypatch.setattr(ForecastResult, "to_saved", fail)
    Path("table.csv").write_text("from an earlier run")
    before = files()
    assert foretell(f"{AIRLINE} -o table.csv --report report.html --save model.foretell")[0] == status
    assert files() == before


def test_a_failed_write_names_the_users_file(foretell, monkeypatch):
    def fail(self, stream):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fail)
    assert "Error: Cannot write table.parquet: No space left" in foretell(f"{AIRLINE} -o table.parquet")[2]


def test_messages_name_flags(foretell):
    assert "--decimal is ';'" in foretell(f"{AIRLINE} --decimal ;")[2]
    Path("cyrillic.csv").write_text("день,продажи\n" + "".join(f"{day},5\n" for day in range(1, 20)), "cp1251")
    assert "Note: Read the text as cp1251. If names look wrong, give --encoding." in foretell("inspect cyrillic.csv")[2]


def test_predict_continues_a_forecast_from_new_rows(foretell):
    foretell("forecast airline.csv --models naive --save model.foretell")
    Path("new.csv").write_text("month,passengers\n1961-01-01,450\n")
    first = read(foretell("predict model.foretell new.csv --save next.foretell")[1]).row(0)
    assert (str(first[0]), first[1]) == ("1961-02-01", pytest.approx(450))
    assert read(foretell("predict next.foretell")[1]).row(0) == first
    assert foretell("predict model.foretell new.csv --save model.foretell")[0] == 2


def test_predict_gives_a_what_if(foretell):
    line = "forecast bakery.csv --target loaves --future bakery_future.csv --models decomposition --save model.foretell"
    planned = read(foretell(line)[1])
    pl.read_csv("bakery_future.csv").with_columns(pl.col("price") + 0.3).write_csv("dearer.csv")
    dearer = read(foretell("predict model.foretell --future dearer.csv")[1])
    assert dearer["date"].equals(planned["date"]) and (dearer["forecast"] < planned["forecast"]).all()
    assert_frame_equal(read(foretell("predict model.foretell dearer.csv --threads 1")[1]), dearer)


def test_holidays_take_a_country_and_a_file_of_events_together(foretell):
    Path("fairs.csv").write_text("name,date\nFair,2024-03-09\nFair,2025-03-08\n")
    line = "forecast bakery.csv --target loaves --models decomposition --holidays GB"
    with_fairs, without = (read(foretell(line + extra)[1]) for extra in (" fairs.csv", ""))
    assert not with_fairs.equals(without)


@pytest.mark.parametrize(
    ("job", "added"), [("fit bakery.csv --target loaves --models linear", "prediction"), ("embed bakery.csv", "dim1")]
)
def test_predict_applies_other_jobs(foretell, job, added):
    assert foretell(f"{job} --save model.foretell")[0] == 0
    pl.read_csv("bakery.csv").head(5).write_csv("new.csv")
    status, output, _ = foretell("predict model.foretell new.csv --report report.html")
    assert status == 0 and read(output)[added].count() == 5
    assert "FILE" in foretell("predict model.foretell")[2]
