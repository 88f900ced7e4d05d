"""Reading forecasts and actual values onto one calendar: that of a forecast of ours if there is one, else a table's."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foretell.errors import InputError, option, require_choice
from foretell.evaluation.outcomes import Issued, Outcomes
from foretell.evaluation.result import Evaluation
from foretell.metrics import mean_of_known
from foretell.notes import Note
from foretell.notes import evaluation as told
from foretell.series.calendar import Calendar
from foretell.series.calendar.spacing import infer_calendar
from foretell.series.calendar.timeline import SeriesTimeline, find_timeline
from foretell.series.cleaning.grid import AGGREGATES, to_grid
from foretell.series.cleaning.regrouping import measure_coverage
from foretell.series.cleaning.suspects import with_one_spelling
from foretell.series.dataset import Dataset, Schema, panels_of
from foretell.series.history import record_history
from foretell.series.keys import name_series, series_names
from foretell.series.layout.roles import Names, Roles, as_names, holds_numbers, infer_roles
from foretell.series.layout.rows import LongRows, read_rows
from foretell.series.layout.time_columns import infer_time, read_times, time_parts, written_periods
from foretell.series.panel import Panel
from foretell.series.updating import append
from foretell.table.names import require_columns
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.words import listing

_is_forecast = re.compile(r"(?i)(forecast|yhat|prediction)_*").fullmatch
_SAMPLED_ROWS, _ALIKE = 20_000, 3


@dataclass(frozen=True, eq=False)
class OwnForecast:
    """One of Foretell's, which knows its history and how rows are read."""

    issued: Issued
    given: Dataset
    inputs: Sequence[Any] = ()


@dataclass(frozen=True, eq=False)
class _ForecastTable:
    table: Table
    time: tuple[str, ...]
    times: pl.Series
    column: str

    def rows(self, by: Sequence[str], notes: list[Note]) -> LongRows:
        require_columns(self.table.frame, by, f"a column that names the series, in {self.table.name}")
        roles = Roles(self.time, (self.column,), tuple(by), "", "", None, time_parts(self.table, self.time))
        band = ["p10", "p90"] * ({"p10", "p90"} <= set(self.table.frame.columns) and bool(_is_forecast(self.column)))
        return read_rows(self.table, roles, band, notes)


def compare(
    forecasts: Mapping[str, Any],
    data: Any,
    reading: ReadOptions,
    time: Names = None,
    target: Names = None,
    by: Names = None,
    columns: Names = None,
    aggregate: str | None = None,
) -> Evaluation:
    """Each forecast is an `OwnForecast`, or whatever a table is read from."""
    own = {name: each for name, each in forecasts.items() if isinstance(each, OwnForecast)}
    given = next((each.given for each in own.values()), None)
    keys = given.by if given else as_names(by)
    actuals = read_table(data, reading.after(given.schema.precedent) if given else reading, keys)
    named: dict[str, Any] = {}
    for name, each in forecasts.items():
        found = [each] if name in own else _open(each, actuals.options, keys, as_names(time), as_names(columns))
        prefix = f"{name}: " * (len(forecasts) > 1)
        named |= {name if len(found) == 1 else prefix + one.column: one for one in found}
    tables = {name: each for name, each in named.items() if name not in own}

    notes: list[Note] = []
    if given is None:
        stated = (*as_names(time), *as_names(target), *as_names(by))
        actuals = _headed_like(actuals, next(iter(tables.values())).table, stated)
        roles = _roles(list(tables.values()), actuals, time, target, by, notes)
        rows = {name: each.rows(_key_columns(roles), notes) for name, each in tables.items()}
        first = next(iter(tables))
        written, time_name = written_periods(tables[first].table, tables[first].time), roles.time_name
        panel, timeline = _first_actuals(actuals, roles, rows[first], written, aggregate, notes)
    else:
        if by is not None or aggregate is not None:
            needless = option("by" if by is not None else "aggregate")
            raise InputError(f"Actual values are read as the forecast's history was. Leave {needless} out.")
        rows = {name: with_one_spelling(each.rows(given.by, notes), notes, given.keys) for name, each in tables.items()}
        panel, timeline, time_name = (
            later_actuals(given, actuals, notes, time, target),
            given.schema.timeline,
            given.time,
        )
        for name, each in own.items():
            if (each.given.by, each.given.panel.calendar.describe()) != (given.by, panel.calendar.describe()):
                raise InputError(f"{name!r} has other series columns or steps than the first. Evaluate it alone.")
    issued = {name: own[name].issued if name in own else _issued(name, rows[name], timeline, notes) for name in named}

    every = Outcomes.of({name: [each] for name, each in issued.items()}, panel, timeline, time_name)
    for name, scored in every.rows.items():
        if scored.is_empty():
            raise _no_overlap(name, issued[name], panel)
    outcomes = every.shared()
    notes += left_out(every, outcomes, panel)
    first = next(iter(issued))
    notes += _without_actuals(issued[first], every.rows[first], panel)
    inputs = [actuals.path, *(each.table.path for each in tables.values())]
    inputs += [path for each in own.values() for path in each.inputs]
    title = f"Forecast against {actuals.name if actuals.path else 'what happened'}"
    library = given.library if given and actuals.path else actuals.library
    return Evaluation(outcomes, list(dict.fromkeys(notes)), library, title, inputs)


