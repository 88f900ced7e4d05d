"""A state that was saved must forecast as it did, or its model's `design` must say that it no longer does.

`python tests/models/test_designs.py` records each model whose design is new, and leaves the others as they are.
"""

import json
import lzma
from dataclasses import replace
from functools import cache
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from foretell.arrays import offsets
from foretell.models import CATALOGUE, Task, model_class
from foretell.models.pooled import examples, neural
from foretell.models.pooled.pretrained import ForecastNetwork, shipped
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn, Drivers, Panel

RECORDS = Path(__file__).with_name("designs")
TASK = Task(horizon=4)
RECORD_AGAIN = "run `python tests/models/test_designs.py`"


def panel_of(calendar, *series):
    lengths = np.array([len(values) for values in series])
    keys = pl.DataFrame({"kind": [f"kind {index % 2}" for index in range(len(series))]})
    return Panel(np.concatenate(series), offsets(lengths), np.cumsum(lengths), 700 - lengths, calendar, keys)


@cache
def panels():
    """Series that lie close to either side of the models' thresholds. Changing them needs every record made anew."""
    random = np.random.RandomState(0)  # whose numbers NumPy promises to keep

    def wave(length, period):
        steps = np.arange(length)
        return (1 + 0.3 * steps / length) * (100 + 25 * np.sin(2 * np.pi * steps / period)) + 3 * random.randn(length)

    def lowest_share(share):
        values = wave(48, 12)
        values -= values.min()
        return values + values.mean() * share / (1 - share)

    def closed(steps_ago):
        values = wave(20_500, 144)
        values[-steps_ago:][:5] = 0
        return values

    stepped = np.repeat([10.0, 50.0], [40, 50]) + 0.1 * random.randn(90)
    sparse = random.poisson(0.6, 40).astype(float)
    monthly = [wave(130, 12), wave(30, 12) - 110, wave(7, 12), lowest_share(0.0095), lowest_share(0.0105)]

    price, rain, feast = 5 + random.randn(604), random.rand(604) < 0.3, np.arange(604) % 43 == 0
    effects = (20 * feast - 8 * (price - 5) - 5 * rain)[:600]
    columns = DriverColumn("price", "price"), DriverColumn("rain", "sky", "category")
    drivers = Drivers(
        (*columns, DriverColumn("feast", "holidays", "event")),
        np.column_stack([price, rain, feast]),
        np.array([0, 540]),
    )
    daily = panel_of(Calendar("day"), wave(600, 7) + effects, wave(60, 7) + effects[540:] - 100)
    return {
        "monthly": panel_of(Calendar("month"), *monthly, stepped, sparse, 1e6 + wave(36, 12)),
        "daily, with drivers": replace(daily, drivers=drivers),
        "ten-minutely": panel_of(Calendar("minute", 10), closed(19_900), closed(20_100)),
    }


def predicted(model, state, panel):
    """[series, numbers], in each series' standard deviations from its mean, so that one tolerance suits all."""
    prediction = model.predict(state, panel, TASK)
    centres, units = np.array([[panel.series(each).mean(), panel.series(each).std()] for each in range(len(panel))]).T
    parts = [prediction.mean - centres[:, None]]
    if prediction.spread is not None:
        parts.append(prediction.spread)
    if prediction.quantiles is not None:
        parts.append(prediction.quantiles.reshape(len(panel), -1) - centres[:, None])
    return np.hstack(parts) / units[:, None]


def plain(array):
    """A network's weights are rounded coarsely, which keeps the records small."""
    values = np.round(array * 32) / 32 if array.dtype == np.float16 else array
    return {"dtype": array.dtype.name, "shape": array.shape, "values": values.ravel().tolist()}


def parsed(text):
    return json.loads(
        text, object_hook=lambda it: np.array(it["values"], it["dtype"]).reshape(it["shape"]) if "dtype" in it else it
    )


def recorded(name):
    path = RECORDS / f"{name}.json.xz"
    return parsed(lzma.decompress(path.read_bytes())) if path.exists() else {"design": None}


def record(name):
    model, cases = model_class(name)(), {}
    for case, panel in panels().items():
        # A dozen trees keep the record small.
        task = replace(TASK, must_stop=chain([False] * 24, repeat(True)).__next__) if name == "boosted" else TASK
        if state := parsed(json.dumps(model.fit(panel, task), default=plain)):
            cases[case] = {"state": state, "predicted": predicted(model, state, panel).round(6)}
    if cases:
        text = json.dumps({"design": model.design, "cases": cases}, default=plain)
        (RECORDS / f"{name}.json.xz").write_bytes(lzma.compress(text.encode()))


def changed_cases(name):
    return [
        case
        for case, saved in recorded(name)["cases"].items()
        if not np.allclose(
            predicted(model_class(name)(), saved["state"], panels()[case]), saved["predicted"], 0, 2e-4, equal_nan=True
        )
    ]


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_saved_state_means_what_it_did(name):
    model, design = model_class(name)(), recorded(name)["design"]
    if design is None and not model.fit(panels()["monthly"], TASK):
        return  # it learns nothing
    assert design == model.design, f"Design {model.design} of {name} has no record: {RECORD_AGAIN}."
    assert not changed_cases(name), (
        f"A saved state of {name} now forecasts otherwise. If that is meant, raise {type(model).__name__}.design, "
        f"so that saved forecasts learn again, and {RECORD_AGAIN}."
    )


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize("threshold", ["_LEAST_SHARE_FOR_LOGARITHM", "LONGEST_HISTORY"])
def test_a_changed_threshold_is_noticed(threshold, factor, monkeypatch):
    usual = getattr(examples, threshold)
    monkeypatch.setattr(examples, threshold, type(usual)(usual * factor))
    names = ["linear", "boosted", "neural", "neural_window"] + ["neural_prior"] * ("HISTORY" in threshold)
    assert all(changed_cases(name) for name in names)


def small_network():
    """With random weights, so that every feature counts, and few of them, so that the records stay small."""
    encoder, decoder = shipped().encoder.sizes, shipped().decoder.sizes
    network = ForecastNetwork.untrained([encoder[0], 6, 6], [decoder[0], 6, decoder[-1]], 0)
    gates = network.decoder.layers[-1][0]
    gates[:] = np.random.RandomState(0).randn(*gates.shape) / 16
    return network


if __name__ == "__main__":
    neural.shipped = small_network
    for name in CATALOGUE:
        if recorded(name)["design"] != model_class(name).design:
            record(name)
