"""Make the forecasts of totals and of their parts agree, moving each as little as its own uncertainty allows."""

from typing import TYPE_CHECKING

import numpy as np

from foretell.arrays import Floats
from foretell.forecasting.distribution import CEILING, FLOOR, Distribution
from foretell.forecasting.options import Bounds
from foretell.forecasting.totals.hierarchy import Hierarchy

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BOUND_ROUNDS = 3
_SOLVER_ROUNDS = 200


def reconcile(forecasts: Distribution, hierarchy: Hierarchy, bounds: Bounds | None) -> Distribution:
    """Coherent forecasts [parts + totals], by weighted least squares.

    Parts stay within their bounds, and totals are their sums. A series without a forecast, as in an early backtest
    window, counts as 0 and stays NaN.
    """
    assert forecasts.support is not None
    summing, count, support = hierarchy.summing(), hierarchy.parts, forecasts.support.copy()
    if bounds is not None:
        support[:, FLOOR] = -np.inf if bounds[0] is None else bounds[0]
        support[:, CEILING] = np.inf if bounds[1] is None else bounds[1]
    support[np.isnan(forecasts.mean[:, 0])] = 0.0
    support[count:, [FLOOR, CEILING]] = summing @ support[:count, [FLOOR, CEILING]]
    mean = np.nan_to_num(forecasts.mean)
    slack = _slack(forecasts)
    parts, loose = mean[:count], slack[:count]
    for _ in range(_BOUND_ROUNDS):
        moved = parts + loose * (summing.T @ _solve(summing, loose, slack[count:], mean[count:] - summing @ parts))
        bounded = np.clip(moved, support[:count, [FLOOR]], support[:count, [CEILING]])
        outside = bounded != moved
        if not outside.any():
            break
        # Pin what crossed a bound, so that the next round shares its part of the gap among the others.
        parts, loose = np.where(outside, bounded, parts), np.where(outside, 0.0, loose)
    bounded = np.where(np.isnan(forecasts.mean[:count]), 0.0, bounded)
    coherent = np.where(np.isnan(forecasts.mean), np.nan, np.vstack([bounded, summing @ bounded]))
    floor = support[:, FLOOR, None, None]
    return Distribution(
        coherent,
        _follow(forecasts.quantiles, forecasts.mean[..., None], coherent[..., None], floor),
        support,
        forecasts.knots,
    )


def _slack(forecasts: Distribution) -> Floats:
    """How freely each forecast may move: by its band's width, and by its skew for a sparse series, whose band is 0.

    The textbook uses the variance. That takes the parts' errors as independent, so it trusts their sum too much and
    all but ignores the total's own forecast.
    """
    width = np.nan_to_num(np.diff(forecasts.band)[..., 0] + np.abs(forecasts.mean - forecasts.median))
    return width / (width.max() or 1.0)


def _solve(summing: "csr_array", parts: Floats, totals: Floats, gap: Floats) -> Floats:
    """x with (diag(totals) + summing diag(parts) summing') x = gap, for every step at once, by conjugate gradients.

    The matrix is never formed: for crossed columns its factors are dense.
    """
    carried = summing @ parts
    totals = np.maximum(totals, 1e-4 * carried) + 1e-30
    diagonal = totals + carried
    solution, residual = np.zeros_like(gap), np.where(carried > 0, gap, 0.0)
    direction = residual / diagonal
    size = first = (residual * direction).sum(axis=0)
    for _ in range(_SOLVER_ROUNDS):
        active = size > 1e-20 * first
        if not active.any():
            break
        image = totals * direction + summing @ (parts * (summing.T @ direction))
        step = np.divide(size, (direction * image).sum(axis=0), out=np.zeros_like(size), where=active)
        solution += step * direction
        residual -= step * image
        previous, size = size, (residual**2 / diagonal).sum(axis=0)
        direction = residual / diagonal + np.divide(size, previous, out=np.zeros_like(size), where=active) * direction
    return solution


def _follow(quantiles: Floats, old: Floats, new: Floats, floor: Floats) -> Floats:
    """Shift quantiles with their mean. Between a floor of 0 and the mean they are scaled, so that a 0 stays 0."""
    scaled = (floor == 0) & (quantiles < old) & (old > 0)
    return np.where(scaled, quantiles * (new / np.where(old > 0, old, 1.0)), quantiles + (new - old))
