"""Anomalies in time series: points far from what their series' trend and seasons lead one to expect."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, option
from foretell.explore.anomalies.model import verdict_columns
from foretell.explore.anomalies.norms import Norms
from foretell.explore.anomalies.threshold import threshold_for_share
from foretell.explore.space import as_written, in_words
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.series.calendar import Calendar
from foretell.series.keys import find_series, name_series
from foretell.series.layout.roles import Roles
from foretell.series.layout.rows import LongRows, read_rows
from foretell.series.panel import Panel
from foretell.series.reading import read_series
from foretell.table.reading import Table

_MOST_REPEATED = 0.02  # of the points; more rows than this sharing a time means that series are mixed together


@dataclass(frozen=True)
class JudgedPoints:
    """A table's points. The columns of `rows` are the value, and the row of the table that each came from."""

    rows: LongRows
    series: Integers  # as the judge numbers them; -1 for a new one
    scores: Floats
    expected: Floats

    def places(self) -> pl.Series:
        """Each point's series and step, to match it in another table."""
        return pl.DataFrame({"series": self.series, "step": self.rows.positions}).cast(pl.Int64).to_struct()


@dataclass(frozen=True)
class SeriesJudge:
    roles: Roles
    calendar: Calendar
    keys: pl.DataFrame
    norms: Norms
    threshold: float
    holidays: tuple[str, ...]  # the places whose holidays name the episodes

    title = "distance from trend and seasons"

    @classmethod
    def fit(
        cls, table: Table, roles: Roles, holidays: tuple[str, ...], share: float | None, threads: int, notes: list[Note]
    ) -> tuple[Self, JudgedPoints]:
        """The judge, and what it makes of the table's points."""
        # Imported late, since the decomposition brings Numba, which judging does not need.
        from foretell.explore.anomalies.surprises import learn_norms

        rows = _read_points(table, roles)
        panel = _panel(table, roles, rows, holidays, notes)
        norms = learn_norms(replace(panel, drivers=None), threads)
        judge = cls(roles, panel.calendar, panel.keys, norms, float(norms.threshold), holidays)
        points = judge._judge(rows, threads)
        if np.isnan(points.scores).all():
            raise InputError(
                f"No series has enough values to judge them by. Give a longer history, or leave out {option('time')}."
            )
        if share is not None:
            judge = replace(judge, threshold=threshold_for_share(_worst(points, table.frame.height)[1], share))
        return judge, points

    @property
    def text_columns(self) -> list[str]:
        return [name for name in self.roles.by if self.keys.schema[name] == pl.String]

    def points(self, table: Table, threads: int) -> JudgedPoints:
        return self._judge(_read_points(table, self.roles), threads)

    def _judge(self, rows: LongRows, threads: int) -> JudgedPoints:
        series = find_series(self.keys, rows.keys)[rows.series] if self.keys.width else np.zeros(len(rows), int)
        rows = replace(rows, positions=self.calendar.positions(rows.times))
        known = (series >= 0) & np.isfinite(rows.columns[0])
        scores, expected = np.full((2, len(rows)), np.nan)
        scores[known], expected[known] = self.norms.judge(
            rows.columns[0][known], rows.positions[known], series[known], self.calendar, threads
        )
        return JudgedPoints(rows, series, scores, expected)

    def answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        points = self.points(table, threads)
        new = np.unique(points.rows.series[points.series < 0])
        notes = [told.new_series_unscored(len(new), name_series(points.rows.keys, new[0]))] if len(new) else []
        return self.verdict(points, table.frame.height), notes

    def verdict(self, points: JudgedPoints, height: int) -> pl.DataFrame:
        oddest, scores = _worst(points, height)
        flagged = oddest[scores > self.threshold].tolist()
        reasons = [self._reason(points.rows, point, points.expected[point]) for point in flagged]
        return verdict_columns(scores, self.threshold, reasons)

    def _reason(self, rows: LongRows, point: int, expected: float) -> str:
        roles, value = self.roles, rows.columns[0][point]
        name = rows.keys[int(rows.series[point]), -1] if len(roles.targets) > 1 else roles.target_name
        when = "" if roles.time else f" at {rows.times[point]}"
        usual = in_words(expected, "number", abs(value - expected))
        return f"{name}{when} is {as_written(value)}, where its trend and seasons suggest about {usual}"


def _read_points(table: Table, roles: Roles) -> LongRows:
    rows, numbers = read_rows(table, roles, (), []), np.arange(table.frame.height, dtype=float)
    origins = rows.from_table(numbers) if roles.time else np.repeat(numbers, len(rows) // len(numbers))
    return replace(rows, columns=[rows.columns[0], origins])


def _worst(judged: JudgedPoints, height: int) -> tuple[Integers, Floats]:
    """Each table row's oddest point (or -1), and its score. A row has a point for each target."""
    rows, scores = judged.rows, judged.scores
    order = np.argsort(np.nan_to_num(scores, nan=-1.0), kind="stable")
    ranks = np.full(height, -1)
    np.maximum.at(ranks, rows.columns[1][order].astype(int), np.arange(len(order)))
    points = np.where(ranks >= 0, order[ranks], -1)
    return points, np.where(points >= 0, scores[points], np.nan)


def _panel(table: Table, roles: Roles, rows: LongRows, holidays: tuple[str, ...], notes: list[Note]) -> Panel:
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
        holidays=holidays or None,  # only to have them checked
    )
    # The other notes are about forecasting.
    notes += [note for note in source.notes if note.code == "history_read"]
    return source.panel
