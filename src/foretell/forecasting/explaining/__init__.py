"""A forecast split into trend, seasons, holidays and drivers, and their effects in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.errors import InputError
from foretell.forecasting.explaining.components import Components, decompose
from foretell.forecasting.explaining.effects import Effects
from foretell.forecasting.explaining.probing import Probe, ask_what_if, probes_of
from foretell.forecasting.lookalikes import without_history
from foretell.forecasting.pipeline import Forecast, chunks
from foretell.forecasting.window import TrainingWindow
from foretell.kernels.episodes import HOLIDAYS
from foretell.kernels.zeros import BY_DRIVER
from foretell.models.base import Task
from foretell.models.decomposition.projection import UNEXPLAINED
from foretell.series.keys import series_count
from foretell.words import listed, listing, number, percent

_MOST_PROBED = 8  # columns of one series' drivers


@dataclass(frozen=True, eq=False)
class Account:
    """What a report says of its series, as plain data, so that a saved one reads the same in every release."""

    effects: dict[str, list[str]]  # by the number of the series
    positions: Integers  # the rest are of the first series: its history's calendar positions,
    history: dict[str, Floats]  # its parts there,
    future: dict[str, Floats]  # and over the horizon


@dataclass(frozen=True, eq=False)
class PartsAhead:
    future: dict[str, Floats]  # [series, horizon] for each part
    multiplicative: Flags  # [series]


class Explanation:
    """The parts of a forecast, and its effects in words. Each is worked out when asked for, unless it was saved."""

    def __init__(self, forecast: Forecast, account: Account | None = None, parts: PartsAhead | None = None) -> None:
        self._forecast, self._account, self._parts = forecast, account, parts

    def effects(self, index: Any = 0, target: str | None = None) -> list[str]:
        """What moves a series, and by how much, in sentences.

        Args:
            index: The series' name, a tuple or dict of its `by` values, or else its place in the table, from 0.
            target: What to call its values. By default, the target's name.
        """
        index = self._place(index)
        if self._account and str(index) in self._account.effects and target in (None, self._forecast.dataset.target):
            return self._account.effects[str(index)]
        chosen = np.array([index])
        return self._sentences(chosen, self._decomposed(chosen), target or self._forecast.dataset.target)[0]

    def _place(self, series: Any) -> int:
        """A bare whole number is always a place, so a series that is named by a number is asked for as (7,) or "7"."""
        keys = self._forecast.dataset.panel.keys
        if isinstance(series, Integral) and -series_count(keys) <= int(series) < series_count(keys):
            return int(series) % series_count(keys)
        values = [series.get(name) for name in keys.columns] if isinstance(series, Mapping) else series
        name = " / ".join(map(str, values)) if isinstance(values, list | tuple) else str(values).replace(" · ", " / ")
        names = [" / ".join(map(str, row)) for row in keys.iter_rows()]
        if isinstance(series, Integral) or name not in names:
            raise InputError(f"There is no series {series!r}. Give a place from 0, or one of: {listing(names, 5)}.")
        return names.index(name)

    def _history(self) -> tuple[Integers, Integers, dict[str, Floats]]:
        """The series and position of each step that was decomposed, and its parts, of which UNEXPLAINED is the last."""
        panel, found = self._forecast.dataset.panel, []
        old = np.flatnonzero(~without_history(self._forecast.given, self._forecast.hierarchy))
        for chunk in chunks(panel.take(old), self._forecast.dataset.grid_horizon):
            components = self._decomposed(old[chunk])
            found += [components.history(index) for index in range(len(old[chunk]))]
        names = sorted(dict.fromkeys(name for _, own in found for name in own), key=UNEXPLAINED.__eq__)
        parts = {name: np.concatenate([own.get(name, np.zeros(len(at))) for at, own in found]) for name in names}
        return old.repeat([len(at) for at, _ in found]), np.concatenate([at for at, _ in found]), parts

    def account(self, series: list[int]) -> Account:
        if self._account is None:
            chosen = np.array(series)
            found = self._decomposed(chosen)
            effects = dict(
                zip(map(str, series), self._sentences(chosen, found, self._forecast.dataset.target), strict=True)
            )
            positions, history = found.history(0)
            if not len(positions):  # a new series has only its one unknown step
                positions, history = found.panel.last[:1], {name: np.full(1, np.nan) for name in history}
            self._account = Account(effects, positions, history, {name: part[0] for name, part in found.future.items()})
        return self._account

    @cached_property
    def parts(self) -> PartsAhead:
        if self._parts:
            return self._parts
        mean, future, multiplicative = self._forecast.distribution.mean, dict[str, Floats](), []
        for chunk in chunks(self._forecast.dataset.panel, mean.shape[1]):
            found = self._decomposed(np.arange(len(mean))[chunk])
            multiplicative.append(found.state["multiplicative"])
            for name, part in found.future.items():
                future.setdefault(name, np.zeros(mean.shape))[chunk] = part
        future[UNEXPLAINED] = future.pop(UNEXPLAINED)
        return PartsAhead(future, np.concatenate(multiplicative))

    def _decomposed(self, chosen: Integers) -> Components:
        forecast, options = self._forecast, self._forecast.options
        panel, mean, judged = forecast.dataset.panel.take(chosen), forecast.distribution.mean[chosen], None
        if options.models is None and not forecast.ensemble.retired:
            judged = TrainingWindow(panel, Task(mean.shape[1]), options, forecast.ensemble.peers).judged
        return decompose(panel, mean, options.models or (), judged, options.threads)

    def _sentences(self, chosen: Integers, found: Components, target: str) -> list[list[str]]:
        if (new := without_history(self._forecast.given, self._forecast.hierarchy)[chosen]).any():
            old = chosen[~new]
            others = iter(self._sentences(old, self._decomposed(old), target) if len(old) else ())
            return [["It has no history, and follows the series most like it."] if own else next(others) for own in new]
        judged, drivers, effects = found.judged, found.panel.drivers, []
        for index in range(len(chosen)):
            [batch] = found.alone(index)
            patterns = (
                (float(judged.growth[index]), int(judged.cycle[index]), bool(judged.stopped[index])) if judged else ()
            )
            effects.append(Effects(batch.terms, batch.own(found.state), *found.history(index), target, *patterns))
        if drivers is None or self._forecast.ensemble.retired:  # a retired ensemble can be asked nothing
            return [own.sentences([]) for own in effects]
        probes = [self._probes(int(series), index, found, effects[index]) for index, series in enumerate(chosen)]
        questions = [[question for probe in own for question in (probe.before, probe.after)] for own in probes]
        told = []
        for index, answers in enumerate(ask_what_if(self._forecast, chosen, questions)):
            by_source: dict[str, list[str]] = {column.source: [] for column in drivers.columns}
            for source, closers in _closers(found, index).items():
                by_source[source].append(f"Closing takes {target} to 0, and has gone with {listed(closers)}.")
            for probe, before, after in zip(probes[index], answers[::2], answers[1::2], strict=True):
                base = float(before[probe.steps].mean())
                change = (float(after[probe.steps].mean()) - base) * probe.scale
                if abs(change) > 1e-9 * abs(base) and change * probe.sign >= 0:
                    share = (
                        f" ({percent(abs(change) / base)})" if found.state["multiplicative"][index] and base > 0 else ""
                    )
                    moves = f"{'raises' if change > 0 else 'lowers'} {target} by {number(abs(change))}{share}"
                    by_source[probe.source].append(f"{probe.opening} {moves}{probe.closing}.")
            unclear = "No clear effect of {} on {} was found."
            told.append(
                effects[index].sentences(
                    [each for source, own in by_source.items() for each in own or [unclear.format(source, target)]]
                )
            )
        return told

    def _probes(self, series: int, index: int, found: Components, effects: Effects) -> list[Probe]:
        judged, drivers = found.judged, found.panel.drivers
        assert drivers is not None
        values = drivers.values[drivers.starts[index] :][: found.panel.lengths[index]]
        clear, knee, steps = effects.clear_drivers(values), None, np.arange(found.forecast.shape[1])
        if judged:
            knee = None if np.isnan(judged.knee[index]) else (int(judged.knee_column[index]), float(judged.knee[index]))
            steps = steps[judged.closed[index] <= judged.closed[index].min()]
            if judged.patterns[HOLIDAYS, judged.rows[index] : judged.rows[index + 1]].any():
                # Holidays that act as one are clear together, so the commonest speak for them.
                seen = values.sum(axis=0) * [column.kind == "event" for column in drivers.columns]
                clear = dict.fromkeys([*clear, *np.argsort(-seen)[: min(3, np.count_nonzero(seen))].tolist()], 0.0)
        return list(probes_of(self._forecast, series, dict(list(clear.items())[:_MOST_PROBED]), knee, steps))


def _closers(found: Components, index: int) -> dict[str, list[str]]:
    """By source, the drivers' columns that have closed a series."""
    closers: dict[str, list[str]] = {}
    if found.judged and found.panel.drivers:
        marks = found.judged.marks[found.judged.rows[index] :][: found.panel.lengths[index]]
        for mark in np.unique(marks[marks >= BY_DRIVER]).tolist():
            column = found.panel.drivers.columns[mark - BY_DRIVER]
            closers.setdefault(column.source, []).append(column.name)
    return closers
