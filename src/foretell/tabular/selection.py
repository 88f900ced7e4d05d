"""Rank columns by how much they say about the target."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import require_choice, require_whole_number
from foretell.kernels.threads import map_chunks, usable_threads
from foretell.lazy import importing
from foretell.table.reading import ReadKeywords, ReadOptions, takes_read_keywords
from foretell.tabular.features import training_set
from foretell.tabular.labelled import read_given, read_labelled
from foretell.tabular.models.base import TrainingSet, contained
from foretell.tabular.models.linear import learn_ridge
from foretell.tabular.suspects import without_suspects
from foretell.tabular.validation.folds import FoldPlanner

METHODS = ("mutual_info", "forest", "linear", "correlation")
_MOST_ROWS = 20_000


@takes_read_keywords
def select_features(
    data: Any,
    target: Any,
    method: str = "mutual_info",
    k: int | None = 4,
    *,
    task: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> list[str]:
    """The names of the `k` best columns, best first.

    To score a model on selected columns, use `fit(select=k)`, which selects afresh inside each fold.

    Args:
        data: A path, a pandas or Polars frame, an Arrow table, or an array.
        target: The column to predict, or its values.
        method: What to rank by: "mutual_info", "forest", "linear" or "correlation".
        k: How many columns to name. With None, those that score above the mean.
        task: "regression" or "classification". By default, it is inferred from the target's values.
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Accepted, as by every job. Selection has one step, and shows no bar.
    """
    require_choice("method", method, METHODS)
    k = None if k is None else require_whole_number("k", k)
    table, target = read_given(data, ReadOptions(**reading), target=target)
    with contained():
        labelled, _ = without_suspects(table, read_labelled(table, target, task))
        planner = FoldPlanner.of(labelled, require_whole_number("seed", seed, 0))
        training = training_set(labelled, planner, np.arange(len(labelled.target)))
        return best_columns(training, method, k, usable_threads(threads))


def best_columns(training: TrainingSet, method: str, count: int | None, threads: int = 1) -> list[str]:
    training = training.sample(_MOST_ROWS).resampled()
    encoder = training.rows.encoder
    features: Any = encoder.features if method == "mutual_info" else encoder.dense_features
    scores = _SCORERS[method](training, threads)
    # A forest shares a category's importance among its levels; the other scores each stand alone.
    merged = pl.col("score").sum() if method == "forest" else pl.col("score").max()
    ranked = pl.DataFrame({"column": [feature.column for feature in features], "score": np.nan_to_num(scores)})
    ranked = (
        ranked.group_by("column", maintain_order=True).agg(merged).sort("score", descending=True, maintain_order=True)
    )
    kept = ranked.filter(pl.col("score") >= pl.col("score").mean()) if count is None else ranked.head(count)
    return kept["column"].to_list()


def _mutual_information(training: TrainingSet, threads: int) -> Floats:
    with importing:
        from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

    features = training.rows.encoder.features
    discrete = np.array([bool(feature.levels) for feature in features])
    # Blanks stand apart from every number, and rare categories are pooled: singletons would look informative.
    apart = [-1 if feature.levels else feature.centre - 10 * feature.spread for feature in features]
    common = [len(feature.shares) if feature.levels else np.inf for feature in features]
    matrix = np.where(training.rows.plain < common, training.rows.plain, apart)
    matrix = (matrix - [feature.centre for feature in features]) / [feature.spread for feature in features]
    measure = mutual_info_classif if training.classes else mutual_info_regression
    target = training.labels if training.classes else training.target / (training.target.std() or 1)

    # More neighbours than scikit-learn's 3 make the ranking depend far less on the seed.
    settings = {"n_neighbors": int(np.clip(len(target) // 100, 3, 10)), "random_state": training.seed}

    def score(columns: slice) -> Floats:
        return measure(matrix[:, columns], target, discrete_features=discrete[columns], **settings)

    return np.concatenate(map_chunks(score, len(features), threads, size=8))


def _forest_importance(training: TrainingSet, threads: int) -> Floats:
    with importing:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    dense = training.rows.dense()
    settings = {"random_state": training.seed, "n_jobs": threads, "max_samples": 5000 if len(dense) > 5000 else None}
    if training.classes:
        return RandomForestClassifier(**settings).fit(dense, training.labels).feature_importances_
    forest = RandomForestRegressor(max_features=min(1.0, 30 / dense.shape[1]), **settings)
    return forest.fit(dense, training.target / (training.target.std() or 1)).feature_importances_


def _linear_weights(training: TrainingSet, threads: int) -> Floats:
    return np.ptp(np.pad(learn_ridge(training).weights, ((0, 0), (0, 1))), axis=1) * training.rows.dense().std(axis=0)


def _correlation(training: TrainingSet, threads: int) -> Floats:
    dense, outputs = (matrix - matrix.mean(axis=0) for matrix in (training.rows.dense(), training.outputs))
    sizes = np.outer(np.linalg.norm(dense, axis=0), np.linalg.norm(outputs, axis=0))
    return (np.abs(dense.T @ outputs) / np.where(sizes > 0, sizes, np.inf)).max(axis=1)


_SCORERS = dict(zip(METHODS, (_mutual_information, _forest_importance, _linear_weights, _correlation), strict=True))
