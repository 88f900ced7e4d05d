"""A table read for `fit`: the rows that have a target, the columns to predict it from, and the task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, option, require_choice, subject
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.series.layout.roles import Names, as_names
from foretell.series.layout.time_columns import read_times
from foretell.table.frames import as_frame
from foretell.table.names import free_name, other_spellings, require_columns, words_of
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.usable import ID_WORDS, are_clocks, as_meant, is_prose, read_clocks, usable_columns, without_strays
from foretell.words import listing

LEAST_ROWS = 10
_MOST_CLASSES = 100
_LARGEST = 1e150  # squares of larger numbers overflow
_TARGET_NAMES = ("target", "y", "label", "class")
_MOST_ROWS_OF_AN_ID = 50
_PERSON_WORDS = {"patient", "subject", "participant", "respondent"}


@dataclass(frozen=True)
class LabelledTable:
    """Only rows with a target are held."""

    frame: pl.DataFrame  # the columns to predict from
    target_name: str
    target: Floats  # for classes, each row's place in `classes`
    classes: pl.Series  # empty for regression
    weights: Floats  # all 1 if none were given
    positions: Integers  # of these rows in the input
    times: pl.Series | None
    groups: pl.Series | None  # a number for each group
    ids: list[str]  # the columns that are ids that repeat, the finest first
    notes: list[Note]

    def __getitem__(self, rows: Integers) -> Self:
        held = {name: getattr(self, name) for name in ("frame", "target", "weights", "positions", "times", "groups")}
        return replace(self, **{name: values[rows] for name, values in held.items() if values is not None})


def read_given(data: Any, options: ReadOptions, **roles: Any) -> tuple[Any, ...]:
    """The table, and each role's column. A role that is given as values, as in `fit(X, y)`, is added as a column."""
    table, names = read_table(as_frame(data), options), []
    for role, given in roles.items():
        if np.ndim(given) and len(given) > 1 and not (isinstance(given, list | tuple) and len(given) < 3):
            values, name = np.asarray(given), getattr(given, "name", "") or {"target": "y"}.get(role, role)
            if values.size != len(values) or len(values) != table.frame.height:
                raise InputError(
                    f"{subject(role)} has the shape {values.shape}, and the table has {table.frame.height:,} rows. "
                    "Give a column's name, or one value for each row."
                )
            column, given = as_frame({name: values.ravel()}).to_series(), str(name)
            # The table's own column, as in `fit(frame, frame["price"])`, must not stay among the features.
            if not (given in table.frame.columns and column.equals(table.frame.get_column(given))):
                given = free_name(given, table.frame.columns)
                table.frame = table.frame.hstack([column.alias(given)])
        names.append(given)
    return table, *names


def read_labelled(
    table: Table,
    target: Names,
    task: str | None = None,
    time: Names = None,
    group: Names = None,
    columns: Names = None,
    exclude: Names = None,
    weight: Names = None,
    least_rows: int = LEAST_ROWS,
) -> LabelledTable:
    notes = list(table.notes)
    target = _find_target(table.frame, notes) if target is None else _one_name(target)
    time, group, columns, exclude, weight = map(as_names, (time, group, columns, exclude, weight))
    require_columns(table.frame, [target], option("target"))
    for name, names in {"time": time, "group": group, "columns": columns, "exclude": exclude, "weight": weight}.items():
        require_columns(table.frame, names, option(name))
        if target in names:
            raise InputError(
                f"Column {target!r} is given as both {option('target')} and {option(name)}. Name another column."
            )
    values = _target_values(table, target, task)
    known = values.is_not_null()
    if not known.all():
        notes.append(told.blank_targets_left_out(target, values.null_count(), len(known)))
    weights = _weights(table, weight, known) if weight else np.ones(len(known))
    known &= pl.Series(weights > 0)
    values = values.filter(known)
    _check_target(values, least_rows)
    classes = _find_classes(values, task, notes)
    times = row_times(table, time, known) if time else None
    offered = [name for name in columns or table.frame.columns if name not in (target, *group, *exclude, *weight)]
    frame = pl.DataFrame([_feature(table, name, notes) for name in offered] or [known.alias("")]).filter(known)
    prose = [column.name for column in frame if is_prose(column)]
    used, skipped = usable_columns(frame, offered, trusted={*columns, *time, *prose})
    notes += [told.words_used(name) for name in prose]
    if not used:
        raise InputError(
            " ".join([f"No column is left to predict {target!r} from.", *skipped[:5], "Add one that varies."])
        )
    require_moderate(table, [target, *used])
    frame, goal = frame[used], (values.rank("dense") - 1 if len(classes) else values).cast(pl.Float64)
    ids = _repeated_ids(frame, goal)
    return LabelledTable(
        frame=frame.with_columns(_as_names(frame.get_column(name)) for name in ids),
        target_name=target,
        target=goal.to_numpy(),
        classes=classes,
        weights=weights[known.to_numpy()],
        positions=np.flatnonzero(known.to_numpy()),
        times=times,
        groups=table.frame[list(group)].to_struct().filter(known).rank("dense") if group else None,
        ids=ids,
        notes=notes + skipped,
    )


def _feature(table: Table, name: str, notes: list[Note]) -> pl.Series:
    column, strays = without_strays(table, name)
    notes += strays
    if strays:
        return column
    return read_clocks(table, name) if are_clocks(column) else as_meant(table, name)


def names_people(name: str) -> bool:
    words = [word for word in words_of(name) if word not in ("id", "no", "nr", "number", "code")]
    return len(words) == 1 and words[0] in _PERSON_WORDS


