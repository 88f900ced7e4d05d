"""The steps to forecast: how many, and the times that they fall on."""

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.errors import InputError, require_whole_number
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.panel import Panel

MOST_STEPS_AHEAD = 100_000
MOST_FORECASTS = 200_000_000  # series times steps
_LAST_TICK = int(np.datetime64("9999-12-31", "us").astype(np.int64))


def require_horizon(horizon: object) -> int:
    steps = require_whole_number("horizon", horizon)
    if steps > MOST_STEPS_AHEAD:
        raise InputError(f"horizon is {steps:,}, and the limit is {MOST_STEPS_AHEAD:,} steps. Give a shorter one.")
    return steps


def require_reach(panel: Panel, horizon: int) -> None:
    if len(panel) * horizon > MOST_FORECASTS:
        raise InputError(
            f"A horizon of {horizon:,} for {len(panel):,} series is over the limit of {MOST_FORECASTS:,} forecasts. "
            "Give a shorter horizon, or fewer series at a time."
        )
    calendar = panel.calendar
    if calendar.unit != "step" and (int(panel.last.max()) + horizon) * calendar.duration > _LAST_TICK:
        raise InputError(
            f"A horizon of {horizon:,}, {calendar.describe()}, runs past the year 9999. Give a shorter one."
        )


def follows_real_time(calendar: Calendar) -> bool:
    """Whether a day can have more or fewer rows than the grid, which follows the local clock, has steps."""
    on_clock = calendar.zone is not None and calendar.within_day and not (calendar.elapsed or calendar.open_steps)
    return on_clock and clock.HOUR % calendar.duration == 0


def ends_in_repeated_hour(times: pl.Series, calendar: Calendar) -> bool:
    """Whether the latest time is in the hour after the clock went back, and so is the second of its name."""
    if not follows_real_time(calendar) or times.is_empty():
        return False
    latest = times.top_k(1)
    first_of_name = calendar.times(calendar.positions(latest))
    return bool((latest.dt.epoch("us") - first_of_name.dt.epoch("us"))[0] >= clock.HOUR - calendar.slack)


def real_steps(panel: Panel, horizon: int, repeated_hour: bool) -> tuple[pl.Series, Integers]:
    """The moments that follow each series, flat, and [series, horizon]: the step of the grid that each one takes."""
    calendar = panel.calendar
    ends, which = np.unique(panel.last, return_inverse=True)
    instants = calendar.times(ends).dt.epoch("us").to_numpy(writable=True)
    instants[-1] += clock.HOUR * repeated_hour
    following = instants[:, None] + calendar.duration * np.arange(1, horizon + 1)
    times = clock.to_datetimes(following.ravel(), calendar.zone, calendar.precision, utc=True)
    steps = np.maximum(calendar.positions(times).reshape(following.shape) - ends[:, None] - 1, 0)
    return times.gather((which[:, None] * horizon + np.arange(horizon)).ravel()), steps[which]
