"""What `evaluate` returns for forecasts, and its report."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from foretell.evaluation.outcomes import Outcomes
from foretell.notes import Note
from foretell.report.blocks import Block, Figure, Grid, Listing, Section, Summary
from foretell.report.charts import INK, PALETTE, chart, line
from foretell.results import Result
from foretell.series.calendar import moment, naive_rule
from foretell.table.frames import to_library
from foretell.table.names import free_name
from foretell.table.writing import Sheet
from foretell.words import counted, number, percent, quoted

_HEADERS = {"name": "Forecast", "step": "Steps ahead", "wape": "WAPE", "bias": "Bias", "mae": "MAE", "rmse": "RMSE"}
_HEADERS |= {"mase": "MASE", "coverage": "Band held", "versus_naive": "Against naive", "rows": "Rows"}
_LEAST_EDIT = 1e-3  # a smaller change of a forecast is rounding
_SHARES = ("WAPE", "Bias", "Band held", "Against naive")

_ACTUAL, _FORECAST, _NAIVE = pl.col("actual"), pl.col("forecast"), pl.col("naive")
_MISS = (_FORECAST - _ACTUAL).abs()
# Each is summed over a group of rows, and every measure is a ratio of two such sums.
_TERMS = {
    "miss": _MISS,
    "squares": _MISS**2,
    "size": _ACTUAL.abs(),
    "actual": _ACTUAL,
    "excess": _FORECAST - _ACTUAL,
    "scaled": _MISS / pl.col("scale"),
    "with_scale": pl.col("scale").is_not_null(),
    "held": _ACTUAL.is_between(pl.col("p10"), pl.col("p90")) & (pl.col("p10") + pl.col("p90")).is_not_null(),
    "with_band": (pl.col("p10") + pl.col("p90")).is_not_null(),
    "beside_naive": _MISS * _NAIVE.is_not_null(),
    "naive_miss": (_NAIVE - _ACTUAL).abs(),
}
_RATIOS = {
    "wape": ("miss", "size"),
    "bias": ("excess", "actual"),
    "mae": ("miss", "rows"),
    "rmse": ("squares", "rows"),
    "mase": ("scaled", "with_scale"),
    "coverage": ("held", "with_band"),
    "versus_naive": ("beside_naive", "naive_miss"),
}


class Evaluation(Result):
    """How one forecast or several did against what happened. All errors are those of the `forecast` column."""

    details = ("series", "step", "row")

    def __init__(
        self, outcomes: Outcomes, notes: list[Note], library: str, title: str, inputs: Sequence[Any] = ()
    ) -> None:
        self._outcomes, self.notes, self._library, self._title, self.inputs = outcomes, notes, library, title, inputs
        self._first = next(iter(outcomes.rows.values()))
        self.detail: str | None = None  # which table the command line writes, if not the scores

    @cached_property
    def scores(self) -> Any:
        """A row per forecast: `name`, `wape`, `bias`, `mae`, `rmse`, `mase`, `coverage`, `versus_naive` and `rows`."""
        return to_library(self._scores, self._library)

    @cached_property
    def by_series(self) -> Any:
        """The scores for each forecast and series."""
        return to_library(self._with_keys(self._measured("series")), self._library)

    @cached_property
    def by_step(self) -> Any:
        """The scores for each forecast and number of steps ahead."""
        return to_library(self._measured("step"), self._library)

    @cached_property
    def table(self) -> Any:
        """Every forecast row that has an actual value, with it."""
        return to_library(self._table(), self._library)

    def main_table(self) -> pl.DataFrame:
        if self.detail == "series":
            return self._with_keys(self._measured("series"))
        return self._table() if self.detail == "row" else self._measured(self.detail)

    def sheets(self) -> list[Sheet]:
        shares, keys = ("wape", "bias", "coverage", "versus_naive"), 1 + self._outcomes.keys.width
        return (
            []
            if self.detail
            else [
                Sheet("Scores", self._scores, 1, shares),
                Sheet("By series", self._with_keys(self._measured("series")), keys, shares),
                Sheet("By step", self._measured("step"), 2, shares),
            ]
        )

    def summary(self) -> Summary:
        if self._first.is_empty():
            return Summary(self._title, "No earlier forecast has an actual value yet. Update it with later rows.")
        calendar, positions = self._outcomes.timeline.calendar, self._first["position"].to_numpy()
        span = " to ".join(dict.fromkeys(moment(calendar, end) for end in (positions.min(), positions.max())))
        extent = f"{counted(len(positions), 'row')} of {counted(self._first['series'].n_unique(), 'series')}, {span}"
        best = self._scores.sort("mae", maintain_order=True).row(0, named=True)
        shown = {
            "wape": ("Error", "of the actual volume (WAPE)"),
            "bias": ("Bias", "above 0 is too high"),
            "versus_naive": ("Against naive", f"of the error of a forecast that {naive_rule(calendar)}"),
            "coverage": ("Band held", "of the values; it aims at 80%"),
        }
        figures = [
            Figure(label, percent(best[name], signed=name == "bias"), detail, facts={"number": best[name]})
            for name, (label, detail) in shown.items()
            if best[name] is not None
        ]
        return Summary(self._title, self._verdict(best), figures, [_grid(self._scores)], extent)

    def sections(self) -> list[Section]:
        if self._first.is_empty():
            return []
        outcomes, steps = self._outcomes, self._measured("step")
        totals, errors = [], []
        for index, (name, rows) in enumerate(outcomes.rows.items()):
            latest = rows.filter(pl.col("step") == pl.col("step").min().over("series", "position"))
            sums = latest.group_by("position").agg(_ACTUAL.sum(), _FORECAST.sum()).sort("position")
            times, color = outcomes.timeline.calendar.times(sums["position"].to_numpy()), PALETTE[index % len(PALETTE)]
            totals += [line(times, sums["actual"], "Actual", color=INK)] * (not index)
            totals.append(line(times, sums["forecast"], name, color=color))
            own = steps.filter(name=name)
            errors.append(line(own["step"], own["wape"], name, color=color))
        title = "Summed over the series" if outcomes.keys.height > 1 else ""
        lead = "WAPE is the sum of the misses over the sum of the actual values. Bias is how far the sums differ."
        by_step: list[Block] = [chart(*errors, x_title="Steps ahead", yaxis={"tickformat": ".1%"}), _grid(steps)]
        sections = [
            Section("Forecast and actual", [chart(*totals, title=title), _grid(self._scores)], lead),
            Section("By step", by_step, "The error by how far ahead the forecast was made."),
        ]
        if outcomes.keys.height > 1:
            series = self._measured("series").sort(pl.col("mae") * pl.col("rows"), descending=True, maintain_order=True)
            listed = Listing(
                self._with_keys(_headed(series)), "rows" if len(outcomes.rows) > 1 else "series", percent=_SHARES
            )
            sections.append(Section("By series", [listed], "Those that add most to the error come first."))
        return sections

    def _verdict(self, best: dict[str, Any]) -> str:
        several, bias = len(self._scores) > 1, best["bias"]
        who = f"{quoted(best['name'])} did best. It" if several else "The forecast"
        if best["wape"] is None:
            return (
                f"Every actual value is 0, so no error is a share of them. {who} missed by {number(best['mae'])} a row."
            )
        verdict = f"{who} missed by {percent(best['wape'])} of the actual volume"
        verdict += f", and its total was {percent(abs(bias))} too {'high' if bias > 0 else 'low'}." if bias else "."
        (first, original), *others = self._outcomes.rows.items()
        wapes = dict(self._scores.select("name", "wape").rows())
        for name, rows in others[:3]:
            both = rows.join(original, on=["series", "position"], suffix="_first")
            changed = both.filter((_FORECAST - pl.col("forecast_first")).abs() > _LEAST_EDIT * _FORECAST.abs())
            closer = changed.filter(_MISS.lt((pl.col("forecast_first") - _ACTUAL).abs()))
            verdict += (
                f" {quoted(name)} differs from {quoted(first)} in {counted(len(changed), 'row')} and is closer in "
                f"{len(closer):,}: the error goes from {percent(wapes[first])} to {percent(wapes[name])}."
            )
        return verdict

    @cached_property
    def _scores(self) -> pl.DataFrame:
        return self._measured(None)

    def _measured(self, by: str | None) -> pl.DataFrame:
        ratios = {
            name: pl.when(pl.col(low) != 0).then(pl.col(top) / pl.col(low)) for name, (top, low) in _RATIOS.items()
        }
        ratios["rmse"] = ratios["rmse"].sqrt()  # type: ignore[assignment]
        sums, kept, parts = [pl.col(*_TERMS).sum(), pl.len().cast(pl.Int64).alias("rows")], [by] if by else [], []
        for name, rows in self._outcomes.rows.items():
            terms = rows.lazy().select(*kept, **_TERMS)
            summed = terms.group_by(by).agg(sums).sort(by) if by else terms.select(sums)
            parts.append(summed.with_columns(name=pl.lit(name), **ratios).select("name", *kept, *_RATIOS, "rows"))
        return pl.concat(parts).collect()

    def _table(self) -> pl.DataFrame:
        outcomes = self._outcomes
        rows = pl.concat(own.with_columns(name=pl.lit(name)) for name, own in outcomes.rows.items())
        series, positions, steps = (rows[name].to_numpy() for name in ("series", "position", "step"))
        time, cutoff = (
            outcomes.timeline.calendar.as_written(outcomes.timeline.times(outcomes.keys, series, at))
            for at in (positions, positions - steps)
        )
        band = ["p10", "p90"] * bool(rows["p10"].count())
        shown = rows.select("name", "series", cutoff.alias("cutoff"), "step", "forecast", *band, "actual")
        return self._with_keys(shown, time.alias(outcomes.time))

    def _with_keys(self, frame: pl.DataFrame, *further: pl.Series) -> pl.DataFrame:
        """The user's columns in the place of `series`. Where names clash, ours give way."""
        theirs = [*(column.gather(frame["series"]) for column in self._outcomes.keys), *further]
        taken, place = [column.name for column in theirs], frame.get_column_index("series")
        ours = [column.alias(free_name(column.name, taken)) for column in frame]
        return pl.DataFrame([*ours[:place], *theirs, *ours[place + 1 :]])


def _headed(scores: pl.DataFrame) -> pl.DataFrame:
    """Without the measures that nothing has, or a name that says nothing."""
    idle = [column.name for column in scores if not column.count()] + ["name"] * (scores["name"].n_unique() == 1)
    return scores.drop(idle).rename(_HEADERS, strict=False)


def _grid(scores: pl.DataFrame) -> Grid:
    return Grid(_headed(scores), percent=_SHARES)
