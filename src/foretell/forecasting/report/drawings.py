"""Every series' history, forecast and backtests as few digits, for the page to draw on demand."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, blocks
from foretell.forecasting.learning.backtest import ENSEMBLE
from foretell.forecasting.report import charts
from foretell.forecasting.report.scores import Scores
from foretell.report.blocks import Drawings
from foretell.report.charts import BLUE, INK, ORANGE, as_array, band, chart, line, plain

_PACK_POINTS, _WINDOWS = 100_000, 3


def drawings(
    scores: Scores, target: str, series: Integers, rows: Integers, effects: Mapping[str, list[str]]
) -> Drawings:
    """`series` are the most wanted first, and `rows` are their places in the list."""
    history, dots = line([], [], "History", color=INK, width=1.6), {"mode": "lines+markers", "marker": {"size": 3}}
    styles = [
        chart(
            history | dots,
            band(*np.zeros((3, min(scores.horizon, 2))), color=color, opacity=0.2),
            line([], [], "Forecast", color=color) | dots,
            title=title,
            y_title=target,
            height=240,
            showlegend=False,
            hovermode="x",
            xaxis=charts.time_axis(scores.panel.calendar),
        )
        for title, color in (("forecast", BLUE), ("backtests", ORANGE))
    ]
    steps, windows = charts.recent_steps(scores, compact=True), charts.separate_windows(scores)[-_WINDOWS:]

    def packs() -> Iterator[tuple[list[int], Any]]:
        for block in blocks(len(series), max(_PACK_POINTS // (steps + 12 * scores.horizon), 1)):
            yield rows[block].tolist(), _pack(scores, series[block], steps, windows, effects)

    return Drawings(styles, packs)


def _pack(scores: Scores, series: Integers, steps: int, windows: list[int], effects: Mapping[str, list[str]]) -> Any:
    panel, backtest, ahead = scores.panel.take(series), scores.backtest, np.arange(1, scores.horizon + 1)
    tested = np.zeros(len(scores.panel), np.int64)
    tested[backtest.series] = np.arange(len(backtest.series))
    cutoffs = backtest.cutoffs[windows]
    then = backtest.forecasts[ENSEMBLE].take(np.ix_(np.array(windows, np.int64), tested[series]))
    now, history = scores.forecasts.take(series), panel.recent(steps)
    # [series, stretches, 3, horizon]: the forecast, then each window's.
    stretches = np.concatenate(
        [
            np.concatenate([each.mean[..., None], each.band], axis=-1).reshape(-1, len(series), len(ahead), 3)
            for each in (now, then)
        ]
    ).transpose(1, 0, 3, 2)
    shown = np.isfinite(stretches[:, 1:, 0]).any(axis=2) & np.isfinite(scores.error[series])[:, None]
    shown &= cutoffs >= panel.last[:, None] - steps
    values = np.hstack([history, stretches[:, 0].reshape(len(series), -1)])
    size, spread = (
        np.fmax.reduce(np.abs(values), axis=1),
        np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1),
    )
    # Five digits, and more where the values differ only in their later ones.
    reach = np.where(spread > 1e-9 * size, np.minimum(size, 10 * spread), size)
    powers = np.floor(np.log10(np.where(reach > 0, reach, 1e4))).astype(np.int64) - 4
    pasts = _whole(history, powers)
    later = _whole(stretches.reshape(len(series), -1), powers)

    around = np.unique(panel.last)[:, None] + np.arange(1 - steps, len(ahead) + 1)
    positions = np.union1d(around, cutoffs[:, None] + ahead)
    starts, window_starts = (np.searchsorted(positions, ends + 1).tolist() for ends in (panel.last, cutoffs))
    drawn = []
    for index, number in enumerate(series.tolist()):
        parts = [later[index][start : start + len(ahead)] for start in range(0, stretches[0].size, len(ahead))]
        earlier = [[window_starts[each], *parts[3 * each + 3 :][:3]] for each in np.flatnonzero(shown[index])]
        length = min(steps, int(panel.lengths[index]))
        drawn.append(
            {
                "power": int(powers[index]),
                "history": [starts[index] - length, pasts[index][steps - length :]],
                "stretches": [[[starts[index], *parts[:3]]], earlier],
                "effects": effects.get(str(number), []),
            }
        )
    times, labels = (
        charts.times_at(panel.calendar, positions),
        charts.time_labels(panel.calendar, panel.calendar.times(positions)),
    )
    return {"times": plain(as_array(times)), "labels": labels, "series": drawn}


def _whole(values: Floats, powers: Integers) -> list[list[int | None]]:
    scaled = pl.Series(np.round(values / 10.0 ** powers[:, None]).ravel())
    return scaled.cast(pl.Int64, strict=False).reshape(values.shape).to_list()
