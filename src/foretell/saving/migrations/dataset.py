"""The dataset in a saved forecast, from format 1."""

from typing import Any

from foretell.saving.migrations.notes import notes_from_format_1


def dataset_from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    dataset = dict(saved)
    schema = {"date_order": None} | dataset.pop("rules")
    schema["timeline"] = {key: schema.pop(key) for key in ("calendar", "source", "regrouped", "loose", "anchors")}
    return dataset | {"schema": schema, "notes": notes_from_format_1(saved["notes"])}
