"""What a saved file holds of a dataset. Shapes are checked against each other, since kernels will index by them."""

from typing import Any, get_args

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.saving.schema import (
    FLAG,
    NOTES,
    NUMBER,
    TEXT,
    WHOLE,
    Array,
    Converted,
    ListOf,
    Maybe,
    Record,
    Value,
    require,
)
from foretell.series.calendar import Calendar, Unit
from foretell.series.calendar.timeline import SeriesTimeline
from foretell.series.cleaning.grid import StepGrid
from foretell.series.cleaning.regrouping import Coverage
from foretell.series.dataset import Dataset, Schema, require_horizon
from foretell.series.drivers import Driver
from foretell.series.drivers.events import Events
from foretell.series.keys import series_count
from foretell.series.layout.roles import Roles
from foretell.series.layout.rows import LongRows
from foretell.table.reading.options import Precedent


def _calendar(**fields: Any) -> Calendar:
    unit, count = fields["unit"], fields["count"]
    require(unit in get_args(Unit) and count >= 1, f"no calendar has steps of {count} {unit}")
    return Calendar(**fields)


def _grid(first: Integers, lengths: Integers, values: Floats) -> StepGrid:
    fit = (lengths >= 0).all() and values.shape[1] == lengths.sum(dtype=np.float64)  # whole numbers could wrap round
    require(fit, "the series' lengths do not match their values")
    return StepGrid(np.asarray(first, np.int64), np.asarray(lengths, np.int64), np.asarray(values, np.float64))


def _dataset(
    schema: Schema, keys: pl.DataFrame, observed: StepGrid, known: StepGrid | None, open_rows: Any, **rest: Any
) -> Dataset:
    require(len(observed.lengths) == series_count(keys), "the series' lengths do not match their keys")
    require(observed.lengths.all(), "a series has no history")
    require(len(observed.values) == len(schema.value_names), "the history does not match its columns")
    width = sum(len(driver.columns) for driver in schema.drivers)
    require((len(known.values) if known else 0) == width, "the drivers do not match their columns")
    if open_rows is not None:
        series, times, values = open_rows["series"], open_rows["times"].to_series(), open_rows["values"]
        require(values.shape == (len(observed.values), len(times)), "the rows of the last period differ in length")
        open_rows = schema.timeline.place(LongRows(keys, series, times, list(values)))
    return Dataset.assemble(schema, keys, observed, known, open_rows=open_rows, **rest)


_FRAME, _TEXTS, _WHOLES = Value(pl.DataFrame), ListOf(TEXT, tuple), ListOf(WHOLE, tuple)

# A lone series has no key columns, and a frame without columns cannot be stored.
KEYS = Converted(
    Maybe(_FRAME),
    save=lambda keys: keys if keys.width else None,
    load=lambda keys: pl.DataFrame() if keys is None else keys,
)
ROLES = Record(
    Roles,
    time=_TEXTS,
    targets=_TEXTS,
    by=_TEXTS,
    time_name=TEXT,
    target_name=TEXT,
    target_key=Maybe(TEXT),
    time_parts=_TEXTS,
)
CALENDAR = Record(
    _calendar,
    unit=TEXT,
    count=WHOLE,
    offset=WHOLE,
    month_days=_WHOLES,
    month_rule=TEXT,
    time_of_day=WHOLE,
    open_steps=_WHOLES,
    slack=WHOLE,
    kind=TEXT,
    precision=TEXT,
    zone=Maybe(TEXT),
    elapsed=FLAG,
    found_seasons=ListOf(NUMBER, tuple),
    weeks=_WHOLES,
    year_start=_WHOLES,
    written=TEXT,
)
_SCHEMA = Record(
    Schema,
    roles=ROLES,
    timeline=Record(
        SeriesTimeline, calendar=CALENDAR, source=Maybe(CALENDAR), regrouped=FLAG, loose=FLAG, anchors=Maybe(_FRAME)
    ),
    aggregate=Maybe(TEXT),
    missing=Maybe(TEXT),
    rolling=Maybe(WHOLE),
    past=_TEXTS,
    coverage=Maybe(Record(Coverage, readings=FLAG, quiet_start=WHOLE, quiet_end=WHOLE)),
    drivers=ListOf(Record(Driver, source=TEXT, categories=_TEXTS, has_blanks=FLAG), tuple),
    events=Maybe(Record(Events, places=_TEXTS, own=_FRAME, names=_TEXTS, weeks_close=FLAG)),
    precedent=Record(
        Precedent,
        table=Maybe(WHOLE),
        separator_given=FLAG,
        marks=_TEXTS,
        **dict.fromkeys(("sheet", "encoding", "separator", "decimal", "date_format", "date_order"), Maybe(TEXT)),
    ),
    trust_end=FLAG,
    ignored=Maybe(_FRAME),
    attributes=Maybe(_FRAME),
)
_GRID = Record(_grid, first=Array("i", "series"), lengths=Array("i", "series"), values=Array("f", None, None))
_OPEN_ROWS = Converted(
    Record(dict, series=Array("iu", "open rows"), times=_FRAME, values=Array("f", None, "open rows")),
    save=lambda rows: {"series": rows.series, "times": rows.times.to_frame(), "values": np.stack(rows.columns)},
)
DATASET = Record(
    _dataset,
    schema=_SCHEMA,
    keys=KEYS,
    observed=_GRID,
    known=Maybe(_GRID),
    open_rows=Maybe(_OPEN_ROWS),
    repeated_hour=FLAG,
    horizon=Converted(WHOLE, load=require_horizon),
    notes=NOTES,
    library=TEXT,
    name=TEXT,
)
