"""The kernels of ETS, Theta, MSTL and ARIMA, each against a slow and obvious version."""

import numpy as np
import pytest
from made_series import sales
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from foretell.kernels import arima, ets, seasons
from foretell.kernels.arima import forecast
from foretell.kernels.seasons import moving_average, seasonal_figures
from foretell.kernels.theta import theta_moments

SERIES = sales(150, period=4) / 500


def packed(series):
    """Between two values that no kernel may read."""
    return np.concatenate([[np.nan], series, [np.nan]]), np.array([1]), np.array([1 + len(series)])


def weighted_mean(values, rate):
    return np.average(values, weights=(1 - rate) ** np.arange(len(values))[::-1])


@pytest.mark.parametrize(
    ("width", "weights"), [(3.0, [1, 1, 1]), (4.0, [0.5, 1, 1, 1, 0.5]), (3.5, [0.25, 1, 1, 1, 0.25])]
)
def test_moving_average(width, weights):
    average = np.full(len(SERIES), np.nan)
    reach = moving_average(SERIES, width, average)
    assert_allclose(average[reach:-reach], np.convolve(SERIES, weights, "valid") / width)
    assert np.isnan(average[:reach]).all() and np.isnan(average[-reach:]).all()


@pytest.mark.parametrize("pattern", [[3.0, -1, -4, 2], [1.0, 2, -3]])
def test_seasonal_figures_recover_a_season_on_a_line(pattern):
    figures, noise = np.zeros((1, len(pattern))), np.ones(1)
    seasonal_figures(*packed(np.resize(pattern, 23) + 0.7 * np.arange(23)), False, 0.8, figures, noise)
    assert_allclose(figures[0], pattern)
    assert noise[0] < 1e-12


def test_seasonal_noise_is_the_variance_of_the_figures_of_noise():
    starts, figures, noise = np.arange(400) * 120, np.zeros((400, 12)), np.zeros(400)
    seasonal_figures(np.random.default_rng(0).normal(size=48_000), starts, starts + 120, False, 0.8, figures, noise)
    assert noise.mean() == pytest.approx(figures.var(), rel=0.1)


def holt_winters(series, season, multiplicative, alpha, beta, gamma, phi, trended):
    season, repeated = list(season), np.resize(season, len(series))
    adjusted = series / repeated if multiplicative else series - repeated
    slope, opening = trended * np.polyfit(np.arange(len(series)), adjusted, 1)[0], adjusted[: ets.BACKCAST_STEPS]
    level = np.mean(opening + slope * np.arange(len(opening), 0, -1))
    for value in opening[::-1]:
        error = value - (level - slope)
        level, slope = level - slope + alpha * error, slope - beta * error
    level, means = level - phi * slope, []
    for step, value in enumerate(series):
        base, figure = level + phi * slope, season[step % len(season)]
        means.append(base * figure if multiplicative else base + figure)
        error = value - means[-1]
        season[step % len(season)] += gamma * (error / base if multiplicative else error)
        error = error / figure if multiplicative else error
        level, slope = base + alpha * error, phi * slope + beta * error
    errors = series - means
    return [errors @ errors, ((errors / means) ** 2).sum(), np.log(means).sum()], [level, slope, *season]


@pytest.mark.parametrize("multiplicative", [False, True])
@pytest.mark.parametrize("length", [9, 150])
def test_holt_winters(multiplicative, length):
    lanes = 2 * ets.LANES
    settings = np.random.default_rng(0).uniform([0.1, 0, 0, 0.8, 0], [0.7, 0.1, 0.3, 1, 1], (lanes, 5))
    settings[:, 4] = settings[:, 4].round()
    season = np.array([0.1, -0.05, -0.1, 0.05]) + multiplicative
    sums, states = np.empty((1, 3, lanes)), np.empty((1, 6, lanes))
    ets.smooth(*packed(SERIES[:length]), season[None], multiplicative, settings.T[None].copy(), sums, states)
    for lane in range(lanes):
        expected_sums, expected_states = holt_winters(SERIES[:length], season, multiplicative, *settings[lane])
        assert_allclose(sums[0, :, lane], expected_sums)
        assert_allclose(states[0, :, lane], expected_states)


@pytest.mark.parametrize("alpha", [0.05, 0.6, 1.0])
def test_theta_moments(alpha):
    def level_pull_slope(count):
        slope = np.polyfit(np.arange(count), SERIES[:count], 1)[0]
        return weighted_mean(SERIES[:count], alpha), slope * weighted_mean(np.arange(count, 0, -1), alpha), slope

    counts = np.arange(2, 30)
    levels, pulls, _ = np.transpose([level_pull_slope(count) for count in counts])
    errors, pulls = SERIES[2:30] - levels, pulls * (counts - 1) / (counts + 1)
    moments = np.empty((1, 6, 1))
    theta_moments(*packed(SERIES[:30]), np.array([[alpha]]), moments)
    assert_allclose(moments.ravel(), [errors @ errors, errors @ pulls, pulls @ pulls, *level_pull_slope(30)])


