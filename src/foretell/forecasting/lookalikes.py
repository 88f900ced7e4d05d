"""Forecasts for series without a history, from the series most like them.

The level is a sum of random effects, one for each attribute, so its error grows with what has not been seen of a new
series' kind. Season, trend and response to drivers are those of its look-alikes' own forecasts, brought to that level.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, offsets, spans
from foretell.forecasting.distribution import CEILING, FLOOR, NORMAL_SCORES, Distribution
from foretell.forecasting.options import Bounds
from foretell.forecasting.totals.hierarchy import Hierarchy
from foretell.metrics import mean_of_known
from foretell.models.base import MIDDLE
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.dataset import Dataset
from foretell.series.panel import Panel

_LOOKALIKES, _NAMED = 8, 3
_ROUNDS = 30
_PRIOR_SPREAD = 0.7  # of logarithms of levels; it counts as one series


def without_history(given: Dataset, hierarchy: Hierarchy | None) -> Flags:
    """[series]; the new ones, and the totals of nothing else."""
    new = given.without_history
    return np.append(new, hierarchy.summing() @ (1.0 - new) == 0) if hierarchy else new


def fill_new(
    forecasts: Distribution,
    given: Dataset,
    panel: Panel,
    hierarchy: Hierarchy | None,
    what_if: Callable[[Integers, Panel], Distribution],
    bounds: Bounds | None,
) -> Note:
    """Write the new series into `forecasts`, and add them to their totals."""
    new, parts = given.without_history, slice(len(given.panel))
    planned = len(given.known.values) if given.known else 0
    own, note = _forecast_new(panel.take(parts), new, forecasts.take(parts), what_if, planned, bounds)
    assert own.support is not None
    assert forecasts.support is not None
    for array in (forecasts.mean, forecasts.quantiles, forecasts.support):
        array[without_history(given, hierarchy)] = 0.0
    forecasts.put(np.flatnonzero(new), own)
    if hierarchy:
        summing, totals = hierarchy.summing()[:, new], forecasts.take(slice(hierarchy.parts, None))
        # New series share their look-alikes, so their errors are taken to add up, apart from the others'.
        added = (summing @ own.quantiles.reshape(len(own.mean), -1)).reshape(totals.quantiles.shape)
        spread = np.sign(NORMAL_SCORES) * np.hypot(totals.offsets, added - added[..., [MIDDLE]])
        totals.quantiles[:] = (totals.centre + added[..., MIDDLE])[..., None] + spread
        totals.mean[:] += summing @ own.mean
        forecasts.support[hierarchy.parts :] += summing @ own.support
    return note


def _forecast_new(
    panel: Panel,
    new: Flags,
    forecasts: Distribution,
    what_if: Callable[[Integers, Panel], Distribution],
    planned: int,
    bounds: Bounds | None,
) -> tuple[Distribution, Note]:
    """[new series], from the others' `forecasts`. `what_if` forecasts some of those again, and the first `planned`
    columns of the drivers are the user's."""
    arrivals, horizon = np.flatnonzero(new), forecasts.mean.shape[1]
    end = panel.last[arrivals[0]]
    recent = panel.at(end - np.arange(int(np.clip(panel.calendar.year, 12, 400))))
    level, relative = mean_of_known(recent, axis=1), not (recent < 0).any()
    # A series that has ended or stopped says nothing of what is to come.
    usable = ~new & np.isfinite(level)
    for wanted in (panel.last == end, (forecasts.mean.max(axis=1) > 0.2 * level) & (level > 0) | (not relative)):
        usable = usable & wanted if (usable & wanted).any() else usable
    old = np.flatnonzero(usable)
    relative = relative and bool((level[old] > 0).all())
    heights, shapes = np.log(level[old]) if relative else level[old], np.nan_to_num(recent[old] - level[old, None])

    kinds = _kinds(panel, old)
    prior = _PRIOR_SPREAD**2 if relative else float(np.mean(shapes**2)) + 1e-30
    height, doubt, importance = _levels(heights, kinds[:, old], kinds[:, new], prior)
    importance = 0.25 * importance + [_sharing(shapes, own) for own in kinds[:, old]] + 0.02
    chosen, weights = np.empty((2, len(arrivals), min(_LOOKALIKES, len(old))))
    for row, series in enumerate(arrivals):
        same = importance @ (kinds[:, old] == kinds[:, [series]]) / (importance.sum() or 1.0)
        likeness = 10 * same - 0.5 * np.abs(heights - height[row]) / np.sqrt(heights.var() + prior)
        chosen[row] = best = np.argsort(-likeness, kind="stable")[:_LOOKALIKES]
        weights[row] = np.exp(likeness[best] - likeness[best[0]])
    alike, weights = old[chosen.astype(np.int64)], weights / weights.sum(axis=1, keepdims=True)

    theirs, launched = forecasts.take(alike.ravel()), np.ones((len(arrivals), horizon), dtype=bool)
    if panel.drivers and planned:
        rows = (panel.drivers.starts + panel.lengths)[arrivals, None] + np.arange(horizon)
        plans = panel.drivers.values[rows][..., :planned]
        given = np.isfinite(plans).sum(axis=2).cumsum(axis=1)
        launched = (given > 0) | (given[:, -1:] == 0)
        theirs = what_if(alike.ravel(), _under(panel.take(alike.ravel()), plans.repeat(alike.shape[1], axis=0)))
    assert theirs.support is not None
    support = np.zeros((len(arrivals), 3))
    support[:, FLOOR] = theirs.support[:, FLOOR].reshape(alike.shape).min(axis=1)
    support[:, CEILING] = theirs.support[:, CEILING].reshape(alike.shape).max(axis=1)
    for side, bound in zip((FLOOR, CEILING), bounds or (), strict=False):
        support[:, side] = support[:, side] if bound is None else bound

    values = np.concatenate([theirs.quantiles, theirs.mean[..., None]], axis=2).reshape(*alike.shape, horizon, -1)
    move = (height[:, None] - heights[chosen.astype(np.int64)])[..., None, None]
    values = np.maximum(values, 0) * np.exp(move) if relative else values + move
    # The mean of a doubtful level lies above its median, though only by as much as levels were seen to differ.
    skew = np.exp(np.minimum(doubt, heights.var()) / 2)[:, None] if relative else 1.0
    mean = np.einsum("na,nah->nh", weights, values[..., -1]) * skew
    lift = 0.1 * np.exp(height)[:, None, None] if relative else 0.0  # so that a 0 has a logarithm
    values = np.log(values[..., :-1] + np.expand_dims(lift, -1)) if relative else values[..., :-1]
    pooled = np.einsum("na,nahk->nhk", weights, values)
    median = pooled[..., [MIDDLE]]
    discord = np.einsum("na,nahk->nhk", weights, (values[..., [MIDDLE]] - median[:, None]) ** 2)
    spread = np.hypot(pooled - median, np.sqrt(doubt[:, None, None] + discord) * NORMAL_SCORES)
    quantiles = median + np.sign(NORMAL_SCORES) * spread
    quantiles = np.exp(quantiles) - lift if relative else quantiles
    mean = np.clip(mean * launched, support[:, [FLOOR]], support[:, [CEILING]])

    def names(series: Integers) -> list[str]:
        return [" / ".join(map(str, panel.keys.row(index))) for index in series[:_NAMED].tolist()]

    like = [names(own[share > 0.2 * share[0]]) for own, share in zip(alike[:_NAMED], weights, strict=False)]
    note = wording.series_without_history(names(arrivals), len(arrivals), like)
    return Distribution(mean, quantiles * launched[..., None], support), note


