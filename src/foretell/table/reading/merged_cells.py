"""Labels that stand only in the first row of their group, as in a pivot table or under merged cells."""

import polars as pl

from foretell.notes import Note
from foretell.notes import table as told


def fill_down(frame: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """A year beside January alone, or a region beside its first date, holds for the rows under it."""
    outer = []
    for column in frame:
        if not column.has_nulls():
            break
        outer.append(column.name)
    if not 0 < len(outer) < frame.width - 1 or None in frame.row(0)[: len(outer)]:
        return frame
    if not _heads_groups(frame.select(outer), frame.to_series(len(outer))):
        return frame
    notes.append(told.labels_filled_down(outer))
    return frame.with_columns(frame[name].forward_fill() for name in outer)


def _heads_groups(outer: pl.DataFrame, inner: pl.Series) -> bool:
    """The next column starts again at each label and repeats nothing under it. A sparse column has no such rhythm."""
    heads = outer[:, -1].is_not_null()
    groups = outer[:, -1].count()
    if not 2 <= groups <= len(heads) / 2 or outer.filter(~heads).count().sum_horizontal().item():
        return False
    restarts = inner.filter(heads).unique_counts().to_numpy().max()
    cells = pl.DataFrame({"group": heads.cum_sum(), "inner": inner})
    return restarts >= max(2, 0.6 * groups) and cells.n_unique() == len(inner)