def later_actuals(given: Dataset, table: Table, notes: list[Note], time: Names = None, target: Names = None) -> Panel:
    """The history with these rows added, as `update` would add them, but with no need of drivers."""
    roles, present = given.schema.roles, set(table.frame.columns)
    if table.frame.width == 1 and roles.time == ("step",):
        table = replace(table, frame=table.frame.select(pl.first().alias(given.target)))
    elif time or target or not present >= {*roles.time, *roles.targets} or (roles.wide and given.target in present):
        by = given.by if present >= set(given.by) else roles.by
        roles = infer_roles(
            table, time or [*{given.time} & present], target or [*{given.target} & present] or None, by, notes
        )
        if _key_columns(roles) != given.by:
            raise InputError(f"The actual values lack the forecast's {listing(given.by)}. Give them its layout.")
    if roles.targets and set(roles.time) <= present and not given.schema.timeline.regrouped:
        _require_step(table.name, read_times(table, roles.time, roles.time_parts), given.schema.timeline)
    bare = replace(
        given,
        schema=replace(given.schema, roles=roles, past=(), drivers=(), events=None, trust_end=False),
        observed=replace(given.observed, values=given.observed.values[:1]),
        known=None,
        open_rows=None if given.open_rows is None else replace(given.open_rows, columns=given.open_rows.columns[:1]),
    )
    longer = append(bare, table)
    notes += [note for note in longer.notes if note.code != "rows_added"]
    return longer.panel


def _open(
    data: Any, reading: ReadOptions, by: Sequence[str], time: Sequence[str], columns: Sequence[str]
) -> list[_ForecastTable]:
    """The stated ways of reading are for the actuals. A forecast, often from elsewhere, takes them only in need."""

    def read(options: ReadOptions) -> list[_ForecastTable]:
        table = read_table(data, options, by)
        names = [name for name in table.frame.columns if name not in by]
        require_columns(table.frame, columns, "columns")
        chosen = columns or sorted(filter(_is_forecast, names), key=lambda name: name[0] in "Ff")[-1:]
        if not chosen:
            raise InputError(
                f"{table.name} has no column 'forecast'. Its columns are {listing(table.frame.columns)}. "
                f"Name the one that holds the forecast with {option('columns')}."
            )
        others = [name for name in names if name not in chosen]
        if not (dated := tuple(time) if time and set(time) <= set(names) else infer_time(table, others)):
            raise InputError(f"No column of {table.name} holds dates or times. Name it with {option('time')}.")
        table.frame = table.frame.with_columns(table.numbers(name).alias(name) for name in chosen)
        return [_ForecastTable(table, dated, read_times(table, dated), name) for name in chosen]

    plain = ReadOptions(date_order=reading.date_order)
    for options in (plain, replace(plain, sheet=1)):
        with suppress(InputError):
            return read(options)
    return read(replace(reading, sheet=None, table=None))


def _headed_like(actuals: Table, forecast: Table, stated: Sequence[str]) -> Table:
    """`Store` in one system's export is `store` in another's."""
    own, theirs = actuals.frame.columns, forecast.frame.columns
    lacking = {name.casefold(): name for name in theirs if name not in own}
    names = {
        name: lacking.pop(name.casefold())
        for name in own
        if name.casefold() in lacking and name not in (*theirs, *stated)
    }
    text = frozenset(names.get(name, name) for name in actuals.text_columns)
    return replace(actuals, frame=actuals.frame.rename(names), text_columns=text)


