"""A Parquet file, or a folder of them."""

from pathlib import Path

import polars as pl

from foretell.errors import InputError
from foretell.table.frames import as_before_storing
from foretell.table.names import with_usable_names
from foretell.table.size_limits import require_shape

# The byte after the name starts the first page or the footer, and tells it from a CSV whose first column is PAR1.
SIGNATURE = b"PAR1\x15"


def read_parquet(source: Path | bytes, name: str) -> pl.DataFrame:
    """Folders named like `shop=north` give their files a column."""
    is_folder = isinstance(source, Path) and source.is_dir()
    try:
        scan = pl.scan_parquet(
            _files_in(source) if isinstance(source, Path) and is_folder else source,
            glob=False,
            hive_partitioning=is_folder,
        )
        require_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), name)
        frame = with_usable_names(scan.collect())
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as Parquet: {reason}. Save it again.") from error
    return as_before_storing(frame)


def _files_in(folder: Path) -> list[Path]:
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq") and file.is_file() and not file.name.startswith((".", "_"))
    )
    if not files:
        raise InputError(f"{folder} is a folder without Parquet files. Give the path of a file.")
    return files
