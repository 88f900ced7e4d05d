"""Chosen cutoffs, the fit to the history, effects by name, and a sweep of windows."""

from datetime import date

import numpy as np
import pytest
from interface.samples import shops

import foretell as ft


@pytest.fixture(scope="module")
def result():
    return ft.forecast(shops(2), 6, models="theta", cutoffs=[date(2019, 3, 1), date(2018, 6, 15)])


def test_the_backtest_cuts_where_it_is_told(result, tmp_path):
    for own in (result, ft.load(result.save(tmp_path / "saved"))):
        assert own.backtest["cutoff"].unique().sort().to_list() == [date(2018, 6, 1), date(2019, 3, 1)]


@pytest.mark.parametrize("asked", [{"cutoffs": "2019-12"}, {"cutoffs": [40]}, {"cutoffs": "2018-01", "windows": 2}])
def test_bad_cutoffs_are_refused(asked):
    with pytest.raises(ft.InputError, match="cutoffs"):
        ft.forecast(shops(1), 6, models="naive", **asked)


def test_the_fit_follows_the_history_and_its_parts_add_up(result):
    fitted = result.fitted
    assert fitted.select("shop", "month", "sales").equals(shops(2))
    np.testing.assert_allclose(fitted["fitted"], fitted["sales"], rtol=0.1)
    np.testing.assert_allclose(fitted["trend"] + fitted["yearly"], fitted["fitted"])
    np.testing.assert_allclose(fitted["fitted"] + fitted["unexplained"], fitted["sales"])


def test_effects_are_found_by_name(result):
    effects = result.explanation.effects
    assert effects("s001") == effects({"shop": "s001"}) == effects(1) != effects("s000")
    with pytest.raises(ft.InputError, match="s000"):
        effects("s1")


def test_a_sweep_shows_the_error_that_each_window_has_alone():
    def errors(window):
        board = ft.forecast(shops(1), 6, models=ft.models.AutoRegression(window=window)).leaderboard
        return dict(board.select("model", "mae").rows())

    swept = errors([1, 12])
    for window in (1, 12):
        assert swept[f"autoregression (window {window})"] == errors(window)["autoregression"]
