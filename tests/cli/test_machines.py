"""Machines as people have them: without OpenMP, with a spoilt cache, with a narrow console, or forking."""

import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def python(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, cwd=EXAMPLES, capture_output=True, timeout=500
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode("cp1252")


def test_without_openmp_the_jobs_go_on_and_say_what_to_install(tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: @rpath/libomp.dylib')")
    script = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import foretell as ft, polars as pl, pytest
rows = pl.read_csv("bakery.csv")
forecast = ft.forecast(rows.select("date", "loaves"), 7, holidays="US", windows=1)
for result in (forecast, ft.fit(rows.head(300), "loaves")):
    [warning] = [each for each in result.warnings if each.code == "openmp_missing"]
    assert "brew install libomp" in warning
    assert "boosted" not in list(result.leaderboard["model"])
with pytest.raises(ft.InputError, match="brew install libomp"):
    ft.fit(rows, "loaves", models="boosted")
"""
    python(script)
