"""Panels of generated series on a calendar, with what befalls real ones: holidays, promotions, breaks and gaps."""

import numpy as np
import polars as pl

from foretell.arrays import offsets
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn, Drivers, Panel

from .processes import log_uniform, persistent, pick, spells, standard, wander
from .readings import generate_readings
from .series import generate_series

# The calendar, the shortest and longest history, horizons, and the share of panels. None is a season of any length.
CALENDARS = (
    (Calendar("year"), 12, 70, (4, 6, 10), 0.07),
    (Calendar.steps(), 40, 1500, (10, 24, 100), 0.02),
    (None, 60, 1500, (12, 30, 60, 200), 0.03),
    (Calendar("quarter"), 16, 150, (4, 8, 12), 0.08),
    (Calendar("month"), 24, 400, (6, 12, 18, 24, 36), 0.18),
    (Calendar("week"), 50, 1100, (8, 13, 13, 26, 52), 0.13),
    (Calendar("day"), 100, 4000, (14, 30, 30, 60, 120, 365), 0.15),
    (Calendar("working_day"), 100, 1500, (20, 60), 0.02),
    (Calendar("hour"), 500, 5000, (24, 48, 48, 168, 720), 0.14),
    (Calendar("hour"), 9000, 20_000, (48, 168, 720), 0.05),
    (Calendar("minute", 30), 1000, 8000, (48, 96, 720), 0.02),
    (Calendar("minute", 15), 2000, 14_000, (48, 96, 720), 0.05),
    (Calendar("minute", 10), 2000, 16_000, (48, 144, 720), 0.02),
    (Calendar("minute", 5), 3000, 20_000, (48, 288, 720), 0.03),
    (Calendar("second", 10), 2000, 9000, (60, 900), 0.01),
)
_POINTS = 30_000  # in a panel, unless that is too few series or too many


def generate_panel(random):
    """A panel on a random calendar, and a horizon that suits it."""
    calendar, shortest, longest, horizons, _ = CALENDARS[random.choice(len(CALENDARS), p=[row[4] for row in CALENDARS])]
    calendar = calendar or Calendar.steps((round(log_uniform(random, 2, 150)),))
    count = int(np.clip(_POINTS / np.sqrt(shortest * longest), 8, 60))
    lengths = log_uniform(random, shortest, longest, count).astype(np.int64)
    horizon, first = int(random.choice(horizons)), random.integers(100_000, size=count)
    driven, gappy = random.random() < 0.1, random.random() < 0.06
    parts, drivers = [], []
    for start, length in zip(first, lengths, strict=True):
        steps = start + np.arange(length + horizon)
        values = _disturbed(random, _undisturbed(random, steps, calendar), calendar.season)
        if driven:
            values, known = _driven(random, values, steps, calendar)
            drivers.append(known)
        if gappy:
            stay = log_uniform(random, 0.5, length / 20 + 1)
            values[1:][spells(random, len(values) - 1, stay, stay * log_uniform(random, 3, 40)) > 0] = np.nan
        parts.append(values[:length])
    columns = (DriverColumn("promotion", "promotion", "category"), DriverColumn("companion", "companion"))
    known = Drivers(columns, np.concatenate(drivers), offsets(lengths + horizon)) if driven else None
    starts, keys = offsets(lengths), pl.DataFrame({"series": np.arange(count)})
    return Panel(np.concatenate(parts), starts, starts + lengths, first, calendar, keys, known), horizon


def _undisturbed(random, steps, calendar):
    days_off = _days_off(random, steps, calendar)
    if calendar.within_day:
        return generate_readings(random, steps, calendar.season, days_off)
    day = 4  # Slower series are also sums or samples of readings.
    width = round(day * 365.25 / calendar.year) if calendar.year > 50 else 0
    if width and random.random() < 0.15:
        fine = width * steps[0] + np.arange(width * len(steps))
        return generate_readings(random, fine, day, np.repeat(days_off, width)).reshape(-1, width).mean(axis=1)
    return generate_series(random, steps, calendar.seasons, days_off)


