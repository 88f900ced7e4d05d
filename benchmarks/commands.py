"""Whole commands from start to exit, and what follows a forecast: its report, saving it and loading it."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Comparison, main, run_python, timed
from monthly import HORIZON, generated_history

import foretell as ft

AIRLINE = Path(__file__).resolve().parents[1] / "examples" / "airline.csv"

PROPHET_SCRIPT = """
import sys
import pandas
from prophet import Prophet

model = Prophet().fit(pandas.read_csv(sys.argv[1]).set_axis(["ds", "y"], axis=1))
model.plot(model.predict(model.make_future_dataframe(12, freq="MS"))).savefig(sys.argv[2])
"""


def compare(quick: bool) -> Iterator[Comparison]:
    best_of = partial(timed, repeats=1 if quick else 5, warm_up=True)
    count = 300 if quick else 10_000
    with tempfile.TemporaryDirectory() as name:
        report, model = Path(name) / "report.html", Path(name) / "model.foretell"
        yield Comparison("foretell --help", best_of(lambda: run_python("-m", "foretell", "--help"))[0])

        result = ft.forecast(generated_history(count), HORIZON, by="item", preset="fast")
        yield Comparison(f"report, {count:,} series", best_of(lambda: result.report(report))[0])
        yield Comparison(f"save, {count:,} series", best_of(lambda: result.save(model))[0])
        yield Comparison(f"load, {count:,} series", best_of(lambda: ft.load(model))[0])

        ours, _ = best_of(lambda: run_python("-m", "foretell", "forecast", AIRLINE, "--report", report))
        theirs, _ = best_of(lambda: run_python("-c", PROPHET_SCRIPT, AIRLINE, Path(name) / "plot.png"))
        yield Comparison("foretell forecast airline.csv --report", ours, "Prophet script with a plot", theirs)


if __name__ == "__main__":
    main(compare)
