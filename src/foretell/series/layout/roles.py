"""Which columns hold the time, the target and the names of the series."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np
import polars as pl

from foretell.errors import InputError, option
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series.calendar.spacing import parse_frequency
from foretell.series.layout.time_columns import (
    SOURCE_WORDS,
    are_years,
    dated_headers,
    infer_time,
    is_identifier,
    periods_among,
    read_times,
    time_parts,
)
from foretell.table.names import free_name, words_of
from foretell.table.reading import Table, require_columns
from foretell.words import listing

Names: TypeAlias = str | Sequence[str] | None
EVERY_COLUMN = "*"
_DATE_PARTS = ("year", "quarter", "month", "week", "day", "weekday", "dayofweek", "day_of_week", "dow")
_MEASURE_WORDS = {"price", "sales", "count", "amount", "quantity", "qty", "revenue", "cost", "value", "units", "total"}
_TARGET_NAMES = ("y", "target", "value")
_SERIES_NAMES = ("unique_id", "series", "series_id", "item_id")
_TIME = "foretell:time"


@dataclass(frozen=True)
class Roles:
    time: tuple[str, ...]  # none when the dates are the columns
    targets: tuple[str, ...]  # none when the dates, or the periods of a year, are the columns
    by: tuple[str, ...]
    time_name: str  # in results
    target_name: str
    target_key: str | None = None  # the column of results that tells several targets apart
    time_parts: tuple[str, ...] = ()  # what each is, if the time has several columns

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
    notes: list[Note],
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
    chosen: dict[str, tuple[str, ...]] = {}
    if not times:
        times = chosen["time"] = infer_time(table, free)
    if not times:
        raise InputError(
            f"No column holds dates or times. The columns are {listing(frame.columns)}. "
            f"Name a column of dates, years or step numbers with {option('time')} "
            "(a pandas index of numbers needs a name)."
            + "".join(f" {note}" for note in table.notes if note.code == "table_chosen")
        )
    periods = periods_among(free) if target is None else ()
    in_order = periods == tuple(name for name in free if name in periods)  # July to June would be a fiscal year
    periods = periods if periods and in_order and are_years(read_times(table, times)) else ()
    free = [name for name in free if name not in (*times, *periods)]
    numbers = [
        name for name in free if frame[name].dtype.is_numeric() and name not in drivers and not is_identifier(name)
    ]
    if by is None:
        candidates = [name for name in free if targets or [name] != numbers]
        keys = tuple(infer_series_columns(table, read_times(table, times), candidates, aggregate is not None, freq))
        chosen |= {"by": keys} if keys else {}
    if periods:
        notes.append(told.roles_inferred(**chosen, periods=periods))
        return Roles(times, (), keys, free_name("time", keys), free_name("value", keys))
    if not targets:
        others = [name for name in free if name not in keys]
        others = [name for name in others if name not in drivers] or others
        targets = _infer_targets(table, others, times, every=target is not None)
        chosen["targets"] = targets
    if chosen:
        notes.append(told.roles_inferred(**chosen))
    # Over a column of dates, `Series ID` labels the row of headers.
    is_corner = time is None and len(targets) > 1 and is_identifier(times[0])
    time_name = times[0] if len(times) == 1 and not is_corner else free_name("time", keys + targets)
    parts = time_parts(table, times)
    if len(targets) == 1:
        return Roles(times, targets, keys, time_name, targets[0], None, parts)
    taken = (*keys, time_name)
    return Roles(times, targets, keys, time_name, free_name("value", taken), free_name("series", taken), parts)


def with_steps(table: Table, first: int = 0) -> Table:
    """A lone column of numbers, beside a column that counts its rows. An empty row of a file is a step too."""
    frame = table.frame
    if frame.width > 1 or frame.columns == ["step"] or not holds_numbers(table, frame.columns[0]):
        return table
    steps = table.rows - table.rows[0] if len(table.rows) == frame.height else pl.int_range(frame.height, eager=True)
    return replace(table, frame=frame.with_columns((steps.cast(pl.Int64) + first).alias("step")))


def _require_distinct(**roles: tuple[str, ...]) -> None:
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise InputError(
                    f"Column {name!r} is given as both {option(seen[name])} and {option(role)}. Give it only once."
                )


def _has_dates_as_columns(table: Table, columns: list[str]) -> bool:
    found = dated_headers(table, columns)
    if found is None or found[1].dtype.is_temporal():
        return found is not None
    # Columns called 1, 2, 3 beside a column of dates are series.
    return not infer_time(table, [name for name in columns if name not in found[0]])


def _roles_of_dated_columns(
    table: Table, times: tuple[str, ...], targets: tuple[str, ...], by: tuple[str, ...] | None, notes: list[Note]
) -> Roles:
    """There is no column for `time` and `target` to name, so they name the result's."""
    dated = (dated_headers(table, table.frame.columns) or ((),))[0]
    notes.append(told.dates_as_columns(len(dated), dated[0], dated[-1]))
    if by is None:
        by = tuple(infer_row_names(table.frame, [name for name in table.frame.columns if name not in set(dated)]))
        notes += [told.roles_inferred(by=by)] if by else []
    numbered = "series" if not by and table.frame.height > 1 else None
    return Roles(
        (), (), by, times[0] if times else free_name("time", by), (*targets, free_name("value", by))[0], numbered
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
            f"No column holds numbers to forecast. The columns are {listing(frame.columns)}. "
            f"Name one with {option('target')}."
        )
    if len(candidates) > 1:
        dates = read_times(table, times)
        measures = [
            name for name in candidates if not _is_row_number(frame, name) and not _labels_rows(frame[name], dates)
        ]
        candidates = measures or candidates
    parts = [name for name in candidates if words_of(name) not in (["total"], ["grand", "total"], ["sum"])]
    if len(candidates) == 1 or every or _are_one_family(parts):
        return tuple(parts if len(parts) > 1 else candidates)
    for chosen in (
        [name for name in candidates if words_of(name) in (["actual"], ["actuals"])],
        [name for name in candidates if name.lower() in _TARGET_NAMES],
        [name for name in candidates if not is_identifier(name) and name.lower() not in _DATE_PARTS],
        _empty_at_the_end(frame, read_times(table, times), candidates),
    ):
        if len(chosen) == 1:
            return (chosen[0],)
    raise InputError(
        f"Several columns could be the target: {listing(candidates, 20)}. "
        f"Name one or more with {option('target')}, or forecast them all with {option('target', EVERY_COLUMN)}."
    )


