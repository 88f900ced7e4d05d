"""Facts about series, and the series with no history yet. Each of those stands as one unknown step, the present."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.arrays import Flags
from foretell.errors import InputError, option
from foretell.series.cleaning.grid import StepGrid
from foretell.series.dataset import Dataset
from foretell.series.drivers import future_rows
from foretell.series.drivers.known_ahead import known_drivers, rows_ahead, with_future_notes
from foretell.series.keys import conform, find_series, name_series, tidy_keys
from foretell.table.names import plain_spelling
from foretell.table.reading import Table
from foretell.words import listing


def present_step(observed: StepGrid, horizon: int) -> int:
    """The end that most of the series which go on have reached."""
    last = observed.last[observed.valued()]
    ends, counts = np.unique(last[last >= last.max() - horizon], return_counts=True)
    return int(ends[::-1][counts[::-1].argmax()])


def waiting(observed: StepGrid, new: Flags, end: int | None) -> StepGrid:
    """With the `new` series as one unknown step at `end`, or without it as none."""
    first, last = (0, -1) if end is None else (end, end)
    return observed.between(np.where(new, first, observed.first), np.where(new, last, observed.last))


def with_keys(dataset: Dataset, given: pl.DataFrame) -> Dataset:
    """Make room for the series that are new. The panels are stale until the dataset is reassembled."""
    new = given.filter(find_series(dataset.keys, given) < 0)
    if new.is_empty():
        return dataset
    keys = pl.concat([dataset.keys, _conformed(new, dataset.keys).unique()]).sort(pl.all())
    numbers = find_series(keys, dataset.keys)
    return replace(
        dataset,
        keys=keys,
        observed=dataset.observed.renumbered(numbers, keys.height),
        known=dataset.known and dataset.known.renumbered(numbers, keys.height),
        open_rows=None if dataset.open_rows is None else dataset.open_rows.among(keys),
    )


def _conformed(new: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    found = conform(new, keys)
    if found.null_count().row(0) != tidy_keys(new.select(keys.columns)).null_count().row(0):
        raise InputError(f"The new rows name a series {new.row(0)}, unlike the history's {keys.row(0)}. Correct it.")
    return found


def with_arrivals(dataset: Dataset, future: Table | None, attributes: Table | None) -> Dataset:
    """With the attributes, and with each series that they or the future name in full and the history lacks."""
    if future is None and attributes is None:
        return dataset
    schema, keys, notes = dataset.schema, dataset.keys, list(dataset.notes)
    end, named = present_step(dataset.observed, dataset.horizon), [keys.clear()]
    if attributes is not None:
        facts = _read_attributes(attributes, keys, schema.attributes)
        schema, notes = replace(schema, attributes=facts), [*notes, *attributes.notes]
        if set(keys.columns) <= set(attributes.frame.columns):
            named.append(_keys_of(attributes, keys))
    if future is not None and keys.width and set(keys.columns) <= set(future.frame.columns):
        planned = _keys_of(future, keys).unique().sort(pl.all())
        if len(planned := planned.filter(find_series(keys, planned) < 0)):
            named.append(planned.filter(future_rows(future, schema.roles, schema.timeline, planned).span()[1] > end))
        notes = [note for note in notes if note.code != "series_only_in_future"]
    grown = with_keys(dataset, pl.concat(named)) if keys.width else dataset
    if grown is dataset and attributes is None:
        return dataset
    observed, known = waiting(grown.observed, grown.observed.lengths == 0, end), grown.known
    if known is not None and future is not None and grown is not dataset:
        ahead = rows_ahead(schema, grown.keys, None, future)
        known = known_drivers(schema, observed, None, future, ahead, future, []).overlaid(known)
    return with_future_notes(grown.reassembled(schema=schema, observed=observed, known=known, notes=notes))


def _keys_of(table: Table, keys: pl.DataFrame) -> pl.DataFrame:
    """The keys of the rows that name any, in the history's types and spellings."""
    found = _conformed(_named_rows(table, keys).select(keys.columns), keys)
    for name in (name for name, dtype in keys.schema.items() if dtype == pl.String):
        own, plain = keys[name].unique().sort(), plain_spelling(pl.col(name))
        usual = dict(zip(own.to_frame().select(plain).to_series(), own, strict=True))
        respelled = plain.replace_strict(usual, default=pl.col(name))
        found = found.with_columns(pl.when(pl.col(name).is_in(own.to_list())).then(name).otherwise(respelled))
    return found


def _named_rows(table: Table, keys: pl.DataFrame) -> pl.DataFrame:
    return table.frame.filter(pl.any_horizontal(pl.col(name).is_not_null() for name in keys.columns))


def _read_attributes(table: Table, keys: pl.DataFrame, earlier: pl.DataFrame | None) -> pl.DataFrame:
    """The `by` columns that the table has, then its facts as numbers or text. Its rows replace `earlier` ones."""
    shared = [name for name in keys.columns if name in table.frame.columns]
    if not shared:
        raise InputError(
            f"The table in {option('attributes')} has the columns {listing(table.frame.columns)}, and none of them "
            f"tells the series apart. Give it those of {option('by')}."
        )
    if earlier is not None and (before := [name for name in keys.columns if name in earlier.columns]) != shared:
        raise InputError(f"The earlier {option('attributes')} went by {listing(before)}. Give these the same columns.")
    keys, rows = keys.select(shared), _named_rows(table, keys.select(shared))
    facts = [
        column.cast(pl.Float64).fill_nan(None) if column.dtype.is_numeric() else column.cast(pl.String)
        for column in rows.drop(shared)
        if not column.dtype.is_nested()
    ]
    found = _keys_of(table, keys).hstack(facts).unique().sort(shared)
    if (twice := found.select(shared).is_duplicated().arg_true()).len():
        raise InputError(
            f"The table in {option('attributes')} has rows that differ for "
            f"{name_series(found.select(shared), twice[0])}. Give each series one row."
        )
    if earlier is None:
        return found
    return pl.concat([earlier, found], how="diagonal_relaxed").unique(shared, keep="last").sort(shared)
