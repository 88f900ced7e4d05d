"""Blend the members' opinions into one."""

from dataclasses import dataclass, replace

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.calibration import stretched
from foretell.forecasting.members import NORMAL_SCORES, Opinion

# Dense and sparse series want different members, so each kind has its own weights and calibration.
KINDS = 2
_DISCORD = 1.7  # the error that the members' mean distance from the median foretells, as a standard deviation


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


def blend_opinions(blend: Blend, opinions: list[Opinion], kinds: Integers) -> Opinion:
    """One opinion [series] from the members', calibrated."""
    failed = np.stack([opinion.failed for opinion in opinions])
    median, offsets = distribution(blend.median_weights[kinds].T, blend.spread_weights[kinds].T, failed, opinions)
    return Opinion(
        mean=mix(blend.mean_weights[kinds].T, failed, [opinion.mean for opinion in opinions]),
        median=median,
        offsets=stretched(offsets, blend.stretch[kinds]),
        failed=np.logical_and.reduce(failed),
    )


def distribution(
    median_weights: Floats, spread_weights: Floats, failed: Flags, opinions: list[Opinion]
) -> tuple[Floats, Floats]:
    """The median and its offsets, which widen where the members disagree."""
    median = mix(median_weights, failed, [opinion.median for opinion in opinions])
    offsets = mix(spread_weights, failed, [opinion.offsets for opinion in opinions])
    discord = mix(median_weights, failed, [np.abs(opinion.median - median) for opinion in opinions])
    return median, np.sign(NORMAL_SCORES) * np.hypot(offsets, _DISCORD * discord[..., None] * NORMAL_SCORES)


def mix(weights: Floats, failed: Flags, arrays: list[Floats]) -> Floats:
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
