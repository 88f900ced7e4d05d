"""The verdict, the report and the charts of a fit."""

from typing import Any

import numpy as np
import polars as pl

from foretell.errors import InputError
from foretell.notes import Note
from foretell.quantiles import quantile_name
from foretell.report.blocks import Beside, Block, Bullets, Chart, Figure, Grid, Prose, Section, Summary
from foretell.report.charts import BLUE, GREY, INK, PALETTE, RED, band, bars, chart, heatmap, histogram, line, scatter
from foretell.tabular.ensemble import FittedPipeline, probability_names
from foretell.tabular.explaining import FeatureEffects
from foretell.tabular.models import BASELINE, ENSEMBLE
from foretell.tabular.models.base import EncodedRows
from foretell.tabular.validation.scores import FitTables
from foretell.words import cells, counted, listed, number, percent, quoted

_CLEAR_GAIN = 0.02
_SUSPICIONS = ("possible_leak", "repeated_id", "id_column_unused")
_MOST_CLASS_LINES = 6


def summary(pipeline: FittedPipeline, tables: FitTables, notes: list[Note], columns: int) -> Summary:
    board, final, baseline = tables.leaderboard, tables.scores(), tables.scores(BASELINE)
    shown = board.select(*board.columns[:4], "weight")
    figures: list[Figure] = []
    if tables.held_out.is_empty():
        shown = board.select("model", pl.selectors.starts_with("train_"))
        verdict = f"The model was fitted to all {tables.rows} rows. That is too few to check it on any it had not seen."
    else:
        classed = len(pipeline.classes)
        verdict, figures = _judge_classes(pipeline, tables) if classed else _judge_numbers(final, baseline)
        verdict = f"On {counted(tables.held_out['row'].n_unique(), 'row')} it had not seen, the model {verdict}"
    for facts in (note.facts for note in notes if note.code == "repeated_id" and "measure" in note.facts):
        measure = "AUC" if facts["measure"] == "auc" else "R²"
        verdict += (
            f" {measure} is {facts['new']:z.2f} for a new {facts['column']}, and {facts['seen']:z.2f} for a known one."
        )
    if any(note.code == "possible_leak" for note in notes):
        verdict += " A column may give the answer away, so these scores may be too good: see the notes."
    used = counted(columns, "column")
    title = "Held-out scores" if tables.held_out.height else "Scores on the training rows"
    return Summary(
        title=f"Predicting {pipeline.target}",
        subtitle=f"{tables.source}: {counted(tables.rows, 'row')}, {used} used",
        verdict=verdict,
        figures=figures,
        grids=[Grid(shown, title, percent=["weight"], highlight=tables.final)],
    )


def main_chart(pipeline: FittedPipeline, tables: FitTables) -> Chart:
    if tables.held_out.is_empty() and tables.points is None:
        raise InputError("No rows were held out, so there is nothing to draw. See the coefficients instead.")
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
    checked = tables.held_out.height
    chosen = [
        Section("Suspected leaks and ids", [Bullets(suspects[:20])] if suspects else []),
        Section("The fitted curve", [] if tables.points is None else [_fitted_curve(pipeline, tables.points)]),
        Section("What drives it", _drivers(pipeline, tables, explanation) if checked else [], caution),
        Section(
            "How well it predicts",
            _accuracy(pipeline, tables) if checked else [],
            f"Held-out rows only: {tables.validation}.",
        ),
        Section("Models", _models(tables)),
        Section("Coefficients", _coefficients(pipeline, tables, explanation)),
    ]
    return [section for section in chosen if section.blocks]


def _judge_numbers(final: dict[str, float], baseline: dict[str, float]) -> tuple[str, list[Figure]]:
    gain = _gain(final["rmse"], baseline["rmse"])
    if gain:
        verdict = f"was off by {number(final['mae'])} on average. "
        verdict += f"Its RMSE is {percent(gain)} lower than the baseline of always guessing the mean."
    else:
        verdict = "did no better than the baseline of always guessing the mean."
    return verdict, [
        Figure(
            "RMSE", number(final["rmse"]), f"the mean gives {number(baseline['rmse'])}", "good" if gain else "caution"
        ),
        Figure("Mean absolute error", number(final["mae"]), f"the mean gives {number(baseline['mae'])}"),
        Figure("R²", number(round(final["r2"], 3)), "the share of variation explained"),
        Figure("80% interval held", percent(final["coverage"]), "of the held-out values"),
    ]


