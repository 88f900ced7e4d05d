"""On a real cluster of worker processes, on loopback."""

import os
import subprocess
import sys
from dataclasses import dataclass

import polars as pl
import pytest
from interface.samples import priced, shops
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.forecasting.learning import cutoffs

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

MODELS = ["theta", "linear"]


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


def in_files(table, folder, count):
    """Rows in any order, so that every series is split over the files."""
    folder.mkdir()
    for number, part in enumerate(table.sample(fraction=1, shuffle=True, seed=0).iter_slices(len(table) // count + 1)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


def collected(result, time="month"):
    return pl.from_pandas(result.table.compute()).cast({time: pl.Date}).sort("shop", time)


def test_it_agrees_with_one_machine_whatever_the_partitioning(client):
    table = shops(cutoffs._MOST_SERIES + 200, 12)
    alone = ft.forecast(table, 3, by="shop", models=MODELS)
    for count in (1, 5):
        rows = dd.from_pandas(table.sort("month").to_pandas(), npartitions=count)
        spread = ft.forecast(rows, 3, by="shop", models=MODELS, client=client)
        assert len(spread.sample.table) < len(alone.table)
        assert_frame_equal(collected(spread), alone.table)
        assert spread.leaderboard["mase"].tolist() == pytest.approx(alone.leaderboard["mase"].to_list())


@pytest.mark.parametrize("spread_future", [False, True])
def test_drivers_reach_the_workers(client, spread_future):
    history, ahead = priced()
    future, options = (
        ahead.drop("sales"),
        {"by": "shop", "target": "sales", "models": "decomposition", "holidays": "US"},
    )
    alone = ft.forecast(history, 7, future=future, **options)
    future = dd.from_pandas(future.to_pandas(), npartitions=2) if spread_future else future
    spread = ft.forecast(dd.from_pandas(history.to_pandas(), npartitions=4), 7, future=future, client=client, **options)
    assert_frame_equal(collected(spread, "day"), alone.table)


def test_a_partition_of_series_without_values_is_left_out(client, tmp_path):
    table = shops(8).with_columns(pl.when(pl.col("shop") == "s000").then("sales"))
    result = ft.forecast(in_files(table, tmp_path / "sales", 3), 3, by="shop", models="naive", client=client)
    assert_frame_equal(collected(result), ft.forecast(table, 3, by="shop", models="naive").table)
    assert result.summary().subtitle.startswith("A sample from the cluster · sales · ")


def test_the_command_reads_a_folder_and_writes_one(client, tmp_path):
    table = shops(12)
    in_files(table, tmp_path / "sales", 3)
    arguments = f"forecast sales --by shop --horizon 3 --models theta -o out --scheduler {client.scheduler.address}"
    command = [sys.executable, "-c", "from foretell.cli import main; main()", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_frame_equal(
        pl.read_parquet(tmp_path / "out").sort("shop", "month"), ft.forecast(table, 3, models="theta").table
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "sales"]


def test_a_folder_is_read_as_on_one_machine(client, tmp_path):
    folder = tmp_path / "month=1999" / "sales"
    for key, rows in zip(["shop=1.1", "shop=1.10", "_temporary/shop=1.1"], shops(3).partition_by("shop"), strict=True):
        (folder / key).mkdir(parents=True)
        rows.drop("shop").write_parquet(folder / key / "0.parquet")
    alone = ft.forecast(folder, 3, models="naive").table
    assert alone["shop"].unique().sort().to_list() == ["1.1", "1.10"]
    assert_frame_equal(collected(ft.forecast(folder, 3, by="shop", models="naive", client=client)), alone)


def test_what_cannot_be_done_is_refused_and_leaves_nothing(client, tmp_path):
    folder = in_files(shops(), tmp_path / "sales", 2)
    for options, cause in [({}, "by="), ({"by": "store"}, "store"), ({"by": "shop", "hierarchy": True}, "hierarchy")]:
        with pytest.raises(ft.InputError, match=cause):
            ft.forecast(folder, 3, client=client, **options)
    result = ft.forecast(folder, 3, by="shop", models="naive", client=client)
    with pytest.raises(ft.InputError, match="one machine"):
        result.total("series")
    with pytest.raises(ft.InputError, match="holds more"):
        result.write(tmp_path)
    shops().with_columns(sales=1.0).write_parquet(folder / "0.parquet")
    with pytest.raises(ft.InputError, match="aggregate"):
        result.write(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["sales"]


def test_a_worker_that_dies_mid_run_loses_and_repeats_no_series(client, tmp_path):
    @dataclass(frozen=True)
    class Fatal(ft.models.Naive):
        """Ends the first worker that forecasts with it after the fuse is laid."""

        fuse: str = ""

        def predict(self, state, panel, task):
            try:
                os.rmdir(self.fuse)  # noqa: PTH106
            except FileNotFoundError:
                return super().predict(state, panel, task)
            os._exit(1)

    table, fuse = shops(40), tmp_path / "fuse"
    result = ft.forecast(in_files(table, tmp_path / "sales", 6), 3, by="shop", models=Fatal(str(fuse)), client=client)
    workers = set(client.run(os.getpid).values())
    fuse.mkdir()
    written = pl.read_parquet(result.write(tmp_path / "out"))
    assert not fuse.exists()
    assert set(client.run(os.getpid).values()) != workers
    assert_frame_equal(written.sort("shop", "month"), ft.forecast(table, 3, models="naive").table)
