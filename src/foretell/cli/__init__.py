"""The command line: parse, call the public function, print. Nothing heavy is imported until a command runs."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from foretell import __version__
from foretell.cli.commands import anomalies, cluster, embed, evaluate, fit, forecast, inspect, predict, topics, total
from foretell.cli.options import SeveralValuesCommand
from foretell.cli.process import MessageHandler, stop_promptly_on_signals, tell
from foretell.errors import InputError, options_as_flags

# Help is plain text: importing Rich would double the time it takes.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"foretell {__version__}")
        raise typer.Exit


@app.callback(epilog="Start with: foretell forecast sales.csv --report sales.html")
def _foretell(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Backtested forecasts, predictions and exploration from a table as you saved it."""


for command in (forecast, fit, predict, evaluate, total, inspect, cluster, anomalies, embed, topics):
    app.command(cls=SeveralValuesCommand)(command)


def run(words: list[str] | None = None) -> None:
    """Always ends by raising SystemExit."""
    try:
        with options_as_flags():
            app(words, prog_name="foretell")
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        tell("Error: The machine ran out of memory. Try a part of the data, or a machine with more.")
        sys.exit(1)


def main() -> None:
    stop_promptly_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console need not have every character
    logger = logging.getLogger("foretell")
    logger.setLevel(logging.INFO)
    logger.addHandler(MessageHandler())
    # Imports make many objects and little garbage. Searching them over and over, and again on the way out, would take
    # a quarter of a small job's time.
    gc.set_threshold(200_000)
    try:
        run()
    finally:
        gc.freeze()
