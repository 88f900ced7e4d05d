"""Runs of odd points in a series, each with the holidays that it falls on."""

from datetime import date

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.explore.anomalies.series import JudgedPoints, SeriesJudge
from foretell.series.clock import WEEK
from foretell.series.drivers.events import choose_events, event_counts
from foretell.series.panel import Panel
from foretell.table.names import unique_names

# Named where no place is given.
_WIDELY_KEPT = {"New Year's Day": (1, 1), "Christmas Day": (12, 25)}


def find_episodes(judge: SeriesJudge, points: JudgedPoints) -> pl.DataFrame:
    """The series' keys, start, end, direction, size, points, score and holiday; in time order."""
    rows, odd = points.rows, np.flatnonzero(points.scores > judge.threshold)
    columns = {"series": rows.series[odd], "step": rows.positions[odd], "time": rows.times.gather(odd)}
    flagged = pl.DataFrame(columns | {"gap": (rows.columns[0] - points.expected)[odd], "score": points.scores[odd]})
    series, step, time, gap = map(pl.col, ("series", "step", "time", "gap"))
    # Fine readings dip under the threshold now and then, which does not end an episode.
    pause = 1 + judge.calendar.season // 8 * judge.calendar.within_day
    goes_on = (series == series.shift()) & (step.diff() <= pause) & ((gap > 0) == (gap > 0).shift())
    runs = (
        flagged.sort("series", "step")
        .group_by(run=(~goes_on).fill_null(True).cum_sum())
        .agg(
            series.first(),
            first=step.min(),
            last=step.max(),
            start=time.min(),
            end=time.max(),
            direction=pl.when(gap.first() > 0).then(pl.lit("up")).otherwise(pl.lit("down")),
            size=gap.abs().max(),
            points=pl.len().cast(pl.Int64),
            score=pl.col("score").max(),
        )
        .sort("start", "run")
    )
    holidays = pl.Series("holiday", _holidays(judge, runs["first"].to_numpy(), runs["last"].to_numpy()), pl.String)
    found = runs.drop("run", "series", "first", "last").with_columns(holidays)
    names = unique_names([*found.columns, *rows.keys.columns])[found.width :]
    keys = [key.gather(runs["series"]).alias(name) for key, name in zip(rows.keys, names, strict=True)]
    return pl.DataFrame([*keys, *found])


def _holidays(judge: SeriesJudge, first: Integers, last: Integers) -> list[str | None]:
    calendar, lengths = judge.calendar, last - first + 1
    # Nearly every month holds some holiday, which explains nothing.
    if not len(first) or calendar.unit == "step" or calendar.duration > WEEK:
        return [None] * len(first)
    years = calendar.times(np.array([first.min(), last.max() + 1])).dt.year()
    days = [(name, date(year, *day)) for year in range(years[0], years[1] + 1) for name, day in _WIDELY_KEPT.items()]
    panel = Panel(np.empty(0), np.zeros_like(first), lengths, first, calendar, pl.DataFrame())
    given = judge.holidays or pl.DataFrame(days, ["holiday", "date"], orient="row")
    events = choose_events(given, panel, 0, True, [])
    if events is None:
        return [None] * len(first)
    counts, starts = event_counts(events, panel, 0)
    held = (counts[start : start + length].any(axis=0) for start, length in zip(starts, lengths, strict=True))
    return [", ".join(np.array(events.names)[each]) or None for each in held]
