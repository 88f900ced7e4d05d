"""The norms of series' anomalies, from format 1, which held the state of that release's decomposition."""

from typing import Any

import numpy as np

_MINUTE, _HOUR, _DAY = 60e6, 3_600e6, 86_400e6
_WEEK, _YEAR = 7 * _DAY, 365.25 * _DAY
_DURATIONS = {"second": 1e6, "minute": _MINUTE, "hour": _HOUR, "day": _DAY, "working_day": _DAY, "week": _WEEK}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_TREND_TERMS = 22  # the level, the slope and 20 change points; then came the waves, and the days of the month


def norms_from_format_1(norms: dict[str, Any], calendar: dict[str, Any]) -> dict[str, Any]:
    state, periods = norms["state"], _periods(calendar)
    trends, waves, days = np.split(state["coefficients"], [_TREND_TERMS, _TREND_TERMS + 2 * len(periods)], axis=1)
    fitted, level, zeros = state["length"] > 0, norms["slow"].copy(), np.zeros(len(trends))
    for series in np.flatnonzero(fitted):
        start, steps, length = norms["starts"][series], np.arange(norms["lengths"][series]), state["length"][series]
        elapsed = (np.maximum(steps + norms["first"][series] - state["first"][series], 0) + 1) / length - 1
        knots = np.linspace(-1, -0.1, min(20, length // 8) + 1)
        bends = np.maximum(elapsed[:, None] - knots, 0) @ trends[series, 1 : 1 + len(knots)]
        level[start + steps] += trends[series, 0] + bends
    return norms | {
        "units": state | {"least": zeros, "scale": np.where(fitted, state["scale"], 1)},
        "seasons": {"periods": periods, "cosines": waves[:, ::2], "sines": waves[:, 1::2], "month_days": days},
        "level": level,
        "scales": np.where(fitted[:, None], norms["scales"], np.nan),
        "drift": trends[:, 1:].sum(axis=1) / np.maximum(state["length"], 1),
        "rebound": zeros,
        "doubt": zeros + 2,
        "wander": zeros,
    }


def _periods(calendar: dict[str, Any]) -> np.ndarray:
    """Of each wave, the longest season's first. No season repeated a wave of a shorter one."""
    periods: list[float] = []
    for period, order in sorted(_seasons(calendar), key=lambda season: season[0]):
        taken = {round(each, 6) for each in periods}
        own = (period / harmonic for harmonic in range(1, min(order, int(period / 2)) + 1))
        periods = [each for each in own if round(each, 6) not in taken] + periods
    return np.array(periods, float)


def _seasons(calendar: dict[str, Any]) -> list[tuple[float, int]]:
    """Each season's period in steps, and its order."""
    unit, count, open_steps = calendar["unit"], calendar["count"], calendar["open_steps"]
    if unit == "step":
        return [(period, 12) for period in calendar["found_seasons"]]
    if len(calendar["month_days"]) == 2:
        return [(24, 20)]
    if unit in _MONTHS:
        return [(12 / (_MONTHS[unit] * count), 20)]
    step = _DURATIONS[unit] * count
    week, day, others = _WEEK / step, _DAY / step, []
    if open_steps:
        week, per_day = len(open_steps), set(np.bincount((np.array(open_steps) * step // _DAY).astype(int))) - {0}
        day = max(per_day) if len(per_day) == 1 and 2 <= max(per_day) < week else 0
    elif step < _MINUTE:
        lengths = [cycle / step for cycle in ((_MINUTE, _HOUR) if step < 10e6 else (_HOUR,))]
        others = [(round(each, 2), 12) for each in lengths if each >= 8 or (each >= 2 and each.is_integer())]
    return [(week * _YEAR / _WEEK, 6 if day > 1 else 20), (week, 23), (day, 12), *others]
