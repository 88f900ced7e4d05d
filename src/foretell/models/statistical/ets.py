"""Exponential smoothing: every form of error, trend and season, averaged by AICc."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import ClassVar

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.models.base import State
from foretell.models.statistical.per_series import History, PerSeriesModel, likelihood_weights

_SEASON_KINDS = ("none", "additive", "multiplicative")
_ALPHAS = (0.01, 0.04, 0.08, 0.13, 0.2, 0.28, 0.38, 0.5, 0.63, 0.77, 0.9, 1.0)
_GAMMA_SHARES = (0.0, 0.1, 0.25, 0.5)  # of 1 - alpha
# For no trend, a damped one and a straight one: pairs of beta, as a share of alpha, and phi.
_TRENDS = (
    ((0.0, 0.0),),
    ((0.0, 0.98), (0.04, 0.98), (0.15, 0.97), (0.05, 0.9), (0.2, 0.9), (0.5, 0.9), (0.2, 0.8), (0.6, 0.8)),
    ((0.0, 1.0), (0.03, 1.0), (0.15, 1.0)),
)
_TREND_PARAMETERS = np.array([0, 3, 2])
_FORMS = 2 * len(_TRENDS)  # for each kind of season: additive then multiplicative errors, by trend
_SEASON_MEMORY = 0.8  # each cycle's weight against the next, in the seasonal start
# AICc takes one form to be true and is too sure which. Softened, its weights forecast better.
_SOFTENING = 0.35


@dataclass(frozen=True)
class ETS(PerSeriesModel):
    """Each form's smoothing parameters are the likelihood-weighted mean of a fixed grid.

    That is steadier than the best point on short series, moves smoothly with the data, and is quick enough to need no
    warm start.
    """

    name: ClassVar[str] = "ets"

    def _fit(self, history: History, horizon: int, previous: State | None) -> State:
        settings = np.zeros((len(history), len(_SEASON_KINDS), 5, _FORMS))
        criteria = np.full((len(history), len(_SEASON_KINDS), _FORMS), np.inf)
        for index, kind in enumerate(_SEASON_KINDS):
            rows = _suited(history, kind)
            if rows.any():
                settings[rows, index], criteria[rows, index] = _fit_forms(history, rows, kind)
        return {"settings": settings, "criteria": criteria}

    def _predict(self, state: State, history: History, horizon: int) -> tuple[Floats, Floats]:
        # New rows may have ruled out a form that fitted before: a zero, for multiplicative ones.
        criteria = np.where(_allowed_forms(history), state["criteria"], np.inf)
        weights = likelihood_weights(_SOFTENING * criteria.reshape(len(history), -1)).reshape(criteria.shape)
        means, variances = np.zeros((2, *criteria.shape, horizon))
        for index, kind in enumerate(_SEASON_KINDS):
            rows = np.isfinite(criteria[:, index].min(axis=1))
            if rows.any():
                settings = state["settings"][rows, index]
                means[rows, index], variances[rows, index] = _forecast_forms(history, rows, kind, settings, horizon)
        mean = np.einsum("skf,skfh->sh", weights, means)
        variances += (means - mean[:, None, None]) ** 2
        return mean, np.sqrt(np.einsum("skf,skfh->sh", weights, variances))


def _suited(history: History, kind: str) -> Flags:
    if kind == "none":
        return np.ones(len(history), dtype=bool)
    return history.seasonal & (history.lowest > 0) if kind == "multiplicative" else history.seasonal


def _allowed_forms(history: History) -> Flags:
    """[series, kinds of season, forms]."""
    errors = (history.lowest > 0)[:, None] | (np.arange(_FORMS) < len(_TRENDS))
    return np.stack([_suited(history, kind)[:, None] & errors for kind in _SEASON_KINDS], axis=1)


@cache
def _grid(seasonal: bool) -> tuple[Floats, list[slice]]:
    """The settings to try [5, lanes], and which lanes belong to each kind of trend."""
    lanes: list[tuple[float, ...]] = []
    groups = []
    for trend in _TRENDS:
        start = len(lanes)
        for (beta, phi), alpha, gamma in product(trend, _ALPHAS, _GAMMA_SHARES if seasonal else (0.0,)):
            lanes.append((alpha, beta * alpha, gamma * (1 - alpha), phi, phi > 0))
        groups.append(slice(start, len(lanes)))
    return np.array(lanes).T.copy(), groups


def _smooth(history: History, rows: Flags, kind: str, settings: Floats, keep_states: bool) -> tuple[Floats, Floats]:
    """The kernel's sums and states, for settings [series or 1, 5, lanes]."""
    from foretell.kernels.ets import LANES, smooth

    multiplicative, count, lanes = kind == "multiplicative", int(rows.sum()), settings.shape[2]
    figures: Floats = np.zeros((count, 1))
    if kind != "none":
        figures = history.seasonal_figures(multiplicative, _SEASON_MEMORY)[rows]
        figures = np.maximum(1 + figures, 0.02) if multiplicative else figures
    padded = np.zeros((len(settings), 5, lanes + -lanes % LANES))
    padded[:, :, :lanes] = settings
    sums = np.empty((count, 3, padded.shape[2]))
    states = np.empty((count * keep_states, 2 + figures.shape[1], padded.shape[2]))
    smooth(history.values, history.starts[rows], history.ends[rows], figures, multiplicative, padded, sums, states)
    return sums[:, :, :lanes], states[:, :, :lanes]


