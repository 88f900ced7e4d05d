"""A saved `fit`, from format 1."""

from typing import Any


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    return saved
