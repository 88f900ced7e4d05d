"""Calls from several threads at once, in a fresh process, where the libraries' first imports overlap too."""

import subprocess
import sys

SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, polars as pl, foretell as ft
from polars.testing import assert_frame_equal

random = np.random.default_rng(0)
rows = pl.DataFrame(random.normal(size=(80, 3)), ["a", "b", "c"])
words = ["apple", "pear", "plum", "goal", "match", "team"]
texts = pl.DataFrame({"text": [" ".join(random.choice(words[i % 2 * 3 :][:3], 8)) for i in range(40)]})
jobs = [
    lambda: ft.topics(texts, k=2).table,
    lambda: ft.fit(rows, "a", models=["ridge", "boosted"]).predict(rows),
    lambda: ft.cluster(rows, k=2).table,
    lambda: ft.embed(rows).table,
    lambda: ft.anomalies(rows).table,
]
with ThreadPoolExecutor(len(jobs)) as pool:
    together = list(pool.map(lambda job: job(), jobs))
for job, answer in zip(jobs, together):
    assert_frame_equal(job(), answer)
"""


def test_first_calls_in_threads_agree_with_calls_in_turn():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
