"""The way from a dataset to its forecast. `run` is the whole of it; `learn` and `predict` are its two long steps."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.errors import InputError
from foretell.evaluation.outcomes import Issued
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.ensemble import Ensemble, Member
from foretell.forecasting.findings import STATUSES, SeriesFindings
from foretell.forecasting.judging.judgement import ended_long_ago
from foretell.forecasting.learning.backtest import ENSEMBLE, Backtest, BacktestWindows
from foretell.forecasting.learning.cutoffs import choose_cutoffs, choose_series, read_cutoffs, usual_end
from foretell.forecasting.learning.presets import choose_candidates
from foretell.forecasting.learning.runner import Runner
from foretell.forecasting.lookalikes import fill_new, without_history
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.past import PastDrivers, past_forecasts, with_past_forecasts
from foretell.forecasting.totals.hierarchy import Hierarchy, find_hierarchy, stack_totals
from foretell.forecasting.totals.reconciliation import reconcile
from foretell.forecasting.window import TrainingWindow, with_shared_end
from foretell.kernels.compiler import compile_aside
from foretell.kernels.threads import map_in_threads, serial_blas
from foretell.learners.boosting import lightgbm_loads
from foretell.models.base import State, Task, join_states, state_rows
from foretell.models.pooled.examples import compile_kernels
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.notes.models import openmp_missing
from foretell.progress import Progress
from foretell.series.arrivals import present_step
from foretell.series.dataset import Dataset
from foretell.series.keys import find_series
from foretell.series.panel import Panel

_CHUNK_FORECAST_POINTS = 100_000
_CHUNK_HISTORY_POINTS = 4_000_000
_LEAST_STEPS_UNTIL_STALE = 4
_LARGEST_VALUE = 1e150  # beyond it, squared errors overflow


@dataclass(frozen=True, eq=False)
class Forecast:
    """All that a run makes. Frames and column names are the result's business."""

    options: ForecastOptions
    given: Dataset  # as read
    dataset: Dataset  # as forecast: with a hierarchy's totals as series, and past drivers' forecasts as drivers
    hierarchy: Hierarchy | None
    ensemble: Ensemble
    backtest: Backtest
    distribution: Distribution  # [series]
    notes: list[Note]  # on this prediction; the dataset and the backtest have their own
    replaced: tuple[Issued, ...] = ()  # by updates, oldest first

    def current(self, steps: Integers) -> Flags:
        """[series * horizon]; the rows to show. An update gives none for the past, or for a series that has ended."""
        panel = self.dataset.panel
        if not self.replaced:
            return np.ones(steps.size, dtype=bool)
        now = present_step(self.given.observed, self.given.horizon)
        ahead = (panel.last[:, None] + steps >= now) & ~ended_long_ago(panel)[:, None]
        if np.mean(panel.last >= now) < 0.5:  # each series keeps its own time, so one that has just moved on is current
            ahead[find_series(panel.keys, self.replaced[-1].keys)] = True
        return ahead.ravel()


def run(
    given: Dataset,
    options: ForecastOptions,
    learned: tuple[Ensemble, Backtest] | None = None,
    past: Floats | None = None,
    partition: bool = False,
) -> Forecast:
    """With `learned`, nothing is backtested; with `past` too, the past drivers are not forecast again either."""
    task = Task(given.grid_horizon, options.seed, options.threads)
    hierarchy = find_hierarchy(given.keys) if options.hierarchy else None
    dataset = stack_totals(given, hierarchy) if hierarchy else given
    until: Callable[[Panel, int], Panel] = Panel.until
    if dataset.past and (past is None or learned is None):
        drivers = PastDrivers(dataset, task)
        past, until = drivers.forecasts, drivers.until
    dataset = with_past_forecasts(dataset, past)

    # Series without a history have no part in learning or reconciling, and so change no other's forecast.
    panel, proven, new = dataset.panel, hierarchy, without_history(given, hierarchy)
    if new.any():
        panel, proven = panel.take(np.flatnonzero(~new)), hierarchy and hierarchy.only(~new)
        learned = learned and (learned[0].take(np.flatnonzero(~new)), learned[1])
    ensemble, backtest = learned or learn(panel, task, options, proven, until)
    if not partition:  # whose end was judged on the cluster's sample
        ensemble = replace(ensemble, peers=with_shared_end(ensemble.peers, panel, options))
    ensemble, distribution, notes = predict(ensemble, panel, task, options)
    if proven:
        distribution = reconcile(distribution, proven, options.bounds)
    if new.any():
        # They hold another's state, which no signature matches, so that they are fitted once they have rows.
        rows = np.maximum(np.cumsum(~new) - 1, 0)
        ensemble = ensemble.take(rows)
        ensemble = replace(ensemble, signatures=np.where(new, np.nan, cast(Floats, ensemble.signatures)))
        backtest = backtest if learned else replace(backtest, series=np.flatnonzero(~new)[backtest.series])

        def what_if(series: Integers, changed: Panel) -> Distribution:
            return predict(ensemble.take(series), changed, task, replace(options, progress=False))[1]

        distribution = distribution.take(rows)
        notes.append(fill_new(distribution, given, dataset.panel, hierarchy, what_if, options.bounds))
    return Forecast(options, given, dataset, hierarchy, ensemble, backtest, distribution, notes)


