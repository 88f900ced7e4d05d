"""scikit-learn's models: neighbours and forests, kept as plain arrays, and the user's own estimators."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foretell.arrays import Floats
from foretell.errors import require_choice, require_whole_number
from foretell.lazy import importing
from foretell.learners.forest import FlatForest
from foretell.table.frames import to_library
from foretell.tabular.models.base import EncodedRows, TrainingSet, softmax

_MOST_ROWS = 200_000
_FRAME_STEPS = ("FunctionTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


@dataclass(frozen=True)
class ConstantModel:
    """The baseline: the mean, or each class's share."""

    outputs: Floats

    def predict(self, rows: EncodedRows) -> Floats:
        return np.tile(self.outputs, (len(rows), 1))


def learn_constant(training: TrainingSet) -> ConstantModel:
    if not training.classes:
        return ConstantModel(np.average(training.target, weights=training.weights, keepdims=True))
    counts = np.bincount(training.labels, training.relative_weights, training.classes) + 0.5
    return ConstantModel(counts / counts.sum())


@dataclass(frozen=True)
class NeighboursModel:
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

    def predict(self, rows: EncodedRows) -> Floats:
        return self._index.predict(rows.dense(self.scale))


def learn_neighbours(
    training: TrainingSet, *, n_neighbors: int = 10, weights: str = "distance", p: float = 2, scale: bool = True
) -> NeighboursModel:
    require_choice("weights", weights, ("uniform", "distance"))
    training = training.sample(_MOST_ROWS).resampled()
    count = min(require_whole_number("n_neighbors", n_neighbors), len(training.rows))
    return NeighboursModel(training.rows.dense(scale), training.outputs, count, weights, float(p), bool(scale))


@dataclass(frozen=True)
class ForestModel:
    trees: FlatForest

    def predict(self, rows: EncodedRows) -> Floats:
        return self.trees.predict(rows.dense())


def learn_forest(
    training: TrainingSet,
    *,
    n_estimators: int = 100,
    max_depth: int | None = None,
    min_samples_leaf: int | None = None,
    min_samples_split: int = 2,
    max_features: float | str | None = 0.5,
) -> ForestModel:
    with importing:
        from sklearn.ensemble import RandomForestRegressor

    training = training.sample(_MOST_ROWS)
    # On a column of 0 and 1 for each class, squared error is the Gini impurity, so one forest serves both tasks.
    forest = RandomForestRegressor(
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf or max(2, len(training.rows) // 10_000),
        min_samples_split=min_samples_split,
        max_features=max_features,
        random_state=training.seed,
        warm_start=True,
    )
    centre, spread = (0.0, 1.0) if training.classes else (training.target.mean(), training.target.std() or 1.0)
    matrix, goals = training.rows.dense(), training.outputs if training.classes else (training.target - centre) / spread
    for grown in range(0, require_whole_number("n_estimators", n_estimators), 10):
        if not (grown and training.late):
            forest.set_params(n_estimators=min(grown + 10, n_estimators)).fit(matrix, goals, training.sample_weight)
    return ForestModel(FlatForest.of(forest, lambda tree: tree.value[:, :, 0] * spread + centre))


@dataclass(frozen=True)
class UserEstimator:
    """The user's estimator. It sees numbers unscaled and categories one-hot, as it would after `get_dummies`."""

    estimator: Any
    classes: int
    library: str | None  # if it takes the table itself, as a frame of this library

    def predict(self, rows: EncodedRows) -> Floats:
        inputs = _estimator_inputs(rows, self.library)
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


def learn_user_estimator(estimator: Any, training: TrainingSet, /, **settings: Any) -> UserEstimator:
    with importing:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

    estimator = clone(estimator).set_params(**clone(settings, safe=False))
    parameters = estimator.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, training.seed))
    step, last = estimator.steps[-1] if hasattr(estimator, "steps") else ("", estimator)
    weighing = {}
    if training.sample_weight is not None and has_fit_parameter(last, "sample_weight"):
        weighing[f"{step}__sample_weight" if step else "sample_weight"] = training.weights
    else:
        training = training.resampled()

    def fitted(library: str | None) -> UserEstimator:
        inputs, target = (
            _estimator_inputs(training.rows, library),
            training.labels if training.classes else training.target,
        )
        estimator.fit(inputs, target, **weighing)
        return UserEstimator(estimator, training.classes, library)

    if not takes_frames(estimator):
        return fitted(None)
    try:
        return fitted(training.library)
    except Exception:  # A step of the user's own may have been written for arrays; if not, its own error says more.
        with suppress(Exception):
            return fitted(None)
        raise


def takes_frames(estimator: Any) -> bool:
    """Whether it picks or encodes columns itself, or begins with the user's own code, which may."""
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        return False
    kinds = [type(part) for part in estimator.get_params().values()]
    first = type(estimator.steps[0][1]) if hasattr(estimator, "steps") else None
    return any(kind.__name__ == "ColumnTransformer" for kind in kinds) or (
        first is not None and (first.__name__ in _FRAME_STEPS or not first.__module__.startswith("sklearn."))
    )


def _estimator_inputs(rows: EncodedRows, library: str | None) -> Any:
    return to_library(rows.frame[rows.encoder.columns], library) if library else rows.dense(scale=False)
