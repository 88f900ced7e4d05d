"""Joint sample paths. Each step keeps its own distribution; how steps and series move together is learned.

A simple forecast is replayed from many past origins, the same for every series. A path is a random combination of its
errors, so it has their correlations, across steps and across series, with no model of them. The backtest's errors then
set how much the steps, and the series, share.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foretell.arrays import Floats, Integers, blocks
from foretell.forecasting.distribution import FLOOR, UNIT, Distribution, normal_scores
from foretell.forecasting.judging.judgement import Judgement
from foretell.forecasting.learning.backtest import ENSEMBLE
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.window import TrainingWindow
from foretell.kernels.paths import add_paths
from foretell.metrics import mean_of_known
from foretell.models.base import Task

_ORIGINS = 96
_LEVEL_STEPS = (1, 2, 4, 8, 16, 48)  # the simple forecast is the mean of so many, whichever has done best
_PRIOR_HORIZONS = 2.0  # a history of this many horizons counts as much as the prior
_PRIOR_SUMS = 4.0  # and so do this many backtested sums
_LARGEST_ERROR = 4.0  # in standard deviations; a few wild errors must not decide a correlation
# Series share more than their history shows, since the slow part of it goes out with their trends.
_UNSEEN_SHARING = 1.5
_SHARED_MODELS = 0.01  # the correlation that unrelated errors get from being made by the same models
_DISPERSION_MARGIN = 1.3  # a rate of sale is itself uncertain, and drifts
_CHUNK_DRAWS, _MOST_COMPARED = 2**23, 20_000
_GRID = tuple((np.arange(40) + 0.5) / 40)


class Sharing(NamedTuple):
    """How much the steps, and the series, move together beyond what their past errors show."""

    across_steps: float
    common: Floats  # [horizon, origins]; added to every series' errors


class SamplePaths:
    """Cells are the rows of the forecast's table: by series, then step."""

    def __init__(
        self, forecast: Forecast, steps: Integers, seed: int, sharing: Sharing | None = None, part: int = 0
    ) -> None:
        """`steps` [series, horizon] is the step of the grid that each row takes.

        The paths of a panel's parts add up if all have one `seed` and `sharing`, and each its own number as `part`.
        """
        self._forecast, self._steps, self._part = forecast, steps, part
        self._weights_seed, self._seed = seed, seed + part  # only the weights are the same in every part
        self._panel, self._horizon = forecast.dataset.panel, forecast.dataset.grid_horizon
        self.sharing = sharing or self._calibrated()

    def sums(self, totals: Integers, count: int) -> Iterator[tuple[Integers, Floats]]:
        """Piece by piece, some totals and their draws [totals, count]. `totals` [cells] says which each cell adds to,
        or -1."""
        totals = totals.reshape(self._steps.shape)
        last = np.zeros(totals.max() + 2, np.int64)
        np.maximum.at(last, totals, np.arange(len(totals))[:, None])
        weights = _path_weights(count, np.random.default_rng([self._weights_seed, 1]))
        waiting, sums = np.zeros(0, np.int64), np.zeros((0, count))
        for chunk in blocks(len(totals), max(_CHUNK_DRAWS // (self._horizon * max(count, 4 * _ORIGINS)), 1)):
            own = totals[chunk].ravel()
            numbers = np.union1d(waiting, own[own >= 0])
            earlier, sums = sums, np.zeros((len(numbers), count))
            sums[np.searchsorted(numbers, waiting)] = earlier
            series = np.arange(chunk.start, min(chunk.stop, len(totals)))
            self._draw(series, weights, np.where(own >= 0, np.searchsorted(numbers, own), -1), sums)
            done = last[numbers] < chunk.stop
            yield numbers[done], sums[done]
            waiting, sums = numbers[~done], sums[~done]

    def _draw(self, series: Integers, weights: Floats, slots: Integers, sums: Floats) -> None:
        window = self._window(series)
        errors, dispersions = self._past_errors(window, series[0])
        cells = np.arange(len(series))[:, None], self._steps[series]
        across_steps, common = self.sharing
        scores = _unit(_shared(errors, across_steps, 1) + common)[cells].reshape(-1, _ORIGINS) @ weights
        own = self._forecast.distribution.take(series)
        assert own.support is not None
        support, dispersions = (np.repeat(each, self._steps.shape[1], axis=0) for each in (own.support, dispersions))
        quantiles = _with_mean(own)[cells].reshape(len(scores), -1)
        # A run that may last does so for a whole path, or not at all.
        judged, slots = window.judged, slots.reshape(len(series), -1).copy()
        for index in np.flatnonzero(judged.lasting % 1 > 0).tolist():
            draws = _in_doubt(
                judged,
                index,
                own.take(index),
                scores.reshape(*slots.shape, -1)[index],
                self._steps[series[index]],
                int(series[index]) + (self._part << 32),
            )
            np.add.at(sums, slots[index][slots[index] >= 0], draws[slots[index] >= 0])
            slots[index] = -1
        knots, means = normal_scores(own.knots), own.mean[cells].ravel()
        add_paths(scores, knots, quantiles, means, support, dispersions, slots.ravel(), sums)

    def _window(self, series: Integers) -> TrainingWindow:
        forecast = self._forecast
        return TrainingWindow(self._panel.take(series), Task(self._horizon), forecast.options, forecast.ensemble.peers)

    def _past_errors(self, window: TrainingWindow, first: int) -> tuple[Floats, Floats]:
        """[series, horizon, origins], of length 1 along the origins; and each series' variance over its mean."""
        horizon, series = self._horizon, window.panel.starts
        steps = int(min(window.panel.lengths.max(), max(8 * horizon, _ORIGINS + horizon)))
        shown = window.judged.shown.recent(steps)
        values = _residuals(shown, window.judged.periods * ~window.shown_traits.sparse)
        origins = np.linspace(min(3, steps - 1), max(steps - 1 - horizon, min(3, steps - 1)), _ORIGINS).astype(np.int64)
        later = np.pad(values, ((0, 0), (0, horizon)), constant_values=np.nan)[
            :, origins + np.arange(1, horizon + 1)[:, None]
        ]
        levels = np.stack([_trailing_mean(values, length)[:, origins] for length in _LEVEL_STEPS], axis=1)
        misses = mean_of_known(np.abs(later[:, None, :: -(-horizon // 8)] - levels[:, :, None]), axis=(2, 3))
        errors = later - levels[np.arange(len(series)), np.nan_to_num(misses, nan=np.inf).argmin(axis=1), None]
        size = np.sqrt(mean_of_known(errors**2, axis=2))[..., None]
        errors = np.clip(errors / np.where(size > 0, size, np.nan), -_LARGEST_ERROR, _LARGEST_ERROR).astype(np.float32)

        # The prior is part level, part random walk and part noise, and shares nothing with other series.
        random = np.random.default_rng([self._seed, int(first)])
        level, walk, noise = (
            random.integers(0, 2, (len(series), each, _ORIGINS), np.int8) * 2 - 1 for each in (1, horizon, horizon)
        )
        prior = 0.55 * (level + walk.cumsum(axis=1) / np.sqrt(np.arange(1, horizon + 1))[:, None]) + 0.63 * noise
        # Of a series with no values, it is above all the level that is unknown.
        prior += 2.0 * level * (window.traits.known == 0)[:, None, None]
        evidence = np.maximum(np.isfinite(shown).sum(axis=1) / horizon - 1, 0)[:, None, None]
        share = np.where(np.isnan(errors), 0.0, evidence / (evidence + _PRIOR_HORIZONS))
        recent = shown[:, -max(36, horizon) :]
        dispersion = mean_of_known(recent**2, 1) / np.maximum(mean_of_known(recent, 1), 1e-300) - mean_of_known(
            recent, 1
        )
        mixed = np.sqrt(share) * np.nan_to_num(errors) + np.sqrt(1 - share) * prior
        return _unit(mixed.astype(np.float32)), _DISPERSION_MARGIN * np.nan_to_num(dispersion)

    def _calibrated(self) -> Sharing:
        """Have sums of steps, and then of series, vary as much beside their terms as they did in the backtest."""
        backtest = self._forecast.backtest
        chosen = np.flatnonzero(backtest.series < len(self._forecast.given.panel))
        chosen = chosen[:: max(len(chosen) * self._horizon // _MOST_COMPARED, 1)]
        if not len(chosen) or not len(backtest.cutoffs):
            return Sharing(0.0, np.zeros((self._horizon, _ORIGINS), np.float32))
        held_out = backtest.forecasts[ENSEMBLE].take(np.s_[:, chosen])
        deviation = np.diff(held_out.band)[..., 0] / 2.56
        misses = (backtest.actual[:, chosen] - held_out.mean) / np.where(deviation > 0, deviation, np.nan)
        misses = np.clip(misses, -_LARGEST_ERROR, _LARGEST_ERROR).transpose(1, 2, 0)
        errors = self._past_errors(self._window(backtest.series[chosen]), 0)[0]
        windows = 1 + np.minimum(np.diff(backtest.cutoffs) / self._horizon, 1).sum()  # overlaps count once
        across_steps = _sharing(errors, misses, 1, windows * min(len(chosen), 10))
        errors = _shared(errors, across_steps, 1)
        # The steps of one window share much of their error, so they count as fewer.
        sharing = _sharing(errors, misses, 0, windows * np.sqrt(self._horizon) / 3, _UNSEEN_SHARING)
        return Sharing(across_steps, sharing * errors.mean(axis=0))


def _in_doubt(judged: Judgement, index: int, own: Distribution, scores: Floats, steps: Integers, seed: int) -> Floats:
    """Draws [steps, paths] of a series whose forecast mixes the usual level with the one that it has just moved to."""
    assert own.support is not None
    chance, chosen = judged.lasting[index], np.array([index])
    added, one = judged.if_lasting(np.array([[0.0, 1.0]]), chosen)[0]
    usual = (own.mean[steps] - chance * added) / (1 - chance + chance * (one - added))
    # The outermost quantile on the usual level's side lies about this many of its deviations from it.
    deviation = np.abs(own.quantiles[steps, -1 if judged.size[index] < 0 else 0] - usual) / 1.6
    draws = usual[:, None] + deviation[:, None] * scores
    lasts = (np.random.default_rng(seed).permutation(scores.shape[1]) + 0.5) / scores.shape[1] < chance
    return np.clip(np.where(lasts, judged.if_lasting(draws[None], chosen)[0], draws), *own.support[:UNIT])


def _unit(errors: Floats) -> Floats:
    return errors / np.sqrt(np.einsum("sho,sho->sh", errors, errors) + np.float32(1e-30))[..., None]


def _shared(errors: Floats, sharing: float, axis: int) -> Floats:
    """With more, or below 0 less, of what the errors along an axis have in common."""
    return _unit(errors + np.float32(sharing) * errors.mean(axis=axis, keepdims=True))


def _sharing(errors: Floats, misses: Floats, axis: int, evidence: float, margin: float = 1.0) -> float:
    """The `sharing` that gives `errors` the mean correlation along an axis that the backtest's `misses` had."""
    count, terms = errors.shape[axis], np.isfinite(misses).sum(axis=axis)
    pairs, squares = (terms * (terms - 1)).sum(), np.nansum(misses**2)
    if not pairs or not squares:
        return 0.0
    correlation = ((np.nansum(misses, axis=axis) ** 2).sum() - squares) / pairs / (squares / terms.sum())

    def growth(sharing: float) -> float:
        """Of a sum's variance, over what independent terms would give."""
        return float((_shared(errors, sharing, axis).sum(axis=axis) ** 2).sum() * _ORIGINS / errors.size)

    expected, seen = (
        min(1 + margin * (growth(0.0) - 1) + _SHARED_MODELS * (count - 1), count),
        np.clip(1 + (count - 1) * correlation, 0.7, count),
    )
    expected = max(expected, 0.5)
    wanted = expected * (seen / expected) ** (evidence / (evidence + _PRIOR_SUMS))
    low, high = np.log(0.3), np.log(30.0)
    for _ in range(9):
        low, high = ((low + high) / 2, high) if growth(np.expm1((low + high) / 2)) < wanted else (low, (low + high) / 2)
    return float(np.expm1((low + high) / 2))


def _path_weights(count: int, random: np.random.Generator) -> Floats:
    """[origins, paths]; normal, and where there are enough paths, with exactly the mean and covariance expected."""
    half: Floats = random.standard_normal((_ORIGINS, (count + 1) // 2))
    if count >= 4 * _ORIGINS:
        half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.hstack([half, -half])[:, :count].astype(np.float32)


def _with_mean(forecasts: Distribution) -> Floats:
    """The quantiles, moved just enough for their mean to be the forecast: scaled above a floor of 0, else shifted."""
    assert forecasts.support is not None
    continuous = forecasts.support.copy()
    continuous[:, UNIT] = 0
    implied = Distribution(forecasts.mean, forecasts.quantiles, continuous, forecasts.knots).at(_GRID).mean(axis=-1)
    scaled = (forecasts.support[:, [FLOOR]] == 0) & (2 * implied > forecasts.mean) & (implied > 0)
    factor = np.divide(forecasts.mean, implied, out=np.ones_like(implied), where=scaled)
    return forecasts.quantiles * factor[..., None] + np.where(scaled, 0.0, forecasts.mean - implied)[..., None]


def _trailing_mean(values: Floats, length: int) -> Floats:
    sums = np.cumsum([np.nan_to_num(values), np.isfinite(values)], axis=2)
    sums[..., length:] -= sums[..., :-length].copy()
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def _residuals(values: Floats, periods: Integers) -> Floats:
    """[series, steps]; of the values or of their logarithms, whichever a line and a season fit better."""
    positive = np.fmin.reduce(values, axis=1) > 0
    logarithms = np.log(np.where(positive[:, None], values, 1.0))
    plain = _without_season(values, periods)
    relative = _without_season(logarithms, periods) * np.exp(mean_of_known(logarithms, axis=1))[:, None]
    better = positive & (mean_of_known(np.abs(relative), axis=1) < mean_of_known(np.abs(plain), axis=1))
    return np.where(better[:, None], relative, plain)


def _without_season(values: Floats, periods: Integers) -> Floats:
    """Less the mean of each phase, and a straight line."""
    both = np.stack([values, np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))])
    periods = np.where(np.isfinite(values).sum(axis=1) >= 2 * periods, np.maximum(periods, 1), 1)
    for period in np.unique(periods):
        own = both[:, periods == period]
        cycles = np.pad(own, ((0, 0), (0, 0), (0, -values.shape[1] % period)), constant_values=np.nan)
        season = mean_of_known(cycles.reshape(*own.shape[:2], -1, period), axis=2)
        both[:, periods == period] = own - season[..., np.arange(values.shape[1]) % period]
    values, steps = both
    return values - steps * (np.nansum(values * steps, axis=1) / np.maximum(np.nansum(steps**2, axis=1), 1))[:, None]
