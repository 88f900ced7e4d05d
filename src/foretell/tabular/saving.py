"""Fitted parts as nested dicts for the store, and back. A file names a part; only this table says what that builds."""

from dataclasses import fields
from typing import Any

from foretell.table.encoding import Encoder
from foretell.tabular import (
    boosting,
    estimators,
    evidence,
    explaining,
    gaussian,
    intervals,
    linear,
    model,
    network,
    smooth,
    stacking,
)

# These names and their classes' fields are part of the saved format.
_PARTS: dict[str, type] = {
    "boosted": boosting.Boosted,
    "combiner": stacking.Combiner,
    "constant": estimators.Constant,
    "evidence": evidence.Evidence,
    "explanation": explaining.Explanation,
    "forest": estimators.Forest,
    "gaussian_process": gaussian.GaussianProcess,
    "intervals": intervals.Intervals,
    "linear": linear.Linear,
    "model": model.Model,
    "neighbours": estimators.Neighbours,
    "network": network.NeuralModel,
    "own": estimators.Own,
    "smooth_inputs": smooth.SmoothInputs,
    "stack": stacking.Stack,
    "tree_inputs": boosting.TreeInputs,
    "trees": boosting.BoostedTrees,
}
_NAMES = {part: name for name, part in _PARTS.items()}


def to_saved(value: Any) -> Any:
    if isinstance(value, list):
        return [to_saved(item) for item in value]
    if isinstance(value, Encoder):
        return {"part": "encoder"} | value.to_saved()
    if type(value) in _NAMES:
        return {"part": _NAMES[type(value)]} | {
            each.name: to_saved(getattr(value, each.name)) for each in fields(value)
        }
    return value


def from_saved(saved: Any) -> Any:
    if isinstance(saved, list):
        return [from_saved(item) for item in saved]
    if not isinstance(saved, dict) or "part" not in saved:
        return saved
    if saved["part"] == "encoder":
        return Encoder.from_saved(saved)
    return _PARTS[saved["part"]](**{name: from_saved(value) for name, value in saved.items() if name != "part"})
