"""A saved `fit`, from format 1."""

from typing import Any

import numpy as np

from foretell.saving.migrations.notes import notes_from_format_1

# The report picks out these notes by their codes. Format 1 knew them by their words.
_SUSPICIONS = {
    "may be a leak": {"code": "possible_leak", "level": "warning"},
    "is an id that repeats": {"code": "repeated_id", "level": "warning"},
    "looks like an id": {"code": "id_column_unused"},
}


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
    """Format 1 named each part under its key `part`, which format 2 does not read."""
    model, tables, explanation = saved["parts"]
    stack = model["stack"] | {"members": [member and _member(member) for member in model["stack"]["members"]]}
    return {
        "pipeline": model | {"encoder": encoder_from_format_1(model["encoder"]), "stack": stack},
        "tables": tables,
        "explanation": explanation,
        "notes": [_with_code(note) for note in notes_from_format_1(saved["notes"])],
        "library": saved["library"],
        "date_order": saved.get("date_order"),
    }


def _member(saved: dict[str, Any]) -> dict[str, Any]:
    return {saved["part"]: {"trees": forest_from_format_1(saved)} if saved["part"] == "forest" else saved}


def _with_code(note: dict[str, Any]) -> dict[str, Any]:
    return note | next((coded for words, coded in _SUSPICIONS.items() if words in note["text"]), {})
