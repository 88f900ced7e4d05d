"""The optimised Theta method: simple smoothing of the seasonally adjusted series, plus a share of its slope."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.models.base import State
from foretell.models.statistical.per_series import History, PerSeriesModel, likelihood_weights

_ALPHAS = np.array([0.02, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.52, 0.65, 0.78, 0.9, 1.0])
_SEASON_MEMORY = 0.82  # each cycle's weight against the next
_USUAL_SHARE, _SHARE_DEVIATION = 0.5, 0.3  # the prior on the share of the slope


@dataclass(frozen=True)
class Theta(PerSeriesModel):
    """The share of the slope, 1 - 1/theta, is fitted to one-step errors and drawn towards the classical half."""

    name: ClassVar[str] = "theta"

    def _fit(self, history: History, horizon: int, previous: State | None) -> State:
        alphas = np.tile(_ALPHAS, (len(history), 1))
        squares, products, pulls, *_ = _moments(_adjust(history, 0)[0], alphas)
        scored = _scored(history)
        best = np.clip(products / (pulls + 1e-18), 0.0, 1.0)
        prior = _variance(squares, products, pulls, best, scored) / _SHARE_DEVIATION**2
        shares = np.clip((products + prior * _USUAL_SHARE) / (pulls + prior), 0.0, 1.0)
        deviance = scored * np.log(_variance(squares, products, pulls, shares, scored))
        weights = likelihood_weights(deviance + ((shares - _USUAL_SHARE) / _SHARE_DEVIATION) ** 2)
        return {"alpha": (weights * alphas).sum(axis=1), "share": (weights * shares).sum(axis=1)}

    def _predict(self, state: State, history: History, horizon: int) -> tuple[Floats, Floats]:
        alpha, share, steps = state["alpha"][:, None], state["share"][:, None], np.arange(horizon)
        adjusted, factors, offsets = _adjust(history, horizon)
        squares, products, pulls, level, pull, slope = _moments(adjusted, alpha.copy())
        mean = (level + share * (pull + slope * steps)) * factors + offsets
        scored = _scored(history)
        # The seasonal figures were fitted to these same errors, and the slope is itself uncertain.
        freedom = np.maximum(scored - history.season * history.seasonal[:, None] - 1, scored / 2)
        variance = _variance(squares, products, pulls, share, scored) * scored / freedom
        return mean, factors * np.sqrt(variance * (1 + alpha**2 * steps * (1 + steps / scored)))


def _adjust(history: History, horizon: int) -> tuple[History, Floats, Floats]:
    """The history without its season; and the factors and offsets [series, horizon] that put it back ahead."""
    factors = 1 + history.seasonal_figures(relative=True, memory=_SEASON_MEMORY)
    offsets = history.seasonal_figures(relative=False, memory=_SEASON_MEMORY)
    # Factors where dividing by them is safe, and otherwise offsets.
    relative = ((history.lowest > 0) & (factors.min(axis=1) > 0.05))[:, None]
    past_factors, factors = history.repeat(np.where(relative, factors, 1.0), horizon)
    past_offsets, offsets = history.repeat(np.where(relative, 0.0, offsets), horizon)
    return replace(history, values=(history.values - past_offsets) / past_factors), factors, offsets


def _moments(history: History, alphas: Floats) -> Floats:
    """[6, series, lanes]; see the kernel."""
    from foretell.kernels.theta import theta_moments

    moments = np.empty((len(history), 6, alphas.shape[1]))
    theta_moments(history.values, history.starts, history.ends, alphas, moments)
    return moments.transpose(1, 0, 2)


def _scored(history: History) -> Integers:
    from foretell.kernels.theta import WARM_UP

    return np.maximum(history.lengths[:, None] - WARM_UP, 1)


def _variance(squares: Floats, products: Floats, pulls: Floats, share: Floats, scored: Integers) -> Floats:
    """Of the one-step errors, with a floor so that a perfect fit has a finite likelihood."""
    return np.maximum(squares - 2 * share * products + share**2 * pulls, 0.0) / scored + 1e-12
