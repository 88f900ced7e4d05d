"""The report of `embed`."""

import numpy as np
import polars as pl

from foretell.arrays import sample_rows
from foretell.explore.embed.model import Embedding
from foretell.explore.maps import MAP_ROWS, axis_title, grouped_scatter
from foretell.explore.space import Principal
from foretell.report.blocks import Beside, Block, Chart, Figure, Grid, Section, Summary
from foretell.report.charts import BLUE, PALETTE, Trace, bars, chart, heatmap, scatter
from foretell.results import Source
from foretell.table.names import require_columns
from foretell.words import counted, percent


def summary(model: Embedding, source: Source, added: pl.DataFrame) -> Summary:
    space, projection = model.space, model.projection
    dimensions, columns = counted(added.width, "dimension"), counted(len(space.encoder.columns), "column")
    figures = [
        Figure("Rows", f"{added.height:,}"),
        Figure("Dimensions", str(added.width), f"from {columns}"),
    ]
    title = f"Map of {source.name}"
    if not isinstance(projection, Principal):
        verdict = (
            f"UMAP laid {columns} out in {dimensions}. Rows that lie together are alike; long distances mean little."
        )
        return Summary(title, verdict, figures)
    kept = percent(projection.explained.sum())
    figures.append(Figure("Variation kept", kept, "by principal components"))
    grid = Grid(_dimensions(model, added, projection), percent=["explained"], limit=10)
    return Summary(title, f"{kept} of the variation in {columns} fits in {dimensions}.", figures, [grid])


def sections(model: Embedding, source: Source, added: pl.DataFrame) -> list[Section]:
    found = [
        Section("Map", [map_chart(model, source, added, model.color)], "Each point is a row. Like rows lie close.")
    ]
    projection = model.projection
    if isinstance(projection, Principal):
        strongest = np.argsort(-np.abs(projection.loadings).max(axis=1), kind="stable")[:30]
        names = [model.space.features[index].name for index in np.sort(strongest)]
        loadings = chart(
            heatmap(projection.loadings[np.sort(strongest), :20], added.columns[:20], names, diverging=True),
            title="Loadings",
            caption="A feature's weight in each dimension. Blue raises it, and orange lowers it.",
            height=max(260, 60 + 24 * len(names)),
        )
        variance = bars(added.columns, projection.explained, color=BLUE, horizontal=False)
        explained = chart(variance, title="Explained variance", yaxis={"tickformat": ".0%"})
        blocks: list[Block] = [
            Grid(_dimensions(model, added, projection), percent=["explained"]),
            Beside([loadings, explained]),
        ]
        found.append(Section("What the dimensions mean", blocks))
    return found


def map_chart(model: Embedding, source: Source, added: pl.DataFrame, color: str | None) -> Chart:
    total = added.height
    rows = sample_rows(total, MAP_ROWS, 0)
    places, titles = added[rows].to_numpy(), added.columns
    if isinstance(model.projection, Principal):
        titles = [f"{name} ({percent(share)})" for name, share in zip(titles, model.projection.explained, strict=True)]
    x, y = (rows + 1.0, places[:, 0]) if len(titles) == 1 else (places[:, 0], places[:, 1])
    x_title, y_title = ["Row", *titles] if len(titles) == 1 else titles[:2]
    caption = f"A sample of {len(rows):,} of the {total:,} rows." if len(rows) < total else ""
    if color is None:
        traces = [scatter(x, y, color=BLUE, most=MAP_ROWS)]
    else:
        require_columns(source.frame, color, "color")
        traces = _coloured(x, y, source.frame[color][rows])
    title = "" if color is None else f"Coloured by {color}"
    return chart(*traces, title=title, caption=caption, x_title=x_title, y_title=y_title, height=520)


def _coloured(x: np.ndarray, y: np.ndarray, column: pl.Series) -> list[Trace]:
    if (column.dtype.is_numeric() or column.dtype.is_temporal()) and column.n_unique() > len(PALETTE):
        trace = scatter(x, y, shade=column.to_physical().cast(pl.Float64), labels=column.to_list(), most=MAP_ROWS)
        trace["marker"]["showscale"] = column.dtype.is_numeric()
        return [trace]
    text = np.array(["(blank)" if value is None else str(value) for value in column])
    names, groups, counts = np.unique(text, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return grouped_scatter(x, y, np.argsort(order)[groups], names[order[: len(PALETTE)]].tolist(), "(others)")


def _dimensions(model: Embedding, added: pl.DataFrame, projection: Principal) -> pl.DataFrame:
    names = [feature.name for feature in model.space.features]
    leans = [axis_title(names, loadings, most=4) for loadings in projection.loadings.T]
    return pl.DataFrame({"dimension": added.columns, "explained": projection.explained, "made mostly of": leans})
