"""The regressors behind autoregression: our own least squares, which spares importing scikit-learn, or the user's."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from foretell.arrays import Floats
from foretell.errors import InputError
from foretell.lazy import importing


class Regressor(Protocol):
    def predict(self, inputs: Floats, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class LeastSquares:
    coefficients: Floats  # the intercept, then one for each input

    def predict(self, inputs: Floats, /) -> Floats:
        return self.coefficients[0] + inputs @ self.coefficients[1:]


def check_regressor(regressor: Any) -> None:
    with importing:
        from sklearn.base import is_classifier

    usable = all(hasattr(regressor, method) for method in ("fit", "predict", "get_params", "__sklearn_tags__"))
    if not usable or isinstance(regressor, type) or is_classifier(regressor):
        raise InputError(
            f"AutoRegression's regressor is {regressor!r}. "
            "Give a scikit-learn regressor, such as Ridge(), or leave it out for least squares."
        )


def fit_regressor(regressor: Any, inputs: Floats, target: Floats, seed: int) -> Regressor | None:
    """A fitted copy of `regressor`, or least squares for None. None where it refuses these rows, as too few."""
    if regressor is None:
        return _fit_least_squares(inputs, target)
    with importing:
        from sklearn.base import clone

    copy = clone(regressor)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    copy.set_params(**dict.fromkeys(unseeded, seed))
    try:
        copy.fit(np.array(inputs), np.array(target))
        copy.predict(inputs[-1:])  # nearest neighbours count their rows only now
    except TypeError as error:  # scikit-learn's error for a bad setting is both this and a ValueError
        raise InputError(f"AutoRegression's regressor cannot be fitted: {error} Correct its settings.") from error
    except ValueError:
        return None
    return copy


def _fit_least_squares(inputs: Floats, target: Floats) -> LeastSquares:
    centres, level = inputs.mean(axis=0), target.mean()
    centred = inputs - centres
    scale = np.abs(centred).max() or 1.0
    centred /= scale
    products = centred.T @ centred
    # Too small to move a sound fit; it settles flat, collinear and too few rows on the smallest coefficients.
    products.flat[:: len(products) + 1] += 1e-10 * (products.trace() + 1)
    slopes = np.linalg.solve(products, centred.T @ ((target - level) / scale))
    return LeastSquares(np.concatenate([[level - centres @ slopes], slopes]))
