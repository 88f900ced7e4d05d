from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from interface.samples import monthly, months, priced, seasonal, shops, values
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import foretell as ft
from foretell.saving.archive import read_archive, write_archive

FIXTURES = Path(__file__).parent / "fixtures"
NEW_MONTH = shops(length=61).filter(month=months(1, skip=60)[0])
EVERY_MODEL = [name for name in ft.models.CATALOGUE if name != "chronos"]


@pytest.fixture(scope="module")
def result():
    return ft.forecast(shops(), 6, models=["ets", "theta", "linear"])


def test_a_saved_forecast_opens_whole(result, tmp_path):
    loaded = ft.load(result.save(tmp_path / "saved.foretell"))
    for part in ("table", "leaderboard", "backtest", "components"):
        assert_frame_equal(getattr(loaded, part), getattr(result, part), check_exact=True)
    assert_frame_equal(loaded.total("series"), result.total("series"))
    assert loaded.notes == result.notes
    assert loaded.report(tmp_path / "report.html").stat().st_size > 10_000


@pytest.mark.parametrize("model", [*EVERY_MODEL, ft.models.AutoRegression(window=[3, 12], regressor=Ridge())], ids=str)
def test_every_model_updates_the_same_after_saving(model, tmp_path):
    result = ft.forecast(shops(), 6, models=model, windows=1)
    loaded = ft.load(result.save(tmp_path / "saved.foretell"))
    assert_frame_equal(loaded.update(NEW_MONTH).table, result.update(NEW_MONTH).table, check_exact=True)


def test_update_follows_the_new_rows_without_a_new_search(result):
    before = result.table.clone()
    updated = result.update(NEW_MONTH)
    assert updated.table["month"].unique().to_list() == months(6, skip=61)
    assert all(updated.models[name].state is fitted.state for name, fitted in result.models.items())
    afresh = ft.forecast(shops(length=61), 6, models=["ets", "theta", "linear"])
    np.testing.assert_allclose(updated.table["forecast"], afresh.table["forecast"], rtol=0.05)
    higher = result.update(NEW_MONTH.with_columns(pl.col("sales") * 1.2))
    assert higher.table["forecast"].sum() > updated.table["forecast"].sum()
    assert_frame_equal(result.table, before)


def test_update_takes_a_new_series(result):
    updated = result.update(pl.concat([NEW_MONTH, monthly(a_new_shop=seasonal(61, level=1000.0))]))
    assert updated.table.filter(shop="a_new_shop")["forecast"].min() > 800
    assert_frame_equal(updated.backtest, result.backtest)


def test_update_with_drivers_needs_their_future():
    history, ahead = priced(ahead=14)
    first_week = pl.col("day").rank("dense") <= 7
    result = ft.forecast(history, 7, target="sales", future=ahead.filter(first_week).drop("sales"), preset="fast")
    with pytest.raises(ft.InputError, match="future"):
        result.update(ahead.filter(first_week))
    updated = result.update(ahead.filter(first_week), future=ahead.filter(~first_week).drop("sales"))
    assert (updated.table["forecast"] - ahead.filter(~first_week)["sales"]).abs().mean() < 3


def resaved(result, path, damage):
    _, kind, contents = read_archive(result.save(path))
    damage(contents)
    write_archive(path, kind, contents)
    return path


def each_array(holder, change):
    holder.update({name: change(array) for name, array in holder.items() if isinstance(array, np.ndarray)})


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: each_array(saved["members"]["ets"]["state"], lambda array: array[:-1]),
        lambda saved: each_array(saved["members"]["ets"]["state"], lambda array: array[..., None]),
        lambda saved: each_array(saved["blend"], lambda array: array[..., :-1]),
        lambda saved: each_array(saved["forecasts"], lambda array: array[:, 1:]),
        lambda saved: saved["backtest"].update(series=saved["backtest"]["series"] + 1),
        lambda saved: saved["settings"].update(horizon=10**9),
        lambda saved: saved["members"]["ets"]["model"].update(name="os.system"),
        lambda saved: saved.pop("leaderboard"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(damage, tmp_path):
    path = resaved(ft.forecast(shops(), 6, models="ets"), tmp_path / "saved.foretell", damage)
    with pytest.raises(ft.InputError, match=r"damaged|lacks"):
        ft.load(path).update(NEW_MONTH)


def test_a_model_of_ones_own_is_not_saved_as_another(tmp_path):
    @dataclass(frozen=True)
    class Mine(ft.models.Naive):
        pass

    with pytest.raises(ft.InputError, match="Mine"):
        ft.forecast(shops(1), 2, models=Mine()).save(tmp_path / "saved.foretell")
    assert not list(tmp_path.iterdir())


def test_a_file_of_format_1_opens_and_forecasts_as_it_did(tmp_path):
    loaded = ft.load(FIXTURES / "format-1.foretell")
    expected = pl.read_csv(FIXTURES / "format-1.csv", try_parse_dates=True)
    np.testing.assert_allclose(values(loaded.table), values(expected.filter(stage="saved")))
    assert len(loaded.backtest) > len(loaded.components) == len(loaded.table)
    assert loaded.report(tmp_path / "report.html").exists()
    updated = loaded.update(FIXTURES / "format-1-new-rows.csv")
    np.testing.assert_allclose(values(updated.table), values(expected.filter(stage="updated")), rtol=1e-3)
