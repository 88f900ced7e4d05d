"""The terms in which each job states what its saved file holds, apart from the classes that are built from it.

One statement packs, unpacks and checks, so what was saved will open. A file's keys are the schema's: to rename a
class's field, wrap its part in `Renamed`. Any other change to a schema makes a new format, with a migration.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from foretell.notes import Note

# The length that each named dimension has had so far. A record's parts share them; a list's items each get a copy.
Sizes: TypeAlias = dict[str, int]


def require(holds: object, fault: str) -> None:
    """Kernels trust the shapes that they are given, so nothing from a file is used unchecked."""
    if not holds:
        raise ValueError(fault)


class Part(ABC):
    def pack(self, value: Any) -> Any:
        return self.convert(value, {}, packing=True)

    def unpack(self, saved: Any) -> Any:
        return self.convert(saved, {}, packing=False)

    @abstractmethod
    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        """To what the archive holds, or back; ValueError if the value does not fit."""


class Value(Part):
    """What the archive holds as it is: text, a number, a frame. `Value(object)` is anything."""

    def __init__(self, *types: type) -> None:
        self.types = (*types, int) if float in types else types

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        require(isinstance(value, self.types), f"a {type(value).__name__} stands for a {self.types[0].__name__}")
        return value


class Array(Part):
    """`kind` is NumPy's: "f", "i", "b". A dimension is a length, a name, or None for any length."""

    def __init__(self, kind: str, *shape: int | str | None) -> None:
        self.kind, self.shape = kind, shape

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        require(isinstance(value, np.ndarray) and value.dtype.kind in self.kind, "an array is of the wrong type")
        require(value.ndim == len(self.shape), "an array has the wrong number of dimensions")
        for size, length in zip(self.shape, value.shape, strict=True):
            expected = sizes.setdefault(size, length) if isinstance(size, str) else size
            require(expected in (None, length), f"an array's length, {length}, does not fit its {size}")
        return value if packing else np.require(value, requirements=["C", "W"])


@dataclass(frozen=True)
class Maybe(Part):
    part: Part

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        return None if value is None else self.part.convert(value, sizes, packing)


@dataclass(frozen=True)
class ListOf(Part):
    part: Part
    build: Callable[[list[Any]], Any] = list  # or tuple

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        require(isinstance(value, list | tuple), "a list is missing")
        items = [self.part.convert(item, dict(sizes), packing) for item in value]
        return items if packing else self.build(items)


@dataclass(frozen=True)
class MapOf(Part):
    part: Part

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        return {name: self.part.convert(item, dict(sizes), packing) for name, item in value.items()}


@dataclass(frozen=True)
class Converted(Part):
    """For a value that the file holds in another form. `load` may also check it, with `require`."""

    part: Part
    save: Callable[[Any], Any] = lambda value: value
    load: Callable[[Any], Any] = lambda value: value

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        if packing:
            return self.part.convert(self.save(value), sizes, packing)
        return self.load(self.part.convert(value, sizes, packing))


@dataclass(frozen=True)
class Renamed:
    """In a record: the key stays, and the attribute behind it has another name."""

    attribute: str
    part: Part


class Record(Part):
    """An object as the named attributes, from which `build` makes it again. With `dict`, a dict with those keys."""

    def __init__(self, build: Callable[..., Any], /, **parts: Part | Renamed) -> None:
        self.build = build
        self.parts = {key: part if isinstance(part, Renamed) else Renamed(key, part) for key, part in parts.items()}

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        converted = {}
        for key, field in self.parts.items():
            try:
                if packing:
                    held = value[field.attribute] if self.build is dict else getattr(value, field.attribute)
                    converted[key] = field.part.convert(held, sizes, packing)
                else:
                    require(key in value, "it is missing")
                    converted[field.attribute] = field.part.convert(value[key], sizes, packing)
            except ValueError as error:
                if type(error) is not ValueError:
                    raise
                raise ValueError(f"{key}: {error}") from error
        return converted if packing else self.build(**converted)


class OneOf(Part):
    """An object of one of several classes, under the name given here. A file never names the code to run."""

    def __init__(self, **records: Record) -> None:
        self.records = records

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        if packing:
            [name] = [name for name, record in self.records.items() if record.build is type(value)]
            return {name: self.records[name].convert(value, dict(sizes), packing)}
        [(name, inner)] = value.items()
        return self.records[name].convert(inner, dict(sizes), packing)


TEXT, WHOLE, NUMBER, FLAG = Value(str), Value(int), Value(float), Value(bool)
# Notes keep their wording, so that a report reads the same in every release.
NOTES = ListOf(Record(Note, text=TEXT, code=TEXT, level=TEXT, facts=Value(dict), for_terminal=TEXT))
