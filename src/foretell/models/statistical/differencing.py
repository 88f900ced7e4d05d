"""How often to difference a series until it is stationary, doing so, and undoing it."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.models.statistical.per_series import History

_STRONG_SEASON = 0.4
# KPSS's critical values: 5% for a first difference, and 1% for a second, which extrapolates the latest slope for ever.
_CRITICAL = (0.463, 0.739)


def choose_differences(history: History) -> Integers:
    """[series, 2]; ordinary differences by KPSS tests, after a seasonal one where the season is strong."""
    counts = np.zeros((len(history), 2), dtype=np.int64)
    counts[:, 1] = (_seasonal_strength(history) > _STRONG_SEASON) & (history.lengths >= 2 * history.season + 4)
    for done, critical in enumerate(_CRITICAL):
        unsettled = _kpss(difference(history, counts)) > critical
        counts[:, 0] += unsettled & (counts[:, 0] == done) & (counts.sum(axis=1) < 2)
    # Too short to test, and a random walk is the safer guess.
    counts[(history.lengths > 1) & (history.lengths < 10), 0] = 1
    return counts


def difference(history: History, counts: Integers) -> History:
    """Each series differenced `counts` [series, 2] times: ordinarily, and by the season."""
    lags, coefficients = _polynomials(counts, history.season)
    lost = np.minimum(counts @ [1, history.season], history.lengths)
    lengths = history.lengths - lost
    points = spans(history.starts + lost, lengths)
    values = np.zeros(len(points))
    for lag, coefficient in zip(lags, coefficients.T, strict=True):
        values += np.repeat(coefficient, lengths) * history.values[np.maximum(points - lag, 0)]
    return replace(history, values=values, starts=offsets(lengths), ends=np.cumsum(lengths))


def integrate(changes: Floats, counts: Integers, season: int, history: History | None) -> Floats:
    """Undo `difference` on what follows the history [series, models, horizon]; without one, from a past of zeros."""
    lags, coefficients = _polynomials(counts, season)
    depth = lags[-1]
    values = np.concatenate([np.zeros((*changes.shape[:2], depth)), changes], axis=2)
    if history is not None:
        recent = np.maximum(history.ends[:, None] - np.arange(depth, 0, -1), history.starts[:, None])
        values[:, :, :depth] = history.values[recent][:, None]
    for step in range(depth, values.shape[2]):
        values[:, :, step] -= (values[:, :, step - lags[1:]] * coefficients[:, None, 1:]).sum(axis=2)
    return values[:, :, depth:]


def _polynomials(counts: Integers, season: int) -> tuple[Integers, Floats]:
    """(1 - B)^d (1 - B^season)^D, as the lags that any series uses and the coefficients [series, lags] at them."""
    coefficients = np.zeros((len(counts), 1 + (counts @ [1, season]).max()))
    coefficients[:, 0] = 1.0
    for lag, times in zip((1, season), counts.T, strict=True):
        for done in range(times.max()):
            coefficients[times > done, lag:] -= coefficients[times > done, :-lag]
    lags = np.flatnonzero(coefficients.any(axis=0))
    return lags, coefficients[:, lags]


def _padded(history: History) -> Floats:
    """[series, longest]; each series less its mean, then zeros."""
    inside = np.arange(max(history.lengths.max(), 1)) < history.lengths[:, None]
    table = np.zeros(inside.shape)
    table[inside] = history.values
    return (table - table.sum(axis=1, keepdims=True) / np.maximum(history.lengths, 1)[:, None]) * inside


def _kpss(history: History) -> Floats:
    """The statistic for stationarity about a level."""
    centred, lengths = _padded(history), history.lengths
    bandwidth = np.floor(3 * np.sqrt(lengths) / 13) + 1
    long_run = (centred**2).sum(axis=1)
    for lag in range(1, int(bandwidth.max())):
        long_run += 2 * np.maximum(1 - lag / bandwidth, 0) * (centred[:, lag:] * centred[:, :-lag]).sum(axis=1)
    return (np.cumsum(centred, axis=1) ** 2).sum(axis=1) / (lengths * long_run + 1e-12)


def _seasonal_strength(history: History) -> Floats:
    """The share of the variance about the trend that the season explains."""
    figures, noise = history.raw_seasonal_figures(relative=False, memory=0.85)
    signal = np.maximum((figures**2).mean(axis=1) - noise, 0.0)
    cycles = np.minimum(history.lengths / history.season - 0.5, 12)
    return signal / (signal + noise * cycles + 1e-12)
