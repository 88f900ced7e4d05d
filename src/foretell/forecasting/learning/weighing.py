"""Learn a blend from held-out forecasts. It reads stored predictions and never touches a model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.distribution import BAND_KNOTS, Distribution
from foretell.forecasting.ensemble import KINDS, Blend, mix, pool
from foretell.forecasting.learning.calibration import doubt, learn_stretch, prior_stretch
from foretell.forecasting.learning.presets import ForecastCandidate
from foretell.forecasting.window import TrainingWindow
from foretell.learners.weights import Loss, absolute_loss, learn_weights, squared_loss
from foretell.metrics import mean_of_known, pinball
from foretell.models.base import LEVELS

# However many series there are, a backtest spans only a few periods, so some pull to the prior always stays.
_LEAST_SHRINKAGE = 0.045
_MOST_ROWS = 40_000
_LEAST_WEIGHT = 0.02
_ORDINARY_RISE = 1.5  # a series' typical change that has grown by more than this since a cutoff tells of a break


@dataclass(frozen=True, eq=False)
class ForecastTrial:
    """One candidate's held-out forecasts, before calibration."""

    candidate: ForecastCandidate
    forecasts: Distribution  # [windows, series]
    failed: Flags  # [windows, series]; where the baseline stands in


class _HeldOut:
    """The members' held-out forecasts [forecasts, horizon] for one kind of series, and the weights they call for."""

    def __init__(
        self, trials: list[ForecastTrial], usable: Flags, counts: Integers, actual: Floats, scale: Floats
    ) -> None:
        """Of [windows, series], those that are `usable`, each window's so many `counts` over."""
        self.periods = int(usable.any(axis=1).sum())
        # Errors along one forecast move together, so a longer horizon adds evidence only slowly.
        self.evidence = float((np.isfinite(actual[usable]).sum(axis=1) ** 0.3).sum())
        counts = counts - counts[usable.any(axis=1)].min(initial=2) + 1
        self.chosen = chosen = tuple(np.repeat(each, counts[np.nonzero(usable)[0]]) for each in np.nonzero(usable))
        self.forecasts = [trial.forecasts.take(chosen) for trial in trials]
        self.failed = np.stack([trial.failed[chosen] for trial in trials])
        self.actual = actual = actual[chosen]
        self._shrinkage = _LEAST_SHRINKAGE + max(self.evidence, 1) ** -0.6
        self._scale = scale[chosen][:, None]
        rows = np.flatnonzero(np.isfinite(actual))
        self._rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(int)]

    def _errors(self, forecasts: list[Floats], prior: Floats) -> Floats:
        """[members, forecasts, horizon], scaled. A member is neither blamed nor credited where it failed."""
        neutral = mix(prior[:, None], self.failed, forecasts)
        return (np.where(self.failed[..., None], neutral, forecasts) - self.actual) / self._scale

    def _learn(self, errors: Floats, loss: Callable[[Floats], Loss], prior: Floats, shrinkage: float) -> Floats:
        errors = errors.reshape(len(errors), -1)[:, self._rows]
        return _pruned(learn_weights(errors, loss(np.zeros(len(self._rows))), prior, shrinkage))

    def median_weights(self, prior: Floats) -> Floats:
        errors = self._errors([own.centre for own in self.forecasts], prior)
        # A few wild series must not choose the weights for all.
        size = mean_of_known(np.abs(np.tensordot(prior, errors, 1)), axis=1)
        errors /= np.maximum(size / max(4 * size.mean(), 1e-12), 1.0)[:, None]
        return self._learn(errors, absolute_loss, prior, self._shrinkage)

    def mean_weights(self, prior: Floats) -> Floats:
        errors = self._errors([own.mean for own in self.forecasts], prior)
        # Each forecast then counts by its root mean squared error, not by the square of it.
        size = np.sqrt(mean_of_known(np.tensordot(prior, errors, 1) ** 2, axis=1))
        errors /= np.sqrt(size + 0.1)[:, None]
        return self._learn(errors, squared_loss, prior, 2 * self._shrinkage)

    def spread_weights(self, prior: Floats, median_weights: Floats) -> Floats:
        median = mix(median_weights[:, None], self.failed, [own.centre for own in self.forecasts])
        loss = _band_loss(((self.actual - median) / self._scale).ravel()[self._rows])
        bands = [(own.offsets[..., BAND_KNOTS] / self._scale[..., None]).reshape(-1, 2) for own in self.forecasts]
        return _pruned(
            learn_weights(np.stack([band[self._rows].ravel() for band in bands]), loss, prior, self._shrinkage)
        )