def _repeated_ids(frame: pl.DataFrame, target: pl.Series) -> list[str]:
    """Those that are named as ids. Failing that, the finest column that acts as one."""
    repeating = sorted(filter(_could_be_id, frame), key=pl.Series.n_unique, reverse=True)
    named = [each.name for each in repeating if words_of(each.name)[-1:] == ["id"] or names_people(each.name)]
    return named or list(islice((each.name for each in repeating if _acts_as_id(each, frame, target)), 1))


def _could_be_id(column: pl.Series) -> bool:
    if not (column.dtype == pl.String or column.dtype.is_numeric()):
        return False
    whole = not column.dtype.is_float() or ((column[:100] % 1 == 0).all() and (column % 1 == 0).all())
    return whole and 10 <= column.n_unique() < 0.9 * len(column) and not is_prose(column)


def _acts_as_id(column: pl.Series, frame: pl.DataFrame, target: pl.Series) -> bool:
    """Its values have few rows each, which are alike in the target and in some measurement too.

    A model would know such rows again by that measurement, and be scored on its memory.
    """
    count, values = column.n_unique(), column.drop_nulls().to_numpy()
    if not 2 <= len(column) / count <= _MOST_ROWS_OF_AN_ID:
        return False
    if column.dtype != pl.String and np.ptp(values) > 2 * count and not ID_WORDS.intersection(words_of(column.name)):
        return False  # Numbers with such gaps may be a measurement, which is not to be lost.
    # Ties are broken at random, so that the order of the rows decides nothing.
    order = column.rank("random", seed=0).arg_sort(nulls_last=True)[: min(len(values), 20_000)]
    order = order.filter(frame[order].hash_rows().is_first_distinct())
    same = (column.gather(order).rank("dense").diff() == 0).to_numpy()[1:].astype(bool)

    if min(same.sum(), (~same).sum()) < 9:
        return False

    def unlikeness(values: pl.Series) -> tuple[float, float]:
        """Of rows that have the same value, and of those that have the next: 0 if they are equal, 1 if unrelated."""
        ranks = values.gather(order).rank().fill_null(0).to_numpy()
        steps = np.square(np.diff(ranks)) / (2 * ranks.var()) if ranks.var() else np.ones(len(same))
        return steps[same].mean(), steps[~same].mean()

    measures = (each for each in frame if each.dtype.is_numeric() and each.n_unique() >= 10)
    # What follows the column smoothly, as a year of birth follows the age, shows it to be a measurement itself.
    return unlikeness(target)[0] < 0.5 and any(own < 0.1 and other > 0.7 for own, other in map(unlikeness, measures))


def _as_names(ids: pl.Series) -> pl.Series:
    return (ids.cast(pl.Int64, strict=False) if ids.dtype.is_float() else ids).cast(pl.String)


def _weights(table: Table, columns: Sequence[str], known: pl.Series) -> Floats:
    if len(columns) > 1:
        raise InputError(f"{subject('weight')} names {len(columns)} columns. Name one.")
    weights = table.numbers(columns[0]).to_numpy()
    if (wrong := ~(weights >= 0) & known.to_numpy()).any():
        position = int(wrong.argmax())
        held = "a blank" if np.isnan(weights[position]) else f"{weights[position]:g}"
        raise InputError(f"The weight {columns[0]!r} is {held} in {table.place(position)}. Give 0 or more.")
    if not (weights > 0).any():
        raise InputError(f"The weight {columns[0]!r} is zero on every row. Give some rows a weight above zero.")
    return weights


def read_costs(costs: Any, classes: pl.Series) -> Floats | None:
    """The cost of missing each class, from a dict or from texts such as "Yes=10"."""
    if costs is None:
        return None
    if not len(classes):
        raise InputError(f"{subject('costs')} is for classes, and the target is a number. Leave it out.")
    pairs = costs.items() if isinstance(costs, Mapping) else [text.rpartition("=")[::2] for text in as_names(costs)]
    places = {str(label).lower(): place for place, label in enumerate(classes)}
    places |= {name: place for place, label in enumerate(classes) for name in (str(label), label)}
    found = np.ones(len(classes))
    for label, cost in pairs:
        number = pl.Series([str(cost)]).cast(pl.Float64, strict=False)[0]
        if label not in places or not 0 < (number or 0) < np.inf:
            raise InputError(
                f"{subject('costs')} gives {cost!r} for the class {label!r}. Give a number above 0 for any of "
                f"{listing(classes.to_list())}; on the command line, as {classes[-1]}=10."
            )
        found[places[label]] = number
    return found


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


def _check_target(values: pl.Series, least_rows: int) -> None:
    if values.n_unique() == 1 < len(values):
        raise InputError(
            f"The target {values.name!r} is constant: its one class or value is {values[0]!r}. Choose a column that "
            "varies."
        )
    if len(values) < least_rows:
        raise InputError(
            f"Too few rows: {len(values)} have a value of {values.name!r}, and fitting and checking a model takes at "
            f"least {LEAST_ROWS}. Add rows. With {option('models', 'linear')}, three will do, and none is held out."
        )


def _find_classes(values: pl.Series, task: str | None, notes: list[Note]) -> pl.Series:
    classes = values.unique().sort()
    if task is None:
        task = "classification" if _names_classes(values, classes) else "regression"
        notes.append(told.task_inferred(values.name, task, len(classes)))
    if task == "regression":
        return classes.clear()
    if len(classes) > np.clip(len(values) / 2, 2, _MOST_CLASSES):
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
    if not values.dtype.is_numeric() or (len(classes) == 2 and len(values) >= LEAST_ROWS):
        return True
    if len(classes) > 10 or (classes % 1 != 0).any() or classes[-1] - classes[0] >= len(classes):
        return False
    return bool(values.unique_counts().to_numpy().min() >= max(5, 0.1 * len(values) / len(classes)))
