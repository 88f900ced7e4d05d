"""A model's settings in a saved file, and what a model tells of itself."""

import subprocess
import sys
from dataclasses import dataclass, fields

import numpy as np
import pytest

from foretell import InputError
from foretell.models import ARIMA, CATALOGUE, AutoRegression, Chronos, Decomposition, Naive, model_class
from foretell.models.schema import MODEL

SET = [
    ARIMA((0, 1, 1), (0, 1, 1)),
    AutoRegression(window=[2, 3], strategy="direct"),
    Chronos("a/folder", 64),
    Decomposition(yearly=np.int64(3), seasons={"lunar": (29.5, 2)}, day_of_month=True, trend="saturating", cap=9),
]


@pytest.mark.parametrize("model", [*(model_class(name)() for name in CATALOGUE), *SET], ids=lambda model: model.name)
def test_every_setting_is_saved(model):
    saved = MODEL.pack(model)
    assert saved == {"name": model.name, "settings": {each.name: getattr(model, each.name) for each in fields(model)}}
    assert MODEL.unpack(saved) == model


def test_only_known_models_are_saved_and_opened():
    @dataclass(frozen=True)
    class Own(Naive): ...

    with pytest.raises(InputError, match="Own is a model of your own"):
        MODEL.pack(Own())
    with pytest.raises(InputError, match="'oracle' that this Foretell lacks"):
        MODEL.unpack({"name": "oracle", "settings": {}})
    with pytest.raises(ValueError, match="method: it is missing"):
        MODEL.unpack({"name": "intermittent", "settings": {}})


def test_opening_a_model_imports_no_other():
    code = "import sys; from foretell.models.schema import MODEL; MODEL.unpack({'name': 'ets', 'settings': {}})"
    done = subprocess.run([sys.executable, "-c", f"{code}; print(*sys.modules)"], capture_output=True, text=True)
    assert "foretell.models.statistical.ets" in done.stdout.split()
    assert not {"numba", "foretell.models.statistical.arima"} & set(done.stdout.split())


def test_only_a_source_other_than_the_default_is_a_download():
    assert Chronos("someone/else").downloads() == ["someone/else"]
    assert [name for name in CATALOGUE if model_class(name)().downloads()] == []


def test_a_model_tells_what_it_chose_where_the_setting_was_open():
    state = {"windows": np.array([13, 2, 0, 13])}
    [note] = AutoRegression().choices(state)
    assert note == "autoregression chose the window 13 for 2 series and 2 for 1 series."
    assert note.facts == {"model": "autoregression", "setting": "window", "counts": {"2": 1, "13": 2}, "among": 4}
    assert AutoRegression(window=13).choices(state) == []

    state = {"multiplicative": np.array([True]), "length": np.array([40])}
    assert Decomposition().choices(state) == ["decomposition chose the mode multiplicative."]
    assert Decomposition(mode="multiplicative").choices(state) == []
