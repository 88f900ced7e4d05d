"""The models that can be asked for, and the settings that a search tries for each."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

from foretell.errors import InputError, option, require_choice, subject
from foretell.learners.boosting import lightgbm_loads
from foretell.table.names import unique_names
from foretell.tabular.models.base import TabularModel, TrainingSet
from foretell.tabular.models.boosted import learn_boosted
from foretell.tabular.models.estimators import (
    learn_constant,
    learn_forest,
    learn_neighbours,
    learn_user_estimator,
    takes_frames,
)
from foretell.tabular.models.linear import (
    learn_batch_descent,
    learn_least_squares,
    learn_polynomial,
    learn_ransac,
    learn_ridge,
    learn_stochastic_descent,
)
from foretell.tabular.models.smooth import MOST_GAUSSIAN_ROWS, learn_gaussian_process, learn_network
from foretell.words import listing

BASELINE, ENSEMBLE = "baseline", "ensemble"

_MOST_SETTINGS = 1000
_LINEAR = ("linear", "ridge", "polynomial", "sgd", "gradient_descent", "ransac")


@dataclass(frozen=True)
class Candidate:
    name: str
    learner: Callable[..., TabularModel]
    parameters: tuple[str, ...] = ()
    grid: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    task: str | None = None  # the only one that it can do

    def learn(self, training: TrainingSet, settings: dict[str, Any]) -> TabularModel:
        try:
            return self.learner(training, **settings)
        except InputError:
            raise
        except Exception as error:  # Each library has its own errors for a bad setting.
            given = f" with {settings}" if settings else ""
            raise InputError(
                f"The model {self.name!r} could not be fitted{given}: {error} Change its settings, or choose another."
            ) from error


def _built_in(name: str, learner: Callable[..., TabularModel], task: str | None = None) -> Candidate:
    return Candidate(name, learner, tuple(inspect.signature(learner).parameters)[1:], task=task)


_BUILT_IN = {
    each.name: each
    for each in [
        _built_in("boosted", learn_boosted),
        _built_in("neural", learn_network),
        _built_in("gaussian_process", learn_gaussian_process, "regression"),
        _built_in("forest", learn_forest),
        _built_in("knn", learn_neighbours),
        _built_in("polynomial", learn_polynomial),
        _built_in("ransac", learn_ransac, "regression"),
        _built_in("sgd", learn_stochastic_descent),
        _built_in("gradient_descent", learn_batch_descent),
        _built_in("ridge", learn_ridge),
        _built_in("linear", learn_least_squares),
    ]
}


def implied_task(models: Any) -> str | None:
    """The task that the chosen models leave no doubt about."""
    for model in _as_list(models):
        if hasattr(model, "__sklearn_tags__") and not isinstance(model, type):
            kind = model.__sklearn_tags__().estimator_type
            return {"classifier": "classification", "regressor": "regression"}.get(kind)
        if isinstance(model, str) and model in _BUILT_IN and _BUILT_IN[model].task:
            return _BUILT_IN[model].task
    return None


def choose_candidates(models: Any, search: Any, rows: int, classes: int) -> list[Candidate]:
    """The baseline, then the models asked for, or those that suit a table of this size."""
    if models is None:
        small = not classes and rows <= 2 * MOST_GAUSSIAN_ROWS
        # The slowest come first, so that the threads finish together.
        models = ["boosted" if lightgbm_loads() else "forest", "neural", *["gaussian_process"] * small, "ridge"]
    chosen = [_candidate(model, classes) for model in _as_list(models)]
    if not chosen:
        raise InputError(f"{subject('models')} is empty. Choose from: {', '.join(_BUILT_IN)}.")
    chosen = [
        replace(each, name=name) for each, name in zip(chosen, unique_names([c.name for c in chosen]), strict=True)
    ]
    return [Candidate(BASELINE, learn_constant), *_with_grids(chosen, search)]


def choose_combiner(model: Any, classes: int) -> Candidate | None:
    return None if model is None else _candidate(model, classes, "combiner")


def are_linear(models: Any) -> bool:
    return all(isinstance(model, str) and model in _LINEAR for model in _as_list(models))


def any_takes_frames(models: Any) -> bool:
    return any(map(takes_frames, _as_list(models)))


def _as_list(models: Any) -> list[Any]:
    return list(models) if isinstance(models, list | tuple) else [models]


def _candidate(model: Any, classes: int, given_as: str = "models") -> Candidate:
    task = "classification" if classes else "regression"
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        require_choice(given_as, model, _BUILT_IN)
        candidate = _BUILT_IN[model]
    else:
        candidate = Candidate(type(model).__name__, partial(learn_user_estimator, model), tuple(model.get_params()))
    if implied_task(model) not in (None, task):
        raise InputError(f"The model {candidate.name!r} cannot do {task}. Choose another, or change {option('task')}.")
    return candidate


def _with_grids(candidates: list[Candidate], search: Any) -> list[Candidate]:
    """A setting goes to every model that has it; `knn__p`, or {"knn": {"p": ...}}, goes to that model alone."""
    if search is None:
        return candidates
    if not all(isinstance(grid, Mapping) for grid in _as_list(search)):
        raise InputError(f'{subject("search")} is {search!r}. Give a grid such as {{"n_neighbors": [3, 5, 10]}}.')
    grids = [_flatten(grid, [candidate.name for candidate in candidates]) for grid in _as_list(search)]
    for key in (key for grid in grids for key in grid):
        if not any(_own_name(key, candidate) for candidate in candidates):
            offered = "; ".join(f"{each.name} has {listing(each.parameters) or 'none'}" for each in candidates)
            raise InputError(
                f"{subject('search')} names {key!r}, which no chosen model has ({offered}). Correct it, or set "
                f"{option('models')}."
            )
    return [replace(candidate, grid=_points(grids, candidate)) for candidate in candidates]


def _flatten(grid: Mapping[str, Any], models: list[str]) -> dict[str, list[Any]]:
    flat: dict[str, list[Any]] = {}
    for key, values in grid.items():
        if key in models and isinstance(values, Mapping):
            flat |= {f"{key}__{name}": own for name, own in _flatten(values, []).items()}
        else:
            several = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
            flat[str(key)] = list(values) if several else [values]
    return flat


def _own_name(key: str, candidate: Candidate) -> str | None:
    return next((name for name in (key, key.removeprefix(f"{candidate.name}__")) if name in candidate.parameters), None)


def _points(grids: list[dict[str, list[Any]]], candidate: Candidate) -> list[dict[str, Any]]:
    points: list[dict[str, Any]] = []
    for grid in grids:
        own = {name: values for key, values in grid.items() if (name := _own_name(key, candidate))}
        if not all(own.values()):
            raise InputError(
                f"{subject('search')} gives no values for a setting of {candidate.name!r}. Give at least one."
            )
        for values in product(*own.values()) if own else ():
            points.append(dict(zip(own, values, strict=True)))
            if len(points) > _MOST_SETTINGS:
                raise InputError(
                    f"{subject('search')} has over {_MOST_SETTINGS:,} combinations for {candidate.name!r}. Try fewer."
                )
    return points or [{}]
