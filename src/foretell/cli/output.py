"""Where a command's result goes: files that appear together or not at all, the terminal, or a pipe."""

import errno
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from foretell.cli.process import tell, writing
from foretell.destinations import atomic_write, check_destination, same_file
from foretell.errors import InputError
from foretell.locations import locate
from foretell.results import Result
from foretell.table.writing import ENDINGS, require_table_ending, write_table

_BROKEN_PIPE = 141  # what a shell reports for a program that its reader left, as `head` does


@dataclass(frozen=True)
class Outputs:
    table: str | None  # "-" is standard output
    report: str | None
    save: str | None
    quiet: bool
    folder: bool = False  # the table is a folder of Parquet files, which the result's `write` fills

    def check(self, inputs: Sequence[Path]) -> None:
        paths = self._paths()
        for flag, path in paths.items():
            if path == "-":
                raise InputError(f"{flag} cannot go to standard output. Give the name of a file.")
            check_destination(path, inputs, folder=self.folder and flag == "-o")
        for (flag, path), (other_flag, other) in combinations(paths.items(), 2):
            if same_file(locate(path), locate(other)):
                raise InputError(f"{flag} and {other_flag} both name {path}. Give each its own file.")
        for flag in ("--report", "--save"):
            if flag in paths and Path(paths[flag]).suffix.lower() in ENDINGS:
                raise InputError(f"{flag} names {paths[flag]}, but writes no table. Give another ending, or use -o.")
        if self.folder and "-o" not in paths:
            raise InputError("With --scheduler, the workers write the forecasts. Give them a folder: -o FOLDER.")
        if self.folder and Path(paths["-o"]).suffix.lower() in set(ENDINGS) - {".parquet"}:
            raise InputError(f"With --scheduler, -o names a folder of Parquet files, not {self.table}. Give -o FOLDER.")
        if "-o" in paths and not self.folder:
            require_table_ending(paths["-o"])

    def deliver(self, result: Result) -> None:
        self._write_files(result)
        if not self.quiet:
            for note in result.notes:
                tell(f"{note.level.capitalize()}: {note.for_terminal}".replace("\n", " "))
        with _standard_output():
            if self.table == "-" or (self.table is None and not sys.stdout.isatty()):
                write_table(result.main_table(), sys.stdout.buffer)
            elif sys.stdout.isatty():
                self._print_summary(result)
        if not self.quiet and self._paths():
            tell(f"Wrote {', '.join(self._paths().values())}")

    def _paths(self) -> dict[str, str]:
        named = {"-o": None if self.table == "-" else self.table, "--report": self.report, "--save": self.save}
        return {flag: path for flag, path in named.items() if path is not None}

    def _write_files(self, result: Result) -> None:
        """Each file is written under a temporary name, and all are renamed once the last is whole."""
        writers: list[tuple[str | None, Callable[[Path], object]]] = [
            (None if self.folder else self._paths().get("-o"), lambda path: write_table(result.main_table(), path)),
            (self.report, result.report),
            (self.save, result.save),
        ]
        with writing, ExitStack() as staged:
            for path, write in writers:
                if path is not None:
                    write(staged.enter_context(atomic_write(path)))
            if self.folder:
                result.write(self.table)  # type: ignore[attr-defined]

    def _print_summary(self, result: Result) -> None:
        from rich.console import Console

        from foretell.report.terminal import print_summary

        console = Console(highlight=False)
        if result.notes and not self.quiet:
            console.print()
        print_summary(result.summary(), console)
        if not self.quiet and not self._paths():
            tell("\nAdd --report report.html for the full report.")


@contextmanager
def _standard_output() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again as it exits, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if os.strerror(errno.EPIPE) in str(error):  # Polars passes on the words, but not the error's type or number
            sys.exit(_BROKEN_PIPE)
        raise InputError(f"Cannot write to standard output: {error.strerror or error}. Use -o FILE.") from error
