"""From a panel to forecasts: `learn` a recipe by backtesting a sample, then `apply` it to every series."""

import math
import time
from dataclasses import asdict, replace
from itertools import pairwise
from numbers import Real

import numpy as np

from foretell.arrays import Flags
from foretell.data.panel import Panel
from foretell.errors import InputError, require_choice, require_whole_number
from foretell.forecasting.backtest import Trial, Windows, visible
from foretell.forecasting.cutoffs import choose_cutoffs, choose_series, sample_series
from foretell.forecasting.engine_notes import SHORT_HISTORY, backtest_notes, forecast_notes
from foretell.forecasting.ensemble import KINDS, Blend, Prior, blend_opinions
from foretell.forecasting.finishing import finish
from foretell.forecasting.leaderboard import BASELINE, build_leaderboard
from foretell.forecasting.members import Opinion, Past
from foretell.forecasting.outcome import ENSEMBLE, Backtest, Evidence, Forecasts, Outcome, Recipe, Settings
from foretell.forecasting.presets import PRESETS, Member, choose_members
from foretell.kernels.threads import serial_blas
from foretell.models.base import LEVELS, Fitted, State, Task
from foretell.models.baselines import SeasonalNaive
from foretell.progress import Progress

__all__ = ["apply", "learn", "run", "sample_series"]

_CHUNK_FORECAST_POINTS = 100_000
_CHUNK_HISTORY_POINTS = 4_000_000


def run(panel: Panel, settings: Settings) -> tuple[Evidence, Outcome]:
    evidence = learn(panel, settings)
    return evidence, apply(evidence.recipe, panel, settings)


def learn(panel: Panel, settings: Settings) -> Evidence:
    _check(settings)
    began = time.monotonic()
    limit = settings.time_limit or math.inf
    task = Task(settings.horizon, settings.seed, settings.threads, deadline=began + limit)
    chosen = choose_series(panel, settings.horizon, settings.seed)
    sample = panel.take(chosen)
    windows = Windows(sample, choose_cutoffs(sample, settings.horizon, settings.windows), settings, task)
    offered = choose_members(sample, settings)
    with serial_blas(), Progress(settings.progress, len(offered) * (len(windows.cutoffs) + 1)) as progress:
        trials = _try_members(windows, offered, task.deadline, len(panel) / len(sample), progress)
        members = {name: offered[name] for name in trials}
        opinions = [trial.opinion for trial in trials.values()]
        prior = _prior(list(members.values()))
        blend = windows.learn(opinions, prior)
        present = Past(visible(sample, settings), task)
        # A kind that the sample lacks may still come in other series, but is no reason to fit more members.
        blend = blend.for_kinds(present.traits.sparse.astype(np.int64))
        needed = {name: member.model for (name, member), use in zip(members.items(), blend.needs(), strict=True) if use}
        pooled_states, seconds = {}, {name: trial.seconds for name, trial in trials.items()}
        for name, model in needed.items():
            if model.pooled:
                fit_began = time.monotonic()
                pooled_states[name] = present.fit(model, trials[name].state)
                seconds[name] += time.monotonic() - fit_began
            progress.advance(f"Fitting {name}")
        forecasts = {name: windows.replay([trials[name].opinion], _prior([members[name]])) for name in members}
        forecasts[ENSEMBLE] = windows.replay(opinions, prior) if len(members) > 1 else forecasts[next(iter(members))]
        if BASELINE not in forecasts:
            forecasts[BASELINE] = windows.replay([windows.baseline()], _prior([Member(SeasonalNaive())]))
    backtest = Backtest(chosen, windows.cutoffs, windows.actual, windows.scale, forecasts)
    shares = blend.mean_weights[present.traits.sparse.astype(np.int64)].mean(axis=0)
    weights = dict(zip(members, shares.tolist(), strict=True)) | {ENSEMBLE: 1.0}
    return Evidence(
        recipe=Recipe(needed, pooled_states, asdict(blend.keeping(blend.needs()))),
        backtest=backtest,
        leaderboard=build_leaderboard(backtest, weights, seconds | {ENSEMBLE: time.monotonic() - began}),
        notes=backtest_notes(backtest, len(panel), [name for name in offered if name not in trials], limit),
    )


