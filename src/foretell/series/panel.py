"""Many series in one flat array."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans

if TYPE_CHECKING:
    import polars as pl

    from foretell.series.calendar import Calendar


@dataclass(frozen=True)
class DriverColumn:
    """A `number`; one `category` of a text column, as 0 or 1; or an `event`, as how often it falls in the period."""

    name: str  # unique among the columns, and fit to show: "price", "weather = rain", "Christmas Day +1"
    source: str  # what it adds to in an explanation: the user's column, or "holidays"
    kind: Literal["number", "category", "event"] = "number"


@dataclass(frozen=True, eq=False)
class Drivers:
    """What is known about each step in advance, from each series' first step to the end of the horizon."""

    columns: tuple[DriverColumn, ...]
    values: Floats  # [rows, columns]; NaN where unknown
    starts: Integers  # [series]; the row of each series' first step. Series may share rows.


@dataclass(frozen=True, eq=False)
class Panel:
    """Series that are sorted, unique and regular on one calendar, with NaN for gaps.

    Series i is `values[starts[i]:ends[i]]`, and may be empty in a backtest window. What lies outside that range is
    not the series' to read: in a backtest, it is the future. Arrays are writable, contiguous, float64 or int64.
    """

    values: Floats  # [points]
    starts: Integers  # [series]
    ends: Integers  # [series]
    first: Integers  # [series]; the calendar position of each series' first step
    calendar: "Calendar"
    keys: "pl.DataFrame"  # a row per series, holding its `by` values; no columns when there is no `by`
    drivers: Drivers | None = None
    attributes: "pl.DataFrame | None" = None  # some columns of `keys`, then facts; of these series and perhaps others

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def lengths(self) -> Integers:
        return self.ends - self.starts

    @cached_property
    def last(self) -> Integers:
        """[series]; the calendar position of each series' last step."""
        return self.first + self.lengths - 1

    def described(self) -> "pl.DataFrame":
        """`keys`, with each series' attributes."""
        if self.attributes is None:
            return self.keys
        shared = [name for name in self.keys.columns if name in self.attributes.columns]
        return self.keys.join(self.attributes, on=shared, how="left", nulls_equal=True, maintain_order="left")

    def series(self, index: int) -> Floats:
        return self.values[self.starts[index] : self.ends[index]]

    def take(self, chosen: Integers | slice) -> Self:
        """Some of the series. Their values are not copied."""
        return replace(
            self,
            starts=self.starts[chosen],
            ends=self.ends[chosen],
            first=self.first[chosen],
            keys=self.keys[chosen] if self.keys.width else self.keys,
            drivers=self.drivers and replace(self.drivers, starts=self.drivers.starts[chosen]),
        )

    def until(self, cutoff: int) -> Self:
        """What was known at a calendar position, that step included."""
        return replace(self, ends=self.starts + np.clip(cutoff + 1 - self.first, 0, self.lengths))

    def tail(self, length: int | Integers) -> Self:
        """The last `length` steps of each series."""
        dropped = np.maximum(self.lengths - length, 0)
        return replace(
            self,
            starts=self.starts + dropped,
            first=self.first + dropped,
            drivers=self.drivers and replace(self.drivers, starts=self.drivers.starts + dropped),
        )

    def compact(self) -> Self:
        """A copy whose `values` hold these series, end to end, and nothing else."""
        starts = offsets(self.lengths)
        values = self.values[spans(self.starts, self.lengths)]
        return replace(self, values=values, starts=starts, ends=starts + self.lengths)

    def at(self, positions: Integers) -> Floats:
        """[series, steps]; values at calendar positions [steps] or [series, steps], NaN outside each series."""
        steps = positions - self.first[:, None]
        inside = (steps >= 0) & (steps < self.lengths[:, None])
        found = np.full(steps.shape, np.nan)
        found[inside] = self.values[(self.starts[:, None] + steps)[inside]]
        return found

    def _stretch(self, positions: Integers, series: Integers) -> Floats:
        """How many times its usual value a 53rd week makes each of these steps of these series: 1 for most.

        Sales grow with a period's length and prices do not, which shows between neighbours of different lengths.
        """
        owners = np.repeat(np.arange(len(self)), self.lengths)
        values = self.values[spans(self.starts, self.lengths)]
        longer = np.diff(np.log(self.calendar.weeks_in(spans(self.first, self.lengths))))
        more = np.diff(np.log(np.where(values > 0, values, np.nan)))
        known = np.isfinite(more) & (np.diff(owners) == 0)
        grows = np.bincount(owners[1:][known], (longer * (more - longer / 2))[known], len(self)) > 0
        usual = np.array(self.calendar.weeks)[positions % len(self.calendar.weeks)]
        return np.where(grows[series], self.calendar.weeks_in(positions) / usual, 1.0)

    def without_53rd_weeks(self) -> Self:
        """A compact panel, as if every fiscal year had 52 weeks."""
        if not self.calendar.year_start:
            return self
        owners = np.repeat(np.arange(len(self)), self.lengths)
        return replace(self, values=self.values / self._stretch(spans(self.first, self.lengths), owners))

    def with_53rd_weeks(self, ahead: Floats) -> Floats:
        """Undo `without_53rd_weeks` in a forecast, which is [series, horizon, ...]."""
        if not self.calendar.year_start:
            return ahead
        positions = self.last[:, None] + np.arange(1, ahead.shape[1] + 1)
        stretch = self._stretch(positions, np.arange(len(self))[:, None])
        return ahead * np.expand_dims(stretch, tuple(range(2, ahead.ndim)))

    def recent(self, length: int) -> Floats:
        """[series, length]; the last values of each series, NaN before its start."""
        return self.at(self.last[:, None] + np.arange(1 - length, 1))
