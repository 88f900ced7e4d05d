"""Small made-up panels for the tests of the decomposition, its explanations and its surprises."""

import numpy as np
import polars as pl

from foretell.arrays import offsets
from foretell.models import Decomposition, Task
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn, Drivers, Panel

DAILY = Calendar("day")


def panel_of(*series, calendar=DAILY, first=0, drivers=None):
    """`drivers` maps a name or a DriverColumn to its values, which every series shares."""
    lengths = np.array([len(values) for values in series])
    starts, known = offsets(lengths), None
    if drivers:
        columns = tuple(DriverColumn(key, key) if isinstance(key, str) else key for key in drivers)
        known = Drivers(columns, np.column_stack(list(drivers.values())).astype(float), np.zeros_like(starts))
    values = np.concatenate(series).astype(float)
    return Panel(values, starts, starts + lengths, np.full(len(series), first), calendar, pl.DataFrame(), known)


def predicted(panel, horizon, **settings):
    model, task = Decomposition(**settings), Task(horizon)
    return model.predict(model.fit(panel, task), panel, task)


def noise(count, size=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def wave(steps, period):
    return np.sin(2 * np.pi * steps / period)
