"""Effects that no member would learn in time: a season that has a closed part, holidays as one, and a driver's knee."""

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.metrics import mean_of_known

_LEAST_STEPS_FOR_KNEE, _MOST_STEPS_FOR_KNEE, _MOST_DRIVERS = 200, 20_000, 12
_CLEAR_KNEE = 8.0  # standard errors; high, since knees are searched for and neighbouring errors move together
_FEWEST_EVENTS = 3


def open_season(values: Floats, steps: int, year: float, week: int) -> Floats:
    """[steps]; the shape of the open part of the year, from `values` that are NaN while it is closed.

    Each step gets what the other years say of it, so that the errors of the history stay honest.
    """
    weekdays = np.pad(values, (0, -len(values) % week), constant_values=np.nan).reshape(-1, week)
    values = (weekdays - mean_of_known(weekdays, axis=0)).ravel()[: len(values)]
    detail = _running_mean(values, week // 2) - _running_mean(values, int(year / 2))
    others = np.arange(steps)[:, None] + np.round(np.array([-4, -3, -2, -1, 1, 2]) * year).astype(np.int64)
    shape = mean_of_known(np.append(detail, np.nan)[np.where((others >= 0) & (others < len(values)), others, -1)], 1)
    shape[: len(values)] = np.where(np.isnan(shape[: len(values)]), detail, shape[: len(values)])
    return np.nan_to_num(shape)


def _running_mean(values: Floats, reach: int) -> Floats:
    known, steps = np.isfinite(values), np.arange(len(values))
    sums = np.pad(np.cumsum([np.where(known, values, 0.0), known], axis=1), ((0, 0), (1, 0)))
    total, count = sums[:, np.minimum(steps + reach + 1, len(values))] - sums[:, np.maximum(steps - reach, 0)]
    return total / np.where(count > 0, count, np.nan)


def shared_event_effect(values: Floats, events: Flags, week: int) -> float:
    """What the typical event adds to a day, beside the same weekday on either side; 0 if the events differ."""
    plain = np.pad(np.where(events.any(axis=1), np.nan, values), week, constant_values=np.nan)
    steps, which = np.nonzero(events)
    contrast = values[steps] - mean_of_known(np.stack([plain[steps], plain[steps + 2 * week]]), axis=0)
    known = np.isfinite(contrast)
    counts = np.bincount(which[known])
    effects = np.bincount(which[known], contrast[known])[counts > 0] / counts[counts > 0]
    if len(effects) < _FEWEST_EVENTS:
        return 0.0
    typical = float(np.median(effects))
    variance = (1.48 * np.median(np.abs(effects - typical))) ** 2
    return typical**3 / (typical**2 + variance) if typical**2 * len(effects) > 12 * variance else 0.0


def find_knee(values: Floats, drivers: Floats, numeric: Flags, lag: int) -> tuple[int, float, Floats] | None:
    """The driver whose effect turns most clearly, as temperature's does on load: its column, where it turns, and its
    effect at each row of `drivers` [steps and horizon, columns]. Changes over `lag` leave trend and season out."""
    recent = slice(max(len(values) - _MOST_STEPS_FOR_KNEE, 0), len(values))
    values, design = values[recent], drivers[recent, :_MOST_DRIVERS]
    moves, changes = values[lag:] - values[:-lag], design[lag:] - design[:-lag]
    known = np.isfinite(moves) & np.isfinite(changes).all(axis=1)
    if known.sum() < _LEAST_STEPS_FOR_KNEE:
        return None
    limit = 5 * np.quantile(np.abs(moves[known]), 0.7)
    moves, changes = np.clip(moves[known], -limit, limit), changes[known]
    solver, best = np.linalg.pinv(changes), None
    rest, clearest = moves - changes @ (solver @ moves), _CLEAR_KNEE
    for column in np.flatnonzero(numeric[:_MOST_DRIVERS]).tolist():
        knees = np.nanquantile(design[:, column], np.linspace(0.1, 0.95, 35))
        above = np.maximum(design[:, [column]] - knees, 0)
        bends = (above[lag:] - above[:-lag])[known]
        own = bends - changes @ (solver @ bends)
        sizes = (own**2).sum(axis=0) + 1e-9 * (bends**2).sum() + 1e-300
        turns, gains = rest @ own / sizes, (rest @ own) ** 2 / sizes
        pick = int(gains.argmax())
        clearness = np.sqrt(gains[pick] * len(rest) / (rest @ rest - gains[pick] + 1e-12 * (moves @ moves) + 1e-300))
        below = (solver @ (moves - turns[pick] * bends[:, pick]))[column]
        # A slope that only steepens is as likely the logarithm's doing.
        if clearness > clearest and abs(turns[pick]) > 0.8 * max(abs(below), abs(below + turns[pick])):
            past = design[:, column]
            margin = (np.nanmax(past) - np.nanmin(past)) / 2
            away = np.clip(drivers[:, column], np.nanmin(past) - margin, np.nanmax(past) + margin) - knees[pick]
            effect = below * away + turns[pick] * np.maximum(away, 0)
            clearest, best = clearness, (column, float(knees[pick]), np.nan_to_num(effect, nan=np.nanmean(effect)))
    return best
