"""Lines on standard error."""

import logging
import sys


def tell(message: str) -> None:
    from foretell.words import printable

    print("\n".join(printable(line) for line in message.split("\n")), file=sys.stderr)


class MessageHandler(logging.Handler):
    """Looks up standard error for each message, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())