def _is_row_number(frame: pl.DataFrame, name: str) -> bool:
    """Distinct whole numbers that are named as an index, or that come first and count the rows without a break."""
    column, words = frame[name], set(words_of(name))
    if not column.dtype.is_integer() or column.n_unique() < len(column):
        return False
    if words <= {"unnamed", "column", "index", "no", "row", "id", "record", "n"}:
        return True
    return name == frame.columns[0] and not _is_measure(name) and (column.sort().diff() == 1).all()


def _labels_rows(column: pl.Series, times: pl.Series) -> bool:
    """The year or the month of each time, or a station's number on every row."""
    if not column.dtype.is_integer() or column.has_nulls() or _is_measure(column.name) or len(column) < 8:
        return False
    if column[0] == column[-1] != 0 and column.min() == column.max():
        return True
    spread = len(column) // 1000 + 1
    numbers, times = column.gather_every(spread), times.gather_every(spread)
    return times.dtype.is_temporal() and any((numbers == part).all() for part in (times.dt.year(), times.dt.month()))


def _is_measure(name: str) -> bool:
    return not set(words_of(name)).isdisjoint([*_MEASURE_WORDS, *_TARGET_NAMES])


def _are_one_family(names: list[str]) -> bool:
    """shop_1, shop_2 and shop_3 are one measure in several places."""
    words = [words_of(name) or [""] for name in names]
    return len(names) >= 3 and len({each[0] for each in words}) == 1 and words[0][0] not in ("column", "x", "v")


def _empty_at_the_end(frame: pl.DataFrame, times: pl.Series, columns: list[str]) -> list[str]:
    """The column that is left blank in the last rows, while the others go on, is the one to forecast."""
    final = frame.select(columns).filter(times.is_in(times.unique().drop_nulls().top_k(2).implode()))
    return [name for name in columns if final[name].null_count() == final.height]


def holds_numbers(table: Table, name: str) -> bool:
    """Also true of numbers that reading left as text, for a stray word or an ambiguous decimal mark."""
    return table.frame[name].dtype.is_numeric() or (not is_identifier(name) and table.resembles(name) == "number")


