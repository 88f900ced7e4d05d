"""Series and their rules as plain values, arrays and frames, for the store."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from foretell.series.ahead import require_horizon
from foretell.series.calendar import Calendar
from foretell.series.data import SeriesData
from foretell.series.drivers import Driver
from foretell.series.events import Events
from foretell.series.grid import Grid
from foretell.series.history import Record, Rules
from foretell.series.keys import series_count
from foretell.series.regrouping import Coverage
from foretell.series.roles import Roles
from foretell.series.rows import Rows
from foretell.series.timeline import Timeline


def to_saved(source: SeriesData) -> dict[str, Any]:
    record, rows = source.record, source.record.open_rows
    return {
        "rules": _save_rules(source.rules),
        "keys": record.keys if record.keys.width else None,
        "observed": _save_grid(record.observed),
        "known": record.known and _save_grid(record.known),
        "open_rows": None
        if rows is None
        else {"series": rows.series, "times": rows.times.to_frame(), "values": np.stack(rows.columns)},
        "repeated_hour": record.repeated_hour,
        "horizon": source.horizon,
        "notes": source.notes,
        "library": source.library,
        "name": source.name,
    }


def from_saved(saved: dict[str, Any]) -> tuple[Rules, Record, int, list[str], str, str]:
    """Raises ValueError where the shapes do not fit together, since kernels will index by them."""
    rules = _load_rules(saved["rules"])
    keys = pl.DataFrame() if saved["keys"] is None else saved["keys"]
    count = series_count(keys)
    observed = _load_grid(saved["observed"], count, len(rules.value_names))
    width = sum(len(driver.columns) for driver in rules.drivers)
    known = _load_grid(saved["known"], count, width) if width else None
    if not observed.lengths.all():
        raise ValueError("a series has no history")
    open_rows = None
    if (held := saved["open_rows"]) is not None:
        times = held["times"].to_series()
        if held["values"].shape != (len(observed.values), len(times)) or held["series"].shape != (len(times),):
            raise ValueError("the rows of the last period differ in length")
        open_rows = rules.timeline.place(Rows(keys, held["series"], times, list(held["values"])))
    record = Record(keys, observed, known, open_rows, bool(saved["repeated_hour"]))
    return rules, record, require_horizon(saved["horizon"]), list(saved["notes"]), saved["library"], saved["name"]


def _save_grid(grid: Grid) -> dict[str, Any]:
    return {"first": grid.first, "lengths": grid.lengths, "values": grid.values}


def _load_grid(saved: dict[str, Any], series: int, columns: int) -> Grid:
    first, lengths = (np.require(saved[name], np.int64, ["C", "W"]) for name in ("first", "lengths"))
    values = np.require(saved["values"], np.float64, ["C", "W"])
    shapes = first.shape, lengths.shape, values.shape
    if shapes != ((series,), (series,), (columns, lengths.sum(dtype=np.float64))) or (lengths < 0).any():
        raise ValueError("the series' lengths do not match their values")
    return Grid(first, lengths, values)


def _save_rules(rules: Rules) -> dict[str, Any]:
    timeline, events = rules.timeline, rules.events
    return {
        "roles": {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(rules.roles).items()
        },
        "calendar": timeline.calendar.to_json(),
        "source": timeline.source and timeline.source.to_json(),
        "regrouped": timeline.regrouped,
        "loose": timeline.loose,
        "anchors": timeline.anchors,
        "aggregate": rules.aggregate,
        "missing": rules.missing,
        "rolling": rules.rolling,
        "past": list(rules.past),
        "date_order": rules.date_order,
        "coverage": rules.coverage and asdict(rules.coverage),
        "drivers": [{"source": driver.source, "categories": list(driver.categories)} for driver in rules.drivers],
        "events": events
        and {
            "places": list(events.places),
            "own": events.own,
            "names": list(events.names),
            "weeks_close": events.weeks_close,
        },
    }


def _load_rules(saved: dict[str, Any]) -> Rules:
    source = saved["source"] and Calendar.from_json(saved["source"])
    return Rules(
        Roles(**_with_tuples(saved["roles"])),
        Timeline(Calendar.from_json(saved["calendar"]), source, saved["regrouped"], saved["loose"], saved["anchors"]),
        saved["aggregate"],
        saved["missing"],
        saved["rolling"],
        tuple(saved["past"]),
        saved["coverage"] and Coverage(**saved["coverage"]),
        tuple(Driver(**_with_tuples(driver)) for driver in saved["drivers"]),
        saved["events"] and Events(**_with_tuples(saved["events"])),
        saved.get("date_order"),
    )


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
