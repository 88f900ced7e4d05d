"""Real loading code on the smallest Chronos model. It needs the extra, and downloads 35 MB once."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
from made_series import held_out_error, panel_of, run, sales

import foretell as ft
from foretell.models import Chronos, Naive

TINY = "amazon/chronos-bolt-tiny"
needs_extra = pytest.mark.skipif(not find_spec("chronos"), reason="needs the extra foretell[pretrained]")


@needs_extra
def test_it_follows_a_season():
    series = sales(120)
    assert held_out_error(Chronos(TINY), series, 12) < 0.6 * held_out_error(Naive(), series, 12)


@needs_extra
def test_a_local_folder_serves_short_flat_and_gappy_series():
    from huggingface_hub import snapshot_download

    gappy = np.where(np.arange(60) % 9 == 4, np.nan, sales(60))
    quantiles = run(Chronos(snapshot_download(TINY)), panel_of([3.0], np.full(20, 7.0), gappy), 6).quantiles
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles[1] == 7).all()


@needs_extra
def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ft.InputError, match="could not be loaded"):
        run(Chronos(tmp_path), panel_of(sales(30)), 3)


def test_without_the_extra_the_error_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(ft.InputError, match=r'pip install "\.\[pretrained\]"'):
        ft.forecast("examples/airline.csv", models=[Chronos("never-loaded")])
