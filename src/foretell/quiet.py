"""Keeping other libraries' warnings from the user, when calls may overlap in several threads.

`warnings.catch_warnings` puts back the filters that it found, so two that overlap can leave every warning ignored for
good. The filter here matches only while a call is running, so a copy that is left behind does nothing.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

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
