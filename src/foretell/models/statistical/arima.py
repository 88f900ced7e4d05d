"""Seasonal ARIMA: differences chosen by tests, orders by a stepwise search, and the best few averaged by AICc."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.errors import InputError, require_whole_number
from foretell.models.base import State
from foretell.models.statistical.per_series import History, PerSeriesModel, likelihood_weights, prepare_history
from foretell.series.panel import Panel

_LONGEST_HISTORY, _LONGEST_CYCLES = 600, 6  # whichever is more
_LONGEST_NAMED_HISTORY = 10_000  # one model costs little
_LONGEST_SEASON = 60  # with seasonal terms, whose cost grows with the square of the period
_KEPT = 6
_RIDGE, _TOLERANCE = 0.2, 0.02  # of the automatic search, in units of deviance
_MOST_GIVEN = {"order": (3, 2, 3), "seasonal_order": (3, 1, 3)}
_STRONG_SEASON = 0.4
# KPSS's critical values: 5% for a first difference, and 1% for a second, which extrapolates the latest slope for ever.
_CRITICAL = (0.463, 0.739)


@dataclass(frozen=True)
class ARIMA(PerSeriesModel):
    """Automatic, unless `order` (p, d, q) and perhaps `seasonal_order` (P, D, Q) name one model.

    A named model is fitted by plain maximum likelihood, with a constant only when nothing is differenced.

    Args:
        order: (p, d, q): autoregressive terms, differences and moving-average terms; at most (3, 2, 3).
        seasonal_order: (P, D, Q): the same at the season's lag; at most (3, 1, 3). It needs `order`.
    """

    name: ClassVar[str] = "arima"

    order: tuple[int, int, int] | None = None
    seasonal_order: tuple[int, int, int] | None = None

    def __post_init__(self) -> None:
        if self.order is None and self.seasonal_order is not None:
            raise InputError("ARIMA has a seasonal_order but no order. Give both, or neither to have them chosen.")
        for option, most in _MOST_GIVEN.items():
            given = getattr(self, option)
            if given is None:
                continue
            if not isinstance(given, tuple | list) or len(given) != len(most):
                raise InputError(f"ARIMA's {option} is {given!r}. Give three whole numbers, such as (0, 1, 1).")
            terms = tuple(require_whole_number(f"A part of ARIMA's {option}", part, least=0) for part in given)
            if any(np.greater(terms, most)):
                raise InputError(f"ARIMA's {option} is {given!r}. Its parts may be at most {most}.")
            object.__setattr__(self, option, terms)

    def _prepare(self, panel: Panel) -> History:
        if any(self.seasonal_order or ()) and panel.calendar.season == 1:
            raise InputError("ARIMA has a seasonal_order, but the data has no season. Leave seasonal_order out.")
        longest = _LONGEST_HISTORY if self.order is None else _LONGEST_NAMED_HISTORY
        return prepare_history(panel, max(longest, _LONGEST_CYCLES * panel.calendar.season))

    def _fit(self, history: History, horizon: int, previous: State | None) -> State:
        if self.order is None:
            return _fit_automatically(history, previous)
        (ar, differences, ma), (seasonal_ar, seasonal_differences, seasonal_ma) = (
            self.order,
            self.seasonal_order or (0, 0, 0),
        )
        counts = np.tile([differences, seasonal_differences], (len(history), 1))
        orders = np.array([[ar, ma, seasonal_ar, seasonal_ma, history.season, not counts.any()]])
        changes = difference(history, counts)
        waiting, neighbours = np.ones((len(history), 1), np.int64), np.zeros((1, 1), np.int64)
        fitted = _search(changes, orders, neighbours, waiting, _first_guess(changes, 1), ridge=0.0, tolerance=1e-7)
        return fitted | {"differences": counts}

    def _predict(self, state: State, history: History, horizon: int) -> tuple[Floats, Floats]:
        from foretell.kernels.arima import forecast

        counts, orders, parameters = state["differences"], state["orders"], state["parameters"]
        _check_state(counts, orders, parameters, history)
        changes = difference(history, counts)
        means, echoes = np.empty((2, *orders.shape[:2], horizon))
        parameters = parameters + _first_guess(changes, 1)
        forecast(changes.values, changes.starts, changes.ends, orders.copy(), parameters, means, echoes, _work(orders))
        means = integrate(means, counts, history.season, history)
        variances = np.cumsum(integrate(echoes, counts, history.season, None) ** 2, axis=2)
        weights = state["weights"][:, :, None]
        mean = (weights * means).sum(axis=1)
        spread = np.sqrt((weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1))
        mean[changes.lengths == 0] = np.nan
        return mean, spread


def _check_state(counts: Integers, orders: Integers, parameters: Floats, history: History) -> None:
    """Kernels index by these without checking, and a saved file may be damaged."""
    from foretell.kernels.arima import MOST_TERMS, SLOTS

    shaped = orders.shape[::2] == (len(history), 6) and parameters.shape == (*orders.shape[:2], SLOTS)
    most = [MOST_TERMS] * 4 + [history.season, 1]
    if not shaped or (orders < 0).any() or (orders > most).any() or (counts < 0).any() or (counts > 2).any():
        raise ValueError("The fitted ARIMA models do not match these series.")


@cache
def _candidates(season: int) -> tuple[Integers, Integers]:
    """Every order that the search may reach [models, 6], and each one's neighbours, padded with itself."""
    seasonal = range(2 if 1 < season <= _LONGEST_SEASON else 1)
    terms = product(range(4), range(3), seasonal, seasonal, [season], range(2))
    orders = np.array([order for order in terms if order[0] + order[1] <= 4])
    moves = orders[:, None] - orders
    distance = np.abs(moves).sum(axis=2)
    # A step adds or drops a term, or swaps an AR term for an MA one.
    swapped = (distance == 2) & ((moves[..., 0] * moves[..., 1] == -1) | (moves[..., 2] * moves[..., 3] == -1))
    near = (distance == 1) | swapped
    ranked = np.argsort(~near, axis=1, kind="stable")[:, : near.sum(axis=1).max()]
    return orders, np.where(np.take_along_axis(near, ranked, axis=1), ranked, np.arange(len(orders))[:, None])


