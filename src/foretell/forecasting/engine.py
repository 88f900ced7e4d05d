"""From a panel to forecasts: `learn` a recipe by backtesting a sample, then `apply` it to every series."""

import threading
import time
from dataclasses import asdict
from functools import partial
from itertools import pairwise
from numbers import Real

import numpy as np

from foretell.errors import InputError, require_choice, require_whole_number
from foretell.forecasting.backtest import Windows, visible
from foretell.forecasting.cutoffs import choose_cutoffs, choose_series, sample_series
from foretell.forecasting.engine_notes import backtest_notes, forecast_notes
from foretell.forecasting.ensemble import Blend, blend_opinions
from foretell.forecasting.finishing import finish
from foretell.forecasting.leaderboard import BASELINE, build_leaderboard
from foretell.forecasting.members import Opinion, Past
from foretell.forecasting.outcome import ENSEMBLE, Backtest, Evidence, Forecasts, Outcome, Recipe, Settings
from foretell.forecasting.presets import PRESETS, Member, choose_members, prior_of
from foretell.forecasting.runner import Runner
from foretell.kernels.threads import map_in_threads, serial_blas
from foretell.models import model_class
from foretell.models.base import Fitted, State, Task, join_states, state_rows
from foretell.models.statistical.baselines import SeasonalNaive
from foretell.progress import Progress
from foretell.series.panel import Panel

__all__ = ["apply", "check_settings", "learn", "run", "sample_series"]

_CHUNK_FORECAST_POINTS = 100_000
_CHUNK_HISTORY_POINTS = 4_000_000
_LARGEST_VALUE = 1e150  # beyond it, squared errors overflow


def run(panel: Panel, settings: Settings) -> tuple[Evidence, Outcome]:
    evidence = learn(panel, settings)
    return evidence, apply(evidence.recipe, panel, settings)


def learn(panel: Panel, settings: Settings) -> Evidence:
    check_settings(settings)
    _check_size(panel)
    began = time.monotonic()
    task = Task(settings.horizon, settings.seed, settings.threads)
    chosen = choose_series(panel, settings.horizon, settings.seed)
    sample = panel.take(chosen)
    windows = Windows(sample, choose_cutoffs(sample, settings.horizon, settings.windows), settings, task)
    present = Past(visible(sample, settings), task)
    kinds = present.traits.sparse.astype(np.int64)
    offered = choose_members(present.panel, present.traits, settings)
    with serial_blas(), Progress(settings.progress, len(offered) * (len(windows.cutoffs) + 1)) as progress:
        runner = Runner(settings, began, len(panel) / len(sample), progress)
        trials = runner.backtest({name: member.model for name, member in offered.items()}, windows)
        members = {name: offered[name] for name in trials}
        opinions = [trial.opinion for trial in trials.values()]
        blend = windows.learn(opinions, prior_of(list(members.values())), present).for_kinds(kinds)
        needed = {name: member.model for (name, member), use in zip(members.items(), blend.needs(), strict=True) if use}
        pooled_states = runner.fit_pooled(needed, trials, present)
        forecasts = _replay_all(windows, members, opinions, settings.threads)
    backtest = Backtest(chosen, windows.cutoffs, windows.actual, windows.scale, forecasts)
    weights = dict(zip(members, blend.mean_weights[kinds].mean(axis=0).tolist(), strict=True)) | {ENSEMBLE: 1.0}
    skipped = [name for name in offered if name not in trials]
    return Evidence(
        recipe=Recipe(needed, pooled_states, asdict(blend.keeping(blend.needs()))),
        backtest=backtest,
        leaderboard=build_leaderboard(backtest, weights, runner.seconds | {ENSEMBLE: time.monotonic() - began}),
        notes=backtest_notes(backtest, len(panel), skipped, runner.cut_short, settings.time_limit),
    )


