"""Forecasts beside what happened: which rows meet, what seasonal naive said of them, and whether errors lean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, spans
from foretell.models.traits import measure_traits
from foretell.notes import Note
from foretell.notes import evaluation as told
from foretell.series.calendar.timeline import SeriesTimeline
from foretell.series.cleaning.grid import StepGrid
from foretell.series.keys import find_series, series_count, series_names
from foretell.series.panel import Panel

LONE = "forecast"  # the name of a forecast that was given none
_FEWEST_UPDATES, _RECENT_UPDATES = 3, (6, 12)
_FALSE_ALARMS, _LEAST_BIAS = 0.01, 0.03


@dataclass(frozen=True, eq=False)
class Issued:
    """A forecast, reduced to what is scored."""

    keys: pl.DataFrame
    grid: StepGrid  # from each series' first step ahead: the forecast, then any p10 and p90

    def among(self, panel: Panel) -> Integers:
        """[series]; the place of each in the panel, or -1."""
        return find_series(panel.keys, self.keys) if self.keys.width else np.zeros(1, np.int64)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each forecast's rows that have an actual value."""

    keys: pl.DataFrame
    timeline: SeriesTimeline
    time: str
    rows: dict[str, pl.DataFrame]  # series, position, step, forecast, p10, p90, actual, naive and scale

    @classmethod
    def of(cls, forecasts: Mapping[str, Sequence[Issued]], actuals: Panel, timeline: SeriesTimeline, time: str) -> Self:
        """One name may stand for several forecasts, made one after another."""
        rows = {name: pl.concat([_meet(each, actuals) for each in own]) for name, own in forecasts.items()}
        # MASE has one unit for all, from before the first of them.
        known = actuals.lengths.copy()
        for own in rows.values():
            series = own["series"].to_numpy()
            np.minimum.at(known, series, (own["position"] - own["step"]).to_numpy() + 1 - actuals.first[series])
        if (known <= 0).all():
            columns = {name: pl.lit(None, pl.Float64) for name in ("naive", "scale")}
            return cls(actuals.keys, timeline, time, {name: own.with_columns(**columns) for name, own in rows.items()})
        before = replace(actuals, ends=actuals.starts + np.maximum(known, 0))
        scale = pl.Series("scale", measure_traits(before).scale, nan_to_null=True)
        rows = {name: own.hstack([_naive(own, actuals), scale.gather(own["series"])]) for name, own in rows.items()}
        return cls(actuals.keys, timeline, time, rows)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """From parts that hold other series."""
        firsts = np.cumsum([0, *(series_count(part.keys) for part in parts[:-1])]).tolist()
        rows = {
            name: pl.concat(
                part.rows[name].with_columns(pl.col("series") + first)
                for part, first in zip(parts, firsts, strict=True)
            )
            for name in parts[0].rows
        }
        return replace(parts[0], keys=pl.concat([part.keys for part in parts], how="vertical_relaxed"), rows=rows)

    def shared(self) -> Self:
        """Only the rows that every forecast has, so that none gains by skipping hard ones."""
        rows, place = self.rows, ["series", "position"]
        if len(rows) > 1:
            common = pl.concat(own[place] for own in rows.values()).group_by(place).len().filter(len=len(rows))
            rows = {name: own.join(common, place, "semi", maintain_order="left") for name, own in rows.items()}
        return replace(self, rows=rows)


def _meet(issued: Issued, actuals: Panel, until: Integers | None = None) -> pl.DataFrame:
    grid, numbers = issued.grid, issued.among(actuals)
    low = np.maximum(grid.first, actuals.first[numbers])
    high = np.minimum(grid.last, (actuals.last if until is None else until)[numbers])
    lengths = np.maximum(high - low + 1, 0) * (numbers >= 0)
    positions = spans(low, lengths)
    actual = actuals.values[positions + np.repeat((actuals.starts - actuals.first)[numbers], lengths)]
    own = positions + np.repeat(grid.starts - grid.first, lengths)
    forecast, *band = (values[own].astype(np.float64, copy=False) for values in grid.values)
    if grid.values.dtype == np.float32:  # rounding must not move an edge of the band off a value that was on it
        band = [np.where(edge == actual.astype(np.float32), actual, edge) for edge in band]
    steps = positions + np.repeat(1 - grid.first, lengths)
    rows = pl.DataFrame({"series": np.repeat(numbers, lengths), "position": positions, "step": steps})
    edges: list[Any] = [pl.Series(edge, nan_to_null=True) for edge in band] or [pl.lit(None, pl.Float64)] * 2
    rows = rows.with_columns(forecast=forecast, p10=edges[0], p90=edges[1], actual=actual)
    return rows if (known := np.isfinite(forecast + actual)).all() else rows.filter(known)


def _naive(rows: pl.DataFrame, actuals: Panel) -> pl.Series:
    """The last value at the same point of the season that a forecast could have seen; failing that, the last."""
    series, positions, steps = (rows[name].to_numpy() for name in ("series", "position", "step"))
    starts, ages, season = actuals.starts[series], positions - actuals.first[series], actuals.calendar.season

    def earlier(back: Integers) -> Floats:
        return np.where(back <= ages, actuals.values[starts + np.maximum(ages - back, 0)], np.nan)

    naive = earlier(-(-steps // season) * season)
    if np.isnan(naive).any():
        naive = np.where(np.isnan(naive), earlier(steps), naive)
    return pl.Series("naive", naive, nan_to_null=True)


def bias_warnings(replaced: Sequence[Issued], actuals: Panel) -> list[Note]:
    """Student's t-test on the latest forecasts' errors, for each series and for their sum.

    Each forecast counts once, and only until the next was made, so that no surprise is counted twice.
    """
    if len(replaced) < _FEWEST_UPDATES:
        return []
    count, until, sums = len(actuals), actuals.last.copy(), []
    for issued in replaced[::-1][: max(_RECENT_UPDATES)]:
        rows = _meet(issued, actuals, until)
        series, actual = rows["series"].to_numpy(), rows["actual"].to_numpy()
        terms = rows["forecast"].to_numpy() - actual, np.abs(actual), None
        sums.append([np.bincount(series, term, count) for term in terms])
        until[series] = (rows["position"] - rows["step"]).to_numpy()
    each = np.array(sums, float).transpose(1, 0, 2)
    for tested, keys in ((each.sum(axis=2, keepdims=True), pl.DataFrame()), (each, actuals.keys)):
        for recent in _RECENT_UPDATES:
            errors, sizes, seen = tested[:, :recent]
            updates = (seen > 0).sum(axis=0)
            with np.errstate(all="ignore"):
                bias, squares = errors.sum(axis=0) / sizes.sum(axis=0), (errors**2).sum(axis=0)
                left, free = np.maximum(1 - errors.sum(axis=0) ** 2 / updates / squares, 0), updates - 1
                score = (8 * free + 1) / (8 * free + 3) * np.sqrt(-free * np.log(left))  # Wallace's normal score of t
            sure = score > -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(score))
            leaning = sure & (updates >= _FEWEST_UPDATES) & np.isfinite(bias) & (np.abs(bias) >= _LEAST_BIAS)
            if (found := np.flatnonzero(leaning)).size:
                first = found[0]
                return [told.lasting_bias(series_names(keys, *found[:3]), len(found), updates[first], bias[first])]
    return []
