"""An inspection's summary, and the sections of its report."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.explore.inspect.columns import MOST_ROWS, ColumnProfile
from foretell.explore.inspect.model import Findings
from foretell.explore.inspect.timing import Timing
from foretell.report.blocks import Beside, Block, Chart, Figure, Grid, Listing, Section, Summary
from foretell.report.charts import Trace, bars, chart, heatmap, histogram, line, scatter
from foretell.words import counted, listed, listing, percent

_MOST_CHARTS = 24
_MOST_TIME_CHARTS = 8
_MOST_SERIES = 5
_SHOWN_COLUMNS = 20


def summary(found: Findings) -> Summary:
    frame = found.source.frame
    unreadable = sum(profile.problem is not None for profile in found.profiles)
    missing = int(found.column_frame["missing"].sum())
    counts = {
        "empty cell": missing,
        "absent time": int(found.timing.gaps["absent"].sum()) if found.timing else 0,
        "duplicate": len(found.repeated_rows) + len(found.conflicts),
        "suspect value": int(found.suspect_frame["count"].sum()),
    }
    concerns = [f"{counted(unreadable, 'column')} that cannot be read"] * bool(unreadable)
    blank = found.blank_frame["column"].to_list()
    where = {"empty cell": f" (in {listing(blank, 3)})" if blank else ""}
    concerns += [counted(count, noun) + where.get(noun, "") for noun, count in counts.items() if count]
    verdict = f"Worth a look: {listed(concerns)}." if concerns else "No gaps, duplicates or suspect values were found."
    shares = {"empty cell": f"{percent(missing / (frame.height * frame.width))} of all" if missing else ""}
    figures = [
        Figure(f"{noun.capitalize()}s", f"{count:,}", shares.get(noun, ""), "caution" if count else "good")
        for noun, count in counts.items()
        if found.timing or noun != "absent time"
    ]
    grids = [
        Grid(found.column_frame.drop("suspect"), "Columns", limit=30),
        Grid(found.suspect_frame, "Suspect values", limit=10),
        Grid(found.pairs.pairs().head(5), "Strongest correlations"),
    ]
    shown = [grid for grid in grids if grid.frame.height]
    return Summary(
        f"Inspection of {found.source.name}", f"{found.span()} {verdict}".strip(), figures, shown, found.reading()
    )


def sections(found: Findings) -> list[Section]:
    frame, columns = found.source.frame, found.column_frame
    first_rows = Grid(frame[:8, :_SHOWN_COLUMNS], "The first rows, as read")
    suspects = [Grid(found.suspect_frame)] if found.suspect_frame.height else []
    repeats = np.sort(np.array([*found.repeated_rows, *found.conflicts], dtype=np.int64))
    candidates = [
        Section("Columns", [Listing(columns, "columns") if columns.height > 40 else Grid(columns), first_rows]),
        Section("Suspect values", suspects, "Codes for a missing reading are left out of the charts and correlations."),
        Section("Over time", list(_over_time(found, found.timing)) if found.timing else [], found.span()),
        Section(
            "Duplicates", [_rows(found, repeats)] if len(repeats) else [], "Each repeats an earlier row or its time."
        ),
        Section("Distributions", _distributions(found)),
        Section("Correlations", _correlations(found), _correlation_lead(found)),
    ]
    return [section for section in candidates if section.blocks]


def _rows(found: Findings, positions: np.ndarray) -> Grid:
    rows = found.source.frame[positions[:20], :_SHOWN_COLUMNS]
    name = "row" + "." * max(len(column) - 2 if column.rstrip(".") == "row" else 0 for column in rows.columns)
    numbers = pl.Series(name, [found.source.row_number(int(position)) for position in positions[:20]])
    return Grid(rows.insert_column(0, numbers), caption=f"The first 20 of {len(positions):,}." * (len(positions) > 20))


def _over_time(found: Findings, timing: Timing) -> Iterator[Block]:
    if timing.across:
        values = found.source.frame.head(_MOST_SERIES).select(pl.col(timing.columns).cast(pl.Float64, strict=False))
        order = timing.times.arg_sort().to_numpy()
        lines = [
            line(timing.times[order], row[order], f"row {found.source.row_number(position)}")
            for position, row in enumerate(values.to_numpy())
        ]
        yield chart(*lines, title="The first rows")
    else:
        charts = [_history(found, timing, profile) for profile in found.measures[:_MOST_TIME_CHARTS]]
        yield from charts if len(charts) <= 2 else [Beside(charts)]
    if timing.gaps.height:
        yield Grid(timing.gaps, "The longest gaps", limit=10)
    if "start" in found.blank_frame.columns:
        yield Grid(found.blank_frame, "Empty cells", "With each column's longest stretch of them, in rows.", limit=20)


def _history(found: Findings, timing: Timing, profile: ColumnProfile) -> Chart:
    lines = []
    for series in range(min(timing.series_count, _MOST_SERIES)):
        rows = np.flatnonzero((timing.series == series) & timing.times.is_not_null().to_numpy())
        rows = rows[timing.times[rows].arg_sort().to_numpy()]
        if len(rows):
            name = ", ".join(str(found.source.frame[int(rows[0]), key]) for key in timing.by)
            lines.append(line(timing.times[rows], _usable(profile)[rows], name, width=1.3, most=1000))
    caption = f"The first {_MOST_SERIES} of {timing.series_count:,} series." * (timing.series_count > _MOST_SERIES)
    return chart(*lines, title=profile.name, caption=caption, height=260)


def _usable(profile: ColumnProfile) -> Floats:
    return np.zeros(0) if profile.usable is None else profile.usable


def _distributions(found: Findings) -> list[Block]:
    placing = set(found.timing.columns) if found.timing else set()
    drawable = [
        profile
        for profile in found.profiles
        if profile.name not in placing and (profile.usable is not None or profile.kind in ("text", "true or false"))
    ]
    return [Beside([_distribution(profile) for profile in drawable[:_MOST_CHARTS]])] if drawable else []


def _distribution(profile: ColumnProfile) -> Chart:
    if profile.usable is not None:
        return chart(_histogram(profile.usable), title=profile.name, y_title="rows", height=220)
    counts = profile.values.drop_nulls().cast(pl.String).alias("value").value_counts()
    commonest = counts.sort(["count", "value"], descending=[True, False]).head(8)
    caption = f"The 8 commonest of {counts.height:,} values." * (counts.height > 8)
    return chart(bars(commonest["value"], commonest["count"]), title=profile.name, caption=caption, height=220)


def _histogram(values: Floats) -> Trace:
    """Whole numbers get bars of equally many each, or some bars would be empty and others twice as high."""
    trace, known = histogram(values), values[np.isfinite(values)]
    if not len(known) or (known % 1).any() or np.ptp(known) > 10_000:
        return trace
    low, step = known.min(), int(np.ptp(known) // 40) + 1
    counts = np.bincount(((known - low) // step).astype(int))
    middles = low + (step - 1) / 2 + step * np.arange(len(counts))
    return trace | {"x": middles.tolist(), "y": counts.tolist(), "width": 0.94 * step}


def _correlation_lead(found: Findings) -> str:
    sample = f", in a sample of {MOST_ROWS:,} rows" * (found.source.frame.height > MOST_ROWS)
    trend = " Columns that merely rise together over time correlate too." * (found.timing is not None)
    return f"Pearson's correlation over the rows where both columns have a value{sample}.{trend}"


def _correlations(found: Findings) -> list[Block]:
    pairs = found.pairs.pairs()
    if not pairs.height:
        return []
    first, second, _ = pairs.row(0)
    values = {profile.name: _usable(profile) for profile in found.measures}
    closest = chart(scatter(values[first], values[second]), title="The closest pair", x_title=first, y_title=second)
    names = found.pairs.names[:40]
    matrix = heatmap(found.pairs.matrix[:40, :40], names, names, diverging=True)
    every_pair = [chart(matrix, height=200 + 22 * len(names))] if len(names) > 2 else []
    return [Beside([Grid(pairs.head(10), "The strongest"), closest]), *every_pair]
