"""Let a list option take several values at once: `--by shop item` means `--by shop --by item`."""

import re
from typing import Any

from typer.core import TyperCommand, TyperOption

_OPTION = re.compile(r"-[^\d.]")


class SeveralValuesCommand(TyperCommand):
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
