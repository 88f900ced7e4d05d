"""Gradient-boosted trees on a table: their inputs and their settings."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.learners.boosting import BoostedTrees
from foretell.table.encoding import Feature
from foretell.tabular.models.base import EncodedRows, TrainingSet, choose_link, find_ratios, ratios

_LEAST_ROWS_PER_LEVEL = 10
_ANGLES = np.radians([22.5, 45, 67.5, 112.5, 135, 157.5])
_WORK = 1.2e10  # rows x columns x trees; bounds the time that a very large table takes


@dataclass(frozen=True)
class TreeInputs:
    """The plain matrix with each category replaced by its levels' mean targets, and the derived columns added."""

    level_means: list[Floats]  # per feature [levels + 1, orderings], the last row for unknown; empty for numbers
    ratio_pairs: Integers
    coordinates: Integers

    @classmethod
    def learn(cls, training: TrainingSet) -> "TreeInputs":
        # One ordering serves two classes; of many, each of the commonest gets its own.
        counts = np.bincount(training.labels) if training.classes else np.zeros(0)
        commonest = np.argsort(-counts, kind="stable")[: min(training.classes - 1, 5)]
        goals = [training.target == label for label in commonest] or [training.target - training.target.mean()]
        means = [
            _level_means(codes, feature, goals) if feature.part == "category" else np.zeros((0, 0))
            for feature, codes in zip(training.rows.encoder.features, training.rows.plain.T, strict=True)
        ]
        return cls(means, find_ratios(training), find_coordinates(training))

    def matrix(self, plain: Floats) -> Floats:
        extra = [ratios(plain, self.ratio_pairs), _bearings(plain, self.coordinates)]
        numbers = [index for index, means in enumerate(self.level_means) if not len(means)]
        if len(numbers) == plain.shape[1] and not any(block.size for block in extra):
            return plain
        categories = [
            means[np.where(np.isnan(codes), -1, codes).astype(np.int64)]
            for means, codes in zip(self.level_means, plain.T, strict=True)
            if len(means)
        ]
        return np.hstack([plain[:, numbers], *categories, *extra])


@dataclass(frozen=True)
class BoostedModel:
    inputs: TreeInputs
    trees: BoostedTrees
    classes: int
    centre: float
    spread: float

    @property
    def length(self) -> float:
        return self.trees.booster.current_iteration()

    def predict(self, rows: EncodedRows) -> Floats:
        outputs = self.trees.predict(self.inputs.matrix(rows.plain)) * self.spread + self.centre
        return np.hstack([1 - outputs, outputs]) if self.classes == 2 else outputs


def learn_boosted(
    training: TrainingSet,
    *,
    n_estimators: int | None = None,
    learning_rate: float | None = None,
    num_leaves: int | None = None,
    max_depth: int = -1,
    min_child_samples: int | None = None,
    colsample_bytree: float = 0.5,
    subsample: float = 0.85,
    reg_alpha: float = 0.0,
    reg_lambda: float = 1.0,
) -> BoostedModel:
    """Without `n_estimators`, trees are added until the rows set aside stop improving."""
    inputs = TreeInputs.learn(training)
    matrix = inputs.matrix(training.rows.plain)
    count, width = matrix.shape
    link, centre, spread = choose_link(training)
    # Each tree scans every column's histogram at every leaf, which is most of the work on a wide table of few rows.
    scans = width * (training.classes if training.classes > 2 else 1)
    most_rounds = int(np.clip(_WORK / (max(count, 50_000) * scans), 150, 2000))
    usual_rate = 0.05 if most_rounds > 1500 and training.classes < 3 else 0.12
    settings = _objective(link, training.classes) | {
        "learning_rate": usual_rate if learning_rate is None else learning_rate,
        "num_leaves": int(np.clip(count**0.5 / 3.5, 6, 127)) if num_leaves is None else num_leaves,
        "max_bin": 255 if scans <= 30 else int(np.clip(count // 100, 31, 255)),
        "min_gain_to_split": 0.01 if training.classes else 0.0,
        "max_depth": max_depth,
        "min_data_in_leaf": int(np.clip(count**0.5 / 5, 2, 15)) if min_child_samples is None else min_child_samples,
        "min_data_in_bin": 1 if count < 1000 else 3,
        "feature_fraction": colsample_bytree if width > 4 else 1.0,
        "bagging_fraction": subsample,
        "bagging_freq": int(30 <= count < 200_000),
        "lambda_l1": reg_alpha,
        "lambda_l2": reg_lambda,
        "seed": training.seed,
    }

    def out_of_time(tried: int, grown: int) -> bool:
        return tried > 10 and training.late

    target, watched, weights = (training.target - centre) / spread, training.watched, training.sample_weight
    if n_estimators is None and training.length is None and watched.any():
        parts = (matrix[~watched], target[~watched]), (matrix[watched], target[watched])
        taught, checked = (None, None) if weights is None else (weights[~watched], weights[watched])
        trees = BoostedTrees.grow(settings, most_rounds, *parts, taught, out_of_time, checked)
    else:
        # More rows bear more trees than the folds did.
        rounds = min(round(1.2 * (training.length or 80)), most_rounds) if n_estimators is None else n_estimators
        trees = BoostedTrees.grow(settings, rounds, (matrix, target), weights=weights, stop=out_of_time)
    return BoostedModel(inputs, trees, training.classes, centre, spread)


def _objective(link: str, classes: int) -> dict[str, Any]:
    if classes:
        return {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    if link == "exp":
        return {"objective": "tweedie", "tweedie_variance_power": 1.3, "metric": "l2"}
    return {"objective": "l2"}


def find_coordinates(training: TrainingSet) -> Integers:
    """The columns of latitude and longitude; empty if the table has no such pair."""
    found = []
    for names in ({"lat", "latitude"}, {"lon", "long", "lng", "longitude"}):
        found += [
            index
            for index, feature in enumerate(training.rows.encoder.features)
            if feature.part == "number" and names.intersection(re.findall(r"[a-z]+", feature.column.lower()))
        ][:1]
    return np.array(found if len(found) == 2 else [], np.int64)


def _bearings(plain: Floats, coordinates: Integers) -> Floats:
    """Positions along slanted axes, so that one split can follow a coast or a road."""
    if not len(coordinates):
        return plain[:, :0]
    return plain[:, coordinates[:1]] * np.cos(_ANGLES) + plain[:, coordinates[1:]] * np.sin(_ANGLES)


def _level_means(codes: Floats, feature: Feature, goals: list[Any]) -> Floats:
    """Rare and new levels get the overall mean: a mean of few rows would only repeat their own targets."""
    levels = len(feature.levels)
    slots = np.where(np.isnan(codes), levels, codes).astype(np.int64)
    counts = np.bincount(slots, minlength=levels + 1)
    means = np.column_stack([(np.bincount(slots, goal, levels + 1) + 5 * goal.mean()) / (counts + 5) for goal in goals])
    known = counts >= min(_LEAST_ROWS_PER_LEVEL, max(len(codes) // 30, 2))
    known[len(feature.shares) :] = False
    means[~known] = [goal.mean() for goal in goals]
    return means
