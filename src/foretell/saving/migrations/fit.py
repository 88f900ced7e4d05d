"""A saved `fit`, from format 1."""

from typing import Any

import numpy as np


def encoder_from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    return {"features": saved["features"]}


def forest_from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """A random forest marked its leaves with negative numbers; an isolation forest held `lengths` for outputs."""
    children = saved["children"]
    return {
        "roots": saved["roots"],
        "children": np.where(children < 0, np.arange(len(children))[:, None], children),
        "features": np.maximum(saved["features"], 0),
        "thresholds": saved["thresholds"],
        "outputs": saved["lengths"][:, None] if "lengths" in saved else saved["outputs"],
    }


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    return saved
