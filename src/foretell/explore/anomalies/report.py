"""The report of `anomalies`."""

import numpy as np
import polars as pl

from foretell.arrays import sample_rows
from foretell.explore.anomalies.model import RowJudge
from foretell.explore.anomalies.series import JudgedPoints, SeriesJudge
from foretell.explore.maps import MAP_ROWS, flatten, is_flat
from foretell.report.blocks import Block, Chart, Figure, Grid, Listing, Prose, Section, Summary
from foretell.report.charts import BLUE, GREY, INK, RED, Trace, chart, contour, line, scatter
from foretell.results import Source
from foretell.series.keys import name_series
from foretell.words import counted, number

_MOST_LISTED = 1_000
_MOST_SERIES = 6


def summary(
    model: RowJudge | SeriesJudge, source: Source, added: pl.DataFrame, episodes: pl.DataFrame | None
) -> Summary:
    total, flagged = added.height, int(added["is_anomaly"].sum())
    rows = counted(total, "row")
    verdict = f"{flagged:,} of the {rows} {'does' if flagged == 1 else 'do'} not fit the rest."
    figures = [
        Figure("Anomalies", f"{flagged:,}", f"of {rows}", "caution" if flagged else "good"),
        Figure("Threshold", number(model.threshold), f"by {model.title}"),
        Figure("Highest score", number(float(np.nanmax(added["anomaly_score"].to_numpy())))),
    ]
    grids = [Grid(_flagged(added) if episodes is None else episodes, limit=10)] if flagged else []
    if episodes is not None:
        verdict = f"{verdict[:-1]}, in {counted(episodes.height, 'episode')}."
        figures.insert(0, Figure("Episodes", f"{episodes.height:,}"))
    title = f"Anomalies in {source.name}"
    return Summary(title, verdict if flagged else f"No anomalies: none of the {rows} stands apart.", figures, grids)


def row_sections(judge: RowJudge, source: Source, added: pl.DataFrame) -> list[Section]:
    flagged = _flagged(added)
    listing: Block = Listing(flagged.head(_MOST_LISTED), "anomalies") if flagged.height else Prose("None.")
    lead = f"The oddest {_MOST_LISTED:,}." if flagged.height > _MOST_LISTED else "The oddest come first."
    return [
        Section("Map", [_map(judge, source, added)], "Each point is a row, and anomalies are red."),
        Section("Anomalies", [listing], f"{lead} Rows count from 1."),
        Section("Scores", [_scores(added, judge.threshold)]),
    ]


def series_sections(
    judge: SeriesJudge, points: JudgedPoints, episodes: pl.DataFrame, added: pl.DataFrame
) -> list[Section]:
    listing: Block = Listing(episodes, "episodes") if episodes.height else Prose("None.")
    lead = "Runs of odd points, in time order. The size is the largest distance from the expected value."
    return [
        Section("Over time", _histories(judge, points), "Red points are far from what was expected."),
        Section("Episodes", [listing], lead),
        Section("Scores", [_scores(added, judge.threshold)]),
    ]


def _flagged(added: pl.DataFrame) -> pl.DataFrame:
    rows = added.with_row_index("row", 1).filter("is_anomaly").select("row", score="anomaly_score", reason="reason")
    return rows.sort("score", descending=True, maintain_order=True)


def _map(judge: RowJudge, source: Source, added: pl.DataFrame) -> Chart:
    oddest = _flagged(added)["row"].head(_MOST_LISTED).to_numpy().astype(int) - 1
    rows = np.union1d(sample_rows(added.height, MAP_ROWS, 0), oddest)
    plane = flatten(judge.space, source.frame, rows, standardise=True)
    flagged = added["is_anomaly"].to_numpy()[rows]
    labels = [f"Row {row + 1}: {added[int(row), 'reason']}" for row in rows[flagged]]
    traces = [
        scatter(plane.x[~flagged], plane.y[~flagged], "Ordinary", color=BLUE, size=5, most=MAP_ROWS),
        scatter(plane.x[flagged], plane.y[flagged], "Anomaly", color=RED, labels=labels, size=10),
    ]
    caption = plane.caption
    if is_flat(judge.space):
        traces = [*_contours(judge, plane.x, plane.y), *traces]
        caption = f"Darker ground scores higher, and the dashed line is the threshold. {caption}"
    return chart(*traces, caption=caption, x_title=plane.x_title, y_title=plane.y_title, height=520)


def _contours(judge: RowJudge, x: np.ndarray, y: np.ndarray) -> list[Trace]:
    across, up = (
        np.linspace(axis.min() - 0.08 * np.ptp(axis), axis.max() + 0.08 * np.ptp(axis), 70) for axis in (x, y)
    )
    scores = judge.score(np.column_stack([grid.ravel() for grid in np.meshgrid(across, up)]), 1)
    ground = contour(across, up, np.minimum(scores, 3 * judge.threshold).reshape(len(up), len(across)))
    border = {
        "contours": {"start": judge.threshold, "end": judge.threshold, "size": 1, "coloring": "none"},
        "line": {"color": RED, "dash": "dash", "width": 1.5},
        "showlegend": False,
    }
    return [ground, ground | border]


def _histories(judge: SeriesJudge, points: JudgedPoints) -> list[Chart]:
    """The series with the oddest points."""
    rows, flagged = points.rows, points.scores > judge.threshold
    oddest = pl.Series(rows.series[np.argsort(-points.scores, kind="stable")]).unique(maintain_order=True)
    charts = []
    for series in oddest[:_MOST_SERIES]:
        own = np.flatnonzero(rows.series == series)
        own = own[rows.times.gather(own).arg_sort().to_numpy()]
        times, values, marked = rows.times.gather(own), rows.columns[0][own], flagged[own]
        traces = [
            line(times, points.expected[own], "Expected", color=GREY, width=1.2),
            line(times, values, "Actual", color=INK, width=1.2),
            scatter(times.filter(marked), values[marked], "Anomaly", color=RED, size=8),
        ]
        charts.append(chart(*traces, title=name_series(rows.keys, series), y_title=judge.roles.target_name))
    return charts


def _scores(added: pl.DataFrame, threshold: float) -> Chart:
    falling = added["anomaly_score"].drop_nulls().sort(descending=True).to_numpy()
    ranks = np.unique(np.geomspace(1, len(falling), 300).round().astype(int))
    return chart(
        line(ranks, falling[ranks - 1], "Score", color=BLUE),
        line([1, len(falling)], [threshold] * 2, "Threshold", color=RED, dash="dash"),
        caption="A steep drop marks a clear border between anomalies and ordinary rows.",
        x_title="Rows, from the oddest",
        y_title="Score",
        xaxis={"type": "log", "dtick": 1},
    )
