"""Which models run on a panel, and how much each is believed before the backtest speaks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from foretell.data.panel import Panel
from foretell.forecasting.ensemble import Prior
from foretell.forecasting.outcome import Settings
from foretell.models import model_class
from foretell.models.base import Model
from foretell.models.traits import Traits

PRESETS = ("fast", "default", "best")


@dataclass(frozen=True)
class Member:
    model: Model
    dense: float = 1.0  # prior weights, for each kind of series
    sparse: float = 1.0


def choose_members(panel: Panel, traits: Traits, settings: Settings) -> dict[str, Member]:
    """By leaderboard name, the quickest first."""
    if settings.models is not None:
        return _named(settings.models)
    return {name: Member(model_class(name)()) for name in ("neural_prior", "theta", "ets", "mstl", "decomposition")}


def prior_of(members: list[Member]) -> Prior:
    weights = np.array([[member.dense for member in members], [member.sparse for member in members]])
    return Prior(np.maximum(weights, 1e-6), np.array([member.model.knows_spread for member in members]))


def _named(models: tuple[Model, ...]) -> dict[str, Member]:
    """A second model of one kind is told apart by a number."""
    seen: Counter[str] = Counter()
    members = {}
    for model in models:
        seen[model.name] += 1
        members[model.name if seen[model.name] == 1 else f"{model.name}_{seen[model.name]}"] = Member(model)
    return members
