"""Saved explorations, from format 1."""

from collections.abc import Callable
from typing import Any

FROM_FORMAT_1: dict[str, Callable[[Any], Any]] = dict.fromkeys(("cluster", "anomalies", "embed", "topics"), dict)
