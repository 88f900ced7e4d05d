import inspect
import re
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import foretell as ft


def test_a_new_category_gets_a_prediction_and_a_note(default_model, houses):
    new = houses(1).with_columns(area=100.0, district=pl.lit("harbour"))
    notes = list(default_model.notes)
    with pytest.warns(ft.InputWarning, match="'harbour'"):
        assert 230 < default_model.predict(new)["prediction"][0] < 320
    [warning] = default_model.apply(new).warnings
    assert (warning.code, warning.facts["examples"]) == ("new_category", ["harbour"])
    assert default_model.notes == notes


def test_columns_in_another_order(default_model, houses):
    usual = default_model.predict(houses(20))
    assert_frame_equal(default_model.predict(houses(20)[:, ::-1]), usual, check_column_order=False)
    assert "another order" in default_model.apply(houses(20)[:, ::-1]).notes[-1]


def test_a_missing_column_is_an_error_and_a_blank_one_is_not(default_model, houses):
    with pytest.raises(ft.InputError, match="lack 'area'"):
        default_model.predict(houses(5).drop("area"))
    blank = pl.DataFrame(dict.fromkeys(default_model.features, (None,)))
    assert 50 < default_model.apply(blank).table["prediction"][0] < 510


def test_pandas_rows_keep_their_index_and_their_columns(default_model, houses):
    new = houses(3).to_pandas().assign(prediction="mine").set_axis([7, 3, 5])
    predicted = default_model.predict(new)
    assert list(predicted.index) == [7, 3, 5] and list(predicted["prediction_2"]) == ["mine"] * 3


def test_odd_column_names_show_unchanged(houses):
    names = {"area": "площадь [м²]", "district": "a:b.*", "age": '{"x", y}', "sold": "sold on", "price": "цена, ₽"}
    model = ft.fit(houses(100).rename(names), target="цена, ₽", time="sold on", models=["boosted", "ridge"])
    assert set(model.importance["feature"]) == set(names.values()) - {"цена, ₽"}
    assert model.predict(houses(5).rename(names)).columns[:5] == list(names.values())
    assert "Effect of a:b.*" in [chart.title for chart in model.sections()[0].blocks[-1].blocks]


def test_columns_of_every_kind(tmp_path):
    steps = np.random.default_rng(0).integers(0, 20, 60).tolist()
    frame = pl.DataFrame(
        {
            "flag": [step > 9 for step in steps],
            "wait": [timedelta(hours=step) for step in steps],
            "clock": [time(step) for step in steps],
            "day": [date(2020, 1, 1) + timedelta(50 * step) if step else None for step in steps],
            "huge": [np.inf if step == 3 else step * 1e12 for step in steps],
            "once": [1.5, *[None] * 59],
            "same": 1,
            "nested": [[step] for step in steps],
            "y": np.array(steps) * 1e-12,
        }
    )
    model = ft.fit(frame, split=2)
    assert model.features == ["flag", "wait", "clock", "day", "huge", "once"]
    assert ft.load(model.save(tmp_path / "m")).predict(frame)["prediction"].to_numpy() * 1e12 == pytest.approx(
        steps, abs=1
    )
    assert model.report(tmp_path / "r.html").stat().st_size


@pytest.mark.parametrize("target", [[0.0] * 9 + [2.5], list("aaaaaaabbc"), [1.0, 2, 3, 4, 5, 6, 7, 8, 9, 99]], ids=str)
@pytest.mark.parametrize("settings", [{}, {"time": "x"}, {"group": "kind"}], ids=str)
def test_ten_rows_are_enough(target, settings):
    frame = pl.DataFrame({"x": np.arange(10) / 2, "kind": list("ababababab"), "y": target})
    model = ft.fit(frame, task=None if "a" in target else "regression", **settings)
    assert model.predict(frame)[:, -2:].select(pl.all().is_finite()).to_numpy().all()
    assert len(model.sections()) >= 3


def test_codes_stay_text_in_a_file_of_new_rows(tmp_path):
    frame = pl.DataFrame({"shop": ["007", "7", "A1"] * 20, "y": np.tile([1.5, 20.5, 40.5], 20)})
    (tmp_path / "new.csv").write_text("shop,note\n007,a\n7,b\n")
    predicted = ft.fit(frame, models="linear").predict(tmp_path / "new.csv")
    assert predicted["shop"].to_list() == ["007", "7"]
    assert predicted["prediction"].to_list() == pytest.approx([1.5, 20.5])


