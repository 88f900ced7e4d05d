"""Forecast on a Dask cluster: one worker learns from a sample of the series, and all apply its recipe to their own.

The sample is the one that a single machine would take, and the rest is the same code, so the forecasts are the same.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foretell.errors import InputError, import_extra
from foretell.forecasting import engine, tables
from foretell.forecasting.cutoffs import choose_series
from foretell.forecasting.outcome import Recipe
from foretell.forecasting.request import Request
from foretell.forecasting.result import ForecastResult
from foretell.series.dataset import Dataset
from foretell.series.keys import find_series, tidy_keys
from foretell.series.updating import like
from foretell.table.frames import from_library
from foretell.table.names import require_columns

_BUCKET = "_foretell_bucket"
_MERGED_AT_ONCE = 16
_CONNECT_SECONDS = 10


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame)


@dataclass(frozen=True, eq=False)
class Lesson:
    """What each worker needs to forecast its own series."""

    request: Request
    example: Dataset  # one series, which carries how the sample was read and where it ends
    recipe: Recipe

    def applies_to(self, rows: Any) -> bool:
        """A partition may be empty, or hold only series without a value, which one machine leaves out too."""
        target = self.example.target  # a table with dates as columns has no such column
        return bool(rows[target].notna().any() if target in rows.columns else len(rows))

    def forecast(self, rows: Any, future: Any) -> tuple[pl.DataFrame, list[str]]:
        """The table of forecasts for the series in one partition, and the engine's notes on them."""
        given = like(self.example, self.request.read(rows), self.request.read_future(future))
        problem = self.request.pose(given)
        outcome = problem.apply(self.recipe)
        names = tables.column_names(given, problem.settings.levels)
        return tables.forecast_table(problem, outcome.forecasts, names), outcome.notes


class Spread:
    """A table, and perhaps its future drivers, in partitions on a cluster."""

    def __init__(self, data: Any, future: Any, request: Request, client: Any) -> None:
        self._dask, self._distributed, _ = (
            import_extra(module, "dask", "Forecasting on a cluster") for module in ("dask", "distributed", "pyarrow")
        )
        if not isinstance(client, str | self._distributed.Client | None):
            raise InputError(f"client is {client!r}. Give a Dask client, or the address of its scheduler.")
        if request.hierarchy:
            raise InputError("A hierarchy joins all the series, so it cannot run on a cluster. Leave one of them out.")
        if not request.by:
            raise InputError("A cluster shares out the series, so it must be told their columns. Name them with --by.")
        self._request, self._client = _with_events_read(request), client
        self.inputs = [Path(given).expanduser() for given in (data, future) if _is_path(given)]
        self._name = Path(data).name if _is_path(data) else ""
        self._rows = _open(data, request.by)
        spread = is_dask_frame(future) or (_is_path(future) and Path(future).expanduser().is_dir())
        self._future = _open(future, request.by) if spread else request.read_future(future)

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

    def learn(self) -> ForecastResult:
        """The forecast of the backtested sample, which is all of the data that the driver ever holds."""
        delayed, by, seed = self._dask.delayed, self._request.by, self._request.settings.seed
        keys = [delayed(_keys_of)(part, seed) for part in self._rows[by].to_delayed()]
        while len(keys) > 1:
            groups = (keys[start : start + _MERGED_AT_ONCE] for start in range(0, len(keys), _MERGED_AT_ONCE))
            keys = [delayed(_sample_keys)(group, seed) for group in groups]

        def sampled(frame: Any) -> Any:
            return delayed(_joined)([delayed(_rows_of)(part, keys[0]) for part in frame.to_delayed()])

        future = sampled(self._future) if is_dask_frame(self._future) else self.constant(self._future)
        return self.compute(delayed(_learn)(self.constant(self._request), sampled(self._rows), future, self._name))

    def partitions(self) -> list[tuple[Any, Any]]:
        """Delayed rows and future drivers, with each series whole in one pair."""
        count = self._rows.npartitions
        rows = _by_series(self._rows, self._request.by, count)
        if is_dask_frame(self._future):
            return list(zip(rows, _by_series(self._future, self._request.by, count), strict=True))
        future = self.constant(self._future)
        return [(part, future) for part in rows]

    def constant(self, value: Any) -> Any:
        """Sent once, and not taken apart in search of tasks."""
        return self._dask.delayed(value, traverse=False)

    def lesson(self, sample: ForecastResult) -> Any:
        given = sample.problem.given
        example = given.take(given.panel.last.argmax(axis=0, keepdims=True))
        return self.constant(Lesson(self._request, example, sample.evidence.recipe))


def _with_events_read(request: Request) -> Request:
    """A file of events may be on the driver alone, or named from its working folder."""
    holidays = request.series_options["holidays"]
    if holidays is None:
        return request
    given = holidays if isinstance(holidays, list | tuple) else [holidays]
    read = [request.read_future(item) if _is_path(item) and Path(item).is_file() else item for item in given]
    return replace(request, series_options=request.series_options | {"holidays": read})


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
    return keys[engine.sample_series(keys, seed)]


def _rows_of(part: Any, keys: pl.DataFrame) -> pl.DataFrame:
    sampled = part[find_series(keys, _text_keys(part[keys.columns])) >= 0]
    return from_library(sampled.reset_index(drop=True))[0]


def _joined(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([piece for piece in pieces if len(piece)] or pieces[:1], how="vertical_relaxed")


def _learn(request: Request, rows: pl.DataFrame, future: Any, name: str) -> ForecastResult:
    given = replace(request.read_series(request.read(rows), request.read_future(future)), name=name)
    if given.by != request.by:
        raise InputError("A cluster forecasts one column at a time. Name it with --target.")
    problem = request.pose(given.take(choose_series(given.panel, given.grid_horizon, request.settings.seed)))
    evidence = problem.learn()
    return ForecastResult(problem, evidence, problem.apply(evidence.recipe))


def _by_series(frame: Any, by: list[str], count: int) -> list[Any]:
    """Keys are hashed as text, so that a series lands in the same partition whatever type each table gave it."""
    marked = frame.map_partitions(_with_bucket, by, meta=frame._meta.assign(**{_BUCKET: 0}))
    return marked.shuffle(_BUCKET, ignore_index=True, npartitions=count).drop(columns=_BUCKET).to_delayed()


def _with_bucket(part: Any, by: list[str]) -> Any:
    return part.assign(**{_BUCKET: (_text_keys(part[by]).hash_rows().to_numpy() >> 32).astype(np.int64)})
