"""Which models run on a panel, and how much each is believed before the backtest speaks."""

from collections import Counter
from dataclasses import dataclass

from foretell.data.panel import Panel
from foretell.forecasting.outcome import Settings
from foretell.models import model_class
from foretell.models.base import Model

PRESETS = ("fast", "default", "best")


@dataclass(frozen=True)
class Member:
    model: Model
    dense: float = 1.0  # prior weights, for each kind of series
    sparse: float = 1.0


def choose_members(panel: Panel, settings: Settings) -> dict[str, Member]:
    """By leaderboard name, the most valuable for its time first."""
    if settings.models is not None:
        return _named(settings.models)
    return {name: Member(model_class(name)()) for name in ("ets", "theta")}


def _named(models: tuple[Model, ...]) -> dict[str, Member]:
    """A second model of one kind is told apart by a number."""
    seen: Counter[str] = Counter()
    members = {}
    for model in models:
        seen[model.name] += 1
        members[model.name if seen[model.name] == 1 else f"{model.name}_{seen[model.name]}"] = Member(model)
    return members
