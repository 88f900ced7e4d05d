"""Columns that give the target away."""

import numpy as np

from foretell.arrays import Floats
from foretell.data.encoding import Encoder
from foretell.tabular.problem import Problem

_SUSPECT_NUMBERS, _SUSPECT_CLASSES = 0.98, 0.95


def leak_notes(problem: Problem, seed: int) -> list[str]:
    """A column is suspect when the rows next to each other in its order have all but the same target."""
    if len(problem.target) < 20:
        return []
    # Shuffled, so that rows with equal values are not neighbours merely because the file is sorted by the target.
    rows = np.random.default_rng(seed).permutation(len(problem.target))[:5000]
    frame, target = problem.frame[rows], problem.target[rows]
    encoder, classes = Encoder.fit(frame), len(problem.classes) > 0
    return [
        f"Column {feature.column!r} may be a leak: on its own it all but gives {problem.target_name!r} away. If it is "
        "not known when predictions are made, leave it out with --exclude."
        for feature, values in zip(encoder.features, encoder.plain(frame).T, strict=True)
        if feature.part in ("number", "category") and encoder.columns != [feature.column]
        if _agreement(target[np.argsort(values, kind="stable")], classes)
        > (_SUSPECT_CLASSES if classes else _SUSPECT_NUMBERS)
    ]


def _agreement(target: Floats, classes: bool) -> float:
    """1 where neighbours always agree, 0 where they do no more than chance. Ranks keep a long tail from deciding."""
    _, places, counts = np.unique(target, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return 0.0
    if classes:
        changes = np.count_nonzero(np.diff(places)) - (len(counts) - 1)
        return 1 - changes / (len(target) * (1 - np.square(counts / len(target)).sum()))
    ranks = (np.cumsum(counts) - counts / 2)[places]
    return 1 - np.square(np.diff(ranks)).mean() / (2 * ranks.var())
