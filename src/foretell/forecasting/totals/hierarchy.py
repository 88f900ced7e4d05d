"""The totals over `by`: which there are, and their histories as further series of the panel."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, offsets, spans
from foretell.errors import InputError, option
from foretell.forecasting.judging.judgement import ended_long_ago
from foretell.lazy import importing
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.dataset import Dataset
from foretell.series.panel import Drivers, Panel
from foretell.table.names import free_name

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOTAL = "Total"
MOST_LEVELS = 64


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The stacked series are the parts, which the user gave, and then the totals from the finest to the grand total."""

    keys: pl.DataFrame  # a row per stacked series
    levels: list[tuple[str, ...]]  # the columns that each level of totals keeps
    parents: Integers  # [levels, parts]; the total that each part adds to, counted from the first total

    @property
    def parts(self) -> int:
        return self.parents.shape[1]

    @property
    def totals(self) -> int:
        return len(self.keys) - self.parts

    def summing(self) -> "csr_array":
        """[totals, parts]"""
        with importing:
            from scipy.sparse import csr_array

        cells = self.parents.ravel(), np.tile(np.arange(self.parts), len(self.levels))
        return csr_array((np.ones(self.parents.size), cells), shape=(self.totals, self.parts))

    def only(self, kept: Flags) -> "Hierarchy":
        """Some stacked series: parts, and every total that any of them adds to."""
        numbers = np.cumsum(kept[self.parts :]) - 1
        return Hierarchy(self.keys.filter(kept), self.levels, numbers[self.parents[:, kept[: self.parts]]])

    def level_names(self) -> pl.Series:
        """For each stacked series, the columns that tell its level's series apart."""
        names = [" × ".join(level) or TOTAL for level in (self.keys.columns, *self.levels)]
        sizes = [self.parts, *(np.ptp(self.parents, axis=1) + 1)]
        return pl.Series(names).gather(np.repeat(np.arange(len(names)), sizes))


def find_hierarchy(keys: pl.DataFrame) -> Hierarchy:
    if not keys.width:
        raise InputError(
            f"A hierarchy needs several series to add up, and the data holds one. Name them with {option('by')}."
        )
    levels = _levels(keys)
    frames, parents, count = [keys], [], 0
    for level in levels:
        group = group_numbers(keys, level)
        totals = keys[np.unique(group, return_index=True)[1]]
        frames.append(totals.with_columns(_label(column) for column in keys if column.name not in level))
        parents.append(group + count)
        count += len(totals)
    return Hierarchy(pl.concat(frames), levels, np.array(parents))


def group_numbers(keys: pl.DataFrame, columns: tuple[str, ...]) -> Integers:
    """Number the rows' groups from 0, in sorted order."""
    if not columns:
        return np.zeros(len(keys), dtype=np.int64)
    return keys.select(columns).to_struct().rank("dense").to_numpy().astype(np.int64) - 1


def _label(column: pl.Series) -> pl.Expr:
    """What a summed column shows. One of numbers or dates cannot hold a word, and is left empty."""
    word = free_name(TOTAL, set(column)) if column.dtype == pl.String else None
    return pl.lit(word, dtype=column.dtype).alias(column.name)


def _levels(keys: pl.DataFrame) -> list[tuple[str, ...]]:
    """Every distinct way to group the series. A region lies in one state, so to keep the region keeps the state."""

    def groups(columns: set[str]) -> int:
        return keys.select(sorted(columns)).n_unique() if columns else 1

    found: dict[tuple[str, ...], int] = {(): 1}
    waiting: list[tuple[str, ...]] = [()]
    while waiting:
        coarser = waiting.pop()
        for kept in ({*coarser, column} for column in keys.columns if column not in coarser):
            count = groups(kept)
            level = tuple(column for column in keys.columns if groups(kept | {column}) == count)
            if 1 < count < len(keys) and level not in found:
                found[level] = count
                waiting.append(level)
        if len(found) > MOST_LEVELS:
            raise InputError(
                f"The columns {', '.join(keys.columns)} cross in more than {MOST_LEVELS} ways, too many for a "
                f"hierarchy. Give {option('by')} fewer columns."
            )
    return sorted(found, key=lambda level: (-found[level], level))


