"""The two ways in which a long table repeats its names and times: in runs, or in a cycle."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from foretell.arrays import Integers, blocks

_SHORT = 20_000  # rows; fewer are looked up sooner than they are compared
_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Repeats:
    """Rows that stand for all of a table's. Comparing rows costs a fraction of hashing them."""

    rows: pl.DataFrame
    height: int  # of the table
    run_lengths: Integers | None = None  # without them, `rows` come round again until the table ends

    def spread(self, numbers: Integers) -> Integers:
        """A number for each row of the table, from one for each of `rows`."""
        if self.run_lengths is not None:
            return np.repeat(numbers, self.run_lengths)
        if len(numbers) == self.height:
            return numbers
        return np.tile(numbers, -(-self.height // len(numbers)))[: self.height]


def find_repeats(table: pl.DataFrame) -> Repeats:
    """The first rows suggest a pattern, and every row is checked against it."""
    if table.height <= _SHORT:
        return Repeats(table, table.height)
    if not _has_runs(next(_changes(table.head(_SAMPLE), 1))) and (period := _cycle(table)):
        return Repeats(table.head(period), table.height)
    changes = pl.concat(_changes(table, 1))
    if not _has_runs(changes):
        return Repeats(table, table.height)
    heads = np.append(0, changes.arg_true().to_numpy() + 1)
    return Repeats(table[heads], table.height, np.diff(heads, append=table.height))


def _has_runs(changes: pl.Series) -> bool:
    return changes.sum() < len(changes) // 3


def _cycle(table: pl.DataFrame) -> int | None:
    """The number of rows after which all come round again in the same order."""
    for block in blocks(table.height // 3):
        for row in (~_differ(table[1:][block], table.head(1))).arg_true().head(1):
            period = block.start + int(row) + 1
            return None if any(changes.any() for changes in _changes(table, period)) else period
    return None


def _changes(table: pl.DataFrame, lag: int) -> Iterator[pl.Series]:
    """Block by block, whether each row from the one at `lag` on differs from the row that many before it."""
    later, earlier = table[lag:], table[:-lag]
    return (_differ(later[block], earlier[block]) for block in blocks(later.height))


def _differ(rows: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    return reduce(or_, (column.ne_missing(other) for column, other in zip(rows, others, strict=True)))
