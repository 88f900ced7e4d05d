"""Everyday series, made up, for the tests of what a forecast makes of them."""

from datetime import datetime

import numpy as np
import polars as pl

import foretell as ft

WEEK = np.array([0.9, 0.8, 1.0, 1.0, 1.3, 1.4, 0.7])
STEPS_IN_A_YEAR = {"1mo": 12, "1q": 4, "1w": 52.18, "1d": 365.25, "1h": 8766}


def times(count, step="1mo", start=datetime(2016, 1, 1)):
    return pl.select(pl.lit(start).dt.offset_by(pl.format(f"{{}}{step[1:]}", pl.int_range(count)))).to_series()


def table(values, step="1mo", **start):
    """From [steps] or [series, steps]. NaN leaves the row out."""
    values = np.atleast_2d(values).astype(float)
    names = np.repeat([f"s{index:03}" for index in range(len(values))], values.shape[1])
    dates = pl.concat([times(values.shape[1], step, **start)] * len(values))
    return pl.DataFrame({"item": names, "time": dates, "sales": values.ravel()}).drop_nans()


def run(values, horizon, step="1mo", **options):
    return ft.forecast(
        table(values, step), horizon, time="time", target="sales", by="item", **{"preset": "fast"} | options
    )


def mean(result):
    return result.table["forecast"].to_numpy().reshape(result.table["item"].n_unique(), -1).squeeze()


def codes(result):
    return {note.code for note in result.notes}


def trade(count, step="1mo", noise=0.06, seed=0):
    """Growing slowly, with the calendar's seasons."""
    steps, year = np.arange(count), STEPS_IN_A_YEAR[step]
    short = {"1d": WEEK[steps % 7], "1h": 1 + 0.5 * np.sin(steps * np.pi / 12)}.get(step, 1.0)
    usual = 400 * (1 + 0.03 * steps / year) * (1 + 0.15 * np.cos(2 * np.pi * steps / year)) * short
    return usual * np.random.default_rng(seed).lognormal(0, noise, count)
