"""Public holidays and users' own events, counted in the steps that hold them."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.errors import InputError, option, subject
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.calendar.seasons import early_values
from foretell.series.clock import DAY
from foretell.series.keys import matching_series, number_series
from foretell.series.layout.rows import extremes
from foretell.series.layout.time_columns import infer_time, read_times
from foretell.series.panel import Panel
from foretell.table.names import words_of
from foretell.table.reading import Table, read_table
from foretell.words import listing

NAME, DATE = "foretell:name", "foretell:date"  # unlike any column of `by`
OTHER_HOLIDAYS = "other holidays"  # the public ones that have no column of their own
_MOST_REGIONS, _TRIAL_YEAR = 0.6, range(2024, 2025)  # a day that this share of its regions keeps is the country's
MOST_DAYS = 366  # before, during or after one event


@dataclass(frozen=True, eq=False)
class Events:
    places: tuple[str, ...]  # such as "US" or "DE-BY"
    own: pl.DataFrame  # NAME, DATE (days since 1970), and perhaps columns of `by`, where null means every series
    names: tuple[str, ...] = ()  # a driver column each
    weeks_close: bool = False  # a weekly row is dated by its last day, not its first


def choose_events(holidays: Any, panel: Panel, horizon: int, regrouped: bool, notes: list[Note]) -> Events | None:
    """`holidays` is a place, a table of events, or a list of them."""
    calendar = panel.calendar
    if calendar.unit == "step" or calendar.written:
        times = "labels of periods" if calendar.written else "step numbers"
        raise InputError(f"Holidays need dates, and the times are {times}. Leave {option('holidays')} out.")
    given = list(holidays) if isinstance(holidays, list | tuple) else [holidays]
    places = tuple(item.strip() for item in given if _is_place(item))
    tables = [
        read_events(item if isinstance(item, Table) else read_table(item, text_columns=panel.keys.columns), panel.keys)
        for item in given
        if not _is_place(item)
    ]
    own = pl.concat([pl.DataFrame(schema={NAME: pl.String, DATE: pl.Int64}), *tables], how="diagonal_relaxed")
    events = Events(places, own)
    low, high = int(panel.first.min()), int(panel.last.max())
    # Weeks are dated by their first day when that is a Monday. Otherwise the data has to tell.
    if calendar.unit == "week" and calendar.offset % clock.WEEK and not regrouped:
        events = replace(events, weeks_close=_weeks_close(events, panel))
        notes.append(told.weeks_dated(by_last_day=events.weeks_close))
    names, positions = (_occurrences(events, calendar, low, high + horizon)[column] for column in (NAME, DATE))
    years = _years(calendar, low, high + horizon)
    for place in places:
        first, last = _public_holidays(place, years, calendar.duration <= DAY)[1]
        if first > years[1] or last < years[-2]:
            notes.append(told.holidays_lack_years(place, first, last))
    seen = set(names.filter(positions <= high))
    pooled = bool(places and seen) and calendar.duration <= DAY
    if unseen := sorted(set(names) - seen):
        public = [name for name in unseen if pooled and name not in set(own[NAME])]
        notes.append(told.events_without_history([name for name in unseen if name not in public], public))
    if not seen:
        notes.append(told.no_events_used())
        return None
    notes.append(told.events_used(places, len(seen)))
    return replace(
        events, names=(*sorted(seen - {OTHER_HOLIDAYS}), *[OTHER_HOLIDAYS] * (pooled or OTHER_HOLIDAYS in seen))
    )


def _is_place(item: Any) -> bool:
    named = isinstance(item, str) and re.fullmatch(r"\s*[^\W\d][\w -]*", item) is not None
    return named and not Path(item).is_file()


def _years(calendar: Calendar, low: int, high: int) -> range:
    """Those of the positions, and one more at each end."""
    first, last = clock.month_of(calendar.ticks_at(np.array([low, high])) // DAY) // 12 + 1970
    return range(max(int(first) - 1, 1), min(int(last) + 2, 9999))


@lru_cache(maxsize=16)
def _public_holidays(place: str, years: range, observed: bool) -> tuple[list[tuple[str, int]], tuple[int, int]]:
    """Each holiday's name and day, and the first and last year that the library knows in full."""
    import holidays

    country, _, region = place.replace("_", "-").partition("-")
    code = country.upper() if len(country) <= 3 else country.title().replace(" ", "")
    try:
        whole = holidays.country_holidays(code)
    except (NotImplementedError, TypeError) as error:
        raise InputError(
            f"{subject('holidays')} is {place!r}, which is neither a country nor a file. "
            "Give a code such as US or DE-BY, or a table of named events."
        ) from error
    regions = whole.subdivisions

    def kept(region: str | None, years: range) -> set[tuple[str, int]]:
        # The language is fixed, since the names would otherwise follow the computer's.
        found = holidays.country_holidays(code, subdiv=region, years=years, observed=observed, language="en_US")
        return {(_plain_name(name), (day - date(1970, 1, 1)).days) for day in found for name in found.get_list(day)}

    def widely_kept(years: range) -> set[tuple[str, int]]:
        votes = Counter(holiday for region in regions for holiday in kept(region, years))
        return {holiday for holiday, count in votes.items() if count >= _MOST_REGIONS * len(regions)}

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            days = kept(region.upper() if region.upper() in regions else region or None, years)
        except NotImplementedError as error:
            raise InputError(f"{code} has no region {region!r}. Its regions are: {listing(regions, 60)}.") from error
        # The library gives a country only the days that all of it keeps. One year shows whether that misses any.
        if not region and widely_kept(_TRIAL_YEAR) - kept(None, _TRIAL_YEAR):
            days |= widely_kept(years)
    stated = [re.search(r"from (\d{4}) to (\d{4})", str(warning.message)) for warning in caught]
    first, last = next((match.groups() for match in stated if match), (whole.start_year, whole.end_year))
    return sorted(days), (int(first), int(last))


