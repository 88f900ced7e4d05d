"""Blend the members' opinions. It reads stored predictions and never touches a model."""

from dataclasses import dataclass, replace

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.combining import Loss, absolute_loss, learn_weights, squared_loss
from foretell.forecasting.calibration import learn_stretch, prior_stretch, stretched
from foretell.forecasting.members import Opinion
from foretell.metrics import mean_of_known, pinball
from foretell.models.base import LEVELS

# Dense and sparse series want different members, so each kind has its own weights and calibration.
KINDS = 2
_MOST_ROWS = 40_000
_LEAST_WEIGHT = 0.02
_BAND = [1, len(LEVELS) - 2]


@dataclass(frozen=True, eq=False)
class Blend:
    """The median, the mean and the spread are each best told by different members, so each has its weights."""

    median_weights: Floats  # [KINDS, members]
    mean_weights: Floats  # [KINDS, members]
    spread_weights: Floats  # [KINDS, members]
    stretch: Floats  # [KINDS, horizon, LEVELS]

    def needs(self) -> Flags:
        """[members]; which ones are worth fitting again."""
        return (self.median_weights + self.mean_weights + self.spread_weights).sum(axis=0) > 0

    def for_kinds(self, kinds: Integers) -> "Blend":
        """Where all of `kinds` are the same, the other kind takes that one's weights and calibration."""
        rows = np.clip(np.arange(KINDS), kinds.min(), kinds.max())
        return Blend(self.median_weights[rows], self.mean_weights[rows], self.spread_weights[rows], self.stretch[rows])

    def for_horizon(self, horizon: int) -> "Blend":
        """A clock change can add a step after the blend was learned; it is calibrated as the last one was."""
        return replace(self, stretch=self.stretch[:, np.minimum(np.arange(horizon), self.stretch.shape[1] - 1)])

    def keeping(self, members: Flags) -> "Blend":
        weights = (self.median_weights, self.mean_weights, self.spread_weights)
        return Blend(weights[0][:, members], weights[1][:, members], weights[2][:, members], self.stretch)


@dataclass(frozen=True, eq=False)
class Prior:
    weights: Floats  # [KINDS, members]
    knows_spread: Flags  # [members]; False for those that only borrow the baseline's spread


def blend_opinions(blend: Blend, opinions: list[Opinion], kinds: Integers) -> Opinion:
    """One opinion [series] from the members', calibrated."""
    failed = np.stack([opinion.failed for opinion in opinions])

    def mix(weights: Floats, arrays: list[Floats]) -> Floats:
        return _mix(weights[kinds].T, failed, arrays)

    offsets = mix(blend.spread_weights, [opinion.offsets for opinion in opinions])
    return Opinion(
        mean=mix(blend.mean_weights, [opinion.mean for opinion in opinions]),
        median=mix(blend.median_weights, [opinion.median for opinion in opinions]),
        offsets=stretched(offsets, blend.stretch[kinds]),
        failed=np.logical_and.reduce(failed),
    )


def _mix(weights: Floats, failed: Flags, arrays: list[Floats]) -> Floats:
    """A failed member's share goes to the others. Where all failed, each holds the same fallback."""
    shares = np.where(failed & ~failed.all(axis=0), 0.0, weights)
    shares = np.where(shares.any(axis=0), shares, ~failed | failed.all(axis=0))
    shares = (shares / shares.sum(axis=0)).reshape(shares.shape + (1,) * (arrays[0].ndim - 1))
    # Mixing differences from one member keeps a constant exactly constant.
    mixed = arrays[0].copy()
    for share, array in zip(shares[1:], arrays[1:], strict=True):
        if share.any():
            mixed += share * (array - arrays[0])
    return mixed


