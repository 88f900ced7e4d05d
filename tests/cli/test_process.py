"""What only a real process shows: its streams, its signals and its exit status."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import foretell

AIRLINE = Path(__file__).resolve().parents[2] / "examples" / "airline.csv"
FORETELL = [sys.executable, "-m", "foretell"]


def heed_ctrl_c():
    """A job in the background inherits an order to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_version():
    assert subprocess.check_output([*FORETELL, "--version"], text=True) == f"foretell {foretell.__version__}\n"


def test_standard_input_to_a_reader_that_has_gone():
    command = [*FORETELL, "forecast", "-", "--models", "drift", "--quiet"]
    with AIRLINE.open() as rows, subprocess.Popen(command, stdin=rows, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_a_file_given_as_standard_input_is_not_overwritten(tmp_path):
    copy = Path(shutil.copy(AIRLINE, tmp_path))
    with copy.open() as rows:
        done = subprocess.run([*FORETELL, "forecast", "-", "-o", copy], stdin=rows, capture_output=True)
    assert done.returncode == 2 and copy.read_bytes() == AIRLINE.read_bytes()


def test_the_first_run_says_that_it_compiles_and_ctrl_c_leaves_nothing(tmp_path):
    (tmp_path / "out").mkdir()
    with subprocess.Popen(
        [*FORETELL, "forecast", AIRLINE, "-o", "table.csv", "--report", "report.html"],
        cwd=tmp_path / "out",
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
        stderr=PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        assert "Compiling" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert list((tmp_path / "out").iterdir()) == []


def test_ctrl_c_ends_compiled_code_that_would_run_for_minutes():
    script = """
import hashlib, threading
from foretell.cli.process import stop_promptly_on_signals
stop_promptly_on_signals()
threading.Timer(0.3, print, ["working"], {"flush": True}).start()
hashlib.pbkdf2_hmac("sha512", b"", b"", 2_000_000_000)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=PIPE, preexec_fn=heed_ctrl_c) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
