"""What the user asked of `forecast`, checked before any work is done."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, TypeAlias

from foretell.errors import InputError, option, require_choice, require_whole_number, subject
from foretell.kernels.threads import usable_threads
from foretell.models import Model, model_class
from foretell.quantiles import read_levels
from foretell.series.dataset import Dataset
from foretell.series.reading import read_series
from foretell.table.reading import ReadOptions, Table, read_table

PRESETS = ("fast", "default", "best")
Bounds: TypeAlias = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class ForecastOptions:
    """A call of `forecast`, less its data: small enough to send to every worker of a cluster."""

    levels: tuple[float, ...] = (0.1, 0.5, 0.9)  # ascending
    bounds: Bounds | None = None  # None: never below 0 where the history never is
    models: tuple[Model, ...] | None = None  # None: the preset chooses
    preset: str = "default"
    hierarchy: bool = False
    trust_end: bool = False  # as the dataset was read
    windows: int | None = None  # how many backtest cutoffs; None: as many as the data needs
    cutoffs: tuple[str, ...] | None = None  # the user's own, as written
    window_length: int | None = None  # steps that each fit may see (a sliding window); None: all (expanding)
    time_limit: float | None = None
    seed: int = 0
    # The rest belong to a run, and are not saved.
    threads: int = field(default_factory=lambda: usable_threads(None))
    progress: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)
    series: dict[str, Any] = field(default_factory=dict)  # as `read_series` takes them

    def __post_init__(self) -> None:
        require_choice("preset", self.preset, PRESETS)
        if self.time_limit is not None and not (_is_number(self.time_limit) and self.time_limit > 0):
            raise InputError(f"{subject('time_limit')} is {self.time_limit!r}. Give a number of seconds above 0.")
        checked: dict[str, Any] = {
            "levels": read_levels(self.levels),
            "bounds": _read_bounds(self.bounds),
            "models": _read_models(self.models),
            "seed": require_whole_number("seed", self.seed, least=0),
            **{name: _read_switch(name, getattr(self, name)) for name in ("hierarchy", "progress")},
        }
        if self.cutoffs is not None:
            checked["cutoffs"] = tuple(str(each) for each in _listed(self.cutoffs))
            if self.windows is not None or not checked["cutoffs"]:
                raise InputError(f"Give either one or more dates in {option('cutoffs')}, or {option('windows')}.")
        for name, least in (("windows", 1), ("window_length", 2)):
            if getattr(self, name) is not None:
                checked[name] = require_whole_number(name, getattr(self, name), least)
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def check_installed(self) -> None:
        for model in self.models or ([model_class("chronos")()] if self.preset == "best" else []):
            model.check_installed()

    @property
    def by(self) -> list[str]:
        return column_list(self.series.get("by"))

    def read(self, data: Any) -> Table:
        return read_table(data, self.reading, self.by)

    def read_beside(self, data: Any, date_order: str | None = None) -> Table | None:
        """A further table, such as `future`, which is not on the main one's sheet."""
        if isinstance(data, Table | None):
            return data
        return read_table(data, replace(self.reading, sheet=None, table=None, date_order=date_order), self.by)

    def read_dataset(self, table: Table, future: Table | None) -> Dataset:
        return read_series(table, future=future, **self.series)


def column_list(columns: Any) -> list[str]:
    return [] if columns is None else [str(column) for column in _listed(columns)]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _read_bounds(bounds: Any) -> Bounds | None:
    if bounds is None:
        return None
    pair, given = _listed(bounds), f"{subject('bounds')} is {bounds!r}."
    if len(pair) != 2 or not all(side is None or _is_number(side) for side in pair):
        raise InputError(f"{given} Give a low and a high number; either may be None for no limit.")
    low = -math.inf if pair[0] is None else float(pair[0])
    high = math.inf if pair[1] is None else float(pair[1])
    if low >= high:
        raise InputError(f"{given} Give the low bound first, and a high bound above it.")
    return (low if math.isfinite(low) else None, high if math.isfinite(high) else None)


def _read_models(models: Any) -> tuple[Model, ...] | None:
    if models is None:
        return None
    chosen: list[Model] = []
    for model in map(_as_model, _listed(models)):
        if model not in chosen:
            chosen.append(model)
    if not chosen:
        raise InputError(f"{subject('models')} is empty. Name at least one, such as 'ets', or leave it out.")
    return tuple(chosen)


def _as_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        return model_class(model)()
    if isinstance(model, type) and issubclass(model, Model):
        return model()
    raise InputError(
        f"{subject('models')} holds {model!r}. Give names such as 'ets', or objects from foretell.models. "
        "A scikit-learn regressor goes inside one: AutoRegression(regressor=...)."
    )


def _read_switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{subject(name)} is {value!r}. Give True or False.")
    return bool(value)
