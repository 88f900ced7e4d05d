"""Estimators, weights, explanations, and the forms that rows come in."""

from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import foretell as ft


@parametrize_with_checks([ft.Regressor("ridge", threads=1), ft.Classifier("ridge", threads=1)])
def test_the_estimators_pass_scikit_learns_checks(estimator, check):
    check(estimator)


def test_one_class_is_named_as_the_cause_however_few_the_rows():
    with pytest.raises(ft.InputError, match="one class"):
        ft.Classifier().fit(np.arange(10)[:, None], np.arange(10) // 5, sample_weight=np.arange(10) // 5)


def test_the_estimators_are_fit_and_work_in_a_search(houses):
    frame = houses(120).to_pandas()
    X, y = frame.drop(columns="price"), frame["price"]
    search = GridSearchCV(ft.Regressor(), {"models": ["knn", "linear"]}, cv=2).fit(X, y)
    assert search.best_params_ == {"models": "linear"}
    assert list(search.predict(X)) == list(ft.fit(frame, "price", models="linear").predict(X)["prediction"])
    pipeline = make_pipeline(StandardScaler(), ft.Classifier("ridge")).fit(X[["area"]], np.where(y > 280, "a", "b"))
    assert list(pipeline.predict(pd.DataFrame({"area": [190, 40]}))) == ["a", "b"]


def two_markets(rows=400):
    """The rows that weigh have a slope of 2, and the others of -2."""
    random = np.random.default_rng(0)
    x, heavy = random.uniform(-1, 1, rows), np.arange(rows) % 2 == 0
    return pl.DataFrame(
        {"x": x, "w": np.where(heavy, 50, 0.5), "y": np.where(heavy, 2, -2) * x + random.normal(0, 0.1, rows)}
    )


@pytest.mark.parametrize(
    "models",
    [
        "boosted",
        "neural",
        "gaussian_process",
        "ridge",
        "sgd",
        "knn",
        KNeighborsRegressor(),
        make_pipeline(StandardScaler(), Ridge()),
    ],
    ids=str,
)
def test_models_and_scores_follow_the_weights(models):
    model = ft.fit(two_markets(), "y", weight="w", models=models, split=2)
    assert model.features == ["x"] and model.leaderboard["r2"][0] > 0.8
    assert model.predict({"x": 0.7})["prediction"][0] == pytest.approx(1.4, abs=0.25)


def test_weighted_least_squares_is_scikit_learns():
    frame = two_markets().with_columns(w=pl.int_range(pl.len()) % 5)
    theirs = LinearRegression().fit(frame[["x"]], frame["y"], frame["w"])
    ours = ft.fit(frame[["x"]].to_numpy(), frame["y"].to_numpy(), weight=frame["w"].to_numpy(), models="linear")
    assert ours.coefficients["coefficient"].to_list() == pytest.approx([theirs.intercept_, *theirs.coef_])
    assert ours.predict(np.array([[1.0]]))["prediction"][0] == pytest.approx(theirs.intercept_ + theirs.coef_[0])


def test_a_target_given_as_the_tables_own_column_is_no_feature(houses):
    frame = houses(50).to_pandas()
    assert ft.fit(frame, frame["price"], models="ridge").features == ["area", "district", "age", "sold"]


def test_an_explanation_adds_up_and_credits_the_right_columns(default_model, houses, tmp_path):
    new = houses(5, seed=1)
    explained = ft.load(default_model.save(tmp_path / "m")).explain(new)
    assert explained.columns == ["baseline", "area", "district", "age", "sold"]
    assert explained.sum_horizontal().to_list() == pytest.approx(default_model.predict(new)["prediction"].to_list())
    assert explained["baseline"].to_numpy() == pytest.approx(houses(500)["price"].mean(), rel=0.02)
    assert explained["area"].to_numpy() == pytest.approx(
        2 * (new["area"] - houses(500)["area"].mean()).to_numpy(), abs=10
    )
    assert default_model.apply(new[2], explain=True).table["explain_area"][0] == pytest.approx(explained["area"][2])


@pytest.mark.parametrize("target", ["dear", "district"])
def test_an_explanation_of_classes_adds_up_to_log_odds(houses, target):
    frame = houses(200).with_columns(dear=pl.col("price") > 300).drop("price")
    model = ft.fit(frame, target, models=["boosted", "ridge"], split=2)
    chances = model.predict(frame[:4]).select(pl.selectors.starts_with("probability_")).to_numpy()
    chance = chances[:, 1] if target == "dear" else chances.max(axis=1)
    assert model.explain(frame[:4]).sum_horizontal().to_numpy() == pytest.approx(
        np.log(chance / (1 - chance)), abs=1e-5
    )


def test_rows_may_be_dicts_a_pandas_row_or_an_array(default_model, houses):
    new = houses(3).drop("price")
    expected, dicts = default_model.predict(new), new.to_dicts()
    assert_frame_equal(default_model.predict(dicts), expected)
    assert_frame_equal(default_model.predict(new.to_dict(as_series=False)), expected)
    first = pytest.approx(expected["prediction"][0])
    from_json = dicts[0] | {"sold": dicts[0]["sold"].isoformat(), "age": float("nan")}
    for row in (dicts[0], from_json, from_json | {"area": str(dicts[0]["area"])}, np.array(new.rows(), object)):
        assert default_model.predict(row)["prediction"][0] == first
    assert default_model.predict(new.to_pandas().set_axis(list("abc")).loc["a"])["prediction"]["a"] == first
    for row, message in (
        ({"area": 3}, "lack 'district'"),
        (dicts[0] | {"area": "big"}, "'big'"),
        ({}, "empty"),
        ([], "shape"),
    ):
        with pytest.raises(ft.InputError, match=message):
            default_model.predict(row)


class Area(TransformerMixin, BaseEstimator):
    seen: ClassVar[set] = set()

    def fit(self, X, y):
        return self

    def transform(self, X):
        self.seen.add(type(X))
        return X[["area"]]


def test_a_pipeline_gets_the_users_own_frames(houses):
    frame = houses(60)
    for given in (frame, frame.to_pandas()):
        Area.seen.clear()
        model = ft.fit(given, "price", models=make_pipeline(Area(), Ridge()))
        assert model.explain(frame[:2])["age"].to_list() == [0, 0] and Area.seen == {type(given)}
    selecting = make_column_transformer((StandardScaler(), make_column_selector("^area$")))
    for first in (selecting, FunctionTransformer(lambda X: X[:, :1])):
        assert ft.fit(frame.to_pandas(), "price", models=make_pipeline(first, Ridge())).leaderboard["r2"][0] > 0.8


@pytest.mark.parametrize(
    ("target", "combiner"), [("price", Ridge()), ("price", "linear"), ("dear", LogisticRegression())]
)
def test_a_stack_takes_a_second_level_of_ones_choice(houses, target, combiner, tmp_path):
    frame = houses(200) if target == "price" else houses(200).with_columns(dear=pl.col("price") > 300).drop("price")
    model = ft.fit(frame, target, models=["knn", "ridge"], combiner=combiner)
    assert model.leaderboard.filter(model="ensemble")[0, 3] > 0.8
    assert not model.predict(frame).equals(ft.fit(frame, target, models=["knn", "ridge"]).predict(frame))
    assert_frame_equal(ft.load(model.save(tmp_path / "m")).predict(frame), model.predict(frame))
    assert model.report(tmp_path / "r.html").stat().st_size


def test_a_polynomial_is_plain_least_squares_on_few_rows():
    x, y = np.random.default_rng(0).normal(size=(2, 12, 1))
    theirs = make_pipeline(PolynomialFeatures(4), LinearRegression()).fit(x, y).predict(x)[:, 0]
    ours = ft.fit(x, y, models="polynomial", search={"degree": 4}).predict(x)["prediction"]
    assert ours.to_numpy() == pytest.approx(theirs)


@pytest.mark.parametrize("other", [{}, {"z": [0, 1, 0]}])
def test_a_line_through_three_rows(other, tmp_path):
    model = ft.fit(pl.DataFrame({"x": [1, 2, 3], "y": [3, 5, 7]} | other), "y", models="linear")
    model = ft.load(model.save(tmp_path / "m"))
    assert model.predict({"x": 10, "z": 0})[:, -3:].row(0) == (pytest.approx(21), None, None)
    assert [note.code for note in model.warnings] == ["nothing_held_out"] and model.held_out.is_empty()
    assert model.leaderboard["r2"].count() == 0 and "too few to check" in repr(model)
    assert model.report(tmp_path / "r.html").stat().st_size


def test_a_share_is_held_out_by_time_by_group_or_by_class(houses):
    frame = houses(200).with_columns(street=pl.int_range(pl.len()) // 10)
    later = ft.fit(frame, "price", time="sold", split=0.3, models="ridge").held_out
    assert later["time"].min() == frame["sold"].sort()[140]
    rows = ft.fit(frame, "price", group="street", split=0.3, models="ridge").held_out["row"]
    assert (len(rows), (rows // 10).n_unique()) == (60, 6)
    actual = ft.fit(frame, "district", split=0.3, models="ridge").held_out["actual"]
    assert (actual == "north").sum() == pytest.approx(0.3 * (frame["district"] == "north").sum(), abs=1)


def test_a_flat_array_is_one_row_for_a_model_of_several_columns():
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = ft.fit(X, X @ [1, 2, 3], models="linear")
    assert model.predict(X[0])["prediction"].to_list() == pytest.approx([X[0] @ [1, 2, 3]])
    assert model.predict([1, 0, 1])["prediction"].to_list() == pytest.approx([4])


def test_the_exploring_jobs_take_arrays_and_dicts_as_fit_does():
    X = np.random.default_rng(0).normal(size=(60, 2)) + 9 * (np.arange(60) % 2)[:, None]
    frame = pl.DataFrame({"x0": X[:, 0], "x1": X[:, 1]})
    for given in (X, X.tolist(), frame.to_dicts(), frame.to_dict(as_series=False)):
        assert_frame_equal(ft.cluster(given, k=2).table, ft.cluster(frame, k=2).table)
