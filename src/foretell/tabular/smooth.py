"""Inputs for models that fit smooth functions, which one wild value or one rare category would throw."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.tabular import derived
from foretell.tabular.lesson import Lesson, Rows


@dataclass(frozen=True)
class SmoothInputs:
    """Common indicators; numbers and ratios with their tails pulled in; and a ramp over each slice of each number."""

    indicators: Integers  # columns of the standardised matrix
    numbers: Integers
    ratio_pairs: Integers
    middles: Floats  # [numbers + ratios]
    spreads: Floats
    ramp_columns: Integers  # [ramps]
    ramp_starts: Floats
    ramp_widths: Floats

    @classmethod
    def learn(cls, lesson: Lesson, slices: int = 0) -> "SmoothInputs":
        rows = lesson.sample(20_000).rows
        dense = rows.dense()
        is_indicator = np.array([feature.indicator for feature in rows.encoder.dense_features])
        common = (dense > 0).sum(axis=0) >= min(10, len(rows) // 20)
        numbers, pairs = np.flatnonzero(~is_indicator), derived.find_ratios(lesson)
        values = np.hstack([dense[:, numbers], derived.ratios(rows.plain, pairs)])
        middles = np.array([np.nanmedian(column) for column in values.T])
        values = np.where(np.isnan(values), middles, values)
        spreads = np.array(
            [np.ptp(np.quantile(column, [0.1, 0.9])) / 2.56 or column.std() or 1.0 for column in values.T]
        )
        knots = [np.unique(np.quantile(column, np.linspace(0, 1, slices + 1))) for column in values.T]
        ramps = [
            (index, start, width)
            for index, edges in enumerate(knots)
            for start, width in zip(edges, np.diff(edges), strict=False)
            if len(edges) > 2
        ]
        columns, starts, widths = np.array(ramps).reshape(-1, 3).T
        indicators = np.flatnonzero(is_indicator & common)
        return cls(indicators, numbers, pairs, middles, spreads, columns.astype(np.int64), starts, widths)

    @property
    def width(self) -> int:
        return len(self.indicators) + len(self.middles) + len(self.ramp_columns)

    def matrix(self, rows: Rows) -> Floats:
        """[rows, width] in single precision, built in pieces so that nothing larger is ever held."""
        matrix = np.empty((len(rows), self.width), np.float32)
        for start in range(0, len(rows), 4096):
            plain = rows.plain[start : start + 4096]
            dense = rows.encoder.standardise(plain)
            values = np.hstack([dense[:, self.numbers], derived.ratios(plain, self.ratio_pairs)])
            values = np.where(np.isnan(values), self.middles, values)
            tamed = 2 * np.arcsinh(np.clip((values - self.middles) / (2 * self.spreads), -500, 500))
            ramps = np.clip((values[:, self.ramp_columns] - self.ramp_starts) / self.ramp_widths, 0, 1) - 0.5
            matrix[start : start + 4096] = np.hstack([dense[:, self.indicators], tamed, ramps])
        return matrix
