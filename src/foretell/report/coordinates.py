"""Arrays as the few, short JSON values that a chart needs."""

import html
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.words import printable


def as_array(values: Any) -> np.ndarray:
    """Zoned times are drawn on their own wall clock, since Plotly has no time zones."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], date):
        values = pl.Series(values)
    if isinstance(values, pl.Series):
        return (values.dt.replace_time_zone(None) if values.dtype == pl.Datetime else values).to_numpy()
    return np.asarray(values)


def outline(values: Floats, most: int) -> Integers:
    """At most about `most` indices that keep a line's look: its ends, and each stretch's lowest and highest point."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-2 * len(values) // most)
    stretches = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    starts, gaps = np.arange(0, len(values), width), np.isnan(stretches)
    lowest = np.where(gaps, np.inf, stretches).argmin(axis=1)
    highest = np.where(gaps, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], starts + lowest, starts + highest]))


def plain(values: np.ndarray) -> list[Any]:
    if values.dtype.kind == "M":
        return _plain_times(values)
    if values.dtype.kind == "f":
        return _plain_numbers(values.astype(float))
    if values.dtype.kind in "iub":
        return values.tolist()
    return [None if text is None else html.escape(printable(text, 60), quote=False) for text in values]


def _plain_times(times: np.ndarray) -> list[str | None]:
    times = times.astype("datetime64[us]")
    known = times[~np.isnat(times)]
    unit: Any = next((unit for unit in "Dms" if (known.astype(f"datetime64[{unit}]") == known).all()), "us")
    return [None if text == "NaT" else text for text in np.datetime_as_string(times, unit).tolist()]


def _plain_numbers(values: Floats) -> list[Any]:
    """Five significant digits, and more where the values differ only in their later ones."""
    known = values[np.isfinite(values)]
    spread = np.ptp(known) if len(known) else 0.0
    digits = min(17, 5 + max(0, int(np.log10(np.abs(known).max() / spread)))) if 0 < spread < np.inf else 10
    rounded = [float(f"{value:.{digits}g}") if value - value == 0 else None for value in values.ravel().tolist()]
    return np.array(rounded, dtype=object).reshape(values.shape).tolist()
