import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretell.learners.schema import ENCODER
from foretell.table.encoding import Encoder
from foretell.table.usable import is_identifier

numbers = st.none() | st.floats(-1e9, 1e9) | st.sampled_from([np.inf, np.nan])
rows = st.lists(st.tuples(numbers, st.none() | st.text(max_size=2), st.none() | st.dates()), min_size=1, max_size=30)


def framed(values):
    return pl.DataFrame(values, {"number": pl.Float64, "text": pl.String, "date": pl.Date}, orient="row")


@given(rows, rows)
def test_a_row_is_encoded_alike_in_any_company(training, new):
    encoder = Encoder.fit(framed(training))
    few, many = encoder.plain(framed(new)), encoder.plain(framed(new * 200))
    np.testing.assert_array_equal(few, many[: len(new)])
    dense = encoder.standardise(few)
    assert dense.shape == (len(new), len(encoder.dense_features)) and np.isfinite(dense).all()
    assert ENCODER.unpack(ENCODER.pack(encoder)) == encoder


def test_blanks_and_new_categories_sit_at_the_training_average():
    encoder = Encoder.fit(pl.DataFrame({"x": [1.0, 3.0, None, 2.0], "kind": list("abbb")}))
    plain = encoder.plain(pl.DataFrame({"x": [None, 5.0], "kind": ["new", "a"]}))
    assert [feature.name for feature in encoder.dense_features] == ["x", "x is blank", "kind = b", "kind = a"]
    assert encoder.standardise(plain, scale=False).tolist() == [[2, 1, 0.75, 0.25], [5, 0, 0, 1]]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("customerID", range(0, 5000, 50), True),
        ("Unnamed: 0", range(100), True),
        ("passenger", range(1, 101), True),
        ("email", [f"{number}@shop" for number in range(100)], True),
        ("store_id", list(range(10)) * 10, False),
        ("year", range(1900, 2000), False),
        ("paid", range(0, 5000, 50), False),
    ],
)
def test_ids_are_told_from_measurements(name, values, expected):
    assert is_identifier(pl.Series(name, values)) == expected
