"""`help()` and `dir()` show what there is, and a mistyped setting is named."""

import inspect
import pickle
import re
from dataclasses import dataclass, fields

import pytest

import foretell as ft
from foretell.models import CATALOGUE, model_class


def is_ours(defined):
    return (getattr(defined, "__module__", None) or "").startswith("foretell")


def public_callables():
    """Every exported function and class, and each class's public methods that Foretell wrote."""
    for module in (ft, ft.models):
        for name in module.__all__:
            exported = getattr(module, name)
            if not is_ours(exported):
                continue
            yield name, exported
            methods = inspect.getmembers(exported, inspect.isroutine) if inspect.isclass(exported) else ()
            for method, function in methods:
                # A lambda is a field's default, not a method.
                if is_ours(function) and method[0] != "_" and function.__name__ != "<lambda>":
                    yield f"{name}.{method}", function


def help_text(function):
    text = inspect.getdoc(function) or ""
    if inspect.isclass(function) and text.startswith(f"{function.__name__}("):
        return ""  # a dataclass without a docstring is given its signature as one
    return text


def undocumented(function):
    """The parameters that have no entry under `Args:`, and are not named in backticks."""
    text = help_text(function)
    entries = re.findall(r"^ +([\w*, ]+):", text.partition("Args:")[2], re.MULTILINE)
    named = set(re.findall(r"\w+", " ".join([*entries, *re.findall(r"`([^`]+)`", text)])))
    signed = function.__init__ if inspect.isclass(function) else function
    parameters = inspect.signature(signed).parameters if inspect.isfunction(getattr(signed, "__func__", signed)) else ()
    return [name for name in parameters if name not in {"self", *named}]


PUBLIC = dict(public_callables())
# Users get results from a job, and never call their constructors.
MADE_BY_JOBS = {name for name, made in PUBLIC.items() if hasattr(made, "warnings") or name == "Note"}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_documented(name):
    assert help_text(PUBLIC[name]), f"{name} has no docstring"
    assert name in MADE_BY_JOBS or undocumented(PUBLIC[name]) == []


def test_an_undocumented_parameter_is_noticed():
    def job(data, time, target, seed, horizon):
        """Forecast `data` over the horizon.

        Args:
            time, target: Columns.
        """

    assert undocumented(job) == ["seed", "horizon"]


def test_dir_lists_the_models():
    assert {title for _, title in CATALOGUE.values()} | {"Model"} <= set(dir(ft.models))


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_model_shows_its_settings_and_names_a_mistyped_one(name):
    model = model_class(name)
    assert list(inspect.signature(model).parameters) == [each.name for each in fields(model)]
    with pytest.raises(ft.InputError, match=f"{model.__name__} has no option 'dampd'"):
        model(dampd=True)
    assert pickle.loads(pickle.dumps(model())) == model()


def test_the_nearest_setting_is_offered_for_any_model():
    @dataclass(frozen=True)
    class Own(ft.models.Naive):
        steps: int = 6

    class Open(ft.models.Naive):
        def __init__(self, **settings): ...

    with pytest.raises(TypeError, match="Did you mean 'seasons'"):
        ft.models.Decomposition(seasonality=3)
    with pytest.raises(ft.InputError, match="Did you mean 'steps'"):
        Own(step=3)
    assert Own(steps=3).steps == 3
    assert Open(anything=1).name == "naive"
