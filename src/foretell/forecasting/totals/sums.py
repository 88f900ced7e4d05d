"""Sums of forecasts, with quantiles from joint errors.

Quantiles add only when errors move as one. How far they do is measured on the backtest's own totals, as one mean
correlation, and drawn towards a prior where the backtest is short. A sum keeps its terms' skew to that same degree.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.learning.backtest import ENSEMBLE, Backtest

_BAND_WIDTH = 2 * NormalDist().inv_cdf(0.9)
# In standard deviations. A few wild errors must not decide the correlation.
_LARGEST_ERROR = 4.0


@dataclass(frozen=True)
class _CorrelationPrior:
    correlation: float
    weight: float  # as so many backtested totals


_ACROSS_STEPS = _CorrelationPrior(0.4, 4.0)
_ACROSS_SERIES = _CorrelationPrior(0.1, 2.0)


@dataclass(frozen=True, eq=False)
class Summands:
    """Forecasts to be added, or their sums."""

    mean: Floats  # [terms]
    deviation: Floats  # [terms]; the error's standard deviation
    quantiles: Floats  # [terms, levels]

    @classmethod
    def of(cls, forecasts: Distribution, levels: tuple[float, ...]) -> Self:
        mean = forecasts.mean.ravel()
        quantiles = forecasts.at(levels).reshape(len(mean), len(levels))
        return cls(mean, _deviation(forecasts).ravel(), quantiles)


def sum_by(total: Integers, values: Floats) -> Floats:
    return np.asarray(np.bincount(total, values), dtype=np.float64)


def _deviation(forecasts: Distribution) -> Floats:
    """A sparse series' band may have no width and lie below its mean. Cantelli's inequality then gives a floor."""
    return np.maximum(np.diff(forecasts.band)[..., 0] / _BAND_WIDTH, 3 * (forecasts.mean - forecasts.band[..., 1]))


class Joint:
    """Adds forecasts as the backtest's errors added. `total` [terms] numbers the sum that each term belongs to."""

    def __init__(self, backtest: Backtest, levels: tuple[float, ...]) -> None:
        held_out = backtest.forecasts[ENSEMBLE]
        deviation = _deviation(held_out)
        error = np.clip(backtest.actual - held_out.mean, -_LARGEST_ERROR * deviation, _LARGEST_ERROR * deviation)
        known = np.isfinite(error) & (deviation > 0)
        self._window, tested, self._step = np.nonzero(known)
        self._series = backtest.series[tested]
        self._error, self._deviation = error[known], deviation[known]
        self._windows, _, self._horizon = known.shape
        self._levels = levels

    def over_steps(self, terms: Summands, total: Integers) -> Summands:
        held_out = self._series * self._windows + self._window
        evidence = len(np.unique(held_out))
        return self._add(terms, total, _correlation(self._error, self._deviation, held_out, evidence, _ACROSS_STEPS))

    def over_series(self, terms: Summands, total: Integers, groups: Integers) -> Summands:
        """`groups` [series] says which series are added together. Series beyond it are left out."""
        added = self._series < len(groups)
        held_out = groups[self._series[added]] * self._windows + self._window[added]
        # The steps of one window share much of their error, so they count as fewer.
        evidence = len(np.unique(held_out)) * np.sqrt(self._horizon)
        held_out = held_out * self._horizon + self._step[added]
        correlation = _correlation(self._error[added], self._deviation[added], held_out, evidence, _ACROSS_SERIES)
        return self._add(terms, total, correlation)

    def _add(self, terms: Summands, total: Integers, correlation: float) -> Summands:
        mean, together = sum_by(total, terms.mean), sum_by(total, terms.deviation)
        share = terms.deviation / np.where(together > 0, together, 1.0)[total]
        # Each sum's deviation, as a share of what it would be if the errors moved as one.
        unity = np.where(together > 0, np.sqrt(correlation + (1 - correlation) * sum_by(total, share**2)), 1.0)
        quantiles = np.empty((len(mean), len(self._levels)))
        for index, level in enumerate(self._levels):
            skewed = sum_by(total, terms.quantiles[:, index]) - mean
            quantiles[:, index] = mean + unity * (unity * skewed + (1 - unity) * together * NormalDist().inv_cdf(level))
        return Summands(mean, unity * together, quantiles)


def _correlation(error: Floats, deviation: Floats, total: Integers, evidence: float, prior: _CorrelationPrior) -> float:
    """The one correlation, between every two terms of a sum, that gives the backtested sums their variance."""
    share = 1 / sum_by(total, deviation)[total]
    several = np.bincount(total) > 1
    own_squares = sum_by(total, (error * share) ** 2)[several].sum()
    if own_squares == 0:
        return prior.correlation
    # Variances are compared as multiples of what independent errors would give, so the bands' own width cancels.
    most = max(1 / sum_by(total, (deviation * share) ** 2)[several].mean(), 1 + 1e-9)
    seen = np.clip((sum_by(total, error * share)[several] ** 2).sum() / own_squares, 0.5, most)
    expected = 1 + (most - 1) * prior.correlation
    multiple = expected * (seen / expected) ** (evidence / (evidence + prior.weight))
    return float(np.clip((multiple - 1) / (most - 1), 0.0, 1.0))
