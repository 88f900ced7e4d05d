from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import foretell as ft


def dated(start, end, step):
    return pl.DataFrame({"date": pl.date_range(start, end, step, eager=True)})


@given(st.lists(st.integers(0, 30), min_size=12), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_training_times_come_before_test_times(days, splits, gap, clipping):
    assume(len(set(days)) >= 3 * (splits + 1))
    days = np.array(days)
    frame = pl.DataFrame({"when": [date(2024, 1, 1) + timedelta(int(day)) for day in days]})
    folds = list(ft.MovingWindowKFold("when", splits, clipping, gap).split(frame))
    assert len(folds) == splits
    for train, test in folds:
        assert len({day for day in days if days[train].max() < day < days[test].min()}) == gap
        assert days[train].max() < days[test].min()
        for side in (train, test):
            assert (np.diff(days[side]) >= 0).all()
            assert sorted(side) == list(np.flatnonzero(np.isin(days, days[side])))
        assert len(set(days[train])) == len(set(days[folds[0][0]])) if clipping else days[train].min() == days.min()
    assert days[folds[-1][1]].max() == days.max()


@pytest.mark.parametrize("month_ends", [False, True])
def test_durations_follow_the_calendar(month_ends):
    frame = dated(date(2020, 1, 1), date(2022, 11, 1), "1mo")
    frame = frame.select(pl.col("date").dt.month_end()) if month_ends else frame
    folds = ft.MovingWindowKFold("date", n_splits=4, test_size="3 months", gap="1 month").split(frame)
    assert [(len(train), len(test)) for train, test in folds] == [(22, 3), (25, 3), (28, 3), (31, 3)]


@pytest.mark.parametrize("size", ["2 weeks", "14d", "14 Days", timedelta(days=14), pd.Timedelta("14D"), 14])
def test_spellings_of_a_size(size):
    _, test = ft.ts_train_test_split(dated(date(2024, 1, 1), date(2024, 3, 1), "1d"), "date", test_size=size)
    assert list(test) == list(range(47, 61))


def test_times_as_text_an_index_numbers_or_parts():
    moments = pd.date_range(datetime(2023, 11, 1), periods=4, freq="MS")[[2, 0, 3, 1]]
    tables = [
        (pd.DataFrame({"t": moments.strftime("%b %Y")}), "t"),
        (pd.DataFrame({"value": range(4)}, index=moments.tz_localize("Europe/Berlin")), None),
        (pd.DataFrame({"year": moments.year, "month": moments.month}), ["year", "month"]),
        (np.array([[2.5], [0.5], [3.5], [1.5]]), 0),
    ]
    for table, column in tables:
        train, test = ft.ts_train_test_split(table, column, test_size=0.25)
        assert (list(train), list(test)) == ([1, 3, 0], [2])


@pytest.mark.parametrize("as_pandas", [False, True])
def test_works_inside_scikit_learn(houses, as_pandas):
    frame = houses(200).to_pandas() if as_pandas else houses(200)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["area"])), Ridge())
    splitter = ft.MovingWindowKFold("sold", n_splits=3)
    scores = cross_val_score(pipeline, frame, frame["price"], cv=splitter)
    search = GridSearchCV(pipeline, {"ridge__alpha": [1e9, 1]}, cv=splitter).fit(frame, frame["price"])
    assert search.best_params_ == {"ridge__alpha": 1}
    assert search.best_score_ == pytest.approx(scores.mean()) and scores.min() > 0.8


def test_plot_draws_both_windows_of_each_fold():
    figure = ft.MovingWindowKFold("date", n_splits=2).plot(dated(date(2024, 1, 1), date(2024, 1, 6), "1d"))
    assert [(trace.name, *trace.x) for trace in figure.data[2:]] == [
        ("training", "2024-01-01", "2024-01-04"),
        ("test", "2024-01-05", "2024-01-06"),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ts_column": "day"}, "no column 'day'"),
        ({"n_splits": 10}, "10 distinct times"),
        ({"n_splits": 0}, "n_splits"),
        ({"gap": -1}, "gap"),
        ({"gap": "1 year"}, "window empty"),
        ({"test_size": "soon"}, "3 months"),
        ({"test_size": 1.5}, "between 0 and 1"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ft.InputError, match=message):
        ft.MovingWindowKFold(**settings).split(dated(date(2024, 1, 1), date(2024, 1, 10), "1d"))


def test_a_blank_time_is_named():
    with pytest.raises(ft.InputError, match="row 2"):
        ft.ts_train_test_split(pl.DataFrame({"date": [date(2024, 1, 1), None, date(2024, 1, 2)]}), "date")


def test_numpy_durations_elapsed_times_and_endless_durations():
    frame = dated(date(2024, 1, 1), date(2024, 1, 20), "1d").with_columns(elapsed=pl.col("date") - date(2024, 1, 1))
    assert len(ft.ts_train_test_split(frame, "date", np.timedelta64(5, "D"))[1]) == 5
    assert ft.ts_train_test_split(frame.reverse(), "elapsed", 2)[1].tolist() == [1, 0]
    with pytest.raises(ft.InputError, match="longer than the calendar"):
        ft.ts_train_test_split(frame, "date", "999999 years")


@pytest.mark.parametrize("size", [6, 0.25, "6 months"])
def test_the_training_size_keeps_the_latest_times(size):
    frame = dated(date(2020, 1, 1), date(2021, 12, 1), "1mo")
    train, test = ft.ts_train_test_split(frame, test_size=4, gap=1, train_size=size)
    assert (list(train), list(test)) == (list(range(13, 19)), list(range(20, 24)))
    folds = ft.MovingWindowKFold(n_splits=5, max_train_size=size).split(frame)
    assert [(train[0], train[-1]) for train, _ in folds] == [(0, 3), (2, 7), (6, 11), (10, 15), (14, 19)]
