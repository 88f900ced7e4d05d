"""Split forecasts into trend, seasons, holidays and drivers.

The parts come from a `Decomposition` of what the models were shown, with what was taken out for them put back. Other
models may have made the forecast, so whatever the parts leave over is a part of its own, and the sum is exact.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.forecasting.judging.judgement import Judgement
from foretell.kernels.episodes import CYCLE, GROWTH, HOLIDAYS, KNEES, SHIFT, YEARLY
from foretell.kernels.zeros import BY_DRIVER, BY_SEASON, BY_YEAR
from foretell.models.base import Model, State, Task
from foretell.models.decomposition import Decomposition
from foretell.models.decomposition.batches import Batch, batches, for_each
from foretell.models.decomposition.projection import UNEXPLAINED, driver_part, horizon_of, part_names, parts_of
from foretell.models.decomposition.terms import RegressionTerms
from foretell.series.panel import Panel


@dataclass(frozen=True, eq=False)
class Components:
    """Of some series. All parts are in the target's units."""

    model: Decomposition
    state: State
    panel: Panel  # as it was decomposed
    forecast: Floats  # [series, horizon]
    judged: Judgement | None = None
    threads: int = 1

    @cached_property
    def future(self) -> dict[str, Floats]:
        """[series, horizon] for each part, adding up to the forecast. A season that a series is too short for is 0."""
        horizon = self.forecast.shape[1]
        names = part_names(RegressionTerms.of(self.model, self.panel))
        parts: dict[str, Floats] = {"trend": np.zeros(self.forecast.shape)}

        def fill(batch: Batch) -> None:
            for name, part in self._parts(batch, horizon).items():
                parts.setdefault(name, np.zeros(self.forecast.shape))[batch.chosen] = part[
                    horizon_of(batch.panel, horizon)
                ]

        for_each(fill, batches(self.model, self.panel, self.state["length"], horizon), self.threads)
        order = [*(name for name in names if name in parts), *sorted(set(parts) - set(names))]
        return _completed({name: parts[name] for name in order}, self.forecast)

    def history(self, index: int) -> tuple[Integers, dict[str, Floats]]:
        """One series' calendar positions, and the parts that add up to its values; unexplained is NaN at a gap."""
        for batch in self.alone(index):
            positions = batch.panel.first[0] + np.arange(batch.panel.lengths[0])
            past = {name: part[0, : len(positions)] for name, part in self._parts(batch, horizon=1).items()}
            values = (self.judged.panel if self.judged else self.panel).take(batch.chosen).at(positions)[0]
            return positions, _completed(past, values)
        return np.empty(0, np.int64), {"trend": np.empty(0), UNEXPLAINED: np.empty(0)}

    def alone(self, index: int) -> Iterable[Batch]:
        """The batch of one series, unless it has no values."""
        return batches(self.model, self.panel, np.where(np.arange(len(self.panel)) == index, self.state["length"], 0))

    def _parts(self, batch: Batch, horizon: int) -> dict[str, Floats]:
        parts = parts_of(self.model, batch, batch.own(self.state), horizon)
        return parts if self.judged is None else _restored(parts, batch, self.judged)


def decompose(
    panel: Panel, forecast: Floats, models: Iterable[Model] = (), judged: Judgement | None = None, threads: int = 1
) -> Components:
    """Of `forecast` [series, horizon]. A `Decomposition` in `models` lends its settings."""
    model = next((model for model in models if isinstance(model, Decomposition)), Decomposition())
    panel = judged.shown if judged else panel
    return Components(
        model, model.fit(panel, Task(forecast.shape[1], threads=threads)), panel, forecast, judged, threads
    )


def _restored(parts: dict[str, Floats], batch: Batch, judged: Judgement) -> dict[str, Floats]:
    """Each pattern goes back into the part that it belongs to, and a closed step loses all to what closed it."""
    series, steps = batch.chosen[:, None], np.arange(parts["trend"].shape[1])
    skipped = batch.panel.first - judged.panel.first[batch.chosen]
    cells = np.minimum(judged.rows[series] + skipped[:, None] + steps, judged.rows[series + 1] - 1)
    ahead, columns = steps - batch.panel.lengths[:, None], batch.terms.drivers
    level, zero = judged.patterns[SHIFT, cells] + judged.patterns[GROWTH, cells], np.zeros(cells.shape)
    lifted = judged.moved(zero, level, series)
    parts = {name: judged.moved(part, level, series) - lifted * (name != "trend") for name, part in parts.items()}
    total = sum(parts.values(), zero)

    def add(name: str, change: Floats) -> None:
        if change.any():
            parts[name] = parts.get(name, zero) + change
            total[:] += change

    patterns = [("yearly", judged.patterns[YEARLY, cells]), ("cycle", judged.patterns[CYCLE, cells])]
    patterns.append(("holidays", judged.patterns[HOLIDAYS, cells]))
    for index, column in enumerate(columns):
        patterns.append(
            (driver_part(batch.terms, column), judged.patterns[KNEES, cells] * (judged.knee_column[series] == index))
        )
    for name, pattern in patterns:
        add(name, np.where(pattern != 0, judged.moved(total, pattern, series) - total, 0.0))
    in_doubt = (ahead >= 0) * np.where(judged.stopped, 1.0, judged.lasting % 1)[series]
    add("trend", in_doubt * (judged.if_lasting(total, batch.chosen) - total))
    if judged.reshaping:
        marks = judged.marks[cells]
        lost = -total * np.where(
            ahead < 0, 1.0, np.take_along_axis(judged.closed[batch.chosen], ahead.clip(0, judged.horizon - 1), axis=1)
        )
        closers = {BY_SEASON: "daily" if batch.panel.calendar.within_day else "weekly", BY_YEAR: "yearly"}
        closers |= {BY_DRIVER + index: driver_part(batch.terms, column) for index, column in enumerate(columns)}
        for mark in np.unique(marks[marks >= BY_SEASON]).tolist():
            add(closers[mark], lost * (marks == mark))
    return parts


def _completed(parts: dict[str, Floats], whole: Floats) -> dict[str, Floats]:
    return parts | {UNEXPLAINED: whole - sum(parts.values())}
