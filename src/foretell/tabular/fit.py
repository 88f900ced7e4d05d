"""`fit`: read a table, hold rows out, fit the candidates, stack them, and refit on all the rows."""

import math
from numbers import Integral, Real
from time import monotonic
from typing import Any

import polars as pl

from foretell.errors import InputError, require_choice, require_whole_number
from foretell.kernels.threads import usable_threads
from foretell.progress import Progress
from foretell.quantiles import read_levels
from foretell.series.layout.roles import Names
from foretell.table.reading import ReadOptions, read_table
from foretell.tabular.assessment import Assessment
from foretell.tabular.candidates import Candidate, choose_candidates, implied_task
from foretell.tabular.evidence import gather_evidence
from foretell.tabular.explaining import Explainer
from foretell.tabular.leaks import leak_notes
from foretell.tabular.lesson import Rows, contained
from foretell.tabular.linear import Linear
from foretell.tabular.model import Model
from foretell.tabular.problem import Problem, read_problem
from foretell.tabular.result import FitResult
from foretell.tabular.selection import METHODS
from foretell.tabular.stacking import Stack
from foretell.tabular.ties import group_copies, infer_time
from foretell.tabular.training import Trainer
from foretell.tabular.validation import Layout, plan_folds
from foretell.tabular.windows import Fold
from foretell.words import listing

_CHECKING_SHARE = 0.6  # of a time limit; the rest is for the refit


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
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> FitResult:
    """Learn to predict the column `target` from the others, and measure how well on rows held out.

    With `time`, the rows held out are later than those learned from; with `group`, they are of other groups. `split`
    is a number of folds or any scikit-learn splitter. With none of the three, a column of dates is taken as the time.
    `models` are names or scikit-learn estimators, and several are stacked. `search` is a grid of their settings, and
    `select` is how many columns to keep.
    """
    began, limit = monotonic(), _read_time_limit(time_limit)
    seed, threads = require_whole_number("seed", seed, least=0) % 2**30, usable_threads(threads)
    select, levels = None if select is None else require_whole_number("select", select), list(read_levels(quantiles))
    require_choice("select_by", select_by, METHODS)
    table = read_table(data, ReadOptions(sheet, encoding, separator, decimal, date_format))
    time = _splitters_time(split, table.frame) if time is None else time
    problem = read_problem(table, target, implied_task(models) if task is None else task, time, group, columns, exclude)
    problem = _with_ties(problem, split)
    candidates = choose_candidates(models, search, len(problem.target), len(problem.classes))
    layout = Layout.of(problem, seed, split)
    folds = plan_folds(problem, layout, split, table.frame)
    with contained(), Progress(progress, (len(folds) + 1) * len(candidates)) as bar:
        trainer = Trainer(problem, layout, select, select_by, threads, bar, began + _CHECKING_SHARE * limit)
        results = trainer.cross_validate(candidates, folds)
        cut_short, trainer.deadline = monotonic() > trainer.deadline, began + limit
        assessment = Assessment(problem, layout, results)
        rows, fitted = trainer.refit(_worth_refitting(candidates, assessment), results)
        intervals, band = assessment.intervals(rows, levels)
        stack = Stack(
            [fitted.get(each.name) if assessment.weights[each.name] else None for each in candidates],
            assessment.combiner,
        )
        model = Model(problem.target_name, problem.classes, rows.encoder, stack, intervals)
        validation = layout.describe(len(results), split)
        evidence = gather_evidence(table, validation, assessment, band, candidates, rows, fitted)
        notes = problem.notes + leak_notes(problem, seed) + evidence.notes()
    notes += _selection_notes(problem, rows) + _order_notes(problem, layout, folds)
    if cut_short:
        notes.append(f"The time limit of {limit:g} seconds cut training short; more time may give a better model.")
    explainer = Explainer(problem, results, model, seed, threads)
    return FitResult(model, evidence, explainer, notes, table.library, [table.path], table.options.date_order)


def _read_time_limit(seconds: Any) -> float:
    if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
        raise InputError(f"time_limit is {seconds!r}. Give a number of seconds above 0.")
    return math.inf if seconds is None else float(seconds)


def _splitters_time(split: Any, frame: pl.DataFrame) -> Names:
    """A `MovingWindowKFold` names the time itself."""
    if not hasattr(split, "ts_column"):
        return None
    from foretell.tabular.splitting import time_names

    return time_names(frame, split.ts_column)


def _with_ties(problem: Problem, split: Any) -> Problem:
    if problem.groups is not None or problem.times is not None:
        return problem
    problem = infer_time(problem) if split is None else problem
    return group_copies(problem) if problem.times is None and isinstance(split, Integral | None) else problem


def _worth_refitting(candidates: list[Candidate], assessment: Assessment) -> list[Candidate]:
    """Those with weight, and linear ones, which are quick and supply the coefficients."""
    trials = assessment.results[0].trials
    return [
        each for each in candidates if assessment.weights[each.name] or isinstance(trials[each.name].predictor, Linear)
    ]


def _selection_notes(problem: Problem, rows: Rows) -> list[str]:
    kept, offered = rows.encoder.columns, problem.frame.width
    note = f"Kept {len(kept)} of {offered} columns: {listing(kept)}. Each fold chose its own."
    return [note] if len(kept) < offered else []


def _order_notes(problem: Problem, layout: Layout, folds: list[Fold]) -> list[str]:
    if (times := layout.times) is not None:
        ahead = any(times[train].max() >= times[test].min() for train, test in folds)
        return ["The split given trains on rows no earlier than some it tests on, so scores may be too good."] * ahead
    dates = [name for name, kind in problem.frame.schema.items() if kind in (pl.Date, pl.Datetime)]
    advice = "To learn how well later rows are predicted, name the time with --time."
    return [f"Rows were held out without regard to {listing(dates)}. {advice}"] if dates else []
