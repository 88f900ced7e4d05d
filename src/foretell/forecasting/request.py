"""A call of `forecast`, less its data: small enough to send to every worker of a cluster."""

from dataclasses import dataclass, replace
from typing import Any

from foretell.forecasting.options import column_list
from foretell.forecasting.outcome import Settings
from foretell.forecasting.problem import Problem, pose
from foretell.series.dataset import Dataset
from foretell.series.reading import read_series
from foretell.table.reading import ReadOptions, Table, read_table


@dataclass(frozen=True, eq=False)
class Request:
    series_options: dict[str, Any]  # as `read_series` takes them
    reading: ReadOptions
    settings: Settings  # its horizon is settled when the data is read
    hierarchy: bool

    @property
    def by(self) -> list[str]:
        return column_list(self.series_options["by"])

    def read(self, data: Any) -> Table:
        return read_table(data, self.reading, self.by)

    def read_future(self, future: Any, date_order: str | None = None) -> Table | None:
        if isinstance(future, Table | None):
            return future
        return read_table(future, replace(self.reading, sheet=None, date_order=date_order), self.by)

    def read_series(self, table: Table, future: Table | None) -> Dataset:
        return read_series(table, future=future, **self.series_options)

    def pose(self, given: Dataset) -> Problem:
        return pose(given, replace(self.settings, horizon=given.grid_horizon), self.hierarchy)
