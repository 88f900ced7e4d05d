"""Forecast on a Dask cluster: one worker learns from a sample of the series, and all apply its ensemble to their own.

The sample is the one that a single machine would take, and the rest is the same code, so the forecasts are the same.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
import polars as pl

from foretell.destinations import atomic_write, check_destination
from foretell.errors import InputError, import_extra, names_flags, option, options_as_flags, subject
from foretell.forecasting import pipeline, tables
from foretell.forecasting.ensemble import Ensemble, Member
from foretell.forecasting.learning.backtest import Backtest
from foretell.forecasting.learning.cutoffs import choose_series, sample_series
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.result import ForecastResult
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Result
from foretell.series.cleaning.ignoring import period_tables
from foretell.series.dataset import Dataset
from foretell.series.keys import find_series, tidy_keys
from foretell.series.updating import like
from foretell.table.frames import from_library, to_library
from foretell.table.names import require_columns

_Learned: TypeAlias = tuple[ForecastOptions, Dataset, Ensemble, Backtest]
_PART = "forecast-{:05}.parquet"
_MOST_PART_NOTES = 5
_BUCKET = "_foretell_bucket"
_MERGED_AT_ONCE = 16
_CONNECT_SECONDS = 10


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame)


class NotOnCluster(InputError, AttributeError):
    """For what only a forecast on one machine has."""


class DistributedResult(Result):
    """`table` is a Dask frame of every series. The leaderboard, backtest and report are those of `sample`."""

    def __init__(self, data: Any, future: Any, options: ForecastOptions, client: Any) -> None:
        self._data = _Partitioned(data, future, options, client)
        self._forecast = self._data.learn()
        self.inputs = self._data.inputs
        self.sample = ForecastResult(self._forecast, self.inputs)
        self.notes = [wording.cluster_sampled(len(self._forecast.dataset.panel)), *self.sample.notes]

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(ForecastResult, name):
            raise AttributeError(f"'DistributedResult' object has no attribute {name!r}")
        raise NotOnCluster(
            f"{name} needs every series on one machine. Forecast without the cluster, or use result.sample."
        )

    @cached_property
    def leaderboard(self) -> Any:
        """Each model's errors in the sample's backtest, and the ensemble's; best first."""
        return to_library(self._forecast.backtest.leaderboard, "pandas")

    @cached_property
    def backtest(self) -> Any:
        """Every held-out forecast of the sample, beside what happened."""
        return to_library(tables.backtest_table(self._forecast), "pandas")

    @property
    def models(self) -> dict[str, Member]:
        """The members of the ensemble, as fitted to the sample."""
        return self.sample.models

    @cached_property
    def table(self) -> Any:
        """Computed when asked. Each partition holds whole series, sorted by series, then time."""
        import dask.dataframe

        empty, learned = to_library(self.sample.main_table().head(1), "pandas").head(0), self._learned()
        parts = [dask.delayed(_forecast_part)(learned, *part, empty) for part in self._data.partitions()]
        return dask.dataframe.from_delayed(parts, meta=empty, verify_meta=False)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Have the workers write `table` as Parquet files in `folder`, which appears whole or not at all."""
        import dask

        destination = check_destination(folder, self.inputs, folder=True).resolve()
        _require_replaceable(destination)
        staging = destination.with_name(f".{destination.name}-{os.urandom(8).hex()}")
        learned, partitions = self._learned(), self._data.partitions()
        paths = [staging / _PART.format(number) for number in range(len(partitions))]
        tasks = [dask.delayed(_write_part)(learned, *part, path) for part, path in zip(partitions, paths, strict=True)]
        staging.mkdir()
        try:
            written = self._data.compute(tasks)
            for leftover in set(staging.iterdir()) - set(paths):  # from a worker that died while writing
                leftover.unlink()
            _move_into_place(staging, destination)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        told = list(dict.fromkeys(note for _, notes in written for note in notes if note not in self.notes))
        self.notes += [wording.forecasts_written(sum(count for count, _ in written)), *told[:_MOST_PART_NOTES]]
        if len(told) > _MOST_PART_NOTES:
            self.notes.append(wording.more_notes_on_files(len(told) - _MOST_PART_NOTES))
        return destination

    def summary(self) -> Summary:
        summary = self.sample.summary()
        return replace(summary, subtitle=f"A sample from the cluster · {summary.subtitle}")

    def sections(self) -> list[Section]:
        return self.sample.sections()

    def main_chart(self) -> Chart:
        return self.sample.main_chart()

    def _learned(self) -> Any:
        """What each worker needs. One series carries how the sample was read, and where it ends."""
        sample = self._forecast
        example = sample.given.take(sample.given.panel.last.argmax(axis=0, keepdims=True))
        backtest = replace(sample.backtest, forecasts={})
        return self._data.constant((sample.options, example, sample.ensemble.for_other_series(), backtest))


def _forecast_rows(learned: _Learned, rows: Any, future: Any) -> Forecast | None:
    """None for a partition that is empty, or holds only series without a value, which one machine leaves out too."""
    options, example, ensemble, backtest = learned
    # A table with dates as columns has no target column.
    if not (rows[example.target].notna().any() if example.target in rows.columns else len(rows)):
        return None
    return pipeline.run(like(example, options.read(rows), options.read_beside(future)), options, (ensemble, backtest))


def _forecast_part(learned: _Learned, rows: Any, future: Any, empty: Any) -> Any:
    forecast = _forecast_rows(learned, rows, future)
    return to_library(tables.forecast_table(forecast), "pandas") if forecast else empty


def _write_part(learned: _Learned, rows: Any, future: Any, path: Path) -> tuple[int, list[Note]]:
    """A partition has one file name, so a task that is run again replaces its rows instead of repeating them."""
    if not (forecast := _forecast_rows(learned, rows, future)):
        return 0, []
    with atomic_write(path) as temporary:
        tables.forecast_table(forecast).write_parquet(temporary)
    return len(forecast.dataset.panel), forecast.notes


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


class _Partitioned:
    """A table, and perhaps its future drivers, in partitions on a cluster."""

    def __init__(self, data: Any, future: Any, options: ForecastOptions, client: Any) -> None:
        self._dask, self._distributed, _ = (
            import_extra(module, "dask", "Forecasting on a cluster") for module in ("dask", "distributed", "pyarrow")
        )
        if not isinstance(client, str | self._distributed.Client | None):
            raise InputError(f"{subject('client')} is {client!r}. Give a Dask client, or the address of its scheduler.")
        if options.hierarchy:
            raise InputError("A hierarchy joins all the series, so it cannot run on a cluster. Leave one of them out.")
        if not options.by:
            raise InputError(
                f"A cluster shares out the series, so it must be told their columns. Name them with {option('by')}."
            )
        self._options, self._client = _with_events_read(options), client
        self.inputs = [Path(given).expanduser() for given in (data, future) if _is_path(given)]
        self._name = Path(data).name if _is_path(data) else ""
        self._rows = _open(data, options.by)
        shared_out = is_dask_frame(future) or (_is_path(future) and Path(future).expanduser().is_dir())
        self._future = _open(future, options.by) if shared_out else options.read_beside(future)

    @contextmanager
    def _scheduler(self) -> Iterator[Any]:
        if not isinstance(self._client, str):
            yield self._client
            return
        try:
            client = self._distributed.Client(self._client, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answered at {self._client!r} ({error}). Give its address, as tcp://HOST:PORT."
            ) from error
        with client:
            yield client

    def compute(self, tasks: Any) -> Any:
        with self._scheduler() as scheduler:
            return self._dask.compute(tasks, scheduler=scheduler)[0]

    def learn(self) -> Forecast:
        """The forecast of the backtested sample, which is all of the data that the driver ever holds."""
        delayed, by, seed = self._dask.delayed, self._options.by, self._options.seed
        keys = [delayed(_keys_of)(part, seed) for part in self._rows[by].to_delayed()]
        while len(keys) > 1:
            groups = (keys[start : start + _MERGED_AT_ONCE] for start in range(0, len(keys), _MERGED_AT_ONCE))
            keys = [delayed(_sample_keys)(group, seed) for group in groups]

        def sampled(frame: Any) -> Any:
            return delayed(_joined)([delayed(_rows_of)(part, keys[0]) for part in frame.to_delayed()])

        future = sampled(self._future) if is_dask_frame(self._future) else self.constant(self._future)
        return self.compute(
            delayed(_learn)(self.constant(self._options), sampled(self._rows), future, self._name, names_flags())
        )

    def partitions(self) -> list[tuple[Any, Any]]:
        """Delayed rows and future drivers, with each series whole in one pair."""
        count = self._rows.npartitions
        rows = _by_series(self._rows, self._options.by, count)
        if is_dask_frame(self._future):
            return list(zip(rows, _by_series(self._future, self._options.by, count), strict=True))
        future = self.constant(self._future)
        return [(part, future) for part in rows]

    def constant(self, value: Any) -> Any:
        """Sent once, and not taken apart in search of tasks."""
        return self._dask.delayed(value, traverse=False)


def _with_events_read(options: ForecastOptions) -> ForecastOptions:
    """A file of events may be on the driver alone, or named from its working folder."""
    if (ignore := options.series["ignore"]) is not None:
        options = replace(options, series=options.series | {"ignore": period_tables(ignore, options.reading)})
    holidays = options.series["holidays"]
    if holidays is None:
        return options
    given = holidays if isinstance(holidays, list | tuple) else [holidays]
    read = [options.read_beside(item) if _is_path(item) and Path(item).is_file() else item for item in given]
    return replace(options, series=options.series | {"holidays": read})


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _read_folder(path: Path) -> Any:
    from dask.dataframe import read_parquet
    from pyarrow.dataset import dataset

    try:
        files = dataset(path)
        # Folders named like `shop=north` give their files a column, but some writers keep it in the files too.
        folders = {part.partition("=")[0] for file in files.files[:1] for part in Path(file).parts if "=" in part}
        partitioning = "hive" if folders - set(files.schema.names) else None
        return read_parquet(path, dtype_backend="pyarrow", dataset={"partitioning": partitioning})
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path} as Parquet ({error}). Give a folder of Parquet files.") from error


def _open(data: Any, by: list[str]) -> Any:
    if _is_path(data):
        data = _read_folder(Path(data).expanduser())
    if not is_dask_frame(data):
        raise InputError(
            f"On a cluster the data must be a Dask frame or a folder of Parquet files, not a {type(data).__name__}."
        )
    if data.index.name is not None or data.index.dtype.kind == "M":
        data = data.reset_index(drop=data.index.name in data.columns)
    require_columns(pl.DataFrame(schema=[str(name) for name in data.columns]), by, "by")
    return data


def _text_keys(part: Any) -> pl.DataFrame:
    return tidy_keys(from_library(part.reset_index(drop=True))[0]).cast(pl.String)


def _keys_of(part: Any, seed: int) -> pl.DataFrame:
    return _sample_keys([_text_keys(part.drop_duplicates())], seed)


def _sample_keys(pieces: list[pl.DataFrame], seed: int) -> pl.DataFrame:
    keys = pl.concat(pieces).unique()
    return keys[sample_series(keys, seed)]


def _rows_of(part: Any, keys: pl.DataFrame) -> pl.DataFrame:
    sampled = part[find_series(keys, _text_keys(part[keys.columns])) >= 0]
    return from_library(sampled.reset_index(drop=True))[0]


def _joined(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([piece for piece in pieces if len(piece)] or pieces[:1], how="vertical_relaxed")


def _learn(options: ForecastOptions, rows: pl.DataFrame, future: Any, name: str, flags: bool) -> Forecast:
    with options_as_flags(flags):
        given = replace(options.read_dataset(options.read(rows), options.read_beside(future)), name=name)
        if given.by != options.by:
            raise InputError(f"A cluster forecasts one column at a time. Name it with {option('target')}.")
        return pipeline.run(given.take(choose_series(given.panel, given.grid_horizon, options.seed)), options)


def _by_series(frame: Any, by: list[str], count: int) -> list[Any]:
    """Keys are hashed as text, so that a series lands in the same partition whatever type each table gave it."""
    marked = frame.map_partitions(_with_bucket, by, meta=frame._meta.assign(**{_BUCKET: 0}))
    return marked.shuffle(_BUCKET, ignore_index=True, npartitions=count).drop(columns=_BUCKET).to_delayed()


def _with_bucket(part: Any, by: list[str]) -> Any:
    return part.assign(**{_BUCKET: (_text_keys(part[by]).hash_rows().to_numpy() >> 32).astype(np.int64)})
