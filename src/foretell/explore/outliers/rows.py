"""Anomalies among the rows of a table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, sample_rows
from foretell.explore.outliers.detectors import DETECTORS, Detector, robust_standard
from foretell.explore.outliers.reasons import explain
from foretell.explore.outliers.threshold import natural_threshold, threshold_for_share
from foretell.explore.space import Space
from foretell.progress import Progress
from foretell.table.reading import Table


def verdict_columns(scores: Floats, threshold: float, reasons: list[str]) -> pl.DataFrame:
    """The columns that `anomalies` adds. `reasons` has one for each score above the threshold."""
    flagged = scores > threshold
    reason = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if reasons:
        reason = reason.scatter(np.flatnonzero(flagged), reasons)
    return pl.DataFrame({"anomaly_score": pl.Series(scores, nan_to_null=True), "is_anomaly": flagged, "reason": reason})


@dataclass(frozen=True)
class RowJudge:
    space: Space
    method: str
    centres: Floats
    spreads: Floats
    detector: Detector
    threshold: float
    ordinary: Floats  # some rows that were not flagged, for reasons to compare with

    @classmethod
    def fit(
        cls, frame: pl.DataFrame, method: str, share: float | None, seed: int, threads: int, progress: Progress
    ) -> tuple[Self, pl.DataFrame]:
        """The judge, and its verdict on the rows that it learned from."""
        space = Space.fit(frame, scale=False)
        points = space.points(frame)
        centres, spreads = robust_standard(points, seed)
        standard = (points - centres) / spreads
        detector = DETECTORS[method].fit(standard, seed, threads)
        progress.advance("Scoring the rows")
        scores = detector.score(standard, threads)
        progress.advance("Finding reasons")
        if share is None:
            threshold = natural_threshold(scores, method, detector.apart)
            # Along a line, neighbours lie so close that any thin stretch would stand out.
            threshold = max(threshold, detector.apart) if points.shape[1] == 1 else threshold
        else:
            threshold = threshold_for_share(scores, share)
        unflagged = np.flatnonzero(scores <= threshold)
        ordinary = points[unflagged[sample_rows(len(unflagged), 2_000, seed)]]
        judge = cls(space, method, centres, spreads, detector, threshold, ordinary)
        return judge, judge._verdict(frame, points, scores, threads)

    @property
    def text_columns(self) -> list[str]:
        return self.space.encoder.text_columns

    def score(self, points: Floats, threads: int) -> Floats:
        return self.detector.score((points - self.centres) / self.spreads, threads)

    def judge(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[str]]:
        frame, notes = self.space.read(table)
        points = self.space.points(frame)
        return self._verdict(frame, points, self.score(points, threads), threads), notes

    def _verdict(self, frame: pl.DataFrame, points: Floats, scores: Floats, threads: int) -> pl.DataFrame:
        flagged = np.flatnonzero(scores > self.threshold)
        reasons = explain(self.space, frame[flagged], points[flagged], self.ordinary, self.spreads, threads)
        return verdict_columns(scores, self.threshold, reasons)

    def to_saved(self) -> dict[str, Any]:
        return vars(self) | {"space": self.space.to_saved(), "detector": vars(self.detector)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        detector = DETECTORS[saved["method"]](**saved["detector"])
        fields: dict[str, Any] = saved | {"space": Space.from_saved(saved["space"]), "detector": detector}
        return cls(**fields)