@pytest.mark.parametrize(
    ("target", "task"),
    [
        ([True, False] * 30, "classification"),
        ([0, 1, 2] * 20, "classification"),
        (["1", "2", "3+"] * 20, "classification"),
        ([0] * 30 + [1] * 20 + [2] * 8 + [3] * 2, "regression"),
        ([0.5, 1.5, 2.5] * 20, "regression"),
    ],
)
def test_the_task_is_inferred_and_stated(houses, target, task):
    model = ft.fit(houses(60).with_columns(y=pl.Series(target)), models="ridge")
    assert model.task == task and any(task in note for note in model.notes)


def with_word(column):
    return lambda frame: frame.with_columns(frame[column].round(2).cast(pl.String).scatter(6, "ask"))


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (None, {"target": "prize"}, "no column 'prize'.*Did you mean 'price'"),
        (None, {"target": None}, "target="),
        (None, {"target": "sold"}, "holds Date"),
        (None, {"target": "district", "task": "regression"}, "'district' holds"),
        (None, {"task": "classification"}, "too many for classes"),
        (None, {"models": LogisticRegression(), "task": "regression"}, "cannot do regression"),
        (None, {"models": "xgboost"}, "Choose one of: boosted"),
        (None, {"search": {"depth": [1]}}, "no chosen model has"),
        (None, {"models": "forest", "search": {"max_depth": [-3]}}, "max_depth"),
        (None, {"models": "sgd", "search": {"learning_rate": 50}}, "diverged"),
        (None, {"models": "polynomial", "search": {"degree": 10**9}}, "Lower the degree"),
        (None, {"split": "monthly"}, "split"),
        (None, {"select": 0}, "select"),
        (None, {"time_limit": -1}, "time_limit"),
        (None, {"group": "price"}, "both target= and group="),
        (lambda frame: frame.with_columns(price=3), {}, "constant"),
        (lambda frame: frame.head(4), {}, "Too few rows"),
        (lambda frame: frame.select("price"), {}, "No column is left"),
        (lambda frame: frame.with_columns(sold=date(2024, 1, 1)), {"time": "sold"}, "two or more distinct times"),
        (lambda frame: frame.with_columns(frame["price"].scatter(2, np.inf)), {}, "'inf' in row 3"),
        (with_word("price"), {}, "'ask' in row 7"),
        (None, {"split": 1.5}, "a share between"),
        (None, {"weight": "age"}, "'age' is a blank in row 1"),
        (None, {"costs": {"a": 2}}, "is for classes"),
        (None, {"target": "district", "costs": {"east": 2}}, "class 'east'"),
        (None, {"target": "district", "costs": ["north=-1"]}, "above 0"),
        (None, {"combiner": "best"}, "combiner is 'best'"),
        (None, {"target": np.arange(5)}, "one value for each row"),
    ],
)
def test_bad_input_is_explained(houses, change, settings, message):
    with pytest.raises(ft.InputError, match=message):
        ft.fit(change(houses(60)) if change else houses(60), **{"target": "price"} | settings)


def test_the_library_prints_and_warns_nothing(capfd, recwarn):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 40), "y": np.arange(40) > 20})
    ft.fit(frame, models=["boosted", LogisticRegression(max_iter=1)]).predict(frame)
    assert capfd.readouterr() == ("", "") and not recwarn.list


@pytest.mark.parametrize("column", ["area", "price"])
def test_a_number_too_large_to_square_is_named(houses, column):
    frame = houses(50)
    with pytest.raises(ft.InputError, match=f"'{column}' holds 1.7e\\+308 in row 4"):
        ft.fit(frame.with_columns(frame[column].scatter(3, 1.7e308)), target="price")


def test_a_number_too_large_to_square_is_named_in_new_rows(default_model, houses):
    with pytest.raises(ft.InputError, match="'area' holds"):
        default_model.predict(houses(1).with_columns(area=-1e300))


def test_a_class_spelt_in_two_ways_is_noted(houses):
    frame = houses(60)
    model = ft.fit(frame.with_columns(frame["district"].scatter(0, "North")), target="district", models="ridge")
    assert any("both 'north' and 'North'" in note for note in model.notes)


def test_one_pair_of_positions_is_a_split(houses):
    train, test = ft.ts_train_test_split(frame := houses(60))
    assert ft.fit(frame, target="price", models="ridge", split=(train, test)).held_out["row"].to_list() == sorted(test)


@pytest.mark.parametrize("public", [ft.fit, ft.select_features, ft.ts_train_test_split, ft.MovingWindowKFold])
def test_every_parameter_is_documented_and_a_mistyped_one_is_named(public):
    described = re.findall(r"^    (\w[\w, ]*):", inspect.getdoc(public).partition("Args:")[2], re.MULTILINE)
    parameters = list(inspect.signature(public).parameters)
    assert sorted(", ".join(described).split(", ")) == sorted(parameters)
    with pytest.raises(ft.InputError, match=f"Did you mean '{parameters[1]}'"):
        public(**{parameters[1] + "x": 1})
