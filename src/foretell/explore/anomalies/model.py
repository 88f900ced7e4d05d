"""Anomalies among the rows of a table: which are odd, and why."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, sample_rows
from foretell.explore.anomalies.detectors import Detector, reduce_distances
from foretell.explore.anomalies.scales import Scales
from foretell.explore.anomalies.threshold import natural_threshold, threshold_for_share
from foretell.explore.space import Space, SpaceModel, as_written, in_words
from foretell.progress import Progress
from foretell.table.encoding import Feature

_PEERS = 10
_MOST_COLUMNS = 3
_LEAST_PART = 0.3  # of the worst column's squared difference


def verdict_columns(scores: Floats, threshold: float, reasons: list[str]) -> pl.DataFrame:
    """The columns that `anomalies` adds. `reasons` has one for each score above the threshold."""
    flagged = scores > threshold
    reason = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if reasons:
        reason = reason.scatter(np.flatnonzero(flagged), reasons)
    return pl.DataFrame({"anomaly_score": pl.Series(scores, nan_to_null=True), "is_anomaly": flagged, "reason": reason})


@dataclass(frozen=True)
class RowJudge(SpaceModel):
    scales: Scales
    detector: Detector
    threshold: float
    ordinary: Floats  # some rows that were not flagged, for reasons to compare with

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        learn: Callable[[Floats, int, int], Detector],
        share: float | None,
        seed: int,
        threads: int,
        progress: Progress,
    ) -> tuple[Self, pl.DataFrame]:
        """The judge, and its verdict on the rows that it learned from."""
        space = Space.fit(frame, scale=False)
        points = space.points(frame)
        scales = Scales.fit(points, seed)
        standard = scales.standard(points)
        detector = learn(standard, seed, threads)
        progress.advance("Scoring the rows")
        scores = detector.score(standard, threads)
        progress.advance("Finding reasons")
        if share is None:
            threshold = natural_threshold(points, scores, detector, seed, threads)
        else:
            threshold = threshold_for_share(scores, share)
        unflagged = np.flatnonzero(scores <= threshold)
        ordinary = points[unflagged[sample_rows(len(unflagged), 2_000, seed)]]
        judge = cls(space, scales, detector, threshold, ordinary)
        return judge, judge._verdict(frame, points, scores, threads)

    @property
    def title(self) -> str:
        return self.detector.title

    def score(self, points: Floats, threads: int) -> Floats:
        return self.detector.score(self.scales.standard(points), threads)

    def columns_for(self, frame: pl.DataFrame, threads: int) -> pl.DataFrame:
        points = self.space.points(frame)
        return self._verdict(frame, points, self.score(points, threads), threads)

    def _verdict(self, frame: pl.DataFrame, points: Floats, scores: Floats, threads: int) -> pl.DataFrame:
        flagged = np.flatnonzero(scores > self.threshold)
        reasons = _explain(self.space, frame[flagged], points[flagged], self.ordinary, self.scales, threads)
        return verdict_columns(scores, self.threshold, reasons)


def _explain(
    space: Space, frame: pl.DataFrame, points: Floats, ordinary: Floats, scales: Scales, threads: int
) -> list[str]:
    """For each row of `frame`, the columns in which it differs most from the ordinary rows that are most like it.

    `points` are those rows and `ordinary` others, both in their own units.
    """
    sources = np.array([feature.source for feature in space.features])
    expected = _peers_middle(points, ordinary, scales, np.ones(len(sources), bool), threads)
    worst = _differences(points, expected, scales, sources).argmax(axis=1)
    # A wild value drags the search towards rows that are unlike in every other way, so search again without it.
    for source in np.unique(worst) if sources.max() > 0 else ():
        rows = worst == source
        expected[rows] = _peers_middle(points[rows], ordinary, scales, sources != source, threads)
    if sources.max() == 0:
        expected[:] = np.median(ordinary, axis=0)
    differences = _differences(points, expected, scales, sources)
    # The worst column is named first, even if the second search made another look as bad.
    differences[np.arange(len(points)), worst] = differences.max(axis=1) * (1 + 1e-9) + 1e-300

    features, plain = space.encoder.features, space.encoder.plain(frame)
    cells = frame.to_dict(as_series=False)
    slots = [np.flatnonzero(sources == source) for source in range(len(features))]

    def clause(row: int, source: int) -> str:
        feature, own = features[source], slots[source]
        cell, spread = cells[feature.column][row], scales.spreads.item(own[0])
        return _clause(feature, cell, plain.item(row, source), expected[row, own], spread)

    reasons = []
    orders = np.argsort(-differences, kind="stable")[:, :_MOST_COLUMNS].tolist()
    for row, (gaps, order) in enumerate(zip(differences, orders, strict=True)):
        named = [source for source in order if gaps[source] >= _LEAST_PART * gaps[order[0]]]
        reasons.append("; ".join(clause(row, source) for source in named))
    return reasons


def _peers_middle(points: Floats, ordinary: Floats, scales: Scales, used: np.ndarray, threads: int) -> Floats:
    count = min(_PEERS, len(ordinary))
    reference, queries = (scales.standard(each)[:, used] for each in (ordinary, points))
    peers = reduce_distances(reference, queries, lambda squares: squares.argpartition(count - 1)[:, :count], threads)
    return sum((ordinary[column] for column in peers.T), np.zeros_like(points)) / peers.shape[1]


def _differences(points: Floats, expected: Floats, scales: Scales, sources: np.ndarray) -> Floats:
    """[rows, columns]: squared, and summed over a category's levels."""
    starts = np.unique(sources, return_index=True)[1]
    return np.add.reduceat((scales.standard(points) - scales.standard(expected)) ** 2, starts, axis=1)


def _clause(feature: Feature, cell: object, value: float, expected: Floats, spread: float) -> str:
    if feature.levels:
        usual = feature.levels[int(expected.argmax())]
        own, other = ("blank" if level is None else repr(str(level)) for level in (cell, usual))
        return f"{feature.column} is {own}" + (
            ", which is rare" if own == other else f", where similar rows have {other}"
        )
    if isinstance(cell, bool):
        return f"{feature.column} is {cell}, unlike in similar rows"
    own = "blank" if math.isnan(value) else as_written(value) if feature.part == "number" else str(cell)
    return (
        f"{feature.column} is {own}, where similar rows have about {in_words(expected.item(0), feature.part, spread)}"
    )
