"""The one owner of threads. Kernels release the GIL, so a plain pool spreads them over the cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from typing import TypeVar

from foretell.errors import require_whole_number
from foretell.lazy import require_unforked

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def usable_threads(threads: int | None) -> int:
    require_unforked()
    if threads is not None:
        return require_whole_number("threads", threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int, interrupted: threading.Event | None = None
) -> list[Answer]:
    """Answers in the items' order. After an error or Ctrl-C, items that have not begun are dropped.

    Long work should watch `interrupted`, which is set then, because items that have begun run on.
    """
    items = list(items)
    if threads == 1 or len(items) <= 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(min(threads, len(items)))
    try:
        answers = [_answer(future) for future in [pool.submit(copy_context().run, work, item) for item in items]]
    except BaseException as error:
        if interrupted is not None:
            interrupted.set()
        pool.shutdown(wait=not isinstance(error, KeyboardInterrupt), cancel_futures=True)
        raise
    pool.shutdown()
    return answers


def _answer(future: Future[Answer]) -> Answer:
    """Once Polars is imported, Ctrl-C no longer wakes a wait that has no timeout."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


def map_chunks(work: Callable[[slice], Answer], count: int, threads: int, size: int = 64) -> list[Answer]:
    """Call `work` on slices of range(count). The slices do not depend on `threads`, so neither does the result."""
    return map_in_threads(work, (slice(start, min(start + size, count)) for start in range(0, count, size)), threads)


class _BlasLimit:
    """BLAS's thread count belongs to the process, so calls that overlap must share one limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limits = ExitStack()
        self._modules = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        from threadpoolctl import ThreadpoolController

        with self._lock:
            # A limit covers the libraries loaded by then, and SciPy brings a BLAS of its own.
            if self._holders == 0 or self._modules != len(sys.modules):
                self._modules = len(sys.modules)
                self._limits.enter_context(ThreadpoolController().select(user_api="blas").limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limits.close()


# Inside `with serial_blas():` matrix products use one thread each: sums keep one order, and our pool keeps the cores.
serial_blas = _BlasLimit()
