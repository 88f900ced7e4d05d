"""A projection as people read it: named parts in the target's own units."""

from typing import TYPE_CHECKING

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.data.panel import DriverColumn
from foretell.models.base import State
from foretell.models.decomposition.batches import Batch
from foretell.models.decomposition.projection import Projection, project
from foretell.models.decomposition.scaling import from_sum
from foretell.models.decomposition.terms import SEASON, Terms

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
    wander, drift = _split_carried(terms, projection, batch.panel.lengths)
    if terms.echo > 1:
        effects[next(season.name for season in terms.seasons if round(season.period) == terms.echo)] += drift
    return _in_units(state, projection.trend + wander, effects)


def _split_carried(terms: Terms, projection: Projection, lengths: Integers) -> tuple[Floats, Floats]:
    """What the carried errors add to the trend, and how far the season has drifted from its fixed shape."""
    steps, ends = np.arange(projection.trend.shape[1]), lengths[:, None]
    start = np.broadcast_to(np.maximum(steps + 1 - terms.echo, 0), projection.echo.shape)
    # The echo's mean over a whole season is level too. It stands still once the history ends.
    shift = _window_means(
        projection.echo, np.minimum(start, np.maximum(ends + 1 - terms.echo, 0)), np.minimum(steps, ends)
    )
    # The window narrows towards the end, so that the trend meets its forecast.
    reach = np.clip(np.minimum(steps, ends - steps), 0, np.maximum(ends // _SMOOTHING, terms.echo // 2))
    return _window_means(projection.level + shift, steps - reach, steps + reach), projection.echo - shift


def _window_means(values: Floats, first: Integers, last: Integers) -> Floats:
    sums = np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
    return (np.take_along_axis(sums, last + 1, axis=1) - np.take_along_axis(sums, first, axis=1)) / (last + 1 - first)


def _in_units(state: State, trend: Floats, effects: dict[str, Floats]) -> dict[str, Floats]:
    """Multiplicative effects share what they add to the trend in proportion to their logarithms, so in no order."""
    level = from_sum(state, trend)
    together = sum(effects.values(), np.zeros_like(trend))
    together[np.abs(together) < 1e-6] = 1e-6
    rate = np.where(state["multiplicative"][:, None], (from_sum(state, trend + together) - level) / together, 1.0)
    return {"trend": level} | {name: effect * rate for name, effect in effects.items()}
