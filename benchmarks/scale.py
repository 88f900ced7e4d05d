"""The command on many monthly series, on one machine and on a local Dask cluster: time and peak memory."""

import os
import resource
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from harness import Comparison, main, run_python, timed
from monthly import HORIZON, generated_history

SERIES_PER_FILE = 10_000


def write_series(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count // SERIES_PER_FILE):
        table = generated_history(SERIES_PER_FILE, seed=number)
        table.with_columns(pl.col("item") + number * SERIES_PER_FILE).write_parquet(folder / f"{number}.parquet")
    return folder


def compare(quick: bool) -> Iterator[Comparison]:
    # In order of memory, since the peak that the system reports is over all finished runs.
    for count, preset in [(20_000, "fast")] if quick else [(100_000, "default"), (1_000_000, "fast")]:
        with tempfile.TemporaryDirectory() as scratch:
            yield from compare_on(Path(scratch), count, preset)


def compare_on(scratch: Path, count: int, preset: str) -> Iterator[Comparison]:
    from distributed import LocalCluster

    sales = write_series(scratch / "sales", count)
    options = ["--by", "item", "--horizon", HORIZON, "--preset", preset]
    command = partial(run_python, "-m", "foretell", "forecast", sales, *options)
    alone, _ = timed(partial(command, "-o", scratch / "alone.parquet"))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    yield Comparison(f"{count:,} series, {preset}", alone, measure="peak GB", score=peak)

    with LocalCluster(n_workers=os.cpu_count(), threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster:
        spread, _ = timed(partial(command, "-o", scratch / "out", "--scheduler", cluster.scheduler_address))
    one, other = (
        pl.read_parquet(scratch / name).sort("item", "month")["forecast"] for name in ("alone.parquet", "out")
    )
    difference = (other / one - 1).abs().max()
    yield Comparison(f"{count:,} series, {preset}, cluster", spread, "one machine", alone, "difference", difference)


if __name__ == "__main__":
    main(compare)
