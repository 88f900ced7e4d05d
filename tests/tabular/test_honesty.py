"""No score may come from rows that taught the model."""

from datetime import date
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import foretell as ft


class Spy(RegressorMixin, BaseEstimator):
    """Records the rows it learned from, beside each set of other rows it is asked about."""

    seen: ClassVar[list] = []

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.rows_ = X
        return self

    def predict(self, X):
        if not np.isin(X[:, -1], self.rows_[:, -1]).all():
            self.seen.append((self.rows_, X))
        return np.zeros(len(X))


def splits_seen(**settings):
    random = np.random.default_rng(0)
    shop = random.integers(0, 12, 300)
    frame = pl.DataFrame({"day": random.integers(0, 25, 300), "size": shop / 2, "x": random.normal(size=300)})
    Spy.seen.clear()
    frame = frame.with_columns(shop=shop, y=random.normal(size=300))
    ft.fit(frame, target="y", exclude="shop", models=Spy(), search={"unused": [0, 1]}, **settings)
    assert len(Spy.seen) > 10
    return Spy.seen


@pytest.mark.parametrize(
    "settings", [{"time": "day"}, {"split": ft.MovingWindowKFold("day")}, {"time": "day", "split": TimeSeriesSplit(3)}]
)
def test_every_fold_and_every_search_looks_forward(settings):
    for train, test in splits_seen(**settings):
        assert train[:, 0].max() < test[:, 0].min()


@pytest.mark.parametrize("settings", [{}, {"split": GroupKFold(3)}, {"time": "day"}])
def test_no_group_is_on_both_sides(settings):
    for train, test in splits_seen(group="shop", **settings):
        assert not set(train[:, 1]) & set(test[:, 1])


def test_the_stack_learns_only_from_the_past(houses):
    frame = houses(300)
    last_days = pl.col("sold") > frame["sold"].sort()[-30]
    poisoned = frame.with_columns(price=pl.when(last_days).then(pl.col("price") * 9).otherwise("price"))
    settings = {"target": "price", "models": ["ridge", "knn", "boosted"], "split": ft.MovingWindowKFold("sold")}
    clean, spoiled = (ft.fit(table, **settings).held_out for table in (frame, poisoned))
    earlier = clean["time"] <= frame["sold"].sort()[-30]
    assert_frame_equal(*(held_out.filter(earlier).select("row", "prediction") for held_out in (clean, spoiled)))
    assert np.corrcoef(clean["actual"], clean["prediction"])[0, 1] > 0.9


@pytest.mark.parametrize("method", ["correlation", "linear", "mutual_info"])
def test_selecting_among_noise_finds_nothing(method):
    frame = pl.from_numpy(np.random.default_rng(0).normal(size=(80, 501)))
    model = ft.fit(frame, target="column_500", models=["linear", "knn"], select=10, select_by=method, split=3)
    assert model.leaderboard["r2"].max() < 0.05
    assert len(model.features) == 10 and "no better than" in repr(model)


def test_a_leak_and_an_id_are_named(houses):
    frame = houses(200).with_columns(tax=pl.col("price").sqrt(), listing_id=pl.int_range(pl.len()) * 7)
    model = ft.fit(frame.with_row_index("row"), target="price", models="ridge")
    assert [note.split("'")[1] for note in model.notes if "leak" in note] == ["tax"]
    assert [note.split("'")[1] for note in model.notes if "an id" in note] == ["row", "listing_id"]
    assert model.features == ["area", "district", "age", "sold", "tax"]


def test_a_column_that_is_blank_for_one_class_is_a_leak(houses):
    frame = houses(200).with_columns(left=pl.col("age").is_null()).sort("left")
    notes = ft.fit(frame, target="left", models="ridge").notes
    assert [note.split("'")[1] for note in notes if "leak" in note] == ["age"]


def test_intervals_cover_and_widen_with_the_noise(default_model, houses):
    new = default_model.predict(houses(4000, seed=1)).with_columns(width=pl.col("p90") - pl.col("p10"))
    assert 0.76 <= new["price"].is_between(new["p10"], new["p90"]).mean() <= 0.85
    assert new["prediction"].is_between(new["p10"], new["p90"]).all()
    assert new.filter(pl.col("area") > 160)["width"].mean() > 1.7 * new.filter(pl.col("area") < 70)["width"].mean()


def test_overconfident_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    frame = pl.DataFrame({"x": x, "y": random.random(4000) < 1 / (1 + np.exp(-2 * x))})
    new = ft.fit(frame[:2000], target="y", models="knn", search={"n_neighbors": 1}).predict(frame[2000:])
    for _, rows in new.group_by("prediction"):
        assert rows["probability_True"].mean() == pytest.approx(rows["y"].mean(), abs=0.05)


def test_threads_change_nothing(houses):
    one, three = (ft.fit(houses(120), target="price", threads=threads) for threads in (1, 3))
    assert_frame_equal(one.predict(houses(9000, 1), threads=1), three.predict(houses(9000, 1)), check_exact=True)
    assert_frame_equal(one.importance, three.importance, check_exact=True)


def random_walk(column="day"):
    days = pl.date_range(date(2020, 1, 1), date(2020, 10, 26), eager=True)
    return pl.DataFrame({column: days.scatter(7, None), "y": np.random.default_rng(0).normal(size=300).cumsum()})


def test_a_date_is_taken_as_the_time_so_that_a_random_walk_is_not_predictable():
    model = ft.fit(random_walk(), target="y", models="boosted")
    assert any("Took 'day' as the time" in note for note in model.notes)
    assert model.held_out["row"].min() >= 150 and model.leaderboard["r2"].max() < 0.5


@pytest.mark.parametrize(("column", "split"), [("day", 5), ("date_of_birth", None)])
def test_random_rows_are_held_out_on_request_and_for_birthdays(column, split):
    model = ft.fit(random_walk(column), target="y", models="ridge", split=split)
    assert model.held_out.height == 300 and any("without regard to" in note for note in model.notes)


def test_a_splitter_that_trains_on_the_future_is_noted(houses):
    for split, noted in ((KFold(3), True), (TimeSeriesSplit(3), False)):
        notes = ft.fit(houses(60), target="price", time="sold", split=split, models="ridge").notes
        assert any("too good" in note for note in notes) == noted


def test_copies_of_a_row_are_held_out_together():
    noise = pl.from_numpy(np.random.default_rng(0).normal(size=(100, 4)))
    model = ft.fit(pl.concat([noise] * 3), target="column_3", models="knn")
    assert model.leaderboard["r2"].max() < 0.05 and any("200 of the rows repeat" in note for note in model.notes)


def test_rows_that_coincide_by_chance_are_not_copies():
    frame = pl.from_numpy(np.random.default_rng(0).integers(0, 2, (300, 7)))
    assert not any("repeat" in note for note in ft.fit(frame, target="column_6", models="ridge").notes)


@pytest.mark.parametrize(
    ("added", "target", "named"),
    [
        ({"band": (pl.col("price") // 20).cast(pl.String) + " k"}, "price", "'band' may be a leak"),
        ({"rest": pl.col("price") - pl.col("area") * 3}, "price", "leak in the columns 'area', 'rest'"),
        ({"dear": pl.col("price") > 300, "paid": pl.when(pl.col("price") > 300).then("sold")}, "dear", "'paid' may"),
        ({"agent_id": pl.int_range(pl.len()) // 5}, "price", "'agent_id' is an id that repeats"),
    ],
)
def test_leaks_through_categories_sums_dates_and_ids_are_named(houses, added, target, named):
    assert any(named in note for note in ft.fit(houses(200).with_columns(**added), target, models="ridge").notes)
