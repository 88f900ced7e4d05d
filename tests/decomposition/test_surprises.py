import numpy as np
import pytest
from decomposition_panels import noise, panel_of, wave

from foretell.explore.anomalies.surprises import learn_norms

pytestmark = pytest.mark.filterwarnings("error")

STEPS = np.arange(1000)
USUAL = 100 + 0.05 * STEPS + 20 * wave(STEPS, 7)


def judged(*series):
    """The flagged points, the scores and the expected values."""
    panel = panel_of(*series)
    norms, numbers = learn_norms(panel), np.repeat(np.arange(len(panel)), panel.lengths)
    positions = np.arange(len(numbers)) + (panel.first - panel.starts)[numbers]
    scores, expected = norms.judge(panel.values, positions, numbers, panel.calendar)
    return np.flatnonzero(scores > norms.threshold).tolist(), scores, expected


def flagged(*series):
    return judged(*series)[0]


def test_clean_series_raise_no_alarm():
    assert flagged(USUAL + noise(1000), np.full(50, 3), USUAL, [1, 5], [np.nan]) == []


def test_a_value_that_is_odd_only_for_its_weekday():
    values = USUAL + noise(1000)
    values[[492, 700]] -= 15
    values[300:320] = np.nan
    odd, scores, expected = judged(values)
    assert odd == [492, 700]
    assert expected[[310, 492]] == pytest.approx(USUAL[[310, 492]], abs=1.5)
    assert np.isnan(scores[300:320]).all()


def test_a_whole_episode_is_flagged():
    assert flagged(USUAL + noise(1000, seed=2) + 12 * (abs(STEPS - 500) <= 7)) == list(range(493, 508))


def test_a_spike_in_a_wandering_series():
    assert flagged(noise(300).cumsum() + 8 * (STEPS[:300] == 150)) == [150]


def test_a_spike_in_a_short_series():
    assert flagged(50 + noise(15) + 30 * (STEPS[:15] == 6)) == [6]


def test_sparse_sales_are_not_surprises():
    sales = (noise(500) > 1.3) + 20.0 * (STEPS[:500] == 77)
    assert flagged(sales) == [77]


def test_norms_judge_old_and_new_rows():
    values = USUAL + noise(1000) + 15 * (STEPS == 920)
    panel = panel_of(np.zeros(40), values[:900])
    norms = learn_norms(panel)

    def scores(steps):
        return norms.judge(values[steps], steps, np.ones(len(steps), int), panel.calendar)[0]

    assert np.flatnonzero(scores(STEPS) > norms.threshold).tolist() == [920]
    assert scores(STEPS[920:921])[0] == scores(STEPS)[920]
