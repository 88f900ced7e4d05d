"""A progress bar on standard error, shown only when asked for and only once work turns out to be long."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0  # in a log, where a bar cannot be redrawn


class Progress:
    """Use as `with Progress(enabled, total) as progress`, then call `progress.advance(...)` as work is done."""

    def __init__(self, enabled: bool = False, total: float = 1.0) -> None:
        self.total = total
        self._enabled = enabled
        self._done = 0.0
        self._began = self._last_line = time.monotonic()
        self._lock = threading.Lock()
        self._bar: Bar | None = None

    def advance(self, label: str, amount: float = 1.0) -> None:
        """Safe to call from any thread."""
        with self._lock:
            self._done += amount
            now = time.monotonic()
            if not self._enabled or now - self._began < _QUIET_SECONDS:
                return
            if self._bar is None:
                self._bar = _start_bar()
            self._bar.update(self._bar.task_ids[0], description=label, completed=self._done, total=self.total)
            if self._bar.disable and now - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = now
                print(f"{label}: {min(self._done / self.total, 1):.0%}", file=sys.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._bar is not None and not self._bar.disable:
            self._bar.stop()


def _start_bar() -> "Bar":
    from rich import console, progress

    errors = console.Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,
        disable=not (errors.is_terminal or errors.is_jupyter),
    )
    bar.add_task("")
    bar.start()
    return bar
