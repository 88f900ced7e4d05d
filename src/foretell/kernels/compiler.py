"""Compile kernels with Numba, and keep them on disk between runs.

Numba's own cache goes stale when a helper in another file changes, and fails where the install is read-only. So each
kernel module is cached in the user's cache folder, under a hash of its source and of the kernel modules it imports.
"""

import hashlib
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS = Path(__file__).parent
_configuring = threading.Lock()


def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """`@kernel` or `@kernel(inline="always")`: compiled on first call, without the GIL, dividing as NumPy does."""
    if function is None:
        return lambda later: kernel(later, **options)
    # A private kernel is called by kernels alone, so it needs no way in from Python and no cache of its own.
    private = function.__name__.startswith("_")
    options |= {"no_cpython_wrapper": private, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not private and (folder := _cache_folder(function.__module__.rpartition(".")[2])):
        with _configuring:
            # Numba reads the folder once, as a cache is made; other libraries' kernels keep their own.
            settings: Any = numba.config
            usual, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
            with suppress(RuntimeError):  # Numba found nowhere to write
                compiled._cache = _DispensableCache(function)
            settings.CACHE_DIR = usual
    return compiled


def lean_kernel(function: Function) -> Any:
    """A kernel that makes no array, and so need not count references to those that it is given."""
    return kernel(function, _nrt=False)


@cache
def compile_aside(module: str, caller: Callable[[], None]) -> None:
    """Unless a kernel `module` is cached, have another process run `caller`, which compiles it into the cache.

    Numba compiles one kernel at a time in a process. If the other one fails or is late, this one compiles as usual.
    """
    folder = _cache_folder(module)
    if folder and not any(folder.rglob("*.nbi")) and sys.executable and not getattr(sys, "frozen", False):
        command = [sys.executable, "-P", "-c", f"from {caller.__module__} import {caller.__name__} as run; run()"]

        def run() -> None:
            with suppress(OSError):
                subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        threading.Thread(target=run, daemon=True).start()


class _DispensableCache(FunctionCache):
    """A cache that was emptied, damaged or filled up costs a compilation, and no more."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can fail in any way.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _source_with_imports(module: str) -> bytes:
    source = (_KERNELS / f"{module}.py").read_bytes()
    imported = re.findall(rb"^from foretell\.kernels\.(\w+) import", source, re.MULTILINE)
    return source + b"".join(_source_with_imports(name.decode()) for name in imported)


@cache
def _cache_folder(module: str) -> Path | None:
    """None where nothing can be written: the kernels are then compiled on every run."""
    checked = os.environ.get("NUMBA_BOUNDSCHECK", "").encode()
    digest = hashlib.sha256(_source_with_imports(module) + checked).hexdigest()[:16]
    try:
        base = Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = base / "foretell" / f"{module}-{digest}"
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None


class _Announcer(event.Listener):
    """Logs once that kernels are being compiled, so that a slow first run explains itself."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__
        if not self.announced and module.startswith("foretell."):
            self.announced = True
            outlook = (
                "It is kept, so the same job will start faster next time."
                if _cache_folder(module.rpartition(".")[2])
                else "It happens on every run until NUMBA_CACHE_DIR names a folder that can be written."
            )
            logging.getLogger("foretell").info("Compiling the code that this job needs. %s", outlook)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
