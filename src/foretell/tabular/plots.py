"""The charts of a fit."""

import numpy as np
import polars as pl

from foretell.quantiles import quantile_name
from foretell.report.blocks import Chart
from foretell.report.charts import BLUE, GREY, INK, PALETTE, RED, band, bars, chart, heatmap, histogram, line, scatter
from foretell.tabular.lesson import Rows
from foretell.tabular.model import Model, probability_names

_MOST_CLASS_LINES = 6


def predicted_against_actual(model: Model, held_out: pl.DataFrame) -> Chart:
    ends = np.quantile(held_out["actual"].to_numpy(), [0, 1])
    return chart(
        scatter(held_out["prediction"], held_out["actual"], color=BLUE, size=5),
        line(ends, ends, color=INK, dash="dot", width=1),
        title="Predicted against actual",
        caption="A perfect model would put every row on the dotted line.",
        x_title="predicted",
        y_title=f"actual {model.target}",
    )


def residuals(held_out: pl.DataFrame) -> list[Chart]:
    errors, predicted = held_out["actual"] - held_out["prediction"], held_out["prediction"]
    offsets = held_out.select(pl.col("p10", "p90") - pl.col("prediction"), "prediction").sort("prediction")
    slices = offsets.group_by(pl.int_range(pl.len()).alias("slice") * 12 // pl.len(), maintain_order=True).mean()
    label = "actual − predicted"
    charts = [
        chart(
            scatter(predicted, errors, color=BLUE, size=5),
            band(slices["prediction"], slices["p10"], slices["p90"], color=INK, opacity=0.18),
            title="Residuals",
            caption="The shading is the average 80% interval. A bend or a slope is a pattern that the model missed.",
            x_title="predicted",
            y_title=label,
        ),
        chart(histogram(errors), title="Spread of the residuals", x_title=label, y_title="rows"),
    ]
    if "time" in held_out.schema:
        dots = scatter(held_out["time"], errors, color=BLUE, size=5)
        charts.append(chart(dots, title="Residuals over time", y_title=label))
    return charts


def fitted_curve(model: Model, points: pl.DataFrame) -> Chart:
    name, ordered = model.encoder.columns[0], points["x"].sort()
    grid = ordered.gather(np.linspace(0, len(ordered) - 1, 300).astype(int)).unique(maintain_order=True).alias(name)
    if grid.dtype.is_numeric():
        grid = pl.Series(name, np.linspace(grid[0], grid[-1], 200))
    curve = model.predict(Rows.encode(grid.to_frame(), model.encoder))
    inliers, outliers = points.filter("inlier"), points.filter(~pl.col("inlier"))
    traces = [scatter(inliers["x"], inliers["y"], "inliers" if outliers.height else "rows", color=GREY)]
    if outliers.height:
        traces.append(scatter(outliers["x"], outliers["y"], "outliers", color=RED))
    elif model.intervals and len(model.intervals.levels) > 1:
        low, high = (quantile_name(model.intervals.levels[end]) for end in (0, -1))
        traces.append(band(grid, curve[low], curve[high], f"{low} to {high}"))
    traces.append(line(grid, curve["prediction"], "prediction", color=BLUE, width=2.5))
    return chart(*traces, title=f"{model.target} against {name}", x_title=name, y_title=model.target, height=400)


def confusion(model: Model, held_out: pl.DataFrame) -> Chart:
    counts = np.zeros((len(model.classes),) * 2)
    np.add.at(counts, tuple(_class_numbers(model, held_out[column]) for column in ("actual", "prediction")), 1)
    return chart(
        heatmap(counts, model.classes, model.classes),
        title="Confusion matrix",
        caption="Rows on the diagonal were classed correctly.",
        x_title="predicted",
        y_title=f"actual {model.target}",
    )


def calibration(model: Model, held_out: pl.DataFrame) -> Chart:
    chances = held_out[probability_names(model.classes)].to_numpy()
    happened = _class_numbers(model, held_out["actual"])[:, None] == np.arange(len(model.classes))
    first = int(len(model.classes) == 2)  # Of two classes, the first only mirrors the second.
    pooled = chances[:, first:].ravel(), happened[:, first:].ravel()
    tenths = np.minimum((pooled[0] * 10).astype(int), 9)
    counts = np.bincount(tenths)
    stated, seen = (np.bincount(tenths, values)[counts >= 5] / counts[counts >= 5] for values in pooled)
    return chart(
        line([0, 1], [0, 1], color=INK, dash="dot", width=1),
        line(stated, seen, color=BLUE) | {"mode": "lines+markers"},
        title="Calibration",
        caption="On the dotted line, what is given a 70% chance happens 70% of the time.",
        x_title="predicted probability",
        y_title="how often it happened",
    )


def importance(model: Model, table: pl.DataFrame) -> Chart:
    shown, measure = table.head(20), "log loss" if len(model.classes) else "RMSE"
    return chart(
        bars(shown["feature"], shown["importance"], color=BLUE),
        title="Permutation importance",
        caption=f"How much the held-out {measure} rises when a column is shuffled. Similar columns share the credit.",
        height=80 + 22 * shown.height,
    )


def effect(model: Model, table: pl.DataFrame) -> Chart:
    values, *means = table.get_columns()
    names = model.classes.cast(pl.String).to_list() or [""]
    shown = list(zip(means, names, PALETTE[:_MOST_CLASS_LINES], strict=False))
    if len(names) == 2:
        shown = [(means[1], "", BLUE)]
    subject = f"probability of {names[1]}" if len(names) == 2 else "probability" if len(names) > 2 else model.target
    if values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime):
        traces = [line(values, mean, name, color=color) for mean, name, color in shown]
    else:
        labels = (values.dt.to_string("iso") if values.dtype == pl.Duration else values.cast(pl.String)).fill_null(
            "(blank)"
        )
        traces = [bars(labels, mean, name, color=color, horizontal=False) for mean, name, color in shown]
    return chart(*traces, title=f"Effect of {values.name}", y_title=subject, height=240)


def loss_curves(curves: pl.DataFrame) -> Chart:
    traces = [
        line(part["epoch"], part["loss"], name) for (name,), part in curves.group_by("model", maintain_order=True)
    ]
    names = ", ".join(curves["model"].unique(maintain_order=True))
    return chart(*traces, title=f"Training loss: {names}", x_title="epoch", y_title="loss", height=240)


def _class_numbers(model: Model, labels: pl.Series) -> np.ndarray:
    return np.searchsorted(model.classes.to_numpy(), labels.to_numpy())
