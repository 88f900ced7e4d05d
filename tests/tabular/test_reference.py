"""Published figures, through the public interface."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils import shuffle

import foretell as ft


@pytest.fixture(scope="module")
def flights(shared_data):
    frame = pd.read_csv(shared_data / "classic" / "flights.csv")
    frame["date"] = pd.to_datetime(frame["year"].astype(str) + frame["month"], format="%Y%B")
    return frame.sample(frac=1.0, random_state=42)


@pytest.fixture(scope="module")
def housing(shared_data):
    frame = pd.read_csv(shared_data / "classic" / "housing.data", sep=r"\s+", header=None)
    return frame.rename(columns={5: "RM", 12: "LSTAT", 13: "MEDV"})


@pytest.fixture(scope="module")
def abalone(shared_data):
    return shuffle(pd.read_csv(shared_data / "classic" / "abalone.csv"), random_state=1)


def scores(model, name):
    return model.leaderboard.set_index("model").loc[name]


def test_moving_windows(flights):
    folds = list(ft.MovingWindowKFold(ts_column="date", n_splits=5).split(flights))
    assert [(len(train), len(test)) for train, test in folds] == [(size, 24) for size in (24, 48, 72, 96, 120)]
    assert list(folds[0][0][:6]) == [42, 128, 98, 91, 27, 72]
    assert list(folds[0][1][:6]) == [47, 48, 28, 16, 44, 125]


def test_clipped_windows(flights):
    trains, tests = zip(*ft.MovingWindowKFold(ts_column="date", clipping=True).split(flights), strict=True)
    assert {len(rows) for rows in trains + tests} == {24}
    np.testing.assert_array_equal(trains[1:], tests[:-1])


def test_one_split(flights):
    train, test = ft.ts_train_test_split(flights, ts_column="date", test_size=0.33)
    assert (len(train), len(test), list(test[:4])) == (96, 48, [40, 3, 31, 132])


@pytest.mark.parametrize(("name", "tolerance"), [("linear", 1e-8), ("sgd", 0.02), ("gradient_descent", 0.02)])
def test_slope_and_intercept(housing, name, tolerance):
    model = ft.fit(housing[["RM", "MEDV"]], target="MEDV", models=name)
    expected = {"intercept": -34.67062078, "RM": 9.10210898}
    assert dict(model.coefficients.to_numpy()) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("split", [ShuffleSplit(1, test_size=0.3, random_state=0), 0.3])
def test_training_and_test_errors(housing, split):
    model = ft.fit(housing, target="MEDV", models="linear", split=split)
    assert list(scores(model, "linear")[["train_mse", "mse"]]) == pytest.approx([19.958, 27.196], abs=5e-4)
    assert list(scores(model, "linear")[["train_r2", "r2"]]) == pytest.approx([0.7645, 0.6734], abs=5e-5)


@pytest.mark.parametrize(("degree", "r2"), [(1, 0.544), (2, 0.641), (3, 0.658)])
def test_polynomials(housing, degree, r2):
    model = ft.fit(housing[["LSTAT", "MEDV"]], target="MEDV", models="polynomial", search={"degree": degree})
    errors = model.predict(housing)["prediction"] - housing["MEDV"]
    assert 1 - errors.var() / housing["MEDV"].var() == pytest.approx(r2, abs=5e-4)


def test_ransac(housing):
    settings = {"residual_threshold": 5, "min_samples": 50}
    model = ft.fit(housing[["RM", "MEDV"]], target="MEDV", models="ransac", search=settings)
    near = (model.predict(housing)["prediction"] - housing["MEDV"]).abs() < 5
    assert (model.inlier_mask == near).mean() > 0.9 and 0.6 < near.mean() < 0.9
    assert [trace.name for trace in model.plot().data] == ["inliers", "outliers", "prediction"]


@pytest.mark.parametrize("one_hot", [False, True])
def test_mutual_information(abalone, one_hot):
    first = (pd.get_dummies(abalone) if one_hot else abalone)[: int(0.8 * len(abalone))]
    chosen = ft.select_features(first, "rings", method="mutual_info", k=4)
    assert set(chosen) == {"diameter", "height", "whole weight", "shell weight"}


def test_forest_importance(abalone):
    first = pd.get_dummies(abalone)[: int(0.8 * len(abalone))]
    assert ft.select_features(first, "rings", method="forest", k=None) == ["shell weight", "shucked weight"]


@pytest.mark.parametrize(("model", "fixed"), [(KNeighborsRegressor(), {}), ("knn", {"scale": False})])
def test_search(abalone, model, fixed):
    grid = {"n_neighbors": [3, 5, 7, 10, 25], "weights": ["uniform", "distance"]}
    fitted = ft.fit(abalone, target="rings", models=model, search=grid | fixed, split=KFold(5))
    assert fitted.best_params == {"n_neighbors": 25, "weights": "distance"} | fixed
    assert fitted.leaderboard["r2"][0] == pytest.approx(0.540, abs=0.003)


def test_default_stack(abalone):
    assert scores(ft.fit(abalone.drop(columns="sex"), target="rings"), "ensemble")["r2"] >= 0.56
