"""Stretch a blend's quantiles until they hold as often as they claim to."""

import numpy as np

from foretell.arrays import Floats
from foretell.metrics import mean_of_known
from foretell.models.base import LEVELS, MIDDLE

# Models' own intervals leave out the error of their parameters and form, which shows in the tails.
_PRIOR_STRETCH = np.array([1.15, 1.0, 1.0, 1.0, 1.0, 1.0, 1.15])
# The prior counts for this many independent forecasts, and this many periods.
_PRIOR_EVIDENCE, _PRIOR_PERIODS = 8.0, 2.0
# A whole period can be calm or stormy by about this much, in logarithms, which says nothing about the next one.
_PERIOD_LUCK = 0.25
# Backtests overstate later errors by about this share, since each fit saw less history than the next one will.
_HANDICAP = 0.03
_CHECKED_EVIDENCE = 60.0  # independent forecasts that halve the `doubt`


def doubt(horizon: int, length: float, evidence: float) -> Floats:
    """[horizon, 1]; a widening for what a history cannot tell of its trend, unless many backtests do."""
    unchecked = _CHECKED_EVIDENCE / (_CHECKED_EVIDENCE + evidence)
    return np.sqrt(1 + unchecked * (0.1 + 2.8 * np.minimum(np.arange(1, horizon + 1) / max(length, 1), 0.6)))[:, None]


def prior_stretch(horizon: int) -> Floats:
    return np.tile(_PRIOR_STRETCH, (horizon, 1))


def learn_stretch(errors: Floats, offsets: Floats, evidence: float, periods: int) -> Floats:
    """Factors [horizon, LEVELS] for `offsets` [forecasts, horizon, LEVELS], from `errors` [forecasts, horizon].

    This is conformal prediction on errors in units of the offsets, shrunk to the prior when `evidence`, the number of
    independent forecasts, is small, or they come from few `periods`.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        growth = _growth_with_step(np.abs(errors) / (offsets[..., -2] - offsets[..., 1]), evidence)
        ratios = errors[..., None] / (offsets * growth[:, None])
    widths = np.zeros(len(LEVELS))
    for low in range(MIDDLE):
        # One period's errors lean one way together, so only a band's width is learned, never its skew.
        needed = np.fmax(ratios[..., low], ratios[..., -1 - low])
        needed = needed[np.isfinite(needed)]
        if len(needed):
            factor = np.quantile(needed, 1 - 2 * LEVELS[low]) / _PRIOR_STRETCH[low]
            widths[[low, -1 - low]] = np.log(np.clip(factor, 0.05, 20.0))
    widths -= _PRIOR_PERIODS / (_PRIOR_PERIODS + periods) * np.clip(widths, -_PERIOD_LUCK, _PERIOD_LUCK)
    return growth[:, None] * _PRIOR_STRETCH * np.exp((widths - _HANDICAP) * evidence / (evidence + _PRIOR_EVIDENCE))


def _growth_with_step(sizes: Floats, evidence: float) -> Floats:
    """[horizon]; how much faster than the offsets the errors grow, as a power of the step."""
    steps = np.log(np.arange(1, sizes.shape[1] + 1))
    typical = mean_of_known(np.where(np.isfinite(sizes), np.sqrt(sizes), np.nan), axis=0)
    seen = typical > 0
    if seen.sum() < 2:
        return np.ones(len(steps))
    power = np.clip(2 * np.polyfit(steps[seen], np.log(typical[seen]), 1)[0], -0.5, 0.5)
    return np.exp(0.7 * power * evidence / (evidence + 2 * _PRIOR_EVIDENCE) * (steps - steps[seen].mean()))
