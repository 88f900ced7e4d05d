"""The one home of the keywords that say how a file is read."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Self, TypedDict

from foretell.errors import Answer, Given, InputError, checks_keywords, require_whole_number, subject

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_SEPARATOR_NAMES |= {"whitespace": " ", "\\s+": " "}


class ReadKeywords(TypedDict, total=False):
    """For a public function's `**reading: Unpack[ReadKeywords]`."""

    sheet: str | int | None
    table: int | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    date_format: str | None
    missing_values: str | float | Sequence[str | float] | None


def takes_read_keywords(function: Callable[Given, Answer]) -> Callable[Given, Answer]:
    """`checks_keywords`, with `**reading` spelled out for `help()`. The docstring has a bare `**reading` line."""
    signature, kinds = inspect.signature(function), ReadKeywords.__annotations__
    *own, _ = signature.parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kinds[name]) for name in kinds
    ]
    function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    function.__doc__ = (function.__doc__ or "").replace(
        "**reading", f"{', '.join(kinds)}: Override how a file is read."
    )
    return checks_keywords(function)


@dataclass(frozen=True)
class Precedent:
    """How a first table was read. It guides the reading of later ones, and gives way to a file that differs."""

    sheet: str | None = None
    table: int | None = None
    encoding: str | None = None
    separator: str | None = None
    separator_given: bool = False
    decimal: str | None = None  # holds only for a file with the same separator
    date_format: str | None = None
    date_order: str | None = None
    marks: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the data when left out."""

    sheet: str | int | None = None
    table: int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing_values: str | float | Sequence[str | float] | None = None
    date_order: str | None = None  # "dmy" or "mdy", as an earlier table settled it, for dates that allow both
    first: Precedent = field(default_factory=Precedent)

    def __post_init__(self) -> None:
        if self.separator in _SEPARATOR_NAMES:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES[self.separator])
        if self.separator is not None and not _can_separate(self.separator):
            raise self._refusal("separator", "one character, such as ';', or tab or space")
        if self.decimal not in (None, ".", ","):
            raise self._refusal("decimal", "'.' or ','")
        if self.date_format is not None and not (isinstance(self.date_format, str) and self.date_format):
            raise self._refusal("date_format", 'a format such as "%d.%m.%Y"')
        if self.table is not None:
            require_whole_number("table", self.table)
        if not all(isinstance(mark, str | Real) for mark in self._missing_values()):
            raise self._refusal("missing_values", 'a mark such as "ND" or -999, or a list of them')
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise self._refusal("encoding", "a name such as utf-8 or cp1252") from None

    def after(self, first: Precedent) -> Self:
        """For a later table of the same series."""
        return replace(
            self, first=first, date_format=self.date_format or first.date_format, date_order=first.date_order
        )

    @property
    def marks(self) -> frozenset[str]:
        """`missing_values` as text, in lower case."""
        return frozenset(str(mark).strip().lower() for mark in (*self._missing_values(), *self.first.marks))

    def _missing_values(self) -> Collection[object]:
        given = () if self.missing_values is None else self.missing_values
        return given if isinstance(given, list | tuple | set | frozenset) else [given]

    def _refusal(self, name: str, wanted: str) -> InputError:
        return InputError(f"{subject(name)} is {getattr(self, name)!r}. Give {wanted}.")


def _can_separate(separator: object) -> bool:
    return isinstance(separator, str) and len(separator) == 1 and separator.isascii() and separator not in '"\r\n'
