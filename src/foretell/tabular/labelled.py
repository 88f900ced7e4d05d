"""A table read for `fit`: the rows that have a target, the columns to predict it from, and the task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, option, require_choice, subject
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.series.layout.roles import Names, as_names
from foretell.series.layout.time_columns import read_times
from foretell.table.names import other_spellings, require_columns
from foretell.table.reading import Table
from foretell.table.usable import as_meant, usable_columns
from foretell.words import listing

_LEAST_ROWS = 10
_MOST_CLASSES = 100
_LARGEST = 1e150  # squares of larger numbers overflow
_TARGET_NAMES = ("target", "y", "label", "class")


@dataclass(frozen=True)
class LabelledTable:
    """Only rows with a target are held."""

    frame: pl.DataFrame  # the columns to predict from
    target_name: str
    target: Floats  # for classes, each row's place in `classes`
    classes: pl.Series  # empty for regression
    positions: Integers  # of these rows in the input
    times: pl.Series | None
    groups: pl.Series | None  # a number for each group
    notes: list[Note]


def read_labelled(
    table: Table,
    target: Names,
    task: str | None = None,
    time: Names = None,
    group: Names = None,
    columns: Names = None,
    exclude: Names = None,
) -> LabelledTable:
    notes = list(table.notes)
    target = _find_target(table.frame, notes) if target is None else _one_name(target)
    time, group, columns, exclude = map(as_names, (time, group, columns, exclude))
    require_columns(table.frame, [target], option("target"))
    for name, names in {"time": time, "group": group, "columns": columns, "exclude": exclude}.items():
        require_columns(table.frame, names, option(name))
        if target in names:
            raise InputError(
                f"Column {target!r} is given as both {option('target')} and {option(name)}. Name another column."
            )
    values = _target_values(table, target, task)
    known = values.is_not_null()
    values = values.filter(known)
    _check_target(values)
    if len(values) < len(known):
        notes.append(told.blank_targets_left_out(target, len(known) - len(values), len(known)))
    classes = _find_classes(values, task, notes)
    times = row_times(table, time, known) if time else None
    offered = [name for name in columns or table.frame.columns if name not in (target, *group, *exclude)]
    frame = pl.DataFrame([as_meant(table, name) for name in offered] or [known.alias("")]).filter(known)
    used, skipped = usable_columns(frame, offered, trusted=[*columns, *time])
    if not used:
        raise InputError(
            " ".join([f"No column is left to predict {target!r} from.", *skipped[:5], "Add one that varies."])
        )
    require_moderate(table, [target, *used])
    return LabelledTable(
        frame=frame[used],
        target_name=target,
        target=(values.rank("dense") - 1 if len(classes) else values).cast(pl.Float64).to_numpy(),
        classes=classes,
        positions=np.flatnonzero(known.to_numpy()),
        times=times,
        groups=table.frame[list(group)].to_struct().filter(known).rank("dense") if group else None,
        notes=notes + skipped,
    )


def row_times(table: Table, columns: Sequence[str], wanted: pl.Series | None = None) -> pl.Series:
    """What orders the `wanted` rows: dates, a time built from several columns, or any numbers."""
    first = table.frame.get_column(columns[0])
    times = (
        first
        if len(columns) == 1 and (first.dtype.is_numeric() or first.dtype == pl.Duration)
        else read_times(table, columns)
    )
    blank = times.is_null() if wanted is None else times.is_null() & wanted
    if blank.any():
        raise InputError(
            f"The time ({listing(columns)}) is blank in {blank.sum():,} of the rows, first in "
            f"{table.place(blank.arg_true()[0])}. Fill in the times, or remove those rows."
        )
    return times if wanted is None else times.filter(wanted)


def require_moderate(table: Table, columns: list[str]) -> None:
    """Numbers this large are a program's mark for a missing value, and no error could be measured beside them."""
    for name in columns:
        values = table.frame.get_column(name)
        sizes = np.abs(values.to_numpy()) if values.dtype == pl.Float64 else np.zeros(0)
        if (wild := (sizes > _LARGEST) & (sizes < np.inf)).any():
            position = int(wild.argmax())
            raise InputError(
                f"Column {name!r} holds {values[position]:g} in {table.place(position)}, which is past the limit of "
                f"{_LARGEST:g}. Correct it, or leave the cell empty."
            )


def _one_name(target: Names) -> str:
    names = as_names(target)
    if len(names) != 1:
        raise InputError(f"{subject('target')} names {len(names)} columns. Fit one model for each.")
    return names[0]


def _find_target(frame: pl.DataFrame, notes: list[Note]) -> str:
    named = [name for name in frame.columns if name.casefold() in _TARGET_NAMES]
    if len(named) != 1:
        raise InputError(
            f"The column to predict could be any of {listing(named or frame.columns)}. Name it with {option('target')}."
        )
    notes.append(told.target_inferred(named[0]))
    return named[0]


def _target_values(table: Table, target: str, task: str | None) -> pl.Series:
    if task is not None:
        require_choice("task", task, ("regression", "classification"))
    values = table.frame.get_column(target)
    if not (values.dtype.is_numeric() or values.dtype in (pl.String, pl.Boolean)):
        raise InputError(f"The target {target!r} holds {values.dtype} values. Predict a number or a category instead.")
    stray = values.dtype == pl.String and task is None and _nearly_all_numbers(table, target)
    if stray or task == "regression" or values.dtype.is_float():
        return table.numbers(target).alias(target)
    return values


def _nearly_all_numbers(table: Table, target: str) -> bool:
    """A stray word among numbers is a mistake to be named, not one more class."""
    values = table.frame.get_column(target)
    words = values.str.contains(r"\p{L}").sum()
    return table.resembles(target) == "number" and (0 < words <= max(1, len(values) // 50) or values.n_unique() > 20)


def _check_target(values: pl.Series) -> None:
    if len(values) < _LEAST_ROWS:
        raise InputError(
            f"Too few rows: {len(values)} have a value of {values.name!r}, and fitting and checking a model takes at "
            f"least {_LEAST_ROWS}. Add rows."
        )
    if values.n_unique() == 1:
        raise InputError(
            f"The target {values.name!r} is constant: it is {values[0]!r} on every row. Choose a column that varies."
        )


def _find_classes(values: pl.Series, task: str | None, notes: list[Note]) -> pl.Series:
    classes = values.unique().sort()
    if task is None:
        task = "classification" if _names_classes(values, classes) else "regression"
        notes.append(told.task_inferred(values.name, task, len(classes)))
    if task == "regression":
        return classes.clear()
    if len(classes) > min(_MOST_CLASSES, len(values) / 2):
        raise InputError(
            f"The target {values.name!r} has {len(classes):,} different values in {len(values):,} rows, too many for "
            f"classes (at most {_MOST_CLASSES}, and two rows each). Merge rare ones, or give "
            f"{option('task', 'regression')}."
        )
    if values.dtype == pl.String:
        notes += [
            told.classes_spelled_alike(values.name, usual, label)
            for label, _, _, usual in other_spellings(values).head(1).rows()
        ]
    return classes


def _names_classes(values: pl.Series, classes: pl.Series) -> bool:
    """Text, two values, or a few whole numbers that are all common. Counts thin out towards their largest."""
    if not values.dtype.is_numeric() or len(classes) == 2:
        return True
    if len(classes) > 10 or (classes % 1 != 0).any() or classes[-1] - classes[0] >= len(classes):
        return False
    return bool(values.unique_counts().to_numpy().min() >= max(5, 0.1 * len(values) / len(classes)))
