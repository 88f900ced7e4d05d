"""Where a backtest cuts, and on which series."""

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, subject
from foretell.series.calendar import Calendar
from foretell.series.panel import Panel
from foretell.table.reading import Table

_MOST_SERIES = 3000
_LEAST_SERIES = 20
_ALIKE = 0.6  # of a window's times of year
_MOST_FORECAST_POINTS = 150_000  # per window, which bounds the stored backtest
_MOST_HISTORY_POINTS = 4_000_000
_WINDOW_POINTS = 600_000  # of history, in all windows together


def _by_hash(keys: pl.DataFrame, seed: int) -> Integers:
    """A shuffle that depends on each series' key alone, so any partitioning of the series gives the same sample."""
    if not keys.width:
        return np.zeros(1, dtype=np.int64)
    return np.argsort(keys.cast(pl.String).hash_rows(seed).to_numpy(), kind="stable")


def sample_series(keys: pl.DataFrame, seed: int) -> Integers:
    """The series that a backtest may use, ascending."""
    return np.sort(_by_hash(keys, seed)[:_MOST_SERIES])


def choose_series(panel: Panel, horizon: int, seed: int) -> Integers:
    """The sample, or less of it where the series or the horizon are long."""
    if len(panel) <= _LEAST_SERIES:
        return np.arange(len(panel))
    order = _by_hash(panel.keys, seed)[: min(_MOST_SERIES, max(_LEAST_SERIES, _MOST_FORECAST_POINTS // horizon))]
    fitting = np.searchsorted(np.cumsum(panel.lengths[order]), _MOST_HISTORY_POINTS)
    return np.sort(order[: max(_LEAST_SERIES, int(fitting))])


def usual_end(panel: Panel) -> int:
    """The end that most series reach, so that one which runs on later does not leave the others untested."""
    return int(np.quantile(panel.last, 0.5, method="higher"))


def read_cutoffs(panel: Panel, written: tuple[str, ...]) -> Integers:
    """The position of the step that holds each time, ascending."""
    calendar, times = panel.calendar, Table(pl.DataFrame({"cutoffs": written})).times("cutoffs")
    low, high = panel.first.min(), panel.last.max() - 1
    fit = not times.has_nulls() and (times.dtype.is_integer() == (calendar.unit == "step") or calendar.unit == "year")
    if not fit or not (low <= (cutoffs := np.unique(calendar.positions(times)))[0] <= cutoffs[-1] <= high):
        raise InputError(
            f"{subject('cutoffs')} holds {', '.join(written)}. Give times from {calendar.label(low)} to "
            f"{calendar.label(high)}, so that each has values before and after it."
        )
    return cutoffs


def choose_cutoffs(panel: Panel, horizon: int, windows: int | None) -> Integers:
    """Calendar positions, ascending, the same for every series. None if there is nothing to hold out."""
    # Stubs beside long series have little to test, so they have no say in where the others are cut.
    telling = panel.lengths >= min(horizon + 3, panel.lengths.max() // 2)
    first, last = panel.first[telling], panel.last[telling]
    end = usual_end(panel.take(np.flatnonzero(telling)))
    lengths = (end + 1 - first)[(last >= end) & (first <= end)]
    length = int(np.quantile(lengths, 0.75, method="lower"))
    # Keep half the history, and two seasons where that leaves anything to test: less would test a different problem.
    two_seasons = 2 * panel.calendar.season
    room = length - max(3, length // 2, two_seasons if length >= two_seasons + min(horizon, 4) else 0)
    if windows is not None and windows > max(room, 0):
        raise InputError(
            f"{subject('windows')} is {windows}, but the history has room for {max(room, 0)}. Ask for fewer."
        )
    if room < 1:
        return np.zeros(0, dtype=np.int64)
    # Few series or a short horizon give little evidence per window, so they get more windows.
    wanted = int(np.clip(np.ceil(max(200 / len(panel), 600 / (len(panel) * horizon))), 2, 6))
    # Each window reads the whole history again, so long ones get fewer.
    wanted = min(wanted, max(3, _WINDOW_POINTS // int(panel.lengths.sum())))
    count = windows or min(wanted, room)
    nearest = min(horizon, max(room - count + 1, 1), max(room * 2 // 3, 1))
    stride = min(horizon, max((room - nearest) // max(count - 1, 1), 1))
    cutoffs = end - nearest - stride * np.arange(count, dtype=np.int64)[::-1]
    if windows is not None or not (year := panel.calendar.yearly_season):
        return cutoffs
    # The same time of earlier years takes the place of the oldest cutoffs, up to half of them.
    week = panel.calendar.season if panel.calendar.season < year - 1 else 1
    earlier = end - np.round(np.arange(1, count // 2 + 1) * year / week).astype(np.int64) * week
    earlier = earlier[length - (end - earlier) >= max(0.95 * year, length / 3)]
    earlier = earlier[: max(len(earlier) - int((resemblance(panel.calendar, cutoffs, end, horizon) > _ALIKE).sum()), 0)]
    return np.unique([*earlier, *cutoffs[len(earlier) :]])


def resemblance(calendar: Calendar, cutoffs: Integers, end: float, horizon: int) -> Floats:
    """[cutoffs]; the share of the horizon after `end` whose time of year each window held, if that matters."""
    if not (year := calendar.yearly_season) or horizon >= year:
        return np.ones(len(cutoffs))
    apart = (end - cutoffs) % year
    return (np.maximum(horizon - apart, 0) + np.maximum(horizon - (year - apart), 0)) / horizon


def emphasis(calendar: Calendar, cutoffs: Integers, end: float, horizon: int) -> Integers:
    """[cutoffs]; how many times each window counts: twice for the time of year that is to be forecast."""
    return 1 + (resemblance(calendar, cutoffs, end, horizon) > _ALIKE)
