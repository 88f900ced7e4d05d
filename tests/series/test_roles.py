from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from series_tables import assert_same_series, days, months, noted, read

from foretell.errors import InputError


@pytest.fixture
def shops():
    return pl.DataFrame(
        {"shop": np.repeat(["007", "NA", "b"], 12), "month": months(12) * 3, "sales": np.arange(36) * 1.5}
    )


def test_the_choice_of_columns_is_stated(shops):
    source = read(shops)
    assert (source.time, source.target, source.by) == ("month", "sales", ["shop"])
    assert source.panel.keys["shop"].to_list() == ["007", "NA", "b"]
    assert noted(source, "'month' as the time", "'shop'", "'sales' as the target")


def test_row_order_changes_nothing(shops):
    for seed in range(3):
        assert_same_series(read(shops), read(shops.sample(fraction=1, shuffle=True, seed=seed)))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"price": np.arange(36) / 7}, "'sales', 'price'.*--target"),
        ({"shipped": days(36)}, "'month', 'shipped'.*--time"),
    ],
)
def test_two_plausible_columns_are_named(shops, extra, message):
    with pytest.raises(InputError, match=message):
        read(shops.with_columns(**{name: pl.Series(values) for name, values in extra.items()}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sale"}, "no column 'sale'"),
        ({"by": "store"}, "no column 'store'"),
        ({"time": "when"}, "no column 'when'"),
        ({"past": "rain"}, "no column 'rain'"),
        ({"by": "shop", "target": "shop"}, "both"),
        ({"target": "sales", "past": "sales"}, "--past"),
        ({"missing": "nil"}, "unknown, zero"),
        ({"aggregate": "total"}, "sum, mean, last"),
        ({"freq": "often"}, "Choose one of"),
        ({"rolling": 0}, "rolling"),
        ({"rolling": 13}, "longest series has 12"),
    ],
)
def test_bad_settings_are_named(shops, options, message):
    with pytest.raises(InputError, match=message):
        read(shops, **options)


def test_tables_without_dates_numbers_or_values_are_refused(shops):
    with pytest.raises(InputError, match="No column holds dates"):
        read(shops.drop("month"))
    with pytest.raises(InputError, match="numbers"):
        read(shops.drop("sales"))
    with pytest.raises(InputError, match="no values"):
        read(shops.with_columns(sales=pl.lit(None, pl.Float64)), target="sales")


def test_a_stray_word_in_the_target_is_named(shops):
    texts = shops["sales"].cast(pl.String).scatter(4, "closed")
    with pytest.raises(InputError, match=r"'closed'.*row 5"):
        read(shops.with_columns(texts))


def test_only_the_columns_that_make_series_are_taken(shops):
    frame = shops.with_columns(
        weather=pl.Series(np.random.default_rng(0).choice(["sun", "rain"], 36)),
        region=pl.Series(["east"] * 24 + ["west"] * 12),
        code=pl.col("shop") + "x",
        currency=pl.lit("EUR"),
        id=pl.int_range(36),
    )
    assert read(frame).by == ["shop", "region"]


def test_whole_numbers_can_name_series():
    frame = {"branch": [1, 2] * 10, "dept": [5, 5, 6, 6] * 5, "day": np.repeat(days(5), 4).tolist(), "sold": range(20)}
    source = read(frame)
    assert (source.by, source.target, len(source.panel)) == (["branch", "dept"], "sold", 4)


def test_a_remark_does_not_turn_a_conflict_into_two_series():
    frame = {"day": [*days(40), date(2024, 1, 9)], "sky": ["sun", "rain"] * 20 + ["rain"], "y": np.arange(41) / 2}
    with pytest.raises(InputError, match="different values"):
        read(frame)


def test_wide_layouts_give_the_long_table(shops):
    long = read(shops.rename({"shop": "series", "month": "time"}))
    per_series = shops.pivot("shop", index="month").rename({"month": "time"})
    assert_same_series(long, read(per_series.reverse(), target=["b", "007", "NA"]))
    assert_same_series(long, read(per_series.with_columns(Total=pl.sum_horizontal("007", "NA", "b")), target="*"))
    per_date = shops.rename({"shop": "series"}).pivot("month", index="series")
    assert_same_series(long, read(per_date.with_columns(latitude=pl.Series([1.5, 2.5, 3.5]))))


