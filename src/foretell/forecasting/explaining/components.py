"""Split forecasts into trend, seasons, holidays and drivers.

The parts come from a `Decomposition` of the history. Other models may have made the forecast, so whatever the parts
leave over is shown as a part of its own, and the sum is exact.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.forecasting.explaining.effects import Effects
from foretell.models.base import Model, State, Task
from foretell.models.decomposition import Decomposition
from foretell.models.decomposition.batches import Batch, batches, for_each
from foretell.models.decomposition.projection import UNEXPLAINED, horizon_of, part_names, parts_of
from foretell.models.decomposition.terms import RegressionTerms
from foretell.series.panel import Panel


@dataclass(frozen=True, eq=False)
class Explanation:
    """Series are numbered as they were chosen. All parts are in the target's units."""

    model: Decomposition
    state: State
    panel: Panel
    forecast: Floats  # [series, horizon]
    threads: int = 1

    @cached_property
    def future(self) -> dict[str, Floats]:
        """[series, horizon] for each part, adding up to the forecast. A season that a series is too short for is 0."""
        horizon = self.forecast.shape[1]
        parts = {name: np.zeros(self.forecast.shape) for name in part_names(RegressionTerms.of(self.model, self.panel))}
        found: set[str] = {"trend"}

        def fill(batch: Batch) -> None:
            for name, part in parts_of(self.model, batch, batch.own(self.state), horizon).items():
                parts[name][batch.chosen] = part[horizon_of(batch.panel, horizon)]
                found.add(name)

        for_each(fill, batches(self.model, self.panel, self.state["length"], horizon), self.threads)
        return _completed({name: part for name, part in parts.items() if name in found}, self.forecast)

    @property
    def modes(self) -> list[str]:
        return ["multiplicative" if logged else "additive" for logged in self.state["multiplicative"]]

    def history(self, index: int) -> tuple[Integers, dict[str, Floats]]:
        """One series' calendar positions, and the parts that add up to its values; unexplained is NaN at a gap."""
        for batch in self._alone(index):
            values = batch.panel.series(0)
            parts = parts_of(self.model, batch, batch.own(self.state), horizon=1)
            past = {name: part[0, : len(values)] for name, part in parts.items()}
            return batch.panel.first[0] + np.arange(len(values)), _completed(past, values)
        return np.empty(0, np.int64), {"trend": np.empty(0), UNEXPLAINED: np.empty(0)}

    def effects(self, index: int, target: str = "the value") -> list[str]:
        """What moves one series, and by how much, in sentences."""
        positions, parts = self.history(index)
        for batch in self._alone(index):
            return Effects(batch.terms, batch.own(self.state), positions, parts, target).sentences()
        return []

    def _alone(self, index: int) -> Iterable[Batch]:
        """The batch of one series, unless it has no values."""
        return batches(self.model, self.panel, np.where(np.arange(len(self.panel)) == index, self.state["length"], 0))


def explain(
    panel: Panel, forecast: Floats, models: Iterable[Model] = (), chosen: Integers | None = None, threads: int = 1
) -> Explanation:
    """Explain `forecast` [series, horizon] for the chosen series. A `Decomposition` in `models` lends its settings."""
    model = next((model for model in models if isinstance(model, Decomposition)), Decomposition())
    if chosen is not None:
        panel, forecast = panel.take(np.asarray(chosen)), forecast[chosen]
    return Explanation(model, model.fit(panel, Task(forecast.shape[1], threads=threads)), panel, forecast, threads)


def _completed(parts: dict[str, Floats], whole: Floats) -> dict[str, Floats]:
    return parts | {UNEXPLAINED: whole - sum(parts.values())}
