"""`anomalies`: the rows that do not fit, each with a reason."""

from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from foretell.errors import InputError, option, require_choice, require_whole_number, subject
from foretell.explore.anomalies import report
from foretell.explore.anomalies.detectors import DETECTORS, LocalFactor
from foretell.explore.anomalies.episodes import find_episodes
from foretell.explore.anomalies.model import RowJudge
from foretell.explore.anomalies.schema import ANOMALIES
from foretell.explore.anomalies.series import JudgedPoints, SeriesJudge
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import choose_columns
from foretell.kernels.threads import serial_blas, usable_threads
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.results import Source
from foretell.series.layout.roles import Names, as_names, infer_roles
from foretell.table.reading import ReadKeywords, ReadOptions, read_table, takes_read_keywords

_LEAST_ROWS = 5


class AnomalyResult(Exploration):
    """`table` has `anomaly_score` (higher is odder), `is_anomaly`, and for flagged rows a `reason`."""

    kind = "anomalies"
    _schema = ANOMALIES
    model: RowJudge | SeriesJudge

    @property
    def threshold(self) -> float:
        """A row is an anomaly if its score is above this, here and in `predict`."""
        return self.model.threshold

    @property
    def episodes(self) -> Any:
        """For series, a row per run of odd points, in time order.

        It has the `by` columns, `start`, `end`, `direction` ("up" or "down"), `size` (the largest distance from the
        expected value, in the target's units), `points`, the highest `score`, and any `holiday`.
        """
        return self._for_caller(self._episodes)

    @takes_read_keywords
    def update(self, rows: Any, *, threads: int | None = None, **reading: Unpack[ReadKeywords]) -> "AnomalyResult":
        """For series, a new result for the history with these rows after it, so that the norms follow the series.

        Args:
            rows: The latest rows. One at a time that its series already has takes the old one's place.
            **reading
            threads: How many cores to use. By default, all.
        """
        judge, old = self._series_judge("update"), self.source.frame
        if not judge.roles.time:
            raise InputError("This table has its dates as columns, so it takes no rows. Judge the wider table anew.")
        threads = usable_threads(threads)
        new = read_table(rows, ReadOptions(**reading, date_order=self._date_order), self._text_columns)
        earlier, later = self._points, judge.points(new, threads)
        replaced = earlier.rows.columns[1][earlier.places().is_in(later.places().implode()).to_numpy()]
        kept = old.filter(~np.isin(np.arange(old.height), replaced))
        both = pl.concat([kept, new.frame], how="diagonal_relaxed")
        table = read_table(both, ReadOptions(date_order=self._date_order), self._text_columns)
        notes = [*new.notes, told.history_judged_again(new.frame.height, old.height - kept.height)]
        fresh, points = SeriesJudge.fit(table, judge.roles, judge.holidays, None, threads, notes)
        # A threshold that `share` set stays.
        natural = judge.threshold == judge.norms.threshold
        fresh = fresh if natural else replace(fresh, threshold=judge.threshold)
        source = replace(self.source, frame=table.frame, path=new.path, index=None)
        return _result(source, fresh.verdict(points, both.height), fresh, natural, notes)

    def summary(self) -> Summary:
        episodes = self._episodes if isinstance(self.model, SeriesJudge) else None
        return report.summary(self.model, self.source, self.added, episodes)

    def sections(self) -> list[Section]:
        if isinstance(self.model, RowJudge):
            return report.row_sections(self.model, self.source, self.added)
        return report.series_sections(self.model, self._points, self._episodes, self.added)

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        return added.select("anomaly_score", "is_anomaly", "reason")

    def _series_judge(self, wanted: str) -> SeriesJudge:
        if isinstance(self.model, RowJudge):
            raise InputError(
                f"These rows were not judged as series, so there is no `{wanted}`. Give {option('time')} for that."
            )
        return self.model

    @cached_property
    def _points(self) -> JudgedPoints:
        table = read_table(self.source.frame, ReadOptions(date_order=self._date_order), self._text_columns)
        return self._series_judge("episodes").points(table, 1)

    @cached_property
    def _episodes(self) -> pl.DataFrame:
        return find_episodes(self._series_judge("episodes"), self._points)


