"""The sections of a forecast's report, in order, and its summary."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from foretell.forecasting.learning.backtest import ENSEMBLE
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.report import charts as drawn
from foretell.forecasting.report.evidence import leaderboard_grid, leaderboard_section, residuals_section
from foretell.forecasting.report.scores import Scores, series_names
from foretell.forecasting.report.verdict import judge
from foretell.report.blocks import Beside, Block, Bullets, Chart, Grid, Listing, Section, Summary
from foretell.series.calendar import moment, next_span, span
from foretell.words import counted, listed

if TYPE_CHECKING:
    from foretell.forecasting.explaining import Account, Explanation

_LEADING = 6  # series drawn at the top
_LARGEST, _WORST = 50, 150  # series drawn in the list
_MOST_PARTS = 12
_BAND = "The band is meant to hold eight outcomes in ten."


class ForecastReport:
    def __init__(
        self, forecast: Forecast, table: Callable[[], pl.DataFrame], explanation: Callable[[], "Explanation"], name: str
    ) -> None:
        """`table` gives the forecast's rows, and `name` is the file's, if there was one."""
        self.forecast, self._table, self._explanation, self._name = forecast, table, explanation, name
        self.panel, self.target = forecast.dataset.panel, forecast.dataset.target
        self.scores = Scores(self.panel, forecast.distribution, forecast.backtest)
        self.alone = len(self.panel) == 1
        self.largest = int(self.scores.largest_first[0])

    def name(self, series: int) -> str:
        return self._names[series] if self.panel.keys.width else self.target

    @cached_property
    def _names(self) -> pl.Series:
        return series_names(self.panel.keys, self.forecast.hierarchy)

    def summary(self) -> Summary:
        board = self.forecast.backtest.leaderboard
        ensemble = board.row(by_predicate=pl.col("model") == ENSEMBLE, named=True)
        verdict, figures = judge(self.scores, ensemble, has_total=self.forecast.hierarchy is not None)
        grids = [Grid(self._table(), "Forecast", limit=12)]
        if self.scores.compared:
            grids.insert(0, leaderboard_grid(board, brief=True))
        return Summary(self._title(), verdict, figures, grids, self._subtitle())

    def _title(self) -> str:
        targets = self.forecast.dataset.schema.roles.targets or (self.target,)
        return f"Forecast of {listed(targets) if len(targets) <= 3 else counted(len(targets), 'column')}"

    def _subtitle(self) -> str:
        dataset, calendar = self.forecast.dataset, self.panel.calendar
        first, last = moment(calendar, int(self.panel.first.min())), moment(calendar, int(self.panel.last.max()))
        by = [column for column in dataset.by if column not in (dataset.schema.roles.target_key, "series")]
        parts = [
            self._name,
            "" if self.alone else f"{len(self.panel):,} series" + (f" by {listed(by)}" if by else ""),
            f"{calendar.describe()}, {first} to {last}",
            f"{span(calendar, dataset.horizon)} ahead",
        ]
        return " · ".join(filter(None, parts))

    def sections(self) -> list[Section]:
        sections = [self._forecast()] if self.alone else [self._largest_forecasts(), self._every_series()]
        sections.append(self._components())
        if self.scores.compared:
            leaders = leaderboard_section(self.scores, self.forecast.backtest.leaderboard, self.forecast.hierarchy)
            sections += [self._backtests(), leaders, residuals_section(self.scores)]
        return [section for section in sections if section.blocks]

    def main_chart(self) -> Chart:
        """Of several series, the largest."""
        return self.forecast_chart(self.largest, self.name(self.largest))

    def forecast_chart(self, series: int, title: str = "", compact: bool = False) -> Chart:
        return drawn.forecast_chart(self.scores, series, self.forecast.options.levels, self.target, title, compact)

    def _forecast(self) -> Section:
        blocks: list[Block] = [self.forecast_chart(0)]
        if self.panel.lengths[0] > drawn.recent_steps(self.scores):
            blocks.append(drawn.whole_history_chart(self.scores, 0, self.target))
        quantiles = " A column such as p90 is the value that the outcome should stay under 90 times in 100."
        caption = "The forecast is the expected value." + (quantiles if self.forecast.options.levels else "")
        blocks.append(Grid(self._table(), caption=caption, limit=400))
        return Section("Forecast", blocks, _BAND)

    def _largest_forecasts(self) -> Section:
        leading = self.scores.largest_first[:_LEADING].tolist()
        which = f"The {len(leading)} largest series. " if len(leading) < len(self.panel) else ""
        charts = [self.forecast_chart(series, self.name(series), compact=True) for series in leading]
        return Section("Forecast", [Beside(charts)], f"{which}The forecast is in blue. {_BAND}")

    def _every_series(self) -> Section:
        scores, order = self.scores, self.scores.worst_first
        columns, shares = scores.columns() if scores.compared else ({}, [])
        change = f"Change on {span(self.panel.calendar, scores.look_back)} earlier"
        frame = pl.DataFrame(
            {"Series": self._names, **columns, "Average forecast": scores.outlook, change: scores.change}
        )
        rows = np.argsort(order)
        details = {int(rows[series]): self._details(series) for series in self._drawn_series}
        lead = f"Worst first, by {'typical error' if scores.percentages_fit else 'MASE'}." if scores.compared else ""
        if scores.compared and np.isnan(scores.error).any():
            lead += " Series that were not backtested come last."
        if len(details) < len(order):
            lead += " Those at the top of the list, and the largest, are drawn."
        return Section("Every series", [Listing(frame[order], "series", details, [*shares, change])], lead.strip())

    @cached_property
    def _drawn_series(self) -> list[int]:
        """The largest series first, then by turns three of the worst and one of the largest, as room may run out."""
        if len(self.panel) <= _LARGEST + _WORST:
            return list(dict.fromkeys([self.largest, *self.scores.worst_first.tolist()]))
        worst = self.scores.worst_first[:_WORST].reshape(_LARGEST, -1)
        return list(dict.fromkeys(np.column_stack([self.scores.largest_first[:_LARGEST], worst]).ravel().tolist()))

    def _details(self, series: int) -> list[Block]:
        name = self.name(series)
        backtest = drawn.backtest_chart(self.scores, series, self.target, f"{name}: backtests", compact=True)
        charts = [self.forecast_chart(series, f"{name}: forecast", compact=True), *filter(None, [backtest])]
        effects = Bullets(self.account.effects.get(str(series), []))
        return [Beside(charts), Beside([self._rows_of(series), effects])]

    def _rows_of(self, series: int) -> Grid:
        forecasts = self.scores.forecasts
        times = self.panel.calendar.times(self.panel.last[series] + np.arange(1, self.scores.horizon + 1))
        low, high = forecasts.band[series].T
        rows = {"When": times, "Forecast": forecasts.mean[series], "Band from": low, "Band to": high}
        return Grid(pl.DataFrame(rows), limit=60)

    @property
    def account(self) -> "Account":
        return self._explanation().account(self._drawn_series)

    def _components(self) -> Section:
        positions, history = self.account.positions, self.account.history
        charts = [
            drawn.part_chart(self.scores, name, positions, history[name], future)
            for name, future in self.account.future.items()
            if name in history and (np.any(future) or np.any(np.nan_to_num(history[name])))
        ]
        whose = "" if self.alone else f"For the largest series, {self.name(self.largest)}. "
        lead = f"{whose}The parts add up to the history and to the forecast, and are in the same units."
        blocks: list[Block] = [Bullets(self.account.effects[str(self.largest)]), Beside(charts[:_MOST_PARTS])]
        return Section("What drives it", blocks, lead)

    def _backtests(self) -> Section:
        points = counted(len(self.scores.backtest.cutoffs), "point")
        ahead = next_span(self.panel.calendar, self.scores.horizon)
        lead = f"At {points} in the past, a forecast of the {ahead} was made from only what was known then."
        if self.alone:
            return Section("Backtests", list(filter(None, [drawn.backtest_chart(self.scores, 0, self.target)])), lead)
        ranked = self.scores.worst_first[np.isfinite(self.scores.error[self.scores.worst_first])].tolist()
        picks = {ranked[len(ranked) // 2]: "A typical series", ranked[0]: "The worst series"}
        charts = [
            drawn.backtest_chart(self.scores, series, self.target, f"{role}: {self.name(series)}", compact=True)
            for series, role in picks.items()
        ]
        return Section("Backtests", [Beside(list(filter(None, charts)))], f"{lead} Those forecasts are in orange.")
