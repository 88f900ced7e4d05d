"""Fit a batch of series: choose each one's mode, look for change points, then refine until the noise settles.

Most series need neither of the extras, change points and days of the month, and fit far faster without them.
"""

from dataclasses import replace

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.models.base import State
from foretell.models.decomposition.batches import Batch
from foretell.models.decomposition.regression import (
    STEPS_TO_CHOOSE_GAINS,
    Estimate,
    carry,
    choose_gains,
    refit,
    relearn,
    retrust,
    zero_gaps,
)
from foretell.models.decomposition.scaling import driver_scales, standardise_drivers, to_target, value_scales
from foretell.models.decomposition.settings import DecompositionSettings
from foretell.models.decomposition.terms import RegressionTerms, days_of_month, driver_values
from foretell.series.panel import Panel

_PROMISING = 0.7  # of the gain that change points must show in the end
_SPARSE = 0.2  # with this share of zeros, a sale is no outlier and a logarithm is no help
_WILD = 3  # a value this many ranges beyond the range of the others is left out from the start
_SETTLED = 0.85  # refining stops when a round leaves more than this share of the noise
_MOST_ROUNDS = 6
_UNFAIR = 0.08  # a fall in the logarithm of the error
_SPARSE_FLOOR = 0.1  # of the mean
_CLEAR_DAY = 4.2  # standard errors; chance takes one of the 32 days this far in one series of a thousand
_CLEAR_MONTH = 80  # the sum of all 32 squared, which chance hardly ever reaches


def fit_batch(settings: DecompositionSettings, batch: Batch, state: State) -> None:
    """Write the batch's rows of `state`. Each series is fitted without extras, and again if it seems to need some."""
    terms, panel = batch.terms, batch.panel
    lean = replace(terms, change_points=0, day_of_month=terms.day_of_month and bool(settings.day_of_month))
    learned, estimate = _fit(settings.mode, lean, panel, batch.steps)
    batch.narrowed(lean).store(learned, state)

    bent, monthly = np.zeros((2, len(panel)), bool)
    if terms.change_points:
        trend = trend_terms(terms)
        columns = _design(trend, panel, np.empty((len(panel), batch.steps, 0)))
        bent = bend_trend(estimate, trend, columns, trend_terms(lean).width)[1] > _PROMISING
    if terms.day_of_month and not lean.day_of_month:
        monthly = shows_days_of_month(estimate, lean, panel)
    for chosen, fuller in ((bent & ~monthly, replace(lean, change_points=terms.change_points)), (monthly, terms)):
        if chosen.any():
            some = batch.narrowed(fuller, np.flatnonzero(chosen))
            some.store(_fit(settings.mode, fuller, some.panel, batch.steps)[0], state)


def _fit(mode: str, terms: RegressionTerms, panel: Panel, steps: int) -> tuple[State, Estimate]:
    values = panel.at(panel.first[:, None] + np.arange(steps))
    drivers = driver_values(panel, steps, panel.lengths)
    state: State = {"first": panel.first, "length": panel.lengths} | driver_scales(terms, drivers)
    drivers = standardise_drivers(state, drivers)
    design = _design(terms, panel, drivers)
    dense = (values == 0).sum(axis=1) < _SPARSE * np.isfinite(values).sum(axis=1)
    # A rare event or promotion may explain any value, however far out.
    doubtful = _wild(values) & dense[:, None] & ~(drivers >= 1).any(axis=2, where=_rare(drivers))

    scales, estimate = _fit_best_mode(mode, terms, design, values, np.where(doubtful, np.nan, values), dense)
    learned = {name: getattr(estimate, name) for name in ("coefficients", "gains", "noise", "limit")}
    # Sparse sales are expected to stay above 0, as far as the pattern leaves them unexplained.
    least = _SPARSE_FLOOR * scales["centre"] * np.minimum(estimate.noise**2, 1)
    least[dense | (np.nanmin(values, axis=1) < 0)] = -np.inf
    return state | scales | learned | {"clear": _clear(estimate, terms, drivers), "least": least}, estimate


def _clear(estimate: Estimate, terms: RegressionTerms, drivers: Floats) -> Flags:
    """[series, terms]; which coefficients are at least twice their standard error."""
    uncertainty = estimate.uncertainty.copy()
    # A driver's categories add up to a constant, which no data can settle; each is judged with the others held still.
    evidence = (estimate.trust[..., None] * drivers[..., terms.categories] ** 2).sum(axis=1)
    uncertainty[:, terms.slices["drivers"]][:, terms.categories] = 1 / np.maximum(evidence, 1e-9)
    return estimate.coefficients**2 > 4 * uncertainty * estimate.noise[:, None] ** 2


