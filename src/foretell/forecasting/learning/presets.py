"""Which models run on a panel, and how much each is believed before the backtest speaks."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from foretell.arrays import Floats
from foretell.forecasting.ensemble import KINDS
from foretell.forecasting.window import TrainingWindow
from foretell.models import model_class
from foretell.models.base import Model

# The quickest first.
MEMBERS = ("neural_prior", "theta", "ets", "mstl", "intermittent", "neural", "decomposition", "boosted")
CIRCUMSTANCES = (
    "always", "no_season", "one_short_season", "one_long_season", "two_seasons", "within_day",
    "series", "length", "reach", "drivers",
)  # fmt: skip
# How many values it takes for tuning to improve the shipped network, and for trees to learn anything.
_POINTS_FOR_TUNING, _POINTS_FOR_TREES = 500, 1000
_POINTS_FOR_DESCRIPTIONS = 5000
_MOST_READINGS = 30_000  # beyond so many within the day, a decomposition takes longer than all the rest
_LEAST_PRIOR = 0.04  # a model with a smaller share cannot repay its time


@dataclass(frozen=True)
class ForecastCandidate:
    model: Model
    dense: float = 1.0  # prior weights, for each kind of series
    sparse: float = 1.0


def choose_candidates(windows: list[TrainingWindow]) -> dict[str, ForecastCandidate]:
    """By leaderboard name, the quickest first. The last of the `windows` is the present."""
    window = windows[-1]
    if window.options.models is not None:
        return _named(window.options.models)
    priors = np.exp(_coefficients() @ circumstances(window)) * eligibility(window)
    priors /= priors.sum(axis=1, keepdims=True)
    priors[:, 1:] *= priors[:, 1:] >= _LEAST_PRIOR
    # Every window gets the members for its own kinds of series, or what a series later became would shape its past.
    kinds = np.unique(np.concatenate([each.kinds for each in windows]))
    candidates = {
        name: ForecastCandidate(model_class(name)(), *own)
        for name, own in zip(MEMBERS, priors.T, strict=True)
        if own[kinds].any()
    }
    if window.options.preset == "best":
        candidates["chronos"] = ForecastCandidate(model_class("chronos")(), 0.7, 0.7)
    return candidates


@cache
def _coefficients() -> Floats:
    """[KINDS, MEMBERS, CIRCUMSTANCES], of the logarithms of the prior weights. They are learned by tools/priors.py."""
    priors = json.loads(resources.files(__package__).joinpath("priors.json").read_bytes())
    return np.array(
        [
            [[own[name][each] for each in CIRCUMSTANCES] for name in MEMBERS]
            for own in (priors["dense"], priors["sparse"])
        ]
    )


def circumstances(window: TrainingWindow) -> Floats:
    """[CIRCUMSTANCES], each between -2 and 2. No value has a say, since earlier cutoffs share these priors."""
    panel, length = window.panel, max(float(np.median(window.traits.known)), 1.0)
    calendar, seasons = panel.calendar, len(panel.calendar.seasons)
    long = seasons == 1 and calendar.season > 24
    kinds = np.array([seasons == 0, seasons == 1 and not long, long, seasons > 1, calendar.within_day])
    sizes = np.log([len(panel) / 10, length / (20 * calendar.season), 20 * window.task.horizon / length]) / 2
    return np.array([1.0, *kinds, *np.clip(sizes, -2, 2), panel.drivers is not None])


def eligibility(window: TrainingWindow) -> Floats:
    """[KINDS, MEMBERS]; a factor on each prior weight: 0 where a model cannot hold the data, or repay its time."""
    panel, traits, horizon = window.panel, window.traits, window.task.horizon
    calendar, seasons, drivers = panel.calendar, panel.calendar.seasons, panel.drivers is not None
    points, length, thorough = traits.known.sum(), np.median(traits.known), window.options.preset != "fast"
    # ETS and Theta hold one season, and not a long one.
    misses_a_season = len(seasons) > 1 and horizon > seasons[1] / 4 and length > 1.5 * seasons[1]
    smoothing = not (misses_a_season or (calendar.within_day and length > 3 * calendar.season > 3))
    # Trees repay their time only with more to go on than the series' own past.
    described = (panel.keys.width > 1 or panel.attributes is not None) and points >= _POINTS_FOR_DESCRIPTIONS
    affordable = not calendar.within_day or points <= _MOST_READINGS
    dense = np.array([1.0, 0.0])
    eligible = {
        "theta": smoothing * dense,
        "ets": smoothing * dense,
        # It aims at the median, which says little of slow demand. Readings that are often 0 do have a season for it.
        "mstl": np.maximum(dense, calendar.within_day),
        "intermittent": 1 - dense,
        "neural": thorough and points >= _POINTS_FOR_TUNING,
        "decomposition": (drivers or affordable) if thorough else (drivers and affordable),
        "boosted": thorough and (described or (drivers and points >= _POINTS_FOR_TREES)),
    }
    # A model that ignores the drivers would water down their effect, and a backtest in which a price happens to stand
    # still cannot show that. Events touch few steps, so they leave such models more of a say.
    blind = 1.0
    if panel.drivers is not None:
        blind = 0.3 if all(column.kind == "event" for column in panel.drivers.columns) else 0.12
    heed = [1.0 if model_class(name).uses_drivers else blind for name in MEMBERS]
    return np.column_stack([eligible.get(name, 1.0) * np.ones(KINDS) for name in MEMBERS]) * heed


def _named(models: tuple[Model, ...]) -> dict[str, ForecastCandidate]:
    """A second model of one kind is told apart by a number."""
    seen: Counter[str] = Counter()
    members = {}
    for model in models:
        seen[model.name] += 1
        members[model.name if seen[model.name] == 1 else f"{model.name}_{seen[model.name]}"] = ForecastCandidate(model)
    return members
