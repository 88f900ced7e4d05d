"""Learning each series' norms: the forecaster's decomposition, and running medians of what it leaves."""

from statistics import NormalDist

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, spans
from foretell.explore.anomalies.norms import Norms, Seasons, Units
from foretell.models.base import State, Task
from foretell.models.decomposition import Decomposition
from foretell.models.decomposition.batches import LONGEST_HISTORY, Batch, batches, for_each
from foretell.models.decomposition.projection import trend_at
from foretell.models.decomposition.terms import SEASON, RegressionTerms
from foretell.series.panel import Panel

_MODEL = Decomposition()
_LEAST_WINDOW = 25  # steps of the running median that the slow expectation follows
_CYCLES_FOR_PROFILE = 12
_CHANCE = 0.05  # of any false alarm in a series of Gaussian noise
_BOUNDED_WANDER = 4.0  # the most variance that a level within bounds has, over that of the points about it
_WALK_GROWTH = 15  # a walk's variance after another history's length, over its variance about its own line
_LEAST_SCALE = 1e-3  # of the series' own spread, so that rounding in an exact pattern is no surprise


def learn_norms(panel: Panel, threads: int = 1) -> Norms:
    """`panel` has no drivers."""
    state = _MODEL.fit(panel, Task(1, threads=threads))
    logged, centre = state["multiplicative"], state["centre"]
    least = np.exp(np.where(logged, centre, 0) - 7)
    units = Units(logged, state["lift"], least, centre, np.where(state["length"] > 0, state["scale"], 1))
    seasons = _seasons(RegressionTerms.of(_MODEL, panel), state)
    level, near = np.zeros((2, len(panel.values)))
    profile, scales = np.zeros((len(panel), _profile_length(panel))), np.full((len(panel), 2), np.nan)
    drift, rebound, wander = np.zeros((3, len(panel)))

    def learn_some(batch: Batch) -> None:
        own, rows, chosen = batch.own(state), panel.take(batch.chosen), batch.chosen
        positions = _positions(rows)
        series = np.repeat(chosen, positions.shape[1])
        adjusted = units.standard(rows.at(positions).ravel(), series)
        adjusted -= seasons.at(panel.calendar, positions.ravel(), series, 1)
        # Before the steps that it was fitted on, the trend is level.
        path = trend_at(batch.terms, own, np.maximum(positions, own["first"][:, None]))
        path += _running_median(adjusted.reshape(path.shape) - path, _window(batch))
        residuals = adjusted.reshape(path.shape) - path
        profile[chosen] = _profile(residuals, rows.first, profile.shape[1])
        residuals -= profile[chosen[:, None], positions % profile.shape[1]]
        neighbours = _neighbours(residuals)
        _scatter(rows, path, level)
        _scatter(rows, neighbours, near)
        scales[chosen] = _scales(residuals, residuals - neighbours)
        drift[chosen], rebound[chosen], wander[chosen] = _drift(path, rows.lengths, scales[chosen, 0])

    for_each(learn_some, batches(_MODEL, panel, state["length"]), threads)
    # Among many points, some lie far out by chance.
    threshold = -NormalDist().inv_cdf(_CHANCE / 4 / max(int(panel.lengths.sum()), 100))
    places, doubt = (panel.first, panel.starts, panel.lengths), 60 / np.maximum(panel.lengths, 30)
    # A level that strays much further than the points do from it is a random walk, and will not keep to its range.
    # Noise is no part of that, and is known from the neighbouring points.
    slow, noise = scales.T**2
    doubt += _WALK_GROWTH * np.fmax(wander**2 - _BOUNDED_WANDER * np.maximum(slow - noise, slow / 4), 0) / slow
    return Norms(units, seasons, *places, level, near, profile, scales, drift, rebound, doubt, wander, threshold)


def _seasons(terms: RegressionTerms, state: State) -> Seasons:
    """The waves and days of the month that any series has."""
    coefficients = state["coefficients"]
    periods = np.array([season.period / harmonic for season in terms.seasons for harmonic in season.harmonics])
    blocks = (coefficients[:, terms.slices[SEASON + season.name]] for season in terms.seasons)
    pairs = np.hstack([coefficients[:, :0], *blocks]).reshape(len(coefficients), len(periods), 2)
    used, days = pairs.any(axis=(0, 2)), coefficients[:, terms.slices["day_of_month"]]
    cosines, sines = (np.ascontiguousarray(pairs[:, used, side]) for side in (0, 1))
    return Seasons(periods[used], cosines, sines, days if days.any() else days[:, :0])