def learn(
    panel: Panel,
    task: Task,
    options: ForecastOptions,
    hierarchy: Hierarchy | None = None,
    until: Callable[[Panel, int], Panel] = Panel.until,
) -> tuple[Ensemble, Backtest]:
    """Backtest the candidates on a sample of the series. `until` gives what was known of it at a cutoff."""
    if (largest := max(np.fmax.reduce(panel.values), -np.fmin.reduce(panel.values))) > _LARGEST_VALUE:
        raise InputError(
            f"The target reaches {largest:.3g} in size, past the limit of 1e+150. Give it in larger units."
        )
    if options.models is None and options.threads > 1:
        compile_aside("examples", compile_kernels)
    began = time.monotonic()
    chosen = choose_series(panel, task.horizon, task.seed)
    sample = panel.take(chosen)
    own = options.cutoffs
    cutoffs = read_cutoffs(sample, own) if own else choose_cutoffs(sample, task.horizon, options.windows)
    views = [*((until(sample, cutoff), replace(task, rehearsal=True)) for cutoff in cutoffs), (sample, task)]
    *pasts, present = map_in_threads(lambda view: TrainingWindow(*view, options), views, options.threads)
    windows = BacktestWindows(sample, cutoffs, pasts, task.horizon)
    candidates = choose_candidates([*pasts, present])
    lacks_trees = options.models is None and "boosted" in candidates and not lightgbm_loads()
    if lacks_trees:
        del candidates["boosted"]

    with serial_blas(), Progress(options.progress, len(candidates) * (len(cutoffs) + 1)) as progress:
        runner = Runner(options, began, len(panel) / len(sample), progress)
        idle = runner.audition(candidates, windows) if options.models is None else {}
        trials = runner.backtest(candidates, windows)
        blend = windows.learn(list(trials.values()), present).for_kinds(present.kinds)
        kept = {name: candidates[name].model for name, needed in zip(trials, blend.needs, strict=True) if needed}
        states = runner.fit_pooled(kept, present)
        held_out = windows.replay_all(trials, options.threads, list(idle.values()))
        for name in trials:
            for setting, model in candidates[name].model.sweep().items():  # scored, and no part of the ensemble
                label = f"{name} ({setting})"
                answers = [past.ask(model, past.fit(model)) for past in pasts]
                alone = {label: windows.trial(replace(candidates[name], model=model), answers)}
                held_out[label] = windows.replay_all(alone, 1)[label]
    members = {name: Member(model, states.get(name), model.design) for name, model in kept.items()}

    notes = [*runner.notes(), *windows.notes(len(panel)), *[openmp_missing()] * lacks_trees]
    if hierarchy and len(cutoffs) and len(sample) < len(panel):
        notes.append(wording.backtest_not_reconciled())
    elif hierarchy:
        coherent = [reconcile(held_out[ENSEMBLE].take(each), hierarchy, options.bounds) for each in range(len(cutoffs))]
        held_out[ENSEMBLE] = Distribution.stack(coherent, windows.actual.shape)
    weights = dict(zip(trials, blend.mean_weights[present.kinds].mean(axis=0).tolist(), strict=True)) | {ENSEMBLE: 1.0}
    leaderboard = windows.leaderboard(held_out, weights, runner.seconds | {ENSEMBLE: time.monotonic() - began})
    backtest = Backtest(chosen, cutoffs, windows.actual, windows.scale, held_out, leaderboard, notes)
    return Ensemble(members, blend.without_idle_members(), present.peers, usual_end(sample)), backtest


