"""Facts about each series of a panel, from the values that the panel shows."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.kernels import traits as kernels
from foretell.series.panel import Panel

_SPARSE_ZERO_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Traits:
    """Every array is [series]."""

    known: Floats  # how many values are not gaps
    low: Floats
    high: Floats
    sparse: Flags  # never negative and often zero, as with demand for slow items
    scale: Floats  # MASE's denominator: the mean change over a season, or a step if too short; NaN if flat
    unit: Floats  # for sparse series of counts or packs, the amount that every value is a multiple of; else 0


def measure_traits(panel: Panel) -> Traits:
    table = np.empty((len(panel), kernels.COLUMNS))
    kernels.measure(panel.values, panel.starts, panel.ends, panel.calendar.season, table)
    sparse = (table[:, kernels.ZERO_SHARE] > _SPARSE_ZERO_SHARE) & (table[:, kernels.LOW] == 0)
    return Traits(
        known=table[:, kernels.KNOWN],
        low=table[:, kernels.LOW],
        high=table[:, kernels.HIGH],
        sparse=sparse,
        scale=table[:, kernels.SCALE],
        unit=np.where(sparse, table[:, kernels.UNIT], 0.0),
    )
