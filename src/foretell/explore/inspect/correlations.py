"""Which columns of numbers move together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.explore.inspect.columns import ColumnProfile
from foretell.kernels.threads import serial_blas

MOST_COLUMNS = 200
MOST_ROWS = 50_000
_LEAST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Correlations:
    names: list[str]
    matrix: Floats  # [columns, columns]; NaN where a pair has too few rows, or one of it does not vary

    def pairs(self) -> pl.DataFrame:
        """Each pair once, the strongest first."""
        first, second = np.triu_indices(len(self.names), 1)
        names = pl.Series(self.names, dtype=pl.String)
        pairs = {"column": names[first], "other": names[second], "correlation": self.matrix[first, second]}
        return pl.DataFrame(pairs).drop_nans().sort(pl.col("correlation").abs(), descending=True, maintain_order=True)


def correlate(profiles: list[ColumnProfile]) -> Correlations:
    """Pearson's correlation of each pair, over the rows where both have a usable value."""
    usable = {profile.name: profile.usable for profile in profiles[:MOST_COLUMNS] if profile.usable is not None}
    if len(usable) < 2:
        return Correlations([], np.zeros((0, 0)))
    height = len(profiles[0].values)
    rows = np.sort(np.random.default_rng(0).choice(height, min(height, MOST_ROWS), replace=False))
    values = np.column_stack([column[rows] for column in usable.values()])
    known = np.isfinite(values).astype(float)
    with serial_blas(), np.errstate(all="ignore"):
        values = _standardised(values, known)
        counts, sums = known.T @ known, values.T @ known
        products = values.T @ values - sums * sums.T / counts
        squares = (values**2).T @ known - sums**2 / counts
        matrix = np.clip(products / np.sqrt(squares * squares.T), -1, 1).round(12)
    matrix[(counts < _LEAST_ROWS) | ~(squares > 1e-12) | ~(squares.T > 1e-12)] = np.nan
    return Correlations(list(usable), matrix)


def _standardised(values: Floats, known: Floats) -> Floats:
    """Within -1 and 1 about the median, and 0 where unknown, so that the sums of squares keep their digits."""
    middles = pl.DataFrame(values, orient="row", nan_to_null=True).median().to_numpy()
    centred = np.where(known > 0, values - middles, 0)
    return np.nan_to_num(centred / np.abs(centred).max(axis=0))
