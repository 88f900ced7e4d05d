import sys

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import foretell as ft
from foretell.explore.embed.model import UmapLayout


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pl.DataFrame(random.normal(size=(200, 4)) @ random.normal(size=(4, 4)) * [1, 10, 1e3, 1], list("abcd"))


def test_pca_is_standardised(frame):
    result, theirs = ft.embed(frame, dimensions=3), PCA(3).fit(scale(frame.to_numpy()))
    assert result.explained == pytest.approx(theirs.explained_variance_ratio_)
    assert result.loadings["feature"].to_list() == frame.columns
    assert result.loadings.drop("feature").to_numpy() == pytest.approx(theirs.components_.T)
    assert result.table["dim1", "dim2", "dim3"].to_numpy() == pytest.approx(theirs.transform(scale(frame.to_numpy())))


def test_new_rows_are_placed_by_the_training_rows_alone(frame):
    result, new = ft.embed(frame[:150], exclude="d"), frame[150:].drop("d")
    wild = pl.concat([new, new * 1000])
    assert result.predict(wild).head(50).equals(result.predict(new))


def test_the_plot_takes_its_colour_from_any_column(frame):
    result = ft.embed(frame.with_columns(side=pl.when(pl.col("a") > 0).then(pl.lit("x")).otherwise(pl.lit("y"))))
    assert {trace.name for trace in result.plot().data} == {"x", "y"}
    assert len(result.plot("b").data[0].marker.color) == 200
    with pytest.raises(ft.InputError, match="no column 'e'"):
        result.plot("e")


def test_abalone_lie_in_a_band_for_each_sex(shared_data):
    table = ft.embed(shared_data / "classic" / "abalone.csv").table
    bands = table.group_by("sex").agg(low=pl.col("dim2").min(), high=pl.col("dim2").max()).sort("low")
    assert bands.height == 3
    assert (bands["high"][:-1] < bands["low"][1:]).all()


def test_too_many_dimensions(frame):
    with pytest.raises(ft.InputError, match="Lower dimensions to 4"):
        ft.embed(frame, dimensions=5)


def test_umap_says_how_to_install_it(frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    with pytest.raises(ft.InputError, match=r"foretell\[umap\]"):
        ft.embed(frame, "umap")


def test_a_layout_places_new_points_among_their_neighbours():
    layout = UmapLayout(np.array([[0.0], [1.0], [50.0]]), np.array([[10.0], [20.0], [-99.0]]))
    assert layout.place(np.array([[1.0], [0.5]]))[:, 0] == pytest.approx([20, 15], abs=1e-3)


def test_umap_keeps_groups_apart(tmp_path):
    pytest.importorskip("umap")
    rows, labels = make_blobs(330, 8, centers=3, random_state=0)
    result = ft.embed(pl.DataFrame(rows[:300]), "umap")
    result.report(tmp_path / "report.html")
    places = ft.load(result.save(tmp_path / "model")).predict(pl.DataFrame(rows))["dim1", "dim2"].to_numpy()
    centres = np.array([places[:300][labels[:300] == label].mean(axis=0) for label in range(3)])
    assert (np.linalg.norm(places[:, None] - centres, axis=2).argmin(axis=1) == labels).all()


def test_transform_gives_the_dimensions_alone():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), ["a", "b", "select", "dim1"])
    result = ft.embed(frame, threads=1)
    expected = result.table["dim1", "dim2"]
    assert result.transform(frame).equals(expected)
    assert pl.from_pandas(result.transform(frame.to_pandas())).equals(expected)
    assert pl.DataFrame(result.transform(frame.to_arrow())).equals(expected)
