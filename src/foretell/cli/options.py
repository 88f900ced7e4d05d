"""The arguments that commands share, how lists are parsed, and `@job`, which gives a command the rest of them."""

import functools
import inspect
import json
import logging
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand, TyperOption

import foretell
from foretell.errors import InputError
from foretell.locations import is_remote, locate

# No output may overwrite what these name.
_INPUT_ARGUMENTS = ("file", "files", "model", "future", "holidays", "ignore", "above", "attributes")
READING = ("sheet", "table", "encoding", "separator", "decimal", "date_format", "missing_values")

Texts = list[str] | None

_OPTION = re.compile(r"-[^\d.]")


def text_option(help: str, metavar: str = "NAME") -> Any:
    """For `Annotated[str | None, ...]`, or `Annotated[Texts, ...]` to take several values."""
    return Option(metavar=metavar, help=help, show_default=False)


def _split_commas(values: list[str]) -> list[str]:
    """For values that never hold a comma themselves, so that `ets,theta` means `ets theta`."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} has {text!r}, which is not a number. Write numbers such as 0.5.") from None


def _quantiles(values: list[str]) -> list[float] | None:
    return [_number("--quantiles", level) for level in _split_commas(values)] or None


def _bounds(values: list[str]) -> tuple[float | None, ...] | None:
    sides = _split_commas(values)
    return tuple(None if side.lower() == "none" else _number("--bounds", side) for side in sides) or None


def _search(texts: list[str]) -> dict[str, Any]:
    return {name: values for text in texts for name, values in _read_grid(text).items()}


def _read_grid(text: str) -> dict[str, Any]:
    name, equals, values = text.partition("=")
    if isinstance(grid := _read_value(text), dict):
        return grid
    if not equals or not values:
        raise InputError(f"--search has {text!r}. Write a setting and its values, such as n_neighbors=3,5,10.")
    return {name.strip(): [_read_value(value.strip()) for value in values.split(",")]}


def _read_value(text: str) -> Any:
    try:
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except json.JSONDecodeError:
        return text


# The options that the library takes in another form than they are typed in.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "above": _read_value,
    "quantiles": _quantiles,
    "bounds": _bounds,
    "search": _search,
    "models": _split_commas,
    "language": _split_commas,
}


def parsed(arguments: dict[str, Any]) -> dict[str, Any]:
    return arguments | {key: parse(arguments[key]) for key, parse in _PARSERS.items() if arguments.get(key)}


def _call_library(name: str, file: str, scheduler: str | None = None, **arguments: Any) -> Any:
    """What the user left out is left to the library's default."""
    keywords = parsed(arguments) | {"client": scheduler}
    return getattr(foretell, name)(file, **{key: value for key, value in keywords.items() if value is not None})


def _shared(
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the table: .csv, .parquet or .xlsx.")
    ] = None,
    report: Annotated[str | None, text_option("Write the report, as one HTML file.", "FILE")] = None,
    save: Annotated[str | None, text_option("Save the model, for `foretell predict`.", "FILE")] = None,
    json: Annotated[str | None, text_option("Write the verdict, notes and warnings, as JSON.", "FILE")] = None,
    sheet: Annotated[str | None, text_option("The workbook's sheet to read.")] = None,
    table: Annotated[int | None, text_option("Which of the file's tables to read, counting from 1.", "N")] = None,
    encoding: Annotated[str | None, text_option("The file's encoding, such as utf-8 or cp1251.")] = None,
    separator: Annotated[str | None, text_option("What stands between columns, such as ';'.", "CHARACTER")] = None,
    decimal: Annotated[str | None, text_option("The decimal mark: '.' or ','.", "CHARACTER")] = None,
    date_format: Annotated[str | None, text_option("How dates are written, such as %d.%m.%Y.", "FORMAT")] = None,
    missing_values: Annotated[Texts, text_option("Further marks for a missing value, such as -999.", "MARK...")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same data and seed give the same result.")] = 0,
    threads: Annotated[int | None, text_option("How many cores to use. By default, all.", "N")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print no notes and no progress.")] = False,
) -> None:
    """Only this signature is used."""


def job(
    call: Callable[..., Any] | None = None, without: Collection[str] = (), tables: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make a command of a signature. Its arguments go to `call`, or else to the library's function of the same name.

    The shared options are added, less those named in `without`. Outputs are checked before the call, and its
    result is written or printed after it. Each of `tables` names a file for the result's table of that name.
    """

    def decorate(declared: Callable[..., None]) -> Callable[..., None]:
        work = call or functools.partial(_call_library, declared.__name__)
        own = inspect.signature(declared).parameters.values()
        shared = [each for each in inspect.signature(_shared).parameters.values() if each.name not in without]

        @functools.wraps(declared)
        def command(**arguments: Any) -> None:
            from foretell.cli.output import Outputs

            table, report, save, quiet = (arguments.pop(name, None) for name in ("output", "report", "save", "quiet"))
            further = {name: path for name in tables if (path := arguments.pop(name)) is not None}
            folder = bool(arguments.get("scheduler"))
            outputs = Outputs(table, report, save, bool(quiet), folder, arguments.pop("json"), further)
            outputs.check(_inputs(arguments))
            logging.getLogger("foretell").disabled = outputs.quiet
            outputs.deliver(work(**arguments, progress=not outputs.quiet))

        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return command

    return decorate


def _inputs(arguments: dict[str, Any]) -> list[Path]:
    given = [arguments[name] for name in _INPUT_ARGUMENTS if arguments.get(name)]
    named = [name for names in given for name in ([names] if isinstance(names, str) else names)]
    paths = [locate("/dev/stdin" if name == "-" else name) for name in named]
    # Standard input may be a file that the shell opened; a terminal or a pipe cannot be overwritten.
    return [
        path for path in paths if is_remote(path) or (os.access(path, os.F_OK) and (path.is_file() or path.is_dir()))
    ]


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
