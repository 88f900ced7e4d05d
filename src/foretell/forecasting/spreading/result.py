"""What `forecast` returns on a cluster."""

import os
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from foretell.destinations import atomic_write, check_destination
from foretell.errors import InputError
from foretell.forecasting.result import ForecastResult
from foretell.forecasting.spreading.spread import Lesson, Spread
from foretell.report.blocks import Summary
from foretell.table.frames import to_library

_PART = "forecast-{:05}.parquet"
_MOST_PART_NOTES = 5


class ClusterResult(ForecastResult):
    """`table` is a Dask frame of every series. The leaderboard, backtest and report are those of `sample`."""

    def __init__(self, spread: Spread) -> None:
        self._spread, self.sample = spread, spread.learn()
        super().__init__(self.sample.problem, self.sample.evidence, self.sample.outcome, spread.inputs)
        count = len(self.source.panel)
        self.notes.insert(0, f"The scores, the report and these notes describe a sample of {count:,} series.")

    def summary(self) -> Summary:
        summary = super().summary()
        return replace(summary, subtitle=f"A sample from the cluster · {summary.subtitle}")

    def _handed_back(self, frame: pl.DataFrame) -> Any:
        return to_library(frame, "pandas")

    @cached_property
    def table(self) -> Any:
        """Computed when asked. Each partition holds whole series, sorted by series, then time."""
        import dask.dataframe

        empty, lesson = self._handed_back(self.frame.head(1)).head(0), self._spread.lesson(self.sample)
        parts = [dask.delayed(_forecast_part)(lesson, *part, empty) for part in self._spread.partitions()]
        return dask.dataframe.from_delayed(parts, meta=empty, verify_meta=False)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Have the workers write `table` as Parquet files. The folder appears whole or not at all."""
        import dask

        destination = check_destination(folder, self.inputs, folder=True).resolve()
        _require_replaceable(destination)
        staging = destination.with_name(f".{destination.name}-{os.urandom(8).hex()}")
        lesson, partitions = self._spread.lesson(self.sample), self._spread.partitions()
        paths = [staging / _PART.format(number) for number in range(len(partitions))]
        tasks = [dask.delayed(_write_part)(lesson, *part, path) for part, path in zip(partitions, paths, strict=True)]
        staging.mkdir()
        try:
            written = self._spread.compute(tasks)
            for leftover in set(staging.iterdir()) - set(paths):  # from a worker that died while writing
                leftover.unlink()
            _move_into_place(staging, destination)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self.notes.append(f"Wrote the forecasts of {sum(count for count, _ in written):,} series.")
        told = [
            f"In {path.name}: {note}"
            for path, (_, notes) in zip(paths, written, strict=True)
            for note in notes
            if note not in self.notes
        ]
        self.notes += told[:_MOST_PART_NOTES]
        if len(told) > _MOST_PART_NOTES:
            self.notes.append(f"{len(told) - _MOST_PART_NOTES:,} more such notes on single files are not shown.")
        return destination

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            "A forecast on a cluster has its table, leaderboard, backtest and report. Components, totals, saving and "
            "updating need every series on one machine: forecast without the cluster, or use result.sample."
        )

    explanation = cached_property(_refuse)
    lagged_table = cached_property(_refuse)
    total = update = predict = to_saved = _refuse


def _forecast_part(lesson: Lesson, rows: Any, future: Any, empty: Any) -> Any:
    return to_library(lesson.forecast(rows, future)[0], "pandas") if lesson.applies_to(rows) else empty


def _write_part(lesson: Lesson, rows: Any, future: Any, path: Path) -> tuple[int, list[str]]:
    """A partition has one file name, so a task that is run again replaces its rows instead of repeating them."""
    if not lesson.applies_to(rows):
        return 0, []
    table, notes = lesson.forecast(rows, future)
    with atomic_write(path) as temporary:
        table.write_parquet(temporary)
    return len(table) // lesson.example.horizon, notes


def _require_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and all(file.match("forecast-*.parquet") for file in folder.iterdir())):
        raise InputError(f"{folder} exists, and holds more than an earlier forecast. Give a new or empty folder.")


def _move_into_place(staging: Path, destination: Path) -> None:
    _require_replaceable(destination)
    earlier = staging.with_name(f"{staging.name}-earlier")
    if destination.exists():
        destination.rename(earlier)
    staging.rename(destination)
    shutil.rmtree(earlier, ignore_errors=True)
