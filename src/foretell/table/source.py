"""Hand the caller's rows back with columns added."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from foretell.notes import Note
from foretell.notes import table as told
from foretell.table.frames import to_library
from foretell.table.names import unique_names
from foretell.table.reading import Table


@dataclass(frozen=True)
class Source:
    """Rows as the caller gave them."""

    frame: pl.DataFrame
    library: str
    name: str
    path: Path | None = None
    index: Any = None  # a pandas frame's row numbers, kept so that added columns line up when assigned back
    date_order: str | None = None

    @classmethod
    def of(cls, data: Any, table: Table) -> Self:
        numbered = table.library == "pandas" and data.index.names == [None] and data.index.dtype.kind in "iuf"
        index = data.index if numbered and len(data) == table.frame.height else None
        return cls(table.frame, table.library, table.name, table.path, index, table.options.date_order)

    def beside(self, added: pl.DataFrame) -> pl.DataFrame:
        return self.frame.rename(self.renamed(added)).hstack(added)

    def renamed(self, added: pl.DataFrame) -> dict[str, str]:
        """New names for the input's columns that are named like added ones, so that nothing is overwritten."""
        names = unique_names([*added.columns, *self.frame.columns])[added.width :]
        return {old: new for old, new in zip(self.frame.columns, names, strict=True) if old in added.schema}

    def renaming_notes(self, added: pl.DataFrame) -> list[Note]:
        return [told.input_column_renamed(old, new) for old, new in self.renamed(added).items()]

    def for_caller(self, added: pl.DataFrame) -> Any:
        table = to_library(self.beside(added), self.library)
        return table if self.index is None else table.set_axis(self.index)