def _roles(
    forecasts: list[_ForecastTable], actuals: Table, time: Names, target: Names, by: Names, notes: list[Note]
) -> Roles:
    """Of the actuals' columns, where no history has settled them."""
    first, present = forecasts[0], actuals.frame.columns
    time = as_names(time) or (first.time if set(first.time) <= set(present) else ())
    if by is None:
        shared = set(present).intersection(*(each.table.frame.columns for each in forecasts))
        taken = {*time, *as_names(target), first.column, "actual"}
        by = [name for name in present if name in shared - taken and _may_name_series(first.table, name)]
        time = time or infer_time(actuals, [name for name in present if name not in by])
        tables = [(first.table, first.times), *([(actuals, read_times(actuals, time))] if time else [])]
        by = _series_columns([table.frame.select(*by, times.alias("")) for table, times in tables], by)
    if target is None and time:
        # Of sales, price and promotion, it is plain which was forecast if only one is of the forecast's size.
        others = [name for name in present if name not in (*time, *as_names(by), first.column, "p10", "p50", "p90")]
        columns = [first.table.frame[first.column], *(actuals.frame[name] for name in others)]
        size, *sizes = (
            mean_of_known(np.abs(each.to_numpy())) if each.dtype.is_numeric() else np.nan for each in columns
        )
        alike = [name for name, own in zip(others, sizes, strict=True) if size / _ALIKE < own < size * _ALIKE]
        target = alike if len(alike) == 1 else None
    roles = infer_roles(actuals, time, target, by, [], drivers=[*filter(_is_forecast, present), "p10", "p50", "p90"])
    notes.append(told.columns_compared(roles.target_name, _key_columns(roles)))
    return roles


def _key_columns(roles: Roles) -> list[str]:
    return [*roles.by, *filter(None, [roles.target_key])]


def _may_name_series(table: Table, name: str) -> bool:
    kind = table.frame[name].dtype
    return kind.is_integer() or kind == pl.Boolean or (kind == pl.String and not holds_numbers(table, name))


def _series_columns(frames: list[pl.DataFrame], shared: list[str]) -> list[str]:
    """The shared columns, less any that change over time without telling rows apart, as a price or a remark does.

    Each frame holds them and, under no name, the time.
    """

    def adds(frame: pl.DataFrame, name: str, others: list[str]) -> bool:
        return frame.n_unique([*others, name]) > (frame.n_unique(others) if others else 1)

    kept = list(shared)
    for name in sorted(shared, key=lambda name: (frames[0][name].dtype == pl.String, -shared.index(name))):
        others = [other for other in kept if other != name]
        pieces = [*(frame.head(_SAMPLED_ROWS) for frame in frames), *frames]  # the first rows mostly settle it
        if not any(adds(each, name, [*others, ""]) for each in pieces) and any(
            adds(each, name, others) for each in pieces
        ):
            kept = others
    return kept


def _first_actuals(
    table: Table, roles: Roles, forecast: LongRows, written: str, aggregate: str | None, notes: list[Note]
) -> tuple[Panel, SeriesTimeline]:
    """On the forecast's calendar; a forecast for one date takes the actuals'."""
    notes += table.notes
    rows = with_one_spelling(read_rows(table, roles, (), notes), notes, forecast.keys)
    if np.isnan(rows.columns[0]).all():
        raise InputError(f"Column {roles.target_name!r} of {table.name} is blank. Give the actual values.")
    telling = next((each for each in (forecast, rows) if each.times.min() != each.times.max()), None)
    if telling is not None:
        timeline = find_timeline(telling, None, "unknown", [], written)
    else:
        timeline = find_timeline(forecast, None if written or forecast.times.dtype.is_integer() else "day", None, [])
    schema, rows = Schema(roles, timeline, missing="unknown"), timeline.place(rows)
    source = _require_step(table.name, rows.times, timeline, aggregate is not None)
    if aggregate is None:
        rows = timeline.without_closed_days(rows, notes)
        fix = f"Give the series' columns the same names in both tables, or combine rows with {option('aggregate')}."
        observed = to_grid(rows, timeline.calendar, [None], notes, fix=fix)[0]
    else:
        require_choice("aggregate", aggregate, AGGREGATES)
        regrouping = SeriesTimeline(timeline.calendar, source, regrouped=True)
        coverage = measure_coverage(rows, regrouping)
        missing = "zero" if aggregate == "sum" and not coverage.readings else "unknown"
        observed, rows, _ = record_history(
            rows, Schema(roles, regrouping, aggregate, missing, coverage=coverage), notes
        )
    return panels_of(schema, rows.keys, observed)[0], timeline


