"""The charts of a forecast's report."""

from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, spans
from foretell.forecasting.learning.backtest import BASELINE, ENSEMBLE
from foretell.forecasting.report.scores import Scores, ratio
from foretell.metrics import mean_of_known
from foretell.report.blocks import Chart
from foretell.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Trace,
    as_array,
    band,
    chart,
    histogram,
    line,
    plain,
    scatter,
)
from foretell.series.calendar import Calendar
from foretell.series.panel import Panel
from foretell.words import cells

_MOST_WINDOWS = 8
_LONGEST_REACH = 400  # steps; a like period further back would leave the forecast a sliver, so it is laid over it
_PART_TITLES = {
    "trend": "Trend",
    "yearly": "Yearly season",
    "weekly": "Weekly season",
    "daily": "Daily season",
    "cycle": "Cycle",
    "day_of_month": "Day of the month",
    "holidays": "Holidays",
    "unexplained": "What the other parts leave unexplained",
}
_ZERO_LINE = {"zeroline": True, "zerolinecolor": GREY}


def times_at(calendar: Calendar, positions: Integers) -> Any:
    return calendar.times(positions) if calendar.kind == "integer" else calendar.local(positions)


def _is_by_month(calendar: Calendar) -> bool:
    return bool(calendar.months) and calendar.kind != "integer" and not calendar.written


def time_labels(calendar: Calendar, times: pl.Series) -> list[str]:
    """Such as Jan 1961."""
    if _is_by_month(calendar):
        return times.dt.strftime("%b %Y").to_list()
    return times.cast(pl.String).to_list() if times.dtype.is_integer() else cells(calendar.as_written(times))


def time_axis(calendar: Calendar) -> dict[str, Any]:
    return {"hoverformat": "%b %Y"} if _is_by_month(calendar) else {}


