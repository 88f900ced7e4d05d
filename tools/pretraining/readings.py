"""Generated readings within the day: of people's activity, of weather and sunlight, and of machines."""

import numpy as np

from .processes import (
    log_uniform,
    persistent,
    pick,
    red_noise,
    regimes,
    season,
    shape,
    shocks,
    spells,
    standard,
    wander,
)


def generate_readings(random, steps, day, days_off):
    """`days_off` is 1 at the steps of a public holiday."""
    kind = random.choice([activity, load, weather, sunlight, machine, tide], p=[0.3, 0.35, 0.14, 0.04, 0.12, 0.05])
    if day >= 24 and random.random() < 0.15:  # logged in standard time, while life follows summer time
        steps = steps + ((steps / day + random.uniform(0, 365)) % pick(random, 365, 120) < 80) * (day // 24)
    return kind(random, steps, day, days_off)


def _noise(random, length, day):
    """White noise and wobbles that last from minutes to hours."""
    wobble = standard(persistent(shocks(random, length), day * log_uniform(random, 0.01, 0.4)))
    share = random.uniform(0, np.pi / 2)
    return np.cos(share) * wobble + np.sin(share) * standard(shocks(random, length))


def _drift(random, length, day):
    """A level that moves over days or weeks, and mostly comes back."""
    if random.random() < 0.5:
        return red_noise(random, length, day * log_uniform(random, 2, 200))
    memories = day * log_uniform(random, 0.2, 4), day * log_uniform(random, 4, 100)
    drift = sum(wander(random, length, memory) * log_uniform(random, 0.3, 1.2) for memory in memories)
    return standard(persistent(drift, day * log_uniform(random, 0.005, 0.2)))


def _year(random, steps, day):
    return (
        shape(random, steps, 365.25 * day)
        if random.random() < 0.5
        else np.sin(steps / day / 58.13 + random.random() * 7)
    )


def _leisure(random, steps, day, days_off):
    """How much each step is like a Sunday, from 0 to about 1."""
    days = np.array([0, 0, 0, 0, random.uniform(0, 0.2), random.uniform(0.4, 1), 1]) + random.normal(0, 0.04, 7)
    if random.random() < 0.2:
        days = np.roll(days, random.integers(7)) if random.random() < 0.5 else random.random(7)
    leisure = days[(steps - int(random.normal(0.08, 0.08) * day)) // day % 7]
    if random.random() < 0.7:
        leisure = np.maximum(leisure, days_off * random.uniform(0.6, 1.1))
    memory = day * log_uniform(random, 0.005, 0.08)
    return persistent(leisure, memory) * (1 - np.exp(-1 / memory))


def _opening_hours(random, steps, day):
    """From 0 at night to about 1: a plateau with rush hours."""
    hours = np.arange(day) / day * 24
    opens, closes, edge = random.normal(7.5, 1.2), random.normal(19.5, 2), log_uniform(random, 0.15, 2)
    profile = 1 / (1 + np.exp((opens - hours) / edge)) / (1 + np.exp((hours - closes) / (edge * random.uniform(1, 2))))
    for _ in range(random.integers(0, 4)):
        peak = np.exp(-0.5 * ((hours - random.uniform(opens, closes)) / log_uniform(random, 0.5, 3)) ** 2)
        profile = profile * (1 + log_uniform(random, 0.1, 1.5) * peak)
    return (profile / (profile.max() + 1e-9))[steps % day]


def activity(random, steps, day, days_off):
    """Traffic, calls or visits: a working day and a day off, whose heights wander."""
    length, leisure = len(steps), _leisure(random, steps, day, days_off)
    working = _opening_hours(random, steps, day)
    resting = (_opening_hours(random, steps, day) if random.random() < 0.7 else working) * random.uniform(0, 1.1)
    resting = resting * (random.random() < 0.85)
    profile = np.maximum(working + leisure * (resting - working), 0)
    height = log_uniform(random, 0.02, 0.35) * _drift(random, length, day)
    height += log_uniform(random, 0.02, 0.3) * _year(random, steps, day) * (random.random() < 0.5)
    height += random.normal(0, log_uniform(random, 0.01, 0.25), length // day + 3)[steps // day - steps[0] // day]
    height += shape(random, steps, 7 * day) * log_uniform(random, 0.01, 0.1)
    height += season(random, steps, day) * log_uniform(random, 0.02, 0.3)
    if random.random() < 0.3:  # holidays and road works
        height += random.normal(-0.3, 0.4) * spells(random, length, day * log_uniform(random, 1, 20), 60 * day)
    floor = log_uniform(random, 0.01, 1.5) * (random.random() < 0.85)
    values = (profile + floor * np.exp(0.1 * _drift(random, length, day))) * np.exp(height)
    if random.random() < 0.3:
        values *= np.exp(log_uniform(random, 0.02, 0.3) * _noise(random, length, day))
        return random.poisson(values * log_uniform(random, 1, 500)).astype(float)
    values += values ** random.uniform(0.5, 1) * log_uniform(random, 0.01, 0.4) * _noise(random, length, day)
    if random.random() < 0.15:  # speeds, which a jam brings down from their usual
        return 1 / (1 + (np.maximum(values, 0) / values.mean() / random.uniform(1, 3)) ** random.uniform(1, 5))
    return np.maximum(values, 0)


def load(random, steps, day, days_off):
    """Loads and prices: a daily wave on a level that wanders, with spikes and switches."""
    length, wave = len(steps), season(random, steps, day)
    if random.random() < 0.6:
        other = shape(random, steps, day) * 0.5 - random.uniform(0, 0.7) * wave - random.random() * 1.5
        wave = wave + _leisure(random, steps, day, days_off) * other * log_uniform(random, 0.15, 1.3)
    drift = _drift(random, length, day)
    if random.random() < 0.5:
        wave *= np.exp(random.normal(0, 0.2) * drift + log_uniform(random, 0.05, 0.5) * wander(random, length, 2 * day))
    signal = wave * log_uniform(random, 0.15, 6) * (random.random() < 0.95) + drift
    if random.random() < 0.45:
        year = _year(random, steps, day)
        signal += year * log_uniform(random, 0.3, 3) + year * shape(random, steps, day) * log_uniform(random, 0.05, 0.8)
    if random.random() < 0.3:
        signal += regimes(random, length, day * log_uniform(random, 0.5, 60)) * log_uniform(random, 0.3, 3)
    if random.random() < 0.1:
        signal += (steps - steps[0]) / day * random.normal(0.02, 0.05)
    noise = log_uniform(random, 0.02, 1.2)
    signal += noise * _noise(random, length, day) * np.exp(random.normal(0, 0.3) * standard(wave).clip(-2, 2))
    if random.random() < 0.3:
        bursts = (random.random(length) < log_uniform(random, 0.02, 1) / day) * random.gamma(2, 1.5, length)
        signal += persistent(bursts * pick(random, -1, 1, 1), day * log_uniform(random, 0.005, 0.2))
    signal, kind = standard(signal), random.random()
    if kind < 0.35:
        return np.exp(signal * log_uniform(random, 0.05, 0.9))
    values = signal + (random.normal(1, 2) if kind < 0.6 else log_uniform(random, 2.5, 15))
    return np.maximum(values, 0) if kind < 0.45 else values


def weather(random, steps, day, _days_off):
    """Temperature, wind, pollution or rain: fronts that last for days, and the sun's daily and yearly waves."""
    length, year = len(steps), np.sin(steps / day / 58.13 + random.random() * 7)
    memory = day * log_uniform(random, 0.3, 5)
    fronts = standard(persistent(wander(random, length, memory), memory * log_uniform(random, 0.01, 0.5)))
    clear = np.exp(random.uniform(0.1, 0.6) * wander(random, length, day * log_uniform(random, 0.5, 3)) + 0.4 * year)
    wave = np.sin(2 * np.pi * (steps / day + random.random())) + 0.25 * shape(random, steps, day)
    signal = fronts + wave * clear * log_uniform(random, 0.05, 2) + year * log_uniform(random, 0.2, 4)
    signal = standard(signal + log_uniform(random, 0.02, 0.8) * _noise(random, length, day))
    return pick(
        random,
        signal + random.normal(1, 2),
        signal + log_uniform(random, 3, 100),
        np.exp(signal * random.uniform(0.3, 1)),
        np.tanh(signal * random.uniform(0.3, 1.2) + random.normal(0.3, 0.5)) + 1,
        np.maximum(signal + random.uniform(-1.5, 1.5), 0) ** random.uniform(1, 2),
    )


def tide(random, steps, day, _days_off):
    """A daily wave that hardly changes, on a smooth level, with little noise."""
    length = len(steps)
    wave = np.sin(2 * np.pi * (steps / day + random.random())) + shape(random, steps, day) * log_uniform(
        random, 0.05, 1
    )
    slow = [
        standard(persistent(wander(random, length, memory), memory)) for memory in day * log_uniform(random, 0.5, 20, 2)
    ]
    wave *= 1 + slow[0] * log_uniform(random, 0.005, 0.15)
    wave += slow[1] * log_uniform(random, 0.02, 0.8) + _noise(random, length, day) * log_uniform(random, 0.002, 0.05)
    return wave - wave.min() + log_uniform(random, 0.5, 10)


def sunlight(random, steps, day, _days_off):
    length, year = len(steps), np.sin(steps / day / 58.13 + random.random() * 7)
    height = np.maximum(np.sin(2 * np.pi * (steps / day + random.random())) + random.uniform(0.05, 0.5) * year, 0)
    clouds = wander(random, length, day * log_uniform(random, 0.2, 2)) + random.uniform(0.1, 0.7) * _noise(
        random, length, day
    )
    clear = 1 / (1 + np.exp(-clouds * random.uniform(0.7, 2.5) - random.uniform(0, 2.5)))
    return height ** random.uniform(0.4, 1.4) * (0.08 + clear)


def machine(random, steps, day, days_off):
    """A server or a pump: flat stretches, jobs that run by the clock, bursts and a ceiling."""
    length, base = len(steps), log_uniform(random, 0.01, 3) * (random.random() < 0.8)
    values = base * np.exp(log_uniform(random, 0.005, 0.4) * _noise(random, length, day))
    if random.random() < 0.5:
        values *= np.exp(log_uniform(random, 0.05, 1) * regimes(random, length, day * log_uniform(random, 0.1, 30)))
    if random.random() < 0.5:
        period = max(pick(random, day // 24, day // 6, day // 4, day, day, 7 * day), 2)
        running = (steps + random.integers(period)) % period < max(period * log_uniform(random, 0.01, 0.5), 1)
        values += running * log_uniform(random, 0.2, 5) * np.exp(0.3 * _noise(random, length, day))
    if random.random() < 0.7 or not base:
        stay = log_uniform(random, 0.5, day)
        busy = spells(random, length, stay, stay * log_uniform(random, 0.5, 100))
        values += (
            busy * log_uniform(random, 0.2, 5) * np.exp(log_uniform(random, 0.02, 1) * _noise(random, length, day))
        )
    if random.random() < 0.3:
        values += activity(random, steps, day, days_off) / log_uniform(random, 0.5, 20)
    return np.minimum(values, np.quantile(values, random.uniform(0.7, 1))) if random.random() < 0.15 else values
