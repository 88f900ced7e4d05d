"""Columns in comparable units, so that no column's shape alone makes its rows look odd."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.arrays import Floats, sample_rows

_SHORT_TAIL = 2.0  # the 96th percentile of deviations over the 80th: 1.6 in a normal column, and 3.7 in a lognormal
_LINEAR_PART = 0.05  # of a shortened tail, so that a value a thousand times too large still stands out


@dataclass(frozen=True)
class Scales:
    """Each feature's centre and spread, in a form that the anomalies themselves hardly move.

    A long tail is shortened past its knee, or the largest plots of land would outrank a house with 33 bedrooms.
    """

    centres: Floats
    spreads: Floats
    knees: Floats  # in spreads
    bends: Floats  # 0 where the tail is left as it is

    @classmethod
    def fit(cls, points: Floats, seed: int) -> Self:
        sample = np.asfortranarray(points[sample_rows(len(points), 100_000, seed)])
        centres = np.median(sample, axis=0)
        shapes = [_shape(np.abs(column - centre)) for column, centre in zip(sample.T, centres, strict=True)]
        return cls(centres, *np.array(shapes).T.copy())

    def standard(self, points: Floats) -> Floats:
        standard = (points - self.centres) / self.spreads
        for feature in np.flatnonzero(self.bends):
            column, knee, bend = standard[:, feature], self.knees[feature], self.bends[feature]
            far = np.flatnonzero(np.abs(column) > knee)
            excess = np.abs(column[far]) - knee
            shortened = _LINEAR_PART * excess + (1 - _LINEAR_PART) * np.log1p(bend * excess) / bend
            column[far] = np.copysign(knee + shortened, column[far])
        return standard


def _shape(deviations: Floats) -> tuple[float, float, float]:
    """The spread, the knee and the bend."""
    off_centre = deviations[deviations > 0]
    if not len(off_centre):
        return 1.0, 1.0, 0.0
    step, body, knee = np.quantile(off_centre, [0.5, 0.8, 0.96], method="lower")
    if off_centre.min() == off_centre.max():
        # Yes or no: the difference counts the same however rare it is.
        return step / 1.5, 1.0, 0.0
    cap = np.quantile(deviations, 0.99, method="lower")
    # Likewise where most values are 0: the usual step away from it counts for little.
    spread = max(np.minimum(deviations, cap).mean(), step / 2.5)
    # Judged below the knee, so that a clump of anomalies beyond it is not taken for a long tail.
    length = knee / (body + off_centre.min() / 2)  # counts are only known to within their step
    return spread, knee / spread, np.clip(2 * (length - _SHORT_TAIL), 0, 3) * spread / knee
