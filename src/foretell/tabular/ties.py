"""What ties rows together where the user did not say. Held out at random, tied rows would flatter the score."""

from dataclasses import replace

import polars as pl

from foretell.table.names import words_of
from foretell.tabular.problem import Problem

_BIRTH_WORDS = {"birth", "birthday", "birthdate", "born", "dob", "рождения", "geburtsdatum"}


def infer_time(problem: Problem) -> Problem:
    """The first column of dates that can order the rows. A model that sees dates would learn from their neighbours."""
    dates = next(filter(_orders_rows, problem.frame.iter_columns()), None)
    if dates is None:
        return problem
    note = (
        f"Took {dates.name!r} as the time, and held out later rows. --time names another column; --split 5 holds out "
        "random rows."
    )
    # Rows with no date count as the earliest, so they teach and are never scored.
    return replace(problem, times=dates.fill_null(strategy="min"), notes=[*problem.notes, note])


def group_copies(problem: Problem) -> Problem:
    """Copies of a row as one group, unless the columns have so few values that rows coincide by chance."""
    rows, features = len(problem.target), problem.frame.hash_rows()
    whole = pl.DataFrame({"features": features, "target": problem.target})
    distinct = whole.n_unique()
    copies, coincidences = rows - distinct, distinct - features.n_unique()
    if copies < 0.02 * rows or coincidences > 0.05 * copies or distinct < max(20, rows / 10):
        return problem
    first_copy = whole.select(pl.int_range(pl.len()).alias("row"), pl.all()).select(pl.min("row").over(whole.columns))
    note = f"{copies:,} of the rows repeat another exactly. Each row and its copies were held out as one group."
    return replace(problem, groups=first_copy.to_series(), notes=[*problem.notes, note])


def _orders_rows(column: pl.Series) -> bool:
    if column.dtype not in (pl.Date, pl.Datetime) or _BIRTH_WORDS.intersection(words_of(column.name)):
        return False
    counts = column.drop_nulls().unique_counts().to_numpy()
    return len(counts) >= 5 and column.null_count() <= len(column) / 10 and counts.max() < len(column) / 2
