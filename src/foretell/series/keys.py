"""Numbering series by the values that tell them apart."""

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.table.repeats import find_repeats

_NUMBER, _ROW = "foretell:number", "foretell:row"  # unlike any column of `by`


def tidy_keys(columns: pl.DataFrame) -> pl.DataFrame:
    """Categories as text, and no name as the empty name, so that keys sort and join alike from any source."""
    return columns.with_columns(
        columns[name].cast(pl.String).fill_null("")
        for name, dtype in columns.schema.items()
        if dtype in (pl.Categorical, pl.Enum, pl.Null) or (dtype == pl.String and columns[name].has_nulls())
    )


def number_series(columns: pl.DataFrame, rows: int) -> tuple[pl.DataFrame, Integers]:
    """The distinct keys in order, and each row's place among them."""
    if not columns.width:
        return pl.DataFrame(), np.zeros(rows, dtype=np.int32)
    repeats = find_repeats(columns)
    columns = tidy_keys(repeats.rows)
    keys = (columns.to_series().unique().to_frame() if columns.width == 1 else columns.unique()).sort(pl.all())
    return keys, repeats.spread(find_series(keys, columns))


def find_series(keys: pl.DataFrame, wanted: pl.DataFrame) -> Integers:
    """The row of `keys`, which are distinct, that matches each row of `wanted`; -1 where none does."""
    if wanted.height > 100_000 + 4 * keys.height and keys.dtypes == [pl.String]:  # twice as fast as a join
        places = pl.first().cast(pl.Enum(keys.to_series()), strict=False).to_physical().cast(pl.Int32).fill_null(-1)
        return (
            conform(wanted, keys).lazy().select(places).collect(engine="streaming").to_series().to_numpy(writable=True)
        )
    numbered = keys.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(_NUMBER))
    found = conform(wanted, keys).join(numbered, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")
    return found[_NUMBER].fill_null(-1).to_numpy(writable=True)


def matching_series(rows: pl.DataFrame, keys: pl.DataFrame) -> tuple[Integers, Integers]:
    """Every pair of a row and a series that it applies to. A key that it lacks or leaves blank matches all."""
    by = [name for name in keys.columns if name in rows.columns]
    series = pl.DataFrame([*keys, pl.Series(_NUMBER, np.arange(series_count(keys)))])
    numbered = pl.DataFrame([*rows.select(by), pl.Series(_ROW, np.arange(rows.height))])
    pairs = [np.zeros((0, 2), dtype=np.int64)]
    for _, alike in numbered.group_by(pl.col(name).is_null() for name in by) if by else [((), numbered)]:
        on = [name for name in by if alike[name].count()]
        named = alike.select(_ROW, *conform(alike, keys.select(on))) if on else alike.select(_ROW)
        joined = named.join(series, on=on) if on else named.join(series, how="cross")
        pairs.append(joined.select(_ROW, _NUMBER).to_numpy())
    found = np.concatenate(pairs)
    return found[:, 0], found[:, 1]


def conform(wanted: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """Shop 7 may be a number in one file and text in the next."""
    return tidy_keys(wanted.select(keys.columns)).cast(keys.schema, strict=False)


def series_count(keys: pl.DataFrame) -> int:
    return keys.height if keys.width else 1


def name_series(keys: pl.DataFrame, index: int) -> str:
    """Such as `shop='north', item=7`, or nothing when there is only the one series."""
    return ", ".join(f"{name}={keys[name][int(index)]!r}" for name in keys.columns)


def name_point(keys: pl.DataFrame, index: int, time: str) -> str:
    return f"{time} in the series {name_series(keys, index)}" if keys.width else time


def series_names(keys: pl.DataFrame, *indices: int) -> list[str]:
    """For a note. A lone series has no name."""
    return [name_series(keys, index) for index in indices] if keys.width else []
