"""Notes on what a model chose for itself, where the user asked for that model and left the setting open."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from foretell.models.base import Fitted
from foretell.words import listed

_MOST_NAMED = 5


def choice_notes(fitted: dict[str, Fitted]) -> Iterator[str]:
    for name, member in fitted.items():
        # By name, since importing a model that did not run would load its kernels.
        model, state = member.model, member.state
        if model.name == "decomposition" and vars(model)["mode"] == "auto":
            modes = np.where(state["multiplicative"], "multiplicative", "additive")
            yield from _told(f"{name} chose the mode", modes, state["length"] > 0)
        elif model.name == "autoregression" and not isinstance(vars(model)["window"], int):
            yield from _told(f"{name} chose the window", state["windows"], state["windows"] > 0)


def _told(opening: str, choices: NDArray[np.generic], made: NDArray[np.bool_]) -> Iterator[str]:
    values, counts = np.unique(choices[made], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_NAMED]
    told = [f"{values[each]}" + (f" for {counts[each]:,} series" if len(choices) > 1 else "") for each in order]
    if told:
        yield f"{opening} {listed(told)}."
