"""Check the settings of `forecast` before any work is done."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from foretell.errors import InputError
from foretell.models import Model, model_class


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def read_bounds(bounds: Any) -> tuple[float | None, float | None] | None:
    if bounds is None:
        return None
    pair = _listed(bounds)
    if len(pair) != 2 or not all(side is None or _is_number(side) for side in pair):
        raise InputError(f"bounds is {bounds!r}. Give a low and a high number; either may be None for no limit.")
    low = -math.inf if pair[0] is None else float(pair[0])
    high = math.inf if pair[1] is None else float(pair[1])
    if low >= high:
        raise InputError(f"bounds is {bounds!r}. Give the low bound first, and a high bound above it.")
    return (low if math.isfinite(low) else None, high if math.isfinite(high) else None)


def read_models(models: Any) -> tuple[Model, ...] | None:
    if models is None:
        return None
    chosen: list[Model] = []
    for model in map(_as_model, _listed(models)):
        if model not in chosen:
            chosen.append(model)
    if not chosen:
        raise InputError("models is empty. Name at least one, such as 'ets', or leave it out.")
    return tuple(chosen)


def _as_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        return model_class(model)()
    if isinstance(model, type) and issubclass(model, Model):
        return model()
    raise InputError(
        f"models holds {model!r}. Give names such as 'ets', or objects from foretell.models. "
        "A scikit-learn regressor goes inside one: AutoRegression(regressor=...)."
    )


def read_switch(option: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{option} is {value!r}. Give True or False.")
    return bool(value)


def column_list(columns: Any) -> list[str]:
    return [] if columns is None else [str(column) for column in _listed(columns)]
