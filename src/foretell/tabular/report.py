"""The verdict and the report of a fit."""

import polars as pl

from foretell.report.blocks import Beside, Block, Bullets, Chart, Figure, Grid, Section, Summary
from foretell.tabular import plots
from foretell.tabular.candidates import BASELINE, ENSEMBLE
from foretell.tabular.evidence import Evidence
from foretell.tabular.explaining import Explanation
from foretell.tabular.leaks import LEAK, REPEATED_ID
from foretell.tabular.model import Model
from foretell.words import counted, number, percent

_CLEAR_GAIN = 0.02
_SUSPICIONS = (LEAK, REPEATED_ID, "looks like an id")


def summary(model: Model, evidence: Evidence, notes: list[str]) -> Summary:
    board = evidence.leaderboard
    final, baseline = (
        board.row(by_predicate=pl.col("model") == name, named=True) for name in (evidence.final, BASELINE)
    )
    verdict, figures = _judge_classes(model, final, baseline) if len(model.classes) else _judge_numbers(final, baseline)
    if any(LEAK in note for note in notes):
        verdict += " A column may give the answer away, so these scores may be too good: see the notes."
    shown = board.select(*board.columns[:4], "weight")
    used = counted(len(model.encoder.columns), "column")
    held_out = counted(evidence.held_out["row"].n_unique(), "row")
    return Summary(
        title=f"Predicting {model.target}",
        subtitle=f"{evidence.source}: {counted(evidence.rows, 'row')}, {used} used",
        verdict=f"On {held_out} it had not seen, the model {verdict}",
        figures=figures,
        grids=[Grid(shown, "Held-out scores", percent=["weight"], highlight=evidence.final)],
    )


def main_chart(model: Model, evidence: Evidence) -> Chart:
    if len(model.classes):
        return plots.confusion(model, evidence.held_out)
    if evidence.points is not None:
        return plots.fitted_curve(model, evidence.points)
    return plots.predicted_against_actual(model, evidence.held_out)


def sections(model: Model, evidence: Evidence, explanation: Explanation, notes: list[str]) -> list[Section]:
    suspects = [note for note in notes if any(words in note for words in _SUSPICIONS)]
    chosen = [
        Section("Suspected leaks and ids", [Bullets(suspects[:20])] if suspects else []),
        Section("The fitted curve", [] if evidence.points is None else [plots.fitted_curve(model, evidence.points)]),
        Section("How well it predicts", _accuracy(model, evidence), f"Held-out rows only: {evidence.validation}."),
        Section(
            "What drives it",
            _drivers(model, explanation),
            "What the model has learned, which need not be cause and effect.",
        ),
        Section("Models", _models(evidence)),
        Section("Coefficients", _coefficients(model, evidence)),
    ]
    return [section for section in chosen if section.blocks]


def _judge_numbers(final: dict[str, float], baseline: dict[str, float]) -> tuple[str, list[Figure]]:
    gain = 1 - final["rmse"] / baseline["rmse"] if baseline["rmse"] else 0.0
    if gain > _CLEAR_GAIN:
        verdict = f"was off by {number(final['mae'])} on average. "
        verdict += f"Its RMSE is {percent(gain)} lower than the baseline of always guessing the mean."
    else:
        verdict = "did no better than the baseline of always guessing the mean."
    return verdict, [
        Figure(
            "RMSE",
            number(final["rmse"]),
            f"the mean gives {number(baseline['rmse'])}",
            "good" if gain > _CLEAR_GAIN else "caution",
        ),
        Figure("Mean absolute error", number(final["mae"]), f"the mean gives {number(baseline['mae'])}"),
        Figure("R²", number(round(final["r2"], 3)), "the share of variation explained"),
        Figure("80% interval held", percent(final["coverage"]), "of the held-out values"),
    ]


def _judge_classes(model: Model, final: dict[str, float], baseline: dict[str, float]) -> tuple[str, list[Figure]]:
    gain = 1 - final["log_loss"] / baseline["log_loss"]
    right, usual = percent(final["accuracy"]), percent(baseline["accuracy"])
    if gain > _CLEAR_GAIN:
        verdict = (
            f"chose the right class {right} of the time, against {usual} for the baseline of always guessing the "
            f"commonest. Its log loss is {percent(gain)} lower."
        )
    else:
        verdict = "did no better than the baseline of always guessing the commonest class."
    return verdict, [
        Figure(
            "Log loss",
            number(final["log_loss"]),
            f"the baseline gives {number(baseline['log_loss'])}",
            "good" if gain > _CLEAR_GAIN else "caution",
        ),
        Figure("Accuracy", right, f"the baseline gives {usual}"),
        Figure("AUC", number(round(final["auc"], 3)), "0.5 is chance, 1 is perfect"),
    ]


def _accuracy(model: Model, evidence: Evidence) -> list[Block]:
    held_out = evidence.held_out
    if len(model.classes):
        return [Beside([plots.confusion(model, held_out), plots.calibration(model, held_out)])]
    return [Beside([plots.predicted_against_actual(model, held_out), *plots.residuals(held_out)])]


def _drivers(model: Model, explanation: Explanation) -> list[Block]:
    effects = [plots.effect(model, effect) for effect in explanation.effects]
    return [plots.importance(model, explanation.importance), *([Beside(effects)] if effects else [])]


def _models(evidence: Evidence) -> list[Block]:
    board, training = evidence.leaderboard.drop("coverage", strict=False), pl.selectors.starts_with("train_")
    board = board.with_columns(pl.selectors.ends_with("r2", "weight").round(3))
    caption = "The ensemble is scored on rows that did not set its weights." if evidence.final == ENSEMBLE else ""
    overfit = "A model that does far better here than on held-out rows has partly learned noise."
    blocks: list[Block] = [
        Grid(board.drop(training), "Leaderboard: held-out rows", caption, percent=["weight"], highlight=evidence.final),
        Grid(board.select("model", training), "Training rows", overfit, highlight=evidence.final),
    ]
    if evidence.search.height:
        blocks.append(
            Grid(evidence.search, "Search", "Each combination's held-out error. The best was refitted.", limit=30)
        )
    if evidence.loss_curve.height:
        blocks.append(plots.loss_curves(evidence.loss_curve))
    return blocks


def _coefficients(model: Model, evidence: Evidence) -> list[Block]:
    if not evidence.linear_model:
        return []
    moved = f"the log-odds of the class against {model.classes[0]}" if len(model.classes) else model.target
    caption = f"How much one more unit of each adds to {moved}. A category is compared with its commonest value."
    return [Grid(evidence.coefficients, f"From the {evidence.linear_model} model", caption, limit=60)]
