"""Whether a series needs change points or days of the month. Most need neither, and fit far faster without them."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.models.decomposition.regression import (
    STEPS_TO_CHOOSE_GAINS,
    Estimate,
    carry,
    choose_gains,
    refit,
    zero_gaps,
)
from foretell.models.decomposition.seasons import days_of_month
from foretell.models.decomposition.terms import Terms
from foretell.series.panel import Panel

_CLEAR_DAY = 4.2  # standard errors; chance takes one of the 32 days this far in one series of a thousand
_CLEAR_MONTH = 80  # the sum of all 32 squared, which chance hardly ever reaches


def trend_terms(terms: Terms) -> Terms:
    return replace(terms, seasons=(), day_of_month=False, drivers=())


def bend_trend(estimate: Estimate, trend: Terms, columns: Floats, held: int) -> tuple[Estimate, Floats]:
    """Refit the trend alone with change points; the first `held` of `columns` are those that `estimate` has too.

    Gives the fit, and its gain as a multiple of what it must gain to be believed. The bar is high: any random walk
    looks piecewise linear in hindsight, and following its last piece forecasts badly.
    """
    changes = trend.slices["change_points"]
    target = estimate.residuals + (columns[..., :held] @ estimate.coefficients[:, :held, None])[..., 0]
    bent = Estimate.start(trend, target, estimate.trust, estimate.robust)
    bent.variances[:, changes], bent.gains[:, 0], bent.limit = 10, 0.02, estimate.limit
    refit(bent, trend, columns, 1)
    choose_gains(bent, trend)
    known = np.clip((estimate.trust > 0).sum(axis=1), 2, STEPS_TO_CHOOSE_GAINS)
    # Schwarz's criterion, made stricter for short series
    price = (1 + bent.determined[:, changes].sum(axis=1)) * (np.log(known) + 450 / known)
    return bent, estimate.robust * known * np.log(estimate.loss / bent.loss) / price


def shows_days_of_month(estimate: Estimate, terms: Terms, panel: Panel) -> Flags:
    """Whether the errors of a fit without them depend on the day of the month."""
    carried, trust = carry(estimate.residuals, estimate.gains, estimate.limit, terms.echo)
    errors = trust * zero_gaps(estimate.residuals - carried.sum(axis=0))
    firsts, groups = np.unique(panel.first, return_inverse=True)
    variances = (errors**2).sum(axis=1, keepdims=True) / np.maximum((trust > 0).sum(axis=1, keepdims=True), 1)
    shown = np.zeros(len(panel), bool)
    for group, first in enumerate(firsts):
        members, days = groups == group, days_of_month(terms.calendar, first + np.arange(errors.shape[1]))
        squares = (errors[members] @ days) ** 2 / ((trust[members] > 0) @ days**2 * variances[members] + 1e-12)
        shown[members] = (squares.max(axis=1) > _CLEAR_DAY**2) | (squares.sum(axis=1) > _CLEAR_MONTH)
    return shown
