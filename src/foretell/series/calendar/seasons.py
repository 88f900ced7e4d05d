"""Seasons that the calendar does not settle, above all those of plain step numbers."""

import numpy as np

from foretell.arrays import Floats
from foretell.series.panel import Panel

_MOST_SERIES, _MOST_STEPS = 40, 3000
_SHORT = 60  # every season up to this length is tried; longer ones only at peaks of the autocorrelation
_STRENGTH = 4.5  # in standard deviations; high, because many lengths are tried


def early_values(panel: Panel) -> Floats:
    """[series, steps]; some of the longest series, standardised, without their last third, which backtests hold out."""
    chosen = np.argsort(-panel.lengths, kind="stable")[: max(_MOST_SERIES, len(panel) // 2)]
    sample = panel.take(chosen[:: -(-len(chosen) // _MOST_SERIES)])
    lengths = np.minimum(sample.lengths - sample.lengths // 3, _MOST_STEPS)
    steps = np.arange(lengths.max())
    values = np.where(steps < lengths[:, None], sample.at(sample.first[:, None] + steps), np.nan)
    values = values[np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)]
    if not len(values):
        return values
    values -= np.nanmean(values, axis=1, keepdims=True)
    return values / np.nanmax(np.abs(values), axis=1, keepdims=True)


def find_seasons(panel: Panel) -> tuple[float, ...]:
    """At most two lengths, ascending; none if the calendar's own will do."""
    weeks = panel.calendar.weeks
    if (
        len(weeks) == 12 and panel.lengths.max() <= 24
    ):  # too few to learn a year from, but each quarter has a long period
        return (3.0,)
    if panel.calendar.unit != "step":
        return ()
    values = early_values(panel)
    if not values.size or values.shape[1] < 8:
        return ()
    values = _detrended(values)
    first = _best(values, [*range(2, _SHORT + 1), *_peaks(values)])
    if first is None:
        return ()
    if first > _SHORT:
        inner = _best(values, [length for length in range(2, _SHORT + 1) if first % length == 0], least_share=0.2)
        return (float(inner), float(first)) if inner else (float(first),)
    rest = _deseasoned(values, first)
    second = _best(rest, [length for length in (7 * first, *_peaks(rest)) if length > 2 * first])
    return (float(first), float(second)) if second else (float(first),)


def _detrended(values: Floats) -> Floats:
    known = ~np.isnan(values)
    steps = np.arange(values.shape[1]) - (known * np.arange(values.shape[1])).sum(1, keepdims=True) / known.sum(
        1, keepdims=True
    )
    slopes = np.nansum(values * steps, axis=1, keepdims=True) / (known * steps**2).sum(axis=1, keepdims=True)
    rest = values - slopes * steps
    return np.where(np.abs(rest) < 1e-9, rest * 0, rest)  # a straight line leaves only rounding, which can repeat


def _peaks(values: Floats) -> list[int]:
    steps = values.shape[1]
    power = (np.abs(np.fft.rfft(np.nan_to_num(values), 2 * steps)) ** 2).sum(axis=0)
    correlation = np.fft.irfft(power)[: steps // 2]
    inner = correlation[1:-1]
    peaks = np.flatnonzero((inner > correlation[:-2]) & (inner >= correlation[2:])) + 1
    peaks = peaks[peaks > _SHORT]
    best = peaks[np.argsort(-correlation[peaks], kind="stable")[:4]]
    return sorted({int(peak) + shift for peak in best for shift in range(-2, 3)})


def _deseasoned(values: Floats, length: int) -> Floats:
    series, steps = values.shape
    cycles = np.pad(values, ((0, 0), (0, -steps % length)), constant_values=np.nan).reshape(series, -1, length)
    counts = np.maximum((~np.isnan(cycles)).sum(axis=1, keepdims=True), 1)
    return (cycles - np.nansum(cycles, axis=1, keepdims=True) / counts).reshape(series, -1)[:, :steps]


def _best(values: Floats, lengths: list[int], least_share: float = 0.0) -> int | None:
    scores = [(*_score(values, length), length) for length in lengths if 2 * length <= values.shape[1]]
    passed = [
        (gain, -length) for gain, strength, share, length in scores if strength > _STRENGTH and share >= least_share
    ]
    return -max(passed)[1] if passed else None


def _score(values: Floats, length: int) -> tuple[float, float, float]:
    """What a season gains by Akaike's criterion, how sure that is, and the share of the variance that it explains."""
    rest = _deseasoned(values, length)
    # Wandering series would pass the test by chance, so each step's dependence on the one before is taken out first.
    memory = np.nansum(rest[:, 1:] * rest[:, :-1], axis=1) / (np.nansum(rest[:, :-1] ** 2, axis=1) + 1e-12)
    counts = (~np.isnan(values)).sum(axis=1)
    memory = np.clip(memory + (2 + 4 * np.abs(memory)) / counts, 0, 1)
    white = values[:, 1:] - memory[:, None] * values[:, :-1]
    counts = (~np.isnan(white)).sum(axis=1)
    usable = counts >= 2 * length - 1
    if not usable.any():
        return 0.0, 0.0, 0.0
    before, after = (np.nansum(_deseasoned(white[usable], each) ** 2, axis=1) + 1e-12 for each in (1, length))
    counts = counts[usable]
    used, left = (length - 1) * len(counts), float(np.maximum(counts - length - 2, 1).sum())
    share = float(np.average(1 - after / before, weights=counts))
    ratio = (max(share, 0) / used / (max(1 - share, 1e-12) / left)) ** (1 / 3)
    # Paulson's normal approximation to the F distribution.
    strength = ((1 - 2 / 9 / left) * ratio - (1 - 2 / 9 / used)) / np.sqrt(2 / 9 / left * ratio**2 + 2 / 9 / used)
    gain = float((counts * np.log(before / after)).sum() - 3 * used)
    return gain, float(strength), float(1 - np.nansum(rest**2) / (np.nansum(values**2) + 1e-12))