def _plain_name(name: str) -> str:
    """Next year's "Eid al-Fitr (estimated)" is this year's "Eid al-Fitr"."""
    return re.sub(r"\s*\([^)]*(estimated|substituted)[^)]*\)", " (observed)" if "observed" in name else "", name)


def _occurrences(events: Events, calendar: Calendar, low: int, high: int) -> pl.DataFrame:
    """A row for each event and step, from `low` to `high`, that holds it. DATE is now the step's position."""
    local = calendar.local(np.arange(low, high + 1))
    assert local is not None
    step_days = local.astype("datetime64[D]").astype(np.int64)
    years, observed = _years(calendar, low, high), calendar.duration <= DAY
    public = [entry for place in events.places for entry in _public_holidays(place, years, observed)[0]]
    if OTHER_HOLIDAYS in events.names:
        public = [(name if name in events.names else OTHER_HOLIDAYS, day) for name, day in public]
    listed = pl.DataFrame(public, schema={NAME: pl.String, DATE: pl.Int64}, orient="row")
    found = pl.concat([listed, events.own], how="diagonal").unique(maintain_order=True)
    days = found[DATE].to_numpy()
    if calendar.duration <= DAY:
        starts, ends = (np.searchsorted(step_days, days + later) for later in (0, 1))
        found = found[np.repeat(np.arange(len(days)), ends - starts)]
        return found.with_columns(pl.Series(DATE, low + spans(starts, ends - starts)))
    if calendar.unit == "week" and not calendar.slack > 3 * DAY:
        calendar = replace(calendar, slack=calendar.duration - DAY if events.weeks_close else 0)
    return found.with_columns(pl.Series(DATE, calendar.positions_at(days * DAY))).filter(
        pl.col(DATE).is_between(low, high)
    )


def _weeks_close(events: Events, panel: Panel) -> bool:
    """Whether the events line up clearly better with odd weeks when a week is taken to end on its date."""
    longest = panel.take(np.flatnonzero(panel.first == panel.first.min()))
    values = early_values(longest)
    if values.shape[1] < 10 or not len(values):
        return False
    level = np.pad(np.nan_to_num(values).mean(axis=0), 2, mode="edge")
    oddness = level[2:-2] - np.median(np.lib.stride_tricks.sliding_window_view(level, 5), axis=1)
    low = int(longest.first[0])
    scores = []
    for closing in (False, True):
        found = _occurrences(replace(events, weeks_close=closing), panel.calendar, low, low + len(oddness) - 1)
        effects = found.select(NAME, effect=oddness[found[DATE].to_numpy() - low]).group_by(NAME)
        scores.append(float(effects.agg(pl.col("effect").sum() ** 2 / pl.len())["effect"].sum()))
    return scores[1] > 1.5 * scores[0] + 4 * oddness.var()