def test_years_or_numbered_days_as_columns():
    years = read({"country": ["x", "y"], "2001": [1, 2], "2002": [3, 4], "2003": [5, None], "2004": [None, None]})
    assert years.future()[0].group_by("country").first().sort("country")["time"].to_list() == [2004, 2003]
    numbered = read({"item": ["x", "y"]} | {f"d_{step}": [step, 0] for step in range(1, 9)})
    assert numbered.panel.series(0).tolist() == list(range(1, 9))


def test_columns_of_one_family_are_series():
    source = read({"day": days(4)} | {f"shop_{number}": [number] * 4 for number in (1, 2, 3)})
    assert source.panel.keys["series"].to_list() == ["shop_1", "shop_2", "shop_3"]


def test_several_targets_within_several_series(shops):
    source = read(shops.with_columns(cost=-pl.col("sales")), target=["sales", "cost"])
    assert source.panel.keys.rows()[:3] == [("007", "cost"), ("007", "sales"), ("NA", "cost")]
    np.testing.assert_array_equal(source.panel.series(2), -np.arange(12, 24) * 1.5)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"year": [2020, 2020, 2021], "month": ["November", "December", "January"]}, date(2021, 2, 1)),
        ({"Month": [11, 12, 1], "Year": [2020, 2020, 2021]}, date(2021, 2, 1)),
        ({"year": [2020, 2020, 2021], "quarter": ["Q3", "Q4", "Q1"]}, date(2021, 4, 1)),
        ({"year": [2020, 2020, 2021], "week": [52, 53, 1]}, date(2021, 1, 11)),
        ({"year": [2020] * 3, "month": [2] * 3, "day": [29] * 3, "hour": [21, 22, 23]}, datetime(2020, 3, 1)),
        ({"date": [date(2020, 1, 1)] * 3, "time": ["11:00 AM", "11:30 AM", "12:00 PM"]}, datetime(2020, 1, 1, 12, 30)),
        ({"date": [date(2020, 1, 1)] * 3, "hour": [0, 1, 2]}, datetime(2020, 1, 1, 3)),
    ],
)
def test_time_from_several_columns(columns, expected):
    for time in (None, list(columns)):
        assert read(columns | {"sales": [1.5, 2.5, 3.5]}, time=time).future()[0]["time"][0] == expected


def test_parts_that_make_no_date_are_named():
    with pytest.raises(InputError, match="day 30"):
        read({"year": [2021] * 3, "month": [2] * 3, "day": [27, 28, 30], "y": [1, 2, 3]})
    with pytest.raises(InputError, match="'Smarch'"):
        read({"year": [2021] * 3, "month": ["January", "February", "Smarch"], "y": [1, 2, 3]})


def test_named_series_are_told_apart_though_they_share_no_time():
    source = read({"shop": ["a"] * 9 + ["b"] * 9, "day": days(18), "y": np.arange(18) / 2})
    assert source.panel.lengths.tolist() == [9, 9]


def test_order_lines_take_neither_the_order_nor_the_quantity_for_a_series():
    random = np.random.default_rng(0)
    lines = {
        "order_id": range(300),
        "day": days(30) * 10,
        "product": random.choice(["a", "b"], 300),
        "qty": random.integers(1, 4, 300),
    }
    with pytest.raises(InputError, match=r"series product='a', and"):
        read(lines)
    source = read(lines, freq="week", aggregate="sum")
    assert (source.by, source.target) == ([], "qty")
    assert noted(source, "'product'", "--by")


def test_a_target_that_stops_early_continues_from_its_own_end():
    source = read({"day": days(9), "a": range(9), "b": [1.5] * 6 + [None] * 3, "c": range(9)}, target=["a", "b"])
    assert source.panel.lengths.tolist() == [9, 6]
    assert noted(source, "Did not use 'c'")


def test_a_name_spelt_in_two_ways_is_noted():
    assert noted(read({"shop": ["Airport"] * 8 + ["AIRPORT"], "day": days(9), "y": range(9)}), "'Airport'", "'AIRPORT'")
