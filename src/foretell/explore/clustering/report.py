"""The report of `cluster`."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from foretell.arrays import sample_rows
from foretell.explore.clustering.anchors import NOISE
from foretell.explore.maps import MAP_ROWS, flatten, grouped_scatter
from foretell.report.blocks import Block, Chart, Figure, Grid, Section, Summary
from foretell.report.charts import BLUE, ORANGE, chart, heatmap, line, scatter
from foretell.words import counted, number, percent

if TYPE_CHECKING:
    from foretell.explore.cluster import ClusterResult

_NAMES = {"kmeans": "k-means", "dbscan": "DBSCAN", "hdbscan": "HDBSCAN", "peaks": "density peaks"}
_MOST_COLOURED = 50


def summary(result: "ClusterResult") -> Summary:
    rows, title = counted(result.added.height, "row"), f"Clusters in {result.source.name}"
    if result.method == "none":
        return Summary(title, f"No clusters: the {rows} form one group.", [Figure("Rows", f"{result.added.height:,}")])
    noise = int((result.added["cluster"] == NOISE).sum())
    figures = [Figure("Clusters", f"{result.k:,}", f"by {_NAMES[result.method]}")]
    if result.silhouette is not None:
        figures.append(_separation(result.silhouette, result.method))
    if noise or result.method != "kmeans":
        figures.append(Figure("Noise", counted(noise, "row"), f"{percent(noise / result.added.height)}, in no cluster"))
    verdict = f"The {rows} form {counted(result.k, 'cluster')}." if result.k else f"No clusters: all {rows} are noise."
    return Summary(title, verdict, figures, [Grid(result.described[0][:, :4], percent=["share"], limit=15)])


def _separation(silhouette: float, method: str) -> Figure:
    value = f"{silhouette:.2f}"
    if silhouette >= 0.5:
        return Figure("Silhouette", value, "well apart", "good")
    if method != "kmeans":
        return Figure("Silhouette", value, "low for any cluster that is not round")
    if silhouette >= 0.25:
        return Figure("Silhouette", value, "close together")
    return Figure("Silhouette", value, "overlapping", "caution")


def sections(result: "ClusterResult") -> list[Section]:
    profiles = result.described[0]
    values = profiles.select(pl.nth(0, *range(4, min(profiles.width, 24))))
    blocks: list[Block] = [Grid(profiles[:, :4], percent=["share"])]
    if result.k > 1:
        blocks.append(_differences(result))
    blocks.append(Grid(values, "Typical values", "Means, in each column's own units; for a category, its most common."))
    found = [Section("Map", [_map(result)], "Each point is a row."), Section("Profiles", blocks)]
    if result.silhouettes:
        found.append(Section("How many clusters", [_silhouette_curve(result)]))
    if result.model.reaches is not None and result.eps is not None:
        found.append(Section("The choice of eps", [_eps_curve(result.model.reaches, result.eps)]))
    return found


def _map(result: "ClusterResult") -> Chart:
    rows = sample_rows(result.added.height, MAP_ROWS, 0)
    plane = flatten(result.model.space, result.source.frame, rows)
    names = [f"Cluster {number}" for number in range(min(result.k, _MOST_COLOURED))]
    rest = "Noise" if result.k <= _MOST_COLOURED else "Noise and small clusters"
    traces = grouped_scatter(plane.x, plane.y, result.added["cluster"].to_numpy()[rows], names, rest)
    return chart(*traces, caption=plane.caption, x_title=plane.x_title, y_title=plane.y_title, height=520)


def _differences(result: "ClusterResult") -> Chart:
    shifts = result.described[1][: min(result.k, 20)]
    strongest = np.sort(np.argsort(-np.abs(shifts).max(axis=0), kind="stable")[:14])
    names = [result.model.space.features[index].name for index in strongest]
    return chart(
        heatmap(shifts[:, strongest].T, [f"Cluster {number}" for number in range(len(shifts))], names, diverging=True),
        title="What sets them apart",
        caption="How far each cluster's mean is from that of all rows, in standard deviations. Blue is higher.",
        height=max(200, 70 + 28 * len(names)),
    )


def _silhouette_curve(result: "ClusterResult") -> Chart:
    curve = result.silhouettes
    traces = [line(list(curve), list(curve.values()), color=BLUE)]
    if result.k in curve:
        traces.append(scatter([result.k], [curve[result.k]], color=ORANGE, size=12))
    caption = "The higher, the better k-means separates the rows with that many clusters."
    if result.method == "none":
        caption += " No k gave clusters with a gap between them: any single group can be cut into parts."
    return chart(*traces, caption=caption, x_title="k", y_title="Silhouette", xaxis={"dtick": 1 + len(curve) // 25})


def _eps_curve(reaches: np.ndarray, eps: float) -> Chart:
    return chart(
        line(np.linspace(0, 1, len(reaches)), reaches, "Distance to enough neighbours", color=BLUE),
        line([0, 1], [eps, eps], f"eps = {number(eps)}", color=ORANGE, dash="dash"),
        caption="Rows below the line are in dense places. A good eps lies where the curve turns sharply upwards.",
        x_title="Rows, from the densest",
        y_title="Distance",
        xaxis={"tickformat": ".0%"},
    )
