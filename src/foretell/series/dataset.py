"""The schema that a first table settled, and the series that were read by it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Integers, spans
from foretell.errors import InputError
from foretell.series.ahead import follows_real_time, real_steps, require_reach
from foretell.series.drivers import Driver, require_future
from foretell.series.events import Events, event_counts
from foretell.series.grid import Grid
from foretell.series.panel import DriverColumn, Drivers, Panel
from foretell.series.regrouping import Coverage
from foretell.series.roles import Roles
from foretell.series.rows import Rows
from foretell.series.smoothing import trailing_means
from foretell.series.timeline import Timeline

MOST_DRIVER_VALUES = 500_000_000


@dataclass(frozen=True, eq=False)
class Schema:
    """All that was stated or inferred about a table, so that later rows are read in the same way."""

    roles: Roles
    timeline: Timeline
    aggregate: str | None = None
    missing: str | None = None  # None: unknown, but only if that is safe to assume
    rolling: int | None = None
    past: tuple[str, ...] = ()
    coverage: Coverage | None = None  # when rows are aggregated
    drivers: tuple[Driver, ...] = ()
    events: Events | None = None
    date_order: str | None = None  # of the first table's dates; see `ReadOptions`

    @property
    def value_names(self) -> list[str]:
        return [self.roles.target_name, *self.past]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Made by `assemble`, which lays the observations out as panels."""

    schema: Schema
    # What the rows said, before any rolling mean.
    keys: pl.DataFrame
    observed: Grid  # the target, then the past columns
    known: Grid | None  # the user's drivers, as far ahead as they were given
    open_rows: Rows | None  # when regrouping, the rows of each series' last period
    repeated_hour: bool  # the last row is in the hour after the clock went back
    # What is to be forecast.
    panel: Panel  # sorted by key
    past: dict[str, Panel]  # aligned with `panel`
    horizon: int
    grid_horizon: int  # the steps to forecast on the grid; differs from `horizon` only over a change of the clock
    notes: list[str]
    # Where the table came from.
    library: str
    name: str
    path: Path | None = None

    @classmethod
    def assemble(
        cls,
        schema: Schema,
        keys: pl.DataFrame,
        observed: Grid,
        known: Grid | None,
        *,
        repeated_hour: bool,
        horizon: int,
        **rest: Any,
    ) -> Self:
        """`rest` are the other fields, apart from the panels and `grid_horizon`, which are worked out here."""
        panel, *others = panels_of(schema, keys, observed)
        require_reach(panel, horizon)
        steps: Integers = np.broadcast_to(np.arange(horizon), (len(panel), horizon))
        if follows_real_time(panel.calendar):
            steps = real_steps(panel, horizon, repeated_hour)[1]
        grid_horizon = int(steps.max()) + 1
        if known is not None:
            require_future(known, schema.drivers, keys, panel.last, steps, schema.timeline)
        panel = replace(panel, drivers=_drivers(schema, known, panel, grid_horizon))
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
        )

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

    def future(self) -> tuple[pl.DataFrame, Integers]:
        """The keys and time of each series' next rows, and [series, horizon]: the step of the grid that each takes."""
        panel = self.panel
        series = np.repeat(np.arange(len(panel), dtype=np.uint32), self.horizon)
        if follows_real_time(panel.calendar):
            times, steps = real_steps(panel, self.horizon, self.repeated_hour)
        else:
            steps = np.tile(np.arange(self.horizon), (len(panel), 1))
            times = self.times(series, (panel.last[:, None] + 1 + steps).ravel())
        return pl.DataFrame([*(column.gather(series) for column in panel.keys), times.alias(self.time)]), steps


def panels_of(schema: Schema, keys: pl.DataFrame, observed: Grid) -> list[Panel]:
    """The target and each past column, without drivers."""
    grid = trailing_means(observed, schema.rolling) if schema.rolling else observed
    ends = grid.starts + grid.lengths
    return [Panel(values, grid.starts, ends, grid.first, schema.timeline.calendar, keys) for values in grid.values]


def _drivers(schema: Schema, known: Grid | None, panel: Panel, horizon: int) -> Drivers | None:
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
    if schema.events is not None:
        counts, starts = event_counts(schema.events, panel, horizon)
        values[:, len(known.values) :] = counts[spans(starts, known.lengths)]
    return Drivers(tuple(columns), values, known.starts)
