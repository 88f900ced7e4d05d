"""The random processes and shapes that generated series are made of."""

import numpy as np
from scipy.signal import lfilter


def log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def persistent(shocks, memory):
    """An autoregression that forgets over `memory` steps."""
    return lfilter([1.0], [1.0, -np.exp(-1 / memory)], shocks, axis=0)


def standard(values):
    values = values - values.mean()
    return values / (np.sqrt(values @ values / len(values)) + 1e-9)


def wander(random, length, memory):
    """A stationary drift with a spread of about 1."""
    shocks = random.standard_normal(length) * np.sqrt(1 - np.exp(-2 / memory))
    shocks[0] = random.standard_normal()
    return persistent(shocks, memory)


def pick(random, *options):
    return options[random.integers(len(options))]


def shocks(random, length):
    """Heavy tails, at times lopsided, with calm and stormy spells."""
    if random.random() < 0.2:
        values = pick(random, -1, 1, 1) * (random.gamma(1.5, 1, length) - 1.5)
    else:
        values = random.standard_t(pick(random, 3, 4, 6, 10, 30), length)
    if random.random() < 0.5:
        values *= np.exp(random.uniform(0.1, 0.5) * wander(random, length, log_uniform(random, 5, 200)))
    return values


def red_noise(random, length, longest):
    """Noise whose power falls with frequency, by one law for slow waves and another for fast ones."""
    size = 1 << int(np.ceil(np.log2(1.3 * length + 2)))
    frequencies = np.arange(size // 2 + 1) / size
    knee, slope = log_uniform(random, 1 / longest, 0.3), random.uniform(0.3, 1.0)
    power = (frequencies + 1 / longest) ** -slope * (1 + frequencies / knee) ** -random.uniform(0, 1.7 - slope)
    if random.random() < 0.15:  # a cycle that no calendar explains
        peak = log_uniform(random, min(3 / length, 0.1), 0.3)
        power *= 1 + log_uniform(random, 2, 30) / (1 + ((frequencies / peak - 1) / log_uniform(random, 0.02, 0.3)) ** 2)
    draws = random.standard_normal((2, len(power))) * power
    return standard(np.fft.irfft(draws[0] + 1j * draws[1])[:length])


def spells(random, length, stay, away):
    """1 during spells of about `stay` steps, which come about `away` steps apart, and 0 between them."""
    count = int(2 * length / (stay + away)) + 4
    durations = np.ceil(random.exponential(1, (count, 2)) * [away, stay]).astype(np.int64)
    return np.resize(np.repeat(np.tile([0.0, 1.0], count), np.minimum(durations.ravel(), length)), length)


def regimes(random, length, stay):
    """A level that jumps between a few values, or to a new one each time."""
    index = np.cumsum(random.random(length) < np.exp(0.7 * wander(random, length, 5 * stay)) / stay)
    levels = random.standard_normal(index[-1] + 1)
    if random.random() < 0.5:
        levels = random.choice(random.standard_normal(random.integers(2, 5)), len(levels))
    return levels[index]


def shape(random, steps, period):
    """One season's pattern at each of `steps`: smooth waves, ragged days, or a few sharp peaks."""
    orders = np.arange(1, min(int(period // 2), 26) + 1)
    grid = np.linspace(0, period, min(int(np.ceil(period)), 366) + 1)
    sizes = orders ** -random.uniform(0.3 if period < 20 else 0.9, 2.2 if period < 20 else 3.0)
    angles = 2 * np.pi * np.outer(grid / period, orders) + random.uniform(0, 7, len(orders))
    pattern = standard(np.sin(angles) @ (sizes * random.standard_normal(len(orders))))
    if 24 < period < 400 and period % 1 and random.random() < 0.3:
        months = 2 * np.pi * (12 * grid / period + random.random())
        pattern += (np.sin(months) + random.random() * np.sin(2 * months)) * log_uniform(random, 0.2, 2)
    if period >= 12 and random.random() < 0.4:
        for _ in range(random.integers(1, 5)):
            distance = (grid - grid[random.integers(len(grid))] + period / 2) % period - period / 2
            pattern += random.normal(0.3, 2.5) * np.exp(
                -0.5 * (distance / grid[1] / log_uniform(random, 0.3, 2.5)) ** 2
            )
    return np.interp(steps % period, grid, standard(pattern))


def season(random, steps, period):
    """A pattern that slowly changes in strength and form."""
    length = len(steps)
    strength = np.exp(log_uniform(random, 0.02, 0.35) * wander(random, length, period * log_uniform(random, 0.5, 20)))
    pattern = shape(random, steps, period) * strength
    for _ in range(random.integers(0, 4)):
        drift = wander(random, length, period * log_uniform(random, 2, 30))
        pattern += shape(random, steps, period) * drift * log_uniform(random, 0.05, 0.5)
    return pattern
