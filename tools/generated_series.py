"""Random series with the traits of business and sensor data, for the network's starting weights."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

from foretell.series.calendar import Calendar
from foretell.series.panel import Panel

# Seasons, the longest history, horizons, and the share of panels.
CALENDARS = (
    ((), 60, (4, 6, 10), 0.10),
    ((), 400, (10, 24), 0.04),
    ((4.0,), 130, (4, 8, 12), 0.14),
    ((12.0,), 330, (6, 12, 18, 24), 0.24),
    ((52.18,), 700, (8, 13, 26, 52), 0.15),
    ((7.0, 365.25), 1500, (14, 28, 56, 120, 365), 0.13),
    ((5.0, 260.89), 1200, (20, 60), 0.03),
    ((24.0, 168.0), 1600, (24, 48, 168), 0.13),
    ((48.0, 336.0), 2600, (48, 96), 0.02),
    ((96.0, 672.0), 4000, (96, 192), 0.01),
    ((288.0, 2016.0), 8000, (288,), 0.01),
)


def generate_panel(random, count):
    """A panel of `count` unrelated series on a random calendar, and a horizon that suits it."""
    seasons, longest, horizons, _ = CALENDARS[random.choice(len(CALENDARS), p=[row[3] for row in CALENDARS])]
    lengths = (longest * log_uniform(random, 0.2, 1, count)).astype(np.int64)
    values = np.concatenate([generate_series(random, int(length), seasons) for length in lengths])
    ends = np.cumsum(lengths)
    keys = pl.DataFrame({"series": np.arange(count)})
    panel = Panel(values, ends - lengths, ends, np.zeros(count, dtype=np.int64), Calendar.steps(seasons), keys)
    return panel, int(random.choice(horizons))


def log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def persistent(shocks, memory):
    """An autoregression that forgets over `memory` steps."""
    return lfilter([1.0], [1.0, -np.exp(-1 / memory)], shocks, axis=0)


def standard(values):
    return (values - values.mean()) / (values.std() + 1e-9)


def wander(random, length, memory):
    """A stationary drift with a spread of about 1."""
    shocks = random.standard_normal(length) * np.sqrt(1 - np.exp(-2 / memory))
    shocks[0] = random.standard_normal()
    return persistent(shocks, memory)


def shocks(random, length):
    """Heavy tails, at times lopsided, with calm and stormy spells."""
    values = random.standard_t(random.choice([3, 4, 6, 10, 30]), length)
    if random.random() < 0.2:
        values = random.choice([-1, 1, 1]) * (random.gamma(1.5, 1, length) - 1.5)
    if random.random() < 0.5:
        values *= np.exp(random.uniform(0.1, 0.5) * wander(random, length, log_uniform(random, 5, 200)))
    return values


def level(random, length, cycle, within_day):
    """What moves slowly. `cycle` is the steps in a year, or in a week for readings within a day."""
    total = np.zeros(length)
    if random.random() < (0.25 if within_day else 0.7):
        total += np.cumsum(shocks(random, length)) * log_uniform(random, 0.3, 2) / np.sqrt(cycle)
    if random.random() < (0.9 if within_day else 0.5):
        drift = persistent(shocks(random, length), cycle * log_uniform(random, 0.03, 1) + 0.3)
        if within_day or random.random() < 0.3:
            drift = persistent(drift, cycle * log_uniform(random, 0.003, 0.3) + 0.2)
        total += standard(drift) * log_uniform(random, 0.3, 2.5)
    if random.random() < (0.15 if within_day else 0.7):
        slope = random.normal(0.5, 0.8) + log_uniform(random, 0.15, 1.2) * wander(
            random, length, cycle * log_uniform(random, 1, 20)
        )
        if random.random() < 0.4:
            slope *= np.exp(-np.arange(length) / (length * log_uniform(random, 0.3, 3)))
        total += np.cumsum(slope) * log_uniform(random, 0.3, 2.5) / cycle
    if random.random() < 0.25:
        total += np.cumsum((random.random(length) < 1.5 / length) * random.normal(0, 3, length))
    if random.random() < 0.08:
        period = cycle * log_uniform(random, 2, 12)
        angle = np.cumsum(2 * np.pi / period * (1 + 0.3 * wander(random, length, period)))
        total += np.sin(angle + random.uniform(0, 7)) * log_uniform(random, 0.5, 3)
    return total


def shape(random, steps, period):
    """One season's pattern at each of `steps`: smooth waves, ragged days, or a few sharp peaks."""
    orders = np.arange(1, min(int(period // 2), 26) + 1)
    grid = np.arange(int(np.ceil(period)) + 1)
    sizes = orders ** -random.uniform(0.3 if period < 20 else 0.9, 2.2)
    angles = 2 * np.pi * np.outer(grid / period, orders) + random.uniform(0, 7, len(orders))
    pattern = standard(np.sin(angles) @ (sizes * random.standard_normal(len(orders))))
    if 24 < period < 400 and not period.is_integer() and random.random() < 0.3:
        months = 2 * np.pi * (12 * grid / period + random.random())
        pattern += (np.sin(months) + random.random() * np.sin(2 * months)) * log_uniform(random, 0.2, 2)
    if period >= 12 and random.random() < 0.4:
        for _ in range(random.integers(1, 5)):
            distance = (grid - random.integers(len(grid)) + period / 2) % period - period / 2
            pattern += random.normal(0.3, 2.5) * np.exp(-0.5 * (distance / log_uniform(random, 0.3, 2.5)) ** 2)
    return np.interp(steps % period, grid, standard(pattern))


def season(random, length, period):
    """A pattern that slowly changes in strength and form."""
    steps = np.arange(length)
    strength = np.exp(log_uniform(random, 0.02, 0.35) * wander(random, length, period * log_uniform(random, 0.5, 20)))
    pattern = shape(random, steps, period) * strength
    for _ in range(random.integers(0, 4)):
        drift = wander(random, length, period * log_uniform(random, 2, 30))
        pattern += shape(random, steps, period) * drift * log_uniform(random, 0.05, 0.5)
    return pattern


def seasons_of(random, length, seasons, within_day):
    total = np.zeros(length)
    if within_day:
        day, week = seasons
        total = season(random, length, day)
        if random.random() < 0.65:
            weekday = (np.arange(length) + random.integers(week)) // day % 7
            days = np.array([0, 0, 0, 0, 0, random.uniform(0.5, 1), 1]) + random.normal(0, 0.12, 7)
            other = shape(random, np.arange(length), day) * 0.5 - random.uniform(0, 0.7) * total - random.random()
            total = total + persistent(days[weekday.astype(int)], 0.6) * other * log_uniform(random, 0.2, 1.3)
        return total * log_uniform(random, 0.5, 12) * (random.random() < 0.92)
    for period in seasons:
        if random.random() < 0.68:
            total += season(random, length, period) * log_uniform(random, 0.3, 7 if period < 20 else 4)
    return total


def tidy_series(random, length, seasons):
    """A line or curve with an exact season, perhaps a step, and next to no noise, as in plans and contracts."""
    steps = np.arange(length)
    along = steps / length
    signal = random.normal(0.5, 1) * along * (random.random() < 0.8)
    signal += random.normal(0, 0.5) * along**2 * (random.random() < 0.25)
    signal += random.normal(0, 1) * (along > random.random()) * (random.random() < 0.25)
    for period in seasons:
        wave = np.sin(2 * np.pi * (steps / period + random.random()))
        pattern = wave if random.random() < 0.5 else shape(random, steps, period)
        signal += pattern * log_uniform(random, 0.03, 1) * (random.random() < 0.6)
    signal += random.standard_normal(length) * (log_uniform(random, 1e-3, 0.1) if random.random() < 0.7 else 1e-6)
    if random.random() < 0.3:
        return np.exp(signal * log_uniform(random, 0.2, 2))
    return signal - signal.min() + np.ptp(signal) * random.choice([-0.5, log_uniform(random, 0.01, 10)], p=[0.15, 0.85])


def generate_series(random, length, seasons):
    if random.random() < 0.08:
        return tidy_series(random, length, seasons)
    within_day = len(seasons) == 2 and seasons[1] == 7 * seasons[0]
    cycle = max(seasons, default=1 if length <= 60 else log_uniform(random, 1, 50))
    signal = level(random, length, cycle, within_day) + seasons_of(random, length, seasons, within_day)
    noise = shocks(random, length)
    if random.random() < 0.4:
        noise = standard(persistent(noise, log_uniform(random, 0.4, 3)))
    signal += noise * (
        log_uniform(random, 0.02, 1) if within_day or random.random() < 0.3 else log_uniform(random, 0.3, 2.5)
    )
    spread = np.abs(np.diff(signal)).mean() + 1e-9
    if random.random() < 0.2:
        bursts = (random.random(length) < log_uniform(random, 0.005, 0.3)) * random.gamma(2, 1.5, length)
        signal += persistent(bursts * random.choice([-1, 1, 1, 1]), log_uniform(random, 0.1, 2)) * spread
    return observe(random, signal - signal.mean(), within_day)


def observe(random, signal, within_day):
    """As sales, counts, a measurement around an offset, or one that rests at zero."""
    kind, size = random.random(), signal.std() + 1e-9
    if kind < 0.5:
        return np.exp(signal * min(log_uniform(random, 0.02, 0.25), 1.2 / size))
    if kind < 0.75:
        return signal - signal.min() + size * log_uniform(random, 0.3, 15)
    if kind < 0.81:
        return signal + size * random.normal(0.5, 1.5)
    if kind < 0.84:
        return np.maximum(signal + size * random.uniform(-0.3, 1.5), 0)
    rate = log_uniform(random, 0.08, 60) * np.exp(signal / size * log_uniform(random, 0.15, 1.2))
    if random.random() < 0.5:
        dispersion = log_uniform(random, 0.5, 20)
        rate = rate * random.gamma(dispersion, 1 / dispersion, len(signal))
    counts = random.poisson(np.minimum(rate, 1e6)).astype(float)
    if not within_day and random.random() < 0.15:
        counts[: random.integers(len(counts))] = 0
    return counts
