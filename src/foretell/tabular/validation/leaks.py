"""What would flatter the scores: rows that are tied together, and columns that give the target away."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.table.encoding import Encoder, Feature
from foretell.table.names import words_of
from foretell.table.usable import is_prose
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models.base import EncodedRows

_BIRTH_WORDS = {"birth", "birthday", "birthdate", "born", "dob", "рождения", "geburtsdatum"}
_SUSPECT_NUMBERS, _SUSPECT_CLASSES = 0.98, 0.95
_LEAST_ROWS = 20
_MOST_COPIES = 10


def infer_time(labelled: LabelledTable) -> LabelledTable:
    """The first column of dates that can order the rows. A model that sees dates would learn from their neighbours."""
    dates = next(filter(_orders_rows, labelled.frame.iter_columns()), None)
    if dates is None:
        return labelled
    note = told.held_out_by_time(dates.name)
    # Rows with no date count as the earliest, so they teach and are never scored.
    return replace(labelled, times=dates.fill_null(strategy="min"), notes=[*labelled.notes, note])


def group_copies(labelled: LabelledTable) -> LabelledTable:
    """Copies of a row as one group, unless rows coincide by chance.

    They do where the columns have few values. And a row with very many copies, such as one of zeros, is simply a common
    one, which new rows will hold too.
    """
    whole = pl.DataFrame({"features": labelled.frame.hash_rows(), "target": labelled.target}).with_row_index("row")
    alike = ["features", "target"]
    whole = whole.with_columns(first=pl.min("row").over(alike), common=pl.len().over(alike) > _MOST_COPIES)
    scarce = whole.filter(~pl.col("common"))
    distinct = scarce["first"].n_unique()
    copies, coincidences = len(scarce) - distinct, distinct - scarce["features"].n_unique()
    # Rows that coincide give themselves away by different targets, which they seldom have where one class is most rows.
    differing = min(0.5, 1 - np.square(scarce["target"].unique_counts().to_numpy() / max(len(scarce), 1)).sum())
    if copies < 0.02 * len(whole) or coincidences > 0.1 * differing * copies or distinct < 20:
        return labelled
    groups = whole.select(pl.when("common").then("row").otherwise("first")).to_series()
    return replace(labelled, groups=groups, notes=[*labelled.notes, told.copies_held_out_together(copies)])


def group_by_id(labelled: LabelledTable, column: str, keep: bool) -> LabelledTable:
    """The table as a model for new ids sees it: held out by id, and without that column unless it is to `keep` it."""
    ranks = labelled.frame.get_column(column).rank("dense").cast(pl.Int64)
    groups = ranks.fill_null(-pl.int_range(len(ranks), eager=True))
    return replace(labelled, frame=labelled.frame if keep else labelled.frame.drop(column), groups=groups)


def _orders_rows(column: pl.Series) -> bool:
    if column.dtype not in (pl.Date, pl.Datetime) or _BIRTH_WORDS.intersection(words_of(column.name)):
        return False
    counts = column.drop_nulls().unique_counts().to_numpy()
    return len(counts) >= 5 and column.null_count() <= len(column) / 10 and counts.max() < len(column) / 2


def leak_notes(labelled: LabelledTable, seed: int) -> list[Note]:
    if len(labelled.target) < _LEAST_ROWS or labelled.frame.width == 1:
        return []
    # Shuffled, so that rows with equal values are not neighbours merely because the file is sorted by the target.
    order = np.random.default_rng(seed).permutation(len(labelled.target))[:5000]
    frame, target, classes = labelled.frame[order], labelled.target[order], len(labelled.classes) > 0
    frame = frame.drop(column.name for column in frame if is_prose(column) or column.name in labelled.ids)
    if not frame.width:
        return []
    rows = EncodedRows.encode(frame, Encoder.fit(frame))
    alone = dict.fromkeys(
        feature.column
        for feature, values in zip(rows.encoder.features, rows.plain.T, strict=True)
        if _gives_away(feature, values, target, classes)
    )
    notes = [told.possible_leak([column], labelled.target_name) for column in alone]
    if not classes and len(terms := _exact_terms(rows, target)) > 1 and not alone:
        notes.append(told.possible_leak(terms, labelled.target_name))
    return notes


def _gives_away(feature: Feature, values: Floats, target: Floats, classes: bool) -> bool:
    """Whether rows that are neighbours in this feature's order have all but the same target."""
    if feature.part == "days":  # A smooth trend is no leak, but a date filled in for only one class is.
        values = np.isnan(values).astype(float)
    elif feature.part not in ("number", "category"):
        return False
    order = np.argsort(values, kind="stable")
    _, places, counts = np.unique(target[order], return_inverse=True, return_counts=True)
    # Categories have no order, so only rows of the same one are neighbours.
    paired = np.diff(values[order]) == 0 if feature.part == "category" else np.ones(len(order) - 1, bool)
    if len(counts) == 1 or paired.mean() < 0.5:
        return False
    if classes:
        changes = np.count_nonzero(np.diff(places)[paired]) - (len(counts) - 1) * (feature.part != "category")
        return changes < (1 - _SUSPECT_CLASSES) * paired.sum() * (1 - np.square(counts / len(target)).sum())
    ranks = (np.cumsum(counts) - counts / 2)[places]  # Ranks keep a long tail from deciding.
    return np.square(np.diff(ranks)[paired]).mean() < (1 - _SUSPECT_NUMBERS) * 2 * ranks.var()


def _exact_terms(rows: EncodedRows, target: Floats) -> list[str]:
    """The columns of numbers that the target is a sum of, as a total is of its parts; none if it is not one."""
    numbers = [feature.column for feature in rows.encoder.features if feature.part == "number"]
    if not 1 < len(numbers) <= min(200, len(rows) / 3) or target.min() == target.max():
        return []
    encoder, goal = rows.encoder.keep(numbers), (target - target.mean()) / target.std()
    dense = EncodedRows.encode(rows.frame, encoder).dense()
    weights = np.linalg.lstsq(np.column_stack([dense, np.ones(len(dense))]), goal, rcond=None)[0]
    if (goal - dense @ weights[:-1]).std() > 1e-3:
        return []
    terms = zip(encoder.dense_features, weights, strict=False)
    return list(dict.fromkeys(feature.column for feature, weight in terms if abs(weight) > 1e-2))