def _judge_classes(pipeline: FittedPipeline, tables: FitTables) -> tuple[str, list[Figure]]:
    final, baseline = tables.scores(), tables.scores(BASELINE)
    name, share, recall, precision, lift = _class_table(pipeline, tables.held_out).sort("share").row(0)
    right, usual, rare = percent(final["accuracy"]), percent(baseline["accuracy"]), _class_name(name)
    better = _gain(final["log_loss"], baseline["log_loss"]) or (np.ptp(pipeline.costs) and (lift or 0) > 1.2)
    if not better:
        verdict = "did no better than the baseline of always guessing the commonest class."
    elif share > 0.8 / len(pipeline.classes):
        verdict = f"chose the right class {right} of the time, against {usual} for the baseline of always guessing the "
        verdict += f"commonest. It caught {percent(recall)} of the rows where {pipeline.target} is {rare}."
    else:
        verdict = f"caught {percent(recall)} of those where {pipeline.target} is {rare} ({percent(share)} of all rows)."
        if precision is not None:
            verdict += (
                f" When it said {rare}, it was right {percent(precision)} of the time, or {lift:,.1f} times chance."
            )
        if not np.ptp(pipeline.costs):  # Where misses cost more than false alarms, accuracy is given up on purpose.
            verdict += f" Its accuracy is {right}, against {usual} for the baseline of guessing the commonest class."
    return verdict, [
        Figure("Recall", percent(recall), f"the share of {rare} that was caught"),
        Figure("Precision", percent(precision), f"a lift of {number(lift)} over chance"),
        Figure("Accuracy", right, f"the baseline gives {usual}"),
        Figure("AUC", number(round(final["auc"], 3)), "0.5 is chance, 1 is perfect", "good" if better else "caution"),
    ]


def _class_name(label: object) -> str:
    return quoted(label) if isinstance(label, str) else str(label)


def _gain(error: float, usual: float) -> float:
    """The share of the baseline's error that the model saves, if that is a clear gain; else 0."""
    gain = 1 - error / usual if usual else 0.0
    return gain if gain > _CLEAR_GAIN else 0.0


def _confusion(pipeline: FittedPipeline, held_out: pl.DataFrame, weights: Any = 1) -> np.ndarray:
    """[actual, predicted]"""
    counts = np.zeros((len(pipeline.classes),) * 2)
    np.add.at(counts, tuple(_class_numbers(pipeline, held_out[column]) for column in ("actual", "prediction")), weights)
    return counts


def _class_table(pipeline: FittedPipeline, held_out: pl.DataFrame) -> pl.DataFrame:
    counts = _confusion(pipeline, held_out, held_out["weight"].to_numpy() if "weight" in held_out.columns else 1)
    hits, actual, called = (
        pl.Series(each / counts.sum()) for each in (counts.diagonal(), counts.sum(1), counts.sum(0))
    )
    rates = {"share": actual, "recall": hits / actual, "precision": hits / called, "lift": hits / called / actual}
    return pl.DataFrame({"class": pipeline.classes, **rates}).filter(pl.col("share") > 0).fill_nan(None)


def _accuracy(pipeline: FittedPipeline, tables: FitTables) -> list[Block]:
    held_out = tables.held_out
    if not len(pipeline.classes):
        return [Beside([_predicted_against_actual(pipeline, held_out), *_residuals(held_out)])]
    caption = (
        "Recall is the share of a class that was caught, and precision the share of its predictions that were right. "
        "Lift is the precision over the class's share of the rows."
    )
    return [
        Grid(_class_table(pipeline, held_out), "By class", caption, percent=["share", "recall", "precision"]),
        Beside([_confusion_chart(pipeline, held_out), _calibration_chart(pipeline, held_out)]),
    ]


