"""`fit` as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from foretell.errors import InputError
from foretell.table.names import free_name
from foretell.tabular.fit import fit
from foretell.tabular.result import FitResult

_MOST_REPEATED = 1000


class _FitEstimator(BaseEstimator):
    result_: FitResult

    def __init__(
        self,
        models: Any = None,
        *,
        search: Any = None,
        time: Any = None,
        group: Any = None,
        split: Any = None,
        select: int | None = None,
        time_limit: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.models, self.search, self.time, self.group, self.split = models, search, time, group, split
        self.select, self.time_limit, self.seed, self.threads = select, time_limit, seed, threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, y: np.ndarray, weights: Any, task: str) -> Self:
        X, settings = self._rows(X, reset=True), self.get_params(deep=False)
        check_consistent_length(X, y, weights)
        if len(y) == 1:
            raise InputError("There is only 1 sample to learn from. Add rows.")
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, dtype=float, ensure_non_negative=True)
            # scikit-learn promises that whole weights count as repeated rows. In a small table, only repeats do that.
            counts = weights.ndim == 1 and (weights % 1 == 0).all() and 0 < weights.sum() <= _MOST_REPEATED
            if counts and self.split is None:
                rows = np.arange(len(y)).repeat(weights.astype(int))
                X, y, weights = X.iloc[rows] if hasattr(X, "iloc") else X[rows], y[rows], None
        target = pl.Series(free_name("y", getattr(X, "columns", ())), y.tolist() if y.dtype == object else y)
        self.result_ = fit(X, target, task=task, weight=weights, **settings)
        return self

    def _rows(self, X: Any, reset: bool) -> Any:
        """A frame with named columns stays as it is, text and dates too; all else becomes an array of numbers."""
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
            X = X.reset_index(drop=True) if hasattr(X, "iloc") else X
            return X if hasattr(self, "feature_names_in_") else X.to_numpy()
        X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else pl.from_numpy(X, list(names), orient="row")

    def _answers(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.result_.predict(self._rows(X, reset=False), threads=self.threads)


class Regressor(RegressorMixin, _FitEstimator):
    """`fit` for numbers, as a scikit-learn estimator. Once fitted, `result_` has its scores, report and intervals.

    Args:
        models, search, time, group, split, select, time_limit, seed, threads: As for `fit`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `y` from `X`, an array of numbers or a frame with columns of any kind, with any `sample_weight`."""
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        return self._fit(X, y, sample_weight, "regression")

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row of `X`."""
        return np.array(self._answers(X)["prediction"])


class Classifier(ClassifierMixin, _FitEstimator):
    """`fit` for classes, as a scikit-learn estimator. Once fitted, `result_` has its scores and report.

    Args:
        models, search, time, group, split, select, time_limit, costs, seed, threads: As for `fit`.
    """

    def __init__(
        self,
        models: Any = None,
        *,
        search: Any = None,
        time: Any = None,
        group: Any = None,
        split: Any = None,
        select: int | None = None,
        time_limit: float | None = None,
        costs: Any = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.models, self.search, self.time, self.group, self.split = models, search, time, group, split
        self.select, self.time_limit, self.costs, self.seed, self.threads = select, time_limit, costs, seed, threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `y` from `X`, an array of numbers or a frame with columns of any kind, with any `sample_weight`."""
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        self._fit(X, y, sample_weight, "classification")
        self.classes_ = np.array(self.result_.classes, y.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X`. A rare or costly class is chosen at a lower probability than the others."""
        return np.array(self._answers(X)["prediction"], self.classes_.dtype)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row of `X`."""
        answers = self._answers(X)
        return np.array(answers[list(answers.columns[-len(self.classes_) :])].to_numpy())