def infer_series_columns(
    table: Table, times: pl.Series, columns: Sequence[str], combined: bool = False, freq: str | None = None
) -> list[str]:
    """The fewest columns that leave one row per series and time, and any that group those series, such as a region.

    Rows that are to be `combined` may share a time. If many do, or none, they are order lines.
    """
    frame = table.frame
    texts = [name for name in columns if frame[name].dtype in (pl.String, pl.Boolean)]
    labels = [name for name in texts if not holds_numbers(table, name)]
    whole = [name for name in columns if _may_number_series(frame[name])]
    stated = [name for name in labels + whole if name in _SERIES_NAMES]
    if len(stated) == 1 and labels in ([], stated):
        return stated
    if not labels and not whole:
        return []
    rows = frame.select(*labels, *whole).with_columns(times.alias(_TIME))
    sample = _sample(rows)
    # An order number makes every row unique without making any series.
    varied = [name for name in columns if name in sample.columns and 1 < sample[name].n_unique() <= 0.8 * sample.height]
    if sample[_TIME].n_unique() == sample.height:  # series that follow one another, or report on different days
        return (
            _sources(rows, freq)
            if combined
            else [name for name in varied if name in labels and is_identifier(name)][:1]
        )
    trial = _KeySearch(sample.with_columns(pl.col(_TIME).rank("dense")))
    named = [name for name in varied if name in labels or is_identifier(name)]
    unnamed = [name for name in varied if name not in named and trial.density((name,)) >= 0.8]
    chosen = trial.fewest(named + unnamed)
    if trial.rows(chosen) < 0.95 * sample.height:
        chosen = tuple(name for name in chosen if name in named)
    if combined and trial.rows(chosen) < 0.8 * sample.height:
        chosen = () if freq else tuple(name for name in chosen if is_identifier(name))
    # Series of one row each, as customers by products would make, look dense.
    if combined and (not chosen or trial.density(chosen) < 0.5 or 2 * sample.n_unique(chosen) > trial.rows(chosen)):
        return _sources(rows, freq)
    parents = [name for name in labels if name in varied and name not in chosen and _groups(frame, name, chosen)]
    return [name for name in columns if name in chosen or name in parents]


def _sources(lines: pl.DataFrame, freq: str | None) -> list[str]:
    """The columns that say where order lines come from, such as a shop, as far as most steps then still have a line."""
    names = [name for name in lines.columns if is_identifier(name) and SOURCE_WORDS.intersection(words_of(name))]
    lines = lines.select(_TIME, *names).drop_nulls(_TIME)
    if names and freq and lines[_TIME].dtype.is_temporal():
        calendar = parse_frequency(freq, timed=lines[_TIME].dtype != pl.Date)
        lines = lines.with_columns(pl.Series(_TIME, calendar.positions(lines[_TIME]))).unique()
    chosen: list[str] = []
    for name in sorted(names, key=lines.n_unique):
        count = lines.n_unique([*chosen, name])
        if lines.n_unique(name) > 1 and 2 * lines.n_unique([_TIME, *chosen, name]) > count * lines.n_unique(_TIME):
            chosen.append(name)
    return [name for name in names if name in chosen]


def _may_number_series(column: pl.Series) -> bool:
    if column.dtype.is_integer():
        return not _MEASURE_WORDS.intersection(words_of(column.name))
    return column.dtype.is_float() and is_identifier(column.name) and (column % 1 == 0).all()


def infer_row_names(frame: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that name the rows of a table with dates as columns."""
    labels = [name for name in columns if frame[name].dtype == pl.String]
    whole = [name for name in columns if frame[name].dtype.is_integer()]
    chosen = _KeySearch(frame.select(*labels, *whole).with_columns(pl.lit(1).alias(_TIME))).fewest(labels + whole)
    return list(chosen) or labels[:1]


def _sample(frame: pl.DataFrame) -> pl.DataFrame:
    """All the rows at a few times, which is enough to see what shares a time."""
    if frame.height <= 200_000:
        return frame
    rows = (frame.height * (np.arange(1, 9) * 0.6180339887 % 1)).astype(np.int64)  # spread out, but in no rhythm
    return frame.filter(frame[_TIME].is_in(frame[_TIME].gather(rows).implode()))


def _groups(frame: pl.DataFrame, name: str, chosen: tuple[str, ...]) -> bool:
    """Whether a column gathers the values of a chosen one, as a state does its towns."""
    if frame.height > 1_000_000:
        return False
    size = frame[name].n_unique()
    return any(size < frame[key].n_unique() == frame.select(key, name).n_unique() for key in chosen)


class _KeySearch:
    """Scores sets of columns as the key of a series. Times are ranks."""

    def __init__(self, sample: pl.DataFrame) -> None:
        self.sample = sample
        self.rows = cache(self._rows)

    def _rows(self, key: tuple[str, ...]) -> int:
        return self.sample.select(_TIME, *key).n_unique()

    def density(self, key: tuple[str, ...]) -> float:
        """The share of times, from each series' first to its last, at which it has a row."""
        if not key:
            return 1.0
        spans = self.sample.group_by(key).agg(pl.col(_TIME).max() - pl.col(_TIME).min() + 1)[_TIME].cast(pl.Int64)
        return self.rows(key) / float(spans.sum())

    def fewest(self, candidates: list[str]) -> tuple[str, ...]:
        chosen = tuple(candidates)
        # Columns that come and go over time, like the weather, are the first to be tried without.
        latest_first = reversed(candidates)
        for name in sorted(latest_first, key=lambda name: self.density((name,)) >= 0.95):
            rest = tuple(other for other in chosen if other != name)
            lost = self.rows(chosen) - self.rows(rest)
            by_chance = lost <= max(2, 0.02 * self.sample.height)
            if not lost or (by_chance and self.density(rest) > 1.2 * self.density(chosen)):
                chosen = rest
        return chosen
