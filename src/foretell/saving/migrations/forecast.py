"""A saved `forecast`, from format 1."""

from typing import Any

from foretell.saving.migrations.dataset import dataset_from_format_1


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    return saved | {"data": dataset_from_format_1(saved["data"])}
