import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import foretell as ft

EITHER = ["linear", "ridge", "polynomial", "sgd", "gradient_descent", "knn", "forest", "boosted", "neural"]


def with_bands(frame):
    band = pl.when(pl.col("price") < 220).then(pl.lit("low")).when(pl.col("price") < 380).then(pl.lit("mid"))
    return frame.with_columns(band=band.otherwise(pl.lit("top"))).drop("price")


def saved_and_opened(model, folder):
    return ft.load(model.save(folder / "model.foretell"))


@pytest.mark.parametrize("name", [*EITHER, "ransac", "gaussian_process", Lasso(0.1)], ids=str)
def test_every_regressor_learns_and_is_saved(houses, name, tmp_path):
    model, new = ft.fit(houses(150), target="price", models=name, split=2), houses(100, seed=1)
    predicted = model.predict(new)
    assert predicted.columns == [*new.columns, "prediction", "p10", "p90"]
    assert (predicted["prediction"] - new["price"]).std() < 0.4 * new["price"].std()
    assert_frame_equal(saved_and_opened(model, tmp_path).predict(new), predicted, check_exact=True)
    assert_frame_equal(model.predict(new[3]), predicted[3])


@pytest.mark.parametrize("name", [*EITHER, LinearSVC()], ids=str)
def test_every_classifier_learns_and_is_saved(houses, name, tmp_path):
    model, new = ft.fit(with_bands(houses(150)), target="band", models=name, split=2), with_bands(houses(100, seed=1))
    predicted = model.predict(new)
    assert (predicted["prediction"] == new["band"]).mean() > 0.72
    np.testing.assert_allclose(predicted["probability_low", "probability_mid", "probability_top"].sum_horizontal(), 1)
    assert_frame_equal(saved_and_opened(model, tmp_path).predict(new), predicted, check_exact=True)


def test_a_default_model_is_saved_as_arrays_and_text(default_model, tmp_path):
    opened = saved_and_opened(default_model, tmp_path)
    endings = {name.rpartition(".")[2] for name in zipfile.ZipFile(tmp_path / "model.foretell").namelist()}
    assert endings == {"json", "npy", "txt", "parquet"}
    for table in ("leaderboard", "importance", "coefficients", "held_out"):
        assert_frame_equal(getattr(opened, table), getattr(default_model, table))
    assert repr(opened) == repr(default_model)


def test_the_default_stack(houses):
    model = ft.fit(houses(500), target="price", split=5)
    board = model.leaderboard
    assert set(board["model"]) == {"ensemble", "boosted", "neural", "gaussian_process", "ridge", "baseline"}
    assert board["weight"].sum() == pytest.approx(1)
    assert board.filter(model="ensemble")["rmse"][0] < 1.03 * board["rmse"].min()
    assert model.importance["feature"][:2].to_list() == ["area", "district"]


def test_coefficients_are_in_the_columns_own_units():
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"a": random.normal(900, 50, 200), "b": random.random(200), "kind": ["x"] * 120 + ["z"] * 80})
    a, b = pl.col("a"), pl.col("b")
    frame = frame.with_columns(y=4 + 3 * a - 0.5 * a * b + 7 * b**2 + 9 * (pl.col("kind") == "z"))
    found = dict(ft.fit(frame, target="y", models="polynomial").coefficients.rows())
    expected = {"intercept": 4, "a": 3, "b": 0, "kind = z": 9, "a^2": 0, "a × b": -0.5, "b^2": 7}
    assert found == pytest.approx(expected, abs=1e-6)


def test_class_coefficients_are_log_odds():
    random = np.random.default_rng(0)
    x = random.normal(0, 10, 4000)
    frame = pl.DataFrame({"x": x, "y": (random.random(4000) < 1 / (1 + np.exp(1 - 0.2 * x))).astype(int)})
    model = ft.fit(frame, target="y", models="linear")
    assert model.coefficients["coefficient"].to_list() == pytest.approx([-1, 0.2], rel=0.1)
    actual, chances = model.held_out["actual"], model.held_out["probability_1"]
    assert model.leaderboard.row(0)[1:3] == pytest.approx((log_loss(actual, chances), roc_auc_score(actual, chances)))


