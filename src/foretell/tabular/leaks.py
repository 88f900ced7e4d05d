"""Columns that give the target away."""

import numpy as np

from foretell.arrays import Floats
from foretell.table.encoding import Encoder, Feature
from foretell.table.names import words_of
from foretell.tabular.lesson import Rows
from foretell.tabular.problem import Problem
from foretell.words import listing

LEAK, REPEATED_ID = "may be a leak", "is an id that repeats"
_SUSPECT_NUMBERS, _SUSPECT_CLASSES = 0.98, 0.95
_LEAST_ROWS = 20


def leak_notes(problem: Problem, seed: int) -> list[str]:
    if len(problem.target) < _LEAST_ROWS or problem.frame.width == 1:
        return []
    # Shuffled, so that rows with equal values are not neighbours merely because the file is sorted by the target.
    order = np.random.default_rng(seed).permutation(len(problem.target))[:5000]
    frame, target, classes = problem.frame[order], problem.target[order], len(problem.classes) > 0
    rows = Rows.encode(frame, Encoder.fit(frame))
    alone = dict.fromkeys(
        feature.column
        for feature, values in zip(rows.encoder.features, rows.plain.T, strict=True)
        if _gives_away(feature, values, target, classes)
    )
    notes = [
        f"Column {column!r} {LEAK}: on its own it all but gives {problem.target_name!r} away. If it is not known when "
        "predictions are made, leave it out with --exclude."
        for column in alone
    ]
    if not classes and len(terms := _exact_terms(rows, target)) > 1 and not alone:
        notes.append(
            f"There {LEAK} in the columns {listing(terms)}: {problem.target_name!r} is exactly a weighted sum of them. "
            "If they are not known when predictions are made, leave them out with --exclude."
        )
    return notes + _repeated_id_notes(problem)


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


def _exact_terms(rows: Rows, target: Floats) -> list[str]:
    """The columns of numbers that the target is a sum of, as a total is of its parts; none if it is not one."""
    numbers = [feature.column for feature in rows.encoder.features if feature.part == "number"]
    if not 1 < len(numbers) <= min(200, len(rows) / 3) or target.min() == target.max():
        return []
    encoder, goal = rows.encoder.keep(numbers), (target - target.mean()) / target.std()
    dense = Rows.encode(rows.frame, encoder).dense()
    weights = np.linalg.lstsq(np.column_stack([dense, np.ones(len(dense))]), goal, rcond=None)[0]
    if (goal - dense @ weights[:-1]).std() > 1e-3:
        return []
    terms = zip(encoder.dense_features, weights, strict=False)
    return list(dict.fromkeys(feature.column for feature, weight in terms if abs(weight) > 1e-2))


def _repeated_id_notes(problem: Problem) -> list[str]:
    """Whether new rows will be of the same patients or of others is something only the user knows."""
    return [
        f"Column {column.name!r} {REPEATED_ID}, so the scores hold only for ids that the model has seen. To learn how "
        "well new ones are predicted, name it with --group."
        for column in problem.frame.iter_columns()
        if problem.groups is None and words_of(column.name)[-1:] == ["id"] and column.n_unique() >= 10
    ]