def learn_blend(opinions: list[Opinion], actual: Floats, scale: Floats, kinds: Integers, prior: Prior) -> Blend:
    """From held-out opinions [windows, series], with `actual` NaN wherever it may not be used."""
    parts = []
    for kind in range(KINDS):
        chosen = (kinds == kind) & np.isfinite(scale) & np.isfinite(actual).any(axis=-1)
        of_kind = [opinion.take(chosen) for opinion in opinions]
        parts.append(_learn_kind(of_kind, actual[chosen], scale[chosen], prior.weights[kind], prior.knows_spread))
    return Blend(*(np.stack(arrays) for arrays in zip(*parts, strict=True)))


def _learn_kind(
    opinions: list[Opinion], actual: Floats, scale: Floats, prior: Floats, knows_spread: Flags
) -> tuple[Floats, Floats, Floats, Floats]:
    prior = prior / prior.sum()
    spread_prior = prior * knows_spread if (prior * knows_spread).any() else prior
    spread_prior = spread_prior / spread_prior.sum()
    if not len(actual):
        return _pruned(prior), _pruned(prior), _pruned(spread_prior), prior_stretch(actual.shape[-1])
    # Errors along one forecast move together, so a longer horizon adds evidence only slowly.
    evidence = float((np.isfinite(actual).sum(axis=1) ** 0.3).sum())
    shrinkage = 0.004 + 0.5 / evidence**0.6
    failed = np.stack([opinion.failed for opinion in opinions])
    medians, means = [opinion.median for opinion in opinions], [opinion.mean for opinion in opinions]

    def scaled_errors(forecasts: list[Floats]) -> Floats:
        """[members, forecasts, horizon]; a member is neither blamed nor credited where it failed."""
        neutral = _mix(prior[:, None], failed, forecasts)
        return (np.where(failed[..., None], neutral, forecasts) - actual) / scale[:, None]

    median_weights = mean_weights = spread_weights = prior
    if len(opinions) > 1:
        rows = np.flatnonzero(np.isfinite(actual))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(int)]
        median_errors, mean_errors = scaled_errors(medians), scaled_errors(means)
        # A few wild series must not choose the weights for all.
        size = mean_of_known(np.abs(np.tensordot(prior, median_errors, 1)), axis=1)
        median_errors /= np.maximum(size / max(4 * size.mean(), 1e-12), 1.0)[:, None]
        mean_errors /= np.sqrt(mean_of_known(np.tensordot(prior, mean_errors, 1) ** 2, axis=1) ** 0.5 + 0.1)[:, None]
        zero = np.zeros(len(rows))
        flat = (len(opinions), -1)
        median_weights = learn_weights(median_errors.reshape(flat)[:, rows], absolute_loss(zero), prior, shrinkage)
        mean_prior = (prior + median_weights) / 2
        mean_weights = learn_weights(mean_errors.reshape(flat)[:, rows], squared_loss(zero), mean_prior, 2 * shrinkage)
        median_weights, mean_weights = _pruned(median_weights), _pruned(mean_weights)
    errors = actual - _mix(median_weights[:, None], failed, medians)
    if len(opinions) > 1:
        bands = np.stack([opinion.offsets[..., _BAND] / scale[:, None, None] for opinion in opinions])
        loss = _band_loss((errors / scale[:, None]).ravel()[rows])
        bands = bands.reshape(len(opinions), -1, 2)[:, rows].reshape(flat)
        spread_weights = _pruned(learn_weights(bands, loss, spread_prior, shrinkage))
    offsets = _mix(spread_weights[:, None], failed, [opinion.offsets for opinion in opinions])
    return median_weights, mean_weights, spread_weights, learn_stretch(errors, offsets, evidence)


def _band_loss(errors: Floats) -> Loss:
    """The quantile loss of both edges of the band, given as [rows * 2]."""
    actual, levels = np.repeat(errors, 2), np.tile(LEVELS[_BAND], len(errors))

    def loss(edges: Floats) -> tuple[float, Floats]:
        miss = actual - edges
        return float(pinball(miss, levels).mean()), ((miss < 0) - levels) / len(miss)

    return loss


def _pruned(weights: Floats) -> Floats:
    kept = np.where(weights >= min(_LEAST_WEIGHT, weights.max()), weights, 0.0)
    return kept / kept.sum()
