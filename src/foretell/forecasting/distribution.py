"""What every model, the ensemble and each backtest window say of the future: a mean and quantiles."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from foretell.arrays import Floats
from foretell.models.base import LEVELS

BAND, BAND_KNOTS = (0.1, 0.9), [1, len(LEVELS) - 2]
FLOOR, CEILING, UNIT = range(3)
_MIXED_POINTS = 50
_KEPT_BITS, _KEPT_CENTRE_BITS = 8, 24


def normal_scores(levels: Any) -> Floats:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


NORMAL_SCORES = normal_scores(LEVELS)


@dataclass(frozen=True, eq=False)
class Distribution:
    """The leading shape is [series], or [windows, series] in a backtest. NaN stands where nothing was forecast."""

    mean: Floats  # [..., horizon]
    quantiles: Floats  # [..., horizon, knots]; before `support` limits and rounds them
    support: Floats | None = None  # [..., 3]: the FLOOR, the CEILING, and the UNIT that sales come in, or 0
    knots: Floats = field(default_factory=lambda: LEVELS)  # ascending levels, 0.5 among them

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.full(shape, np.nan), np.full((*shape, len(LEVELS)), np.nan), np.zeros((*shape[:-1], 3)))

    @classmethod
    def stack(cls, parts: list[Self], shape: tuple[int, ...]) -> Self:
        """`shape` is that of the mean, which no part can tell where there is none."""
        whole = cls.blank(shape)
        for index, part in enumerate(parts):
            whole.put(index, part)
        return whole if not parts or parts[0].support is not None else replace(whole, support=None)

    def take(self, chosen: Any) -> Self:
        support = None if self.support is None else self.support[chosen]
        return replace(self, mean=self.mean[chosen], quantiles=self.quantiles[chosen], support=support)

    def put(self, place: Any, part: Self) -> None:
        self.mean[place], self.quantiles[place] = part.mean, part.quantiles
        if self.support is not None and part.support is not None:
            self.support[place] = part.support

    @property
    def centre(self) -> Floats:
        """The median, before `support` limits it."""
        return self.quantiles[..., int(np.searchsorted(self.knots, 0.5))]

    @cached_property
    def offsets(self) -> Floats:
        return self.quantiles - self.centre[..., None]

    @cached_property
    def median(self) -> Floats:
        return self.at((0.5,))[..., 0]

    @cached_property
    def band(self) -> Floats:
        return self.at(BAND)

    def at(self, levels: tuple[float, ...]) -> Floats:
        """[..., horizon, levels], by straight lines against the normal score, carried on into the tails.

        Saved tables are read from their knots by this, so a change to it needs a new format.
        """
        knots, scores = normal_scores(self.knots), normal_scores(levels)
        left = np.clip(np.searchsorted(knots, scores, side="right") - 1, 0, len(knots) - 1)
        side = np.minimum(left, len(knots) - 2)
        found = self.quantiles[..., left]
        if (along := (scores - knots[left]) / np.diff(knots)[side]).any():
            found += along * (self.quantiles[..., side + 1] - self.quantiles[..., side])
        if self.support is None:
            return found
        support = self.support[..., None, None, :]
        if (counted := self.support[..., UNIT] > 0).any():
            unit = support[counted][..., UNIT]
            found[counted] = _whole(found[counted] / unit, self.centre[counted][..., None] / unit, scores) * unit
        return np.clip(found, support[..., FLOOR], support[..., CEILING], out=found)

    def rounded(self) -> Self:
        """Without the digits that are noise beside each band's width. This is what keeps a saved backtest small."""
        width = self.quantiles[..., -1] - self.quantiles[..., 0]
        exponent = np.frexp(width)[1]

        def to_bits(values: Floats, bits: int) -> Floats:
            return np.where(width > 0, np.ldexp(np.round(np.ldexp(values, bits - exponent)), exponent - bits), values)

        centre, quantiles = to_bits(self.centre, _KEPT_CENTRE_BITS), np.empty_like(self.quantiles)
        for index, level in enumerate(self.knots):
            outwards = np.minimum if level < 0.5 else np.maximum
            quantiles[..., index] = (
                centre if level == 0.5 else outwards(to_bits(self.quantiles[..., index], _KEPT_BITS), centre)
            )
        return replace(self, mean=to_bits(self.mean, _KEPT_CENTRE_BITS), quantiles=quantiles)


def either(usual: Floats, other: Floats, chance: Floats) -> Floats:
    """The quantiles [..., LEVELS] of what is `other` with some chance [...], and else `usual`."""
    levels = tuple((np.arange(_MIXED_POINTS) + 0.5) / _MIXED_POINTS)
    points = np.concatenate([Distribution(chance, each).at(levels) for each in (usual, other)], axis=-1)
    weights = np.repeat(np.stack([1 - chance, chance], axis=-1), _MIXED_POINTS, axis=-1)
    return np.moveaxis(np.quantile(points, LEVELS, axis=-1, weights=weights, method="inverted_cdf"), 0, -1)


def _whole(quantiles: Floats, median: Floats, scores: Floats) -> Floats:
    """Upper quantiles round down, since they then hold just the values that they were calibrated to hold."""
    return np.where(scores > 0, np.maximum(np.floor(quantiles + 1e-6), np.round(median)), np.round(quantiles)) + 0.0
