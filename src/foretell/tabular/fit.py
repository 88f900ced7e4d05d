"""`fit`: read a table, hold rows out, fit the candidates, stack them, and refit on all the rows."""

import math
from numbers import Integral, Real
from time import monotonic
from typing import Any, Unpack

import polars as pl

from foretell.errors import InputError, require_choice, require_whole_number, subject
from foretell.kernels.threads import usable_threads
from foretell.learners.boosting import lightgbm_loads
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.notes.models import openmp_missing
from foretell.progress import Progress
from foretell.quantiles import read_levels
from foretell.series.layout.roles import Names
from foretell.table.reading import ReadKeywords, ReadOptions, read_table, takes_read_keywords
from foretell.tabular.ensemble import FittedPipeline, Stack
from foretell.tabular.explaining import Explainer
from foretell.tabular.labelled import LabelledTable, read_labelled
from foretell.tabular.models import Candidate, choose_candidates, implied_task
from foretell.tabular.models.base import contained
from foretell.tabular.models.linear import LinearModel
from foretell.tabular.result import FitResult
from foretell.tabular.selection import METHODS
from foretell.tabular.validation import Fold
from foretell.tabular.validation.cross_validation import Trainer
from foretell.tabular.validation.folds import FoldPlanner, plan_folds
from foretell.tabular.validation.leaks import group_copies, infer_time, leak_notes
from foretell.tabular.validation.scores import HeldOutScores, gather_tables

_CHECKING_SHARE = 0.6  # of a time limit; the rest is for the refit


@takes_read_keywords
def fit(
    data: Any,
    target: str | None = None,
    time: Names = None,
    group: Names = None,
    task: str | None = None,
    models: Any = None,
    search: Any = None,
    split: Any = None,
    select: int | None = None,
    time_limit: float | None = None,
    *,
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
        data: A path, a pandas or Polars frame, or an Arrow table.
        target: The column to predict. By default, the one named target, y, label or class.
        time: Hold out rows later than those learned from. With no `time`, `group` or `split`, a column of dates is
            taken as the time.
        group: Hold out whole groups, such as patients. These columns are not predicted from.
        task: "regression" or "classification". By default, it is inferred from the models and the target's values.
        models: Names or scikit-learn estimators; several are stacked. The names are boosted, neural, gaussian_process,
            forest, knn, polynomial, ransac, sgd, gradient_descent, ridge and linear.
        search: A grid of the models' settings, such as `{"n_neighbors": [3, 5]}`. `knn__p` is for one model alone.
        split: A number of folds, a scikit-learn splitter, a (train, test) pair of position arrays, or a list of pairs.
        select: How many columns to keep. Each fold chooses its own.
        time_limit: Seconds after which training is cut short.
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
    table = read_table(data, ReadOptions(**reading))
    time = _splitters_time(split, table.frame) if time is None else time
    task = implied_task(models) if task is None else task
    labelled = _with_ties(read_labelled(table, target, task, time, group, columns, exclude), split)
    candidates = choose_candidates(models, search, len(labelled.target), len(labelled.classes))
    planner = FoldPlanner.of(labelled, seed, split)
    folds = plan_folds(labelled, planner, split, table.frame)
    with contained(), Progress(progress, (len(folds) + 1) * len(candidates)) as bar:
        trainer = Trainer(labelled, planner, select, select_by, threads, bar, began + _CHECKING_SHARE * limit)
        results = trainer.cross_validate(candidates, folds)
        cut_short, trainer.deadline = monotonic() > trainer.deadline, began + limit
        scores = HeldOutScores(labelled, planner, results)
        rows, fitted = trainer.refit(_worth_refitting(candidates, scores), results)
        intervals, band = scores.intervals(rows, levels)
        members = [fitted.get(each.name) if scores.weights[each.name] else None for each in candidates]
        stack = Stack(members, scores.combiner)
        pipeline = FittedPipeline(labelled.target_name, labelled.classes, rows.encoder, stack, intervals)
        validation = planner.describe(len(results), split)
        tables = gather_tables(table, validation, scores, band, candidates, rows, fitted)
        notes = labelled.notes + leak_notes(labelled, seed) + tables.notes()
    if len(rows.encoder.columns) < labelled.frame.width:
        notes.append(told.columns_selected(rows.encoder.columns, labelled.frame.width))
    notes += _order_notes(labelled, planner, folds)
    if models is None and not lightgbm_loads():
        notes.append(openmp_missing())
    if cut_short:
        notes.append(told.training_cut_short(limit))
    explainer = Explainer(labelled, results, pipeline, seed, threads)
    return FitResult(pipeline, tables, explainer, notes, table.library, table.options.date_order, [table.path])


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


def _with_ties(labelled: LabelledTable, split: Any) -> LabelledTable:
    if labelled.groups is not None or labelled.times is not None:
        return labelled
    labelled = infer_time(labelled) if split is None else labelled
    return group_copies(labelled) if labelled.times is None and isinstance(split, Integral | None) else labelled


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
