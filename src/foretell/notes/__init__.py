"""Notes as data. Each is worded once, by a function in this package whose name is its code.

    @warning
    def short_history(series: list[str]) -> str:
        return f"There are few values in {listing(series)}."

Calling it with the facts gives a `Note`. Codes are promised to users: add new ones, and never rename one.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, ParamSpec, Self, TypeAlias

from foretell.errors import options_as_flags

Facts = ParamSpec("Facts")
Level: TypeAlias = Literal["note", "warning"]


class Note(str):
    """A sentence that also has a stable `code`, a `level` and the `facts` that it tells."""

    code: str
    level: Level
    facts: dict[str, Any]  # numbers, text, and lists of them
    for_terminal: str  # the sentence with its options named as flags

    def __new__(cls, text: str, code: str, level: Level, facts: dict[str, Any], for_terminal: str) -> Self:
        made = super().__new__(cls, text)
        made.code, made.level, made.facts, made.for_terminal = code, level, facts, for_terminal
        return made

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.text, self.code, self.level, self.facts, self.for_terminal

    @property
    def text(self) -> str:
        return str(self)

    @property
    def series(self) -> list[str]:
        """The series that it names."""
        return list(self.facts.get("series", ()))


def _worded(level: Level, wording: Callable[Facts, str]) -> Callable[Facts, Note]:
    @functools.wraps(wording)
    def make(*arguments: Facts.args, **keywords: Facts.kwargs) -> Note:
        texts = []
        for flags in (False, True):
            with options_as_flags(flags):
                texts.append(wording(*arguments, **keywords))
        given = inspect.signature(wording).bind(*arguments, **keywords).arguments
        return Note(texts[0], wording.__name__, level, {name: _plain(fact) for name, fact in given.items()}, texts[1])

    return make


def _plain(fact: Any) -> Any:
    """As JSON can hold it."""
    fact = fact.tolist() if hasattr(fact, "tolist") else fact
    if isinstance(fact, list | tuple):
        return [_plain(item) for item in fact]
    if isinstance(fact, dict):
        return {str(name): _plain(item) for name, item in fact.items()}
    return fact if isinstance(fact, bool | int | float | str | None) else str(fact)


def note(wording: Callable[Facts, str]) -> Callable[Facts, Note]:
    """For what was inferred or done as a matter of course."""
    return _worded("note", wording)


def warning(wording: Callable[Facts, str]) -> Callable[Facts, Note]:
    """For what calls for a person's look, because the answer may be wrong if Foretell judged it wrongly."""
    return _worded("warning", wording)


def warnings_among(notes: Iterable[Note]) -> list[Note]:
    return [each for each in notes if each.level == "warning"]