def _days_off(random, steps, calendar):
    """Holidays on fixed dates, on a given weekday, or that move as Easter does, each of its own strength."""
    if calendar.year < 50 or calendar.open_steps or calendar.unit == "second":
        return np.zeros(len(steps))
    days = (steps * round(365.25 / calendar.year, 6) + 1e-3).astype(np.int64)
    years = np.arange(days[0] // 366 - 1, days[-1] // 365 + 2)
    marked = np.zeros(days[-1] - days[0] + 14)
    for _ in range(random.integers(2, 11)):
        dates, kind = np.floor(years * 365.25 + 0.5).astype(np.int64) + random.integers(55, 420), random.random()
        if kind < 0.1:
            dates += random.integers(-17, 18, len(years))
        if kind < 0.4:
            dates += (pick(random, 0, 0, 3, 4) - dates) % 7
        strength = random.uniform(0.5, 1.3) * np.exp(random.normal(0, 0.15, len(dates)))
        for after in range(pick(random, 1, 1, 1, 2, 3, 8)):
            inside = (dates + after >= days[0]) & (dates + after < days[0] + len(marked))
            marked[dates[inside] + after - days[0]] = strength[inside] * (0.6 if after else 1)
    if calendar.unit == "week":
        marked = np.convolve(marked, np.ones(7) / 2)[6:]
    return marked[days - days[0]]


def _disturbed(random, values, season):
    """A slip of the pen, an outage, a slump and its recovery, a launch, or an end."""
    length, kind = len(values), random.random()
    steps, at = np.arange(length), random.integers(length)
    if kind < 0.04:
        return np.where(random.random(length) < 2 / length, values * pick(random, 0, 0.2, 3, 10), values)
    if kind < 0.08:
        stay = log_uniform(random, 1, 2 * season + 1)
        return np.where(spells(random, length, stay, length / log_uniform(random, 1, 10)) > 0, 0.0, values)
    if kind < 0.11:
        recovery = np.exp(-np.maximum(steps - at, 0) / (season * log_uniform(random, 0.2, 3)))
        return values * (1 - (steps >= at) * recovery * random.uniform(0.2, 0.9))
    if kind < 0.13:
        return values * (1 - np.exp(-(steps + 1) / (length * log_uniform(random, 0.02, 0.5))))
    if kind < 0.14:
        return values * np.exp(-np.maximum(steps - at, 0) / (length * log_uniform(random, 0.002, 0.2)))
    if kind < 0.2:  # the swings are of another size for a while, or a sensor sticks
        other = spells(random, length, length * log_uniform(random, 0.003, 0.3), length * log_uniform(random, 0.1, 1))
        usual = np.median(values)
        changed = usual * random.uniform(0.7, 1.3) + (values - usual) * pick(random, 0, log_uniform(random, 0.1, 10))
        return np.where(other > 0, np.maximum(changed, 0 if values.min() >= 0 else -np.inf), values)
    if kind < 0.25:  # a coarse instrument
        grain = np.abs(np.diff(values)).mean() * log_uniform(random, 0.1, 2) + 1e-9
        return np.round(values / grain)
    return values


def _driven(random, values, steps, calendar):
    """The series under promotions and moving with a companion series, and these two as drivers known ahead."""
    length = len(values)
    stay = log_uniform(random, 0.5, 3) * (calendar.season if calendar.within_day else 1)
    promotion = spells(random, length, stay, stay * log_uniform(random, 2, 20))
    companion = standard(_undisturbed(random, steps, calendar))
    strength = np.exp(log_uniform(random, 0.1, 0.7) * wander(random, length, log_uniform(random, 1, length)))
    effect = promotion * log_uniform(random, 0.5, 8) * (random.random() < 0.7)
    effect -= random.uniform(0, 0.2) * np.roll(persistent(effect, 1), 1)  # what was bought early is not bought later
    effect += companion.clip(-4, 4) * random.normal(0, 2) * (random.random() < 0.7)
    effect *= strength * (np.abs(np.diff(values)).mean() + 1e-9)
    factor = np.exp(np.clip(effect / (values.mean() + 1e-9), -2, 2))
    return values * factor if values.min() >= 0 else values + effect, np.column_stack([promotion, companion])
