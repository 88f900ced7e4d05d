import numpy as np
import pytest
from decomposition_panels import noise, panel_of, wave

from foretell.explore.anomalies.schema import NORMS
from foretell.explore.anomalies.surprises import find_surprises
from foretell.saving.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("error")

STEPS = np.arange(1000)
USUAL = 100 + 0.05 * STEPS + 20 * wave(STEPS, 7)


def flagged(*series):
    norms, surprises = find_surprises(panel_of(*series))
    return np.flatnonzero(surprises.score > norms.threshold).tolist()


def test_clean_series_raise_no_alarm():
    assert flagged(USUAL + noise(1000), np.full(50, 3), USUAL, [1, 5], [np.nan]) == []


def test_a_value_that_is_odd_only_for_its_weekday():
    values = USUAL + noise(1000)
    values[[492, 700]] -= 15
    values[300:320] = np.nan
    norms, surprises = find_surprises(panel_of(values))
    assert np.flatnonzero(surprises.score > norms.threshold).tolist() == [492, 700]
    assert surprises.expected[[310, 492]] == pytest.approx(USUAL[[310, 492]], abs=1.5)
    assert np.isnan(surprises.score[300:320]).all()


def test_a_whole_episode_is_flagged():
    assert flagged(USUAL + noise(1000, seed=2) + 12 * (abs(STEPS - 500) <= 7)) == list(range(493, 508))


def test_a_spike_in_a_wandering_series():
    assert flagged(noise(300).cumsum() + 8 * (STEPS[:300] == 150)) == [150]


def test_a_spike_in_a_short_series():
    assert flagged(50 + noise(15) + 30 * (STEPS[:15] == 6)) == [6]


def test_sparse_sales_are_not_surprises():
    sales = (noise(500) > 1.3) + 20.0 * (STEPS[:500] == 77)
    assert flagged(sales) == [77]


def test_saved_norms_judge_old_and_new_rows(tmp_path):
    values = USUAL + noise(1000) + 15 * (STEPS == 920)
    learned, surprises = find_surprises(panel_of(np.zeros(40), values[:900]))
    write_archive(tmp_path / "norms", "test", NORMS.pack(learned))
    norms, second = NORMS.unpack(read_archive(tmp_path / "norms")[2]), np.array([1])

    score = norms.judge(panel_of(values[880:940], first=880), second).score
    assert score[:20] == pytest.approx(surprises.score[-20:])
    assert np.flatnonzero(score > norms.threshold).tolist() == [40]
    assert norms.judge(panel_of(values[920:921], first=920), second).score[0] == pytest.approx(score[40])