def test_the_forest_predicts_as_scikit_learn_does():
    frame = pl.from_numpy(np.random.default_rng(0).normal(size=(100, 4)), ["a", "b", "c", "y"])
    settings = {"n_estimators": 15, "min_samples_leaf": 5, "max_features": 0.5}
    ours, theirs = (ft.fit(frame, models=each, search=settings) for each in ("forest", RandomForestRegressor()))
    new = frame.select(pl.all() * 0.9)
    np.testing.assert_allclose(ours.predict(new)["prediction"], theirs.predict(new)["prediction"], atol=1e-9)


@pytest.mark.parametrize("name", ["sgd", "gradient_descent"])
def test_the_loss_curve_falls_to_the_least_squares_error(houses, name):
    frame = houses(200)
    curve = ft.fit(frame, target="price", models=name, search={"epochs": 200}).loss_curve
    errors = ft.fit(frame, target="price", models="linear").predict(frame)["prediction"] - frame["price"]
    assert curve.height == 200 and curve["loss"][0] > curve["loss"][-1]
    assert curve["loss"][-1] == pytest.approx((errors**2).mean(), rel=0.02)


def test_ransac_marks_outliers_among_the_input_rows():
    x = np.linspace(0, 10, 60)
    y = pl.Series(3 * x + 1).scatter([5, 40], 500.0).scatter([2], None)
    model = ft.fit(pl.DataFrame({"x": x, "y": y}), models="ransac")
    assert list(np.flatnonzero(~model.inlier_mask)) == [2, 5, 40]
    assert model.coefficients["coefficient"].to_list() == pytest.approx([1, 3])


def test_ransac_where_most_targets_are_equal():
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"x": random.random(100), "y": np.append(np.full(70, 0.3), random.uniform(20, 30, 30))})
    assert ft.fit(frame, models="ransac").predict(frame)["prediction"].to_numpy() == pytest.approx(0.3)


def test_a_search_chooses_for_each_model_and_refits():
    x = np.random.default_rng(0).uniform(-2, 2, 120)
    frame = pl.DataFrame({"x": x, "y": x**3 - x})
    model = ft.fit(frame, models=["polynomial", "knn"], search={"degree": [1, 2, 3], "knn": {"n_neighbors": [50, 2]}})
    assert model.best_params == {"polynomial__degree": 3, "knn__n_neighbors": 2}
    assert model.search_results.height == 5 and model.search_results["settings"][0] == "degree=3"
    assert model.predict(pl.DataFrame({"x": [3.0]}))["prediction"][0] == pytest.approx(24)


def test_a_pipeline_may_pick_columns_by_name(houses):
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["area"])), Lasso())
    model = ft.fit(houses(100), target="price", models=pipeline, search={"lasso__alpha": [1e6, 0.1]})
    assert model.best_params == {"lasso__alpha": 0.1}
    assert model.importance.filter(pl.col("importance") > 0)["feature"].to_list() == ["area"]


def test_a_time_limit_still_gives_a_model(houses):
    model = ft.fit(houses(300), target="price", time_limit=1e-6)
    assert model.held_out["fold"].n_unique() == 1 and any("time limit" in note for note in model.notes)
    assert model.predict(houses(50))["prediction"].is_finite().all()


@pytest.mark.parametrize("method", ["mutual_info", "forest", "linear", "correlation"])
def test_selection_ignores_units_and_ranks_categories(houses, method):
    frame = houses(600).with_columns(pl.col("area") * 1e6, pl.col("age") / 1e6)
    assert ft.select_features(frame, "price", method=method, k=2) == ["area", "district"]
    assert ft.select_features(with_bands(frame), "band", method=method, k=1) == ["area"]