def _require_step(name: str, times: pl.Series, timeline: SeriesTimeline, combined: bool = False) -> Calendar | None:
    """The times' own calendar. A month's total must not be taken for one day's, nor the other way round."""
    distinct, calendar = times.unique().drop_nulls().sort(), timeline.calendar
    own = infer_calendar(distinct) if len(distinct) > 1 else None
    if own is None or "step" in (own.unit, calendar.unit):
        return own
    coarser = own.duration > 1.5 * calendar.duration and own.count == 1 and (len(distinct) > 2 or own.unit == "month")
    finer = own.duration < calendar.duration and not np.diff(calendar.positions(distinct)).all()
    if coarser or (finer and not (combined or timeline.loose)):
        raise InputError(
            f"The rows of {name} are {own.describe()}, but the forecast is {calendar.describe()}. Give both one step"
            + (f", or combine a table's actual values with {option('aggregate', 'sum')}." if finer else ".")
        )
    return own


def _issued(name: str, rows: LongRows, timeline: SeriesTimeline, notes: list[Note]) -> Issued:
    rows = timeline.place(rows.filter(~np.isnan(rows.columns[0])))
    if not len(rows):
        raise InputError(f"Every value of {name!r} is blank. Give a table that holds a forecast.")
    _require_step(repr(name), rows.times, timeline)
    fix = f"Give {name!r} one row for each series and step, or name the series' columns with {option('by')}."
    return Issued(rows.keys, to_grid(rows, timeline.calendar, [None] * len(rows.columns), notes, fix=fix)[0])


def _no_overlap(name: str, issued: Issued, actuals: Panel) -> InputError:
    def described(keys: pl.DataFrame, own: Any) -> str:
        first, last = own.first[own.lengths > 0].min(), own.last[own.lengths > 0].max()
        example = f", for series such as {name_series(keys, 0)}" if keys.width else ""
        return f"from {actuals.calendar.label(first)} to {actuals.calendar.label(last)}{example}"

    return InputError(
        f"No row of {name!r} has an actual value. It runs {described(issued.keys, issued.grid)}, and the known values "
        f"run {described(actuals.keys, actuals)}. Give actual values for its series and dates."
    )


def _without_actuals(issued: Issued, scored: pl.DataFrame, actuals: Panel) -> list[Note]:
    """An export often lacks what did not sell, and the scores then hide what was forecast for it."""
    positions, met = scored["position"].to_numpy(), np.zeros(len(actuals) + 1, dtype=bool)  # the last is for -1
    met[scored["series"].to_numpy()] = True
    due = (issued.grid.lengths > 0) & (issued.grid.last >= positions.min()) & (issued.grid.first <= positions.max())
    which = np.flatnonzero(due & ~met[issued.among(actuals)])
    return [told.series_without_actuals(series_names(issued.keys, *which[:3]), len(which))] if which.size else []


def left_out(every: Outcomes, shared: Outcomes, actuals: Panel) -> list[Note]:
    scored, notes = next(iter(shared.rows.values())), []
    if scored.is_empty():
        raise InputError("The forecasts have no series and date in common with an actual value. Evaluate each alone.")
    if lost := {name: len(own) - len(scored) for name, own in every.rows.items() if len(own) > len(scored)}:
        notes.append(told.rows_not_shared(len(scored), lost))
    positions = scored["position"].to_numpy()
    unscored = (actuals.last >= positions.min()) & (actuals.first <= positions.max())
    unscored[scored["series"].to_numpy()] = False
    if (which := np.flatnonzero(unscored)).size:
        notes.append(told.series_not_scored(series_names(actuals.keys, *which[:3]), len(which)))
    return notes