def _design(terms: RegressionTerms, panel: Panel, drivers: Floats) -> Floats:
    steps = np.arange(drivers.shape[1])
    design = np.empty((len(panel), len(steps), terms.width + 1))
    lengths, alike = np.unique(panel.lengths, return_inverse=True)
    design[..., : terms.calendar_slice.start] = terms.trend_columns((steps + 1) / lengths[:, None] - 1)[alike]
    if terms.seasons or terms.day_of_month:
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


def _fit_best_mode(
    mode: str, terms: RegressionTerms, design: Floats, values: Floats, usual: Floats, dense: Flags
) -> tuple[State, Estimate]:
    """Fit the values and their logarithms, and keep for each series whichever is more likely."""

    def begin(multiplicative: Flags) -> tuple[State, Estimate]:
        scales = value_scales(usual, multiplicative)
        estimate = Estimate.start(terms, to_target(scales, values), np.isfinite(usual).astype(np.float64), dense)
        _take_turn(estimate, terms, design)
        return scales, estimate

    positive = (np.nanmin(usual, axis=1) >= 0) & (np.nanmax(usual, axis=1) > 0)
    scales, estimate = begin(positive & (mode == "multiplicative"))
    if mode != "auto" or not (positive & dense).any():
        _refine(estimate, terms, design, np.arange(len(design)))
        return scales, estimate

    log_scales, logged = begin(positive & dense)
    rough, log_rough = _log_error(scales, estimate), _log_error(log_scales, logged)
    log_leads = log_rough < rough - 1e-6
    _refine(estimate, terms, design, np.flatnonzero(~log_leads))
    _refine(logged, terms, design, np.flatnonzero(log_leads))
    # Where refining helped the leader much, the rough fits were no fair test, and the other gets its turn.
    gained = np.maximum(rough - _log_error(scales, estimate), log_rough - _log_error(log_scales, logged))
    unfair = positive & dense & (gained > _UNFAIR)
    _refine(estimate, terms, design, np.flatnonzero(unfair & log_leads))
    _refine(logged, terms, design, np.flatnonzero(unfair & ~log_leads))
    chosen = np.where(unfair, _log_error(log_scales, logged) < _log_error(scales, estimate) - 1e-6, log_leads)
    estimate.put(chosen, logged.take(chosen))
    return {name: np.where(chosen, log_scales[name], scales[name]) for name in scales}, estimate


def _log_error(scales: State, estimate: Estimate) -> Floats:
    """The logarithm of the typical one-step error, in the values' own units."""
    return np.log(estimate.loss) / 2 + np.log(scales["scale"]) + scales["multiplicative"] * scales["centre"]


def _take_turn(estimate: Estimate, terms: RegressionTerms, design: Floats, relearnings: int = 0) -> None:
    refit(estimate, terms, design, relearnings)
    retrust(estimate, terms)
    choose_gains(estimate, terms)


def _refine(estimate: Estimate, terms: RegressionTerms, design: Floats, unsettled: Integers) -> None:
    """One turn is enough for a noisy series. In a clean one, each uncovers finer detail and eases the penalties."""
    for turn in range(_MOST_ROUNDS):
        if not len(unsettled):
            return
        some, columns = estimate.take(unsettled), design if len(unsettled) == len(design) else design[unsettled]
        # Noise also falls a little as the gains settle, which the loss had already allowed for.
        before = np.maximum(np.sqrt(some.loss), some.noise / 3)
        relearn(some, terms)
        _take_turn(some, terms, columns, relearnings=min(turn, 2))
        _allow_change_points(some, terms, columns)
        refit(some, terms, columns, 0)
        estimate.put(unsettled, some)
        # The noise includes the penalties. Far above the errors themselves, it shows that they are still too tight.
        unsettled = unsettled[(some.noise < _SETTLED * before) | (some.noise**2 > 2 * some.loss + 1e-12)]


def _allow_change_points(estimate: Estimate, terms: RegressionTerms, design: Floats) -> None:
    if not terms.change_points:
        return
    trend = trend_terms(terms)
    bent, gain = bend_trend(estimate, trend, design[..., : trend.width + 1].copy(), trend.width)
    relearn(bent, trend)
    estimate.variances[gain > 1, : trend.width] = bent.variances[gain > 1]
    estimate.gains[gain > 1] = bent.gains[gain > 1]


def trend_terms(terms: RegressionTerms) -> RegressionTerms:
    return replace(terms, seasons=(), day_of_month=False, drivers=())


def bend_trend(estimate: Estimate, trend: RegressionTerms, columns: Floats, held: int) -> tuple[Estimate, Floats]:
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


def shows_days_of_month(estimate: Estimate, terms: RegressionTerms, panel: Panel) -> Flags:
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
