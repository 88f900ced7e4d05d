"""Several seasons, long and fractional ones too, split off in turn; then the level of what is left.

Where STL smooths each season with fixed windows, this splits it into bands from smooth to jagged, and lets each band's
own forecast errors say how quickly it changes and how much of it repeats. So two years of weekly data are enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import ClassVar

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.models.base import State
from foretell.models.statistical.per_series import History, PerSeriesModel, likelihood_weights, prepare_history
from foretell.series.panel import Panel

_LONGEST_HISTORY, _LONGEST_CYCLES = 2000, 8  # whichever is more
_FEWEST_CYCLES = 1.25
_SHIFT = 0.5  # of the mean, added before taking logarithms, so that values near zero do not dominate
_BAND_RATIO = 3.0
_GAINS = np.array([0.03, 0.1, 0.2, 0.35, 0.6, 1.0])  # the newest cycle's share of a season
_STRENGTHS = np.linspace(0.0, 1.0, 8)  # how much of a season is expected to repeat
_LEVEL_RATES = np.array([1.0, 0.5, 0.25, 0.1, 0.03, 0.008])  # three quick, three slow
_SLOPE_RATES = np.array([0.0, 0.02, 0.1])
_SLOPE_DAMPING = np.array([1.0, 0.99, 0.92])


@dataclass(frozen=True)
class MSTL(PerSeriesModel):
    """Every choice is made on absolute errors, so the forecast aims at the median."""

    name: ClassVar[str] = "mstl"

    def _prepare(self, panel: Panel) -> History:
        longest = max(panel.calendar.seasons, default=1)
        return prepare_history(panel, max(_LONGEST_HISTORY, int(_LONGEST_CYCLES * longest)))

    def _fit(self, history: History, horizon: int, previous: State | None) -> State:
        if previous and history.lengths.min() >= _LONGEST_HISTORY:  # a few more steps would change no choice
            return previous
        state: State = {"logged": history.lowest >= 0}
        adjusted, _ = _split_seasons(_take_logarithms(history, state["logged"]), horizon, state)
        state["rules"], state["errors"] = _fit_rules(adjusted, horizon)
        state["leads"] = np.tile(_anchor_leads(horizon), (len(history), 1))
        return state

    def _predict(self, state: State, history: History, horizon: int) -> tuple[Floats, Floats]:
        logged = state["logged"]
        adjusted, season = _split_seasons(_take_logarithms(history, logged), horizon, state)
        anchors, leads = state["leads"][0], np.arange(1, horizon + 1)
        between = np.array([np.interp(leads, anchors, anchor) for anchor in np.eye(len(anchors))])
        parts = np.einsum("sar,sr,ah->shr", state["rules"], _tracks(adjusted)[adjusted.ends - 1], between)
        level, growth = (part.sum(axis=2) for part in np.split(parts, [len(_LEVEL_RATES)], axis=2))
        spread = np.sqrt(np.pi / 2) * np.einsum("sa,ah->sh", state["errors"], between)

        mean = level + growth + season
        # Growth in logarithms would compound, so it is taken as a straight line.
        size = np.exp((level + np.minimum(growth, 0) + season)[logged]) * (1 + np.maximum(growth[logged], 0))
        mean[logged], spread[logged] = size - _SHIFT, spread[logged] * size
        return mean, spread


def _take_logarithms(history: History, logged: Flags) -> History:
    # Rows added since the fit may be negative.
    logarithms = np.log(np.maximum(history.values + _SHIFT, _SHIFT / 4))
    return replace(history, values=np.where(np.repeat(logged, history.lengths), logarithms, history.values))


def _split_seasons(history: History, horizon: int, state: State) -> tuple[History, Floats]:
    """The history without its seasons, and their sum over the horizon. Blends that `state` lacks are fitted into it."""
    from foretell.kernels.seasons import carry_cycles

    values = history.values
    future: Floats = np.zeros((len(history), horizon))
    if len(history.seasons) > 1 and history.seasons[0] == history.season:
        # The short season's average goes first, as its many cycles fix it better than the long season's few could.
        # Its changes go last, or a day that differs by weekday would be taken for a day that keeps changing.
        past, future = history.repeat(history.seasonal_figures(relative=False, memory=1.0), horizon)
        values = values - past
    for which, period in reversed(list(enumerate(history.seasons))):
        past = np.zeros(len(values))
        for index, (width, band) in enumerate(_bands(history, values, period)):
            name = f"season_{which}_band_{index}"
            if name not in state:
                state[name] = _fit_band(history, band, period, width, horizon)
            carry_cycles(band, history.starts, history.ends, period, _GAINS, state[name], past, future)
        values = values - past
    return replace(history, values=values), future


def _bands(history: History, values: Floats, period: float) -> Iterator[tuple[float, Floats]]:
    """Parts that add up to the values less their trend, from smooth to jagged, each with its smoothing width."""
    from foretell.kernels.seasons import smooth_across

    width = period
    while width >= 2:
        smooth = values.copy()
        smooth_across(values, history.starts, history.ends, width, smooth)
        if width < period:
            yield width, smooth
        values, width = values - smooth, width / _BAND_RATIO
    yield 1.0, values


def _fit_band(history: History, band: Floats, period: float, width: float, horizon: int) -> Floats:
    """[series, gains]; weights that add up to the share of the band that repeats."""
    from foretell.kernels.seasons import score_cycles

    losses = np.zeros((len(history), len(_GAINS), len(_STRENGTHS)))
    later = round((horizon - 1) // period * period)
    score_cycles(band, history.starts, history.ends, period, later, _GAINS, _STRENGTHS, losses)
    # Neighbours in a smoothed band say the same thing, so they count as one.
    evidence = 0.7 * np.maximum(history.lengths - period, 0) / width
    weights = likelihood_weights(2 * evidence[:, None] * np.log(losses.reshape(len(history), -1) + 1e-9))
    usable = history.lengths >= _FEWEST_CYCLES * period + 2
    return (weights.reshape(losses.shape) * _STRENGTHS).sum(axis=2) * usable[:, None]


def _tracks(history: History) -> Floats:
    """[points, rates]; smoothed levels, then smoothed slopes."""
    from foretell.kernels.seasons import track_levels

    rates = np.concatenate([_LEVEL_RATES, _SLOPE_RATES])
    tracks = np.empty((len(history.values), len(rates)))
    track_levels(history.values, history.starts, history.ends, rates, len(_LEVEL_RATES), tracks)
    return tracks


def _anchor_leads(horizon: int) -> Integers:
    """The leads that get a rule of their own. Those between are interpolated."""
    return np.unique(np.round(np.geomspace(1, horizon, 5))).astype(np.int64)


@cache
def _rules(lead: int) -> tuple[Floats, Floats]:
    """Ways to forecast `lead` steps on, as weights [rates, rules] on the tracks; and each one's share of a slope."""
    single = np.eye(len(_LEVEL_RATES))
    pairs = product(single[:3], single[3:], (0.25, 0.5, 0.75))
    levels = [*single, *(share * quick + (1 - share) * slow for quick, slow, share in pairs)]
    slopes = [np.zeros(len(_SLOPE_RATES)), *np.eye(len(_SLOPE_RATES)) / 2, *np.eye(len(_SLOPE_RATES))]
    # A smoothed level lags behind a slope by the mean age of its values.
    ages = np.minimum(1 / _LEVEL_RATES - 1, 10)
    reach = (_SLOPE_DAMPING[:, None] ** np.arange(lead)).sum(axis=1)
    rules = [np.concatenate([level, slope * (reach + level @ ages)]) for level, slope in product(levels, slopes)]
    return np.array(rules).T.copy(), np.tile(np.sum(slopes, axis=1), len(levels))


def _fit_rules(history: History, horizon: int) -> tuple[Floats, Floats]:
    """For each anchor lead, the blend of rules [series, leads, rates] and its mean absolute error [series, leads]."""
    from foretell.kernels.seasons import MOST_ORIGINS, score_rules

    tracks, blends, errors = _tracks(history), [], []
    for lead in _anchor_leads(horizon).tolist():
        rules, boldness = _rules(lead)
        losses = np.zeros((len(history), rules.shape[1]))
        score_rules(history.values, history.starts, history.ends, tracks, lead, rules, losses)
        # Errors from neighbouring origins overlap, the more so the longer the lead.
        evidence = np.clip((history.lengths - lead) / np.sqrt(lead), 0, MOST_ORIGINS)
        weights = likelihood_weights(2 * evidence[:, None] * np.log(losses + 1e-9) + boldness)
        blends.append(np.einsum("sl,rl->sr", weights, rules))
        errors.append((weights * losses).sum(axis=1))
    # A lead longer than the series has no errors of its own.
    return np.stack(blends, axis=1), np.maximum.accumulate(np.stack(errors, axis=1), axis=1)
