"""A saved `forecast`, from format 1."""

from typing import Any

import numpy as np

from foretell.notes.models import setting_chosen
from foretell.saving.migrations.notes import notes_from_format_1


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    settings, backtest = saved["settings"], saved["backtest"]
    held_out = {name: _distribution(own, saved) for name, own in backtest["forecasts"].items()}
    notes = notes_from_format_1(saved["backtest_notes"])
    return {
        "options": settings
        | {"models": saved["asked_models"] or None, "hierarchy": saved["hierarchy"], "trust_end": False}
        | {"cutoffs": None},
        "given": dataset_from_format_1(saved["data"]),
        "past": saved["past_forecasts"],
        "ensemble": {
            "members": {name: member | {"design": 1} for name, member in saved["members"].items()},
            "blend": saved["blend"],
            "peers": {"profiles": [], "spread": np.zeros(10), "length": 0.0, "odd_steps": 0, "end": 0},
            "learned_at": 0,
            "signatures": None,
            "design": 1,
        },
        "backtest": backtest | {"forecasts": held_out, "leaderboard": saved["leaderboard"], "notes": notes},
        "distribution": _distribution(saved["forecasts"], saved),
        "replaced": [],
        "heading": {"made": "", "bands": None},
        "account": None,
        "parts": None,
        "notes": notes_from_format_1([*saved["forecast_notes"], *_choices(saved)]),
    }


def _distribution(forecasts: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept the quantiles that were shown. They become the knots, and so are read back exactly."""
    shown = np.concatenate([forecasts["quantiles"], forecasts["band"], forecasts["median"][..., None]], axis=-1)
    knots, columns = np.unique([*saved["settings"]["levels"], 0.1, 0.9, 0.5], return_index=True)
    # The bounds served only totals from here on. A hierarchy's were on its parts alone.
    low, high = (None, None) if saved["hierarchy"] else saved["settings"]["bounds"] or (None, None)
    support = np.zeros((*shown.shape[:-2], 3))
    support[..., 0] = np.where((shown < 0).any(axis=(-2, -1)), -np.inf, 0.0) if low is None else low
    support[..., 1] = np.inf if high is None else high
    return {"mean": forecasts["mean"], "quantiles": shown[..., columns], "support": support, "knots": knots}


def _choices(saved: dict[str, Any]) -> list[str]:
    """Format 1 worded these from the states when a file was opened."""
    told = []
    for name, member in saved["members"].items() if saved["asked_models"] else ():
        model, settings, state = member["model"]["name"], member["model"]["settings"], member["state"]
        if model == "decomposition" and settings["mode"] == "auto":
            setting, made = "mode", state["length"] > 0
            choices = np.where(state["multiplicative"], "multiplicative", "additive")
        elif model == "autoregression" and not isinstance(settings["window"], int):
            setting, choices, made = "window", state["windows"], state["windows"] > 0
        else:
            continue
        counts = dict(zip(*np.unique(choices[made].astype(str), return_counts=True), strict=True))
        told += [setting_chosen(name, setting, counts, len(choices)).text] if counts else []
    return told


def dataset_from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    dataset = dict(saved)
    schema = {"date_order": None, "trust_end": False, "ignored": None, "attributes": None} | dataset.pop("rules")
    schema = with_format_2_times(schema)
    unsaved = dict.fromkeys(("sheet", "table", "encoding", "separator", "decimal", "date_format"))
    schema["precedent"] = unsaved | {"date_order": schema.pop("date_order"), "separator_given": False, "marks": []}
    schema["drivers"] = [driver | {"has_blanks": False} for driver in schema["drivers"]]
    schema["timeline"] = {key: schema.pop(key) for key in ("calendar", "source", "regrouped", "loose", "anchors")}
    return dataset | {"schema": schema, "notes": notes_from_format_1(saved["notes"])}


def with_format_2_times(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no fiscal calendars, and knew the parts of a date by their names alone."""
    fiscal = {"weeks": [], "year_start": [], "written": ""}
    calendars = {key: saved[key] | fiscal for key in ("calendar", "source") if saved.get(key)}
    return saved | calendars | {"roles": saved["roles"] | {"time_parts": []}}
