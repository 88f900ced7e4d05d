"""Where a command's result goes: files that appear together or not at all, the terminal, or a pipe."""

import errno
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path

from foretell.cli.process import tell, writing
from foretell.destinations import atomic_write, check_destination, same_file
from foretell.errors import InputError
from foretell.locations import locate
from foretell.report.blocks import Figure
from foretell.results import Result
from foretell.table.frames import from_library
from foretell.table.writing import ENDINGS, require_table_ending, write_table

_BROKEN_PIPE = 141  # what a shell reports for a program that its reader left, as `head` does


@dataclass(frozen=True)
class Outputs:
    table: str | None  # "-" is standard output
    report: str | None
    save: str | None
    quiet: bool
    folder: bool = False  # the table is a folder of Parquet files, which the result's `write` fills
    json: str | None = None
    tables: dict[str, str] = field(default_factory=dict)  # further ones, by the result's name for each

    def check(self, inputs: Sequence[Path]) -> None:
        paths = self._paths()
        for flag, path in paths.items():
            if path == "-":
                raise InputError(f"{flag} cannot go to standard output. Give the name of a file.")
            check_destination(path, inputs, folder=self.folder and flag == "-o")
        for (flag, path), (other_flag, other) in combinations(paths.items(), 2):
            if same_file(locate(path), locate(other)):
                raise InputError(f"{flag} and {other_flag} both name {path}. Give each its own file.")
        for flag in ("--report", "--save", "--json"):
            if flag in paths and Path(paths[flag]).suffix.lower() in ENDINGS:
                raise InputError(f"{flag} names {paths[flag]}, but writes no table. Give another ending, or use -o.")
        if self.folder and "-o" not in paths:
            raise InputError("With --scheduler, the workers write the forecasts. Give them a folder: -o FOLDER.")
        if self.folder and Path(paths["-o"]).suffix.lower() in set(ENDINGS) - {".parquet"}:
            raise InputError(f"With --scheduler, -o names a folder of Parquet files, not {self.table}. Give -o FOLDER.")
        if "-o" in paths and not self.folder:
            require_table_ending(paths["-o"])
        for name, path in self.tables.items():
            require_table_ending(path)
            if self.folder and name != "backtest":
                raise InputError(f"--{name} needs every series on one machine. Leave it out, or --scheduler.")

    def deliver(self, result: Result) -> None:
        self._write_files(result)
        if not self.quiet:
            for note in sorted(result.notes, key=lambda note: note.level == "warning"):  # last, so they are seen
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
        named |= {f"--{name}": path for name, path in self.tables.items()} | {"--json": self.json}
        return {flag: path for flag, path in named.items() if path is not None}

    def _write_files(self, result: Result) -> None:
        """Each file is written under a temporary name, and all are renamed once the last is whole."""
        writers: list[tuple[str | None, Callable[[Path], object]]] = [
            (None if self.folder else self._paths().get("-o"), result.write),
            (self.report, result.report),
            (self.save, result.save),
            *((path, partial(_write_further, result, name)) for name, path in self.tables.items()),
        ]
        with writing, ExitStack() as staged:
            for path, write in writers:
                if path is not None:
                    write(staged.enter_context(atomic_write(path)))
            if self.folder:
                result.write(str(self.table))
            if self.json is not None:  # after the workers, which add notes
                staged.enter_context(atomic_write(self.json)).write_text(self._as_json(result), "utf-8")

    def _as_json(self, result: Result) -> str:
        summary = result.summary()
        run = {
            **{name: getattr(summary, name) or None for name in ("title", "made", "headline", "verdict")},
            "figures": [_figure_fields(figure) for figure in summary.figures],
            "notes": [note.for_terminal for note in result.notes],
            "warnings": [
                {"code": each.code, "text": each.for_terminal, "series": each.series} for each in result.warnings
            ],
            "outputs": {"table" if flag == "-o" else flag[2:]: path for flag, path in self._paths().items()},
        }
        return json.dumps(run, indent=2, allow_nan=False) + "\n"

    def _print_summary(self, result: Result) -> None:
        from rich.console import Console

        from foretell.report.terminal import print_summary

        console = Console(highlight=False)
        if result.notes and not self.quiet:
            console.print()
        print_summary(result.summary(), console)
        if not self.quiet and not self._paths():
            tell("\nAdd --report report.html for the full report.")


def _write_further(result: Result, name: str, path: Path) -> None:
    if not hasattr(type(result), name):
        raise InputError(f"--{name} is for forecasts, and this model is not one. Leave it out.")
    write_table(from_library(getattr(result, name))[0], path)


def _figure_fields(figure: Figure) -> dict[str, object]:
    """A figure that gives no `number` of its own has the one that it shows, if it shows just one."""
    shown = re.fullmatch(r"([+-]?[\d,]*\.?\d+)(%?)", figure.value)
    facts = {"number": float(shown[1].replace(",", "") + "e-2" * len(shown[2])) if shown else math.nan, **figure.facts}
    numbers = {name: float(fact) if math.isfinite(fact) else None for name, fact in facts.items()}
    return {"label": figure.label, "value": figure.value, "detail": figure.detail, "tone": figure.tone, **numbers}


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
