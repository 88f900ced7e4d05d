"""How a table is read, and what in it deserves a second look."""

from typing import Any, Unpack

import polars as pl

from foretell.explore.inspect import report
from foretell.explore.inspect.columns import correlate, profile_column
from foretell.explore.inspect.model import Findings
from foretell.explore.inspect.timing import study_times
from foretell.kernels.threads import usable_threads
from foretell.notes import Note
from foretell.report.blocks import Section, Summary
from foretell.results import Result
from foretell.series.layout.roles import Names, as_names
from foretell.table.frames import to_library
from foretell.table.reading import ReadKeywords, ReadOptions, read_table, require_columns, takes_read_keywords


class InspectResult(Result):
    """`table` has a row for each column. `data`, `suspects`, `gaps` and the other properties are tables too."""

    def __init__(self, found: Findings, notes: list[Note]) -> None:
        self._found, self.inputs = found, [found.source.path]
        self.notes = [found.reading(), *found.source.notes, *notes, *found.notes()]

    @property
    def table(self) -> Any:
        """column, kind, missing, distinct, least, median, greatest and suspect."""
        return self._for_caller(self._found.column_frame)

    @property
    def data(self) -> Any:
        """The table as it was read."""
        return self._for_caller(self._found.source.frame)

    @property
    def suspects(self) -> Any:
        """column, value, count, first_row and reason."""
        return self._for_caller(self._found.suspect_frame)

    @property
    def gaps(self) -> Any:
        """The series' columns, after, before, and how many times are absent between; the longest first."""
        empty = pl.DataFrame(schema={"after": pl.Date, "before": pl.Date, "absent": pl.Int64})
        return self._for_caller(self._found.timing.gaps if self._found.timing else empty)

    @property
    def blanks(self) -> Any:
        """column and missing; with times, also the start, end and rows (`longest`) of its longest stretch of blanks."""
        return self._for_caller(self._found.blank_frame)

    @property
    def duplicates(self) -> Any:
        """The rows that repeat an earlier row exactly."""
        return self._for_caller(self._found.source.frame[self._found.repeated_rows])

    @property
    def correlations(self) -> Any:
        """column, other and correlation; the strongest first."""
        return self._for_caller(self._found.pairs.pairs())

    def summary(self) -> Summary:
        return report.summary(self._found)

    def sections(self) -> list[Section]:
        return report.sections(self._found)

    def _for_caller(self, frame: pl.DataFrame) -> Any:
        return to_library(frame, self._found.source.library)


@takes_read_keywords
def inspect(
    data: Any,
    *,
    time: Names = None,
    by: Names = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> InspectResult:
    """Show how `data` is read: each column's kind, gaps, duplicates, suspect values and the strongest correlations.

    What would stop a job, such as a stray word among numbers, is reported here and not raised.

    Args:
        data: A path, a pandas or Polars frame, or an Arrow table.
        time, by: The time column and the columns that tell series apart, where these cannot be inferred.
        **reading
        seed, threads, progress: Taken only for likeness with the other jobs, since nothing here is random or slow.
    """
    usable_threads(threads)
    table = read_table(data, ReadOptions(**reading), as_names(by))
    require_columns(table.frame, as_names(time), "time")
    require_columns(table.frame, as_names(by), "by")
    notes: list[Note] = []
    timing = study_times(table, time, by, notes)
    profiles = [profile_column(table, column) for column in table.frame]
    placing = {*timing.columns, *timing.by} if timing else set()
    measures = [profile for profile in profiles if profile.usable is not None and profile.name not in placing]
    return InspectResult(Findings(table, profiles, measures, timing, correlate(measures)), notes)
