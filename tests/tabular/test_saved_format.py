"""Models saved in format 1 must open in every release. Never write the files in format1/ again."""

from datetime import date
from functools import reduce
from operator import getitem
from pathlib import Path

import polars as pl
import pytest

import foretell as ft
from foretell.saving.archive import write_archive

FOLDER = Path(__file__).parent / "format1"


def new_rows():
    return pl.read_csv(FOLDER / "new.csv").with_columns(day=date(2024, 3, 1))


@pytest.mark.parametrize(("name", "first", "second"), pl.read_csv(FOLDER / "expected.csv").rows())
def test_a_model_in_format_1_predicts_as_it_did(name, first, second):
    model = ft.load(FOLDER / f"{name}.foretell")
    assert model.predict(FOLDER / "new.csv")[:, -1].to_list() == pytest.approx([first, second], abs=1e-4)
    assert "Models" in [section.title for section in model.sections()]


@pytest.mark.parametrize(
    ("name", "p90", "settings"),
    [
        ("own", [20.482098, 11.163326], {}),
        ("ransac", [19.909658, 10.613733], {"max_trials": 5}),
        ("sgd", [19.030242, 8.949973], {"epochs": 5}),
    ],
)
def test_estimators_intervals_and_searches_in_format_1_answer_as_they_did(name, p90, settings):
    model = ft.load(FOLDER / f"{name}.foretell")
    assert model.predict(new_rows())["p90"].to_list() == pytest.approx(p90, abs=1e-4)
    assert model.best_params == settings


def test_a_leak_noted_in_format_1_still_qualifies_the_verdict():
    model = ft.load(FOLDER / "sgd.foretell")
    assert [warning.code for warning in model.warnings] == ["possible_leak"]
    assert "may give the answer away" in model.summary().verdict
    assert model.sections()[0].title == "Suspected leaks and ids"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.foretell")), ids=lambda path: path.stem)
def test_a_model_from_format_1_can_be_saved_again(path, tmp_path):
    model = ft.load(path)
    again = ft.load(model.save(tmp_path / "again.foretell"))
    assert again.predict(new_rows()).equals(model.predict(new_rows()))
    assert again.notes == model.notes and again.summary().verdict == model.summary().verdict


@pytest.mark.parametrize(
    ("name", "keys", "damage"),
    [
        ("polynomial", ["linear", "weights"], lambda weights: weights[1:]),
        ("neural", ["network", "weights"], lambda weights: weights[:, 1:]),
        ("forest", ["forest", "trees", "children"], lambda children: children[::-1]),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(name, keys, damage, tmp_path):
    contents, path = ft.load(FOLDER / f"{name}.foretell").to_saved(), tmp_path / "model.foretell"
    write_archive(path, "fit", contents)
    assert ft.load(path).features
    part = reduce(getitem, keys[:-1], contents["pipeline"]["stack"]["members"][1])
    part[keys[-1]] = damage(part[keys[-1]])
    write_archive(path, "fit", contents)
    with pytest.raises(ft.InputError, match="damaged"):
        ft.load(path)