def _kinds(panel: Panel, old: Integers) -> Integers:
    """[attributes, series]; numbers for the values of each that `old` series share. An unknown one is like no other.

    A number may be a code or a size, so it counts both by its value and by the half and the fifth that it lies in.
    """
    kinds = []
    for column in panel.described():
        ways = [column]
        if column.dtype == pl.Float64 and column.name not in panel.keys.columns:
            ways += [(column.rank() * parts / (column.count() + 1)).floor() for parts in (2, 5)]
        for way in ways:
            codes = way.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
            kinds.append(np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes))
    distinct = {np.unique(own, return_inverse=True)[1].tobytes(): own for own in kinds}
    # A name that each series has to itself says nothing.
    telling = [own for own in distinct.values() if np.isin(np.delete(own, old), own[old]).any() or _repeats(own[old])]
    return np.array(telling, dtype=np.int64).reshape(-1, len(panel))


def _repeats(codes: Integers) -> bool:
    return bool(np.bincount(codes).max() > 1)


def _levels(heights: Floats, old: Integers, new: Integers, prior: float) -> tuple[Floats, Floats, Floats]:
    """Each new series' expected height and its variance, and each attribute's share of all variance; by EM."""
    count, size = len(heights), max(old.max(initial=0), new.max(initial=0)) + 1
    effects, doubts = np.zeros((2, len(old), size))
    seen = [np.bincount(own, minlength=size) for own in old]
    centre = heights.mean()
    left, noise = heights - centre, (heights.var() * count + prior) / count / (len(old) + 1)
    variances = np.full(len(old), noise)
    for _ in range(_ROUNDS):
        for index, own in enumerate(old):
            left += effects[index, own]
            doubts[index] = 1 / (seen[index] / noise + 1 / variances[index])
            effects[index] = doubts[index] * np.bincount(own, left, size) / noise
            left -= effects[index, own]
            variances[index] = (effects[index] ** 2 + doubts[index])[seen[index] > 0].mean()
        noise = (left @ left + np.take_along_axis(doubts, old, axis=1).sum() + prior) / count
    doubt = noise * (1 + 1 / count) + np.take_along_axis(doubts, new, axis=1).sum(axis=0)
    return centre + np.take_along_axis(effects, new, axis=1).sum(axis=0), doubt, variances / (variances.sum() + noise)


