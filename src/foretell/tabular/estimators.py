"""scikit-learn's models: neighbours and forests, kept as plain arrays, and the user's own estimators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.errors import require_choice, require_whole_number
from foretell.lazy import importing
from foretell.tabular.lesson import Lesson, Rows, softmax

_MOST_ROWS = 200_000


@dataclass(frozen=True)
class Constant:
    """The baseline: the mean, or each class's share."""

    outputs: Floats

    def predict(self, rows: Rows) -> Floats:
        return np.tile(self.outputs, (len(rows), 1))


def learn_constant(lesson: Lesson) -> Constant:
    if not lesson.classes:
        return Constant(lesson.target.mean(keepdims=True))
    counts = np.bincount(lesson.labels, minlength=lesson.classes) + 0.5
    return Constant(counts / counts.sum())


@dataclass(frozen=True)
class Neighbours:
    points: Floats
    outputs: Floats
    count: int
    weights: str
    power: float
    scale: bool

    @cached_property
    def _index(self) -> Any:
        with importing:
            from sklearn.neighbors import KNeighborsRegressor

        return KNeighborsRegressor(self.count, weights=self.weights, p=self.power).fit(self.points, self.outputs)

    def predict(self, rows: Rows) -> Floats:
        return self._index.predict(rows.dense(self.scale))


def learn_neighbours(
    lesson: Lesson, *, n_neighbors: int = 10, weights: str = "distance", p: float = 2, scale: bool = True
) -> Neighbours:
    require_choice("weights", weights, ("uniform", "distance"))
    lesson = lesson.sample(_MOST_ROWS)
    count = min(require_whole_number("n_neighbors", n_neighbors), len(lesson.rows))
    return Neighbours(lesson.rows.dense(scale), lesson.outputs, count, weights, float(p), bool(scale))


@dataclass(frozen=True)
class Forest:
    """The nodes of every tree, end to end."""

    roots: Integers  # [trees]
    children: Integers  # [nodes, 2]; negative at a leaf
    features: Integers  # [nodes]
    thresholds: Floats  # [nodes]
    outputs: Floats  # [nodes, outputs]

    def __post_init__(self) -> None:
        # A child before its parent, as in a damaged file, would make the walk below endless.
        if ((self.children >= 0) & (self.children <= np.arange(len(self.children))[:, None])).any():
            raise ValueError("a tree's nodes are out of order")

    def predict(self, rows: Rows) -> Floats:
        matrix = rows.dense().astype(np.float32)
        nodes = np.tile(self.roots, len(matrix))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.children[nodes[walking], 0] >= 0]):
            at = nodes[walking]
            right = matrix[walking // len(self.roots), self.features[at]] > self.thresholds[at]
            nodes[walking] = self.children[at, right.astype(np.int8)]
        return self.outputs[nodes].reshape(len(matrix), len(self.roots), -1).mean(axis=1)


def learn_forest(
    lesson: Lesson,
    *,
    n_estimators: int = 100,
    max_depth: int | None = None,
    min_samples_leaf: int | None = None,
    min_samples_split: int = 2,
    max_features: float | str | None = 0.5,
) -> Forest:
    with importing:
        from sklearn.ensemble import RandomForestRegressor

    lesson = lesson.sample(_MOST_ROWS)
    # On a column of 0 and 1 for each class, squared error is the Gini impurity, so one forest serves both tasks.
    forest = RandomForestRegressor(
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf or max(2, len(lesson.rows) // 10_000),
        min_samples_split=min_samples_split,
        max_features=max_features,
        random_state=lesson.seed,
        warm_start=True,
    )
    centre, spread = (0.0, 1.0) if lesson.classes else (lesson.target.mean(), lesson.target.std() or 1.0)
    matrix, goals = lesson.rows.dense(), lesson.outputs if lesson.classes else (lesson.target - centre) / spread
    for grown in range(0, require_whole_number("n_estimators", n_estimators), 10):
        if not (grown and lesson.late):
            forest.set_params(n_estimators=min(grown + 10, n_estimators)).fit(matrix, goals)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    return Forest(
        roots,
        np.vstack([np.where(own < 0, -1, own + root) for own, root in zip(children, roots, strict=True)]),
        np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.vstack([tree.value[:, :, 0] for tree in trees]) * spread + centre,
    )


@dataclass(frozen=True)
class Own:
    """The user's estimator. It sees numbers unscaled and categories one-hot, as it would after `get_dummies`."""

    estimator: Any
    classes: int
    by_name: bool  # it picks its own columns, so it gets the table itself

    def predict(self, rows: Rows) -> Floats:
        inputs = _own_inputs(rows, self.by_name)
        if not self.classes:
            return np.asarray(self.estimator.predict(inputs), float).reshape(len(rows), 1)
        chances, known = np.zeros((len(rows), self.classes)), np.asarray(self.estimator.classes_, int)
        if hasattr(self.estimator, "predict_proba"):
            chances[:, known] = self.estimator.predict_proba(inputs)
        elif hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(inputs)
            chances[:, known] = softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores)
        else:
            chances[np.arange(len(rows)), self.estimator.predict(inputs)] = 1
        return chances


def learn_own(estimator: Any, lesson: Lesson, /, **settings: Any) -> Own:
    with importing:
        from sklearn.base import clone
        from sklearn.compose import ColumnTransformer

    estimator = clone(estimator).set_params(**clone(settings, safe=False))
    parameters = estimator.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, lesson.seed))
    by_name = any(isinstance(value, ColumnTransformer) for value in parameters.values())
    estimator.fit(_own_inputs(lesson.rows, by_name), lesson.labels if lesson.classes else lesson.target)
    return Own(estimator, lesson.classes, by_name)


def _own_inputs(rows: Rows, by_name: bool) -> Any:
    return rows.frame.select(rows.encoder.columns) if by_name else rows.dense(scale=False)