def _fit_automatically(history: History, previous: State | None) -> State:
    counts = choose_differences(history)
    changes = difference(history, counts)
    orders, neighbours = _candidates(history.season)
    terms, seasonal_terms, constant = orders[:, :4].sum(axis=1), orders[:, 2:4].sum(axis=1), orders[:, 5]

    # A level is needed without differences; a drift is optional after one, and would be a parabola after two.
    total, lengths = counts.sum(axis=1)[:, None], changes.lengths[:, None]
    allowed = np.where(constant == 1, (total == 0) | ((total == 1) & (lengths >= 4)), total > 0)
    allowed &= (terms == 0) | (lengths >= 4 * terms + 2)
    allowed &= (seasonal_terms == 0) | (lengths >= history.season + 4)
    # Start from no terms at all, and from the airline model.
    airline = (orders[:, 0] == 0) & (orders[:, 1] == 1) & (orders[:, 2] == 0) & (orders[:, 3] == counts[:, 1:])
    first = (terms == 0) | (airline & (constant == (total < 2)))
    parameters = _first_guess(changes, len(orders))
    if previous is not None:
        same = (previous["differences"] == counts).all(axis=1)[:, None]
        chosen = same & (orders == previous["orders"][:, :1]).all(axis=2) & allowed
        series, _ = np.nonzero(chosen)
        parameters[chosen, :-1] = previous["parameters"][series, 0, :-1]
        first[series] = chosen[series]
    waiting = np.where(allowed, first, -1).astype(np.int64)
    return _search(changes, orders, neighbours, waiting, parameters, _RIDGE, _TOLERANCE) | {"differences": counts}


def _first_guess(changes: History, models: int) -> Floats:
    """[series, models, slots]; white noise about the mean."""
    from foretell.kernels.arima import SLOTS

    series = np.repeat(np.arange(len(changes)), changes.lengths)
    parameters = np.zeros((len(changes), models, SLOTS))
    parameters[:, :, -1] = (np.bincount(series, changes.values, len(changes)) / np.maximum(changes.lengths, 1))[:, None]
    return parameters


def _work(orders: Integers) -> Floats:
    from foretell.kernels.arima import WORK_ROWS

    degree = (orders[..., :2] + orders[..., 2:4] * orders[..., 4:5]).max()
    return np.empty((WORK_ROWS, 2 * degree + 4))


def _search(
    changes: History,
    orders: Integers,
    neighbours: Integers,
    waiting: Integers,
    parameters: Floats,
    ridge: float,
    tolerance: float,
) -> State:
    """The orders, parameters and weights of the best few models that the search fits."""
    from foretell.kernels.arima import search

    criteria = np.full(waiting.shape, 1e300)
    packed = (changes.values, changes.starts, changes.ends)
    search(*packed, orders, neighbours, ridge, tolerance, waiting, parameters, criteria, _work(orders))
    kept = np.argsort(criteria, axis=1, kind="stable")[:, :_KEPT]
    series = np.arange(len(changes))[:, None]
    # Halving the criteria softens the weights, which forecast better so.
    weights = likelihood_weights(criteria[series, kept] / 2)
    # The constant is kept as a distance from the mean, so that it follows rows added later.
    parameters = parameters[series, kept] - _first_guess(changes, 1)
    return {"orders": orders[kept], "parameters": parameters, "weights": weights}


