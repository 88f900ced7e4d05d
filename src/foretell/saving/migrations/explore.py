"""Saved explorations, from format 1, where a `method` beside a part said which kind of part it was."""

from collections.abc import Callable
from functools import partial
from typing import Any

from foretell.saving.migrations.fit import encoder_from_format_1, forest_from_format_1
from foretell.saving.migrations.notes import notes_from_format_1


def _exploration(model_from: Callable[[Any], dict[str, Any]], saved: dict[str, Any]) -> dict[str, Any]:
    model = saved["model"]
    if "space" in model:
        model = model | {"space": model["space"] | {"encoder": encoder_from_format_1(model["space"]["encoder"])}}
    source = {"date_order": None} | saved["source"]
    return saved | {"source": source, "model": model_from(model), "notes": notes_from_format_1(saved["notes"])}


def _cluster(model: dict[str, Any]) -> dict[str, Any]:
    return model | {"silhouettes": [{"k": k, "silhouette": silhouette} for k, silhouette in model["silhouettes"]]}


def _anomalies(model: dict[str, Any]) -> dict[str, Any]:
    method = model["method"]
    if method == "series":
        return {"series": model | {"norms": model["norms"] | {"design": 1}}}
    detector = (
        {"forest": forest_from_format_1(model["detector"])} if method == "isolation_forest" else model["detector"]
    )
    return {"rows": model | {"detector": {"remoteness" if method == "auto" else method: detector}}}


def _embed(model: dict[str, Any]) -> dict[str, Any]:
    return model | {"projection": {model["method"]: model["projection"]}}


def _topics(model: dict[str, Any]) -> dict[str, Any]:
    return model | {"fitted": {"mixture" if model["method"] == "auto" else model["method"]: model["fitted"]}}


_MODELS = {"cluster": _cluster, "anomalies": _anomalies, "embed": _embed, "topics": _topics}
FROM_FORMAT_1: dict[str, Callable[[Any], Any]] = {kind: partial(_exploration, each) for kind, each in _MODELS.items()}
