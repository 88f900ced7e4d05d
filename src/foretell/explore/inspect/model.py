"""What `inspect` found, as tables and as sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from foretell.explore.inspect.columns import ColumnProfile, Correlations
from foretell.explore.inspect.timing import Timing, longest_stretch
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.series import clock
from foretell.table.reading import Table

_MOST_NOTED = 10
_STRONG = 0.5


@dataclass(frozen=True, eq=False)
class Findings:
    source: Table
    profiles: list[ColumnProfile]
    measures: list[ColumnProfile]  # the columns of numbers that do not place a row in time or in a series
    timing: Timing | None
    pairs: Correlations

    def notes(self) -> list[Note]:
        return [*self._time_notes(), *self._duplicate_notes(), *self._suspect_notes(), *self._correlation_notes()]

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

    @cached_property
    def blank_frame(self) -> pl.DataFrame:
        """Each column with empty cells, the most first, and in a table with times, its longest stretch of them."""
        found = self.column_frame.filter(pl.col("missing") > 0, pl.col("kind") != "empty")
        found = found.select("column", "missing").sort("missing", descending=True, maintain_order=True)
        timing = self.timing
        if timing is None or timing.across:
            return found
        found = found.filter(~pl.col("column").is_in([*timing.columns, *timing.by]))
        values = {profile.name: profile.values for profile in self.profiles}
        stretches = [longest_stretch(timing, values[name].is_null()) for name in found["column"]]
        return found.hstack(pl.concat(stretches)) if stretches else found

    def reading(self) -> Note:
        return told.table_read(self.source.name, self.source.details, *self.source.frame.shape)

    def span(self) -> str:
        """The times in a sentence, or nothing if there are none."""
        return _span(self.timing) if self.timing else ""

    def _time_notes(self) -> Iterator[Note]:
        if self.timing is None:
            return
        yield _span(self.timing)
        gaps = self.timing.gaps
        if gaps.height:
            after, before = clock.show(gaps["after"][0]), clock.show(gaps["before"][0])
            yield told.gaps_found(gaps.height, int(gaps["absent"].sum()), after, before)
        if "start" in self.blank_frame.columns:
            for column, count, start, end, longest in self.blank_frame.drop_nulls().head(_MOST_NOTED).rows():
                yield told.blanks_found(column, count, longest, clock.show(start), clock.show(end))

    def _duplicate_notes(self) -> Iterator[Note]:
        if len(self.repeated_rows):
            yield told.duplicate_rows_found(len(self.repeated_rows), self.source.place(self.repeated_rows[0]))
        if self.conflicts:
            yield told.duplicate_times_found(len(self.conflicts), self.source.place(self.conflicts[0]))

    def _suspect_notes(self) -> Iterator[Note]:
        flagged = [profile for profile in self.profiles if profile.suspects]
        for profile in flagged[:_MOST_NOTED]:
            first = profile.suspects[0]
            if profile.problem:
                yield told.column_unreadable(profile.name, profile.problem)
            else:
                place = self.source.place(first.position)
                yield told.suspect_value_found(profile.name, first.value, first.count, place, first.reason)
        if len(flagged) > _MOST_NOTED:
            yield told.more_suspect_columns(len(flagged) - _MOST_NOTED)

    def _correlation_notes(self) -> Iterator[Note]:
        strongest = self.pairs.pairs().filter(pl.col("correlation").abs() >= _STRONG).head(3).rows()
        if strongest:
            yield told.strongest_correlations(strongest)
        if len(self.measures) > len(self.pairs.names) > 1:
            yield told.correlations_limited(len(self.pairs.names))


def _span(timing: Timing) -> Note:
    rhythm = timing.calendar.describe() if timing.calendar else None
    first, last = clock.show(timing.times.min()), clock.show(timing.times.max())
    return told.times_found(
        () if timing.across else timing.columns, rhythm, first, last, timing.series_count, timing.by
    )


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
