"""Using heavy libraries from several threads and processes: their imports, their pools and their warnings.

They are imported when first needed, inside `with importing:`. Threads that enter scikit-learn or SciPy at once, by
different modules, can each be handed the other's half-made module.
"""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from typing import Any

importing = threading.RLock()


@cache
def _first_process() -> int:
    return os.getpid()


def require_unforked() -> None:
    """A fork has its parent's Polars pool without the threads, and would wait on it for ever."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used Foretell, and would hang. Start it with spawn:"
            ' multiprocessing.get_context("spawn").Pool(), or ProcessPoolExecutor(mp_context=get_context("spawn")).'
        )


def serial_openmp() -> AbstractContextManager[Any]:
    """Enter this in each thread, since each has its own count.

    OpenMP's sums depend on how many threads share them, and its pools spin when they share cores with ours.
    """
    with importing:
        import sklearn  # noqa: F401  (loads OpenMP)

    return _pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _pools(modules_imported: int) -> Any:
    """The search takes milliseconds and sees only the libraries already loaded, so it is repeated after any import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


# Keeping other libraries' warnings from the user, when calls may overlap in several threads.
# `warnings.catch_warnings` puts back the filters that it found, so two that overlap can leave every warning ignored for
# good. The filter here matches only while a call is running, so a copy that is left behind does nothing.
_running: set[object] = set()


class _MatchingWhileRunning(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return bool(_running)


class _AnyWarningWhileRunning(Warning, metaclass=_MatchingWhileRunning):
    pass


@contextmanager
def no_warnings() -> Iterator[None]:
    call = object()
    warnings.simplefilter("ignore", _AnyWarningWhileRunning)
    _running.add(call)
    try:
        yield
    finally:
        _running.remove(call)
