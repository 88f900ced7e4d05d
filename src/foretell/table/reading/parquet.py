"""Parquet files, and folders of them. One machine and a cluster list a folder by the same rules."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from foretell.errors import InputError
from foretell.locations import is_remote, sizes_under
from foretell.table.dates.numeric import is_named_as_date
from foretell.table.dates.time_of_day import in_zone
from foretell.table.frames import as_before_storing
from foretell.table.names import with_usable_names
from foretell.table.reading.cells import Kind, kind_of
from foretell.table.reading.sources import require_shape
from foretell.table.reading.table import Table

# The byte after the name starts the first page or the footer, and tells it from a CSV whose first column is PAR1.
SIGNATURE = b"PAR1\x15"

_ENDINGS = (".parquet", ".parq", ".pq")
# These formats keep the files of earlier versions beside the live ones, and only their logs tell which is which.
_VERSIONED = {
    r"(^|/)_delta_log/": ("a Delta table", "polars.scan_delta"),
    r"(^|/)metadata/[^/]*metadata\.json": ("an Iceberg table", "polars.scan_iceberg"),
    r"(^|/)\.hoodie/": ("a Hudi table", "the hudi package"),
}
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_TIME_PARTS = {"year", "quarter", "month", "week", "day", "hour", "minute", "dt", "ds"}
_ODD_OFFSET = re.compile(rb"(?<=\x06\0\0\0)[-+]\d\d:(?!00)\d\d(?=\0)")

Keys = Mapping[str, str | int | None]


@dataclass(frozen=True)
class LiveFile:
    path: Path
    size: int
    keys: Keys  # from the folders named like `shop=north` that it lies in


def live_files(folder: Path) -> list[LiveFile]:
    """The folder's Parquet files, less what is hidden or unfinished. Keys are text, but for the parts of a time."""
    sizes = sizes_under(folder)
    inner = {file: file.relative_to(folder).parts for file in sizes}
    for pattern, (kind, reader) in _VERSIONED.items():
        if any(re.search(pattern, "/".join(parts)) for parts in inner.values()):
            raise InputError(
                f"{folder} is {kind}, whose files include rows that were deleted or replaced. Read its current version"
                f" with {reader}, and pass that frame or save it as plain Parquet."
            )
    live = [
        file for file, parts in inner.items() if sizes[file] and not any(map(_is_hidden, parts)) and _is_parquet(file)
    ]
    if not live:
        raise InputError(f"{folder} is a folder without Parquet files. Give the path of a file.")
    pairs = [[_name_and_key(part) for part in inner[file][:-1] if "=" in part] for file in live]
    keys = pl.DataFrame([dict(each) for each in pairs], infer_schema_length=None)
    rows = pl.DataFrame([_key_column(column) for column in keys]).to_dicts() or [{}] * len(live)
    return [LiveFile(file, sizes[file], row) for file, row in zip(live, rows, strict=True)]


def _name_and_key(folder: str) -> tuple[str, str]:
    name, _, key = folder.partition("=")
    return unquote(name), unquote(key)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_parquet(file: Path) -> bool:
    """Hive and Athena give their files no ending."""
    if file.suffix:
        return file.suffix.lower() in _ENDINGS
    with file.open("rb") as stream:
        return stream.read(len(SIGNATURE)) == SIGNATURE


def _key_column(texts: pl.Series) -> pl.Series:
    texts = texts.replace([_NO_KEY, ""], None)
    numbers = texts.cast(pl.Int64, strict=False)
    is_time = texts.name.lower() in _TIME_PARTS or is_named_as_date(texts.name)
    return numbers if is_time and numbers.count() == texts.count() else texts


def with_keys(rows: pl.LazyFrame, keys: Keys) -> pl.LazyFrame:
    """Some writers keep the keys in the files too, with their types."""
    held = rows.collect_schema() if keys else {}
    return rows.with_columns(_constant(key).alias(name) for name, key in keys.items() if name not in held)


def _constant(key: str | int | None) -> pl.Expr:
    return pl.lit(key, pl.Int64 if isinstance(key, int) else None)


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as Parquet: {reason}. Save it again.") from error


def read_parquet(source: Path | bytes, name: str) -> Table:
    with errors_named(name):
        return Table(_collected(_scan([source]), name), details={"format": "Parquet"})


def read_folder(folder: Path, name: str) -> Table:
    files = live_files(folder)
    groups = groupby(files, lambda file: file.keys)
    names = {
        key
        for file in files
        for key, text in file.keys.items()
        if isinstance(text, str) and kind_of(text) is not Kind.DATE
    }
    with errors_named(name):
        scans = [with_keys(_scan([file.path for file in group]), keys) for keys, group in groups]
        frame = _collected(pl.concat(scans, how="diagonal_relaxed"), name)
    return Table(frame, details={"format": "Parquet"}, text_columns=frozenset(names))


def _collected(scan: pl.LazyFrame, name: str) -> pl.DataFrame:
    require_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), name)
    return as_before_storing(with_usable_names(scan.collect()))


def _scan(files: list[Any]) -> pl.LazyFrame:
    sources = [file.read_bytes() if is_remote(file) else file for file in files]
    metadata = pl.read_parquet_metadata(sources[0])
    if offsets := set(_ODD_OFFSET.findall(base64.b64decode(metadata.get("ARROW:schema", "")))):
        rows = pl.concat(_with_named_zone(source, offsets) for source in sources).lazy()
    else:
        rows = pl.scan_parquet(sources, glob=False, hive_partitioning=False)
    # pandas stores an index of evenly spaced numbers, such as years, as no more than its ends.
    for index in json.loads(metadata.get("pandas", "{}")).get("index_columns", ()) if len(files) == 1 else ():
        if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in rows.collect_schema():
            numbers = pl.int_range(pl.len()) * index["step"] + index["start"]
            rows = rows.select(numbers.alias(str(index["name"])), pl.all())
    return rows


def _with_named_zone(source: Path | bytes, offsets: set[bytes]) -> pl.DataFrame:
    """Polars panics on a zone such as +05:30, so it is given the same instants in UTC."""
    content = source if isinstance(source, bytes) else source.read_bytes()
    stored = pl.read_parquet_metadata(content)["ARROW:schema"].encode()
    frame = pl.read_parquet(
        content.replace(stored, base64.b64encode(_ODD_OFFSET.sub(b"+00:00", base64.b64decode(stored))))
    )
    if len(offsets) > 1:
        return frame
    [offset] = offsets
    minutes = int(offset[:3]) * 60 + int(offset[:1] + offset[4:])
    shifts = pl.repeat(minutes, frame.height, dtype=pl.Int64, eager=True)
    zoned = [column for column in frame if getattr(column.dtype, "time_zone", None) == "UTC"]
    local = [column.dt.replace_time_zone(None).dt.cast_time_unit("us").dt.offset_by(f"{minutes}m") for column in zoned]
    return frame.with_columns(in_zone(column, shifts, None).alias(column.name) for column in local)
