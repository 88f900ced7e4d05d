"""`fit`: read a table, hold rows out, fit the candidates, stack them, and refit on all the rows."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from time import monotonic
from typing import Any, Unpack

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError, require_choice, require_whole_number, subject
from foretell.kernels.threads import usable_threads
from foretell.learners.boosting import lightgbm_loads
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.notes.models import openmp_missing
from foretell.progress import Progress
from foretell.quantiles import read_levels
from foretell.series.layout.roles import Names
from foretell.table.reading import ReadKeywords, ReadOptions, Table, takes_read_keywords
from foretell.tabular.ensemble import FittedPipeline, IdModel, IntervalModel, Stack
from foretell.tabular.explaining import Explainer, choose_background
from foretell.tabular.features import FitEncoder
from foretell.tabular.labelled import (
    LEAST_ROWS,
    LabelledTable,
    names_people,
    read_costs,
    read_given,
    read_labelled,
)
from foretell.tabular.models import (
    Candidate,
    any_takes_frames,
    are_linear,
    choose_candidates,
    choose_combiner,
    implied_task,
)
from foretell.tabular.models.base import contained
from foretell.tabular.models.linear import LinearModel
from foretell.tabular.result import FitResult
from foretell.tabular.selection import METHODS
from foretell.tabular.suspects import Ranges, without_suspects
from foretell.tabular.validation import Fold
from foretell.tabular.validation.cross_validation import Trainer
from foretell.tabular.validation.folds import FoldPlanner, plan_folds
from foretell.tabular.validation.leaks import group_by_id, group_copies, infer_time, leak_notes
from foretell.tabular.validation.scores import FitTables, HeldOutScores, gather_tables

_CHECKING_SHARE = 0.6  # of a time limit; the rest is for the refit


@takes_read_keywords
def fit(
    data: Any,
    target: Any = None,
    time: Names = None,
    group: Names = None,
    task: str | None = None,
    models: Any = None,
    search: Any = None,
    split: Any = None,
    select: int | None = None,
    time_limit: float | None = None,
    *,
    weight: Any = None,
    costs: Any = None,
    combiner: Any = None,
    trust_values: bool = False,
    select_by: str = "mutual_info",
    columns: Names = None,
    exclude: Names = None,
    quantiles: Any = (0.1, 0.9),
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> FitResult:
    """Learn to predict the column `target` from the others, and measure how well on rows held out.

    What is left out is inferred, and `result.notes` says how. Bad data or settings raise `InputError`.

    Args:
        data: A path, a pandas or Polars frame, an Arrow table, or an array, whose columns are named x0, x1, ...
        target: The column to predict, or its values. By default, the one named target, y, label or class.
        time: Hold out rows later than those learned from. With no `time`, `group` or `split`, a column of dates is
            taken as the time.
        group: Hold out whole groups, such as patients. These columns are not predicted from.
        task: "regression" or "classification". By default, it is inferred from the models and the target's values.
        models: Names or scikit-learn estimators; several are stacked. The names are boosted, neural, gaussian_process,
            forest, knn, polynomial, ransac, sgd, gradient_descent, ridge and linear.
        search: A grid of the models' settings, such as `{"n_neighbors": [3, 5]}`. `knn__p` is for one model alone.
        split: A number of folds, a share to hold out, a scikit-learn splitter, a (train, test) pair of position
            arrays, or a list of pairs.
        select: How many columns to keep. Each fold chooses its own.
        time_limit: Seconds after which training is cut short.
        weight: A column of row weights, or their values. Models and scores both follow them.
        costs: `{class: the cost of missing it}`, which sets `prediction`; other classes cost 1. By default, a rare
            class gets the cost that balances its precision and recall.
        combiner: A name or a scikit-learn estimator, to combine the models in place of a weighted mean.
        trust_values: Take every number at face value: no code such as -9999, and no mistyped target.
        select_by: What `select` ranks by: "mutual_info", "forest", "linear" or "correlation".
        columns, exclude: The columns to predict from, or to leave out.
        quantiles: For regression, the levels of the columns p10, p90, ... that `predict` adds.
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
    """
    began, limit = monotonic(), _read_time_limit(time_limit)
    seed, threads = require_whole_number("seed", seed, least=0) % 2**30, usable_threads(threads)
    select, levels = None if select is None else require_whole_number("select", select), list(read_levels(quantiles))
    require_choice("select_by", select_by, METHODS)
    table, target, weight = read_given(data, ReadOptions(**reading), target=target, weight=weight)
    split = int(split) if isinstance(split, float) and split.is_integer() and split > 1 else split
    time = _splitters_time(split, table.frame) if time is None else time
    task = implied_task(models) if task is None else task
    least = 3 if are_linear(models) else LEAST_ROWS
    labelled = read_labelled(table, target, task, time, group, columns, exclude, weight, least)
    classes = len(labelled.classes)
    candidates = choose_candidates(models, search, len(labelled.target), classes)
    second, costs = choose_combiner(combiner, classes), read_costs(costs, labelled.classes)
    plan = _Plan(table, candidates, second, costs, split, select, select_by, levels, seed, threads, progress)
    with contained():
        ranges: Ranges = {}
        if not trust_values:
            labelled, ranges = without_suspects(table, labelled)
        labelled = _in_own_order(labelled) if isinstance(split, Integral | None) else labelled
        if split is None and labelled.groups is None and labelled.times is None and len(labelled.target) >= LEAST_ROWS:
            labelled = infer_time(labelled)
        run, by_id, notes = _learn_by_id(plan, labelled, any_takes_frames(models), began, limit)
        notes = run.notes + leak_notes(labelled, seed) + notes
    if models is None and not lightgbm_loads():
        notes.append(openmp_missing())
    return FitResult(
        run.pipeline,
        by_id,
        ranges,
        run.tables,
        run.explainer,
        notes,
        table.library,
        table.options.date_order,
        [table.path],
    )


@dataclass(frozen=True)
class _Plan:
    """What the user asked for."""

    table: Table
    candidates: list[Candidate]
    second: Candidate | None
    costs: Floats | None
    split: Any
    select: int | None
    select_by: str
    levels: list[float]
    seed: int
    threads: int
    progress: bool


@dataclass(frozen=True)
class _Run:
    pipeline: FittedPipeline
    tables: FitTables
    explainer: Explainer
    notes: list[Note]


def _learn_by_id(
    plan: _Plan, labelled: LabelledTable, keep_id: bool, began: float, limit: float
) -> tuple[_Run, IdModel | None, list[Note]]:
    """Whether new rows will be of the same patients or of others only the user knows, so both are learned."""
    ids = labelled.frame.get_column(labelled.ids[0]) if labelled.ids else None
    if ids is None or labelled.groups is not None:
        return _learn(plan, labelled, began, limit, limit), None, []
    apart = group_by_id(labelled, ids.name, keep_id)
    can_hold_out = FoldPlanner.of(apart, plan.seed).folds(np.arange(len(ids)), 4) and apart.frame.width
    if not (can_hold_out and isinstance(plan.split, Real | None)):
        return _learn(plan, labelled, began, limit, limit), None, [told.repeated_id(ids.name)]
    new = _learn(plan, apart, began, limit / 2, limit)
    seen = _learn(plan, labelled, monotonic(), limit - (monotonic() - began), limit)
    measure = "auc" if len(labelled.classes) else "r2"
    # Later rows hold new shops as often as the future will, so those scores need no correcting.
    of_new = labelled.times is None or names_people(ids.name)
    main, other = (new, seen) if of_new else (seen, new)
    note = told.repeated_id(ids.name, measure, seen.tables.scores()[measure], new.tables.scores()[measure], of_new)
    return main, IdModel(ids.drop_nulls().unique().sort(), of_new, other.pipeline), [note]


def _learn(plan: _Plan, labelled: LabelledTable, began: float, seconds: float, limit: float) -> _Run:
    if labelled.groups is None and labelled.times is None and isinstance(plan.split, Real | None):
        labelled = group_copies(labelled)
    candidates, planner = plan.candidates, FoldPlanner.of(labelled, plan.seed, plan.split)
    every = np.arange(len(labelled.target))
    checked = len(every) >= LEAST_ROWS or plan.split is not None
    if not checked and any(len(each.grid) > 1 for each in candidates):
        raise InputError(f"{subject('search')} takes at least {LEAST_ROWS} rows. Give each setting one value.")
    folds: list[Fold] = plan_folds(labelled, planner, plan.split, plan.table.frame) if checked else [(every, every)]
    with Progress(plan.progress, (len(folds) + 1) * len(candidates)) as bar:
        trainer = Trainer(labelled, planner, plan.select, plan.select_by, plan.threads, bar, plan.table.library)
        trainer.deadline = began + _CHECKING_SHARE * seconds
        results = trainer.cross_validate(candidates, folds)
        cut_short, trainer.deadline = monotonic() > trainer.deadline, began + seconds
        scores = HeldOutScores(labelled, planner, results, plan.second, plan.costs)
        training, fitted = trainer.refit(_worth_refitting(candidates, scores), results)
    rows, encoder = training.rows, training.rows.encoder
    assert isinstance(encoder, FitEncoder)
    intervals, band = scores.intervals(rows, plan.levels)
    validation = planner.describe(len(results), plan.split)
    tables = gather_tables(plan.table, validation, scores, band, candidates, rows, fitted)
    if not checked:
        unknown = np.full(len(plan.levels), np.nan)
        tables, intervals = tables.unchecked(), intervals and IntervalModel(plan.levels, unknown, [], -np.inf)
    stack = Stack(
        [fitted.get(each.name) if scores.weights[each.name] else None for each in candidates], scores.combiner
    )
    pipeline = FittedPipeline(
        labelled.target_name, labelled.classes, encoder, stack, intervals, scores.costs, choose_background(training)
    )
    notes = labelled.notes + tables.notes() + (_order_notes(labelled, planner, folds) if checked else [])
    if len(encoder.columns) < labelled.frame.width:
        notes.append(told.columns_selected(encoder.columns, labelled.frame.width))
    if plan.costs is None:
        notes += [
            told.rare_class_favoured(*each) for each in zip(labelled.classes, scores.costs, strict=True) if each[1] > 1
        ]
    if cut_short:
        notes.append(told.training_cut_short(limit))
    return _Run(pipeline, tables, Explainer(labelled, results, pipeline, plan.seed, plan.threads), notes)


def _in_own_order(labelled: LabelledTable) -> LabelledTable:
    """Sorted by their values, so that the order in which the rows came changes nothing."""
    columns = [
        pl.Series(labelled.target),
        *labelled.frame[:, :30],
        pl.Series(labelled.weights),
        labelled.times,
        labelled.groups,
    ]
    keys = pl.DataFrame({str(index): column for index, column in enumerate(columns) if column is not None})
    return labelled[keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series().to_numpy()]


def _read_time_limit(seconds: Any) -> float:
    if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
        raise InputError(f"{subject('time_limit')} is {seconds!r}. Give a number of seconds above 0.")
    return math.inf if seconds is None else float(seconds)


def _splitters_time(split: Any, frame: pl.DataFrame) -> Names:
    """A `MovingWindowKFold` names the time itself."""
    if not hasattr(split, "ts_column"):
        return None
    from foretell.tabular.validation.splitters import time_names

    return time_names(frame, split.ts_column)


def _worth_refitting(candidates: list[Candidate], scores: HeldOutScores) -> list[Candidate]:
    """Those with weight, and linear ones, which are quick and supply the coefficients."""
    trials = scores.results[0].trials
    return [
        each for each in candidates if scores.weights[each.name] or isinstance(trials[each.name].predictor, LinearModel)
    ]


def _order_notes(labelled: LabelledTable, planner: FoldPlanner, folds: list[Fold]) -> list[Note]:
    if (times := planner.times) is not None:
        ahead = any(times[train].max() >= times[test].min() for train, test in folds)
        return [told.split_trains_on_later_rows()] if ahead else []
    dates = [name for name, kind in labelled.frame.schema.items() if kind in (pl.Date, pl.Datetime)]
    return [told.split_ignores_dates(dates)] if dates else []
