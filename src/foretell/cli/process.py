"""What a command owes its terminal: lines on standard error, and a prompt end on Ctrl-C."""

import logging
import os
import signal
import socket
import sys
import threading
import time

_GRACE_SECONDS = 0.7
_SHOW_CURSOR = b"\x1b[?25h\n"

# Held while temporary files exist.
writing = threading.Lock()


def tell(message: str) -> None:
    from foretell.words import printable

    print("\n".join(printable(line) for line in message.split("\n")), file=sys.stderr)


class MessageHandler(logging.Handler):
    """Looks up standard error for each message, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def stop_promptly_on_signals() -> None:
    """End at once, even inside compiled code, but never between writing a file and tidying up.

    Python acts on a signal only when the main thread is back in Python, so another thread keeps the deadline.
    """
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.unraisablehook = _report_unless_stopping
    listening, ringing = socket.socketpair()
    ringing.setblocking(False)
    signal.set_wakeup_fd(ringing.detach())
    threading.Thread(target=_exit_after_signal, args=(listening,), daemon=True).start()


def _report_unless_stopping(failure: "sys.UnraisableHookArgs") -> None:
    """An interrupt that lands in a callback, as it often does while compiling, is printed and lost by default."""
    if not issubclass(failure.exc_type, KeyboardInterrupt | SystemExit):
        sys.__unraisablehook__(failure)


def _exit_after_signal(listening: socket.socket) -> None:
    while (number := listening.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(_GRACE_SECONDS)
    with writing:
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR)  # a progress bar hides it
        os._exit(128 + number)
