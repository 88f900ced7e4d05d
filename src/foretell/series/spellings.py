"""One series whose name is typed in two ways."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.series.keys import number_series, some
from foretell.series.rows import Rows
from foretell.table.labels import plain_spelling
from foretell.words import quoted


def with_one_spelling(rows: Rows, notes: list[str], known: pl.DataFrame | None = None) -> Rows:
    """`AIRPORT` joins `Airport`, unless two such names have a row at one time. `known` keys keep their spelling."""
    for name in [name for name, dtype in rows.keys.schema.items() if dtype == pl.String]:
        usual = _usual_spellings(rows, name, [] if known is None else known[name].cast(pl.String).unique().to_list())
        if not usual:
            continue
        keys, numbers = number_series(rows.keys.with_columns(pl.col(name).replace(usual)), rows.series_count)
        joined = replace(rows, keys=keys, series=numbers[rows.series])
        if _count_points(joined) == _count_points(rows):
            pairs = some((f"{quoted(label)} as {quoted(usual[label])}" for label in sorted(usual)[:3]), len(usual))
            notes.append(f"In {name!r}, took {pairs}: they differ only in spelling, and never share a time.")
            rows = joined
    return rows


def _usual_spellings(rows: Rows, name: str, known: list[str]) -> dict[str, str]:
    """For each label that has one, its known or else its commonest form."""
    label = pl.col("label")
    labels = pl.concat([rows.keys[name], pl.Series(known, dtype=pl.String)]).unique().to_frame("label")
    labels = labels.filter(plain_spelling(label).is_duplicated())
    if labels.is_empty():
        return {}
    sizes = pl.DataFrame({"label": rows.keys[name], "rows": np.bincount(rows.series, minlength=rows.series_count)})
    return dict(
        labels.join(sizes.group_by("label").sum(), on="label", how="left")
        .with_columns(known=label.is_in(known))
        .sort("known", "rows", "label", descending=True)
        .with_columns(usual=label.first().over(plain_spelling(label)))
        .filter(~pl.col("known"), label != pl.col("usual"))
        .select("label", "usual")
        .rows()
    )


def _count_points(rows: Rows) -> int:
    return pl.DataFrame({"series": rows.series, "time": rows.times}).n_unique()
