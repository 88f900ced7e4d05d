"""Which rows are held out from which: by time, by group, at random, or by the user's splitter."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Integers
from foretell.errors import InputError, option, require_whole_number, subject
from foretell.lazy import importing
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.validation import Fold
from foretell.words import counted

# In a larger table, folds beyond those that hold out so many rows would add much time and little certainty.
_SMALL_TABLE = 5000
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 3000, 500
_MOST_HELD_OUT = 50_000


@dataclass(frozen=True)
class FoldPlanner:
    """What ties rows together. Every split, however deeply nested, is made here and so respects it."""

    times: Integers | None  # the rank of each row's time
    groups: Integers | None
    labels: Integers | None  # spread evenly over the parts
    seed: int

    @classmethod
    def of(cls, labelled: LabelledTable, seed: int, split: Any = None) -> Self:
        times = None if labelled.times is None else labelled.times.rank("dense").to_numpy().astype(np.int64)
        if times is None and hasattr(split, "split"):
            with importing:
                from sklearn.model_selection import TimeSeriesSplit

            times = np.arange(len(labelled.target)) if isinstance(split, TimeSeriesSplit) else None
        return cls(
            times,
            None if labelled.groups is None else labelled.groups.to_numpy().astype(np.int64),
            labelled.target.astype(np.int64) if len(labelled.classes) else None,
            seed,
        )

    def folds(self, rows: Integers, count: int) -> list[Fold]:
        """Up to `count` folds of `rows`. By time they test on the later half, the latest window first."""
        masks: list[tuple[Flags, Flags]]
        if self.times is None:
            parts = self._parts(rows, count)
            masks = [(parts != part, parts == part) for part in range(count)]
        else:
            times = self.times[rows]
            cuts = _cuts(times, 1 - np.arange(1, count + 1) / (2 * count))
            ends = np.append(times.max() + 1, cuts)
            masks = [(times < cut, (times >= cut) & (times < end)) for cut, end in zip(cuts, ends, strict=False)]
            if self.groups is not None:
                parts, groups = self._parts(rows, count), self.groups[rows]
                masks = [_apart(*mask, groups, parts == part) for part, mask in enumerate(masks)]
        return [(rows[train], rows[test]) for train, test in masks if train.sum() > 1 and test.any()]

    def hold_out(self, rows: Integers, share: float) -> list[Fold]:
        """One fold, which tests on about this share of the rows, or of the groups."""
        turns = self._turns(rows)
        test = np.ceil(np.round((turns + 1) * share, 9)) > np.ceil(np.round(turns * share, 9))
        if self.times is None and self.groups is None and self.labels is None:
            # The very rows of scikit-learn's `train_test_split`, so that published figures can be reproduced.
            test = np.argsort(np.random.RandomState(self.seed).permutation(len(rows))) < test.sum()
        train = ~test
        if self.times is not None:
            later = self.times[rows] >= _cuts(self.times[rows], np.array([1 - share])).min(initial=2**62)
            train, test = (~later, later) if self.groups is None else _apart(~later, later, self.groups[rows], test)
        return [(rows[train], rows[test])] if train.sum() > 1 and test.any() else []

    def watched(self, rows: Integers) -> Flags:
        """About an eighth of `rows`, held out in the same way as the folds; none where there are too few."""
        count = max(8, len(rows) // 20_000)
        if self.times is not None:
            cuts = _cuts(self.times[rows], np.array([1 - 1 / count]))
            chosen = self.times[rows] >= (cuts[0] if len(cuts) else np.inf)
        else:
            chosen = self._parts(rows, count) == 1
        return chosen & (8 <= chosen.sum() <= len(rows) / 2)

    def blocks(self, rows: Integers) -> Integers:
        """Held-out `rows` in numbered blocks, in time order if there is one. A row held out twice stays in one."""
        if self.times is not None:
            return np.searchsorted(_cuts(self.times[rows], np.arange(1, 10) / 10)[::-1], self.times[rows], "right")
        distinct, places = np.unique(rows, return_inverse=True)
        return self._parts(distinct, 6)[places]

    def describe(self, folds: int, split: Any) -> str:
        ways = {"later rows": self.times, "other groups": self.groups}
        way = " of ".join(way for way, given in ways.items() if given is not None) or "random rows"
        if split is not None and not isinstance(split, Real):
            way = f"your {type(split).__name__}" if hasattr(split, "split") else "your choosing"
        return f"{counted(folds, 'fold')} of {way}"

    def _parts(self, rows: Integers, count: int) -> Integers:
        return self._turns(rows) % count

    def _turns(self, rows: Integers) -> Integers:
        """When each row is dealt out: a class at a time, and whole groups from the largest down."""
        if self.groups is None:
            owners, keys = np.arange(len(rows)), np.zeros(len(rows)) if self.labels is None else self.labels[rows]
        else:
            _, firsts, owners, sizes = np.unique(self.groups[rows], True, True, True)
            keys = -sizes if self.labels is None else self.labels[rows[firsts]] - sizes * (self.labels.max() + 1)
        shuffled = np.random.default_rng(self.seed).permutation(len(keys))
        turns = np.empty(len(keys), np.int64)
        turns[shuffled[np.argsort(keys[shuffled], kind="stable")]] = np.arange(len(keys))
        return turns[owners]


def plan_folds(labelled: LabelledTable, planner: FoldPlanner, split: Any, table: pl.DataFrame) -> list[Fold]:
    """`table` is the whole input, which is what a splitter's positions refer to."""
    rows = np.arange(len(labelled.target))
    if split is None:
        count = 5 if planner.times is None else 4
        count = max(count, len(rows) // (_MOST_HELD_OUT * (1 if planner.times is None else 2)))
        folds = planner.folds(rows, count)
        enough = len(rows) if len(rows) <= _SMALL_TABLE else _ENOUGH_HELD_OUT
        if planner.labels is not None:
            rarest = np.bincount(planner.labels).min()
            enough = max(enough, min(_ENOUGH_OF_A_CLASS * len(rows) // rarest, _MOST_HELD_OUT))
        folds = folds[: np.searchsorted(np.cumsum([len(test) for _, test in folds]), enough) + 1]
    elif isinstance(split, Integral):
        folds = planner.folds(rows, min(require_whole_number("split", split, least=2), len(rows)))
    elif isinstance(split, Real):
        if not 0 < float(split) < 1:
            raise InputError(f"{subject('split')} is {split!r}. Give a number of folds, or a share between 0 and 1.")
        folds = planner.hold_out(rows, float(split))
    else:
        folds = _users_folds(labelled, planner, split, table)
    if not folds:
        raise InputError(
            f"No rows can be held out: that takes two or more distinct times for {option('time')}, two or more groups "
            f"for {option('group')}, and a split with rows on both sides. Check those settings."
        )
    return folds


def _cuts(times: Integers, shares: np.ndarray) -> Integers:
    """The times that these shares of the rows come before, latest first; never the first time."""
    later = times[times > times.min()]
    cuts = np.quantile(times, shares, method="higher")
    return np.unique(np.maximum(cuts, later.min()))[::-1] if len(later) else later


def _apart(train: Flags, test: Flags, groups: Integers, dealt: Flags) -> tuple[Flags, Flags]:
    """Test on this fold's share of the groups, and on groups that are new anyway; train on the others."""
    return train & ~dealt, test & (dealt | ~np.isin(groups, groups[train]))


def _users_folds(labelled: LabelledTable, planner: FoldPlanner, split: Any, table: pl.DataFrame) -> list[Fold]:
    with importing:
        from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit, check_cv

    from foretell.tabular.validation.splitters import MovingWindowKFold

    rows = np.arange(len(labelled.target))
    if isinstance(split, tuple) and all(isinstance(side, np.ndarray) for side in split):
        split = [split]  # one pair of positions, as `ts_train_test_split` gives
    try:
        if isinstance(split, MovingWindowKFold) and labelled.times is not None:
            folds = split.folds(labelled.times)[::-1]
        elif isinstance(split, TimeSeriesSplit) and planner.times is not None:
            order, times = np.argsort(planner.times, kind="stable"), planner.times
            folds = [(order[train], order[test]) for train, test in split.split(order)][::-1]
            folds = [(train[times[train] < times[test].min()], test) for train, test in folds]
        elif isinstance(split, PredefinedSplit) or not hasattr(split, "split"):
            places = np.full(table.height, -1)
            places[labelled.positions] = rows
            folds = [(places[train], places[test]) for train, test in check_cv(split).split()]
            folds = [(train[train >= 0], test[test >= 0]) for train, test in folds]
        else:
            target = labelled.target if planner.labels is None else planner.labels
            folds = list(split.split(table[labelled.positions], target, planner.groups))
    except InputError:
        raise
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{subject('split')} failed: {str(error).rstrip('.')}. Give a number of folds, a list of (train, test) "
            "positions, or a scikit-learn splitter that suits these rows; one that needs groups gets them from "
            f"{option('group')}."
        ) from error
    return [(train, test) for train, test in folds if len(train) > 1 and len(test)]
