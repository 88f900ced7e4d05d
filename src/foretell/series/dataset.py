"""The schema that a first table settled, and the series that were read by it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, spans
from foretell.errors import InputError, require_whole_number, subject
from foretell.notes import Note
from foretell.series import clock
from foretell.series.calendar.timeline import SeriesTimeline
from foretell.series.cleaning.grid import StepGrid
from foretell.series.cleaning.ignoring import without_periods
from foretell.series.cleaning.regrouping import Coverage
from foretell.series.drivers import LEFT_BLANK, Driver, require_future
from foretell.series.drivers.events import Events, event_counts
from foretell.series.layout.roles import Roles
from foretell.series.layout.rows import LongRows
from foretell.series.panel import DriverColumn, Drivers, Panel
from foretell.table.reading.options import Precedent

MOST_DRIVER_VALUES = 500_000_000
MOST_STEPS_AHEAD = 100_000
MOST_FORECASTS = 200_000_000  # series times steps
_LAST_TICK = int(np.datetime64("9999-12-31", "us").astype(np.int64))


@dataclass(frozen=True, eq=False)
class Schema:
    """All that was stated or inferred about a table, so that later rows are read in the same way."""

    roles: Roles
    timeline: SeriesTimeline
    aggregate: str | None = None
    missing: str | None = None  # None: unknown, but only if that is safe to assume
    rolling: int | None = None
    past: tuple[str, ...] = ()
    coverage: Coverage | None = None  # when rows are aggregated
    drivers: tuple[Driver, ...] = ()
    events: Events | None = None
    precedent: Precedent = field(default_factory=Precedent)
    trust_end: bool = False  # the last values are taken at face value
    ignored: pl.DataFrame | None = None  # the periods in which the target is unknown; see `read_periods`
    attributes: pl.DataFrame | None = None  # see `Panel`

    @property
    def value_names(self) -> list[str]:
        return [self.roles.target_name, *self.past]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Made by `assemble`, which lays the observations out as panels."""

    schema: Schema
    # What the rows said, before any period is ignored or any rolling mean taken.
    keys: pl.DataFrame
    observed: StepGrid  # the target, then the past columns
    known: StepGrid | None  # the user's drivers, as far ahead as they were given
    open_rows: LongRows | None  # when regrouping, the rows of each series' last period
    repeated_hour: bool  # the last row is in the hour after the clock went back
    # What is to be forecast.
    panel: Panel  # sorted by key
    past: dict[str, Panel]  # aligned with `panel`
    horizon: int
    grid_horizon: int  # the steps to forecast on the grid; differs from `horizon` only over a change of the clock
    notes: list[Note]
    # Where the table came from.
    library: str
    name: str
    path: Path | None = None
    table_end: int | None = None  # the last position of all its series, when these are only some of them

    @classmethod
    def assemble(
        cls,
        schema: Schema,
        keys: pl.DataFrame,
        observed: StepGrid,
        known: StepGrid | None,
        *,
        repeated_hour: bool,
        horizon: int,
        **rest: Any,
    ) -> Self:
        """`rest` are the other fields, apart from the panels and `grid_horizon`, which are worked out here."""
        panel, *others = panels_of(schema, keys, observed)
        _require_reach(panel, horizon)
        steps: Integers = np.broadcast_to(np.arange(horizon), (len(panel), horizon))
        if panel.calendar.follows_real_time:
            steps = _real_steps(panel, horizon, repeated_hour)[1]
        grid_horizon = int(steps.max()) + 1
        if known is not None:
            require_future(known, schema.drivers, panel, steps, rest.get("table_end"))
        panel = replace(panel, drivers=_drivers(schema, known, panel, grid_horizon), attributes=schema.attributes)
        past = dict(zip(schema.past, others, strict=True))
        rest |= {"panel": panel, "past": past, "horizon": horizon, "grid_horizon": grid_horizon}
        return cls(schema, keys, observed, known, repeated_hour=repeated_hour, **rest)

    def reassembled(self, **changes: Any) -> Self:
        """Like `replace`, with the panels laid out afresh."""
        kept = {name: part for name, part in vars(self).items() if name not in ("panel", "past", "grid_horizon")}
        return self.assemble(**kept | changes)

    def take(self, chosen: Integers) -> Self:
        """Some of the series, in the order of their keys, with no trace of the others' values."""
        dropped = ~np.isin(np.arange(len(self.observed.lengths)), chosen)
        return self.reassembled(
            keys=self.keys.filter(~dropped) if self.keys.width else self.keys,
            observed=self.observed.without(dropped),
            known=self.known and self.known.without(dropped),
            open_rows=None,
            path=None,
            table_end=int(self.observed.last.max()) if self.table_end is None else self.table_end,
        )

    @property
    def without_history(self) -> Flags:
        """[series]; the new ones, each of which stands as one unknown step."""
        return (self.observed.lengths == 1) & np.isnan(self.observed.values[0, self.observed.starts])

    @property
    def time(self) -> str:
        return self.schema.roles.time_name

    @property
    def target(self) -> str:
        return self.schema.roles.target_name

    @property
    def by(self) -> list[str]:
        return self.panel.keys.columns

    def times(self, series: Integers, positions: Integers) -> pl.Series:
        """Like `calendar.times`, for panels in which some series are dated on other days than the rest."""
        series, positions = np.broadcast_arrays(series, positions)
        return self.schema.timeline.times(self.panel.keys, series.ravel(), positions.ravel()).alias(self.time)

    def as_written(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A table of results for the user, whose fiscal periods, if they came as labels, are labels again."""
        calendar = self.panel.calendar
        if not calendar.written:
            return frame
        return frame.with_columns(calendar.as_written(column) for column in frame if column.name not in self.by)

    def future(self) -> tuple[pl.DataFrame, Integers]:
        """The keys and time of each series' next rows, and [series, horizon]: the step of the grid that each takes."""
        panel = self.panel
        series = np.repeat(np.arange(len(panel), dtype=np.uint32), self.horizon)
        if panel.calendar.follows_real_time:
            times, steps = _real_steps(panel, self.horizon, self.repeated_hour)
        else:
            steps = np.tile(np.arange(self.horizon), (len(panel), 1))
            times = self.times(series, (panel.last[:, None] + 1 + steps).ravel())
        return pl.DataFrame([*(column.gather(series) for column in panel.keys), times.alias(self.time)]), steps


def panels_of(schema: Schema, keys: pl.DataFrame, observed: StepGrid) -> list[Panel]:
    """The target and each past column, without drivers."""
    if schema.ignored is not None:
        observed = without_periods(observed, keys, schema.ignored)
    grid = _trailing_means(observed, schema.rolling) if schema.rolling else observed
    ends = grid.starts + grid.lengths
    return [Panel(values, grid.starts, ends, grid.first, schema.timeline.calendar, keys) for values in grid.values]


def _drivers(schema: Schema, known: StepGrid | None, panel: Panel, horizon: int) -> Drivers | None:
    columns = [column for driver in schema.drivers for column in driver.columns]
    if schema.events is not None:
        taken = {column.name for column in columns}
        columns += [
            DriverColumn(name + " (event)" * (name in taken), "holidays", "event") for name in schema.events.names
        ]
    if known is None:
        return Drivers(tuple(columns), *event_counts(schema.events, panel, horizon)) if schema.events else None
    cells = int(panel.lengths.sum()) + horizon * len(panel)
    if cells * len(columns) > MOST_DRIVER_VALUES:
        raise InputError(
            f"{len(columns)} columns of drivers and holidays over {cells:,} steps are over the limit of "
            f"{MOST_DRIVER_VALUES:,} values. Give fewer drivers, or fewer series at a time."
        )
    known = known.between(panel.first, panel.last + horizon)
    values = np.empty((cells, len(columns)))
    values[:, : len(known.values)] = known.values.T
    if any(driver.has_blanks for driver in schema.drivers):
        values[values == LEFT_BLANK] = np.nan
    if schema.events is not None:
        counts, starts = event_counts(schema.events, panel, horizon)
        values[:, len(known.values) :] = counts[spans(starts, known.lengths)]
    return Drivers(tuple(columns), values, known.starts)


def require_horizon(horizon: object) -> int:
    steps = require_whole_number("horizon", horizon)
    if steps > MOST_STEPS_AHEAD:
        raise InputError(
            f"{subject('horizon')} is {steps:,}, and the limit is {MOST_STEPS_AHEAD:,} steps. Give a shorter one."
        )
    return steps


def _require_reach(panel: Panel, horizon: int) -> None:
    if len(panel) * horizon > MOST_FORECASTS:
        raise InputError(
            f"A horizon of {horizon:,} for {len(panel):,} series is over the limit of {MOST_FORECASTS:,} forecasts. "
            "Give a shorter horizon, or fewer series at a time."
        )
    calendar = panel.calendar
    if calendar.unit != "step" and (int(panel.last.max()) + horizon) * calendar.duration > _LAST_TICK:
        raise InputError(
            f"A horizon of {horizon:,}, {calendar.describe()}, runs past the year 9999. Give a shorter one."
        )


def _real_steps(panel: Panel, horizon: int, repeated_hour: bool) -> tuple[pl.Series, Integers]:
    """The moments that follow each series, flat, and [series, horizon]: the step of the grid that each one takes."""
    calendar = panel.calendar
    ends, which = np.unique(panel.last, return_inverse=True)
    instants = calendar.times(ends).dt.epoch("us").to_numpy(writable=True)
    instants[-1] += clock.HOUR * repeated_hour
    following = instants[:, None] + calendar.duration * np.arange(1, horizon + 1)
    times = clock.to_datetimes(following.ravel(), calendar.zone, calendar.precision, utc=True)
    steps = np.maximum(calendar.positions(times).reshape(following.shape) - ends[:, None] - 1, 0)
    return times.gather((which[:, None] * horizon + np.arange(horizon)).ravel()), steps[which]


def _trailing_means(grid: StepGrid, window: int) -> StepGrid:
    """The mean of what is known of each step and those before it; a centred mean would carry the future back.

    A series starts at its first whole window.
    """
    known = ~np.isnan(grid.values)
    ages = np.arange(known.shape[1]) - np.repeat(grid.starts, grid.lengths)
    sums = _trailing_sums(np.where(known, grid.values, 0.0), ages, window)
    counts = _trailing_sums(known.astype(np.float64), ages, window)
    means = replace(grid, values=sums / np.where(counts > 0, counts, np.nan))
    return means.between(np.minimum(grid.first + window - 1, grid.last), grid.last)


def _trailing_sums(values: Floats, ages: Integers, window: int) -> Floats:
    """By doubling, since a running total would carry one series' rounding errors into the next."""
    total, covered, width = np.zeros_like(values), 0, 1
    window = min(window, int(ages.max()) + 1)
    while width <= window:
        if window & width:
            total += _delayed(values, ages, covered)
            covered += width
        values = values + _delayed(values, ages, width)
        width *= 2
    return total


def _delayed(values: Floats, ages: Integers, steps: int) -> Floats:
    return np.where(ages >= steps, np.roll(values, steps, axis=1), 0.0)
