"""Scatter plots of rows, for every exploration's report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.explore.space import Principal, Space
from foretell.report.charts import GREY, PALETTE, Trace, scatter
from foretell.words import percent

MAP_ROWS = 5_000


@dataclass(frozen=True)
class Plane:
    x: Floats
    y: Floats
    x_title: str
    y_title: str
    caption: str


def flatten(space: Space, frame: pl.DataFrame, rows: Integers, standardise: bool = False) -> Plane:
    """These rows in their own units where they have one or two numbers, and on two principal components otherwise."""
    space = replace(space, scale=True) if standardise else space
    points, names = space.points(frame[rows]), [feature.name for feature in space.features]
    shown = f" It shows {len(rows):,} of the {frame.height:,} rows." if len(rows) < frame.height else ""
    if points.shape[1] == 1:
        return Plane(rows + 1.0, space.original_units(points)[:, 0], "Row", names[0], shown.strip())
    if is_flat(space):
        x, y = space.original_units(points).T
        return Plane(x, y, names[0], names[1], shown.strip())
    components = Principal.fit(points, 2, 0)
    x, y = components.place(points).T
    caption = f"The flat view that keeps the most of the rows' variation: {percent(components.explained.sum())}."
    first, second = (axis_title(names, loadings) for loadings in components.loadings.T)
    return Plane(x, y, f"Mostly {first}", f"Mostly {second}", caption + shown)


def is_flat(space: Space) -> bool:
    return [feature.part for feature in space.encoder.features] == ["number", "number"]


def axis_title(names: Sequence[str], loadings: Floats, most: int = 2) -> str:
    """The features that a component leans on most, each with its direction."""
    order = np.argsort(-np.abs(loadings), kind="stable")[:most]
    strong = [index for index in order if abs(loadings[index]) >= 0.5 * abs(loadings[order[0]])]
    return ", ".join(f"{'+' if loadings[index] > 0 else '−'}{names[index]}" for index in strong)


def grouped_scatter(x: Floats, y: Floats, groups: Integers, names: Sequence[str], rest: str) -> list[Trace]:
    """A colour for each group in range(len(names)); the other rows are grey, beneath, under the name `rest`."""
    size = 7 if len(x) < 500 else 5
    others = (groups < 0) | (groups >= len(names))
    traces = [scatter(x[others], y[others], rest, color=GREY, size=size, most=len(x))] if others.any() else []
    for group, name in enumerate(names):
        chosen = groups == group
        trace = scatter(x[chosen], y[chosen], name, color=PALETTE[group % len(PALETTE)], size=size, most=len(x))
        # Colours run out after ten groups, so shapes take over.
        trace["marker"]["symbol"] = ("circle", "diamond", "square", "cross", "x")[group // len(PALETTE) % 5]
        traces.append(trace)
    return traces