def _sharing(shapes: Floats, kinds: Integers) -> float:
    """The mean correlation between series of one kind, beyond what all series share."""
    shapes = shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300)
    shapes = shapes - shapes.mean(axis=0)
    counts, sums, squares = np.bincount(kinds), np.zeros((kinds.max() + 1, shapes.shape[1])), (shapes**2).sum()
    np.add.at(sums, kinds, shapes)
    pairs = counts @ (counts - 1)
    return max(float(((sums**2).sum() - squares) / pairs / (squares / len(kinds))), 0.0) if pairs and squares else 0.0


def _under(alike: Panel, plans: Floats) -> Panel:
    """Look-alikes with the new series' `plans` [series, horizon, columns] in place of their own.

    A plan is moved just enough for its mean to lie in what they have seen: a dearer product is not a price rise.
    """
    assert alike.drivers is not None
    _, horizon, width = plans.shape
    rows = alike.lengths + horizon
    values, starts = alike.drivers.values[spans(alike.drivers.starts, rows)], offsets(rows)
    edges, usual = np.column_stack([starts, starts + alike.lengths]).ravel(), mean_of_known(plans, axis=1)
    low, high = (extreme.reduceat(values[:, :width], edges)[::2] for extreme in (np.fmin, np.fmax))
    plans = plans + np.nan_to_num(np.clip(usual, low, high) - usual)[:, None]
    ahead = (starts + alike.lengths)[:, None] + np.arange(horizon)
    values[ahead, :width] = np.where(np.isnan(plans), values[ahead, :width], plans)
    return replace(alike, drivers=replace(alike.drivers, values=values, starts=starts))
