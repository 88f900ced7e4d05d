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
from foretell.saving.migrations.notes import notes_from_format_1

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
    np.testing.assert_equal(*({name: own.state for name, own in one.models.items()} for one in (updated, result)))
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
        lambda saved: each_array(saved["ensemble"]["members"]["ets"]["state"], lambda array: array[:-1]),
        lambda saved: each_array(saved["ensemble"]["members"]["ets"]["state"], lambda array: array[..., None]),
        lambda saved: each_array(saved["ensemble"]["blend"], lambda array: array[..., :-1]),
        lambda saved: each_array(saved["distribution"], lambda array: array[..., 1:]),
        lambda saved: saved["backtest"].update(series=saved["backtest"]["series"] + 1),
        lambda saved: saved["given"].update(horizon=1000),
        lambda saved: saved["ensemble"]["members"]["ets"]["model"].update(name="os.system"),
        lambda saved: saved["backtest"].pop("leaderboard"),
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


def test_a_file_of_format_1_opens_as_it_was_and_learns_again_to_update(tmp_path):
    loaded = ft.load(FIXTURES / "format-1.foretell")
    expected = pl.read_csv(FIXTURES / "format-1.csv", try_parse_dates=True)
    np.testing.assert_allclose(values(loaded.table), values(expected.filter(stage="saved")))
    assert len(loaded.backtest) > len(loaded.components) == len(loaded.table)
    assert loaded.report(tmp_path / "report.html").exists()
    updated = loaded.update(FIXTURES / "format-1-new-rows.csv")
    assert "design_retired" in [note.code for note in updated.notes]
    np.testing.assert_allclose(updated.table["forecast"], expected.filter(stage="updated")["forecast"], rtol=0.05)


@pytest.mark.parametrize("name", ["hierarchy", "past", "zone"])
def test_format_1_keeps_every_table_and_note_and_can_be_saved_again(name, tmp_path):
    loaded = ft.load(FIXTURES / f"{name}.foretell")
    for result in (loaded, ft.load(loaded.save(tmp_path / "again.foretell"))):
        for part in ("table", "backtest"):
            assert_frame_equal(
                getattr(result, part), pl.read_parquet(FIXTURES / f"{name}-{part}.parquet"), check_exact=True
            )
        assert result.notes == (FIXTURES / f"{name}-notes.txt").read_text("utf-8").splitlines()
        assert result.report(tmp_path / "report.html").exists()
        updated = result.update(FIXTURES / f"{name}-new-rows.parquet")
        assert len(updated.table) == len(result.table)
        assert updated.table["forecast"].mean() == pytest.approx(result.table["forecast"].mean(), rel=0.1)


def test_a_retired_design_opens_unchanged_and_learns_again_when_used(result, tmp_path, monkeypatch):
    path = result.save(tmp_path / "saved.foretell")
    for member in result.models.values():
        monkeypatch.setattr(type(member.model), "design", member.design + 1)
    monkeypatch.setattr(ft.models.Decomposition, "fit", None)
    loaded = ft.load(path)
    for part in ("backtest", "components"):
        assert_frame_equal(getattr(loaded, part), getattr(result, part), check_exact=True)
    assert loaded.report(tmp_path / "after.html").read_bytes() == result.report(tmp_path / "before.html").read_bytes()
    assert loaded.notes == result.notes
    updated = loaded.update(NEW_MONTH)
    assert "design_retired" in [note.code for note in updated.notes]
    assert_frame_equal(updated.table, ft.forecast(shops(length=61), 6, models=["ets", "theta", "linear"]).table)
    assert not updated._forecast.ensemble.retired


def test_a_file_cannot_choose_what_is_downloaded(tmp_path):
    def ask_for_another(saved):
        saved["options"]["models"] = [{"name": "chronos", "settings": {"source": "someone/model", "context": 64}}]

    path = resaved(ft.forecast(shops(1), 2, models="naive"), tmp_path / "saved.foretell", ask_for_another)
    with pytest.raises(ft.InputError, match=r"someone/model.*trusted="):
        ft.load(path)
    assert len(ft.load(path, trusted="someone/model").table) == 2


def test_a_saved_forecast_is_small_for_any_quantiles(tmp_path):
    result = ft.forecast(shops(2000), 12, quantiles=np.arange(1, 200) / 200)
    assert result.save(tmp_path / "saved.foretell").stat().st_size < 12e6


def test_format_1_gets_its_warnings_back():
    notes = notes_from_format_1(["The horizon is 3 steps.", "The history is too short to backtest, so there are..."])
    assert [(note["code"], note["level"]) for note in notes] == [
        ("saved", "note"),
        ("too_short_to_backtest", "warning"),
    ]
