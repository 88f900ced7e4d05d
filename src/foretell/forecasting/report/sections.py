"""The sections of a forecast's report, in order, and its summary."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foretell.errors import InputError, subject
from foretell.forecasting.learning.backtest import ENSEMBLE
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.report import charts as drawn
from foretell.forecasting.report.drawings import drawings
from foretell.forecasting.report.evidence import leaderboard_grid, leaderboard_section, residuals_section
from foretell.forecasting.report.outlook import Heading, Outlook
from foretell.forecasting.report.scores import Scores, series_names
from foretell.forecasting.report.verdict import judge
from foretell.report.blocks import MOST_LISTED, Beside, Block, Bullets, Chart, Grid, Listing, Prose, Section, Summary
from foretell.report.charts import ORANGE, line
from foretell.series.calendar import moment, next_span, span
from foretell.series.keys import find_series
from foretell.series.panel import Panel
from foretell.words import counted, listed, listing

if TYPE_CHECKING:
    from foretell.forecasting.explaining import Account, Explanation

_LEADING = 6  # series drawn at the top
_LARGEST, _WORST = 50, 150  # series whose effects the list states
_MOST_PARTS = 12
_BAND = "The band is meant to hold eight outcomes in ten."


class ForecastReport:
    def __init__(
        self,
        forecast: Forecast,
        table: Callable[[], pl.DataFrame],
        explanation: Callable[[], "Explanation"],
        name: str,
        heading: Heading,
    ) -> None:
        """`table` gives the forecast's rows, and `name` is the file's, if there was one."""
        self.forecast, self._table, self._explanation, self._name = forecast, table, explanation, name
        self.panel, self.target = forecast.dataset.panel, forecast.dataset.target
        self.scores = Scores(self.panel, forecast.distribution, forecast.backtest)
        self.outlook = Outlook(forecast, self.scores, heading)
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
        verdict, figures = judge(self.scores, ensemble, len(self.forecast.given.panel), self.outlook.one_unit)
        headline, outlook = self.outlook.told()
        grids = [self._grid(12, "Forecast")]
        if self.scores.compared:
            grids.insert(0, leaderboard_grid(board, brief=True))
        return Summary(
            self._title(), verdict, [*figures, outlook], grids, self._subtitle(), headline, self.outlook.heading.made
        )

    def _grid(self, limit: int, title: str = "") -> Grid:
        """The forecast's table, with months as months."""
        table, time = self._table(), self.forecast.dataset.time
        quantiles = " A column such as p90 is the value that the outcome should stay under 90 times in 100."
        caption = "The forecast is the expected value." + (quantiles if self.forecast.options.levels else "")
        labels = {time: drawn.time_labels(self.panel.calendar, table[time].head(limit))}
        return Grid(
            table, title, "" if title else caption, limit=limit, download="" if title else "forecast", labels=labels
        )

    def total_rows(self) -> pl.DataFrame | None:
        """Each step's sum over the series, where they add up and are forecast for the same dates."""
        outlook, dataset = self.outlook, self.forecast.dataset
        if not (outlook.lined_up and outlook.over_series and len(outlook.bands) > 1):
            return None
        times = dataset.future()[0][dataset.time].slice(int(outlook.series[0]) * dataset.horizon, dataset.horizon)
        low, high = outlook.bands[1:].T
        return pl.DataFrame({"When": times, "Forecast": outlook.by_step, "Band from": low, "Band to": high})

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

    def main_chart(self, series: Any = None, later: Panel | None = None) -> Chart:
        """Of several series, by default the largest. `later` holds what has happened since."""
        index = self.largest if series is None else self.find(series)
        chart = self.forecast_chart(index, self.name(index))
        if later is not None:
            keys, hierarchy = self.forecast.given.keys, self.forecast.hierarchy
            parts = np.array([index])
            if hierarchy and index >= hierarchy.parts:
                parts = np.flatnonzero((hierarchy.parents == index - hierarchy.parts).any(axis=0))
            positions = self.panel.last[index] + np.arange(1, self.scores.horizon + 1)
            own = later.take(find_series(later.keys, keys[parts])) if keys.width else later
            times = drawn.times_at(self.panel.calendar, positions)
            chart.traces.append(line(times, own.at(positions).sum(axis=0), "What happened", color=ORANGE))
        return chart

    def find(self, series: Any) -> int:
        """By its name in the report, or by its `by` values: one, a tuple or a dict."""
        keys = self.panel.keys
        names = self._names if keys.width else pl.Series([self.target])
        values = [series.get(name) for name in keys.columns] if isinstance(series, Mapping) else series
        text = " · ".join(map(str, values)) if isinstance(values, list | tuple) else str(values)
        if (index := names.index_of(text)) is None:
            raise InputError(f"{subject('series')} is {series!r}. Give one of these: {listing(names.to_list())}.")
        return index

    def forecast_chart(self, series: int, title: str = "", compact: bool = False) -> Chart:
        return drawn.forecast_chart(self.scores, series, self.forecast.options.levels, self.target, title, compact)

    def _forecast(self) -> Section:
        blocks: list[Block] = [self.forecast_chart(0)]
        if self.panel.lengths[0] > drawn.recent_steps(self.scores):
            blocks.append(drawn.whole_history_chart(self.scores, 0, self.target))
        return Section("Forecast", [*blocks, self._grid(400)], _BAND)

    def _largest_forecasts(self) -> Section:
        leading = self.scores.largest_first[:_LEADING].tolist()
        which = f"The {len(leading)} largest series:" if len(leading) < len(self.panel) else "Each series:"
        charts = [self.forecast_chart(series, self.name(series), compact=True) for series in leading]
        blocks: list[Block] = [Prose(which), Beside(charts), self._grid(2 * min(self.scores.horizon, 24))]
        if (total := self.total_rows()) is not None:
            last, bands = int(self.panel.last[self.outlook.series[0]]), self.outlook.bands[1:]
            parts, labels = self.forecast.given.panel, drawn.time_labels(self.panel.calendar, total["When"][:400])
            chart = drawn.total_chart(self.scores, parts, total["When"], last, self.outlook.by_step, bands, self.target)
            blocks[:0] = [chart, Grid(total, limit=400, labels={"When": labels})]
        return Section("Forecast", blocks, f"The forecast is in blue. {_BAND}")

    def _every_series(self) -> Section:
        scores = self.scores
        # By turns the largest and the worst, as room may run out.
        turns = np.column_stack([scores.largest_first, scores.worst_first]).ravel()
        wanted = turns[np.sort(np.unique(turns, return_index=True)[1])][:MOST_LISTED]
        order = scores.worst_first[np.isin(scores.worst_first, wanted)]
        columns, shares = scores.columns() if scores.compared else ({}, [])
        change = f"Change on {span(self.panel.calendar, scores.look_back)} earlier"
        frame = pl.DataFrame(
            {"Series": self._names, **columns, "Average forecast": scores.outlook, change: scores.change}
        )
        rows = np.zeros(len(self.panel), np.int64)
        rows[order] = np.arange(len(order))
        packs = drawings(scores, self.target, wanted, rows[wanted], self.account.effects)
        lead = f"Worst first, by {'typical error' if scores.percentages_fit else 'MASE'}." if scores.compared else ""
        if scores.compared and np.isnan(scores.error).any():
            lead += " Series that were not backtested come last."
        if len(order) < len(self.panel):
            lead += f" These are the {len(order):,} worst and largest of {len(self.panel):,} series."
        every = Listing(frame[order], "series", percent=[*shares, change], drawings=packs)
        return Section("Every series", [every], lead.strip())

    @cached_property
    def _explained(self) -> list[int]:
        """The largest series first, then by turns three of the worst and one of the largest."""
        if len(self.panel) <= _LARGEST + _WORST:
            return list(dict.fromkeys([self.largest, *self.scores.worst_first.tolist()]))
        worst = self.scores.worst_first[:_WORST].reshape(_LARGEST, -1)
        return list(dict.fromkeys(np.column_stack([self.scores.largest_first[:_LARGEST], worst]).ravel().tolist()))

    @property
    def account(self) -> "Account":
        return self._explanation().account(self._explained)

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
