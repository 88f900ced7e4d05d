"""The error that users are meant to see, and the checks that every job shares."""

from collections.abc import Collection
from importlib import import_module
from numbers import Integral
from types import ModuleType

from foretell.lazy import importing


class InputError(ValueError):
    """Bad data or settings. The message gives the evidence, then the fix."""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} is {value!r}. Choose one of: {', '.join(choices)}.")


def require_whole_number(option: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} is {value!r}. Give a whole number of {least} or more.")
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
