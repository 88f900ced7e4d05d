"""Where output goes: checked before any work is spent on it, and written so that it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from foretell.errors import InputError
from foretell.locations import as_os_errors, is_remote, locate


def same_file(one: Path, other: Path) -> bool:
    """True also through links, and for paths that do not exist yet."""
    if is_remote(one) or is_remote(other):
        return str(one).rstrip("/") == str(other).rstrip("/")
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def check_destination(
    path: str | os.PathLike[str], inputs: Iterable[Path | None] = (), *, folder: bool = False
) -> Path:
    """The path, once it is known that a file (or a `folder`) can be written there and no input would be lost."""
    destination = locate(path)
    for source in filter(None, inputs):
        if same_file(destination, source):
            raise InputError(f"Writing {destination} would overwrite the input {source}. Choose another name.")
        if destination.suffix == ".parquet" and any(same_file(above, source) for above in destination.parents):
            raise InputError(f"{destination} is inside the input folder {source}. Write it somewhere else.")
    with writing_to(destination):
        _check_writable(destination, folder)
    return destination


def _check_writable(destination: Path, folder: bool) -> None:
    if destination.is_dir() and not folder:
        raise InputError(f"{destination} is a folder. Give the name of a file to write.")
    if is_remote(destination):
        # Its folders need not exist. Whoever may write to a bucket need not be allowed to look at it.
        with suppress(PermissionError):
            destination.fs.info(destination.drive)  # type: ignore[attr-defined]
        return
    if not destination.parent.is_dir():
        raise InputError(f"There is no folder {destination.parent} to write {destination.name} in. Create it first.")
    if not os.access(destination if destination.exists() else destination.parent, os.W_OK):
        raise InputError(f"There is no permission to write {destination}. Choose another path.")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary local path, which takes the place of `path` once the block ends without an error."""
    target = check_destination(path)
    with _naming(path):
        if not is_remote(target) and target.exists() and not target.is_file():
            # A pipe or a device must be written to, never replaced.
            yield target
        else:
            with _upload(target) if is_remote(target) else _replacement(target.resolve(), target.suffix) as temporary:
                try:
                    yield temporary
                except _WriteFailure as failure:
                    # A writer that is itself atomic knows only the temporary name.
                    raise failure.reason if Path(failure.path) == temporary else failure from None


class _WriteFailure(InputError):
    path: str | os.PathLike[str]
    reason: OSError


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        failure = _WriteFailure(f"Cannot write {path}: {error.strerror or error}. Choose another path.")
        failure.path, failure.reason = path, error
        raise failure from error


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Any failure of the disk or the store names `path`."""
    with _naming(path), as_os_errors(path):
        yield


@contextmanager
def _upload(target: Any) -> Iterator[Path]:
    """An object appears only once it is whole."""
    with TemporaryDirectory() as folder:
        temporary = Path(folder) / f"upload{target.suffix}"
        yield temporary
        with as_os_errors(target):
            target.fs.put_file(str(temporary), target.path)


@contextmanager
def _replacement(target: Path, ending: str) -> Iterator[Path]:
    temporary = target.with_name(f".{os.urandom(8).hex()}{ending}")
    temporary.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
