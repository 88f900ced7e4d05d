"""Gradient-boosted trees, by LightGBM."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from foretell.arrays import Floats
from foretell.errors import InputError
from foretell.lazy import importing
from foretell.notes.models import NEEDS_OPENMP

# One thread each: folds and models share the cores instead, and the trees do not depend on how many there are.
_QUIET = {"verbose": -1, "num_threads": 1, "force_col_wise": True}
_LEAST_GAIN = 1e-5


@cache
def lightgbm_loads() -> bool:
    """Its wheels leave OpenMP to the system, and a Mac has none."""
    try:
        with importing:
            import lightgbm  # noqa: F401
    except OSError:
        return False
    return True


def _lightgbm() -> Any:
    if not lightgbm_loads():
        raise InputError(NEEDS_OPENMP)
    return sys.modules["lightgbm"]


@dataclass(frozen=True)
class BoostedTrees:
    """A LightGBM model, kept as its text."""

    text: str

    @classmethod
    def grow(
        cls,
        settings: dict[str, Any],
        rounds: int,
        taught: tuple[Floats, Floats],
        watched: tuple[Floats, Floats] | None = None,
        weights: Floats | None = None,
        stop: Callable[[int, int], bool] = lambda tried, grown: False,
        watched_weights: Floats | None = None,
    ) -> Self:
        """Train on `taught` (inputs, target), for as long as `watched` improves.

        `stop` is asked after each round, with the number of rounds tried and of those that grew a tree.
        """
        lightgbm = _lightgbm()

        def ask(state: Any) -> None:
            if stop(state.iteration + 1, state.model.current_iteration()):
                raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list)

        settings = _QUIET | settings
        data = lightgbm.Dataset(*taught, weight=weights, params=settings)
        checks = [] if watched is None else [data.create_valid(*watched, weight=watched_weights)]
        patience = int(np.clip(4 / settings["learning_rate"], 20, 200))
        early: list[Any] = [lightgbm.early_stopping(patience, verbose=False, min_delta=_LEAST_GAIN)] if checks else []
        booster = lightgbm.train(settings, data, rounds, checks, callbacks=[*early, ask], keep_training_booster=True)
        return cls(booster.model_to_string())

    @cached_property
    def booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.text)

    def predict(self, inputs: Floats) -> Floats:
        """[rows, outputs]"""
        return self.booster.predict(inputs, num_threads=1).reshape(len(inputs), -1)
