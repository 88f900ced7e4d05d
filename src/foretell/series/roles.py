"""Which columns hold the time, the target and the names of the series."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from foretell.errors import InputError
from foretell.series.dated_headers import dated_headers
from foretell.series.periods import are_years, periods_among
from foretell.series.series_columns import (
    holds_numbers,
    infer_row_names,
    infer_series_columns,
    is_identifier,
)
from foretell.series.time_columns import infer_time, read_times, words_of
from foretell.table.reading import Table, require_columns
from foretell.words import listing

Names: TypeAlias = str | Sequence[str] | None
EVERY_COLUMN = "*"
_DATE_PARTS = ("year", "quarter", "month", "week", "day", "weekday", "dayofweek", "day_of_week", "dow")


@dataclass(frozen=True)
class Roles:
    time: tuple[str, ...]  # none when the dates are the columns
    targets: tuple[str, ...]  # none when the dates, or the periods of a year, are the columns
    by: tuple[str, ...]
    time_name: str  # in results
    target_name: str
    target_key: str | None = None  # the column of results that tells several targets apart

    @property
    def periods_across(self) -> bool:
        """A row per year, and a column for each of its months or quarters."""
        return bool(self.time) and not self.targets

    @property
    def wide(self) -> bool:
        return len(self.targets) != 1


def as_names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return tuple(dict.fromkeys(map(str, listed)))


def infer_roles(
    table: Table,
    time: Names,
    target: Names,
    by: Names,
    notes: list[str],
    *,
    drivers: Sequence[str] = (),
    freq: str | None = None,
    aggregate: str | None = None,
) -> Roles:
    """Settle what was left out, and say so in `notes`. `drivers` are columns that are known not to be the target."""
    frame = table.frame
    times, targets, keys = as_names(time), as_names(target), as_names(by)
    if targets == (EVERY_COLUMN,) and EVERY_COLUMN not in frame.columns:
        targets = ()
    require_columns(frame, keys, "by")
    _require_distinct(time=times, target=targets, by=keys)
    free = [name for name in frame.columns if name not in (*times, *targets, *keys)]
    if not any(name in frame.columns for name in times + targets) and _has_dates_as_columns(table, free):
        return _roles_of_dated_columns(table, times, targets, None if by is None else keys, notes)
    require_columns(frame, times, "time")
    require_columns(frame, targets, "target")
    chosen = []
    if not times:
        times = infer_time(table, free) or _no_time(frame)
        chosen.append(f"{listing(times)} as the time")
    periods = periods_among(free) if target is None else ()
    in_order = periods == tuple(name for name in free if name in periods)  # July to June would be a fiscal year
    periods = periods if periods and in_order and are_years(read_times(table, times)) else ()
    free = [name for name in free if name not in (*times, *periods)]
    numbers = [
        name for name in free if frame[name].dtype.is_numeric() and name not in drivers and not is_identifier(name)
    ]
    if by is None and (freq is not None or aggregate is None):
        candidates = [name for name in free if targets or [name] != numbers]
        keys = tuple(infer_series_columns(table, read_times(table, times), candidates, aggregate is not None))
        chosen += [f"{listing(keys)} as what tells the series apart"] if keys else []
    if periods:
        chosen.append(f"the columns from {periods[0]!r} to {periods[-1]!r} as the periods of each year")
        notes.append(f"Took {'; '.join(chosen)}.")
        return Roles(times, (), keys, _unused("time", keys), _unused("value", keys))
    if not targets:
        others = [name for name in free if name not in keys]
        others = [name for name in others if name not in drivers] or others
        targets = _infer_targets(table, others, times, every=target is not None)
        chosen.append(f"{listing(targets, 4)} as the target{'s' * (len(targets) > 1)}")
    if chosen:
        notes.append(f"Took {'; '.join(chosen)}.")
    # Over a column of dates, `Series ID` labels the row of headers.
    is_corner = time is None and len(targets) > 1 and is_identifier(times[0])
    time_name = times[0] if len(times) == 1 and not is_corner else _unused("time", keys + targets)
    if len(targets) == 1:
        return Roles(times, targets, keys, time_name, targets[0])
    taken = (*keys, time_name)
    return Roles(times, targets, keys, time_name, _unused("value", taken), _unused("series", taken))


def _require_distinct(**roles: tuple[str, ...]) -> None:
    seen: dict[str, str] = {}
    for option, names in roles.items():
        for name in names:
            if seen.setdefault(name, option) != option:
                raise InputError(f"Column {name!r} is given as both --{seen[name]} and --{option}. Give it only once.")


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _has_dates_as_columns(table: Table, columns: list[str]) -> bool:
    found = dated_headers(table, columns)
    if found is None or found[1].dtype.is_temporal():
        return found is not None
    # Columns called 1, 2, 3 beside a column of dates are series.
    return not infer_time(table, [name for name in columns if name not in found[0]])


def _roles_of_dated_columns(
    table: Table, times: tuple[str, ...], targets: tuple[str, ...], by: tuple[str, ...] | None, notes: list[str]
) -> Roles:
    """There is no column for `time` and `target` to name, so they name the result's."""
    dated = (dated_headers(table, table.frame.columns) or ((),))[0]
    notes.append(
        f"Took the {len(dated):,} columns from {dated[0]!r} to {dated[-1]!r} as times, and each row as a series."
    )
    if by is None:
        by = tuple(infer_row_names(table.frame, [name for name in table.frame.columns if name not in set(dated)]))
        notes += [f"Took {listing(by)} as what tells the series apart."] if by else []
    numbered = "series" if not by and table.frame.height > 1 else None
    return Roles((), (), by, times[0] if times else _unused("time", by), (*targets, _unused("value", by))[0], numbered)