def _drivers(pipeline: FittedPipeline, tables: FitTables, explanation: FeatureEffects) -> list[Block]:
    importance, effects = _importance_chart(pipeline, explanation.importance), explanation.effects
    measure = tables.leaderboard.columns[1]
    if not effects or tables.scores()[measure] > 0.995 * tables.scores(BASELINE)[measure]:
        return [Prose(f"No column was found to say much about {pipeline.target}."), importance]
    # Of two classes, one only mirrors the other, and the rarer is the one that people ask about.
    focus = 0
    if len(pipeline.classes) == 2:
        focus = int(_class_numbers(pipeline, tables.held_out["actual"]).mean() <= 0.5)
    drawn = [focus] if len(pipeline.classes) <= 2 else list(range(len(pipeline.classes)))[:_MOST_CLASS_LINES]
    means = np.vstack([effect[:, 1:].to_numpy()[:, drawn] for effect in effects])
    scale = [means.min() - 0.08 * np.ptp(means), means.max() + 0.08 * np.ptp(means)]
    rises = explanation.importance["importance"][: len(effects)]
    leading = [effect for effect, rise in zip(effects, rises, strict=True) if rise >= rises[0] / 20]
    return [
        Bullets([_effect_in_words(pipeline, effect, focus) for effect in leading[:4]]),
        importance,
        Beside([_effect_chart(pipeline, effect, drawn, scale) for effect in effects]),
    ]


def _effect_in_words(pipeline: FittedPipeline, effect: pl.DataFrame, focus: int) -> str:
    values, means = effect[:, 0], effect[:, 1:].to_numpy()
    focus = int(np.ptp(means, axis=0).argmax()) if len(pipeline.classes) > 2 else focus
    means, labels = means[:, focus], cells(values) if _is_ordered(values) else _labels(values).to_list()
    what = (
        f"the chance that {pipeline.target} is {_class_name(pipeline.classes[focus])}"
        if len(pipeline.classes)
        else f"the predicted {pipeline.target}"
    )
    shown = [percent(mean) if len(pipeline.classes) else number(mean) for mean in means]
    if _is_ordered(values) and abs(means[-1] - means[0]) > 0.8 * np.ptp(means):
        way = "rises" if means[-1] > means[0] else "falls"
        span = f"As {values.name} goes from {labels[0]} to {labels[-1]}"
        return f"{span}, {what} {way} from {shown[0]} to {shown[-1]}."
    top, bottom = (
        f"{shown[end]} " + (f"at {labels[end]}" if _is_ordered(values) else f"for {quoted(labels[end])}")
        for end in (means.argmax(), means.argmin())
    )
    return f"By {values.name}, {what} ranges from {bottom} to {top}."


def _is_ordered(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime)


def _labels(values: pl.Series) -> pl.Series:
    return (values.dt.to_string("polars") if values.dtype == pl.Duration else values.cast(pl.String)).fill_null(
        "(blank)"
    )


def _models(tables: FitTables) -> list[Block]:
    board, training = tables.leaderboard.drop("coverage", strict=False), pl.selectors.starts_with("train_")
    board = board.with_columns(pl.selectors.ends_with("r2", "weight").round(3))
    caption = "The ensemble is scored on rows that did not set its weights." if tables.final == ENSEMBLE else ""
    overfit = "A model that does far better here than on held-out rows has partly learned noise."
    blocks: list[Block] = [
        Grid(board.drop(training), "Leaderboard: held-out rows", caption, percent=["weight"], highlight=tables.final),
        Grid(board.select("model", training), "Training rows", overfit, highlight=tables.final),
    ]
    blocks = blocks if tables.held_out.height else [Grid(board.select("model", training), "Training rows")]
    if tables.search.height:
        blocks.append(
            Grid(tables.search, "Search", "Each combination's held-out error. The best was refitted.", limit=30)
        )
    if tables.loss_curve.height:
        blocks.append(_loss_curves(tables.loss_curve))
    return blocks


