"""What it means when a time has no row, or a row has no value."""

import numpy as np

from foretell.arrays import Flags
from foretell.data.calendar import Calendar
from foretell.data.series.grid import Grid
from foretell.data.series.keys import counted, name_point
from foretell.data.series.rows import Rows
from foretell.errors import InputError


def split_final_rows(rows: Rows, wide: bool, horizon: int | None, continued: bool = False) -> tuple[Rows, Rows | None]:
    """The history, and the rows after it that have no target and so stand for the future.

    Where only some series end in a blank, or one is as short as the blanks before it, the blank is a gap like any
    other, and the forecast follows the series' last row. `continued` rows follow an earlier history.
    """
    blank = np.isnan(rows.columns[0])
    if not blank.any():
        return rows, None
    first, last = rows.filter(~blank).span()
    if continued:
        first = rows.span()[0]
        last = np.maximum(last, first - 1)
    valued = first <= last + continued
    runs = (rows.span()[1] - last)[valued]
    after = rows.positions > last[rows.series]
    history = valued[rows.series] & (rows.positions >= first[rows.series])
    is_future = runs.size == 0 or runs.min() > 0
    if is_future and not continued and runs.size == 1 and runs[0] != horizon:
        is_future = runs[0] > _longest_run(rows.positions[blank & history & ~after])
    if is_future:
        return rows.filter(history & ~after), rows.filter(after)
    return rows.filter(history & ~after if wide else history), None


def _longest_run(positions: np.ndarray) -> int:
    positions = np.unique(positions)
    return int(np.unique(positions - np.arange(len(positions)), return_counts=True)[1].max(initial=0))


def clock_skips(grid: Grid, present: Flags, calendar: Calendar) -> Flags:
    """The cells with no row because the clock jumped over them in spring."""
    skipped = np.zeros(len(present), dtype=bool)
    if calendar.zone and calendar.within_day and not calendar.elapsed:
        cells = np.flatnonzero(~present)
        series = np.searchsorted(grid.starts, cells, side="right") - 1
        positions = grid.first[series] + cells - grid.starts[series]
        skipped[cells] = calendar.ticks(calendar.times(positions)) != calendar.ticks_at(positions)
    return skipped


def require_meaning(grid: Grid, absent: Flags, rows: Rows, calendar: Calendar, target: str) -> None:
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
            f"{name_point(rows.keys, series, calendar.label(position))}). Give --missing zero if an absent time "
            "means that there were none, or --missing unknown if it was not recorded."
        )


def note_gaps(grid: Grid, absent: int, blank: int, missing: str, notes: list[str]) -> None:
    if absent and missing == "zero":
        notes.append(f"Took {counted(absent, 'absent time')} as 0.")
        absent = 0
    if absent or blank:
        kinds = [f"{counted(absent, 'time')} with no row"] * (absent > 0) + [counted(blank, "empty value")] * (
            blank > 0
        )
        share = (absent + blank) / grid.values.shape[1]
        notes.append(
            f"The history has {counted(absent + blank, 'gap')} ({' and '.join(kinds)}; {share:.1%} of it), "
            "taken as unknown and not as 0."
        )
