"""How a table is read, and what in it deserves a second look."""

from typing import Any

from foretell.explore.inspect.columns import profile_columns
from foretell.explore.inspect.correlations import correlate
from foretell.explore.inspect.result import Inspection
from foretell.explore.inspect.timing import study_times
from foretell.kernels.threads import usable_threads
from foretell.series.layout.roles import Names, as_names
from foretell.table.reading import ReadOptions, read_table, require_columns

__all__ = ["Inspection", "inspect"]


def inspect(
    data: Any,
    *,
    time: Names = None,
    by: Names = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Inspection:
    """Show how `data` is read: each column's kind, gaps, duplicates, suspect values and the strongest correlations.

    What would stop a job, such as a stray word among numbers, is reported here and not raised. `time` and `by` name
    the time column and the columns that tell series apart, where these cannot be inferred. Nothing here is random or
    slow, so `seed`, `threads` and `progress` are taken only for likeness with the other jobs.
    """
    usable_threads(threads)
    table = read_table(data, ReadOptions(sheet, encoding, separator, decimal, date_format), as_names(by))
    require_columns(table.frame, as_names(time), "--time")
    require_columns(table.frame, as_names(by), "--by")
    notes: list[str] = []
    timing = study_times(table, time, by, notes)
    profiles = profile_columns(table)
    placing = {*timing.columns, *timing.by} if timing else set()
    measures = [profile for profile in profiles if profile.usable is not None and profile.name not in placing]
    return Inspection(table, profiles, measures, timing, correlate(measures), notes)
