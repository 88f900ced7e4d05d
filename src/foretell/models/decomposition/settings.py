"""What a user may set in a decomposition, checked once. `Decomposition` documents each setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from foretell.errors import InputError, require_choice, require_whole_number

_MOST_TERMS = 200  # of a season's order, and of change points; the work grows with their cube
RESERVED_NAMES = ("trend", "yearly", "weekly", "daily", "day_of_month", "holidays", "unexplained")


@dataclass(frozen=True)
class DecompositionSettings:
    mode: str = "auto"
    yearly: int | None = None
    weekly: int | None = None
    daily: int | None = None
    # Kept as (name, period, order), which can be hashed.
    seasons: Mapping[str, Sequence[float]] | Sequence[Sequence[Any]] = ()
    day_of_month: bool | None = None
    trend: str = "auto"
    damping: float = 0.95
    cap: float | None = None
    floor: float = 0.0
    change_points: int = 20
    change_point_range: float = 0.9

    def __post_init__(self) -> None:
        require_choice("Decomposition's mode", self.mode, ("auto", "additive", "multiplicative"))
        require_choice("Decomposition's trend", self.trend, ("auto", "linear", "flat", "damped", "saturating"))
        for option in ("yearly", "weekly", "daily"):
            if getattr(self, option) is not None:
                _require_count(f"Decomposition's {option}", getattr(self, option), least=0)
        _require_count("Decomposition's change_points", self.change_points, least=0)
        _require_number("Decomposition's change_point_range", self.change_point_range, above=0, most=1)
        _require_number("Decomposition's damping", self.damping, above=0, most=1)
        if (self.trend == "saturating") != (self.cap is not None):
            raise InputError(f'trend is {self.trend!r} and cap is {self.cap!r}. Give trend="saturating" with a cap.')
        if self.cap is not None:
            _require_number("Decomposition's cap", self.cap, above=_require_number("Decomposition's floor", self.floor))
        object.__setattr__(self, "seasons", _checked_seasons(self.seasons))

    @property
    def custom_seasons(self) -> tuple[tuple[str, float, int], ...]:
        return _checked_seasons(self.seasons)


def _require_count(option: str, value: object, least: int) -> int:
    count = require_whole_number(option, value, least)
    if count > _MOST_TERMS:
        raise InputError(f"{option} is {count}. Give {_MOST_TERMS} or less.")
    return count


def _require_number(option: str, value: object, above: float = -np.inf, most: float = np.inf) -> float:
    if isinstance(value, Real) and np.isfinite(float(value)) and above < float(value) <= most:
        return float(value)
    limits = [f"{words} {limit:g}" for words, limit in ((" above", above), (" at most", most)) if np.isfinite(limit)]
    raise InputError(f"{option} is {value!r}. Give a number{' and'.join(limits)}.")


def _checked_seasons(seasons: Any) -> tuple[tuple[str, float, int], ...]:
    try:
        rows = [(name, *rest) for name, rest in seasons.items()] if isinstance(seasons, Mapping) else seasons
        unpacked = [(str(name), period, order) for name, period, order in rows]
    except (TypeError, ValueError) as error:
        raise InputError(f'seasons is {seasons!r}. Give {{"name": (period in steps, Fourier order)}}.') from error
    for name, period, order in unpacked:
        if name in RESERVED_NAMES:
            raise InputError(f"seasons names {name!r}, which is a part of every decomposition. Give another name.")
        _require_number(f"The period of {name!r}", period, above=np.nextafter(2, 0))
        _require_count(f"The order of {name!r}", order, least=1)
    return tuple((name, float(period), int(order)) for name, period, order in unpacked)
