"""Models that are a weighted sum of terms: least squares, ridge, polynomial, gradient descent and RANSAC."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, groupby, product
from typing import Any

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.errors import InputError, option, require_whole_number
from foretell.lazy import importing
from foretell.metrics import log_loss, mse
from foretell.table.encoding import Encoder
from foretell.tabular.models.base import EncodedRows, TrainingSet, softmax

_MOST_TERMS = 2000
_MOST_CELLS = 40_000_000


@dataclass(frozen=True)
class LinearModel:
    weights: Floats  # [dense features + products, outputs]; log-odds for classes
    intercept: Floats  # [outputs]
    products: list[list[int]] = field(default_factory=list)  # the dense features multiplied in each further term
    loss_curve: Floats = field(default_factory=lambda: np.zeros(0))
    inliers: Flags = field(default_factory=lambda: np.zeros(0, bool))

    def predict(self, rows: EncodedRows) -> Floats:
        scores = _terms(rows, self.products) @ self.weights + self.intercept
        return softmax(scores) if scores.shape[1] > 1 else scores

    def coefficients(self, encoder: Encoder) -> list[tuple[str, Floats]]:
        """Each term's weight [outputs] in the columns' own units. A category's are relative to its commonest level."""
        features = encoder.dense_features
        own: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros_like(self.intercept))
        own[()] += self.intercept
        for term, weight in zip([[index] for index in range(len(features))] + self.products, self.weights, strict=True):
            # Multiply out the product of (value - centre) / spread: each factor gives its value or its centre.
            for kept in product([True, False], repeat=len(term)):
                factors = [
                    (1 if keep else -features[i].centre) / features[i].spread
                    for i, keep in zip(term, kept, strict=True)
                ]
                own[tuple(i for i, keep in zip(term, kept, strict=True) if keep)] += weight * math.prod(factors)
        for source, indices in groupby(range(len(features)), lambda index: features[index].source):
            plain, levels = encoder.features[source], [(index,) for index in indices]
            if plain.levels and len(plain.shares) == len(plain.levels):
                reference = own.pop(levels.pop(int(np.argmax(plain.shares))))
                own[()] += reference
                for level in levels:
                    own[level] -= reference
            for level in levels:
                if plain.levels and not features[level[0]].centre:  # such as a weekday with no rows
                    del own[level]
        return [(_term_name(term, encoder), weight) for term, weight in own.items()]


def learn_least_squares(training: TrainingSet) -> LinearModel:
    return _solve(training, [], 0.0)


def learn_ridge(training: TrainingSet, *, alpha: float | None = None) -> LinearModel:
    """Without `alpha`, regression chooses the penalty by leave-one-out error."""
    return _solve(training, [], alpha)


def learn_polynomial(training: TrainingSet, *, degree: int = 2, alpha: float | None = 0.0) -> LinearModel:
    """Least squares on powers and products of the numbers. An `alpha` makes it a ridge; None has it chosen."""
    features = training.rows.encoder.dense_features
    numbers = [index for index, feature in enumerate(features) if not feature.indicator]
    count = math.comb(len(numbers) + require_whole_number("degree", degree), degree)
    if count > _MOST_TERMS or degree > 12:
        raise InputError(
            f"A polynomial of degree {degree} in {len(numbers)} columns has {count:,} terms; the limits are degree 12 "
            f"and {_MOST_TERMS:,} terms. Lower the degree, or keep fewer columns with {option('select')}."
        )
    products = [list(term) for power in range(2, degree + 1) for term in combinations_with_replacement(numbers, power)]
    return _solve(training, products, alpha)


def learn_stochastic_descent(
    training: TrainingSet, *, learning_rate: float | None = None, epochs: int | None = None, batch_size: int = 16
) -> LinearModel:
    """Gradient descent on shuffled batches, with a learning rate that falls to zero."""
    batches = math.ceil(len(training.rows) / require_whole_number("batch_size", batch_size))
    return _descend(training, learning_rate, epochs or int(np.clip(5000 / batches, 3, 500)), batches)


def learn_batch_descent(
    training: TrainingSet, *, learning_rate: float | None = None, epochs: int = 1000
) -> LinearModel:
    """Gradient descent on all the rows at each step."""
    return _descend(training.sample(100_000), learning_rate, epochs, 1)


