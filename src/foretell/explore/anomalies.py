"""`anomalies`: the rows that do not fit, each with a reason."""

from numbers import Real
from typing import Any

import polars as pl

from foretell.errors import InputError, require_choice
from foretell.explore.outliers.detectors import DETECTORS
from foretell.explore.outliers.rows import RowJudge
from foretell.explore.outliers.series import SeriesJudge
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import choose_columns
from foretell.kernels.threads import serial_blas
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.series.layout.roles import Names
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.source import Source
from foretell.words import counted, number

_LEAST_ROWS = 5


class AnomalyResult(Exploration):
    """`table` has `anomaly_score` (higher is odder), `is_anomaly`, and for flagged rows a `reason`."""

    kind = "anomalies"
    model: RowJudge | SeriesJudge

    @property
    def threshold(self) -> float:
        """A row is an anomaly if its score is above this, here and in `predict`."""
        return self.model.threshold

    def summary(self) -> Summary:
        from foretell.explore.outliers.report import summary

        return summary(self)

    def sections(self) -> list[Section]:
        from foretell.explore.outliers.report import sections

        return sections(self)

    @classmethod
    def _load_model(cls, saved: dict[str, Any]) -> RowJudge | SeriesJudge:
        return (SeriesJudge if saved["method"] == SeriesJudge.method else RowJudge).from_saved(saved)

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        return added.select("anomaly_score", "is_anomaly", "reason")

    def _text_columns(self) -> list[str]:
        return self.model.text_columns

    def _apply(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[str]]:
        return self.model.judge(table, threads)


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
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> AnomalyResult:
    """Score how odd each row is, and flag those beyond a threshold taken from the data, or else the oddest `share`.

    `method` is "auto", "isolation_forest" or "lof". `columns` and `exclude` limit what is used. With `time`, `target`
    or `by`, each value is judged against its own series' trend and seasons instead.
    """
    require_choice("method", method, DETECTORS)
    if share is not None and not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(f"share is {share!r}. Give the share of rows to flag, between 0 and 1, such as 0.01.")
    in_time = any(role is not None for role in (time, target, by))
    if in_time and (method != "auto" or exclude is not None or (columns is not None and target is not None)):
        raise InputError(
            "With --time, --target or --by, the target is judged against its trend and seasons, so --method, "
            "--columns and --exclude do not apply. Leave out one group or the other."
        )
    seed, threads = check_run(seed, threads)
    table = read_table(data, ReadOptions(sheet, encoding, separator, decimal, date_format))
    judge: RowJudge | SeriesJudge
    with Progress(progress, total=3) as bar:
        if in_time:
            judge, added, notes = SeriesJudge.fit(
                table, time, columns if target is None else target, by, share, threads
            )
        else:
            frame, notes = choose_columns(table, columns, exclude, _LEAST_ROWS)
            if dates := [column.name for column in frame if column.dtype in (pl.Date, pl.Datetime)]:
                notes.append(f"To judge each value against its trend and seasons instead, give --time {dates[0]!r}.")
            with serial_blas():
                judge, added = RowJudge.fit(frame, method, share, seed, threads, bar)
    if share is None:
        limit = number(judge.threshold)
        notes.append(
            f"Flagged scores above {limit}, where ordinary ones end; --share sets it instead."
            if added["is_anomaly"].any()
            else f"No score is above {limit}, where ordinary ones end. --share 0.05 flags the oddest 5% anyway."
        )
    if unscored := added["anomaly_score"].null_count():
        notes.append(f"No score for {counted(unscored, 'row')} without a time, a value or enough history.")
    return AnomalyResult(Source.of(data, table), added, judge, [*table.notes, *notes])
