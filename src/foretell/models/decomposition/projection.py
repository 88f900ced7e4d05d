"""Evaluate a fitted batch: its parts over the history and the horizon, their names, and the forecast they make."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.models.base import State
from foretell.models.decomposition.batches import Batch
from foretell.models.decomposition.regression import carry
from foretell.models.decomposition.scaling import LEAST_SCALE, from_sum, standardise_drivers, to_target
from foretell.models.decomposition.settings import RESERVED_NAMES, DecompositionSettings
from foretell.models.decomposition.terms import SEASON, RegressionTerms, driver_values
from foretell.series.panel import DriverColumn, Panel

_FASTEST_FADING = 8  # a slope that is wholly in doubt fades by a factor of e in an eighth of the history's length
# How far a driver's effect goes on, as a multiple of the furthest that the driver was seen from its origin.
_CLEAR_REACH, _DOUBTFUL_REACH = 20.0, 2.0
UNEXPLAINED = "unexplained"
_SMOOTHING = 40  # the level is averaged over this fraction of the history on either side


@dataclass(frozen=True, eq=False)
class Projection:
    """Arrays [series, steps] from each series' first step. They add up to the value, or to its logarithm."""

    trend: Floats
    effects: dict[str, Floats]  # by block: each season, and the days of the month
    drivers: Floats  # [series, steps, drivers]
    level: Floats  # what earlier residuals add: for good,
    transient: Floats  # for a while,
    echo: Floats  # and at the same point of the season

    @property
    def total(self) -> Floats:
        carried = self.level + self.transient + self.echo
        return self.trend + sum(self.effects.values()) + self.drivers.sum(axis=2) + carried


def project(
    settings: DecompositionSettings, terms: RegressionTerms, state: State, panel: Panel, horizon: int
) -> Projection:
    """The history, predicted one step ahead, then the horizon. `state` holds the coefficients of `terms` alone."""
    steps = int(panel.lengths.max()) + horizon
    positions = panel.first[:, None] + np.arange(steps)
    coefficients, scale = state["coefficients"], state["scale"][:, None]
    trend = trend_at(terms, state, positions)
    effects = calendar_effects(terms, coefficients, positions)
    drivers = standardise_drivers(state, driver_values(panel, steps, panel.lengths + horizon))
    fitted = state["first"] + state["length"] - panel.first
    drivers = _within_reach(drivers, fitted, state["clear"][:, terms.slices["drivers"]])
    drivers *= coefficients[:, None, terms.slices["drivers"]]
    residuals = to_target(state, panel.at(positions)) - trend - sum(effects.values()) - drivers.sum(axis=2)
    level, transient, echo = carry(residuals, state["gains"], state["limit"], terms.echo, fitted)[0] * scale
    # The echo's mean over a whole season is level too.
    latest = np.arange(steps)[None]
    shift = window_means(echo, np.maximum(latest + 1 - terms.echo, 0), latest)
    level, echo = level + shift, echo - shift

    trend = trend * scale + (state["centre"] + median_to_mean(state))[:, None]
    future = horizon_of(panel, horizon)
    slope = final_slope(terms, state)[:, None]
    last_level = (trend[future] + level[future])[:, :1] - slope
    trend[future] = _continue_trend(settings, state, last_level, slope, horizon) - level[future][:, :1]
    effects = {name: effect * scale for name, effect in effects.items()}
    return Projection(trend, effects, drivers * scale[..., None], level, transient, echo)


def _within_reach(drivers: Floats, fitted: Integers, clear: Flags) -> Floats:
    """Limit the standardised drivers [series, steps, drivers] to about the range that their effects were fitted on.

    The coefficient of a driver that barely moved is mostly noise, which a value far outside its range would multiply.
    """
    seen = np.abs(drivers).max(axis=1, where=(np.arange(drivers.shape[1]) < fitted[:, None])[..., None], initial=1.0)
    reach = (seen * np.where(clear, _CLEAR_REACH, _DOUBTFUL_REACH))[:, None]
    return np.clip(drivers, -reach, reach)