def choose_differences(history: History) -> Integers:
    """[series, 2]; ordinary differences by KPSS tests, after a seasonal one where the season is strong."""
    counts = np.zeros((len(history), 2), dtype=np.int64)
    counts[:, 1] = (_seasonal_strength(history) > _STRONG_SEASON) & (history.lengths >= 2 * history.season + 4)
    for done, critical in enumerate(_CRITICAL):
        unsettled = _kpss(difference(history, counts)) > critical
        counts[:, 0] += unsettled & (counts[:, 0] == done) & (counts.sum(axis=1) < 2)
    # Too short to test, and a random walk is the safer guess.
    counts[(history.lengths > 1) & (history.lengths < 10), 0] = 1
    return counts


def difference(history: History, counts: Integers) -> History:
    """Each series differenced `counts` [series, 2] times: ordinarily, and by the season."""
    lags, coefficients = _polynomials(counts, history.season)
    lost = np.minimum(counts @ [1, history.season], history.lengths)
    lengths = history.lengths - lost
    points = spans(history.starts + lost, lengths)
    values = np.zeros(len(points))
    for lag, coefficient in zip(lags, coefficients.T, strict=True):
        values += np.repeat(coefficient, lengths) * history.values[np.maximum(points - lag, 0)]
    return replace(history, values=values, starts=offsets(lengths), ends=np.cumsum(lengths))


def integrate(changes: Floats, counts: Integers, season: int, history: History | None) -> Floats:
    """Undo `difference` on what follows the history [series, models, horizon]; without one, from a past of zeros."""
    lags, coefficients = _polynomials(counts, season)
    depth = lags[-1]
    values = np.concatenate([np.zeros((*changes.shape[:2], depth)), changes], axis=2)
    if history is not None:
        recent = np.maximum(history.ends[:, None] - np.arange(depth, 0, -1), history.starts[:, None])
        values[:, :, :depth] = history.values[recent][:, None]
    for step in range(depth, values.shape[2]):
        values[:, :, step] -= (values[:, :, step - lags[1:]] * coefficients[:, None, 1:]).sum(axis=2)
    return values[:, :, depth:]


def _polynomials(counts: Integers, season: int) -> tuple[Integers, Floats]:
    """(1 - B)^d (1 - B^season)^D, as the lags that any series uses and the coefficients [series, lags] at them."""
    coefficients = np.zeros((len(counts), 1 + (counts @ [1, season]).max()))
    coefficients[:, 0] = 1.0
    for lag, times in zip((1, season), counts.T, strict=True):
        for done in range(times.max()):
            coefficients[times > done, lag:] -= coefficients[times > done, :-lag]
    lags = np.flatnonzero(coefficients.any(axis=0))
    return lags, coefficients[:, lags]


def _padded(history: History) -> Floats:
    """[series, longest]; each series less its mean, then zeros."""
    inside = np.arange(max(history.lengths.max(), 1)) < history.lengths[:, None]
    table = np.zeros(inside.shape)
    table[inside] = history.values
    return (table - table.sum(axis=1, keepdims=True) / np.maximum(history.lengths, 1)[:, None]) * inside


def _kpss(history: History) -> Floats:
    """The statistic for stationarity about a level."""
    centred, lengths = _padded(history), history.lengths
    bandwidth = np.floor(3 * np.sqrt(lengths) / 13) + 1
    long_run = (centred**2).sum(axis=1)
    for lag in range(1, int(bandwidth.max())):
        long_run += 2 * np.maximum(1 - lag / bandwidth, 0) * (centred[:, lag:] * centred[:, :-lag]).sum(axis=1)
    return (np.cumsum(centred, axis=1) ** 2).sum(axis=1) / (lengths * long_run + 1e-12)


def _seasonal_strength(history: History) -> Floats:
    """The share of the variance about the trend that the season explains."""
    figures, noise = history.raw_seasonal_figures(relative=False, memory=0.85)
    signal = np.maximum((figures**2).mean(axis=1) - noise, 0.0)
    cycles = np.minimum(history.lengths / history.season - 0.5, 12)
    return signal / (signal + noise * cycles + 1e-12)
