"""What `inspect` found, as tables and as sentences."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from foretell.explore.inspect.columns import ColumnProfile
from foretell.explore.inspect.correlations import Correlations
from foretell.explore.inspect.timing import Timing
from foretell.report.blocks import Section, Summary
from foretell.results import Result
from foretell.series import clock
from foretell.table.frames import to_library
from foretell.table.reading import Table
from foretell.words import counted, listing, quoted

_MOST_NOTED = 10
_STRONG = 0.5


class Inspection(Result):
    """`table` has a row for each column. `data`, `suspects`, `gaps`, `duplicates` and `correlations` are tables too."""

    def __init__(
        self,
        source: Table,
        profiles: list[ColumnProfile],
        measures: list[ColumnProfile],
        timing: Timing | None,
        pairs: Correlations,
        remarks: list[str],
    ) -> None:
        self.source, self.profiles, self.measures, self.timing, self.pairs = source, profiles, measures, timing, pairs
        self.inputs = [source.path]
        self.notes = [
            self.reading(),
            *source.notes,
            *remarks,
            *self._time_notes(),
            *self._duplicate_notes(),
            *self._suspect_notes(),
            *self._correlation_notes(),
        ]

    @property
    def table(self) -> Any:
        """column, kind, missing, distinct, least, median, greatest and suspect."""
        return to_library(self.column_frame, self.source.library)

    @property
    def data(self) -> Any:
        """The table as it was read."""
        return to_library(self.source.frame, self.source.library)

    @property
    def suspects(self) -> Any:
        """column, value, count, first_row and reason."""
        return to_library(self.suspect_frame, self.source.library)

    @property
    def gaps(self) -> Any:
        """The series' columns, after, before, and how many times are absent between; the longest first."""
        empty = pl.DataFrame(schema={"after": pl.Date, "before": pl.Date, "absent": pl.Int64})
        return to_library(self.timing.gaps if self.timing else empty, self.source.library)

    @property
    def duplicates(self) -> Any:
        """The rows that repeat an earlier row exactly."""
        return to_library(self.source.frame[self.repeated_rows], self.source.library)

    @property
    def correlations(self) -> Any:
        """column, other and correlation; the strongest first."""
        return to_library(self.pairs.pairs(), self.source.library)

    @cached_property
    def column_frame(self) -> pl.DataFrame:
        schema = {"column": pl.String, "kind": pl.String, "missing": pl.Int64, "distinct": pl.Int64}
        schema |= dict.fromkeys(("least", "median", "greatest", "suspect"), pl.String)
        return pl.DataFrame([_column_row(profile) for profile in self.profiles], schema, orient="row")

    @cached_property
    def suspect_frame(self) -> pl.DataFrame:
        rows = [
            (profile.name, suspect.value, suspect.count, self.source.row_number(suspect.position), suspect.reason)
            for profile in self.profiles
            for suspect in profile.suspects
        ]
        schema = {"column": pl.String, "value": pl.String, "count": pl.Int64, "first_row": pl.Int64}
        return pl.DataFrame(rows, schema | {"reason": pl.String}, orient="row")

    @cached_property
    def repeated_rows(self) -> pl.Series:
        comparable = self.source.frame.select(pl.exclude(pl.Object))
        if not comparable.width:
            return pl.Series(dtype=pl.UInt32)
        return comparable.select(pl.arg_where(~pl.struct(pl.all()).is_first_distinct())).to_series()

    @cached_property
    def conflicts(self) -> list[int]:
        """The rows that share their series and time with an earlier row, but not their values."""
        if self.timing is None or self.timing.across:
            return []
        repeats = pl.Series(self.timing.repeats)
        return repeats.filter(~repeats.is_in(self.repeated_rows.cast(pl.Int64).implode())).to_list()

    def reading(self) -> str:
        details = ", ".join(f"{name} {value}" for name, value in self.source.details.items() if name != "format")
        form = f" as {self.source.details['format']}" if self.source.details else ""
        size = f"{counted(self.source.frame.height, 'row')} and {counted(self.source.frame.width, 'column')}"
        return f"Read {self.source.name}{form}{f' ({details})' if details else ''}: {size}."

    def span(self) -> str:
        """The times in a sentence, or nothing if there are none."""
        if self.timing is None:
            return ""
        timing = self.timing
        rhythm = timing.calendar.describe() if timing.calendar else "not evenly spaced"
        subject = "The times in the header" if timing.across else f"The times in {listing(timing.columns)}"
        first, last = clock.show(timing.times.min()), clock.show(timing.times.max())
        series = counted(timing.series_count, "series")
        keys = f" told apart by {listing(timing.by)}" if timing.by else ""
        return f"{subject} are {rhythm}, from {first} to {last}, for {series}{keys}."

    def summary(self) -> Summary:
        from foretell.explore.inspect.report import summarise

        return summarise(self)

    def sections(self) -> list[Section]:
        from foretell.explore.inspect.report import sections

        return sections(self)

    def _time_notes(self) -> Iterator[str]:
        if self.timing is None:
            return
        yield self.span()
        gaps = self.timing.gaps
        if gaps.height:
            after, before = clock.show(gaps["after"][0]), clock.show(gaps["before"][0])
            yield (
                f"The times have {counted(gaps.height, 'gap')}, with {counted(int(gaps['absent'].sum()), 'time')}"
                f" absent in all. The longest is between {after} and {before}."
            )

    def _duplicate_notes(self) -> Iterator[str]:
        if len(self.repeated_rows):
            yield (
                f"Found {counted(len(self.repeated_rows), 'exact duplicate')} of an earlier row; the first is"
                f" {self.source.place(self.repeated_rows[0])}."
            )
        if self.conflicts:
            yield (
                f"Found {counted(len(self.conflicts), 'duplicate time')} with other values than before; the first is"
                f" {self.source.place(self.conflicts[0])}. A forecast needs --aggregate or --by for these."
            )

    def _suspect_notes(self) -> Iterator[str]:
        flagged = [profile for profile in self.profiles if profile.suspects]
        for profile in flagged[:_MOST_NOTED]:
            first = profile.suspects[0]
            yield profile.problem or (
                f"Column {profile.name!r} holds the suspect value {quoted(first.value)} in"
                f" {counted(first.count, 'row')}, first in {self.source.place(first.position)}: it {first.reason}."
            )
        if len(flagged) > _MOST_NOTED:
            yield f"There are suspect values in {counted(len(flagged) - _MOST_NOTED, 'more column')}."

    def _correlation_notes(self) -> Iterator[str]:
        strongest = self.pairs.pairs().filter(pl.col("correlation").abs() >= _STRONG).head(3).rows()
        if strongest:
            pairs = "; ".join(f"{first!r} and {second!r} ({value:.2f})" for first, second, value in strongest)
            yield f"The strongest {'correlation is' if len(strongest) == 1 else 'correlations are'} between {pairs}."
        if len(self.measures) > len(self.pairs.names) > 1:
            yield f"Correlations were taken among the first {len(self.pairs.names)} columns of numbers."


def _short(value: Any) -> str:
    """Seven significant digits, or more where the whole part and two decimals need them."""
    return format(value, ".7g") if abs(value) < 10_000 else format(round(value, 2), ".13g")


def _column_row(profile: ColumnProfile) -> tuple[object, ...]:
    values = profile.values
    distinct = None if values.dtype == pl.Object else values.n_unique() - values.has_nulls()
    extent: list[str | None] = [None, None, None]
    if profile.kind != "empty" and values.dtype.is_numeric():
        extent = [_short(value) for value in (values.min(), values.median(), values.max())]
    elif profile.kind != "empty" and values.dtype in (pl.Date, pl.Datetime):
        extent = [clock.show(values.min()), None, clock.show(values.max())]
    suspect = ", ".join(suspect.value for suspect in profile.suspects) or None
    return profile.name, profile.kind, values.null_count(), distinct, *extent, suspect