def _check(settings: Settings) -> None:
    require_choice("preset", settings.preset, PRESETS)
    if settings.windows is not None:
        require_whole_number("windows", settings.windows)
    if settings.window_length is not None:
        require_whole_number("window_length", settings.window_length, 2)
    if settings.time_limit is not None and not (isinstance(settings.time_limit, Real) and settings.time_limit > 0):
        raise InputError(f"time_limit is {settings.time_limit!r}. Give a number of seconds above 0.")


def _prior(members: list[Member]) -> Prior:
    weights = np.array([[member.dense for member in members], [member.sparse for member in members]])
    return Prior(np.maximum(weights, 1e-6), np.array([member.model.knows_spread for member in members]))


def _try_members(
    windows: Windows, members: dict[str, Member], deadline: float, series_per_tested: float, progress: Progress
) -> dict[str, Trial]:
    """The trials of as many members as leave time to forecast every series. The first member always runs."""
    trials: dict[str, Trial] = {}
    reserved = 0.0
    for name, member in members.items():
        trial = windows.try_out(name, member.model, deadline - reserved if trials else math.inf, progress)
        if trial is None:
            continue
        final = trial.seconds / max(len(windows.cutoffs), 1) * (1 if member.model.pooled else series_per_tested)
        if not trials or time.monotonic() + reserved + final <= deadline:
            trials[name] = trial
            reserved += final
    return trials


def apply(recipe: Recipe, panel: Panel, settings: Settings, fitted: dict[str, Fitted] | None = None) -> Outcome:
    """Forecast every series, a chunk at a time. With `fitted`, from the same series earlier, nothing is searched."""
    task = Task(settings.horizon, settings.seed, settings.threads)
    blend = _checked_blend(recipe, settings.horizon)
    shape = (len(panel), settings.horizon)
    forecasts = Forecasts(*(np.empty(shape + extra) for extra in ((), (), (len(settings.levels),), (2,))))
    states: dict[str, list[State]] = {name: [] for name in recipe.models}
    failed = {name: np.zeros(len(panel), dtype=bool) for name in recipe.models}
    flags: dict[str, Flags] = {name: np.zeros(len(panel), dtype=bool) for name in ("short", "spiked")}
    panel = visible(panel, settings)
    with serial_blas(), Progress(settings.progress, len(panel) * len(recipe.models)) as progress:
        for chunk in _chunks(panel, settings.horizon):
            past = Past(panel.take(chunk), task)
            opinions: list[Opinion] = []
            for name, model in recipe.models.items():
                if model.pooled:
                    state = recipe.pooled_states[name]
                else:
                    state = past.fit(model) if fitted is None else {k: v[chunk] for k, v in fitted[name].state.items()}
                states[name].append(state)
                opinions.append(past.ask(model, state))
                failed[name][chunk] = opinions[-1].failed
                progress.advance(f"Forecasting with {name}", len(past.panel))
            part = finish(blend_opinions(blend, opinions, past.traits.sparse.astype(np.int64)), past.traits, settings)
            for field in Forecasts.__match_args__:
                getattr(forecasts, field)[chunk] = getattr(part, field)
            flags["short"][chunk], flags["spiked"][chunk] = past.traits.known < SHORT_HISTORY, past.spiked
    if fitted is None:
        fitted = {
            name: Fitted(model, states[name][0] if model.pooled else _joined(states.pop(name)))
            for name, model in recipe.models.items()
        }
    return Outcome(forecasts, fitted, forecast_notes(panel, recipe, flags, failed))


def _checked_blend(recipe: Recipe, horizon: int) -> Blend:
    blend = Blend(**recipe.blend)
    if blend.stretch.shape != (KINDS, horizon, len(LEVELS)):
        return replace(blend, stretch=blend.stretch[:, np.minimum(np.arange(horizon), blend.stretch.shape[1] - 1)])
    return blend


def _chunks(panel: Panel, horizon: int) -> list[slice]:
    load = np.cumsum(np.maximum(panel.lengths / _CHUNK_HISTORY_POINTS, horizon / _CHUNK_FORECAST_POINTS))
    edges = [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(panel)]
    return [slice(start, end) for start, end in pairwise(edges)]


def _joined(states: list[State]) -> State:
    return states[0] if len(states) == 1 else {key: np.concatenate([s[key] for s in states]) for key in states[0]}