def _no_time(frame: pl.DataFrame) -> tuple[str, ...]:
    raise InputError(
        f"No column holds dates or times. The columns are {listing(frame.columns)}. "
        "Name a column of dates, years or step numbers with --time (a pandas index of numbers needs a name)."
    )


def _infer_targets(table: Table, columns: list[str], times: tuple[str, ...], every: bool) -> tuple[str, ...]:
    frame = table.frame
    candidates = [name for name in columns if holds_numbers(table, name)]
    candidates = [name for name in candidates if frame[name].null_count() < frame.height]
    if not candidates and len(columns) == 1:
        table.numbers(columns[0])  # says what is wrong with it
        return (columns[0],)
    if not candidates:
        raise InputError(
            f"No column holds numbers to forecast. The columns are {listing(frame.columns)}. Name one with --target."
        )
    if len(candidates) > 1:
        candidates = [name for name in candidates if not _is_row_number(frame[name])] or candidates
    parts = [name for name in candidates if words_of(name) not in (["total"], ["grand", "total"], ["sum"])]
    if len(candidates) == 1 or every or _are_one_family(parts):
        return tuple(parts if len(parts) > 1 else candidates)
    for chosen in (
        [name for name in candidates if name.lower() in ("y", "target", "value")],
        [name for name in candidates if not is_identifier(name) and name.lower() not in _DATE_PARTS],
        _empty_at_the_end(frame, read_times(table, times), candidates),
    ):
        if len(chosen) == 1:
            return (chosen[0],)
    raise InputError(
        f"Several columns could be the target: {listing(candidates, 20)}. "
        f"Name one or more with --target, or forecast them all with --target '{EVERY_COLUMN}'."
    )


def _is_row_number(column: pl.Series) -> bool:
    unnamed = set(words_of(column.name)) <= {"unnamed", "column", "index", "no", "row", "id", "instant", "record", "n"}
    return unnamed and column.dtype.is_integer() and column.n_unique() == len(column)


def _are_one_family(names: list[str]) -> bool:
    """shop_1, shop_2 and shop_3 are one measure in several places."""
    words = [words_of(name) or [""] for name in names]
    return len(names) >= 3 and len({each[0] for each in words}) == 1 and words[0][0] not in ("column", "x", "v")


def _empty_at_the_end(frame: pl.DataFrame, times: pl.Series, columns: list[str]) -> list[str]:
    """The column that is left blank in the last rows, while the others go on, is the one to forecast."""
    final = frame.select(columns).filter(times.is_in(times.unique().drop_nulls().top_k(2).implode()))
    return [name for name in columns if final[name].null_count() == final.height]
