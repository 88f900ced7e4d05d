import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_series import panel_of, run
from numpy.testing import assert_allclose, assert_array_equal

from foretell.models import Drift, Naive, SeasonalNaive
from foretell.series.calendar import Calendar

THREES = Calendar.steps((3,))
GAP = np.nan


def test_naive_widens_with_the_time_since_its_last_value():
    prediction = run(Naive(), panel_of([1, 3, 1, 3, GAP]), 2)
    assert_array_equal(prediction.mean, [[3, 3]])
    assert_allclose(prediction.spread, [2 * np.sqrt([2, 3])])


def test_drift_joins_the_first_and_last_known_values():
    assert_allclose(run(Drift(), panel_of([GAP, 2, 9, GAP, 8, GAP], [5]), 2).mean, [[12, 14], [5, 5]])


def test_seasonal_naive_looks_back_past_gaps():
    prediction = run(SeasonalNaive(), panel_of([1, 2, 3, 2, 3, 4, 3, GAP], [7, 8], calendar=THREES), 4)
    assert_array_equal(prediction.mean, [[4, 3, 3, 4], [8, 7, 8, 8]])
    assert_allclose(prediction.spread[0], np.sqrt([1, 1, 2, 2]))


@pytest.mark.parametrize("model", [Naive(), SeasonalNaive(), Drift()], ids=lambda model: model.name)
@given(st.lists(st.lists(st.floats(-1e12, 1e12) | st.just(GAP), max_size=9), min_size=1, max_size=4))
def test_exactly_the_series_with_a_value_get_a_forecast(model, series):
    prediction = run(model, panel_of(*series, calendar=THREES), 5)
    known = np.repeat([[np.isfinite(values).any()] for values in series], 5, axis=1)
    assert_array_equal(np.isfinite(prediction.mean), known)
    assert_array_equal(np.isfinite(prediction.spread), known)
