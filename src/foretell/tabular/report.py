"""The verdict, the report and the charts of a fit."""

import numpy as np
import polars as pl

from foretell.notes import Note
from foretell.quantiles import quantile_name
from foretell.report.blocks import Beside, Block, Bullets, Chart, Figure, Grid, Section, Summary
from foretell.report.charts import BLUE, GREY, INK, PALETTE, RED, band, bars, chart, heatmap, histogram, line, scatter
from foretell.tabular.ensemble import FittedPipeline, probability_names
from foretell.tabular.explaining import FeatureEffects
from foretell.tabular.models import BASELINE, ENSEMBLE
from foretell.tabular.models.base import EncodedRows
from foretell.tabular.validation.scores import FitTables
from foretell.words import counted, number, percent

_CLEAR_GAIN = 0.02
_SUSPICIONS = ("possible_leak", "repeated_id", "id_column_unused")
_MOST_CLASS_LINES = 6


def summary(pipeline: FittedPipeline, tables: FitTables, notes: list[Note]) -> Summary:
    board = tables.leaderboard
    final, baseline = (board.row(by_predicate=pl.col("model") == name, named=True) for name in (tables.final, BASELINE))
    verdict, figures = (_judge_classes if len(pipeline.classes) else _judge_numbers)(final, baseline)
    if any(note.code == "possible_leak" for note in notes):
        verdict += " A column may give the answer away, so these scores may be too good: see the notes."
    shown = board.select(*board.columns[:4], "weight")
    used = counted(len(pipeline.encoder.columns), "column")
    held_out = counted(tables.held_out["row"].n_unique(), "row")
    return Summary(
        title=f"Predicting {pipeline.target}",
        subtitle=f"{tables.source}: {counted(tables.rows, 'row')}, {used} used",
        verdict=f"On {held_out} it had not seen, the model {verdict}",
        figures=figures,
        grids=[Grid(shown, "Held-out scores", percent=["weight"], highlight=tables.final)],
    )


def main_chart(pipeline: FittedPipeline, tables: FitTables) -> Chart:
    if len(pipeline.classes):
        return _confusion_chart(pipeline, tables.held_out)
    if tables.points is not None:
        return _fitted_curve(pipeline, tables.points)
    return _predicted_against_actual(pipeline, tables.held_out)


def sections(
    pipeline: FittedPipeline, tables: FitTables, explanation: FeatureEffects, notes: list[Note]
) -> list[Section]:
    suspects = [note for note in notes if note.code in _SUSPICIONS]
    caution = "What the model has learned, which need not be cause and effect."
    chosen = [
        Section("Suspected leaks and ids", [Bullets(suspects[:20])] if suspects else []),
        Section("The fitted curve", [] if tables.points is None else [_fitted_curve(pipeline, tables.points)]),
        Section("How well it predicts", _accuracy(pipeline, tables), f"Held-out rows only: {tables.validation}."),
        Section("What drives it", _drivers(pipeline, explanation), caution),
        Section("Models", _models(tables)),
        Section("Coefficients", _coefficients(pipeline, tables)),
    ]
    return [section for section in chosen if section.blocks]


def _judge_numbers(final: dict[str, float], baseline: dict[str, float]) -> tuple[str, list[Figure]]:
    gain, headline = _against_baseline("RMSE", final["rmse"], baseline["rmse"], "the mean")
    if gain:
        verdict = f"was off by {number(final['mae'])} on average. "
        verdict += f"Its RMSE is {percent(gain)} lower than the baseline of always guessing the mean."
    else:
        verdict = "did no better than the baseline of always guessing the mean."
    return verdict, [
        headline,
        Figure("Mean absolute error", number(final["mae"]), f"the mean gives {number(baseline['mae'])}"),
        Figure("R²", number(round(final["r2"], 3)), "the share of variation explained"),
        Figure("80% interval held", percent(final["coverage"]), "of the held-out values"),
    ]


