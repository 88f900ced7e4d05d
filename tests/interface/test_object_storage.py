"""Against an S3-compatible server on loopback, with made-up credentials."""

import os
import subprocess
import sys

import polars as pl
import pytest
from interface.samples import shops
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.table.reading import read_table

s3fs = pytest.importorskip("s3fs")
moto_server = pytest.importorskip("moto.server")

SALES = shops(6)


@pytest.fixture(scope="module")
def store():
    server = moto_server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = {"AWS_ENDPOINT_URL": address, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    settings |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    settings |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    with pytest.MonkeyPatch.context() as patch:
        # Nothing of the machine's own may send a request elsewhere.
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_")) or "proxy" in name.lower()]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        files = s3fs.S3FileSystem(endpoint_url=address, key="test", secret="test", use_listings_cache=False)
        files.mkdir("shop")
        files.pipe("shop/sales.csv", SALES.write_csv().encode())
        for (name,), rows in SALES.partition_by("shop", as_dict=True, include_key=False).items():
            for folder in ("sales", "sales/_temporary"):
                with files.open(f"shop/{folder}/shop={name}/0.parquet", "wb") as stream:
                    rows.write_parquet(stream)
        yield files
        s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def expected():
    return ft.forecast(SALES, 3, models="naive").table


def test_tables_folders_reports_and_models(store):
    assert read_table("s3://shop/sales/shop=s000/0.parquet").frame.columns == ["month", "sales"]
    for source in ("s3://shop/sales.csv", "s3://shop/sales/"):
        result = ft.forecast(source, 3, models="naive")
        assert_frame_equal(result.table, expected())
    result.report("s3://shop/new/report.html")
    assert b"<html" in store.cat("shop/new/report.html")
    assert_frame_equal(ft.load(result.save("s3://shop/new/sales.foretell")).table, expected())


def test_the_command(store):
    words = "forecast s3://shop/sales.csv --horizon 3 --models naive -o s3://shop/a.parquet --save s3://shop/a.foretell"
    done = subprocess.run([sys.executable, "-m", "foretell", *words.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_frame_equal(pl.read_parquet(store.cat("shop/a.parquet")), expected())
    assert_frame_equal(ft.load("s3://shop/a.foretell").table, expected())


def test_mistakes_are_named_and_lose_nothing(store):
    result = ft.forecast("s3://shop/sales.csv", 3, models="naive")
    for mistake, cause in [
        (lambda: read_table("s3://shop/absent.csv"), "no file"),
        (lambda: read_table("s3://absent/sales.csv"), "no file"),
        (lambda: read_table("ftp://127.0.0.1/sales.csv"), "not in object storage"),
        (lambda: ft.load("s3://shop/absent.foretell"), "No such file"),
        (lambda: result.save("s3://absent/a.foretell"), "Cannot write"),
        (lambda: result.save("s3://shop/sales.csv"), "overwrite the input"),
        (lambda: result.save("s3://shop/sales"), "is a folder"),
    ]:
        with pytest.raises(ft.InputError, match=cause):
            mistake()
    assert store.cat("shop/sales.csv") == SALES.write_csv().encode()


def test_a_cluster_reads_and_replaces_folders(store):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    store.pipe("shop/out/forecast-00099.parquet", b"an earlier run's")
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        result = ft.forecast("s3://shop/sales", 3, by="shop", models="naive", client=client)
        result.write("s3://shop/out/")
        with pytest.raises(ft.InputError, match="holds more"):
            result.write("s3://shop")
    assert all(key.startswith("shop/out/forecast-0000") for key in store.find("shop/out"))
    assert_frame_equal(read_table("s3://shop/out").frame.sort("shop", "month"), expected())
