"""`anomalies`: the rows that do not fit, each with a reason."""

from numbers import Real
from typing import Any, Unpack

import polars as pl

from foretell.errors import InputError, option, require_choice, subject
from foretell.explore.anomalies import report
from foretell.explore.anomalies.detectors import DETECTORS
from foretell.explore.anomalies.model import RowJudge
from foretell.explore.anomalies.schema import ANOMALIES
from foretell.explore.anomalies.series import SeriesJudge
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import choose_columns
from foretell.kernels.threads import serial_blas
from foretell.notes import explore as told
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.results import Source
from foretell.series.layout.roles import Names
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

    def summary(self) -> Summary:
        return report.summary(self.model, self.source, self.added)

    def sections(self) -> list[Section]:
        return report.sections(self.model, self.source, self.added)

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        return added.select("anomaly_score", "is_anomaly", "reason")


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
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
    """
    require_choice("method", method, DETECTORS)
    if share is not None and not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(
            f"{subject('share')} is {share!r}. Give the share of rows to flag, between 0 and 1, such as 0.01."
        )
    in_time = any(role is not None for role in (time, target, by))
    if in_time and (method != "auto" or exclude is not None or (columns is not None and target is not None)):
        raise InputError(
            f"With {option('time')}, {option('target')} or {option('by')}, the target is judged against its trend and "
            f"seasons, so {option('method')}, {option('columns')} and {option('exclude')} do not apply. "
            "Leave out one group or the other."
        )
    seed, threads = check_run(seed, threads)
    table = read_table(data, ReadOptions(**reading))
    judge: RowJudge | SeriesJudge
    with Progress(progress, total=3) as bar:
        if in_time:
            judge, added, notes = SeriesJudge.fit(
                table, time, columns if target is None else target, by, share, threads
            )
        else:
            frame, notes = choose_columns(table, columns, exclude, _LEAST_ROWS)
            if dates := [column.name for column in frame if column.dtype in (pl.Date, pl.Datetime)]:
                notes.append(told.could_judge_in_time(dates[0]))
            with serial_blas():
                judge, added = RowJudge.fit(frame, method, share, seed, threads, bar)
    if share is None:
        notes.append((told.threshold_chosen if added["is_anomaly"].any() else told.nothing_flagged)(judge.threshold))
    if unscored := added["anomaly_score"].null_count():
        notes.append(told.rows_unscored(unscored))
    return AnomalyResult(Source.of(data, table), added, judge, [*table.notes, *notes])
