"""Files saved in format 2, one of each kind, beside the answers they gave. Never save them again."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft

SAVED = Path(__file__).parent / "format2"


@pytest.mark.parametrize("kind", ["fit", "cluster", "anomalies", "embed", "topics"])
def test_a_model_gives_the_answers_it_gave(kind, tmp_path):
    model = ft.load(SAVED / f"{kind}.foretell")
    answers = model.predict(pl.read_parquet(SAVED / "new.parquet"))
    assert_frame_equal(answers, pl.read_parquet(SAVED / f"{kind}.parquet"), rel_tol=1e-4, abs_tol=1e-4)
    assert model.report(tmp_path / "report.html").stat().st_size > 5_000


def test_a_forecast_opens_whole_and_updates(tmp_path):
    result = ft.load(SAVED / "forecast.foretell")
    assert_frame_equal(result.table, pl.read_parquet(SAVED / "forecast.parquet"))
    assert result.report(tmp_path / "report.html").stat().st_size > 10_000
    first = pl.col("month") == result.table["month"].min()
    updated = result.update(result.table.filter(first).select("shop", "month", sales="forecast"))
    later = result.table.filter(~first).join(updated.table, on=["shop", "month"])
    assert later["forecast_right"].to_list() == pytest.approx(
        result.table.filter(~first)["forecast"].to_list(), rel=0.1
    )