def _tint_future(calendar: Calendar, last: int, horizon: int) -> list[dict[str, Any]]:
    start, end = plain(as_array(times_at(calendar, np.array([last, last + horizon]))))
    style = {"fillcolor": "rgba(37,99,201,0.045)", "line": {"width": 0}, "layer": "below"}
    return [{"type": "rect", "x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, **style}]


def recent_steps(scores: Scores, compact: bool = False) -> int:
    """Enough history to judge the forecast by, and not so much that the forecast is a sliver."""
    steps = max(4 * scores.horizon, 36) if compact else max(6 * scores.horizon, 12 * min(scores.horizon, 12), 48)
    return max(steps, scores.look_back + scores.horizon) if scores.look_back <= _LONGEST_REACH else steps


def _history(scores: Scores, series: int, start: int, name: str, most: int, width: float = 1.6) -> Trace:
    panel = scores.panel
    skipped = max(0, start - int(panel.first[series]))
    positions = np.arange(panel.first[series] + skipped, panel.last[series] + 1)
    return line(
        times_at(panel.calendar, positions), panel.series(series)[skipped:], name, color=INK, width=width, most=most
    )


def forecast_chart(
    scores: Scores, series: int, levels: tuple[float, ...], target: str, title: str = "", compact: bool = False
) -> Chart:
    calendar, forecasts, last = scores.panel.calendar, scores.forecasts, int(scores.panel.last[series])
    ahead = times_at(calendar, last + np.arange(1, scores.horizon + 1))
    most = 400 if compact else 2000
    low, high = forecasts.band[series].T
    traces = [
        _history(scores, series, last + 1 - recent_steps(scores, compact), "History", most),
        band(ahead, low, high, "80% band", opacity=0.2, most=most),
    ]
    if len(levels) > 1 and (levels[0] < 0.1 or levels[-1] > 0.9):
        low, high = forecasts.take([series]).at((levels[0], levels[-1]))[0].T
        traces.append(band(ahead, low, high, f"{100 * levels[0]:g}% to {100 * levels[-1]:g}%", opacity=0.1, most=most))
    if scores.look_back > recent_steps(scores, compact):
        earlier = scores.panel.take(slice(series, series + 1)).at(
            last + np.arange(1, scores.horizon + 1) - scores.look_back
        )
        traces.append(line(ahead, earlier[0], "A year earlier", color=GREY, width=1.2, most=most))
    ends = [*scores.panel.series(series)[-1:], forecasts.mean[series, 0]]
    if np.isfinite(ends).all():
        link = line(times_at(calendar, last + np.arange(2)), ends, color=BLUE, width=1.2)
        traces.append(link | {"hoverinfo": "skip"})
    traces.append(line(ahead, forecasts.mean[series], "Forecast", color=BLUE, width=2.2, most=most))
    return chart(
        *traces,
        title=title,
        y_title=target,
        height=210 if compact else 400,
        showlegend=not compact,
        hovermode="x",
        shapes=_tint_future(calendar, last, scores.horizon),
        xaxis=time_axis(calendar),
    )


def total_chart(
    scores: Scores, parts: Panel, times: pl.Series, last: int, mean: Floats, bands: Floats, target: str
) -> Chart:
    """Of series that are forecast from `last`."""
    calendar, start = parts.calendar, max(last + 1 - recent_steps(scores), int(parts.first.min()))
    recent = parts.tail(np.maximum(parts.last + 1 - start, 0)).compact()
    steps, known = spans(recent.first, recent.lengths) - start, np.isfinite(recent.values)
    sums, counts = (np.bincount(steps[known], each, last + 1 - start) for each in (recent.values[known], None))
    return chart(
        line(
            times_at(calendar, start + np.arange(len(sums))),
            np.where(counts, sums, np.nan),
            "History",
            color=INK,
            width=1.6,
        ),
        band(times, bands[:, 0], bands[:, 1], "80% band", opacity=0.2),
        line(times, mean, "Forecast", color=BLUE, width=2.2),
        title=f"These {len(parts):,} series together",
        caption="" if known.all() else "The history's total lacks the values that are unknown.",
        y_title=target,
        hovermode="x",
        shapes=_tint_future(calendar, last, scores.horizon),
        xaxis=time_axis(calendar),
    )


def whole_history_chart(scores: Scores, series: int, target: str) -> Chart:
    trace = _history(scores, series, int(scores.panel.first[series]), "History", 3000, width=1)
    return chart(trace, title="The whole history", y_title=target, height=200, xaxis=time_axis(scores.panel.calendar))


def backtest_chart(scores: Scores, series: int, target: str, title: str = "", compact: bool = False) -> Chart | None:
    """None for a series that was not backtested."""
    if np.isnan(scores.error[series]):
        return None
    backtest, calendar = scores.backtest, scores.panel.calendar
    tested = int(np.flatnonzero(backtest.series == series)[0])
    forecasts, most = backtest.forecasts[ENSEMBLE], 100 if compact else 600
    windows = separate_windows(scores, tested)
    traces = []
    for window in windows:
        times = times_at(calendar, backtest.cutoffs[window] + np.arange(1, scores.horizon + 1))
        in_legend = {"showlegend": window == windows[0]}
        low, high = forecasts.band[window, tested].T
        traces.append(band(times, low, high, "80% band", color=ORANGE, opacity=0.18, most=most) | in_legend)
        traces.append(line(times, forecasts.mean[window, tested], "Forecast then", color=ORANGE, most=most) | in_legend)
    start = int(backtest.cutoffs[windows[0]]) + 1 - max(scores.horizon, 6)
    return chart(
        _history(scores, series, start, "What happened", 4 * most),
        *traces,
        title=title,
        y_title=target,
        height=210 if compact else 340,
        showlegend=not compact,
        xaxis=time_axis(calendar),
    )


def separate_windows(scores: Scores, tested: int | slice = slice(None)) -> list[int]:
    """The latest windows that do not overlap, since overlapping lines cannot be told apart."""
    cutoffs, kept = scores.backtest.cutoffs, list[int]()
    for window in reversed(range(len(cutoffs))):
        clear = not kept or cutoffs[window] + scores.horizon <= cutoffs[kept[-1]]
        if clear and np.isfinite(scores.backtest.actual[window, tested]).any():
            kept.append(window)
    return kept[:_MOST_WINDOWS][::-1]


def residual_charts(scores: Scores) -> list[Chart]:
    """In the series' own units; for many series, in each one's usual naive error, so that they can be pooled."""
    backtest, alone = scores.backtest, len(scores.panel) == 1
    scale = np.ones((1, 1, 1)) if alone else backtest.scale[..., None]
    residuals = ratio(backtest.actual - backtest.forecasts[ENSEMBLE].mean, scale)
    known = np.isfinite(residuals)
    if not known.any():
        return []
    axis = "Actual − forecast" if alone else "Actual − forecast, scaled"
    steps = np.arange(1, scores.horizon + 1)
    positions = np.broadcast_to((backtest.cutoffs[:, None] + steps)[:, None], residuals.shape)
    low, high = np.quantile(residuals[known], [0.002, 0.998])
    naive, ours = (mean_of_known(ratio(scores.misses(name), scale), axis=(0, 1)) for name in (BASELINE, ENSEMBLE))
    over_time = scatter(times_at(scores.panel.calendar, positions[known]), residuals[known], color=BLUE, size=5)
    charts = [
        chart(over_time, title="Over time", y_title=axis, height=250, yaxis=_ZERO_LINE),
        chart(
            histogram(residuals[known] if alone else residuals[known].clip(low, high)),
            title="How often each size came",
            x_title=axis,
            height=250,
        ),
        chart(
            line(steps, ours, "This forecast", color=BLUE),
            line(steps, naive, "Naive forecast", color=GREY),
            title="Error by how far ahead",
            x_title="Steps ahead",
            y_title="Mean error" if alone else "Mean error, scaled",
            height=250,
            xaxis={"dtick": 1} if scores.horizon <= 12 else {},
            yaxis={"rangemode": "tozero"},
        ),
    ]
    return charts if scores.horizon > 1 else charts[:2]


def part_chart(scores: Scores, part: str, positions: Integers, past: Floats, future: Floats) -> Chart:
    """One component over enough of the history to show its shape, and on through the horizon."""
    calendar, last = scores.panel.calendar, int(positions[-1])
    steps = len(positions) if part in ("trend", "yearly", "holidays") else recent_steps(scores, compact=True)
    return chart(
        line(times_at(calendar, positions[-steps:]), past[-steps:], "History", color=INK, width=1.4, most=1000),
        line(times_at(calendar, last + np.arange(1, len(future) + 1)), future, "Forecast", color=BLUE, most=1000),
        title=_PART_TITLES.get(part, f"Effect of {part}"),
        height=170,
        showlegend=False,
        shapes=_tint_future(calendar, last, scores.horizon),
        xaxis=time_axis(calendar),
        yaxis=_ZERO_LINE,
    )
