"""A second process fills the cache of a kernel module that is yet to be compiled."""

import threading

from foretell.kernels import compiler
from foretell.models.pooled.examples import compile_kernels


def test_a_cold_module_is_compiled_by_another_process_and_a_cached_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiler, "_cache_folder", compiler._cache_folder.__wrapped__)
    started = []
    for _ in range(2):
        before = set(threading.enumerate())
        compiler.compile_aside.__wrapped__("examples", compile_kernels)
        started.append([thread.join() for thread in set(threading.enumerate()) - before])
        assert len(list(tmp_path.glob("foretell/examples-*/*/*describe*.nbi"))) == 1
    assert [len(threads) for threads in started] == [1, 0]
