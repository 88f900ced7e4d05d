"""Each kernel against a slow, obvious version, or against another that has been so checked."""

import numpy as np
import pytest
from decomposition_panels import noise

from foretell.kernels.decomposition import eliminate, try_gains, whiten
from foretell.models.decomposition.regression import NO_LIMIT, carry

GAINS = np.array([[0.2, 0.5, 0.3, 0.8]])
SEASON = 4


def obvious_errors(values):
    level_gain, transient_gain, echo_gain, fading = GAINS[0]
    level, transient, echoes, errors = 0.0, 0.0, np.zeros(SEASON), []
    for step, value in enumerate(values):
        error = 0.0 if np.isnan(value) else value - level - transient - echoes[step % SEASON]
        echoes[step % SEASON] += echo_gain * (error + transient)
        level, transient = level + level_gain * error, fading * (transient + transient_gain * error)
        errors.append(error)
    return np.array(errors)


def test_the_three_filters_agree_with_the_obvious_one():
    values = np.where(np.arange(50) % 9 == 4, np.nan, noise(50))[None]
    expected, filled = obvious_errors(values[0]), np.nan_to_num(values)

    carried, trust = carry(values, GAINS, np.array([NO_LIMIT]), SEASON)
    assert np.nan_to_num(values - carried.sum(axis=0))[0] == pytest.approx(expected)

    errors = np.empty((1, 50, 1))
    whiten(filled[..., None].copy(), trust, GAINS, np.zeros((1, 2 + SEASON, 1)), errors)
    assert errors.ravel() == pytest.approx(expected)

    losses = np.zeros((1, 1))
    try_gains(filled, trust, GAINS.T.copy(), np.zeros((1, 2 + SEASON, 1)), losses)
    assert losses[0, 0] == pytest.approx(expected @ expected)


def test_a_spike_is_cut_but_a_shift_is_followed():
    steps = np.arange(60)
    carried, trust = carry(100.0 * np.array([steps == 20, steps >= 20]), GAINS.repeat(2, axis=0), np.ones(2), SEASON)
    assert trust[0, 20] == pytest.approx(0.01) and np.abs(carried[:, 0]).max() < 1
    assert carried[:, 1, 40].sum() == pytest.approx(100, rel=0.1)


def test_elimination_matches_numpy():
    columns = noise(240).reshape(40, 6)
    products = columns.T @ columns
    inverse = np.linalg.inv(products[:5, :5])
    solution = inverse @ products[:5, 5]
    systems, variances = products[None].copy(), np.zeros((1, 5))
    eliminate(systems, variances, np.empty(6))
    assert -systems[0, 5, :5] == pytest.approx(solution)
    assert systems[0, 5, 5] == pytest.approx(((columns[:, 5] - columns[:, :5] @ solution) ** 2).sum())
    assert variances[0] == pytest.approx(np.diag(inverse))