def _replay_all(
    windows: Windows, members: dict[str, Member], opinions: list[Opinion], threads: int
) -> dict[str, Forecasts]:
    """The held-out forecasts of the ensemble, of each member alone, and of the baseline."""
    teams = {name: ([opinion], [member]) for (name, member), opinion in zip(members.items(), opinions, strict=True)}
    teams = {ENSEMBLE: (opinions, list(members.values()))} | teams
    teams.setdefault(BASELINE, ([windows.baseline()], [Member(SeasonalNaive())]))
    replays = map_in_threads(lambda team: windows.replay(team[0], prior_of(team[1])), teams.values(), threads)
    return dict(zip(teams, replays, strict=True))


def check_settings(settings: Settings) -> None:
    require_choice("preset", settings.preset, PRESETS)
    if settings.windows is not None:
        require_whole_number("windows", settings.windows)
    if settings.window_length is not None:
        require_whole_number("window_length", settings.window_length, 2)
    if settings.time_limit is not None and not (isinstance(settings.time_limit, Real) and settings.time_limit > 0):
        raise InputError(f"time_limit is {settings.time_limit!r}. Give a number of seconds above 0.")
    for model in settings.models or ([model_class("chronos")()] if settings.preset == "best" else []):
        model.check_installed()


def _check_size(panel: Panel) -> None:
    if (largest := max(np.fmax.reduce(panel.values), -np.fmin.reduce(panel.values))) > _LARGEST_VALUE:
        raise InputError(
            f"The target reaches {largest:.3g} in size, past the limit of 1e+150. Give it in larger units."
        )


def apply(recipe: Recipe, panel: Panel, settings: Settings, fitted: dict[str, Fitted] | None = None) -> Outcome:
    """Forecast every series, a chunk at a time. With `fitted`, from the same series earlier, nothing is searched."""
    interrupted = threading.Event()
    task = Task(settings.horizon, settings.seed, settings.threads, must_stop=interrupted.is_set)
    blend = Blend(**recipe.blend).for_horizon(settings.horizon)
    forecasts = Forecasts.blank((len(panel), settings.horizon), len(settings.levels))
    states: dict[str, list[State]] = {name: [] for name in recipe.models}
    failed = {name: np.zeros(len(panel), dtype=bool) for name in recipe.models}
    known, spikes = np.empty((2, len(panel)))
    panel = visible(panel, settings)
    with serial_blas(), Progress(settings.progress, len(panel) * len(recipe.models)) as progress:
        for chunk in _chunks(panel, settings.horizon):
            past = Past(panel.take(chunk), task)
            consult = partial(_consult, past, chunk, recipe, fitted, progress)
            answers = map_in_threads(consult, recipe.models, settings.threads, interrupted)
            opinions = [opinion for _, opinion in answers]
            for name, (state, opinion) in zip(recipe.models, answers, strict=True):
                states[name].append(state)
                failed[name][chunk] = opinion.failed
            part = finish(blend_opinions(blend, opinions, past.traits.sparse.astype(np.int64)), past.traits, settings)
            for whole, array in zip(forecasts.arrays(), part.arrays(), strict=True):
                whole[chunk] = array
            known[chunk], spikes[chunk] = past.traits.known, past.spike_positions()
    if fitted is None:
        fitted = {
            name: Fitted(model, states[name][0] if model.pooled else join_states(states.pop(name)))
            for name, model in recipe.models.items()
        }
    return Outcome(forecasts, fitted, forecast_notes(panel, recipe, known, spikes, failed))


def _consult(
    past: Past, chunk: slice, recipe: Recipe, fitted: dict[str, Fitted] | None, progress: Progress, name: str
) -> tuple[State, Opinion]:
    model = recipe.models[name]
    if model.pooled:
        state = recipe.pooled_states[name]
    else:
        state = past.fit(model) if fitted is None else state_rows(fitted[name].state, chunk)
    opinion = past.ask(model, state)
    progress.advance("Forecasting", len(past.panel))
    return state, opinion


def _chunks(panel: Panel, horizon: int) -> list[slice]:
    load = np.cumsum(np.maximum(panel.lengths / _CHUNK_HISTORY_POINTS, horizon / _CHUNK_FORECAST_POINTS))
    edges = [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(panel)]
    return [slice(start, end) for start, end in pairwise(edges)]
