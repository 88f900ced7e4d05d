"""Checks on where output is about to go, made before any work is spent on it."""

import os
from collections.abc import Iterable
from pathlib import Path

from foretell.errors import InputError


def same_file(one: Path, other: Path) -> bool:
    """True also through links, and for paths that do not exist yet."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def check_destination(
    path: str | os.PathLike[str], inputs: Iterable[Path | None] = (), *, folder: bool = False
) -> Path:
    """The path, once it is known that a file (or a `folder`) can be written there and no input would be lost."""
    destination = Path(path).expanduser()
    for source in filter(None, inputs):
        if same_file(destination, source):
            raise InputError(f"Writing {destination} would overwrite the input {source}. Choose another name.")
        if destination.suffix == ".parquet" and any(same_file(above, source) for above in destination.parents):
            raise InputError(f"{destination} is inside the input folder {source}. Write it somewhere else.")
    try:
        _check_writable(destination, folder)
    except OSError as error:
        raise InputError(f"Cannot write {destination}: {error.strerror}. Choose another path.") from error
    return destination


def _check_writable(destination: Path, folder: bool) -> None:
    if destination.is_dir() and not folder:
        raise InputError(f"{destination} is a folder. Give the name of a file to write.")
    if not destination.parent.is_dir():
        raise InputError(f"There is no folder {destination.parent} to write {destination.name} in. Create it first.")
    if not os.access(destination if destination.exists() else destination.parent, os.W_OK):
        raise InputError(f"There is no permission to write {destination}. Choose another path.")
