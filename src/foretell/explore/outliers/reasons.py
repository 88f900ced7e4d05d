"""Why a row is odd: the columns in which it differs most from the ordinary rows that are most like it."""

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.explore.outliers.distances import reduce_distances
from foretell.explore.space import Space, as_written, in_words
from foretell.table.encoding import Feature

_PEERS = 10
_MOST_COLUMNS = 3
_LEAST_PART = 0.3  # of the worst column's squared difference


def explain(
    space: Space, frame: pl.DataFrame, points: Floats, ordinary: Floats, spreads: Floats, threads: int
) -> list[str]:
    """A sentence for each row of `frame`. `points` are those rows and `ordinary` others, both in their own units."""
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
    reasons = []
    for row, gaps in enumerate(differences):
        order = np.argsort(-gaps, kind="stable")[:_MOST_COLUMNS].tolist()
        clauses = [
            _clause(
                features[source],
                frame,
                row,
                plain[row, source],
                expected[row, slots[source]],
                spreads[slots[source][0]],
            )
            for source in order
            if gaps[source] >= _LEAST_PART * gaps[order[0]]
        ]
        reasons.append("; ".join(clauses))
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
