import subprocess
import sys

SCRIPT = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars  # its own handler keeps the signal from waking a wait
from foretell.kernels.threads import map_in_threads

interrupted = threading.Event()
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    map_in_threads(lambda item: interrupted.wait(20) or os._exit(1), [1, 2], 2, interrupted)
except KeyboardInterrupt:
    print("stopped")
"""


def test_ctrl_c_reaches_work_in_other_threads():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "stopped\n"
