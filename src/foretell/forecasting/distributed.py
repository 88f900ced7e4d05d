"""Forecast on a Dask cluster: one worker learns from a sample of the series, and all apply its ensemble to their own.

The sample is the one that a single machine would take, and the rest is the same code, so the forecasts are the same.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
import polars as pl

from foretell.destinations import check_destination, writing_to
from foretell.errors import InputError, import_extra, names_flags, option, options_as_flags, subject
from foretell.forecasting import pipeline, tables
from foretell.forecasting.ensemble import Ensemble, Member
from foretell.forecasting.learning.backtest import Backtest
from foretell.forecasting.learning.cutoffs import choose_series, sample_series
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.result import ForecastResult
from foretell.locations import as_os_errors, is_location, is_remote, locate, sizes_under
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
from foretell.table.reading.parquet import LiveFile, live_files, with_keys
from foretell.table.writing import write_table

_Learned: TypeAlias = tuple[ForecastOptions, Dataset, Ensemble, Backtest]
_PART = "forecast-{:05}.parquet"
_MOST_PART_NOTES = 5
_BUCKET = "_foretell_bucket"
_MERGED_AT_ONCE = 16
_CONNECT_SECONDS = 10
_PARTITION_BYTES = 64 * 1024**2  # as stored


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
        """Have the workers write `table` as Parquet files in `folder`, a path or a URL, once all are whole."""
        import dask

        destination = check_destination(folder, self.inputs, folder=True).resolve()
        learned, partitions = self._learned(), self._data.partitions()
        names = [_PART.format(number) for number in range(len(partitions))]
        with _replacing(destination, names) as staging:
            pairs = zip(partitions, names, strict=True)
            written = self._data.compute(
                [dask.delayed(_write_part)(learned, *part, str(staging / name)) for part, name in pairs]
            )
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


def _write_part(learned: _Learned, rows: Any, future: Any, path: str) -> tuple[int, list[Note]]:
    """A partition has one file name, so a task that is run again replaces its rows instead of repeating them."""
    if not (forecast := _forecast_rows(learned, rows, future)):
        return 0, []
    write_table(tables.forecast_table(forecast), path)
    return len(forecast.dataset.panel), forecast.notes


@contextmanager
def _replacing(folder: Any, names: list[str]) -> Iterator[Path]:
    """A hidden folder for the files of these names, which then take the place of an earlier forecast's."""
    hidden = f".foretell-{os.urandom(8).hex()}"
    staging: Any = folder / hidden if is_remote(folder) else folder.with_name(hidden)
    with writing_to(folder):
        _earlier_files(folder)
        if not is_remote(folder):
            staging.mkdir()
    try:
        yield staging
        with writing_to(folder):
            earlier = _earlier_files(folder)
            written: dict[Any, int] = sizes_under(staging)
            for leftover in [file for file in written if file.name not in names]:  # from a worker that died
                leftover.unlink()
            if is_remote(folder):
                # Object storage cannot rename a folder, so the files are copied within the store.
                folder.fs.copy([file.path for file in written], [(folder / file.name).path for file in written])
                for stale in {file.name for file in earlier} - {file.name for file in written}:
                    (folder / stale).unlink()
            else:
                if folder.exists():
                    folder.rename(staging.with_name(f"{hidden}-earlier"))
                staging.rename(folder)
                shutil.rmtree(staging.with_name(f"{hidden}-earlier"), ignore_errors=True)
    finally:
        with suppress(OSError), as_os_errors(folder):
            if is_remote(folder):
                folder.fs.rm(staging.path, recursive=True)
            else:
                shutil.rmtree(staging)


def _earlier_files(folder: Path) -> list[Path]:
    files = {file: file.relative_to(folder).parts for file in sizes_under(folder)}
    earlier = {file: parts for file, parts in files.items() if not parts[0].startswith(".foretell-")}
    if folder.is_file() or any(
        len(parts) > 1 or not fnmatch(parts[0], "forecast-*.parquet") for parts in earlier.values()
    ):
        raise InputError(f"{folder} exists, and holds more than an earlier forecast. Give a new or empty folder.")
    return list(earlier)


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
        self.inputs = [locate(given) for given in (data, future) if is_location(given)]
        self._name = locate(data).name if is_location(data) else ""
        self._rows = _open(data, options.by)
        shared_out = is_dask_frame(future) or (is_location(future) and locate(future).is_dir())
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
    read = [options.read_beside(item) if is_location(item) and locate(item).is_file() else item for item in given]
    return replace(options, series=options.series | {"holidays": read})


def _read_folder(folder: Path) -> Any:
    """A partition for each file, or for each share of a large one's row groups."""
    from dask.dataframe import from_map

    try:
        with as_os_errors(folder):
            files = [LiveFile(folder, folder.stat().st_size, {})] if folder.is_file() else live_files(folder)
            counts = [-(-file.size // _PARTITION_BYTES) or 1 for file in files]
            shares = [(file, share, count) for file, count in zip(files, counts, strict=True) for share in range(count)]
            meta = _read_share((files[0], -1, 1))
    except (OSError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot read {folder} as Parquet ({error}). Give a folder of Parquet files.") from error
    return from_map(_read_share, shares, meta=meta, enforce_metadata=False)


def _read_share(part: tuple[LiveFile, int, int], columns: list[str] | None = None) -> Any:
    from pyarrow.parquet import ParquetFile

    file, share, count = part
    with file.path.open("rb") as stream:
        stored = ParquetFile(stream)
        groups = [group for group in range(stored.num_row_groups) if group * count // stored.num_row_groups == share]
        names = stored.schema_arrow.names
        # The keys alone still need one column, for the number of rows.
        wanted = None if columns is None else [name for name in names if name in columns] or names[:1]
        rows = with_keys(from_library(stored.read_row_groups(groups, wanted))[0].lazy(), file.keys)
    return rows.select(columns or pl.all()).collect().to_pandas(use_pyarrow_extension_array=True)


def _open(data: Any, by: list[str]) -> Any:
    if is_location(data):
        data = _read_folder(locate(data).absolute())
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
