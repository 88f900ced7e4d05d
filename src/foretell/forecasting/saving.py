"""A forecast as nested dicts for the store, and back. Nothing read from a file is used before its shape is checked."""

from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl

from foretell.errors import InputError
from foretell.forecasting.ensemble import KINDS, Blend
from foretell.forecasting.members import Past
from foretell.forecasting.outcome import Backtest, Evidence, Forecasts, Outcome, Recipe, Settings
from foretell.forecasting.past import past_forecasts
from foretell.forecasting.problem import Problem, pose
from foretell.kernels.threads import usable_threads
from foretell.models import CATALOGUE, Model, State, Task, model_class
from foretell.models.base import LEVELS, Fitted
from foretell.quantiles import read_levels
from foretell.series.schema import DATASET

# Threads and the progress bar belong to a run, not to a forecast.
_SAVED_SETTINGS = ("horizon", "levels", "bounds", "preset", "windows", "window_length", "time_limit", "seed")


def to_saved(problem: Problem, evidence: Evidence, outcome: Outcome) -> dict[str, Any]:
    settings, recipe, backtest = problem.settings, evidence.recipe, evidence.backtest
    return {
        "data": DATASET.pack(problem.given),
        "hierarchy": problem.hierarchy is not None,
        "past_forecasts": past_forecasts(problem.source),
        "settings": {name: getattr(settings, name) for name in _SAVED_SETTINGS},
        "asked_models": settings.models and [_saved_model(model) for model in settings.models],
        "members": {
            name: {"model": _saved_model(fitted.model), "state": _saved_state(fitted.state)}
            for name, fitted in outcome.fitted.items()
        },
        "blend": recipe.blend,
        "backtest": _parts(backtest) | {"forecasts": {name: _parts(own) for name, own in backtest.forecasts.items()}},
        "leaderboard": evidence.leaderboard,
        "backtest_notes": evidence.notes,
        "forecasts": _parts(outcome.forecasts),
        "forecast_notes": outcome.notes,
    }


def _parts(instance: Any) -> dict[str, Any]:
    return {part.name: getattr(instance, part.name) for part in fields(instance)}


def _saved_model(model: Model) -> dict[str, Any]:
    if model.name not in CATALOGUE or type(model) is not model_class(model.name):
        raise InputError(
            f"{type(model).__name__} is a model of your own, which a saved file could not rebuild without pickle. "
            "Forecast with Foretell's models, or write the table instead."
        )
    return {"name": model.name, "settings": _parts(model)}


def _saved_state(state: State) -> State:
    """Arrays of a user's estimators become lists, which the store takes."""
    return {
        name: entry.tolist() if isinstance(entry, np.ndarray) and entry.dtype == object else entry
        for name, entry in state.items()
    }


def from_saved(saved: dict[str, Any]) -> tuple[Problem, Evidence, Outcome]:
    """Raises ValueError, or whatever a missing part raises, for a damaged file."""
    given = DATASET.unpack(saved["data"])
    asked = saved["asked_models"] and tuple(map(_model, saved["asked_models"]))
    settings = Settings(**saved["settings"], models=asked, threads=usable_threads(None))
    _require(settings.horizon == given.grid_horizon and settings.levels == read_levels(settings.levels), "setup")
    _require(bool(given.past) == (saved["past_forecasts"] is not None), "past drivers")
    problem = pose(given, settings, saved["hierarchy"], saved["past_forecasts"])
    panel = problem.source.panel
    if given.past:
        rows = (panel.lengths + settings.horizon).sum()
        _require_floats(saved["past_forecasts"], (rows, len(given.past)), "past drivers")

    fitted = {name: Fitted(_model(member["model"]), member["state"]) for name, member in saved["members"].items()}
    for name, member in fitted.items():
        _require(member.model.pooled or all(len(entry) == len(panel) for entry in member.state.values()), name)
    blend = Blend(**saved["blend"])
    for weights in (blend.median_weights, blend.mean_weights, blend.spread_weights):
        _require_floats(weights, (KINDS, len(fitted)), "weights")
    _require_floats(blend.stretch, (KINDS, blend.stretch.shape[1], len(LEVELS)), "calibration")
    recipe = Recipe(
        models={name: member.model for name, member in fitted.items()},
        pooled_states={name: member.state for name, member in fitted.items() if member.model.pooled},
        blend=saved["blend"],
    )
    _require(isinstance(saved["leaderboard"], pl.DataFrame), "leaderboard")
    backtest = _backtest(saved["backtest"], len(panel), settings)
    forecasts = _forecasts(saved["forecasts"], (len(panel), settings.horizon), settings)
    return (
        problem,
        Evidence(recipe, backtest, saved["leaderboard"], list(saved["backtest_notes"])),
        Outcome(forecasts, fitted, list(saved["forecast_notes"])),
    )


def _model(saved: dict[str, Any]) -> Model:
    if saved["name"] not in CATALOGUE:
        raise InputError(f"The saved forecast uses a model {saved['name']!r} that this Foretell lacks. Upgrade it.")
    return model_class(saved["name"])(**saved["settings"])


def _backtest(saved: dict[str, Any], count: int, settings: Settings) -> Backtest:
    series, cutoffs = saved["series"], saved["cutoffs"]
    _require(all(indices.dtype.kind == "i" and indices.ndim == 1 for indices in (series, cutoffs)), "backtest")
    _require(bool(((series >= 0) & (series < count)).all()), "backtest")
    shape = (len(cutoffs), len(series), settings.horizon)
    _require_floats(saved["actual"], shape, "backtest")
    _require_floats(saved["scale"], shape[:2], "backtest")
    forecasts = {name: _forecasts(own, shape, settings) for name, own in saved["forecasts"].items()}
    return Backtest(series, cutoffs, saved["actual"], saved["scale"], forecasts)


def _forecasts(saved: dict[str, Any], shape: tuple[int, ...], settings: Settings) -> Forecasts:
    for name, extra in {"mean": (), "median": (), "quantiles": (len(settings.levels),), "band": (2,)}.items():
        _require_floats(saved[name], shape + extra, "forecasts")
    return Forecasts(**saved)


def check_states(problem: Problem, fitted: dict[str, Fitted]) -> None:
    """Kernels trust the shapes they are given, so a loaded state must be laid out as a fresh one is.

    This fits each per-series model to a few values. It waits for the first prediction, as reading needs no kernel.
    """
    probe = Past(problem.source.panel.take(slice(0, 1)).tail(8), Task(problem.settings.horizon))
    for name, member in fitted.items():
        if member.model.pooled:
            probe.ask(member.model, member.state)
        else:
            _require(_layout(member.state) == _layout(probe.fit(member.model)), f"model {name}")


def _layout(state: State) -> dict[str, Any]:
    arrays = {name: entry for name, entry in state.items() if isinstance(entry, np.ndarray) and entry.dtype != object}
    return {name: (array.shape[1:], array.dtype.kind) for name, array in arrays.items()}


def _require_floats(array: Any, shape: tuple[int, ...], part: str) -> None:
    _require(isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.shape == shape, part)


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} and its data do not fit together")