def _fit_forms(history: History, rows: Flags, kind: str) -> tuple[Floats, Floats]:
    """The settings [series, 5, forms] and AICc [series, forms] of the forms with one kind of season."""
    grid, groups = _grid(kind != "none")
    sums, _ = _smooth(history, rows, kind, grid[None], keep_states=False)
    lengths = history.lengths[rows, None]
    # The floor keeps a perfect fit's likelihood finite, and rounding from choosing among perfect fits.
    deviance = np.log(sums[:, :2] / lengths[:, :, None] + 1e-10)
    deviance *= lengths[:, :, None]
    deviance[:, 1] += 2 * sums[:, 2]
    deviance[~np.isfinite(deviance)] = 1e300

    settings, best = np.empty((len(lengths), 5, 2, len(groups))), np.empty((len(lengths), 2, len(groups)))
    for trend, lanes in enumerate(groups):
        settings[..., trend] = np.einsum("sel,pl->spe", likelihood_weights(deviance[:, :, lanes]), grid[:, lanes])
        best[..., trend] = deviance[:, :, lanes].min(axis=2)
    # The seasonal start is shrunk rather than optimised, so it is charged half price.
    parameters = np.tile(_TREND_PARAMETERS, 2) + 3 + (history.season / 2 if kind != "none" else 0)
    spare = lengths - parameters - 1
    criteria = best.reshape(-1, _FORMS) + 2 * parameters * lengths / np.maximum(spare, 1)
    # A form with more parameters than the series can pay for is out, except for the simplest.
    criteria[(spare < 1) & (parameters > 3)] = np.inf
    return settings.reshape(-1, 5, _FORMS), criteria


def _forecast_forms(history: History, rows: Flags, kind: str, settings: Floats, horizon: int) -> tuple[Floats, Floats]:
    """Means and variances [series, forms, horizon]."""
    from foretell.kernels.ets import SMALLEST_MEAN

    sums, states = _smooth(history, rows, kind, settings, keep_states=True)
    alpha, beta, gamma, phi, _ = settings.transpose(1, 0, 2)[..., None]
    lengths, leads, period = history.lengths[rows, None], np.arange(1, horizon + 1), states.shape[1] - 2
    damping = np.cumsum(phi**leads, axis=2)
    base = states[:, 0, :, None] + damping * states[:, 1, :, None]
    season = np.take_along_axis(states[:, 2:].transpose(0, 2, 1), ((lengths + leads - 1) % period)[:, None], axis=2)
    means = base * season if kind == "multiplicative" else base + season

    # Exact for additive forms, and right to first order for the others.
    echoes = (alpha + beta * damping + gamma * (leads % period == 0)) ** 2
    growth = 1 + np.cumsum(echoes, axis=2) - echoes
    relative = np.arange(_FORMS) >= len(_TRENDS)
    freedom = np.maximum(lengths - np.tile(_TREND_PARAMETERS, 2) - period - 1, np.maximum(lengths / 2, 1))
    variance = np.where(relative, sums[:, 1], sums[:, 0]) / freedom
    size = np.where(relative[:, None], np.maximum(np.abs(means), SMALLEST_MEAN), 1.0)
    return means, variance[:, :, None] * growth * size**2
