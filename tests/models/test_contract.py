"""What every model promises. A new entry in the catalogue is tested here without further ado."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from made_series import panel_of, run, sales, shown_to
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.models import CATALOGUE, Task, model_class
from foretell.models.base import LEVELS
from foretell.saving.archive import read_archive, write_archive
from foretell.series.calendar import Calendar

NAMES = [name for name in CATALOGUE if name != "chronos"]
HORIZON = 6
TASK = Task(HORIZON)
PANEL = panel_of(*(sales(length, seed) for seed, length in enumerate([72, 60, 48, 40, 72, 30])))

pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.filterwarnings("error::RuntimeWarning")]


def build(name):
    return model_class(name)()


@cache
def usual(name):
    """The state and prediction for PANEL."""
    state = build(name).fit(PANEL, TASK)
    return state, build(name).predict(state, PANEL, TASK)


def parts(prediction):
    return [part for part in (prediction.mean, prediction.spread, prediction.quantiles) if part is not None]


def assert_same(ours, theirs):
    for own, other in zip(parts(ours), parts(theirs), strict=True):
        assert_array_equal(own, other)


def tolerance(name):
    """Training a network or trees amplifies rounding; a per-series fit must not."""
    return 0.05 if build(name).pooled else 1e-3


def table_of(panel):
    series = np.repeat(np.arange(len(panel)), panel.lengths)
    positions = panel.first[series] + np.arange(len(series)) - panel.starts[series]
    return panel.keys[series].with_columns(time=panel.calendar.times(positions), value=panel.values)


def forecast(name, table):
    return ft.forecast(table, horizon=HORIZON, time="time", target="value", by="series", models=[name], windows=1)


@cache
def usual_result(name):
    return forecast(name, table_of(PANEL))


def test_shapes_and_order(name):
    prediction = usual(name)[1]
    assert prediction.mean.shape == (len(PANEL), HORIZON)
    assert all(np.isfinite(part).all() for part in parts(prediction))
    if prediction.spread is not None:
        assert prediction.spread.shape == prediction.mean.shape
        assert (prediction.spread > 0).all()
    if prediction.quantiles is not None:
        assert prediction.quantiles.shape == (*prediction.mean.shape, len(LEVELS))
        assert (np.diff(prediction.quantiles) >= 0).all()
    assert (np.diff(usual_result(name).table.select("p10", "p50", "p90").to_numpy()) >= 0).all()


def test_forecast_is_near_the_recent_level(name):
    assert_allclose(usual(name)[1].mean.mean(axis=1), PANEL.recent(12).mean(axis=1), rtol=0.45)


@pytest.mark.parametrize("poison", [1e9, np.nan])
def test_values_outside_the_window_change_nothing(name, poison):
    window = PANEL.until(590).tail(45)
    poisoned = np.full(len(PANEL.values), poison)
    for start, end in zip(window.starts, window.ends, strict=True):
        poisoned[start:end] = PANEL.values[start:end]
    assert_same(run(build(name), replace(window, values=poisoned), HORIZON), run(build(name), window, HORIZON))


def test_the_panel_is_left_as_it_was(name):
    panel = replace(PANEL, values=PANEL.values.copy())
    assert_same(run(build(name), panel, HORIZON), usual(name)[1])
    assert_array_equal(panel.values, PANEL.values)


def test_row_order_changes_nothing(name):
    shuffled = table_of(PANEL).sample(fraction=1.0, shuffle=True, seed=1)
    assert_frame_equal(forecast(name, shuffled).table, usual_result(name).table, check_exact=True)


def test_threads_change_nothing(name):
    panel = panel_of(*(sales(30, seed) for seed in range(140)))
    assert_same(run(build(name), panel, HORIZON, threads=3), run(build(name), panel, HORIZON))


def test_a_state_serves_any_chunk(name):
    model, (state, whole) = build(name), usual(name)
    for chunk in (slice(0, 1), slice(1, 5), slice(5, 6)):
        panel = PANEL.take(chunk)
        own = state if model.pooled else model.fit(panel, TASK)
        if not model.pooled:
            assert {key: entry.shape for key, entry in own.items()} == {
                key: entry[chunk].shape for key, entry in state.items()
            }
        for part, expected in zip(parts(model.predict(own, panel, TASK)), parts(whole), strict=True):
            assert_allclose(part, expected[chunk], rtol=1e-4 if model.pooled else 1e-7)


def test_awkward_series_get_a_sane_forecast_or_none(name):
    gappy, spiked, dipped = sales(60, 1), sales(60, 2), sales(60, 3)
    gappy[[0, 7, 8, 9, 30, 58, 59]], spiked[40], dipped[45] = np.nan, 1e9, 1e-9
    sparse = np.where(np.arange(60) % 7 == 3, 4.0, 0.0)
    stepped = np.repeat([10.0, 1000.0], 30)
    long_enough = [gappy, spiked, dipped, sparse, stepped, -sales(60, 4), np.arange(60.0) - 30]
    short = [sales(length) for length in (1, 2, 3, 5, 11, 13, 24, 25)]
    prediction = run(build(name), panel_of(*long_enough, *short), HORIZON)
    answered = np.isfinite(prediction.mean).all(axis=1)
    assert (answered | np.isnan(prediction.mean).all(axis=1)).all()
    assert answered[:5].all() and answered[-2:].all()
    for mean, series in zip(prediction.mean, [*long_enough, *short], strict=True):
        assert not (np.abs(mean) > 4 * np.nanmax(np.abs(series))).any()


def test_a_flat_series_stays_flat(name):
    mean = run(build(name), panel_of(np.full(48, 7.5), np.zeros(48), sales(48)), HORIZON).mean
    assert_allclose(mean[:2], np.repeat([[7.5], [0.0]], HORIZON, axis=1), rtol=tolerance(name), atol=1e-6)


@pytest.mark.parametrize("seasons", [(), (2.0,), (52.18,), (7.0, 365.25), (24.0, 168.0)], ids=str)
def test_any_seasons_and_a_long_horizon(name, seasons):
    panel = panel_of(sales(130, period=7), sales(400, 1, period=24), calendar=Calendar.steps(seasons))
    mean = run(build(name), panel, 60).mean
    assert np.isfinite(mean).all()
    assert (np.abs(mean) < 4 * panel.recent(100).max(axis=1, keepdims=True)).all()


@pytest.mark.parametrize("factor", [1e12, 1e-12])
def test_units_change_nothing(name, factor):
    scaled = run(build(name), replace(PANEL, values=PANEL.values * factor), HORIZON)
    for part, expected in zip(parts(scaled), parts(usual(name)[1]), strict=True):
        assert_allclose(part / factor, expected, rtol=tolerance(name))


def test_rounding_at_the_sixth_digit_changes_next_to_nothing(name):
    rounded = np.array([float(f"{value:.6g}") for value in PANEL.values])
    mean = run(build(name), replace(PANEL, values=rounded), HORIZON).mean
    assert_allclose(mean, usual(name)[1].mean, rtol=tolerance(name))


def test_a_warm_start_gives_a_like_forecast(name):
    model = build(name)
    state = model.fit(PANEL, TASK, previous=model.fit(PANEL.until(593), TASK))
    assert_allclose(model.predict(state, PANEL, TASK).mean, usual(name)[1].mean, rtol=0.15)


def test_new_rows_move_the_forecast_without_a_new_fit(name):
    model, (state, before) = build(name), usual(name)
    series = [PANEL.series(index) for index in range(len(PANEL))]
    raised = panel_of(*(np.concatenate([values, 1.5 * values[-12:], 1.5 * values[-12:]]) for values in series))
    after = model.predict(state, replace(raised, first=PANEL.first), TASK)
    assert np.median(after.mean / before.mean) > 1.1

    unlike = panel_of(*(np.concatenate([values, [0.0, np.nan, -5.0, values[-1]]]) for values in series))
    assert np.isfinite(model.predict(state, shown_to(model, replace(unlike, first=PANEL.first)), TASK).mean).all()


def test_a_saved_state_predicts_the_same(name, tmp_path):
    state, prediction = usual(name)
    write_archive(tmp_path / "state", "state", state)
    assert_same(build(name).predict(read_archive(tmp_path / "state")[2], PANEL, TASK), prediction)


def test_a_saved_forecast_updates_the_same(name, tmp_path):
    result = usual_result(name)
    result.save(tmp_path / "saved.foretell")
    rows = result.table.group_by("series").first().select("series", "time", value=pl.col("forecast") * 1.1)
    assert_frame_equal(ft.load(tmp_path / "saved.foretell").update(rows).table, result.update(rows).table)
