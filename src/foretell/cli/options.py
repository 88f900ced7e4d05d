"""The arguments that commands share, how lists are parsed, and `@job`, which gives a command the rest of them."""

import functools
import inspect
import logging
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from foretell.errors import InputError

_INPUT_ARGUMENTS = ("file", "model", "future", "holidays")  # no output may overwrite what these name

File = Annotated[
    str, Argument(metavar="FILE", help="A CSV, TSV, text, Excel or Parquet file, or - for standard input.")
]
Texts = list[str] | None
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Stop trying models after about this long.")]

_OPTION = re.compile(r"-[^\d.]")


def text_option(help: str, metavar: str = "NAME") -> Any:
    """For `Annotated[str | None, ...]`, or `Annotated[Texts, ...]` to take several values."""
    return Option(metavar=metavar, help=help, show_default=False)


def one_or_many(values: Texts) -> str | list[str] | None:
    """A list option as the library takes it: nothing, a name, or a list of names."""
    return values[0] if values and len(values) == 1 else values or None


def split_commas(values: Texts) -> list[str] | None:
    """For values that never hold a comma themselves, so that `ets,theta` means `ets theta`."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()] if values else None


def parse_number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} has {text!r}, which is not a number. Write numbers such as 0.5.") from None


def _shared(
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the table: .csv, .parquet or .xlsx.")
    ] = None,
    report: Annotated[str | None, text_option("Write the report, as one HTML file.", "FILE")] = None,
    save: Annotated[str | None, text_option("Save the model, for `foretell predict`.", "FILE")] = None,
    sheet: Annotated[str | None, text_option("The workbook's sheet to read.")] = None,
    encoding: Annotated[str | None, text_option("The file's encoding, such as utf-8 or cp1251.")] = None,
    separator: Annotated[str | None, text_option("What stands between columns, such as ';'.", "CHARACTER")] = None,
    decimal: Annotated[str | None, text_option("The decimal mark: '.' or ','.", "CHARACTER")] = None,
    date_format: Annotated[str | None, text_option("How dates are written, such as %d.%m.%Y.", "FORMAT")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same data and seed give the same result.")] = 0,
    threads: Annotated[int | None, text_option("How many cores to use. By default, all.", "N")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print no notes and no progress.")] = False,
) -> None:
    """Only this signature is used."""


def job(without: Collection[str] = ()) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Make a command of `def name(file: File, ..., **common)`, which calls the library and returns its result.

    `common` holds the reading options, `seed`, `threads` and `progress`, less those named in `without`, which can also
    name `output`, `report` and `save`. Outputs are checked before the call, and written or printed after it.
    """

    def decorate(work: Callable[..., Any]) -> Callable[..., None]:
        own = [each for each in inspect.signature(work).parameters.values() if each.kind != each.VAR_KEYWORD]
        shared = [each for each in inspect.signature(_shared).parameters.values() if each.name not in without]

        @functools.wraps(work)
        def command(**arguments: Any) -> None:
            from foretell.cli.output import Outputs

            table, report, save, quiet = (arguments.pop(name, None) for name in ("output", "report", "save", "quiet"))
            outputs = Outputs(table, report, save, bool(quiet), folder=bool(arguments.get("scheduler")))
            outputs.check(_inputs(arguments))
            logging.getLogger("foretell").disabled = outputs.quiet
            if "progress" not in without:
                arguments["progress"] = not outputs.quiet
            outputs.deliver(work(**arguments))

        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return command

    return decorate


def _inputs(arguments: dict[str, Any]) -> list[Path]:
    given = [arguments[name] for name in _INPUT_ARGUMENTS if arguments.get(name)]
    named = [name for names in given for name in ([names] if isinstance(names, str) else names)]
    paths = [Path("/dev/stdin" if name == "-" else name).expanduser() for name in named]
    # Standard input may be a file that the shell opened; a terminal or a pipe cannot be overwritten.
    return [path for path in paths if os.access(path, os.F_OK) and (path.is_file() or path.is_dir())]


class SeveralValuesCommand(TyperCommand):
    """Lets a list option take several values at once: `--by shop item` means `--by shop --by item`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {name: option for option in self.params if isinstance(option, TyperOption) for name in option.opts}
        arguments = sum(parameter.required for parameter in self.params if not isinstance(parameter, TyperOption))
        return super().parse_args(ctx, _repeat_flags(args, options, arguments))


def _repeat_flags(words: list[str], options: dict[str, TyperOption], arguments: int) -> list[str]:
    further: dict[int, str] = {}  # the position of each value after a list option's first, and that option
    open_list, awaited = None, 0
    for position, word in enumerate(words):
        if awaited:
            awaited -= 1
        elif word == "--":
            arguments -= len(words) - position - 1
            break
        elif _OPTION.match(word):
            name, equals, _ = word.partition("=")
            option = options.get(name)
            awaited = option.nargs - len(equals) if option and not option.is_flag else 0
            open_list = name if option and option.multiple else None
        elif open_list:
            further[position] = open_list
        else:
            arguments -= 1
    # In `--by shop item sales.csv`, the last word is the file that the command still lacks.
    for position in list(further)[::-1][: max(arguments, 0)]:
        del further[position]
    return [f"{further[position]}={word}" if position in further else word for position, word in enumerate(words)]
