"""Paths on this machine, and URLs in object storage, which then behave like them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foretell.errors import InputError, import_extra
from foretell.lazy import importing

_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9]+)://")
_DRIVERS = {
    "s3": "s3fs",
    "s3a": "s3fs",
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
    "abfss": "adlfs",
}


def is_remote(path: object) -> bool:
    return getattr(path, "protocol", None) in _DRIVERS


def is_location(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or (type(data).__module__.startswith("upath.") and is_remote(data))


def locate(name: str | os.PathLike[str]) -> Path:
    """A URL gives a `UPath`, which has `Path`'s methods. Its credentials are found as its store's own tools do."""
    if is_remote(name):
        return name  # type: ignore[return-value]
    if not (isinstance(name, str) and (url := _URL.match(name))):
        return Path(name).expanduser()
    if url[1] not in _DRIVERS:
        raise InputError(f"{name} is not in object storage (s3://, gs:// or az://). Give the path of a local file.")
    upath = import_extra("upath", "cloud", f"Using {url[0]}")
    try:
        with importing:
            path = upath.UPath(name, use_listings_cache=False)
            path.fs  # noqa: B018  (imports the store's driver)
    except ImportError as error:
        raise InputError(f"Using {url[0]} needs its driver. Run: pip install {_DRIVERS[url[1]]}") from error
    except ValueError as error:
        raise InputError(f"Cannot use {name}: {error}. Write it as {url[0]}BUCKET/NAME.") from error
    return path


@contextmanager
def as_os_errors(path: Path | None) -> Iterator[None]:
    """Each store's driver has errors of its own for absent credentials and for a server that does not answer."""
    try:
        yield
    except Exception as error:
        if not is_remote(path) or isinstance(error, OSError | InputError | MemoryError):
            raise
        raise OSError(str(error)) from error


def sizes_under(folder: Any) -> dict[Path, int]:
    """Every file at any depth, with its bytes. Object storage gives them all in one listing."""
    if not is_remote(folder):
        return {file: file.stat().st_size for file in sorted(folder.rglob("*")) if file.is_file()}
    start = folder.path.rstrip("/") + "/"
    found = sorted(folder.fs.find(folder.path, detail=True).items())
    return {
        folder / key.removeprefix(start): about["size"]
        for key, about in found
        if key.startswith(start) and key[-1] != "/"
    }
