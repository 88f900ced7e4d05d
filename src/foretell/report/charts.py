"""Charts as Plotly's plain data, so that writing a report never imports Plotly.

`chart(line(...), band(...), title=...)` makes a block. Each trace escapes its text and thins its points, so callers
pass users' names and whole arrays as they are. Coordinates are NumPy arrays, Polars series or lists.
"""

import html
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, sample_rows
from foretell.report.blocks import Chart
from foretell.words import printable

Trace: TypeAlias = dict[str, Any]

INK, BLUE, ORANGE, GREEN, RED, GREY = "#26323f", "#2563c9", "#d9730d", "#1a8a62", "#c8372d", "#a3adb8"
PALE_BLUE = "#a9c3ee"
PALETTE = (BLUE, ORANGE, GREEN, "#8e54c9", RED, "#1597b0", "#b58b00", "#d1559b", "#7a5c43", "#5f7185")

_RISING = [[0, "#f3f7fd"], [1, BLUE]]
_DIVERGING = [[0, ORANGE], [0.5, "#f7f7f7"], [1, BLUE]]
_AXIS = {
    "automargin": True,
    "exponentformat": "B",
    "gridcolor": "#edf0f3",
    "linecolor": "#d5dbe1",
    "ticklabelstandoff": 4,
    "zeroline": False,
}


def label(text: object, limit: int = 60) -> str:
    """Plotly reads a subset of HTML in every label, so users' text must pass through here."""
    return html.escape(printable(text, limit), quote=False)


def chart(
    *traces: Trace,
    title: str = "",
    caption: str = "",
    x_title: str = "",
    y_title: str = "",
    height: int = 340,
    **layout: Any,
) -> Chart:
    """`layout` is Plotly's own, such as `yaxis={"type": "log"}`; its dicts add to the defaults."""
    defaults: dict[str, Any] = {
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#55616e"},
        "colorway": PALETTE,
        "plot_bgcolor": "#fff",
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": len({trace["name"] for trace in traces if trace.get("name")}) > 1,
        "hoverlabel": {"namelength": -1},
        "xaxis": _axis(x_title),
        "yaxis": _axis(y_title),
    }
    for trace in traces:
        _suit_axes(defaults, trace)
    for name, value in layout.items():
        defaults[name] = defaults.get(name, {}) | value if isinstance(value, dict) else value
    return Chart(list(traces), defaults, title, caption)


def _axis(title: str) -> dict[str, Any]:
    # Plotly leaves room for a title even if it is empty.
    return _AXIS | ({"title": {"text": label(title), "standoff": 8, "font": {"size": 12}}} if title else {})


def _suit_axes(layout: dict[str, Any], trace: Trace) -> None:
    """Names such as 007 must not be read as numbers, and lists of names run from the top down."""
    if trace["type"] == "heatmap" or trace.get("orientation") == "v":
        layout["xaxis"] |= {"type": "category", "showgrid": False}
    if trace["type"] == "heatmap" or trace.get("orientation") == "h":
        layout["yaxis"] |= {"type": "category", "showgrid": False, "autorange": "reversed"}


def _named(kind: str, name: object) -> Trace:
    return {"type": kind, "name": label(name), "showlegend": name != "", "legendgroup": label(name)}