def test_smoothing_runs_to_both_ends():
    smooth = np.zeros(42)
    seasons.smooth_across(*packed(np.tile([4.0, -1, -3, 0], 10) + np.arange(40)), 4.0, smooth)
    assert_allclose(smooth[1:-1], np.arange(40), atol=1e-12)


def carried(band, period, gain, horizon):
    whole, learned, expected, errors = int(period), [], [], []
    for step in range(len(band) + horizon):
        expected.append(np.interp(step - period, np.arange(step), learned) if step >= whole else 0.0)
        if step < whole or step >= len(band):
            learned.append(band[step] if step < whole else expected[step])
            continue
        errors.append(band[step] - expected[step])
        limit = 2 * np.abs(errors).mean()
        learned.append(expected[step] + max(gain, 1 / (step // whole + 1)) * np.clip(errors[-1], -limit, limit))
    return np.array(expected)


@pytest.mark.parametrize("period", [4.0, 7.3])
def test_carrying_and_scoring_cycles(period):
    band, gains, strengths, whole = SERIES[:60] - 0.5, np.array([0.1, 0.7]), np.array([0.0, 0.8]), int(period)
    expected = np.array([carried(band, period, gain, 20) for gain in gains])
    past, future = np.zeros(62), np.zeros((1, 20))
    seasons.carry_cycles(*packed(band), period, gains, np.array([[0.3, 0.5]]), past, future)
    assert_allclose(np.concatenate([past[1 + whole : -1], future[0]]), [0.3, 0.5] @ expected[:, whole:])

    losses = np.zeros((1, 2, 2))
    seasons.score_cycles(*packed(band), period, 0, gains, strengths, losses)
    errors = np.abs(band - strengths[:, None] * expected[:, None, :60])[..., whole:]
    assert_allclose(losses[0], 2 * errors @ 0.5 ** (np.arange(60 - whole)[::-1] / (6 * period)))


def test_tracking_levels_and_scoring_rules():
    series, tracks = SERIES[:40], np.full((42, 3), np.nan)
    seasons.track_levels(*packed(series), np.array([1.0, 0.2, 0.1]), 2, tracks)
    changes = np.diff(series, prepend=series[0])
    expected = np.array(
        [[series[end - 1], weighted_mean(series[:end], 0.2), weighted_mean(changes[:end], 0.1)] for end in range(1, 41)]
    )
    assert_allclose(tracks[1:-1], expected)

    rules, losses = np.array([[1.0, 0.4], [0.0, 0.6], [0.0, 3.0]]), np.zeros((1, 2))
    seasons.score_rules(*packed(series), tracks, 3, rules, losses)
    assert_allclose(losses[0], np.abs(series[3:, None] - expected[:-3] @ rules).mean(axis=0))


def polynomial(parameters, terms, spacing):
    coefficients = np.ones(1)
    for partial in -0.9999 * np.tanh(parameters[:terms]):
        coefficients = np.append(coefficients, 0) + partial * np.append(coefficients, 0)[::-1]
    return np.kron(coefficients, np.eye(spacing)[0])[: terms * spacing + 1]


@pytest.mark.parametrize("terms", [(0, 0, 0, 0), (1, 0, 0, 0), (0, 2, 0, 0), (3, 1, 1, 0), (1, 3, 0, 1), (2, 2, 2, 1)])
def test_arma_likelihood_and_forecast_are_the_gaussian_ones(terms):
    series, order = SERIES[:50], np.array([*terms, 4, 1])
    parameters = np.random.default_rng(1).uniform(-0.7, 0.7, arima.SLOTS)
    factors = [polynomial(parameters[3 * kind :], terms[kind], 4 if kind > 1 else 1) for kind in range(4)]
    echoes = lfilter(np.convolve(factors[1], factors[3]), np.convolve(factors[0], factors[2]), np.eye(1, 2000)[0])
    covariance = toeplitz(np.correlate(echoes, echoes, "full")[1999 : 1999 + 65])
    past, centred = covariance[:50, :50], series - parameters[-1]
    solved = np.linalg.solve(past, centred)

    work, errors = np.empty((arima.WORK_ROWS, 24)), np.empty(50)
    variance = arima.innovations(series, parameters, order, work, errors)
    assert variance == pytest.approx(centred @ solved / 50)
    assert errors @ errors == pytest.approx(centred @ solved * np.linalg.det(past) ** (1 / 50))

    means, found = np.empty((2, 1, 1, 15))
    forecast(*packed(series), order[None, None], parameters[None, None], means, found, work)
    assert_allclose(means.ravel(), parameters[-1] + covariance[50:, :50] @ solved, atol=1e-5)
    assert_allclose(found.ravel(), np.sqrt(variance) * echoes[:15], atol=1e-12)