def predict(
    ensemble: Ensemble, panel: Panel, task: Task, options: ForecastOptions
) -> tuple[Ensemble, Distribution, list[Note]]:
    """Forecast every series, a chunk at a time. Members that lack a state are fitted, and come back with it."""
    interrupted = threading.Event()
    task, members = replace(task, must_stop=interrupted.is_set), list(ensemble.members.values())
    distribution, findings = (
        Distribution.blank((len(panel), task.horizon)),
        SeriesFindings(panel),
    )
    states: list[list[State]] = []
    signatures = np.empty(len(panel))
    with serial_blas(), Progress(options.progress, len(panel)) as progress:
        for chunk in chunks(panel, task.horizon):
            window = TrainingWindow(panel.take(chunk), task, options, ensemble.peers)
            signatures[chunk] = window.judged.signatures
            changed = np.flatnonzero(
                ensemble.signatures is not None and signatures[chunk] != ensemble.signatures[chunk]
            )
            answers = map_in_threads(partial(_ask, window, chunk, changed), members, options.threads, interrupted)
            failed = np.stack([failed for *_, failed in answers])
            blended = ensemble.blend.apply([forecast for _, forecast, _ in answers], failed, window.kinds)
            distribution.put(chunk, finished := window.finish(blended))
            states.append([state for state, *_ in answers])
            findings.add(chunk, window, finished, dict(zip(ensemble.members, failed, strict=True)))
            progress.advance("Forecasting", len(window.panel))
    same_series = ensemble.signatures is not None and np.array_equal(signatures, ensemble.signatures)
    fitted = {
        name: member
        if member.model.pooled or (same_series and member.state is not None)
        else replace(member, state=join_states(list(own)))
        for (name, member), own in zip(ensemble.members.items(), zip(*states, strict=True), strict=True)
    }
    notes = [note for note, _ in findings.told()]
    if panel.drivers is not None and not any(member.model.uses_drivers for member in members):
        notes.append(wording.drivers_unused())
    if options.models:
        notes += [note for member in fitted.values() for note in member.model.choices(member.state or {})]
    return replace(ensemble, members=fitted, signatures=signatures), distribution, notes


def survey(forecast: Forecast) -> SeriesFindings:
    """The state of each series, judged as it was for the forecast."""
    panel, task = forecast.dataset.panel, Task(forecast.dataset.grid_horizon)
    findings = SeriesFindings(panel)
    for chunk in chunks(panel, task.horizon):
        window = TrainingWindow(panel.take(chunk), task, forecast.options, forecast.ensemble.peers)
        findings.add(chunk, window, forecast.distribution.take(chunk), {})
    findings.status[without_history(forecast.given, forecast.hierarchy)] = STATUSES.index("new")
    findings.status[np.flatnonzero(ended_long_ago(forecast.given.panel))] = STATUSES.index("ended")
    return findings


def resume(earlier: Forecast, given: Dataset, options: ForecastOptions, same_history: bool = False) -> Forecast:
    """Forecast from new rows or other drivers by what `earlier` learned, wherever that still holds."""
    ensemble, backtest = earlier.ensemble, earlier.backtest
    other_horizon = given.horizon != earlier.given.horizon
    if ensemble.retired or other_horizon or given.grid_horizon != earlier.given.grid_horizon:
        # Models are trained for a number of steps on the local clock, which a change of the clock alters.
        why = (
            wording.horizon_changed(earlier.given.horizon, given.horizon) if other_horizon else wording.clock_changed()
        )
        why = wording.design_retired(ensemble.retired) if ensemble.retired else why
        afresh = run(given, options)
        return replace(afresh, notes=[why, *afresh.notes])
    added = usual_end(given.panel) - ensemble.learned_at
    if not same_history and added >= _steps_until_stale(given):
        afresh = run(given, options)
        return replace(afresh, notes=[wording.learned_again(added), *afresh.notes])
    if not given.keys.equals(earlier.given.keys):
        keys = find_hierarchy(given.keys).keys if options.hierarchy else given.keys
        ensemble, backtest = ensemble.for_other_series(), backtest.renumbered(earlier.dataset.panel.keys, keys)
    return run(given, options, (ensemble, backtest), past_forecasts(earlier.dataset) if same_history else None)


def _steps_until_stale(given: Dataset) -> float:
    """Each series' parameters date sooner than the weights do: after a tenth of its history, or two horizons."""
    return max(min(float(np.median(given.panel.lengths)) / 10, 2 * given.grid_horizon), _LEAST_STEPS_UNTIL_STALE)


def _ask(window: TrainingWindow, chunk: slice, changed: Integers, member: Member) -> tuple[State, Distribution, Flags]:
    """A per-series model is fitted again to the series of the chunk whose judgement has `changed`."""
    model, state = member.model, member.state
    if state is None:
        state = window.fit(model)
    elif not model.pooled:
        state = state_rows(state, chunk)
        if len(changed):
            state = {name: rows.copy() for name, rows in state.items()}
            for name, rows in model.fit(window.shown_to(model).take(changed), window.task).items():
                state[name][changed] = rows
    return state, *window.ask(model, state)


def chunks(panel: Panel, horizon: int) -> list[slice]:
    load = np.cumsum(np.maximum(panel.lengths / _CHUNK_HISTORY_POINTS, horizon / _CHUNK_FORECAST_POINTS))
    edges = [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(panel)]
    return [slice(start, end) for start, end in pairwise(edges)]
