"""Nearest-neighbour search, in bounded memory and with one answer for any thread count."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from foretell.arrays import Floats, Integers, blocks
from foretell.kernels.threads import map_chunks, serial_blas
from foretell.lazy import importing, serial_openmp

_TREE_DIMENSIONS = 6  # with more, a k-d tree is slower than comparing every pair
_CHUNK_CELLS = 2_000_000


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep scikit-learn to the calling thread, since its parallel sums depend on how many threads share them."""
    with serial_openmp(), serial_blas():
        yield


def nearest(points: Floats, queries: Floats, count: int, threads: int = 1, power: int = 2) -> tuple[Floats, Integers]:
    """Distances and indices, [queries, count], of each query's nearest points. `power` is 1 for Manhattan distance."""
    with importing:
        from sklearn.neighbors import NearestNeighbors

    count, dimensions = min(count, len(points)), points.shape[1]
    algorithm = "kd_tree" if dimensions <= _TREE_DIMENSIONS and len(points) > 64 else "brute"
    middle = np.median(points, axis=0)
    search = NearestNeighbors(n_neighbors=count, algorithm=algorithm, p=power).fit(points - middle)
    distances, indices = np.empty((len(queries), count)), np.empty((len(queries), count), np.int32)

    def work(rows: slice) -> None:
        chunk = np.ascontiguousarray(queries[rows])
        with one_thread():
            indices[rows] = search.kneighbors(chunk - middle, return_distance=False)
        # The search's own distances come from matrix products, whose rounding depends on the other queries.
        for some in blocks(len(chunk), max(_CHUNK_CELLS // (count * dimensions), 1)):
            gaps = points[indices[rows][some]] - chunk[some, None]
            lengths = np.abs(gaps).sum(axis=2) if power == 1 else np.sqrt(np.einsum("qnd,qnd->qn", gaps, gaps))
            distances[rows][some] = lengths

    map_chunks(work, len(queries), threads, size=int(np.clip(_CHUNK_CELLS // (count * dimensions), 256, 16_384)))
    return distances, indices


def nearest_others(
    points: Floats, queries: Floats, count: int, threads: int = 1, power: int = 2
) -> tuple[Floats, Integers]:
    """As `nearest`, but a query that is one of the points is not its own neighbour, so old and new rows score alike."""
    distances, indices = nearest(points, queries, count + 1, threads, power)
    itself = distances[:, :1] == 0
    return np.where(itself, distances[:, 1:], distances[:, :-1]), np.where(itself, indices[:, 1:], indices[:, :-1])


def transform_rows(rows: Floats, weights: Floats) -> Floats:
    """`rows @ weights`, summed in one order, so that a row gives the same digits alone and in any batch."""
    return np.einsum("rd,wd->rw", np.ascontiguousarray(rows), np.ascontiguousarray(weights.T))


def unit_rows(rows: Floats) -> Floats:
    """Each row at length 1, so that distance measures direction alone. A row of zeros stays."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
