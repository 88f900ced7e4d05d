"""Explorations saved in format 1 must open in every release. Never write the files in format1/ again."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft

FOLDER = Path(__file__).parent / "format1"
NAMES = ["kmeans", "dbscan", "remoteness", "isolation_forest", "lof", "series", "pca", "umap", "mixture", "lda"]


@pytest.mark.parametrize("name", NAMES)
def test_an_exploration_in_format_1_answers_as_it_did(name):
    model, expected = ft.load(FOLDER / f"{name}.foretell"), pl.read_csv(FOLDER / f"{name}.csv")
    answer = model.predict(FOLDER / "new.csv").select(expected.columns)
    assert_frame_equal(answer, expected, rel_tol=1e-4, abs_tol=1e-5)
    assert model.sections()


@pytest.mark.parametrize(
    "name", ["series_by", "series_zone", "series_targets", "peaks", "hdbscan", "cosine", "no_clusters"]
)
def test_rows_within_and_beyond_those_explored_get_the_answers_they_did(name, tmp_path):
    model, expected = ft.load(FOLDER / f"{name}.foretell"), pl.read_parquet(FOLDER / f"{name}.parquet")
    rows = expected.drop("cluster", "anomaly_score", "is_anomaly", "reason", strict=False)
    for each in (model, ft.load(model.save(tmp_path / "again"))):
        assert_frame_equal(each.apply(rows).table, expected, rel_tol=1e-6, abs_tol=1e-8)
        assert each.sections()