def _judge_classes(final: dict[str, float], baseline: dict[str, float]) -> tuple[str, list[Figure]]:
    gain, headline = _against_baseline("Log loss", final["log_loss"], baseline["log_loss"], "the baseline")
    right, usual = percent(final["accuracy"]), percent(baseline["accuracy"])
    if gain:
        verdict = f"chose the right class {right} of the time, against {usual} for the baseline of always guessing the "
        verdict += f"commonest. Its log loss is {percent(gain)} lower."
    else:
        verdict = "did no better than the baseline of always guessing the commonest class."
    return verdict, [
        headline,
        Figure("Accuracy", right, f"the baseline gives {usual}"),
        Figure("AUC", number(round(final["auc"], 3)), "0.5 is chance, 1 is perfect"),
    ]


def _against_baseline(measure: str, error: float, usual: float, baseline: str) -> tuple[float | None, Figure]:
    """The share of the baseline's error that the model saves, if that is a clear gain, and the figure for it."""
    gain = 1 - error / usual if usual else 0.0
    clear = gain > _CLEAR_GAIN
    figure = Figure(measure, number(error), f"{baseline} gives {number(usual)}", "good" if clear else "caution")
    return gain if clear else None, figure


def _accuracy(pipeline: FittedPipeline, tables: FitTables) -> list[Block]:
    held_out = tables.held_out
    if len(pipeline.classes):
        return [Beside([_confusion_chart(pipeline, held_out), _calibration_chart(pipeline, held_out)])]
    return [Beside([_predicted_against_actual(pipeline, held_out), *_residuals(held_out)])]


def _drivers(pipeline: FittedPipeline, explanation: FeatureEffects) -> list[Block]:
    effects = [_effect_chart(pipeline, effect) for effect in explanation.effects]
    return [_importance_chart(pipeline, explanation.importance), *([Beside(effects)] if effects else [])]


def _models(tables: FitTables) -> list[Block]:
    board, training = tables.leaderboard.drop("coverage", strict=False), pl.selectors.starts_with("train_")
    board = board.with_columns(pl.selectors.ends_with("r2", "weight").round(3))
    caption = "The ensemble is scored on rows that did not set its weights." if tables.final == ENSEMBLE else ""
    overfit = "A model that does far better here than on held-out rows has partly learned noise."
    blocks: list[Block] = [
        Grid(board.drop(training), "Leaderboard: held-out rows", caption, percent=["weight"], highlight=tables.final),
        Grid(board.select("model", training), "Training rows", overfit, highlight=tables.final),
    ]
    if tables.search.height:
        blocks.append(
            Grid(tables.search, "Search", "Each combination's held-out error. The best was refitted.", limit=30)
        )
    if tables.loss_curve.height:
        blocks.append(_loss_curves(tables.loss_curve))
    return blocks


def _coefficients(pipeline: FittedPipeline, tables: FitTables) -> list[Block]:
    if not tables.linear_model:
        return []
    moved = f"the log-odds of the class against {pipeline.classes[0]}" if len(pipeline.classes) else pipeline.target
    caption = f"How much one more unit of each adds to {moved}. A category is compared with its commonest value."
    return [Grid(tables.coefficients, f"From the {tables.linear_model} model", caption, limit=60)]


def _predicted_against_actual(pipeline: FittedPipeline, held_out: pl.DataFrame) -> Chart:
    ends = np.quantile(held_out["actual"].to_numpy(), [0, 1])
    return chart(
        scatter(held_out["prediction"], held_out["actual"], color=BLUE, size=5),
        line(ends, ends, color=INK, dash="dot", width=1),
        title="Predicted against actual",
        caption="A perfect model would put every row on the dotted line.",
        x_title="predicted",
        y_title=f"actual {pipeline.target}",
    )


def _residuals(held_out: pl.DataFrame) -> list[Chart]:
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


