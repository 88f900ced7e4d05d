"""On a real cluster of worker processes, on loopback."""

import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import pytest
from interface.samples import priced, shops
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.forecasting.distributed import tasks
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


def foretell(arguments, folder):
    command = [sys.executable, "-c", "from foretell.cli import main; main()", *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def split(table, month):
    return table.filter(pl.col("month") < month), table.filter(pl.col("month") >= month)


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
    done = foretell(arguments, tmp_path)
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
        result.paths()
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


def test_a_saved_model_forecasts_the_grown_folder_without_a_backtest(client, tmp_path):
    old, new = split(shops(12, 50), date(2019, 1, 1))
    new = pl.concat([new, shops(13, 50).filter(shop="s012")])
    folder, first = in_files(old, tmp_path / "sales", 3), ft.forecast(old, 3, models=["naive", "linear"])
    result = ft.forecast(folder, 3, by="shop", models=["naive", "linear"], client=client)
    expected, saved = first.update(new).table, ft.load(result.save(tmp_path / "model"))
    assert_frame_equal(collected(result.update(new)), expected)
    with pytest.raises(ft.InputError, match="only the end"):
        saved.update(new, client=client)
    with pytest.raises(ft.InputError, match="holds no rows"):
        saved.write(tmp_path / "out")

    new.write_parquet(folder / "new.parquet")
    updated = saved.update(folder, client=client)
    assert_frame_equal(collected(updated), expected)
    assert updated.leaderboard.equals(result.leaderboard)  # down to the seconds that the backtest took
    done = foretell(f"predict model sales -o out --save next --scheduler {client.scheduler.address}", tmp_path)
    assert done.returncode == 0, done.stderr
    assert_frame_equal(pl.read_parquet(tmp_path / "out").sort("shop", "month"), expected)
    assert isinstance(ft.load(tmp_path / "next"), ft.DistributedResult)


@pytest.fixture(scope="module")
def large(client):
    """More series than the sample holds. Some have ended, and some are a month late."""
    table = shops(cutoffs._MOST_SERIES + 100, 24)
    number = pl.col("shop").str.slice(1).cast(int)
    old, new = split(table.with_columns(region=number % 2), date(2016, 11, 1))
    last = pl.when(number % 10 == 3).then(date(2016, 3, 1)).when(number % 50 == 0).then(date(2016, 9, 1))
    old, options = old.filter(pl.col("month") <= last.otherwise("month")), {"by": ["region", "shop"], "models": "naive"}
    spread = ft.forecast(dd.from_pandas(old.to_pandas(), npartitions=3), 4, client=client, **options)
    return ft.forecast(old, 4, **options), spread, new


@pytest.mark.parametrize(
    "plan",
    [
        {"over": "series"},
        {"over": ["series", "time"], "steps": 2, "quantiles": [0.1, 0.9], "above": 9e7},
        {"over": "series", "by": "region", "per": "year", "to_date": True},
        {"per": "quarter", "above": pl.DataFrame({"shop": ["s001"], "budget": [130.0]})},
    ],
)
def test_totals_agree_with_one_machine(large, plan):
    alone, spread = large[0].total(**plan), pl.from_pandas(large[1].total(**plan))
    drawn = [name for name in ("p10", "p50", "p90", "chance_above") if name in alone.columns]
    assert spread.columns == alone.columns
    assert_frame_equal(spread.cast(alone.schema).drop(drawn), alone.drop(drawn))
    width = (alone["p90"] - alone["p10"]).to_numpy()
    for edge in ("p10", "p90"):
        assert np.mean(np.abs(spread[edge] - alone[edge]).to_numpy() / width) < 0.05
    if "above" in plan:
        assert_frame_equal(spread[["chance_above"]], alone[["chance_above"]], abs_tol=0.1)


def test_scores_agree_with_one_machine(large):
    alone, spread, new = large
    assert spread.summary().headline.startswith("For a sample of 3,000 series only")
    expected, found = alone.evaluate(new), ft.evaluate(spread, dd.from_pandas(new.to_pandas(), npartitions=2))
    assert_frame_equal(pl.from_pandas(found.scores), expected.scores)
    assert_frame_equal(pl.from_pandas(found.by_series).sort("region", "shop"), expected.by_series)


def test_a_series_has_ended_by_the_samples_measure_and_not_its_partitions(large):
    sample = large[1]._forecast
    early = sample.given.panel.take(np.flatnonzero(sample.given.panel.last == sample.given.panel.last.min()))
    assert tasks.Learned.of(sample).ended(early).all()
    assert tasks.Learned.of(sample).ended(sample.given.panel).sum() == len(early)


def test_an_update_has_no_rows_for_the_past_or_for_series_that_have_ended(large):
    alone, spread, new = large
    new = new.filter(pl.col("shop").str.slice(1).cast(int).mod(10).is_in([3, 7]).not_(), month=date(2016, 11, 1))
    alone, spread = alone.update(new), spread.update(new)
    assert alone.table["month"].min() == date(2016, 12, 1)
    assert_frame_equal(collected(spread), alone.table.sort("shop", "month"))
    assert spread.total("series")["forecast"].tolist() == pytest.approx(alone.total("series")["forecast"].to_list())


@pytest.mark.parametrize("spread_future", [False, True])
def test_a_series_that_stopped_or_ended_needs_no_future_even_alone_in_a_partition(client, spread_future):
    shop, month, table = pl.col("shop"), pl.col("month"), shops(5, 39)
    table = table.with_columns(price=np.random.default_rng(0).uniform(2, 4, len(table)))
    history, future = split(table, date(2018, 1, 1))
    history = history.with_columns(pl.col("sales") * ((shop != "s000") | (month < date(2017, 1, 1))))
    history, future = history.filter((shop != "s001") | (month < date(2017, 1, 1))), future.drop("sales")
    options, future = {"by": "shop", "target": "sales", "models": "linear"}, future.filter(shop > "s001")
    alone = ft.forecast(history, 3, future=future, **options)
    future = dd.from_pandas(future.to_pandas(), npartitions=2) if spread_future else future
    rows = dd.from_pandas(history.to_pandas(), npartitions=16)
    assert_frame_equal(collected(ft.forecast(rows, 3, future=future, client=client, **options)), alone.table)


@pytest.fixture
def small_sample(client, monkeypatch):
    """Of 20 series, here and on the workers."""

    def hold(count):
        from foretell.forecasting.learning import cutoffs

        cutoffs._MOST_SERIES = count

    usual = cutoffs._MOST_SERIES
    monkeypatch.setattr(cutoffs, "_MOST_SERIES", 20)
    client.run(hold, 20)
    yield
    client.run(hold, usual)


@pytest.mark.parametrize("spread_future", [False, True])
def test_only_a_series_without_history_is_warned_of(client, small_sample, spread_future):
    table = shops(30, 27)
    history, future = split(table.with_columns(price=np.arange(len(table)) % 7), date(2017, 1, 1))
    rows, future = dd.from_pandas(history.filter(pl.col("shop") != "s029").to_pandas(), 3), future.drop("sales")
    future = dd.from_pandas(future.to_pandas(), npartitions=2) if spread_future else future
    result = ft.forecast(rows, 3, by="shop", target="sales", models="linear", future=future, client=client)
    told = [(note.code, note.series) for note in result.warnings if "no history" in note]
    assert told == [("new_series_not_forecast", ["s029"])]
    assert result.summary().figures[-1].label == "The next 3 months, for a sample of 20 series only"


@pytest.mark.parametrize("late", [False, True])
def test_a_landing_has_every_series_in_the_period_that_a_late_one_has_yet_to_close(client, small_sample, late):
    shop, month = pl.col("shop"), pl.col("month")
    last = pl.when(shop < "s003").then(date(2017, 1, 1)).when((shop == "s007") & late).then(date(2017, 11, 1))
    table = shops(30, 36).filter(month <= last.otherwise(month))
    spread = ft.forecast(dd.from_pandas(table.to_pandas(), npartitions=12), 3, by="shop", models="naive", client=client)
    plan = {"over": "series", "per": "year", "to_date": True}
    alone, found = ft.forecast(table, 3, models="naive").total(**plan), pl.from_pandas(spread.total(**plan))
    assert len(alone) == 1 + late
    assert_frame_equal(found.cast(alone.schema).drop("p10", "p50", "p90"), alone.drop("p10", "p50", "p90"))


def test_a_part_period_at_the_end_is_left_out_of_every_partition(client):
    table = shops(12, 48)
    noise = np.random.default_rng(0).lognormal(0, 0.25, len(table))
    table = table.with_columns(pl.col("sales") * noise * pl.when(month=date(2018, 12, 1)).then(0.4).otherwise(1))
    alone = ft.forecast(table, 3, preset="fast")
    assert alone._forecast.ensemble.peers.odd_steps == 1
    spread = ft.forecast(dd.from_pandas(table.to_pandas(), npartitions=6), 3, by="shop", preset="fast", client=client)
    assert_frame_equal(collected(spread), alone.table)


def test_actuals_that_no_forecast_of_a_partition_meets_are_passed_over(client, small_sample):
    history, actuals = split(shops(30, 38), date(2018, 1, 1))
    history = history.filter(pl.col("shop") != "s029")
    late = pl.col("month") > date(2017, 6, 1)
    actuals = pl.concat([actuals.filter(pl.col("shop").is_in(["s003", "s029"])), history.filter(late, shop="s004")])
    spread = ft.forecast(
        dd.from_pandas(history.to_pandas(), npartitions=12), 3, by="shop", models="naive", client=client
    )
    expected = ft.forecast(history, 3, models="naive").evaluate(actuals)
    assert_frame_equal(pl.from_pandas(spread.evaluate(actuals).scores), expected.scores)
