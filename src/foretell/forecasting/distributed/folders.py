"""A folder of forecasts that appears whole, and replaces nothing but an earlier one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from foretell.destinations import writing_to
from foretell.errors import InputError
from foretell.locations import as_os_errors, is_remote, sizes_under


@contextmanager
def replacing(folder: Any, names: list[str]) -> Iterator[Path]:
    """A hidden folder for the files of these names, which then take the place of an earlier forecast's."""
    hidden = f".foretell-{os.urandom(8).hex()}"
    staging: Any = folder / hidden if is_remote(folder) else folder.with_name(hidden)
    with writing_to(folder):
        _earlier_files(folder)
        if not is_remote(folder):
            staging.mkdir()
    try:
        yield staging
        with writing_to(folder):
            earlier = _earlier_files(folder)
            written: dict[Any, int] = sizes_under(staging)
            for leftover in [file for file in written if file.name not in names]:  # from a worker that died
                leftover.unlink()
            if is_remote(folder):
                # Object storage cannot rename a folder, so the files are copied within the store.
                folder.fs.copy([file.path for file in written], [(folder / file.name).path for file in written])
                for stale in {file.name for file in earlier} - {file.name for file in written}:
                    (folder / stale).unlink()
            else:
                if folder.exists():
                    folder.rename(staging.with_name(f"{hidden}-earlier"))
                staging.rename(folder)
                shutil.rmtree(staging.with_name(f"{hidden}-earlier"), ignore_errors=True)
    finally:
        with suppress(OSError), as_os_errors(folder):
            if is_remote(folder):
                folder.fs.rm(staging.path, recursive=True)
            else:
                shutil.rmtree(staging)


def _earlier_files(folder: Path) -> list[Path]:
    files = {file: file.relative_to(folder).parts for file in sizes_under(folder)}
    earlier = {file: parts for file, parts in files.items() if not parts[0].startswith(".foretell-")}
    if folder.is_file() or any(
        len(parts) > 1 or not fnmatch(parts[0], "forecast-*.parquet") for parts in earlier.values()
    ):
        raise InputError(f"{folder} exists, and holds more than an earlier forecast. Give a new or empty folder.")
    return list(earlier)
