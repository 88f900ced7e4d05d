"""The models that can be asked for, and the settings that a search tries for each."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

from foretell.errors import InputError, require_choice
from foretell.table.names import unique_names
from foretell.tabular import boosting, estimators, gaussian, linear, network
from foretell.tabular.lesson import Lesson, Predictor
from foretell.words import listing

BASELINE, ENSEMBLE = "baseline", "ensemble"

# The slowest come first, so that the threads finish together.
_LEARNERS: dict[str, Callable[..., Predictor]] = {
    "boosted": boosting.learn_boosted,
    "neural": network.learn_network,
    "gaussian_process": gaussian.learn_gaussian_process,
    "forest": estimators.learn_forest,
    "knn": estimators.learn_neighbours,
    "polynomial": linear.learn_polynomial,
    "ransac": linear.learn_ransac,
    "sgd": linear.learn_stochastic_descent,
    "gradient_descent": linear.learn_batch_descent,
    "ridge": linear.learn_ridge,
    "linear": linear.learn_least_squares,
}
_REGRESSION_ONLY = ("ransac", "gaussian_process")
_MOST_SETTINGS = 1000


@dataclass(frozen=True)
class Candidate:
    name: str
    learner: Callable[..., Predictor]
    parameters: tuple[str, ...] = ()
    grid: list[dict[str, Any]] = field(default_factory=lambda: [{}])

    def learn(self, lesson: Lesson, settings: dict[str, Any]) -> Predictor:
        try:
            return self.learner(lesson, **settings)
        except InputError:
            raise
        except Exception as error:  # Each library has its own errors for a bad setting.
            given = f" with {settings}" if settings else ""
            raise InputError(
                f"The model {self.name!r} could not be fitted{given}: {error} Change its settings, or choose another."
            ) from error


def implied_task(models: Any) -> str | None:
    """The task that the chosen models leave no doubt about."""
    for model in _as_list(models):
        if hasattr(model, "__sklearn_tags__") and not isinstance(model, type):
            kind = model.__sklearn_tags__().estimator_type
            return {"classifier": "classification", "regressor": "regression"}.get(kind)
        if isinstance(model, str) and model in _REGRESSION_ONLY:
            return "regression"
    return None


def choose_candidates(models: Any, search: Any, rows: int, classes: int) -> list[Candidate]:
    """The baseline, then the models asked for, or those that suit a table of this size."""
    if models is None:
        small = not classes and rows <= 2 * gaussian.MOST_ROWS
        models = ["boosted", "neural", *["gaussian_process"] * small, "ridge"]
    chosen = [_candidate(model, classes) for model in _as_list(models)]
    if not chosen:
        raise InputError(f"models is empty. Choose from: {', '.join(_LEARNERS)}.")
    chosen = [
        replace(each, name=name) for each, name in zip(chosen, unique_names([c.name for c in chosen]), strict=True)
    ]
    return [Candidate(BASELINE, estimators.learn_constant), *_with_grids(chosen, search)]


def _as_list(models: Any) -> list[Any]:
    return list(models) if isinstance(models, list | tuple) else [models]


def _candidate(model: Any, classes: int) -> Candidate:
    task = "classification" if classes else "regression"
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        require_choice("models", model, _LEARNERS)
        candidate = Candidate(model, _LEARNERS[model], tuple(inspect.signature(_LEARNERS[model]).parameters)[1:])
    else:
        candidate = Candidate(type(model).__name__, partial(estimators.learn_own, model), tuple(model.get_params()))
    if implied_task(model) not in (None, task):
        raise InputError(f"The model {candidate.name!r} cannot do {task}. Choose another, or change --task.")
    return candidate


def _with_grids(candidates: list[Candidate], search: Any) -> list[Candidate]:
    """A setting goes to every model that has it; `knn__p`, or {"knn": {"p": ...}}, goes to that model alone."""
    if search is None:
        return candidates
    if not all(isinstance(grid, Mapping) for grid in _as_list(search)):
        raise InputError(f'search is {search!r}. Give a grid such as {{"n_neighbors": [3, 5, 10]}}.')
    grids = [_flatten(grid, [candidate.name for candidate in candidates]) for grid in _as_list(search)]
    for key in (key for grid in grids for key in grid):
        if not any(_own_name(key, candidate) for candidate in candidates):
            offered = "; ".join(f"{each.name} has {listing(each.parameters) or 'none'}" for each in candidates)
            raise InputError(
                f"search names {key!r}, which no chosen model has ({offered}). Correct it, or set --models."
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
            raise InputError(f"search gives no values for a setting of {candidate.name!r}. Give at least one.")
        for values in product(*own.values()) if own else ():
            points.append(dict(zip(own, values, strict=True)))
            if len(points) > _MOST_SETTINGS:
                raise InputError(f"search has over {_MOST_SETTINGS:,} combinations for {candidate.name!r}. Try fewer.")
    return points or [{}]
