import io
import json
import zipfile
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foretell as ft
from foretell.saving.archive import read_archive, write_archive

TIMES = st.dates() | st.datetimes().map(lambda moment: moment.replace(fold=0))
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | TIMES
KEYS = st.sampled_from(["array", "dict", "estimator"]) | st.text()
NESTED = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner))


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.foretell"
    write_archive(path, "forecast", {"values": np.arange(50.0), "keys": pl.DataFrame({"shop": ["007"]})})
    return path


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | change(members)).items():
            archive.writestr(name, content)


def change_manifest(path, **entries):
    rewrite(path, lambda members: {"manifest.json": json.dumps(json.loads(members["manifest.json"]) | entries)})


@given(NESTED)
def test_plain_values_come_back(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "plain.foretell"
    write_archive(path, "any", {"value": value})
    assert repr(read_archive(path)) == repr((2, "any", {"value": value}))


def test_arrays_frames_and_long_text_come_back(tmp_path):
    frame = pl.DataFrame({"day": [date(2024, 2, 29)], "at": [datetime(2024, 3, 31, 1)], "name": ["NA"]})
    frame = frame.with_columns(pl.col("at").dt.replace_time_zone("Europe/Berlin"))
    contents = {"grid": np.eye(3, dtype=np.float32), "frame": frame, "column": frame["name"], "text": "é\r\n" * 5000}
    write_archive(tmp_path / "model", "any", contents | {"count": np.int64(3)})
    *_, back = read_archive(tmp_path / "model")
    assert back["grid"].dtype == np.float32 and back["grid"].flags.writeable and (back["grid"] == np.eye(3)).all()
    assert back["frame"].equals(frame) and back["frame"].schema == frame.schema
    assert (back["column"].to_list(), back["text"], back["count"]) == (["NA"], contents["text"], 3)


def common_estimators():
    from lightgbm import LGBMRegressor
    from sklearn import ensemble, linear_model, neighbors, neural_network, pipeline, preprocessing, svm

    return [
        pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()),
        ensemble.RandomForestRegressor(3),
        ensemble.GradientBoostingRegressor(n_estimators=3),
        ensemble.HistGradientBoostingRegressor(max_iter=3),
        neighbors.KNeighborsRegressor(),
        neural_network.MLPRegressor(hidden_layer_sizes=4, tol=10),
        svm.SVR(),
        LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
    ]


def test_common_estimators_open_without_being_named(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60, 2))
    estimators = [estimator.fit(rows, rows.sum(axis=1)) for estimator in common_estimators()]
    write_archive(tmp_path / "model", "any", {"estimators": estimators})
    for before, after in zip(estimators, read_archive(tmp_path / "model")[2]["estimators"], strict=True):
        np.testing.assert_array_equal(after.predict(rows), before.predict(rows))


def test_an_estimator_holding_a_function_must_be_trusted_by_name(tmp_path):
    from sklearn.preprocessing import FunctionTransformer

    write_archive(tmp_path / "model", "any", {"step": FunctionTransformer(json.dumps)})
    with pytest.raises(ft.InputError, match=r"json\.dumps"):
        read_archive(tmp_path / "model")
    assert read_archive(tmp_path / "model", ["json.dumps"])[2]["step"].func is json.dumps


def test_a_newer_format_asks_for_an_upgrade(saved):
    change_manifest(saved, format=3)
    with pytest.raises(ft.InputError, match=r"format 3.*newer.*Upgrade"):
        ft.load(saved)


def test_a_file_cannot_name_the_code_that_opens_it(saved):
    change_manifest(saved, kind="collections.Counter")
    with pytest.raises(ft.InputError, match="kind"):
        ft.load(saved)


def test_contents_that_make_no_model_are_damage(saved):
    with pytest.raises(ft.InputError, match="damaged"):
        ft.load(saved)


def test_a_cut_or_changed_file_is_refused_or_reads_the_same(saved):
    whole = saved.read_bytes()
    for position in range(0, len(whole), 17):
        saved.write_bytes(whole[:position])
        with pytest.raises(ft.InputError, match="damaged"):
            read_archive(saved)
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :])
        try:
            *_, contents = read_archive(saved)
        except ft.InputError:
            continue
        assert contents["values"].tolist() == list(range(50)) and contents["keys"].item() == "007"


def test_a_pickled_array_is_refused(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    rewrite(saved, lambda members: {"0.npy": pickled.getvalue()})
    with pytest.raises(ft.InputError, match="damaged"):
        read_archive(saved)


def test_a_file_that_unpacks_to_a_vast_size_is_refused(saved):
    rewrite(saved, lambda members: {"0.npy": bytes(20_000_000)})
    with pytest.raises(ft.InputError, match="unpacks"):
        read_archive(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ft.InputError, match=r"absent\.foretell"):
        ft.load(tmp_path / "absent.foretell")


def test_a_failed_save_leaves_the_old_file_whole(saved):
    before = saved.read_bytes()
    with pytest.raises(TypeError):
        write_archive(saved, "forecast", {"values": np.ones(9), "odd": object()})
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