@takes_read_keywords
def anomalies(
    data: Any,
    method: str = "auto",
    time: Names = None,
    target: Names = None,
    by: Names = None,
    share: float | None = None,
    *,
    columns: Names = None,
    exclude: Names = None,
    neighbours: int | None = None,
    holidays: Names = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> AnomalyResult:
    """Score how odd each row is, and flag those beyond a threshold taken from the data, or else the oddest `share`.

    Args:
        data: A path, a pandas or Polars frame, or an Arrow table.
        method: "auto", "isolation_forest" or "lof".
        time, target, by: The columns that hold the time, the values to judge, and what tells series apart. With any
            of them, each value is judged against its own series' trend and seasons, and the others are inferred.
        share: The share of rows to flag, such as 0.01. By default, those beyond where ordinary scores end.
        columns, exclude: The columns to use, and those to leave out. By default, all that are usable.
        neighbours: How many rows the local outlier factor compares each with; 20 by default. It selects "lof".
        holidays: For series, the countries or regions, such as "US" or "DE-BY", whose holidays name the episodes.
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
    """
    require_choice("method", method, DETECTORS)
    if share is not None and not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(
            f"{subject('share')} is {share!r}. Give the share of rows to flag, between 0 and 1, such as 0.01."
        )
    learn = DETECTORS[method].fit
    if neighbours is not None:
        if method == "isolation_forest":
            raise InputError(f"{subject('neighbours')} is a setting of lof, not of {method}. Leave one of them out.")
        method, learn = "lof", partial(LocalFactor.fit, neighbours=require_whole_number("neighbours", neighbours))
    places = holidays if isinstance(holidays, list | tuple) else [] if holidays is None else [holidays]
    if not all(isinstance(place, str) for place in places):
        raise InputError(f"{subject('holidays')} is not text. Give a country or region, such as US, or a list of them.")
    in_time = any(role is not None for role in (time, target, by, holidays))
    if in_time and (method != "auto" or exclude is not None or (columns is not None and target is not None)):
        raise InputError(
            f"With {option('time')}, {option('target')} or {option('by')}, the target is judged against its trend and "
            f"seasons, so {option('method')}, {option('neighbours')}, {option('columns')} and {option('exclude')} do "
            "not apply. Leave out one group or the other."
        )
    seed, threads = check_run(seed, threads)
    table = read_table(data, ReadOptions(**reading))
    judge: RowJudge | SeriesJudge
    with Progress(progress, total=3) as bar:
        if in_time:
            notes: list[Note] = []
            roles = infer_roles(table, time, columns if target is None else target, by, notes)
            judge, points = SeriesJudge.fit(table, roles, as_names(holidays), share, threads, notes)
            added = judge.verdict(points, table.frame.height)
        else:
            frame, notes = choose_columns(table, columns, exclude, _LEAST_ROWS)
            if dates := [column.name for column in frame if column.dtype in (pl.Date, pl.Datetime)]:
                notes.append(told.could_judge_in_time(dates[0]))
            with serial_blas():
                judge, added = RowJudge.fit(frame, learn, share, seed, threads, bar)
    return _result(Source.of(data, table), added, judge, share is None, [*table.notes, *notes])


def _result(
    source: Source, added: pl.DataFrame, judge: RowJudge | SeriesJudge, natural: bool, notes: list[Note]
) -> AnomalyResult:
    if natural:
        notes.append((told.threshold_chosen if added["is_anomaly"].any() else told.nothing_flagged)(judge.threshold))
    if unscored := added["anomaly_score"].null_count():
        notes.append(told.rows_unscored(unscored))
    return AnomalyResult(source, added, judge, notes)
