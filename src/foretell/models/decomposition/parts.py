"""A projection as people read it: named parts in the target's own units."""

from typing import TYPE_CHECKING

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.models.base import State
from foretell.models.decomposition.batches import Batch
from foretell.models.decomposition.projection import project, window_means
from foretell.models.decomposition.scaling import from_sum
from foretell.models.decomposition.terms import SEASON, Terms
from foretell.series.panel import DriverColumn

if TYPE_CHECKING:
    from foretell.models.decomposition.model import Decomposition

UNEXPLAINED = "unexplained"
_SMOOTHING = 40  # the level is averaged over this fraction of the history on either side


def part_names(terms: Terms) -> list[str]:
    sources = dict.fromkeys(driver_part(terms, column) for column in terms.drivers)
    return [*_own_names(terms), *sorted(sources, key=lambda source: source != "holidays")]


def driver_part(terms: Terms, column: DriverColumn) -> str:
    taken = (*_own_names(terms), "yearly", "weekly", "daily", "day_of_month", UNEXPLAINED)
    return f"{column.source} (driver)" if column.source in taken else column.source


def _own_names(terms: Terms) -> list[str]:
    return ["trend", *(season.name for season in terms.seasons), *["day_of_month"] * terms.day_of_month]


def parts_of(settings: "Decomposition", batch: Batch, state: State, horizon: int) -> dict[str, Floats]:
    """[series, steps] for each part, from each series' first step to the end of its horizon. Errors are left out."""
    terms, projection = batch.terms, project(settings, batch.terms, state, batch.panel, horizon)
    effects = {name: np.zeros_like(projection.trend) for name in part_names(terms)[1:]}
    effects |= {name.removeprefix(SEASON): effect for name, effect in projection.effects.items()}
    for index, column in enumerate(terms.drivers):
        effects[driver_part(terms, column)] += projection.drivers[..., index]
    if terms.echo > 1:
        effects[next(season.name for season in terms.seasons if round(season.period) == terms.echo)] += projection.echo
    return _in_units(state, projection.trend + _smoothed(terms, projection.level, batch.panel.lengths), effects)


def _smoothed(terms: Terms, level: Floats, lengths: Integers) -> Floats:
    """The window narrows towards the end of the history, so that the trend meets its forecast."""
    steps, ends = np.arange(level.shape[1]), lengths[:, None]
    reach = np.clip(np.minimum(steps, ends - steps), 0, np.maximum(ends // _SMOOTHING, terms.echo // 2))
    return window_means(level, steps - reach, steps + reach)


def _in_units(state: State, trend: Floats, effects: dict[str, Floats]) -> dict[str, Floats]:
    """Multiplicative effects share what they add to the trend in proportion to their logarithms, so in no order."""
    level = from_sum(state, trend)
    together = sum(effects.values(), np.zeros_like(trend))
    together[np.abs(together) < 1e-6] = 1e-6
    rate = np.where(state["multiplicative"][:, None], (from_sum(state, trend + together) - level) / together, 1.0)
    return {"trend": level} | {name: effect * rate for name, effect in effects.items()}
