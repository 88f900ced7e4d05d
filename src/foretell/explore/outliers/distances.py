"""Distances from many standardised points to a few, by matrix products. Several times quicker than `nearest` there."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foretell.arrays import Floats
from foretell.kernels.threads import map_chunks, serial_blas

_GRID = 2.0**16  # steps to a unit
_CACHED_CELLS = 65_536
_ROUNDING = 1e-13  # of a squared length


def mean_distances(reference: Floats, points: Floats, count: int, threads: int) -> Floats:
    """From each point to its `count` nearest in `reference`, leaving itself out, so old and new rows score alike."""
    count = min(count, len(reference) - 1)

    def smallest(squares: Floats) -> Floats:
        if count > 3:
            squares.partition(count, axis=1)
            return np.sort(squares[:, : count + 1], axis=1)
        found, rows = np.empty((len(squares), count + 1)), np.arange(len(squares))
        for column in found.T:
            closest = squares.argmin(axis=1)
            column[:], squares[rows, closest] = squares[rows, closest], np.inf
        return found

    squares = reduce_distances(reference, points, smallest, threads)
    itself = squares[:, 0] <= _ROUNDING * np.einsum("rd,rd->r", points, points)
    distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return np.where(itself, distances[:, 1:].mean(axis=1), distances[:, :-1].mean(axis=1))


def reduce_distances(reference: Floats, points: Floats, reduce: Callable[[Floats], Any], threads: int) -> Any:
    """`reduce` of the squared distances [points, reference], which it gets a few rows at a time and may overwrite."""
    reference, squares = _on_grid(reference)
    right = np.vstack([-2 * reference.T, squares, np.ones(len(squares))])
    step = _CACHED_CELLS // len(squares)

    def work(rows: slice) -> Any:
        chunk, squares = _on_grid(points[rows])
        left = np.column_stack([chunk, np.ones(len(chunk)), squares])
        return np.vstack([reduce(left[start : start + step] @ right) for start in range(0, len(left), step)])

    with serial_blas():
        return np.vstack(map_chunks(work, len(points), threads, 2_048) or [reduce(np.empty((0, len(squares))))])


def _on_grid(points: Floats) -> tuple[Floats, Floats]:
    """Rounded points and their squared lengths. Sums of products are exact up to a length of about 700.

    So the batch that a point comes in, which sets the order of the sums, changes at most a far point's last digits.
    """
    points = np.rint(points * _GRID) / _GRID
    return points, np.einsum("rd,rd->r", points, points)
