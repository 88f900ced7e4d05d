"""The errors that users are meant to see, how messages name an option, and the checks that every job shares."""

import functools
import inspect
import json
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import ParamSpec, TypeVar

from foretell.lazy import importing

Given = ParamSpec("Given")
Answer = TypeVar("Answer")

_AS_FLAGS = ContextVar("options_as_flags", default=False)
_FLAGS = {"client": "scheduler"}  # where the flag is not the keyword


class InputError(ValueError):
    """Bad data or settings. The message gives the evidence, then the fix."""


class InputWarning(UserWarning):
    """A warning on rows given to `predict`, which returns a bare table and so has no `warnings` to hold it."""


class UnknownKeyword(InputError, TypeError):
    """A mistyped keyword is a bad setting, and also the TypeError that Python's callers expect."""


@contextmanager
def options_as_flags(flags: bool = True) -> Iterator[None]:
    """Within this, messages name options as the command line does."""
    token = _AS_FLAGS.set(flags)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)


def names_flags() -> bool:
    return _AS_FLAGS.get()


def option(name: str, value: object = None) -> str:
    """An option as its user would write it: `by=` or `missing="zero"` in Python, `--by` or `--missing zero`."""
    values = list(value) if isinstance(value, list | tuple) else [value]
    if names_flags():
        flag = f"--{'no-' * (value is False)}{_FLAGS.get(name, name).replace('_', '-')}"
        return " ".join([flag, *(shlex.quote(str(each)) for each in values if not isinstance(each, bool | None))])
    written = ", ".join(json.dumps(each, ensure_ascii=False) if isinstance(each, str) else str(each) for each in values)
    return f"{name}={'' if value is None else f'[{written}]' if isinstance(value, list | tuple) else written}"


def subject(name: str) -> str:
    """An option as the subject of a sentence: `horizon`, or `--horizon`."""
    return option(name).removesuffix("=") if name.isidentifier() else name


def require_keywords(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    from difflib import get_close_matches

    for name in given:
        if name not in known:
            hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, n=1))
            raise UnknownKeyword(f"{owner} has no option {name!r}.{hint} It takes: {', '.join(known) or 'none'}.")


def checks_keywords(function: Callable[Given, Answer]) -> Callable[Given, Answer]:
    """For a public function or method: a mistyped keyword is named, with the nearest real one."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Given.args, **keywords: Given.kwargs) -> Answer:
        if not keywords.keys() <= set(known):
            require_keywords(function.__qualname__.removesuffix(".__init__"), keywords, known)
        return function(*arguments, **keywords)

    return checked


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{subject(name)} is {value!r}. Choose one of: {', '.join(choices)}.")


def require_whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{subject(name)} is {value!r}. Give a whole number of {least} or more.")
    return int(value)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        with importing:
            return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the extra foretell[{extra}]. In a clone of Foretell, run: pip install ".[{extra}]"'
        ) from error
