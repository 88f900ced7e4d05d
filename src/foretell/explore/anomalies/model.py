"""Anomalies among the rows of a table: where ordinary scores end, and why a row is odd."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, sample_rows
from foretell.explore.anomalies.detectors import DETECTORS, Detector, reduce_distances, robust_standard
from foretell.explore.space import Space, SpaceModel, as_written, in_words
from foretell.progress import Progress
from foretell.table.encoding import Feature

_MOST_HIDDEN = 0.2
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
            threshold = _natural_threshold(scores, detector)
            # Along a line, neighbours lie so close that any thin stretch would stand out.
            threshold = max(threshold, detector.apart) if points.shape[1] == 1 else threshold
        else:
            threshold = threshold_for_share(scores, share)
        unflagged = np.flatnonzero(scores <= threshold)
        ordinary = points[unflagged[sample_rows(len(unflagged), 2_000, seed)]]
        judge = cls(space, centres, spreads, detector, threshold, ordinary)
        return judge, judge._verdict(frame, points, scores, threads)

    @property
    def title(self) -> str:
        return self.detector.title

    def score(self, points: Floats, threads: int) -> Floats:
        return self.detector.score((points - self.centres) / self.spreads, threads)

    def columns_for(self, frame: pl.DataFrame, threads: int) -> pl.DataFrame:
        points = self.space.points(frame)
        return self._verdict(frame, points, self.score(points, threads), threads)

    def _verdict(self, frame: pl.DataFrame, points: Floats, scores: Floats, threads: int) -> pl.DataFrame:
        flagged = np.flatnonzero(scores > self.threshold)
        reasons = _explain(self.space, frame[flagged], points[flagged], self.ordinary, self.spreads, threads)
        return verdict_columns(scores, self.threshold, reasons)


def _natural_threshold(scores: Floats, detector: Detector) -> float:
    """Past the tail that the ordinary rows' scores would have, so that a clean table has about none flagged.

    Many anomalies would pass for the tail itself. So the tail is also measured without the top scores, for the largest
    number of them that then all lie past it. That may lower the threshold only as far as `apart`.
    """
    chance, least, apart = detector.chance, detector.least, detector.apart
    falling = np.sort(scores)[::-1]
    counts = np.unique(np.geomspace(1, _MOST_HIDDEN * len(falling), 60).astype(int))[::-1]
    fences = np.maximum(_fences(falling, counts, chance), apart)
    found = fences[falling[counts - 1] > fences][:1]
    return float(max(min([*_fences(falling, np.zeros(1, int), chance), *found]), least))


def threshold_for_share(scores: Floats, share: float) -> float:
    """The score above which that share of the rows lie; fewer where rows tie at it."""
    falling = np.sort(scores[~np.isnan(scores)])[::-1]
    return float(falling[min(round(share * len(falling)), len(falling) - 1)])


def _fences(falling: Floats, skipped: Integers, chance: float) -> Floats:
    """Without each number of top scores, continue the tail between the top 25% and the top 8% as an exponential."""
    ranks = np.arange(len(falling))
    lower, upper = (np.interp(skipped + share * (ranks[-1] - skipped), ranks, falling) for share in (0.25, 0.08))
    return upper + (upper - lower) * np.log(0.08 / chance) / np.log(0.25 / 0.08)


def _explain(
    space: Space, frame: pl.DataFrame, points: Floats, ordinary: Floats, spreads: Floats, threads: int
) -> list[str]:
    """For each row of `frame`, the columns in which it differs most from the ordinary rows that are most like it.

    `points` are those rows and `ordinary` others, both in their own units.
    """
    sources = np.array([feature.source for feature in space.features])
    expected = _peers_middle(points, ordinary, spreads, np.ones(len(sources), bool), threads)
    worst = _differences(points, expected, spreads, sources).argmax(axis=1)
    # A wild value drags the search towards rows that are unlike in every other way, so search again without it.
    for source in np.unique(worst) if sources.max() > 0 else ():
        rows = worst == source
        expected[rows] = _peers_middle(points[rows], ordinary, spreads, sources != source, threads)
    if sources.max() == 0:
        expected[:] = np.median(ordinary, axis=0)
    differences = _differences(points, expected, spreads, sources)
    # The worst column is named first, even if the second search made another look as bad.
    differences[np.arange(len(points)), worst] = differences.max(axis=1) * (1 + 1e-9) + 1e-300

    features, plain = space.encoder.features, space.encoder.plain(frame)
    slots = [np.flatnonzero(sources == source) for source in range(len(features))]

    def clause(row: int, source: int) -> str:
        own = slots[source]
        return _clause(features[source], frame, row, plain[row, source], expected[row, own], spreads[own[0]])

    reasons = []
    for row, gaps in enumerate(differences):
        order = np.argsort(-gaps, kind="stable")[:_MOST_COLUMNS].tolist()
        named = [source for source in order if gaps[source] >= _LEAST_PART * gaps[order[0]]]
        reasons.append("; ".join(clause(row, source) for source in named))
    return reasons


def _peers_middle(points: Floats, ordinary: Floats, spreads: Floats, used: np.ndarray, threads: int) -> Floats:
    count, centres = min(_PEERS, len(ordinary)), np.median(ordinary, axis=0)
    reference, queries = (((each - centres) / spreads)[:, used] for each in (ordinary, points))
    peers = reduce_distances(reference, queries, lambda squares: squares.argpartition(count - 1)[:, :count], threads)
    return sum((ordinary[column] for column in peers.T), np.zeros_like(points)) / peers.shape[1]


def _differences(points: Floats, expected: Floats, spreads: Floats, sources: np.ndarray) -> Floats:
    """[rows, columns]: squared, and summed over a category's levels."""
    starts = np.unique(sources, return_index=True)[1]
    return np.add.reduceat(((points - expected) / spreads) ** 2, starts, axis=1)


def _clause(feature: Feature, frame: pl.DataFrame, row: int, value: float, expected: Floats, spread: float) -> str:
    cell = frame[row, feature.column]
    if feature.levels:
        usual = feature.levels[int(expected.argmax())]
        own, other = ("blank" if level is None else repr(str(level)) for level in (cell, usual))
        return f"{feature.column} is {own}" + (
            ", which is rare" if own == other else f", where similar rows have {other}"
        )
    if isinstance(cell, bool):
        return f"{feature.column} is {cell}, unlike in similar rows"
    own = "blank" if np.isnan(value) else as_written(value) if feature.part == "number" else str(cell)
    return f"{feature.column} is {own}, where similar rows have about {in_words(expected[0], feature.part, spread)}"
