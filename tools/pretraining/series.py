"""Generated series by the day, week, month or year, with the traits of business and economic data."""

import numpy as np

from .processes import log_uniform, persistent, pick, red_noise, regimes, season, shape, shocks, standard, wander


def generate_series(random, steps, seasons, days_off):
    """`days_off` is the share of public holidays in each step."""
    length, kind = len(steps), random.random()
    if kind < 0.05:
        return tidy_series(random, length, seasons)
    cycle = max(seasons, default=1 if length <= 80 else log_uniform(random, 1, 50))
    if kind < 0.05 + (0.06 if cycle > 12 else 0.01):
        return running_total(random, steps, seasons, cycle)
    if kind > 0.93 and seasons:
        return slow_demand(random, steps, seasons)
    signal = level(random, length, cycle)
    for period in seasons:
        if random.random() < 0.68:
            signal += season(random, steps, period) * log_uniform(random, 0.3, 7 if period < 20 else 4)
    noise = shocks(random, length)
    if random.random() < 0.4:
        noise = standard(persistent(noise, log_uniform(random, 0.4, 3)))
    signal += noise * (log_uniform(random, 0.02, 1) if random.random() < 0.3 else log_uniform(random, 0.3, 2.5))
    spread = np.abs(np.diff(signal)).mean() + 1e-9
    if random.random() < 0.5:
        signal += days_off * random.normal(-1, 2.5) * spread
    if random.random() < 0.2:
        bursts = (random.random(length) < log_uniform(random, 0.005, 0.3)) * random.gamma(2, 1.5, length)
        signal += persistent(bursts * pick(random, -1, 1, 1, 1), log_uniform(random, 0.1, 4)) * spread
    return observe(random, signal - signal.mean())


def level(random, length, cycle):
    """What moves slowly. `cycle` is the steps in a year."""
    total = np.zeros(length)
    if random.random() < 0.7:
        total += np.cumsum(shocks(random, length)) * log_uniform(random, 0.3, 2) / np.sqrt(cycle)
    if random.random() < 0.45:
        drift = persistent(shocks(random, length), cycle * log_uniform(random, 0.01, 1) + 0.3)
        if random.random() < 0.3:
            drift = persistent(drift, cycle * log_uniform(random, 0.003, 0.3) + 0.2)
        total += standard(drift) * log_uniform(random, 0.3, 2.5)
    if random.random() < 0.2:
        total += red_noise(random, length, cycle * log_uniform(random, 0.5, 10) + 4) * log_uniform(random, 0.5, 4)
    if random.random() < 0.7:
        slope = random.normal(0.5, 0.8)
        slope += log_uniform(random, 0.15, 1.2) * wander(random, length, cycle * log_uniform(random, 1, 20))
        if random.random() < 0.4:
            slope *= np.exp(-np.arange(length) / (length * log_uniform(random, 0.3, 3)))
        total += np.cumsum(slope) * log_uniform(random, 0.3, 2.5) / cycle
    if random.random() < 0.25:
        total += np.cumsum((random.random(length) < 1.5 / length) * random.normal(0, 3, length))
    if random.random() < 0.06:
        total += regimes(random, length, max(length * log_uniform(random, 0.03, 0.3), 2)) * log_uniform(random, 1, 4)
    if random.random() < 0.08:
        period = cycle * log_uniform(random, 2, 12)
        angle = np.cumsum(2 * np.pi / period * (1 + 0.3 * wander(random, length, period)))
        total += np.sin(angle + random.uniform(0, 7)) * log_uniform(random, 0.5, 3)
    return total


def slow_demand(random, steps, seasons):
    """Spare parts and slow items: rare orders of lumpy sizes, from an item that may be new or on its way out."""
    length = len(steps)
    rate = log_uniform(random, 0.02, 2) * np.exp(
        random.uniform(0, 0.8) * wander(random, length, length * log_uniform(random, 0.05, 1))
    )
    rate *= np.exp(
        season(random, steps, seasons[0]) * log_uniform(random, 0.02, 0.5)
        + random.normal(0, 0.7) * np.linspace(0, 1, length)
    )
    if random.random() < 0.25:
        rate[: random.integers(length)] = 0
    orders = random.poisson(rate)
    return (orders + random.negative_binomial(np.maximum(orders, 1), random.uniform(0.3, 1)) * (orders > 0)) * pick(
        random, 1.0, 1.0, 1.0, 5.0
    )


def running_total(random, steps, seasons, cycle):
    """Cases, members or stock so far, whose additions come in waves."""
    length, memory = len(steps), max(min(cycle, len(steps)) * log_uniform(random, 0.05, 1), 2)
    waves = standard(persistent(wander(random, length, memory), memory / 3)) * log_uniform(random, 0.2, 2)
    if seasons:
        waves += season(random, steps, seasons[0]) * log_uniform(random, 0.02, 0.4)
    rate = log_uniform(random, 0.03, 300) * np.exp(
        waves + log_uniform(random, 0.05, 0.7) * random.standard_normal(length)
    )
    rate[: int(length * random.uniform(0, 0.5) * (random.random() < 0.5))] = 0
    return np.cumsum(random.poisson(np.minimum(rate, 1e6))).astype(float)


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


def observe(random, signal):
    """As sales, counts, a measurement around an offset, or one that rests at zero."""
    kind, size = random.random(), signal.std() + 1e-9
    if kind < 0.48:
        return np.exp(signal * min(log_uniform(random, 0.02, 0.25), 1.2 / size))
    if kind < 0.7:
        return signal - signal.min() + size * log_uniform(random, 0.3, 15)
    if kind < 0.76:
        return signal + size * random.normal(0.5, 1.5)
    if kind < 0.79:
        return np.maximum(signal + size * random.uniform(-0.8, 1.5), 0)
    rate = log_uniform(random, 0.08, 60) * np.exp(signal / size * log_uniform(random, 0.1, 1.0))
    if random.random() < 0.6:
        dispersion = log_uniform(random, 0.5, 20)
        rate = rate * random.gamma(dispersion, 1 / dispersion, len(signal))
    counts = random.poisson(np.minimum(rate, 1e6)).astype(float)
    if random.random() < 0.12:
        counts[: random.integers(len(counts))] = 0
    return counts
