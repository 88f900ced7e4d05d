"""Models saved in format 1 must open in every release. Never write the files in format1/ again."""

from pathlib import Path

import polars as pl
import pytest

import foretell as ft
from foretell.saving.archive import read_archive, write_archive

FOLDER = Path(__file__).parent / "format1"


@pytest.mark.parametrize(("name", "first", "second"), pl.read_csv(FOLDER / "expected.csv").rows())
def test_a_model_in_format_1_predicts_as_it_did(name, first, second):
    model = ft.load(FOLDER / f"{name}.foretell")
    assert model.predict(FOLDER / "new.csv")[:, -1].to_list() == pytest.approx([first, second], abs=1e-4)
    assert "Models" in [section.title for section in model.sections()]


def test_arrays_that_do_not_fit_together_are_refused(tmp_path):
    _, kind, contents = read_archive(FOLDER / "polynomial.foretell")
    member = contents["parts"][0]["stack"]["members"][1]
    member["weights"] = member["weights"][1:]
    write_archive(tmp_path / "damaged.foretell", kind, contents)
    with pytest.raises(ft.InputError, match="damaged"):
        ft.load(tmp_path / "damaged.foretell")