def window_means(values: Floats, first: Integers, last: Integers) -> Floats:
    """The means of `values` [series, steps] from each `first` step to its `last`, both included."""
    sums = np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
    return (np.take_along_axis(sums, last + 1, axis=1) - np.take_along_axis(sums, first, axis=1)) / (last + 1 - first)


def median_to_mean(state: State) -> Floats:
    """[series]; undoing a logarithm gives the median, and adding this first gives the mean. The trend includes it."""
    return state["multiplicative"] * np.minimum(state["noise"] * state["scale"], 1) ** 2 / 2


def horizon_of(panel: Panel, horizon: int) -> tuple[Integers, Integers]:
    """The index of each series' future in the arrays of a projection."""
    return np.arange(len(panel))[:, None], panel.lengths[:, None] + np.arange(horizon)


def trend_at(terms: RegressionTerms, state: State, positions: Integers) -> Floats:
    """The standardised trend at positions [series, steps]. It goes straight on past the end of the fit."""
    coefficients = state["coefficients"]
    elapsed = (positions - state["first"][:, None] + 1) / state["length"][:, None] - 1
    trend = coefficients[:, :1] + coefficients[:, terms.slices["slope"]].sum(axis=1, keepdims=True) * (elapsed + 1)
    for knot, change in zip(terms.knots, coefficients[:, terms.slices["change_points"]].T, strict=True):
        if change.any():
            trend += change[:, None] * np.maximum(elapsed - knot, 0)
    return trend


def calendar_effects(terms: RegressionTerms, coefficients: Floats, positions: Integers) -> dict[str, Floats]:
    """The standardised effect of each season, and of the day of the month, at positions [series, steps]."""
    distinct, rows = np.unique(positions, return_inverse=True)
    columns, start = terms.calendar_columns(distinct), terms.calendar_slice.start
    # Series usually share their positions, and then need no copy of the columns each.
    shared = len(distinct) == positions.shape[1] and (positions == distinct).all()
    effects: dict[str, Floats] = {}
    for name, place in terms.slices.items():
        if start <= place.start < place.stop <= terms.calendar_slice.stop:
            block = columns[:, place.start - start : place.stop - start]
            effects[name] = np.zeros(positions.shape)
            used = coefficients[:, place].any(axis=1)
            columns_of = block if shared else block[rows[used]]
            effects[name][used] = (columns_of @ coefficients[used, place, None])[..., 0]
    return effects


def final_slope(terms: RegressionTerms, state: State) -> Floats:
    """[series]; per step, in the units of the value or its logarithm."""
    slopes = state["coefficients"][:, 1 : terms.slices["change_points"].stop]
    return slopes.sum(axis=1) * state["scale"] / state["length"]


def _continue_trend(
    settings: DecompositionSettings, state: State, level: Floats, slope: Floats, horizon: int
) -> Floats:
    """[series, horizon], from the last level and slope [series, 1]; all in the units of the value or its logarithm."""
    ahead: Floats = np.arange(1.0, horizon + 1)
    if settings.trend == "saturating" and settings.cap is not None:
        return _saturate(state, level, slope, ahead, settings.floor, settings.cap)
    if settings.trend == "damped":
        ahead = np.cumsum(settings.damping**ahead)
    elif settings.trend == "auto":
        ahead = np.cumsum(_fading(state, slope) ** ahead, axis=1)
    change = slope * ahead
    # Growth is by equal amounts and not equal percentages, so it cannot explode; decline approaches 0.
    return level + np.where(state["multiplicative"][:, None] & (change > 0), np.log1p(np.abs(change)), change)


def _fading(state: State, slope: Floats) -> Floats:
    """A slope fades the faster, the more of its rise over the history could be a wandering level."""
    length = state["length"][:, None]
    wander = (state["noise"] * state["scale"])[:, None] * np.sqrt(1 + state["gains"][:, :1] ** 2 * length)
    return np.exp(-_FASTEST_FADING / length * wander / (wander + np.abs(slope) * length / 2))