def learn_blend(
    trials: list[ForecastTrial], actual: Floats, counts: Integers, scale: Floats, kinds: Integers, now: TrainingWindow
) -> Blend:
    """`actual` [windows, series, horizon] is NaN wherever it may not be used."""
    priors = np.maximum([[trial.candidate.dense, trial.candidate.sparse] for trial in trials], 1e-6).T
    knows_spread = np.array([trial.candidate.model.knows_spread for trial in trials])
    parts, length = [], float(np.median(now.shown_traits.known))
    upheaval = np.fmax(now.typical_change / scale / _ORDINARY_RISE, 1.0)
    for kind in range(KINDS):
        usable = (kinds == kind) & np.isfinite(scale) & np.isfinite(actual).any(axis=-1)
        held_out = _HeldOut(trials, usable, counts, actual, scale)
        *weights, stretch = _learn_kind(held_out, priors[kind], knows_spread, upheaval[held_out.chosen])
        # Sparse demand has no trend to be unsure of.
        parts.append((*weights, stretch if kind else stretch * doubt(len(stretch), length, held_out.evidence)))
    return Blend(*(np.stack(arrays) for arrays in zip(*parts, strict=True)))


def _learn_kind(
    held_out: _HeldOut, prior: Floats, knows_spread: Flags, upheaval: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The median's, the mean's and the spread's weights, and the stretch, for one kind of series."""
    prior = prior / prior.sum()
    spread_prior = prior * knows_spread if (prior * knows_spread).any() else prior
    median_weights = mean_weights = prior
    spread_weights = spread_prior / spread_prior.sum()
    if not len(held_out.actual):
        return _pruned(prior), _pruned(prior), _pruned(spread_weights), prior_stretch(held_out.actual.shape[1])
    if len(prior) > 1:
        median_weights = held_out.median_weights(prior)
        mean_weights = held_out.mean_weights((prior + median_weights) / 2)
        spread_weights = held_out.spread_weights(spread_weights, median_weights)
    median, offsets = pool(median_weights[:, None], spread_weights[:, None], held_out.failed, held_out.forecasts)
    errors = _discounted(held_out.actual - median, offsets, upheaval)
    stretch = learn_stretch(errors, offsets, held_out.evidence, held_out.periods)
    return median_weights, mean_weights, spread_weights, stretch


def _discounted(errors: Floats, offsets: Floats, upheaval: Floats) -> Floats:
    """Misses from before a break, cut by up to the `upheaval` [forecasts] since, but no further than the band's edge.

    Members that have seen the break widen their own bands. Stretching those by the whole miss would count it twice.
    """
    reach = (offsets[..., BAND_KNOTS[1]] - offsets[..., BAND_KNOTS[0]]) / 2
    return np.sign(errors) * np.clip(reach, np.abs(errors) / upheaval[:, None], np.abs(errors))


def _band_loss(errors: Floats) -> Loss:
    """The quantile loss of both edges of the band, given as [rows * 2]."""
    actual, levels = np.repeat(errors, 2), np.tile(LEVELS[BAND_KNOTS], len(errors))

    def loss(edges: Floats) -> tuple[float, Floats]:
        miss = actual - edges
        return float(pinball(miss, levels).mean()), ((miss < 0) - levels) / len(miss)

    return loss


def _pruned(weights: Floats) -> Floats:
    kept = np.where(weights >= min(_LEAST_WEIGHT, weights.max()), weights, 0.0)
    return kept / kept.sum()
