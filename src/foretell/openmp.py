"""Keeping scikit-learn and LightGBM to the calling thread."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from foretell.lazy import importing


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
