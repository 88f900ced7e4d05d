"""Quantile levels as users give them, and as columns name them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from foretell.errors import InputError, subject

MOST_QUANTILES = 199


def read_levels(quantiles: Any) -> tuple[float, ...]:
    """Distinct and ascending."""
    name = subject("quantiles")
    several = isinstance(quantiles, Iterable) and not isinstance(quantiles, str)
    levels = [] if quantiles is None else list(quantiles) if several else [quantiles]
    for level in levels:
        # Levels are rounded so that 0.1 + 0.2 and 0.3 are one column.
        if not isinstance(level, Real) or not 0 < round(float(level), 8) < 1:
            raise InputError(f"{name} holds {level!r}. Give numbers between 0 and 1, such as 0.1 for 10%.")
    if len(levels) > MOST_QUANTILES:
        raise InputError(f"{name} holds {len(levels):,} levels. Give at most {MOST_QUANTILES}.")
    return tuple(sorted({round(float(level), 8) for level in levels}))


def quantile_name(level: float) -> str:
    return f"p{100 * level:.6f}".rstrip("0").rstrip(".")