def line(
    x: Any,
    y: Any,
    name: object = "",
    *,
    color: str | None = None,
    dash: str = "solid",
    width: float = 2,
    most: int = 2000,
) -> Trace:
    """Gaps (NaN) break the line. Past `most` points, each stretch keeps its lowest and highest."""
    x, y = as_array(x), as_array(y).astype(float)
    kept = outline(y, most)
    known = np.pad(np.isfinite(y[kept]), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    return _named("scatter", name) | {
        "x": plain(x[kept]),
        "y": plain(y[kept]),
        # A point with a gap on each side has no line to be seen by.
        "mode": "lines+markers" if alone.any() else "lines",
        "marker": {"size": 7 if alone.sum() < 10 else 3},
        "line": {"color": color, "dash": dash, "width": width},
    }


def band(
    x: Any, low: Any, high: Any, name: object = "", *, color: str = BLUE, opacity: float = 0.16, most: int = 2000
) -> Trace:
    x, low, high = as_array(x), as_array(low).astype(float), as_array(high).astype(float)
    known = np.isfinite(low + high)
    x, low, high = x[known], low[known], high[known]
    upper, lower = outline(high, most), outline(low, most)[::-1]
    red, green, blue = bytes.fromhex(color[1:])
    shade = f"rgba({red},{green},{blue},{opacity})"
    return _named("scatter", name) | {
        "x": plain(np.concatenate([x[upper], x[lower]])),
        "y": plain(np.concatenate([high[upper], low[lower]])),
        "mode": "lines",
        "fill": "toself",
        "fillcolor": shade,
        "line": {"width": 12 if len(x) == 1 else 0, "color": shade},
        "hoverinfo": "skip",
    }


def scatter(
    x: Any,
    y: Any,
    name: object = "",
    *,
    color: str | None = None,
    shade: Any = None,
    labels: Any = None,
    size: float = 6,
    most: int = 3000,
) -> Trace:
    """`shade` colours each point by a number, and `labels` show on hover. Past `most` points, a fixed sample."""
    x, y = as_array(x), as_array(y)
    kept = sample_rows(len(x), most, 0)
    marker: dict[str, Any] = {"color": color, "size": size, "opacity": 0.8 if len(kept) < 500 else 0.5}
    if shade is not None:
        marker |= {"color": plain(as_array(shade)[kept]), "colorscale": "Viridis", "colorbar": {"thickness": 10}}
    trace = _named("scatter", name) | {"x": plain(x[kept]), "y": plain(y[kept]), "mode": "markers", "marker": marker}
    if labels is not None:
        trace["hovertext"] = [label(text, 100) for text in as_array(labels)[kept]]
    return trace


def bars(
    names: Any, values: Any, name: object = "", *, color: str | list[str] | None = None, horizontal: bool = True
) -> Trace:
    """A bar for each name, in the order given; the first 200."""
    names, values = _distinct_labels(names[:200]), plain(as_array(values)[:200])
    x, y = (values, names) if horizontal else (names, values)
    return _named("bar", name) | {"x": x, "y": y, "orientation": "h" if horizontal else "v", "marker": {"color": color}}


def histogram(values: Any, name: object = "") -> Trace:
    """Counted here, so that the page holds the counts and not the values."""
    values = as_array(values).astype(float)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    margin = max(abs(high) * 0.05, 0.5) if high - low <= abs(high) * 1e-9 else 0.0
    counts, edges = np.histogram(values, min(40, 5 + int(len(values) ** 0.5)), (low - margin, high + margin))
    return _named("bar", name) | {
        "x": plain((edges[:-1] + edges[1:]) / 2),
        "y": counts.tolist(),
        "width": float(edges[1] - edges[0]) * 0.94,
        "marker": {"color": BLUE},
    }


def heatmap(values: Any, columns: Any, rows: Any, *, diverging: bool = False) -> Trace:
    """`values` is [rows, columns]; the first 100 of each. A diverging scale is centred on 0."""
    values = np.asarray(values, dtype=float)[:100, :100]
    trace = {"type": "heatmap", "z": plain(values), "x": _distinct_labels(columns[:100])}
    trace |= {"y": _distinct_labels(rows[:100]), "colorscale": _DIVERGING if diverging else _RISING}
    style: Trace = {"xgap": 1, "ygap": 1, "colorbar": {"thickness": 10}, "hoverinfo": "x+y+z"}
    if diverging:
        style["zmid"] = 0
    if max(values.shape) <= 14:
        style["texttemplate"] = "%{z:.2f}" if (values % 1 > 0).any() else "%{z:,}"
    return trace | style


def contour(x: Any, y: Any, values: Any) -> Trace:
    """Filled levels of `values` [y, x], to lie under a scatter."""
    return {
        "type": "contour",
        "x": plain(as_array(x)),
        "y": plain(as_array(y)),
        "z": plain(np.asarray(values, dtype=float)),
        "colorscale": [[0, "#ffffff"], [1, "#f2c49b"]],
        "line": {"width": 0.5, "color": "#d9b48f"},
        "showscale": False,
        "hoverinfo": "skip",
    }


def _distinct_labels(names: Any) -> list[str]:
    """Plotly merges equal labels, and shortening long names can make them equal."""
    labels: dict[str, None] = {}
    for name in names.to_list() if isinstance(names, pl.Series) else names:
        text = label(name, 40)
        while text in labels:
            text += "\u200b"
        labels[text] = None
    return list(labels)


def to_plotly(block: Chart) -> Any:
    from plotly.graph_objects import Figure

    figure = Figure(data=block.traces, layout=block.layout | {"template": "none"})
    if block.title:
        figure.update_layout(title={"text": label(block.title, 120), "x": 0, "y": 0.98}, margin={"t": 70})
    return figure


def as_array(values: Any) -> np.ndarray:
    """Zoned times are drawn on their own wall clock, since Plotly has no time zones."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], date):
        values = pl.Series(values)
    if isinstance(values, pl.Series):
        return (values.dt.replace_time_zone(None) if values.dtype == pl.Datetime else values).to_numpy()
    return np.asarray(values)


def outline(values: Floats, most: int) -> Integers:
    """At most about `most` indices that keep a line's look: its ends, and each stretch's lowest and highest point."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-2 * len(values) // most)
    stretches = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    starts, gaps = np.arange(0, len(values), width), np.isnan(stretches)
    lowest = np.where(gaps, np.inf, stretches).argmin(axis=1)
    highest = np.where(gaps, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], starts + lowest, starts + highest]))


def plain(values: np.ndarray) -> list[Any]:
    """As the few, short JSON values that a chart needs."""
    if values.dtype.kind == "M":
        return _plain_times(values)
    if values.dtype.kind == "f":
        return _plain_numbers(values.astype(float))
    if values.dtype.kind in "iub":
        return values.tolist()
    return [None if text is None else label(text) for text in values]


def _plain_times(times: np.ndarray) -> list[str | None]:
    times = times.astype("datetime64[us]")
    known = times[~np.isnat(times)]
    unit: Any = next((unit for unit in "Dms" if (known.astype(f"datetime64[{unit}]") == known).all()), "us")
    return [None if text == "NaT" else text for text in np.datetime_as_string(times, unit).tolist()]


def _plain_numbers(values: Floats) -> list[Any]:
    """Five significant digits, and more where the values differ only in their later ones."""
    known = values[np.isfinite(values)]
    spread = np.ptp(known) if len(known) else 0.0
    digits = min(17, 5 + max(0, int(np.log10(np.abs(known).max() / spread)))) if 0 < spread < np.inf else 10
    rounded = [float(f"{value:.{digits}g}") if value - value == 0 else None for value in values.ravel().tolist()]
    return np.array(rounded, dtype=object).reshape(values.shape).tolist()