def stack_totals(dataset: Dataset, hierarchy: Hierarchy) -> Dataset:
    """The same data with the totals as further series, all ending on the last date of any. Drivers are averaged."""
    panel = dataset.panel
    layout = _Layout(panel, hierarchy, 0)
    values, ended = layout.spread(panel.values, panel.starts, panel.lengths), ended_long_ago(panel)
    values[spans(layout.starts[: len(panel)] + panel.lengths, (panel.last.max() - panel.last) * ended)] = 0.0
    stacked = replace(
        panel,
        values=np.concatenate([values, layout.add(_carry_forward(values, layout.starts[: hierarchy.parts]))]),
        starts=layout.starts,
        ends=layout.starts + layout.lengths,
        first=layout.first,
        keys=hierarchy.keys,
        drivers=panel.drivers and _stack_drivers(panel, panel.drivers, hierarchy, dataset.grid_horizon),
    )
    past = {
        name: replace(stacked, values=layout.with_means(own.values, own.starts, own.lengths), drivers=None)
        for name, own in dataset.past.items()
    }
    notes = _notes(panel, hierarchy, values, int(dataset.without_history.sum()))
    return replace(dataset, panel=stacked, past=past, notes=[*dataset.notes, *notes])


class _Layout:
    """The stacked series end to end in one flat array, each running `ahead` steps past the common end."""

    def __init__(self, panel: Panel, hierarchy: Hierarchy, ahead: int) -> None:
        self.parts, self.parents = hierarchy.parts, hierarchy.parents + hierarchy.parts
        self.first = np.concatenate([panel.first, np.full(hierarchy.totals, panel.first.max())])
        for parents in self.parents:
            np.minimum.at(self.first, parents, panel.first)
        self.lengths = panel.last.max() + ahead + 1 - self.first
        self.starts = offsets(self.lengths)
        self.boundary = int(self.starts[self.parts])

    def spread(self, values: Floats, starts: Integers, lengths: Integers) -> Floats:
        """The parts' own values, padded to the common end."""
        padded = np.full(self.boundary, np.nan)
        padded[spans(self.starts[: self.parts], lengths)] = values[spans(starts, lengths)]
        return padded

    def add(self, values: Floats) -> Floats:
        """The totals of the parts' padded values."""
        totals = np.zeros(self.lengths[self.parts :].sum())
        for parents in self.parents:
            starts = self.starts[parents] + self.first[: self.parts] - self.first[parents] - self.boundary
            totals += np.bincount(spans(starts, self.lengths[: self.parts]), values, minlength=len(totals))
        return totals

    def with_means(self, values: Floats, starts: Integers, lengths: Integers) -> Floats:
        """The parts' values, then for each total the mean of those that are known."""
        padded = self.spread(values, starts, lengths)
        known = np.isfinite(padded)
        with np.errstate(invalid="ignore"):
            return np.concatenate([padded, self.add(np.where(known, padded, 0.0)) / self.add(known.astype(float))])


def _carry_forward(values: Floats, starts: Integers) -> Floats:
    """Fill gaps from the past alone: a total made from interpolated parts would show a backtest its future."""
    known = np.isfinite(values)
    known[starts] = True
    return np.nan_to_num(values)[np.maximum.accumulate(np.where(known, np.arange(len(values)), 0))]


def _stack_drivers(panel: Panel, drivers: Drivers, hierarchy: Hierarchy, horizon: int) -> Drivers:
    layout = _Layout(panel, hierarchy, horizon)
    shift = drivers.starts - panel.first
    if (shift == shift[0]).all():  # one calendar of events serves every series, and so every total
        return replace(drivers, starts=layout.first + shift[0])
    columns = [layout.with_means(column, drivers.starts, panel.lengths + horizon) for column in drivers.values.T]
    return replace(drivers, values=np.column_stack(columns), starts=layout.starts)


def _notes(panel: Panel, hierarchy: Hierarchy, padded: Floats, new: int) -> list[Note]:
    notes = [
        wording.totals_forecast(hierarchy.totals, [" × ".join(each) or "the grand total" for each in hierarchy.levels])
    ]
    if (ended := ended_long_ago(panel)).any():
        notes.append(wording.ended_series_zeroed(int(ended.sum())))
    if early := int(((panel.last < panel.last.max()) & ~ended).sum()):
        notes.append(wording.totals_share_one_end(early))
    if gaps := int(np.isnan(padded).sum() - new):
        notes.append(wording.totals_gaps_carried(gaps))
    return notes