def event_counts(events: Events, panel: Panel, horizon: int) -> tuple[Floats, Integers]:
    """[rows, names], and [series]: the row of each one's first step. Series with the same events share rows."""
    found = _occurrences(events, panel.calendar, int(panel.first.min()), int(panel.last.max()) + horizon)
    found = found.filter(pl.col(NAME).is_in(events.names))
    by = [name for name in panel.keys.columns if name in found.columns]
    groups, group_of = number_series(panel.keys.select(by), len(panel))
    count = max(groups.height, 1)
    low, high = extremes(group_of, panel.first, count)[0], extremes(group_of, panel.last, count)[1] + horizon
    rows, members = matching_series(found, groups)
    positions = found[DATE].to_numpy()[rows]
    columns = found[NAME].cast(pl.Enum(events.names)).to_physical().to_numpy()[rows]
    inside = (positions >= low[members]) & (positions <= high[members])
    base = offsets(high - low + 1) - low
    counts = np.zeros((int((high - low + 1).sum()), len(events.names)))
    np.add.at(counts, ((base[members] + positions)[inside], columns[inside]), 1.0)
    return counts, base[group_of] + panel.first


def read_events(table: Table, keys: pl.DataFrame) -> pl.DataFrame:
    """NAME, DATE, and the columns of `keys` that the table has. Each day before or after is an event of its own."""
    frame = table.frame
    by = [name for name in keys.columns if name in frame.columns]
    before, after, end = (
        _called(frame, *words) for words in (("before", "lower"), ("after", "upper"), ("end", "until"))
    )
    free = [name for name in frame.columns if name not in (*by, before, after, end)]
    time = infer_time(table, free)
    if not time:
        raise InputError(f"The table of events has no column of dates. Its columns are: {listing(frame.columns)}.")
    starts = _days(read_times(table, time))
    lengths = _bounded(_days(table.times(end).fill_null(read_times(table, time))) - starts, end) if end else starts * 0
    earlier, later = (
        _bounded(np.abs(table.numbers(name).fill_null(0).to_numpy()), name) if name else starts * 0
        for name in (before, after)
    )
    rows = np.repeat(np.arange(frame.height), earlier + lengths + later + 1)
    days = spans(-earlier, earlier + lengths + later + 1)
    distance = pl.Series(np.where(days < 0, days, np.maximum(days - lengths[rows], 0)))
    suffix = distance.replace_strict({each: f" {each:+d}" if each else "" for each in distance.unique()}, default="")
    names = _names(frame, [name for name in free if name not in time]).gather(rows) + suffix
    return pl.DataFrame(
        [names.alias(NAME), pl.Series(DATE, starts[rows] + days), *(frame[name].gather(rows) for name in by)]
    )


def _called(frame: pl.DataFrame, *words: str) -> str | None:
    return next((name for name in frame.columns if set(words).intersection(words_of(name))), None)


def _days(times: pl.Series) -> Integers:
    if times.has_nulls() or not times.dtype.is_temporal():
        raise InputError(f"Column {times.name!r} of the table of events must hold a date in every row.")
    return clock.wall_ticks(times) // clock.DAY


def _bounded(days: np.ndarray, column: str) -> Integers:
    if (wrong := np.flatnonzero((days < 0) | (days > MOST_DAYS) | (days % 1 != 0))).size:
        raise InputError(
            f"Row {wrong[0] + 1} of the table of events gives {days[wrong[0]]:g} days in column {column!r}. "
            f"Give from 0 to {MOST_DAYS} whole days."
        )
    return days.astype(np.int64)


def _names(frame: pl.DataFrame, columns: list[str]) -> pl.Series:
    labels = [name for name in columns if frame[name].dtype == pl.String]
    named = [name for name in labels if {"holiday", "event", "name"}.intersection(words_of(name))] or labels
    if not named:
        return pl.repeat("event", frame.height, eager=True)
    return frame[named[0]].fill_null("event")