def _saturate(state: State, level: Floats, slope: Floats, ahead: Floats, floor: float, cap: float) -> Floats:
    """The logistic curve between floor and cap that passes through the last level with the last slope."""
    logged, lift = state["multiplicative"], state["lift"][:, None]
    start, room = from_sum(state, level), cap - floor
    slope = np.where(logged[:, None], slope * (start + lift), slope)
    share = np.clip((start - floor) / room, 1e-9, 1 - 1e-9)
    # The rate is bounded, or a level at the cap with the least downward slope would drop to the floor at once.
    odds = np.log(share / (1 - share)) + ahead * slope / (room * np.maximum(share * (1 - share), 0.01))
    curve = floor + room * (1 + np.tanh(odds / 2)) / 2
    curve[logged] = np.log(np.maximum(curve + lift, 1e-300)[logged])
    return curve


def spread_of(terms: RegressionTerms, state: State, horizon: int) -> Floats:
    """[series, horizon]; the standard deviation of the error in the value or its logarithm."""
    level, transient, echo, fading = state["gains"].T[..., None]
    lags = np.arange(horizon)
    response = np.where(lags == 0, 1.0, level + transient * fading**lags + echo * (lags % terms.echo == 0))
    ahead = (lags + 1) / state["length"][:, None]
    from_slope = 3 * ahead**2 + level**2 * ahead * (lags + 1)
    # Change points are taken to come as often, and as sharply, as they did before.
    from_changes = (state["coefficients"][:, terms.slices["change_points"]] ** 2).sum(axis=1)[:, None] * ahead**3 / 3
    variance = state["noise"][:, None] ** 2 * (np.cumsum(response**2, axis=1) + from_slope) + from_changes
    return np.sqrt(variance) * np.where(state["scale"] > LEAST_SCALE, state["scale"], 0.0)[:, None]


def part_names(terms: RegressionTerms) -> list[str]:
    sources = dict.fromkeys(driver_part(terms, column) for column in terms.drivers)
    return [*_own_names(terms), *sorted(sources, key=lambda source: source != "holidays")]


def driver_part(terms: RegressionTerms, column: DriverColumn) -> str:
    taken = {*_own_names(terms), *RESERVED_NAMES} - {"holidays"}
    return f"{column.source} (driver)" if column.source in taken else column.source


def _own_names(terms: RegressionTerms) -> list[str]:
    return ["trend", *(season.name for season in terms.seasons), *["day_of_month"] * terms.day_of_month]


def parts_of(settings: DecompositionSettings, batch: Batch, state: State, horizon: int) -> dict[str, Floats]:
    """[series, steps] for each part, from each series' first step to the end of its horizon. Errors are left out."""
    terms, projection = batch.terms, project(settings, batch.terms, state, batch.panel, horizon)
    effects = {name: np.zeros_like(projection.trend) for name in part_names(terms)[1:]}
    effects |= {name.removeprefix(SEASON): effect for name, effect in projection.effects.items()}
    for index, column in enumerate(terms.drivers):
        effects[driver_part(terms, column)] += projection.drivers[..., index]
    if terms.echo > 1:
        effects[next(season.name for season in terms.seasons if round(season.period) == terms.echo)] += projection.echo
    return _in_units(state, projection.trend + _smoothed(terms, projection.level, batch.panel.lengths), effects)


def _smoothed(terms: RegressionTerms, level: Floats, lengths: Integers) -> Floats:
    """The window narrows towards the end of the history, so that the trend meets its forecast."""
    steps, ends = np.arange(level.shape[1]), lengths[:, None]
    reach = np.clip(np.minimum(steps, ends - steps), 0, np.maximum(ends // _SMOOTHING, terms.echo // 2))
    return window_means(level, steps - reach, steps + reach)


def _in_units(state: State, trend: Floats, effects: dict[str, Floats]) -> dict[str, Floats]:
    """Multiplicative effects share what they add to the trend in proportion to their logarithms, so in no order."""
    level = from_sum(state, trend)
    together = sum(effects.values(), np.zeros_like(trend))
    together[np.abs(together) < 1e-6] = 1e-6
    rate = np.where(state["multiplicative"][:, None], (from_sum(state, trend + together) - level) / together, 1.0)
    return {"trend": level} | {name: effect * rate for name, effect in effects.items()}
