"""The members, what each learned, and how their forecasts are blended into one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.distribution import NORMAL_SCORES, Distribution
from foretell.forecasting.judging.peers import Peers
from foretell.models.base import MIDDLE, Model, State, state_rows

# The version of what the training window shows the members and of what a blend means. See `Model.design`.
DESIGN = 2
# Dense and sparse series want different members, so each kind has its own weights and calibration.
KINDS = 2
_DISCORD = 1.7  # the error that the members' mean distance from the median foretells, as a standard deviation


@dataclass(frozen=True, eq=False)
class Member:
    """A model of the ensemble.

    Attributes:
        model: Its settings.
        state: What it learned, as arrays; None while a per-series model is yet to be fitted.
        design: The version of the model that learned it.
    """

    model: Model
    state: State | None
    design: int


@dataclass(frozen=True, eq=False)
class Blend:
    """The median, the mean and the spread are each best told by different members, so each has its weights."""

    median_weights: Floats  # [KINDS, members]
    mean_weights: Floats  # [KINDS, members]
    spread_weights: Floats  # [KINDS, members]
    stretch: Floats  # [KINDS, horizon, LEVELS]; the calibration

    @property
    def needs(self) -> Flags:
        """[members]; which ones are worth fitting again."""
        return (self.median_weights + self.mean_weights + self.spread_weights).sum(axis=0) > 0

    def for_kinds(self, kinds: Integers) -> "Blend":
        """Where all of `kinds` are the same, the other kind takes that one's weights and calibration."""
        rows = np.clip(np.arange(KINDS), kinds.min(), kinds.max())
        return Blend(self.median_weights[rows], self.mean_weights[rows], self.spread_weights[rows], self.stretch[rows])

    def without_idle_members(self) -> "Blend":
        weights = (self.median_weights, self.mean_weights, self.spread_weights)
        return Blend(weights[0][:, self.needs], weights[1][:, self.needs], weights[2][:, self.needs], self.stretch)

    def apply(self, forecasts: list[Distribution], failed: Flags, kinds: Integers) -> Distribution:
        """One calibrated forecast [series], from the members' and where each `failed` [members, series]."""
        median, offsets = pool(self.median_weights[kinds].T, self.spread_weights[kinds].T, failed, forecasts)
        # A change of the clock can add a step after the blend was learned; it is calibrated as the last one was.
        offsets *= self.stretch[:, np.minimum(np.arange(median.shape[1]), self.stretch.shape[1] - 1)][kinds]
        for outward in range(1, MIDDLE + 1):
            above, below = MIDDLE + outward, MIDDLE - outward
            np.maximum(offsets[..., above], offsets[..., above - 1], out=offsets[..., above])
            np.minimum(offsets[..., below], offsets[..., below + 1], out=offsets[..., below])
        mean = mix(self.mean_weights[kinds].T, failed, [forecast.mean for forecast in forecasts])
        return Distribution(mean, median[..., None] + offsets)


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: dict[str, Member]  # by leaderboard name
    blend: Blend
    peers: Peers
    learned_at: int  # the calendar position that most series had reached
    signatures: Floats | None = None  # [series]; of the judgement that the per-series states were fitted under
    design: int = DESIGN

    @property
    def retired(self) -> list[str]:
        """The members whose saved state this release would misread."""
        return [name for name, own in self.members.items() if (own.design, self.design) != (own.model.design, DESIGN)]

    def take(self, series: Integers) -> Self:
        members = {
            name: own if own.model.pooled or own.state is None else replace(own, state=state_rows(own.state, series))
            for name, own in self.members.items()
        }
        return replace(self, members=members, signatures=None if self.signatures is None else self.signatures[series])

    def for_other_series(self) -> Self:
        """With nothing left that belongs to particular series."""
        members = {name: own if own.model.pooled else replace(own, state=None) for name, own in self.members.items()}
        return replace(self, members=members, signatures=None)


def pool(
    median_weights: Floats, spread_weights: Floats, failed: Flags, forecasts: list[Distribution]
) -> tuple[Floats, Floats]:
    """The median and the quantiles' offsets from it, which widen where the members disagree."""
    median = mix(median_weights, failed, [forecast.centre for forecast in forecasts])
    offsets = mix(spread_weights, failed, [forecast.offsets for forecast in forecasts])
    if len(forecasts) == 1:
        return median, offsets
    discord = mix(median_weights, failed, [np.abs(forecast.centre - median) for forecast in forecasts])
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
