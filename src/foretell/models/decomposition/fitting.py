"""Fit a batch of series: choose each one's mode, look for change points, then refine until the noise settles."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.data.panel import Panel
from foretell.models.base import State
from foretell.models.decomposition.regression import (
    STEPS_TO_CHOOSE_GAINS,
    Estimate,
    choose_gains,
    refit,
    relearn,
    retrust,
)
from foretell.models.decomposition.scaling import driver_scales, standardise_drivers, to_target, value_scales
from foretell.models.decomposition.terms import Terms, driver_values

_SPARSE = 0.2  # with this share of zeros, a sale is no outlier and a logarithm is no help
_WILD = 3  # a value this many ranges beyond the range of the others is left out from the start
_SETTLED = 0.85  # refining stops when a round leaves more than this share of the noise
_MOST_ROUNDS = 6


def fit_batch(mode: str, terms: Terms, panel: Panel, steps: int) -> State:
    """The state of series that have at least one value each, and at most `steps` steps."""
    values = panel.at(panel.first[:, None] + np.arange(steps))
    drivers = driver_values(panel, steps, panel.lengths)
    state: State = {"first": panel.first, "length": panel.lengths} | driver_scales(terms, drivers)
    drivers = standardise_drivers(state, drivers)
    design = _design(terms, panel, drivers)
    dense = (values == 0).sum(axis=1) < _SPARSE * np.isfinite(values).sum(axis=1)
    # A rare event or promotion may explain any value, however far out.
    doubtful = _wild(values) & dense[:, None] & ~(drivers >= 1).any(axis=2, where=_rare(drivers))

    scales, estimate = _choose_mode(mode, terms, design, values, np.where(doubtful, np.nan, values), dense)
    _refine(estimate, terms, design)
    learned = {name: getattr(estimate, name) for name in ("coefficients", "gains", "noise", "limit")}
    clear = estimate.coefficients**2 > 4 * estimate.uncertainty * estimate.noise[:, None] ** 2
    return state | scales | learned | {"clear": clear}


def _design(terms: Terms, panel: Panel, drivers: Floats) -> Floats:
    steps = np.arange(drivers.shape[1])
    design = np.empty((len(panel), len(steps), terms.width + 1))
    terms.trend_columns((steps + 1) / panel.lengths[:, None] - 1, design)
    positions, rows = np.unique(panel.first[:, None] + steps, return_inverse=True)
    design[..., terms.calendar_slice] = terms.calendar_columns(positions)[rows]
    design[..., terms.slices["drivers"]] = drivers
    return design


def _rare(drivers: Floats) -> Flags:
    return (drivers >= 1).mean(axis=1, keepdims=True) < 0.05


def _wild(values: Floats) -> Flags:
    ordered = np.sort(values, axis=1)
    known = np.isfinite(values).sum(axis=1, keepdims=True)
    trimmed = np.where(known >= 8, 1 + known // 100, 0)
    low, high = (np.take_along_axis(ordered, rank, axis=1) for rank in (trimmed, known - 1 - trimmed))
    return (values < low - _WILD * (high - low)) | (values > high + _WILD * (high - low))


def _choose_mode(
    mode: str, terms: Terms, design: Floats, values: Floats, usual: Floats, dense: Flags
) -> tuple[State, Estimate]:
    """Fit the values and their logarithms roughly, and keep for each series whichever is more likely."""

    def attempt(multiplicative: Flags) -> tuple[State, Estimate, Floats]:
        scales = value_scales(usual, multiplicative)
        estimate = Estimate.start(terms, to_target(scales, values), np.isfinite(usual).astype(np.float64), dense)
        _take_turn(estimate, terms, design)
        # The logarithm of the typical error, in the values' own units
        error = np.log(estimate.loss) / 2 + np.log(scales["scale"]) + multiplicative * scales["centre"]
        return scales, estimate, error

    positive = (np.nanmin(usual, axis=1) >= 0) & (np.nanmax(usual, axis=1) > 0)
    if mode == "multiplicative":
        return attempt(positive)[:2]
    scales, estimate, error = attempt(np.zeros_like(positive))
    if mode == "additive" or not (positive & dense).any():
        return scales, estimate
    log_scales, logged, log_error = attempt(positive & dense)
    chosen = log_error < error - 1e-6
    estimate.put(chosen, logged.take(chosen))
    return {name: np.where(chosen, log_scales[name], scales[name]) for name in scales}, estimate


def _take_turn(estimate: Estimate, terms: Terms, design: Floats, relearnings: int = 0) -> None:
    refit(estimate, terms, design, relearnings)
    retrust(estimate, terms)
    choose_gains(estimate, terms)


def _refine(estimate: Estimate, terms: Terms, design: Floats) -> None:
    """One turn is enough for a noisy series. In a clean one, each uncovers finer detail and eases the penalties."""
    unsettled = np.arange(len(design))
    for turn in range(_MOST_ROUNDS):
        some, columns = estimate.take(unsettled), design if turn == 0 else design[unsettled]
        before = some.loss
        relearn(some, terms)
        _take_turn(some, terms, columns, relearnings=min(turn, 2))
        _allow_change_points(some, terms, columns)
        refit(some, terms, columns, 0)
        estimate.put(unsettled, some)
        unsettled = unsettled[some.noise**2 < _SETTLED**2 * before]
        if not len(unsettled):
            return


def _allow_change_points(estimate: Estimate, terms: Terms, design: Floats) -> None:
    """Free the change points of series where they explain the wandering level far better than the filter does.

    Any random walk looks piecewise linear in hindsight, and following its last piece forecasts badly.
    """
    if not terms.change_points:
        return
    trend = replace(terms, seasons=(), day_of_month=False, drivers=())
    changes = trend.slices["change_points"]
    columns = design[..., : trend.width + 1].copy()
    target = estimate.residuals + (columns[..., :-1] @ estimate.coefficients[:, : trend.width, None])[..., 0]
    bent = Estimate.start(trend, target, estimate.trust, estimate.robust)
    bent.variances[:, changes], bent.gains[:, 0], bent.limit = 10, 0.02, estimate.limit
    refit(bent, trend, columns, 1)
    choose_gains(bent, trend)
    known = np.clip((estimate.trust > 0).sum(axis=1), 2, STEPS_TO_CHOOSE_GAINS)
    # Schwarz's criterion, made stricter for short series
    price = (1 + bent.determined[:, changes].sum(axis=1)) * (np.log(known) + 300 / known)
    chosen = estimate.robust & (known * np.log(estimate.loss / bent.loss) > price)
    relearn(bent, trend)
    estimate.variances[chosen, : trend.width] = bent.variances[chosen]
    estimate.gains[chosen] = bent.gains[chosen]