def _fitted_curve(pipeline: FittedPipeline, points: pl.DataFrame) -> Chart:
    name, ordered = pipeline.encoder.columns[0], points["x"].sort()
    grid = ordered.gather(np.linspace(0, len(ordered) - 1, 300).astype(int)).unique(maintain_order=True).alias(name)
    if grid.dtype.is_numeric():
        grid = pl.Series(name, np.linspace(grid[0], grid[-1], 200))
    curve = pipeline.predict(EncodedRows.encode(grid.to_frame(), pipeline.encoder))
    inliers, outliers = points.filter("inlier"), points.filter(~pl.col("inlier"))
    traces = [scatter(inliers["x"], inliers["y"], "inliers" if outliers.height else "rows", color=GREY)]
    if outliers.height:
        traces.append(scatter(outliers["x"], outliers["y"], "outliers", color=RED))
    elif pipeline.intervals and len(pipeline.intervals.levels) > 1:
        low, high = (quantile_name(pipeline.intervals.levels[end]) for end in (0, -1))
        traces.append(band(grid, curve[low], curve[high], f"{low} to {high}"))
    traces.append(line(grid, curve["prediction"], "prediction", color=BLUE, width=2.5))
    return chart(*traces, title=f"{pipeline.target} against {name}", x_title=name, y_title=pipeline.target, height=400)


def _confusion_chart(pipeline: FittedPipeline, held_out: pl.DataFrame) -> Chart:
    counts = np.zeros((len(pipeline.classes),) * 2)
    np.add.at(counts, tuple(_class_numbers(pipeline, held_out[column]) for column in ("actual", "prediction")), 1)
    return chart(
        heatmap(counts, pipeline.classes, pipeline.classes),
        title="Confusion matrix",
        caption="Rows on the diagonal were classed correctly.",
        x_title="predicted",
        y_title=f"actual {pipeline.target}",
    )


def _calibration_chart(pipeline: FittedPipeline, held_out: pl.DataFrame) -> Chart:
    chances = held_out[probability_names(pipeline.classes)].to_numpy()
    happened = _class_numbers(pipeline, held_out["actual"])[:, None] == np.arange(len(pipeline.classes))
    first = int(len(pipeline.classes) == 2)  # Of two classes, the first only mirrors the second.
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


def _importance_chart(pipeline: FittedPipeline, table: pl.DataFrame) -> Chart:
    shown, measure = table.head(20), "log loss" if len(pipeline.classes) else "RMSE"
    return chart(
        bars(shown["feature"], shown["importance"], color=BLUE),
        title="Permutation importance",
        caption=f"How much the held-out {measure} rises when a column is shuffled. Similar columns share the credit.",
        height=80 + 22 * shown.height,
    )


def _effect_chart(pipeline: FittedPipeline, table: pl.DataFrame) -> Chart:
    values, *means = table.get_columns()
    names = pipeline.classes.cast(pl.String).to_list() or [""]
    shown = list(zip(means, names, PALETTE[:_MOST_CLASS_LINES], strict=False))
    if len(names) == 2:
        shown = [(means[1], "", BLUE)]
    subject = f"probability of {names[1]}" if len(names) == 2 else "probability" if len(names) > 2 else pipeline.target
    if values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime):
        traces = [line(values, mean, name, color=color) for mean, name, color in shown]
    else:
        text = values.dt.to_string("iso") if values.dtype == pl.Duration else values.cast(pl.String)
        labels = text.fill_null("(blank)")
        traces = [bars(labels, mean, name, color=color, horizontal=False) for mean, name, color in shown]
    return chart(*traces, title=f"Effect of {values.name}", y_title=subject, height=240)


def _loss_curves(curves: pl.DataFrame) -> Chart:
    traces = [
        line(part["epoch"], part["loss"], name) for (name,), part in curves.group_by("model", maintain_order=True)
    ]
    names = ", ".join(curves["model"].unique(maintain_order=True))
    return chart(*traces, title=f"Training loss: {names}", x_title="epoch", y_title="loss", height=240)


def _class_numbers(pipeline: FittedPipeline, labels: pl.Series) -> np.ndarray:
    return np.searchsorted(pipeline.classes.to_numpy(), labels.to_numpy())
