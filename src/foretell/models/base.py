"""What every forecasting model is: frozen settings, a `fit` that gives plain arrays, and a `predict` that uses them."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foretell.arrays import Flags, Floats, Integers
from foretell.errors import require_keywords
from foretell.notes import Note
from foretell.notes.models import setting_chosen
from foretell.series.panel import Panel

# The levels at which a model that knows its own quantiles gives them.
LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
MIDDLE = len(LEVELS) // 2
# The mean of a distribution from those quantiles, joined by straight lines against the normal score.
_MEAN_WEIGHTS = np.array([0.0698, 0.0979, 0.2026, 0.2594, 0.2026, 0.0979, 0.0698])

# Steps that a preset, or a pooled model, reads of a series: over two years of hours.
LONGEST_HISTORY = 20_000

# What a model learned, as arrays and text, so that it can be saved. Only a user's own estimator is anything else.
State: TypeAlias = dict[str, Any]
# Whether time is up, or Ctrl-C was pressed. A model that works for seconds at a stretch asks often.
Stop: TypeAlias = Callable[[], bool]


@dataclass(frozen=True)
class Task:
    """What a model is asked for.

    Args:
        horizon: How many steps to forecast.
        seed: For every random choice.
        threads: How many cores the model may use.
        rehearsal: Whether this is a backtest window, where a costly model may lean on its previous state.
        must_stop: Says whether time is up, or Ctrl-C was pressed.
    """

    horizon: int
    seed: int = 0
    threads: int = 1
    rehearsal: bool = False
    must_stop: Stop = lambda: False


@dataclass(frozen=True, eq=False)
class Prediction:
    """The steps after each series' end. A series that the model cannot forecast has NaN in its row of `mean`.

    Args:
        mean: [series, horizon].
        spread: [series, horizon]; the error's standard deviation, where the model has a theory.
        quantiles: [series, horizon, 7], in order: at 2.5%, 10%, 25%, 50%, 75%, 90% and 97.5%.
    """

    mean: Floats
    spread: Floats | None = None
    quantiles: Floats | None = None

    @classmethod
    def from_quantiles(cls, quantiles: Floats) -> "Prediction":
        """With the mean that `quantiles` [series, horizon, 7] imply."""
        middle = quantiles[..., MIDDLE]
        return cls(middle + (quantiles - middle[..., None]) @ _MEAN_WEIGHTS, quantiles=quantiles)


@dataclass(frozen=True)
class Model(ABC):
    """Subclasses are frozen dataclasses whose fields are the settings."""

    name: ClassVar[str]
    # The version of what the state means. Raise it when `predict` would read an earlier state differently: a saved
    # forecast then learns again.
    design: ClassVar[int] = 1
    # A pooled model's state serves any series. Otherwise every entry of the state is an array with a row per series,
    # whose other dimensions depend only on the settings, calendar, horizon and driver columns; and no series'
    # forecast depends on which others share its panel. Large panels are fitted in chunks on these promises.
    pooled: ClassVar[bool] = False
    handles_gaps: ClassVar[bool] = False  # if not, gaps are filled first, from the window's own values
    uses_drivers: ClassVar[bool] = False
    trains_in_rounds: ClassVar[bool] = False  # and so heeds `Task.must_stop`
    knows_spread: ClassVar[bool] = True  # if not, its intervals are the baseline's, calibrated on its own errors

    def __new__(cls, /, *arguments: Any, **settings: Any) -> Self:
        """Names a mistyped setting, before the dataclass's own `__init__` would refuse it."""
        if settings:
            _, *taken = inspect.signature(cls.__init__).parameters.values()
            if all(each.kind is not each.VAR_KEYWORD for each in taken):
                require_keywords(cls.__name__, settings, [each.name for each in taken])
        return super().__new__(cls)

    def check_installed(self) -> None:  # noqa: B027
        """Raise InputError if the model needs an extra that is missing. It is asked before any data is read."""

    def downloads(self) -> list[str]:
        """What the settings name to download or load, beyond the default. A saved file needs `trusted` for these."""
        return []

    def choices(self, state: State) -> list[Note]:
        """What the model chose for itself in `state`, where the user left a setting open."""
        return []

    def sweep(self) -> dict[str, "Model"]:
        """Each of the settings that the user gave to choose from, to be scored on the leaderboard by itself."""
        return {}

    @abstractmethod
    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        """Learn from series of any length from 1 up.

        Args:
            panel: The series.
            task: The horizon, seed and threads.
            previous: The state from an earlier cutoff, to start the search from.
        """

    @abstractmethod
    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        """Forecast without searching.

        Args:
            state: What `fit` gave.
            panel: The series, which may have gained rows, or other future drivers, since `fit`.
            task: The horizon, seed and threads.
        """


def fill_gaps(panel: Panel) -> Panel:
    """The panel with every gap estimated from its own series' visible values."""
    if not np.isnan(panel.values).any():
        return panel
    from foretell.kernels.gaps import fill

    panel = panel.compact()
    filled = panel.values.copy()
    # A week of readings, where there are a few, tells a Monday from a Sunday; a day would blur the two.
    longest = max((int(season) for season in panel.calendar.seasons if season.is_integer()), default=1)
    weekly = (panel.lengths > 4 * longest) & (longest > panel.calendar.season)
    for chosen, season in ((weekly, longest), (~weekly, panel.calendar.season)):
        fill(panel.values, panel.starts[chosen], panel.ends[chosen], season, filled)
    return replace(panel, values=filled)


def spare_offset(low: Floats, high: Floats) -> Floats:
    """What to subtract from readings such as 1,000,000 ± 1, which floors that are set against the mean would swamp."""
    margin = 100 * (high - low)
    return np.maximum(low - margin, 0.0) + np.minimum(high + margin, 0.0)


def choice_notes(model: Model, setting: str, choices: NDArray[np.generic], made: Flags) -> list[Note]:
    """From each series' choice, and whether one was made for it."""
    values, counts = np.unique(choices[made], return_counts=True)
    counted = dict(zip(map(str, values), counts.tolist(), strict=True))
    return [setting_chosen(model.name, setting, counted, len(choices))] if counted else []


def state_rows(state: State, chunk: slice | Integers) -> State:
    """A per-series model's state for some of its series."""
    return {name: rows[chunk] for name, rows in state.items()}


def join_states(states: list[State]) -> State:
    """A per-series model's state for consecutive chunks, as one."""
    if len(states) == 1:
        return states[0]
    return {name: np.concatenate([state[name] for state in states]) for name in states[0]}
