"""Anomalies in time series: points far from what their series' trend and seasons lead one to expect."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, option
from foretell.explore.anomalies.model import threshold_for_share, verdict_columns
from foretell.explore.space import as_written, in_words
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.series.calendar import Calendar
from foretell.series.keys import find_series, name_series
from foretell.series.layout.roles import Names, Roles, infer_roles
from foretell.series.layout.rows import LongRows, read_rows
from foretell.series.panel import Panel
from foretell.series.reading import read_series
from foretell.table.reading import Table

if TYPE_CHECKING:
    from foretell.explore.anomalies.surprises import Norms

_BLOCK = 20_000
_MOST_REPEATED = 0.02  # of the points; more rows than this sharing a time means that series are mixed together


@dataclass(frozen=True)
class SeriesJudge:
    roles: Roles
    calendar: Calendar
    keys: pl.DataFrame
    norms: "Norms"
    threshold: float

    title = "distance from trend and seasons"

    @classmethod
    def fit(
        cls, table: Table, time: Names, target: Names, by: Names, share: float | None, threads: int
    ) -> tuple[Self, pl.DataFrame, list[Note]]:
        """The judge, its verdict on the table's rows, and notes."""
        from foretell.explore.anomalies.surprises import find_surprises

        notes: list[Note] = []
        roles = infer_roles(table, time, target, by, notes)
        rows = read_points(table, roles)
        panel = _panel(table, roles, rows, notes)
        norms, surprises = find_surprises(panel, threads)
        judge = cls(roles, panel.calendar, panel.keys, norms, float(norms.threshold))
        series = judge._series(rows)
        steps = panel.calendar.positions(rows.times) - panel.first[series]
        known = (series >= 0) & (steps >= 0) & (steps < panel.lengths[series]) & np.isfinite(rows.columns[0])
        places = np.where(known, panel.starts[series] + steps, 0)
        scores, expected = (np.where(known, each[places], np.nan) for each in (surprises.score, surprises.expected))
        if np.isnan(scores).all():
            raise InputError(
                f"No series has enough values to judge them by. Give a longer history, or leave out {option('time')}."
            )
        if share is not None:
            judge = replace(judge, threshold=threshold_for_share(_worst(rows, scores, table.frame.height)[1], share))
        return judge, judge._verdict(rows, scores, expected, table.frame.height), notes

    @property
    def text_columns(self) -> list[str]:
        return [name for name in self.roles.by if self.keys.schema[name] == pl.String]

    def answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        rows = read_points(table, self.roles)
        series = self._series(rows)
        known = np.flatnonzero((series >= 0) & np.isfinite(rows.columns[0]))
        scores, expected = np.full(len(rows), np.nan), np.full(len(rows), np.nan)
        positions = self.calendar.positions(rows.times)
        for start in range(0, len(known), _BLOCK):
            # Each point is a series of its own, so times may repeat, skip or lie far apart.
            chosen = known[start : start + _BLOCK]
            starts = np.arange(len(chosen))
            points = Panel(
                rows.columns[0][chosen], starts, starts + 1, positions[chosen], self.calendar, pl.DataFrame()
            )
            surprises = self.norms.judge(points, series[chosen].astype(np.int64), threads)
            scores[chosen], expected[chosen] = surprises.score, surprises.expected
        new = np.unique(rows.series[series < 0])
        notes = [told.new_series_unscored(len(new), name_series(rows.keys, new[0]))] if len(new) else []
        return self._verdict(rows, scores, expected, table.frame.height), notes

    def _series(self, rows: LongRows) -> Integers:
        return find_series(self.keys, rows.keys)[rows.series] if self.keys.width else np.zeros(len(rows), int)

    def _verdict(self, rows: LongRows, scores: Floats, expected: Floats, height: int) -> pl.DataFrame:
        points, worst = _worst(rows, scores, height)
        reasons = [self._reason(rows, point, expected[point]) for point in points[worst > self.threshold].tolist()]
        shown = pl.Series("expected", np.where(points >= 0, expected[points], np.nan), nan_to_null=True)
        return verdict_columns(worst, self.threshold, reasons).with_columns(shown, point=points)

    def _reason(self, rows: LongRows, point: int, expected: float) -> str:
        roles, value = self.roles, rows.columns[0][point]
        name = rows.keys[int(rows.series[point]), -1] if len(roles.targets) > 1 else roles.target_name
        when = "" if roles.time else f" at {rows.times[point]}"
        usual = in_words(expected, "number", abs(value - expected))
        return f"{name}{when} is {as_written(value)}, where its trend and seasons suggest about {usual}"


def read_points(table: Table, roles: Roles) -> LongRows:
    """The table's points. Their columns are the value, and the row of the table that each came from."""
    rows, numbers = read_rows(table, roles, (), []), np.arange(table.frame.height, dtype=float)
    origins = rows.from_table(numbers) if roles.time else np.repeat(numbers, len(rows) // len(numbers))
    return replace(rows, columns=[rows.columns[0], origins])


def _worst(rows: LongRows, scores: Floats, height: int) -> tuple[Integers, Floats]:
    """Each table row's oddest point (or -1), and its score. A row has a point for each target."""
    order = np.argsort(np.nan_to_num(scores, nan=-1.0), kind="stable")
    ranks = np.full(height, -1)
    np.maximum.at(ranks, rows.columns[1][order].astype(int), np.arange(len(order)))
    points = np.where(ranks >= 0, order[ranks], -1)
    return points, np.where(points >= 0, scores[points], np.nan)


def _panel(table: Table, roles: Roles, rows: LongRows, notes: list[Note]) -> Panel:
    repeated = len(rows) - pl.DataFrame({"series": rows.series, "time": rows.times}).n_unique()
    few = 0 < repeated <= _MOST_REPEATED * len(rows)
    if few:
        notes.append(told.shared_times_averaged(repeated))
    source = read_series(
        table,
        time=roles.time or None,
        target=roles.targets or None,
        by=roles.by,
        aggregate="mean" if few else None,
        missing="unknown",
    )
    # The other notes are about forecasting.
    notes += [note for note in source.notes if note.code == "history_read"]
    return source.panel
