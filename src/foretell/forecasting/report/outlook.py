"""What a forecast comes to: its total over the horizon and the series, that total's band, and the sentence for it."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.distribution import BAND
from foretell.forecasting.judging.judgement import ended_long_ago
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.report.scores import Scores
from foretell.forecasting.tables import at_steps
from foretell.report.blocks import Figure
from foretell.series.calendar import moment, next_span, span
from foretell.table.names import words_of
from foretell.words import number, percent

_DRAWS = 10_000_000
_LARGEST = 500  # of very many series, these are drawn in full, beside the backtest's sample of the rest
_MEASURES = {
    *("average", "avg", "co2", "cpi", "degrees", "height", "humidity", "index", "level", "mean", "median", "pct"),
    *("per", "percent", "ppm", "pressure", "price", "prices", "rate", "ratio", "score", "share", "speed", "temp"),
    *("close", "temperature"),
}
_STOCKS = {"balance", "headcount", "inventory", "kw", "mw", "population", "stock", "subscribers"}
_AMOUNTS = {
    *("amount", "cash", "cost", "demand", "earnings", "flow", "income", "net", "orders", "profit", "qty", "quantity"),
    *("revenue", "sales", "sold", "turnover", "units", "volume"),
}
_MOST_BELOW_ZERO = 0.02  # returns are rarer; a scale whose 0 is a mere mark, as a temperature's is, has no total


@dataclass(eq=False)
class Heading:
    """What the top of a report keeps, so that a saved one reads the same in every release."""

    made: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    bands: Floats | None = None  # [1 or 1 + horizon, 2]; of the whole sum, then of each step's if the series line up


class Outlook:
    """Amounts add up over time and over series, and stocks only over series. Measures such as prices are averaged."""

    def __init__(self, forecast: Forecast, scores: Scores, heading: Heading) -> None:
        self._forecast, self._scores, self._heading = forecast, scores, heading
        given, self._panel = forecast.given, forecast.dataset.panel
        living = np.flatnonzero(~ended_long_ago(given.panel) & self._shown[: len(given.panel)].any(axis=1))
        self.one_unit = len(given.schema.roles.targets) <= 1 or forecast.hierarchy is not None
        self.series = living if self.one_unit else living[[np.abs(scores.outlook[living]).argmax()]]
        self.name = (
            given.target if self.one_unit else str(given.keys[str(given.schema.roles.target_key)][int(self.series[0])])
        )
        words, summed = set(words_of(self.name)), given.schema.aggregate == "sum" or forecast.hierarchy is not None
        own = (
            slice(None)
            if self.one_unit
            else slice(given.panel.starts[self.series[0]], given.panel.ends[self.series[0]])
        )
        values = given.panel.values[own]
        signed = not words & _AMOUNTS and (values < 0).sum() > _MOST_BELOW_ZERO * np.isfinite(values).sum()
        self.over_series = summed or not (words & _MEASURES or signed)
        averaged = given.schema.rolling or given.schema.aggregate in ("mean", "last") or words & _STOCKS
        self.over_time = self.over_series and not averaged
        last = self._panel.last[self.series]
        self.lined_up = len(last) > 1 and bool((last == last[0]).all())

    @cached_property
    def _steps(self) -> Integers:
        return self._forecast.dataset.future()[1]

    @cached_property
    def _shown(self) -> Flags:
        """[series, horizon]; the table's rows. After an update, a late series has none for dates that are past."""
        return self._forecast.current(self._steps).reshape(self._steps.shape)

    @cached_property
    def by_step(self) -> Floats:
        """[horizon]; the sum of the series' forecasts."""
        return (at_steps(self._forecast.distribution, self._steps).mean * self._shown)[self.series].sum(axis=0)

    @property
    def heading(self) -> Heading:
        """With its bands drawn."""
        return replace(self._heading, bands=self.bands)

    @property
    def bands(self) -> Floats:
        if self._heading.bands is None:
            self._heading.bands = self._drawn_bands()
        return self._heading.bands

    def _drawn_bands(self) -> Floats:
        from foretell.forecasting.totals.paths import SamplePaths
        from foretell.forecasting.totals.tables import path_count

        forecast, horizon = self._forecast, len(self.by_step)
        if len(self.series) * horizon == 1:
            return at_steps(forecast.distribution, self._steps).take(self.series).band[0]
        # Group 0 counts once. Groups 1 and 2 are the like halves of a sample, and stand for `weight` times as many.
        ranked = self.series[np.argsort(-np.abs(self._scores.outlook[self.series]), kind="stable")]
        rest = ranked[min(_LARGEST, len(forecast.backtest.series)) :]
        sample = rest[np.isin(rest, forecast.backtest.series)]
        groups, steps, shown, weight = np.full(len(self._panel), -1), self._steps, self._shown, 1.0
        groups[self.series] = 0
        if 10 <= len(sample) < len(rest):
            groups[rest], weight = -1, len(rest) / len(sample)
            groups[sample] = 1 + np.arange(len(sample)) % 2
            kept = np.union1d(np.flatnonzero(groups >= 0), forecast.backtest.series)
            forecast, groups, steps, shown = _only(forecast, kept), groups[kept], steps[kept], shown[kept]
        width = horizon if self.lined_up else 1
        totals = np.where((groups[:, None] < 0) | ~shown, -1, groups[:, None] * width + np.arange(horizon) % width)
        count = path_count(totals.size, _DRAWS)
        draws: Floats = np.zeros((3 * width, count))
        for numbers, sums in SamplePaths(forecast, steps, forecast.options.seed).sums(totals.ravel(), count):
            draws[numbers] = sums
        draws, means = draws.reshape(3, width, count), self.by_step.sum(keepdims=True)
        if self.lined_up:
            draws, means = np.hstack([draws.sum(axis=1, keepdims=True), draws]), np.append(means, self.by_step)
        whole = draws[0] + weight * (draws[1] + draws[2])
        if weight > 1:
            # Weighing multiplies the series' own noise, which a true sum averages out. The halves differ by just that.
            excess = (weight**2 - weight) * (draws[1] - draws[2]).var(axis=1) / np.maximum(whole.var(axis=1), 1e-300)
            shrunk = np.sqrt(np.maximum(1 - excess, 1 / weight))
            whole = means[:, None] + shrunk[:, None] * (whole - whole.mean(axis=1, keepdims=True))
        return np.quantile(whole, BAND, axis=1, method="inverted_cdf").T

    @cached_property
    def change(self) -> float:
        """On the like period before. Series that have since begun or ended count in a total; gaps never do."""
        panel, scores, ahead = self._forecast.given.panel, self._scores, np.arange(1, self._scores.horizon + 1)
        own = panel.take(self.series)
        positions = own.last[:, None] + ahead - scores.look_back
        earlier, gone = own.at(positions), 0.0
        if self.over_series and self.one_unit:
            earlier[(positions < own.first[:, None]) & (positions >= own.first.min())] = 0.0
            ended = panel.take(np.flatnonzero(ended_long_ago(panel)))
            gone = float(np.nansum(ended.at(own.last.max() + ahead - scores.look_back)))
        if (shown := self._shown[self.series]).shape == earlier.shape:  # a change of the clock adds or takes a step
            earlier[~shown] = np.nan
        known, before = np.isfinite(earlier), np.nansum(earlier) + gone
        if known.mean() <= 0.5 or before <= 0 or (np.nansum(earlier, axis=0) < 0).any():
            return np.nan
        return float((scores.forecasts.mean[self.series] * known).sum() / before - 1)

    def told(self) -> tuple[str, Figure]:
        """The headline, and the same as a figure."""
        calendar, horizon, count = self._panel.calendar, len(self.by_step), len(self.series)
        terms = 1 if self.over_time else horizon if self.over_series else int(self._shown[self.series].sum())
        total, low, high = np.array([self.by_step.sum(), *self.bands[0]]) / terms
        amount, *ends = _rounded(total, low, high)
        if terms > 1:
            what = f"Average {self.name} of about {amount}"
        elif self.name.endswith("s"):
            what = f"About {amount} {self.name}"
        else:
            what = f"{'Total' if self.over_time else 'Expected'} {self.name} of about {amount}"
        across = f" {'over' if self.over_series else 'across'} {count:,} series" * (count > 1)
        band = f" ({ends[0]} to {ends[1]})" * (ends[0] != ends[1])
        look_back, change = self._scores.look_back, ""
        if np.isfinite(self.change):
            yearly = abs(look_back - calendar.year) < 0.02 * calendar.year
            moved = f"{'up' if self.change > 0 else 'down'} {percent(abs(self.change))}"
            earlier = "a year" if yearly else span(calendar, look_back)
            change = f"{moved if abs(self.change) >= 0.0005 else 'unchanged'} on {earlier} earlier"
        headline = ", ".join(filter(None, [f"{what}{across} {self._when()}{band}", change]))
        each = f", or {number(total / horizon)} per {span(calendar, 1).removeprefix('1 ')}" * (horizon > 1)
        measure = "on average" if terms > 1 else f"in all{each}"
        detail = "; ".join(filter(None, [measure, change]))
        facts = {"number": total, "low": low, "high": high, "change": self.change}
        return f"{headline}.", Figure(f"The {next_span(calendar, horizon)}", amount, detail, facts=facts)

    def _when(self) -> str:
        calendar, horizon, last = self._panel.calendar, len(self.by_step), self._panel.last[self.series]
        if calendar.months == 1 and not calendar.written and (last == last[0]).all():
            first, final = (moment(calendar, int(last[0]) + step) for step in (1, horizon))
            if horizon == 12 and calendar.times(last[:1] + 1)[0].month == 1:
                return f"in {first[-4:]}"
            return f"in {first}" if horizon == 1 else f"from {first} to {final}"
        return f"in the {next_span(calendar, horizon)}"


def _only(forecast: Forecast, kept: Integers) -> Forecast:
    """Enough of a forecast to draw paths of some series, the backtested ones among them."""
    given, dataset, backtest = forecast.given, forecast.dataset, forecast.backtest
    return replace(
        forecast,
        given=replace(given, panel=given.panel.take(kept[kept < len(given.panel)])),
        dataset=replace(dataset, panel=dataset.panel.take(kept)),
        distribution=forecast.distribution.take(kept),
        backtest=replace(backtest, series=np.searchsorted(kept, backtest.series)),
    )


def _rounded(total: float, low: float, high: float) -> list[str]:
    """To three digits, or as many more as tell the band's ends apart."""
    size = max(abs(low), abs(high), abs(total))
    if not 1e-5 <= size < 1e15:
        return [number(value) for value in (total, low, high)]
    decimals = 2 - int(np.floor(np.log10(min(size, 50 * (high - low)) if high - low > 1e-9 * size else size)))
    decimals = min(decimals, 0) if low % 1 == high % 1 == 0 and size >= 10 else decimals
    return [f"{round(float(value), decimals):z,.{max(decimals, 0)}f}" for value in (total, low, high)]
