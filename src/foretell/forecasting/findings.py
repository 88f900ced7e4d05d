"""What was found about each series while forecasting, gathered over the chunks and told once."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from foretell.arrays import Flags, Integers
from foretell.forecasting.distribution import FLOOR, Distribution
from foretell.forecasting.judging.judgement import Judgement, ended_long_ago, patience
from foretell.forecasting.window import TrainingWindow
from foretell.kernels.episodes import YEARLY
from foretell.kernels.zeros import BY_DRIVER, BY_YEAR, SUSPECT
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.panel import Panel

STATUSES = ("active", "new", "interrupted", "stopped", "ended")
_NAMED = 3
_SHORT_HISTORY = 8
_YOUNG = 28  # steps; a series is new for so many, or for a year if that is sooner
# How it is worded, the series that it holds for, and the further facts about one of them.
_Finding: TypeAlias = tuple[Callable[..., Note], Flags, Callable[[int], tuple[Any, ...]]]


class SeriesFindings:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.status = np.zeros(len(panel), dtype=np.int8)  # into STATUSES
        self._found: dict[Callable[..., Note], tuple[Flags, tuple[Any, ...]]] = {}
        self._failed: dict[str, Flags] = {}

    def add(self, chunk: slice, window: TrainingWindow, forecasts: Distribution, failed: dict[str, Flags]) -> None:
        judged = window.judged
        young = judged.panel.lengths < np.clip(self._panel.calendar.year, 4, _YOUNG)
        unlaunched = (window.traits.high == 0) & (window.traits.low == 0)
        down = (judged.ending > 0) & (judged.size < 0) & (judged.lasting < 1)
        cases = {
            "stopped": judged.stopped,
            "interrupted": down,
            "new": young | unlaunched,
        }
        self.status[chunk] = np.select(list(cases.values()), [STATUSES.index(status) for status in cases])
        for finding in _findings(window):
            self._keep(chunk, *finding)
        for name, where in failed.items():
            self._failed.setdefault(name, np.zeros(len(self._panel), dtype=bool))[chunk] = where
        assert forecasts.support is not None
        # A series that has been 0 before is known to stop there.
        held = (forecasts.support[:, FLOOR] == 0) & (forecasts.centre[:, -1] < 0) & (window.traits.low > 0)
        self._keep(chunk, wording.held_up_by_floor, held & (window.options.bounds is None), lambda index: ())

    def _keep(self, chunk: slice, note: Callable[..., Note], holds: Flags, facts: Callable[[int], Any]) -> None:
        if holds.any():
            if note not in self._found:
                self._found[note] = np.zeros(len(self._panel), dtype=bool), facts(int(holds.argmax()))
            self._found[note][0][chunk] = holds

    def told(self) -> list[tuple[Note, Flags]]:
        """Each note, and all the series that it is about."""
        told = [(note(*self._which(holds), *facts), holds) for note, (holds, facts) in self._found.items()]
        if (ended := ended_long_ago(self._panel)).any():
            last = self._panel.calendar.label(self._panel.last[ended][0])
            told.append((wording.series_ended(*self._which(ended), last), ended))
        unanswered = np.logical_and.reduce(list(self._failed.values())) if self._failed else np.zeros(1, dtype=bool)
        if unanswered.any():
            told.append((wording.no_model_answered(*self._which(unanswered), list(self._failed)), unanswered))
        alike: dict[bytes, tuple[Flags, list[str]]] = {}
        for name, failed in self._failed.items():
            if (failed := failed & ~unanswered).any():
                alike.setdefault(failed.tobytes(), (failed, []))[1].append(name)
        return told + [(wording.models_fell_back(*self._which(where), names), where) for where, names in alike.values()]

    def _which(self, chosen: Flags) -> tuple[list[str], int]:
        """The first few names, which a lone series does without, and how many series there are."""
        keys, indices = self._panel.keys, np.flatnonzero(chosen)
        named = indices[:_NAMED].tolist() if len(self._panel) > 1 else []
        return [" / ".join(map(str, keys.row(index))) for index in named], len(indices)


def _findings(window: TrainingWindow) -> Iterator[_Finding]:
    judged = window.judged
    panel, marks = judged.panel, judged.marks

    def label(index: int, step: int) -> str:
        return panel.calendar.label(panel.first[index] + step)

    def since(index: int) -> tuple[str, float]:
        step = panel.lengths[index] - judged.ending[index]
        return label(index, step), panel.series(index)[step]

    def any_of(cells: Flags) -> Flags:
        return np.logical_or.reduceat(cells, judged.rows[:-1])

    def steps_of(cells: Flags, index: int) -> Integers:
        return np.flatnonzero(cells[judged.rows[index] :][: panel.lengths[index]])

    def stretch(cells: Flags) -> Callable[[int], tuple[str, str]]:
        def facts(index: int) -> tuple[str, str]:
            steps = np.split(steps := steps_of(cells, index), np.flatnonzero(np.diff(steps) > 3) + 1)[-1]
            return label(index, steps[0]), label(index, steps[-1])

        return facts

    def spike(index: int) -> tuple[str, float]:
        step = steps_of(lone, index)[-1]
        return label(index, step), panel.series(index)[step]

    ends = judged.ending > 0
    yield wording.series_stopped, judged.stopped, lambda index: since(index)[:1]
    yield wording.end_left_out, ends & (judged.lasting == 0), since
    yield wording.end_in_doubt, judged.lasting % 1 > 0, lambda index: (since(index)[0], judged.lasting[index])
    yield (
        wording.new_level,
        (judged.lasting == 1) & ~judged.stopped & (judged.ending < 4 * patience(panel.calendar)),
        lambda index: since(index)[:1],
    )
    suspect = (marks == SUSPECT) & ~_in_ending(judged)
    lone = suspect & ~np.roll(suspect, 1) & ~np.roll(suspect, -1)
    yield wording.spikes_left_out, any_of(lone), spike
    yield wording.disruption_left_out, any_of(suspect & ~lone), stretch(suspect & ~lone)
    yield wording.short_history, window.shown_traits.known < _SHORT_HISTORY, lambda index: (_SHORT_HISTORY,)
    yield wording.launched_late, judged.launched_late, lambda index: (label(index, 0),)
    seasonal = any_of(marks == BY_YEAR) & (window.options.models is None)
    yield wording.closed_for_the_season, seasonal, lambda index: ()
    shut = ((judged.closed > 0) & (marks[judged.ahead] >= BY_DRIVER)).sum(axis=1)
    yield wording.closed_days, shut > 0, lambda index: (shut[index],)
    yearly = (judged.patterns[YEARLY] != 0) & np.repeat(~seasonal, np.diff(judged.rows)) | (marks == BY_YEAR)
    closed_once = seasonal & (panel.lengths < 2 * panel.calendar.year) & (marks[judged.ahead] == BY_YEAR).any(axis=1)
    yield wording.yearly_episode_repeated, judged.repeats_lone_episode | closed_once, stretch(yearly)
    yield wording.season_borrowed, judged.borrows, lambda index: ()
    yield wording.cycle_found, judged.cycle > 0, lambda index: (int(judged.cycle[index]),)
    yield wording.growth_continued, judged.growth > 0, lambda index: (np.expm1(judged.growth[index]),)
    yield (
        wording.ceiling_found,
        np.isfinite(judged.ceiling) & (window.options.bounds is None),
        lambda index: (judged.ceiling[index],),
    )


def _in_ending(judged: Judgement) -> Flags:
    return np.arange(len(judged.marks)) >= np.repeat(judged.ahead[:, 0] - judged.ending, np.diff(judged.rows))
