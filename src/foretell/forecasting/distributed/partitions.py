"""A table in partitions on a cluster: opening it, drawing a sample of its series, and sharing them out whole."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.errors import InputError, import_extra, option, subject
from foretell.forecasting.learning.cutoffs import sample_series
from foretell.forecasting.options import ForecastOptions
from foretell.locations import as_os_errors, is_location, locate
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.cleaning.ignoring import period_tables
from foretell.series.keys import find_series, tidy_keys
from foretell.table.frames import from_library
from foretell.table.names import require_columns
from foretell.table.reading import ReadOptions, Table
from foretell.table.reading.parquet import LiveFile, live_files, with_keys

_BUCKET, _ROUND = "_foretell_bucket", "_foretell_round"
_MERGED_AT_ONCE = 16
_CONNECT_SECONDS = 10
_PARTITION_BYTES = 64 * 1024**2  # as stored


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame)


class Partitioned:
    """A table, any later rows for it, and perhaps its future drivers."""

    def __init__(self, data: Any, future: Any, options: ForecastOptions, client: Any, later: bool = False) -> None:
        """`later` rows may be any table that one machine reads."""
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
        self.options, self.client = _with_events_read(options), client
        self.inputs = [locate(given) for given in (data, future) if is_location(given)]
        self.name = locate(data).name if is_location(data) else ""
        self._rounds = [self.open(data) if later else _open(data, options.by)]
        self._future = _open(future, options.by) if _is_shared_out(future) else options.read_beside(future)

    def open(self, data: Any, reading: ReadOptions | None = None) -> Any:
        """Any table as a Dask frame."""
        from dask.dataframe import from_pandas

        if not _is_shared_out(data):
            table = replace(self.options, reading=reading or self.options.reading).read(data)
            data = from_pandas(table.frame.to_pandas(use_pyarrow_extension_array=True), chunksize=1_000_000)
        return _open(data, self.options.by)

    def after(self, earlier: Self) -> Self:
        """These rows on top of earlier ones."""
        joined = copy(self)
        joined._rounds, joined.inputs = [*earlier._rounds, *self._rounds], [*earlier.inputs, *self.inputs]
        return joined

    @contextmanager
    def _scheduler(self) -> Iterator[Any]:
        if not isinstance(self.client, str):
            yield self.client
            return
        try:
            client = self._distributed.Client(self.client, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answered at {self.client!r} ({error}). Give its address, as tcp://HOST:PORT."
            ) from error
        with client:
            yield client

    def compute(self, tasks: Any) -> Any:
        with self._scheduler() as scheduler:
            return self._dask.compute(tasks, scheduler=scheduler)[0]

    def merged(self, merge: Callable[..., Any], tasks: list[Any], *arguments: Any) -> Any:
        """One task, by merging a few at a time."""
        while len(tasks) > 1:
            groups = (tasks[start : start + _MERGED_AT_ONCE] for start in range(0, len(tasks), _MERGED_AT_ONCE))
            tasks = [self._dask.delayed(merge)(group, *arguments) for group in groups]
        return tasks[0]

    def on_sample(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """What a worker makes of the options, the sample's rows and future drivers, and these arguments."""
        delayed, by, seed = self._dask.delayed, self.options.by, self.options.seed
        named = [delayed(_keys_of)(part, seed) for rows in self._rounds for part in rows[by].to_delayed()]
        keys = self.merged(_sample_keys, named, seed)

        def sampled(frame: Any) -> Any:
            return delayed(_joined)([delayed(_rows_of)(part, keys) for part in frame.to_delayed()])

        future = sampled(self._future) if is_dask_frame(self._future) else self.constant(self._future)
        rows = [sampled(each) for each in self._rounds]
        return self.compute(delayed(work)(self.constant(self.options), rows, future, *map(self.constant, arguments)))

    def partitions(self, *beside: Any, count: int | None = None) -> list[tuple[Any, ...]]:
        """Delayed rows, future drivers and shares of any further Dask frames, with each series whole in one tuple."""
        by, count = self.options.by, count or sum(rows.npartitions for rows in self._rounds)
        rounds = map(list, zip(*(_by_series(rows, by, count) for rows in self._rounds), strict=True))
        shared_out = is_dask_frame(self._future)
        future = _by_series(self._future, by, count) if shared_out else [self.constant(self._future)] * count
        return list(zip(rounds, future, *(_by_series(frame, by, count) for frame in beside), strict=True))

    def only_in_future(self) -> list[Note]:
        """A warning, if the future names series in full that have no rows."""
        by = self.options.by
        future: Any = self._future
        if future is None:
            return []
        if not is_dask_frame(future):
            if not set(by) <= set(future.frame.columns):
                return []
            future = self.open(future.frame.select(by).unique())
        count = sum(rows.npartitions for rows in self._rounds)
        shares = (
            _by_series(frame[by].map_partitions(_distinct, meta=frame[by]._meta), by, count)
            for frame in (future, *self._rounds)
        )
        new = pl.concat(self.compute([self._dask.delayed(_not_among)(*part) for part in zip(*shares, strict=True)]))
        named = [" / ".join(map(str, key)) for key in new.sort(by).head(3).rows()]
        return [wording.new_series_not_forecast(named, len(new))] if len(new) else []

    def constant(self, value: Any) -> Any:
        """Sent once, and not taken apart in search of tasks."""
        return self._dask.delayed(value, traverse=False)


def read_rounds(options: ForecastOptions, rounds: list[Any], times: Sequence[str] = ()) -> Table:
    """A later round's row takes the place of an earlier one's for the same series and time."""
    first, *later = (options.read(rows) for rows in [rows for rows in rounds if len(rows)] or rounds[:1])
    if not later:
        return first
    frames = (table.frame.with_columns(pl.lit(number).alias(_ROUND)) for number, table in enumerate([first, *later]))
    latest = pl.col(_ROUND) == pl.col(_ROUND).max().over(*options.by, *times)
    return replace(first, frame=pl.concat(frames, how="diagonal_relaxed").filter(latest).drop(_ROUND))


def _is_shared_out(data: Any) -> bool:
    return is_dask_frame(data) or (is_location(data) and locate(data).is_dir())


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


def _distinct(part: Any) -> Any:
    return part.drop_duplicates()


def _not_among(planned: Any, *rounds: Any) -> pl.DataFrame:
    keys = _text_keys(planned).filter(pl.any_horizontal(pl.all().is_not_null())).unique()
    return keys.join(pl.concat(map(_text_keys, rounds)), keys.columns, "anti", nulls_equal=True)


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


def _by_series(frame: Any, by: list[str], count: int) -> list[Any]:
    """Keys are hashed as text, so that a series lands in the same partition whatever type each table gave it."""
    marked = frame.map_partitions(_with_bucket, by, meta=frame._meta.assign(**{_BUCKET: 0}))
    return marked.shuffle(_BUCKET, ignore_index=True, npartitions=count).drop(columns=_BUCKET).to_delayed()


def _with_bucket(part: Any, by: list[str]) -> Any:
    return part.assign(**{_BUCKET: (_text_keys(part[by]).hash_rows().to_numpy() >> 32).astype(np.int64)})
