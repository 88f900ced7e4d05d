"""Entries that are not what they seem: codes for "no reading", lone spikes, and one name typed in two ways."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.keys import number_series, series_names
from foretell.series.layout.rows import LongRows
from foretell.table.names import plain_spelling

_NINES = (999.9, 9999.0, 9999.9, 9999.99, 99999.0, 999999.0, 9999999.0, 32767.0)
SENSOR_CODES = (*_NINES, *(-code for code in _NINES), -99.9, -99.99, -999.0, -999.25, -999.99, -32768.0)
_FIRST_VALUES = 7  # of a series; they judge a code that comes among them


def without_codes(rows: LongRows, names: list[str], notes: list[Note], known: Floats | None = None) -> LongRows:
    """Blank codes such as -9999 where they lie far outside the earlier values of their series.

    `known` is [columns, 2, series]: the least and greatest values that the series had before these rows.
    """
    columns = []
    for index, (column, name) in enumerate(zip(rows.columns, names, strict=True)):
        odd = find_codes(column, rows, None if known is None else known[index])
        if odd.size:
            example = odd[rows.times.gather(odd).arg_min() or 0]
            time, series = clock.show(rows.times[int(example)]), series_names(rows.keys, rows.series[example])
            notes.append(told.sensor_codes_blanked(odd.size, np.unique(column[odd]).tolist(), name, time, series))
            column = column.copy()
            column[odd] = np.nan
        columns.append(column)
    return replace(rows, columns=columns)


def find_codes(column: Floats, rows: LongRows, known: Floats | None) -> Integers:
    values = pl.Series(column)
    # Only the few codes within the column's range have to be looked for.
    low, high = np.fmin.reduce(column, initial=0), np.fmax.reduce(column, initial=0)
    possible = [code for code in SENSOR_CODES if low <= code <= high]
    found = values.is_in(possible).arg_true().to_numpy() if possible else np.zeros(0, dtype=np.int64)
    if not found.size:
        return found
    codes = column[found]
    least, most = _ranges_so_far(column, rows, found)
    if known is not None:
        least, most = np.fmin(least, known[0, rows.series[found]]), np.fmax(most, known[1, rows.series[found]])
    below = (codes < 0) & (least > codes / 4) & ((least >= 0) & (codes <= -999) | (least - codes > most - least))
    above = (codes > 0) & (most < codes / 8)
    return found[below | above | ((codes <= -999) & np.isnan(least))]


def _ranges_so_far(column: Floats, rows: LongRows, found: Integers) -> tuple[Floats, Floats]:
    """[found] each; the least and greatest other values up to each code. Later ones would leak into a backtest."""
    others = np.isin(rows.series, rows.series[found]) & ~np.isnan(column)
    others[found] = False
    table = pl.DataFrame({"series": rows.series, "time": rows.times.to_physical(), "value": column})
    value, place = pl.col("value"), pl.int_range(pl.len())
    ranges = (
        table.filter(others)
        .sort(pl.all())
        .select(
            "series",
            time=pl.when(place > 0).then("time").otherwise(table["time"].min()).over("series"),
            least=pl.min_horizontal(value.cum_min(), value.head(_FIRST_VALUES).min()).over("series"),
            most=pl.max_horizontal(value.cum_max(), value.head(_FIRST_VALUES).max()).over("series"),
        )
    )
    codes = table[found].with_row_index().sort("time")
    codes = codes.join_asof(ranges, on="time", by="series", check_sortedness=False).sort("index")
    return codes["least"].to_numpy(), codes["most"].to_numpy()


def with_one_spelling(rows: LongRows, notes: list[Note], known: pl.DataFrame | None = None) -> LongRows:
    """`AIRPORT` joins `Airport`, unless two such names have a row at one time. `known` keys keep their spelling."""
    for name in [name for name, dtype in rows.keys.schema.items() if dtype == pl.String]:
        usual = _usual_spellings(rows, name, [] if known is None else known[name].cast(pl.String).unique().to_list())
        if not usual:
            continue
        keys, numbers = number_series(rows.keys.with_columns(pl.col(name).replace(usual)), rows.series_count)
        joined = replace(rows, keys=keys, series=numbers[rows.series])
        if _count_points(joined) == _count_points(rows):
            notes.append(told.spellings_joined(name, len(usual), dict(sorted(usual.items())[:3])))
            rows = joined
    return rows


def _usual_spellings(rows: LongRows, name: str, known: list[str]) -> dict[str, str]:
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


def _count_points(rows: LongRows) -> int:
    return pl.DataFrame({"series": rows.series, "time": rows.times}).n_unique()