def _coefficients(pipeline: FittedPipeline, tables: FitTables, explanation: FeatureEffects) -> list[Block]:
    if not tables.linear_model:
        return []
    moved = f"the log-odds of the class against {pipeline.classes[0]}" if len(pipeline.classes) else pipeline.target
    caption = f"How much one more unit of each adds to {moved}. A category is compared with its commonest value."
    grid = Grid(tables.coefficients, f"From the {tables.linear_model} model", caption, limit=60)
    slopes = dict(tables.coefficients.select("feature", "coefficient").rows()) if len(pipeline.classes) <= 2 else {}
    contrary = [effect.columns[0] for effect in explanation.effects if _contradicts(effect, slopes)]
    remark = (
        f"For {listed(contrary)}, the coefficients point the other way from the effect charts. A straight line cannot "
        "follow a bend, and columns that move together can trade weight, even past zero. The charts show the model "
        "that makes the predictions."
    )
    return [Prose(remark), grid] if contrary and tables.held_out.height else [grid]


def _contradicts(effect: pl.DataFrame, slopes: dict[str, float]) -> bool:
    values, means = effect[:, 0], effect[:, -1].to_numpy()
    if _is_ordered(values) or values.dtype == pl.Boolean:
        return slopes.get(values.name, slopes.get(f"{values.name} (days)", 0)) * (means[-1] - means[0]) < 0
    own = np.array([slopes.get(f"{values.name} = {label}", 0) for label in _labels(values)])
    return bool(own @ (means - means.mean()) < 0)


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
    elif pipeline.intervals and len(pipeline.intervals.levels) > 1 and not curve[:, -1].has_nulls():
        low, high = (quantile_name(pipeline.intervals.levels[end]) for end in (0, -1))
        traces.append(band(grid, curve[low], curve[high], f"{low} to {high}"))
    traces.append(line(grid, curve["prediction"], "prediction", color=BLUE, width=2.5))
    return chart(*traces, title=f"{pipeline.target} against {name}", x_title=name, y_title=pipeline.target, height=400)


def _confusion_chart(pipeline: FittedPipeline, held_out: pl.DataFrame) -> Chart:
    return chart(
        heatmap(_confusion(pipeline, held_out), pipeline.classes, pipeline.classes),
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


def _effect_chart(pipeline: FittedPipeline, table: pl.DataFrame, drawn: list[int], scale: list[float]) -> Chart:
    values, *means = table.get_columns()
    names = pipeline.classes.cast(pl.String).to_list()
    shown = [
        (means[index], names[index], color) for index, color in zip(drawn, PALETTE, strict=False) if len(drawn) > 1
    ]
    subject = "probability" if shown else f"probability of {names[drawn[0]]}" if names else pipeline.target
    shown = shown or [(means[drawn[0]], "", BLUE)]
    if _is_ordered(values):
        traces = [line(values, mean, name, color=color) for mean, name, color in shown]
    else:
        # Dots, since the shared scale need not start at 0.
        dots = [bars(_labels(values), mean, name, color=color, horizontal=False) for mean, name, color in shown]
        traces = [
            each | {"type": "scatter", "mode": "markers", "marker": each["marker"] | {"size": 11}} for each in dots
        ]
    return chart(*traces, title=f"Effect of {values.name}", y_title=subject, height=240, yaxis={"range": scale})


def _loss_curves(curves: pl.DataFrame) -> Chart:
    traces = [
        line(part["epoch"], part["loss"], name) for (name,), part in curves.group_by("model", maintain_order=True)
    ]
    names = ", ".join(curves["model"].unique(maintain_order=True))
    return chart(*traces, title=f"Training loss: {names}", x_title="epoch", y_title="loss", height=240)


def _class_numbers(pipeline: FittedPipeline, labels: pl.Series) -> np.ndarray:
    return np.searchsorted(pipeline.classes.to_numpy(), labels.to_numpy())
