"""A saved `fit` or exploration, from format 1. Keys that format 2 does not read are left where they are."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from foretell.saving.migrations.forecast import with_format_2_times
from foretell.saving.migrations.norms import norms_from_format_1
from foretell.saving.migrations.notes import notes_from_format_1


def _forest(saved: dict[str, Any]) -> dict[str, Any]:
    """A random forest marked its leaves with negative numbers; an isolation forest held `lengths` for outputs."""
    children = saved["children"]
    return {
        "roots": saved["roots"],
        "children": np.where(children < 0, np.arange(len(children))[:, None], children),
        "features": np.maximum(saved["features"], 0),
        "thresholds": saved["thresholds"],
        "outputs": saved["lengths"][:, None] if "lengths" in saved else saved["outputs"],
    }


def _fit(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named each part under its key `part`."""
    model, tables, explanation = saved["parts"]
    stack = model["stack"] | {"members": [member and _member(member) for member in model["stack"]["members"]]}
    stack["combiner"] = stack["combiner"] | {"second": None}
    added = {"costs": np.ones(len(model["classes"])), "background": pl.DataFrame()}
    return {
        "pipeline": model | added | {"stack": stack, "encoder": model["encoder"] | {"derived": []}},
        "by_id": None,
        "ranges": {},
        "tables": tables,
        "explanation": explanation,
        "notes": notes_from_format_1(saved["notes"]),
        "library": saved["library"],
        "date_order": saved.get("date_order"),
    }


def _member(saved: dict[str, Any]) -> dict[str, Any]:
    if saved["part"] == "own":
        return {"own": saved | {"library": "polars" if saved["by_name"] else None}}
    return {saved["part"]: {"trees": _forest(saved)} if saved["part"] == "forest" else saved}


def _exploration(model_from: Callable[[Any], dict[str, Any]], saved: dict[str, Any]) -> dict[str, Any]:
    """In format 1, a `method` beside a part said which kind of part it was."""
    source = {"date_order": None} | saved["source"]
    return saved | {"source": source, "model": model_from(saved["model"]), "notes": notes_from_format_1(saved["notes"])}


def _cluster(model: dict[str, Any]) -> dict[str, Any]:
    curve = [{"k": k, "silhouette": silhouette} for k, silhouette in model["silhouettes"]]
    return model | {"silhouettes": curve, "logged": {}}


def _anomalies(model: dict[str, Any]) -> dict[str, Any]:
    method = model["method"]
    if method == "series":
        norms = norms_from_format_1(model["norms"], model["calendar"])
        return {"series": with_format_2_times(model) | {"norms": norms, "holidays": []}}
    unbent = np.zeros_like(model["centres"])
    scales = {"centres": model["centres"], "spreads": model["spreads"], "knees": unbent, "bends": unbent}
    detector = {"forest": _forest(model["detector"])} if method == "isolation_forest" else model["detector"]
    return {"rows": model | {"scales": scales, "detector": {"remoteness" if method == "auto" else method: detector}}}


def _embed(model: dict[str, Any]) -> dict[str, Any]:
    return model | {"projection": {model["method"]: model["projection"]}}


def _topics(model: dict[str, Any]) -> dict[str, Any]:
    return model | {"fitted": {"mixture" if model["method"] == "auto" else model["method"]: model["fitted"]}}


_MODELS = {"cluster": _cluster, "anomalies": _anomalies, "embed": _embed, "topics": _topics}
FROM_FORMAT_1: dict[str, Callable[[Any], Any]] = {kind: partial(_exploration, each) for kind, each in _MODELS.items()}
FROM_FORMAT_1["fit"] = _fit
