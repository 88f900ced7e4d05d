"""Machines as people have them: without OpenMP, with a spoilt cache, with a narrow console, or forking."""

import io
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from foretell import InputError
from foretell.table.writing import ENDINGS, write_table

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


def test_a_forked_child_fails_at_once_and_names_spawn():
    script = """
import multiprocessing, foretell as ft, pytest
ft.inspect("airline.csv")
with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
    pool.apply_async(ft.forecast, ["airline.csv"]).get(timeout=100)
"""
    if sys.platform != "linux":
        pytest.skip("only Linux forks by default")
    python(script)


def test_a_spoilt_cache_costs_one_compilation(tmp_path):
    script = """
from foretell.kernels import adam
from foretell.kernels.compiler import kernel
def twice(x): return 2 * x
twice.__module__, twice.__code__ = "foretell.kernels.adam", twice.__code__.replace(co_filename=adam.__file__)
compiled = kernel(twice)
{}
print(compiled(4), len(compiled.stats.cache_hits))
"""

    def run(meanwhile=""):
        return python(script.format(meanwhile), NUMBA_CACHE_DIR=str(tmp_path / "cache")).split()

    assert run() == ["8", "0"]
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"")
    assert [run(), run()] == [["8", "0"], ["8", "1"]]
    block = "import os, shutil; cache = os.environ['NUMBA_CACHE_DIR']; shutil.rmtree(cache); open(cache, 'w')"
    assert run(block) == ["8", "0"]


def test_a_result_prints_under_a_windows_code_page():
    script = """
import foretell as ft, polars as pl
print(ft.inspect(pl.DataFrame({"Köln": [-1.5, 2.0], "東京": [1, 2]})))
"""
    assert "Köln" in python(script, PYTHONIOENCODING="cp1252")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk_is_named(tmp_path, ending):
    if not Path("/dev/full").exists():
        pytest.skip("needs a device that is always full")
    (tmp_path / f"out{ending}").symlink_to("/dev/full")
    with pytest.raises(InputError, match=r"Cannot write .*No space"):
        write_table(pl.DataFrame({"a": range(5000)}), tmp_path / f"out{ending}")


def test_a_terminal_gets_no_escape_codes():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    write_table(pl.DataFrame({"a\x1b[2J": ["\x1b]0;title\x07", "plain"]}), terminal := Terminal())
    assert terminal.getvalue().decode() == "a\ufffd[2J\n\ufffd]0;title\ufffd\nplain\n"