def _drift(level: Floats, lengths: Integers, noise: Floats) -> tuple[Floats, Floats, Floats]:
    """The slope of the line that the level keeps to, the way back to it from the last level, and how far it strays."""
    inside = np.arange(level.shape[1]) < lengths[:, None]
    steps = (np.arange(level.shape[1]) - (lengths[:, None] - 1) / 2) * inside
    level = (level - level.mean(axis=1, where=inside, keepdims=True)) * inside
    spread = np.maximum((steps**2).sum(axis=1), 1)
    slope = (steps * level).sum(axis=1) / spread
    # Any wandering level has some slope in hindsight, and so has noise.
    slope *= (slope**2 * spread / ((level**2).sum(axis=1) + noise**2)) ** 2
    strays = level - slope[:, None] * steps
    return slope, -strays[np.arange(len(level)), lengths - 1], np.sqrt((strays**2).sum(axis=1) / lengths)


def _positions(panel: Panel) -> Integers:
    return panel.first[:, None] + np.arange(panel.lengths.max())


def _scatter(panel: Panel, padded: Floats, flat: Floats) -> None:
    flat[spans(panel.starts, panel.lengths)] = padded[np.arange(padded.shape[1]) < panel.lengths[:, None]]


def _window(batch: Batch) -> int:
    """Long enough that an episode cannot carry the median with it."""
    return max(_LEAST_WINDOW, batch.steps // 10) | 1


def _running_median(values: Floats, window: int) -> Floats:
    """Centred, along each row, over the known values; 0 where there are none."""
    apart = np.pad(values, ((0, 0), (0, window // 2)), constant_values=np.nan)
    medians = pl.Series(apart.ravel(), nan_to_null=True).rolling_median(window, min_samples=1, center=True)
    return medians.fill_null(0).to_numpy().reshape(apart.shape)[:, : values.shape[1]]


def _quantile(values: Floats, level: float) -> Floats:
    """Of the known values along the last axis; 0 where there are none. Of three or more, never the largest."""
    ordered = np.sort(values, axis=-1)
    top = np.maximum(np.isfinite(values).sum(axis=-1, keepdims=True) - 1, 0)
    rank = np.clip(level * top, 0, np.maximum(top - 1, top / 2))
    low, high = (np.take_along_axis(ordered, side(rank).astype(int), axis=-1)[..., 0] for side in (np.floor, np.ceil))
    return np.nan_to_num((low + high) / 2)


def _profile_length(panel: Panel) -> int:
    """The longest whole season that the longest series shows often enough."""
    most = min(panel.lengths.max(initial=0), LONGEST_HISTORY) / _CYCLES_FOR_PROFILE
    return int(max((season for season in panel.calendar.seasons if season.is_integer() and season <= most), default=1))


def _profile(residuals: Floats, first: Integers, season: int) -> Floats:
    """[series, season]; the median residual at each calendar position modulo the season."""
    padded = np.pad(residuals, ((0, 0), (0, -residuals.shape[1] % season)), constant_values=np.nan)
    cycles = padded.reshape(len(padded), -1, season).transpose(0, 2, 1)
    medians = np.where(np.isfinite(cycles).sum(axis=2) >= _CYCLES_FOR_PROFILE, _quantile(cycles, 0.5), 0)
    return np.take_along_axis(medians, (np.arange(season) - first[:, None]) % season, axis=1)


def _neighbours(residuals: Floats) -> Floats:
    """The median of each point and the two on either side, which drops a spike but keeps the edge of an episode."""
    padded = np.pad(residuals, ((0, 0), (2, 2)), constant_values=np.nan)
    return _quantile(np.stack([padded[:, start : start + residuals.shape[1]] for start in range(5)], axis=-1), 0.5)


def _scales(from_slow: Floats, from_near: Floats) -> Floats:
    """[series, 2]; the standard deviations that Gaussian noise would have, going by a quantile of each distance."""
    # Episodes may fill a good part of a series. Spikes are rare, and if they are common they are no surprise.
    slow, body, near = (
        _quantile(np.abs(distances), level) / NormalDist().inv_cdf((1 + level) / 2)
        for distances, level in ((from_slow, 0.8), (from_near, 0.95), (from_near, 0.99))
    )
    # Where most points lie on the line, as with sparse sales, only the spikes tell what is usual.
    scales = np.stack([np.maximum(slow, np.where(slow > near / 5, body, near)), near], axis=1)
    # A fit to few points hugs them, and their quantiles are unsure.
    return np.maximum(scales, _LEAST_SCALE) * (1 + 8 / np.maximum(np.isfinite(from_slow).sum(axis=1), 1))[:, None]
