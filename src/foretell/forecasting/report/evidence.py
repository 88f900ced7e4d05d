"""The sections of a forecast's report that weigh the evidence: the leaderboard and the residuals."""

import polars as pl

from foretell.forecasting.learning.backtest import BASELINE, ENSEMBLE
from foretell.forecasting.report.charts import residual_charts
from foretell.forecasting.report.scores import Scores
from foretell.forecasting.totals.hierarchy import Hierarchy
from foretell.metrics import mean_of_known
from foretell.report.blocks import Beside, Block, Grid, Section
from foretell.report.charts import BLUE, GREY, PALE_BLUE, bars, chart
from foretell.series.calendar import naive_rule
from foretell.words import number, percent

_BRIEF = {"model": "Model", "mase": "MASE", "mae": "MAE", "rmse": "RMSE", "coverage": "Band held", "weight": "Weight"}
_MEASURES = (
    "MAE is the average miss, and MASE the same in units of the history's usual change; both judge the median "
    "forecast. RMSE counts large misses more. sMAPE is a percentage. For these, lower is better; for R², higher."
)


def leaderboard_grid(leaderboard: pl.DataFrame, brief: bool = False) -> Grid:
    board = leaderboard.select(pl.col(name).alias(header) for name, header in _BRIEF.items())
    if not brief:
        board = board.hstack(leaderboard.select(sMAPE="smape", **{"R²": "r2"}, Seconds=pl.col("seconds").round(2)))
    title, caption = ("Backtest", "") if brief else ("", _MEASURES)
    return Grid(board, title, caption, percent=("Band held", "Weight"), highlight=ENSEMBLE)


def leaderboard_section(scores: Scores, leaderboard: pl.DataFrame, hierarchy: Hierarchy | None) -> Section:
    blocks: list[Block] = [leaderboard_grid(leaderboard)]
    compared = leaderboard.drop_nulls("versus_naive")
    if len(compared):
        colors = [{ENSEMBLE: BLUE, BASELINE: GREY}.get(model, PALE_BLUE) for model in compared["model"]]
        against = chart(
            bars(compared["model"], compared["versus_naive"], color=colors),
            title="Error as a share of the naive forecast's",
            height=40 + 26 * len(compared),
            xaxis={"tickformat": ".0%"},
        )
        blocks.insert(0, against)
    if hierarchy is not None:
        blocks.append(_levels_grid(scores, hierarchy))
    lead = (
        "The forecast above is the ensemble, which blends these models by the weights shown. It is scored on values "
        f"that did not choose its weights. The naive forecast, {BASELINE}, {naive_rule(scores.panel.calendar)}."
    )
    return Section("Leaderboard", blocks, lead)


def _levels_grid(scores: Scores, hierarchy: Hierarchy) -> Grid:
    columns, shares = scores.columns()
    series = pl.DataFrame({"Level": hierarchy.level_names()} | columns, nan_to_null=True)
    levels = series.group_by("Level", maintain_order=True).agg(pl.len().alias("Series"), pl.col(*columns).median())
    return Grid(levels.reverse(), "The ensemble by level", "The median over each level's series.", shares)


def residuals_section(scores: Scores) -> Section:
    actual = scores.backtest.actual
    bias = float(mean_of_known(scores.backtest.forecasts[ENSEMBLE].mean - actual))
    lead = "What the backtests missed by. Residuals above 0 mean that the forecast was too low."
    side = "high" if bias > 0 else "low"
    if scores.percentages_fit and (share := abs(bias) / float(mean_of_known(actual))) >= 0.001:
        lead += f" On balance it ran {percent(share)} too {side}."
    elif not scores.percentages_fit and len(scores.panel) == 1 and bias:
        lead += f" On balance it ran {number(abs(bias))} too {side}."
    charts = residual_charts(scores)
    return Section("Residuals", [charts[0], Beside(charts[1:])] if charts else [], lead)
