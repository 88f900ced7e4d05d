"""The shortcut for long tables must give every row its own value, whatever the first rows suggest."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from foretell.table.repeats import find_repeats

ROWS = 30_001


def patterned(kind, size):
    rows = np.arange(ROWS)
    return {"runs": rows // size, "cycle": rows % size, "none": np.random.default_rng(size).integers(0, size, ROWS)}[
        kind
    ]


@given(st.sampled_from(["runs", "cycle", "none"]), st.integers(1, 12_000), st.none() | st.integers(0, ROWS - 1))
def test_spreading_restores_the_table(kind, size, odd_row):
    values = patterned(kind, size)
    if odd_row is not None:
        values[odd_row] = -1
    repeats = find_repeats(pl.DataFrame({"name": values}).cast(pl.String))
    assert_array_equal(repeats.spread(repeats.rows["name"].cast(pl.Int64).to_numpy()), values)


def test_a_pattern_leaves_few_rows_to_look_up():
    assert find_repeats(pl.DataFrame({"name": patterned("runs", 1000)})).rows.height == 31
    assert find_repeats(pl.DataFrame({"name": patterned("cycle", 72)})).rows.height == 72
