"""From the contents of an earlier format to those of today's. Migrations see plain values, and no class."""

from typing import Any

from foretell.saving.migrations import forecast, predictors

_FROM_FORMAT_1 = {"forecast": forecast.from_format_1} | predictors.FROM_FORMAT_1


def migrate(version: int, kind: str, contents: dict[str, Any]) -> dict[str, Any]:
    return _FROM_FORMAT_1[kind](contents) if version == 1 else contents
