"""A panel, with what it takes to date its forecasts and to read more rows in the same way."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Integers, spans
from foretell.errors import InputError
from foretell.series.ahead import follows_real_time, real_steps, require_reach
from foretell.series.drivers import require_future
from foretell.series.events import event_counts
from foretell.series.history import Record, Rules
from foretell.series.panel import DriverColumn, Drivers, Panel
from foretell.series.smoothing import trailing_means
from foretell.table.reading import Table

MOST_DRIVER_VALUES = 500_000_000


@dataclass(frozen=True, eq=False)
class SeriesData:
    panel: Panel  # sorted by key
    past: dict[str, Panel]  # aligned with `panel`
    horizon: int
    grid_horizon: int  # the steps to forecast on the grid; differs from `horizon` only over a change of the clock
    notes: list[str]
    library: str
    name: str
    path: Path | None
    rules: Rules
    record: Record

    @property
    def time(self) -> str:
        return self.rules.roles.time_name

    @property
    def target(self) -> str:
        return self.rules.roles.target_name

    @property
    def by(self) -> list[str]:
        return self.panel.keys.columns

    @property
    def missing(self) -> str:
        return self.rules.missing or "unknown"

    def times(self, series: Integers, positions: Integers) -> pl.Series:
        """Like `calendar.times`, for panels in which some series are dated on other days than the rest."""
        series, positions = np.broadcast_arrays(series, positions)
        return self.rules.timeline.times(self.panel.keys, series.ravel(), positions.ravel()).alias(self.time)

    def future(self) -> tuple[pl.DataFrame, Integers]:
        """The keys and time of each series' next rows, and [series, horizon]: the step of the grid that each takes."""
        panel = self.panel
        series = np.repeat(np.arange(len(panel), dtype=np.uint32), self.horizon)
        if follows_real_time(panel.calendar):
            times, steps = real_steps(panel, self.horizon, self.record.repeated_hour)
        else:
            steps = np.tile(np.arange(self.horizon), (len(panel), 1))
            times = self.times(series, (panel.last[:, None] + 1 + steps).ravel())
        return pl.DataFrame([*(column.gather(series) for column in panel.keys), times.alias(self.time)]), steps

    def append(self, table: Table, future: Table | None = None) -> "SeriesData":
        """These series with new rows, which may also correct old values or start new series."""
        from foretell.series.updating import append

        return append(self, table, future)

    def like(self, table: Table, future: Table | None = None) -> "SeriesData":
        """Other series, read by this one's rules and with nothing inferred afresh."""
        from foretell.series.updating import like

        return like(self, table, future)

    def with_future(self, table: Table) -> "SeriesData":
        """The same history, with other values of the drivers ahead."""
        from foretell.series.updating import with_future

        return with_future(self, table)

    def to_saved(self) -> dict[str, Any]:
        from foretell.series.saving import to_saved

        return to_saved(self)

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        from foretell.series.saving import from_saved

        return cls.assemble(*from_saved(saved))

    @classmethod
    def assemble(
        cls,
        rules: Rules,
        record: Record,
        horizon: int,
        notes: list[str],
        library: str,
        name: str,
        path: Path | None = None,
    ) -> Self:
        panel, *others = panels_of(rules, record)
        require_reach(panel, horizon)
        steps: Integers = np.broadcast_to(np.arange(horizon), (len(panel), horizon))
        if follows_real_time(panel.calendar):
            steps = real_steps(panel, horizon, record.repeated_hour)[1]
        grid_horizon = int(steps.max()) + 1
        if record.known is not None:
            require_future(record.known, rules.drivers, record.keys, panel.last, steps, rules.timeline)
        panel = replace(panel, drivers=_drivers(rules, record, panel, grid_horizon))
        past = dict(zip(rules.past, others, strict=True))
        return cls(panel, past, horizon, grid_horizon, notes, library, name, path, rules, record)


def panels_of(rules: Rules, record: Record) -> list[Panel]:
    """The target and each past column, without drivers."""
    grid = trailing_means(record.observed, rules.rolling) if rules.rolling else record.observed
    ends = grid.starts + grid.lengths
    return [
        Panel(values, grid.starts, ends, grid.first, rules.timeline.calendar, record.keys) for values in grid.values
    ]


def _drivers(rules: Rules, record: Record, panel: Panel, horizon: int) -> Drivers | None:
    columns = [column for driver in rules.drivers for column in driver.columns]
    if rules.events is not None:
        taken = {column.name for column in columns}
        columns += [
            DriverColumn(name + " (event)" * (name in taken), "holidays", "event") for name in rules.events.names
        ]
    if record.known is None:
        return Drivers(tuple(columns), *event_counts(rules.events, panel, horizon)) if rules.events else None
    cells = int(panel.lengths.sum()) + horizon * len(panel)
    if cells * len(columns) > MOST_DRIVER_VALUES:
        raise InputError(
            f"{len(columns)} columns of drivers and holidays over {cells:,} steps are over the limit of "
            f"{MOST_DRIVER_VALUES:,} values. Give fewer drivers, or fewer series at a time."
        )
    known = record.known.between(panel.first, panel.last + horizon)
    values = np.empty((cells, len(columns)))
    values[:, : len(known.values)] = known.values.T
    if rules.events is not None:
        counts, starts = event_counts(rules.events, panel, horizon)
        values[:, len(known.values) :] = counts[spans(starts, known.lengths)]
    return Drivers(tuple(columns), values, known.starts)
