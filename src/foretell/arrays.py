"""Names for the array types used everywhere, and index arithmetic on flat arrays."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def offsets(lengths: Integers) -> Integers:
    """Where each piece starts when pieces of these lengths are laid end to end."""
    return np.cumsum(lengths, dtype=np.int64) - lengths


def spans(starts: Integers, lengths: Integers) -> Integers:
    """The indices of every range start..start+length, one after another."""
    return np.repeat(starts - offsets(lengths), lengths) + np.arange(lengths.sum())


def blocks(length: int, size: int = 1 << 17) -> Iterator[slice]:
    """Work on a long array a piece at a time: the temporaries then stay small, and in the processor's cache."""
    return (slice(start, start + size) for start in range(0, length, size))


def sample_rows(count: int, most: int, seed: int) -> Integers:
    """At most `most` of range(count), in order."""
    return (
        np.arange(count) if count <= most else np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
    )
