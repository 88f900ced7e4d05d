"""What it means when a time has no row, or a row has no value."""

import numpy as np
import polars as pl

from foretell.arrays import Flags, Integers
from foretell.errors import InputError, option
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.cleaning.grid import StepGrid
from foretell.series.keys import name_point
from foretell.series.layout.rows import LongRows

_ENOUGH_STEPS = 8  # beside a time, to call it a stray


def split_final_rows(
    rows: LongRows, wide: bool, horizon: int | None, continued: bool = False
) -> tuple[LongRows, LongRows | None]:
    """The history, and the rows after it that have no target and so stand for the future.

    Final blanks that are not the future are gaps like any other, and the forecast follows the series' last row.
    `continued` rows follow an earlier history, so a series may have nothing but blanks.
    """
    blank = np.isnan(rows.columns[0])
    if not blank.any():
        return rows, None
    first, last = rows.filter(~blank).span()
    earliest, latest = rows.span()
    if continued:
        first, last = earliest, np.maximum(last, earliest - 1)
    after = rows.positions > last[rows.series]
    begun = rows.positions >= first[rows.series]
    runs = (latest - last)[first <= latest]
    ragged = wide and not runs.all()  # columns that simply stop at different times
    if not ragged and _are_future(runs, _longest_run(rows.filter(blank & begun & ~after)), horizon):
        return rows.filter(begun & ~after), rows.filter(after)
    return rows.filter(begun & ~after if wide else begun), None


def _are_future(runs: Integers, longest_gap: int, horizon: int | None) -> bool:
    """`runs` counts the blanks that end each series, and `longest_gap` the most in a row anywhere else."""
    if runs.all() and (len(runs) != 1 or not longest_gap):
        return True
    run = int(np.median(runs[runs > 0])) if runs.any() else 0
    if len(runs) == 1 and run >= (horizon or np.inf):
        return True
    # Most series have the rows, and they are no ordinary gap. Any series that lacks them is then reported.
    return bool(np.mean(runs == run) >= 0.5) and run > max(longest_gap, 1) and 2 * run >= (horizon or 0)


def _longest_run(rows: LongRows) -> int:
    steps = pl.DataFrame({"series": rows.series, "position": rows.positions}).unique().sort(pl.all())
    runs = steps.group_by("series", pl.col("position") - pl.int_range(pl.len())).len()
    return int(runs["len"].to_numpy().max(initial=0))


def clock_skips(grid: StepGrid, present: Flags, calendar: Calendar) -> Flags:
    """The cells with no row because the clock jumped over them in spring."""
    skipped = np.zeros(len(present), dtype=bool)
    if calendar.zone and calendar.within_day and not calendar.elapsed:
        cells = np.flatnonzero(~present)
        positions = grid.locate(cells)[1]
        skipped[cells] = calendar.ticks(calendar.times(positions)) != calendar.ticks_at(positions)
    return skipped


def require_meaning(grid: StepGrid, absent: Flags, rows: LongRows, calendar: Calendar, target: str) -> None:
    """Many systems write no row for a day without sales. Taking those days as unknown would inflate the forecast."""
    share = np.count_nonzero(absent) / len(absent)
    if share < 0.03 or np.count_nonzero(absent[1:] & ~absent[:-1]) < 3:
        return
    values = grid.values[0]
    least = np.nanmin(values)
    if least <= 0 or np.any(values % 1 > 0):
        return
    # Small counts are bound to be 0 now and then. On working days, a few absences are holidays.
    if share >= 0.2 or (least <= 2 and np.nanmedian(values) <= 10 and share >= (0.08 if calendar.open_steps else 0.03)):
        series, position = grid.locate(int(absent.argmax()))
        raise InputError(
            f"{target!r} holds counts that are never 0, and {share:.0%} of the times have no row (such as "
            f"{name_point(rows.keys, series, calendar.label(position))}). Give {option('missing', 'zero')} if "
            f"an absent time means that there were none, or {option('missing', 'unknown')} if it was not recorded."
        )


def refuse_far_time(rows: LongRows, calendar: Calendar) -> None:
    """2203 typed for 2023 would start the forecast in 2203. A short series of its own may lie anywhere."""
    positions = rows.positions
    earliest, latest = positions.argmin(), positions.argmax()
    if calendar.unit == "step" or positions[latest] - positions[earliest] < 2:
        return
    inner = (positions > positions[earliest]) & (positions < positions[latest])
    low, high = positions.min(where=inner, initial=positions[latest]), positions.max(where=inner, initial=-(1 << 61))
    for row, gap in ((earliest, low - positions[earliest]), (latest, positions[latest] - high)):
        is_far = high - low >= _ENOUGH_STEPS and gap > max(2 * (high - low), clock.YEAR / calendar.duration)
        if is_far and np.count_nonzero(rows.series == rows.series[row]) > _ENOUGH_STEPS:
            raise InputError(
                f"The row at {name_point(rows.keys, rows.series[row], clock.show(rows.times[int(row)]))} is {gap:,} "
                "steps from the nearest other time. Correct or remove that stray time, or keep the gap with "
                f"{option('missing', 'unknown')} or {option('missing', 'zero')}."
            )