def learn_ransac(
    training: TrainingSet,
    *,
    residual_threshold: float | None = None,
    min_samples: float | None = None,
    max_trials: int = 100,
) -> LinearModel:
    with importing:
        from sklearn.linear_model import RANSACRegressor

    if residual_threshold is None:
        # The usual threshold, the median deviation, is zero where over half the targets are equal.
        deviations = np.abs(training.target - np.median(training.target))
        residual_threshold = float(np.median(deviations) or deviations.mean() or 1.0)
    ransac = RANSACRegressor(
        residual_threshold=residual_threshold,
        min_samples=min_samples,
        max_trials=max_trials,
        random_state=training.seed,
    ).fit(training.rows.dense(), training.target, sample_weight=training.sample_weight)
    line = ransac.estimator_
    return LinearModel(line.coef_[:, None], np.array([line.intercept_]), inliers=ransac.inlier_mask_)


def _terms(rows: EncodedRows, products: list[list[int]]) -> Floats:
    dense = rows.dense()
    return np.column_stack([dense, *(dense[:, term].prod(axis=1) for term in products)]) if products else dense


def _term_name(term: tuple[int, ...], encoder: Encoder) -> str:
    names = [encoder.dense_features[index].name + f"^{power}" * (power > 1) for index, power in Counter(term).items()]
    return " × ".join(names) or "intercept"


def _solve(training: TrainingSet, products: list[list[int]], alpha: float | None) -> LinearModel:
    with importing:
        from sklearn.linear_model import LinearRegression, Ridge, RidgeCV

    width = len(training.rows.encoder.dense_features) + len(products)
    training = training.sample(_MOST_CELLS // width // (4 if training.classes else 1))
    terms = _terms(training.rows, products)
    if training.classes:
        return LinearModel(*_logistic(terms, training, 1.0 if alpha is None else alpha), products)
    if alpha is None:
        few = slice(None, None, math.ceil(len(terms) / 20_000))
        target, weights = training.target / (training.target.std() or 1), training.relative_weights
        alpha = RidgeCV(np.logspace(-3, 5, 17)).fit(terms[few], target[few], weights[few]).alpha_
    model: Any = Ridge(alpha, copy_X=False) if alpha else LinearRegression(copy_X=False, tol=1e-11)
    model.fit(terms, training.target, training.sample_weight)
    return LinearModel(model.coef_[:, None], np.array([model.intercept_]), products)


def _logistic(terms: Floats, training: TrainingSet, alpha: float) -> tuple[Floats, Floats]:
    """Weights and intercepts for every class; one that these rows lack is all but ruled out."""
    with importing:
        from sklearn.linear_model import LogisticRegression

    labels, classes = training.labels, training.classes
    weights, intercept, present = np.zeros((terms.shape[1], classes)), np.full(classes, -30.0), np.unique(labels)
    intercept[present] = 0
    if len(present) > 1:
        model = LogisticRegression(C=1 / max(alpha, 1e-6), max_iter=300, tol=1e-4 if alpha else 1e-7)
        model.fit(terms, labels, training.sample_weight)
        scored = present[-len(model.coef_) :]
        weights[:, scored], intercept[scored] = model.coef_.T, model.intercept_
    return weights, intercept


def _descend(training: TrainingSet, rate: float | None, epochs: int, batches: int) -> LinearModel:
    terms, goals = np.column_stack([training.rows.dense(), np.ones(len(training.rows))]), training.outputs
    counts = training.relative_weights[:, None]
    if rate is None:
        # The longest safe step is set by the steepest direction; small batches add their own noise to it.
        gram = terms.T @ (counts * terms) / len(terms)
        rate = 1 / (np.linalg.eigvalsh(gram)[-1] + (batches > 1) * (1 + np.trace(gram) * batches / len(terms)))
    link = softmax if training.classes else np.asarray
    weights, random, losses = np.zeros((terms.shape[1], goals.shape[1])), np.random.default_rng(training.seed), []
    for epoch in range(require_whole_number("epochs", epochs)):
        parts: Any = np.array_split(random.permutation(len(terms)), batches) if batches > 1 else [slice(None)]
        for step, rows in enumerate(parts, epoch * batches):
            batch, fading = terms[rows], 1 - (batches > 1) * step / (epochs * batches)
            weights -= rate * fading * batch.T @ (counts[rows] * (link(batch @ weights) - goals[rows])) / len(batch)
        outputs = link(terms @ weights)
        losses.append(
            log_loss(training.labels, outputs, counts[:, 0]) if training.classes else mse(goals, outputs, counts)
        )
        if training.late or not np.isfinite(losses[-1]):
            break
    if not losses[-1] <= 100 * losses[0]:
        raise InputError(f"Gradient descent diverged at a learning_rate of {rate:g}. Give a smaller one.")
    return LinearModel(weights[:-1], weights[-1], loss_curve=np.array(losses))
