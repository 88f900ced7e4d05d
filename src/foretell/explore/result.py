"""What the four explorations share: the input's rows with columns added, the same for new rows, and saving."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from foretell.data.frames import to_library
from foretell.data.names import unique_names
from foretell.data.reading import ReadOptions, Table, read_table
from foretell.errors import require_whole_number
from foretell.kernels.threads import usable_threads
from foretell.results import Result


@dataclass(frozen=True)
class Source:
    """The rows that were explored."""

    frame: pl.DataFrame
    library: str
    name: str
    path: Path | None = None
    index: Any = None  # a pandas frame's row numbers, kept so that added columns line up when assigned back

    @classmethod
    def of(cls, data: Any, table: Table) -> Self:
        numbered = table.library == "pandas" and data.index.names == [None] and data.index.dtype.kind in "iuf"
        index = data.index if numbered and len(data) == table.frame.height else None
        return cls(table.frame, table.library, table.name, table.path, index)

    def beside(self, added: pl.DataFrame) -> pl.DataFrame:
        return self.frame.rename(self.renamed(added)).hstack(added)

    def renamed(self, added: pl.DataFrame) -> dict[str, str]:
        """New names for the input's columns that are named like added ones, so that nothing is overwritten."""
        names = unique_names([*added.columns, *self.frame.columns])[added.width :]
        return {old: new for old, new in zip(self.frame.columns, names, strict=True) if old in added.schema}

    def renaming_notes(self, added: pl.DataFrame) -> list[str]:
        return [f"The input's column {old!r} is kept as {new!r}." for old, new in self.renamed(added).items()]

    def for_caller(self, added: pl.DataFrame) -> Any:
        table = to_library(self.beside(added), self.library)
        return table if self.index is None else table.set_axis(self.index)


def check_run(seed: int, threads: int | None) -> tuple[int, int]:
    return require_whole_number("seed", seed, least=0) % 2**32, usable_threads(threads)


class Exploration(Result):
    """A subclass holds a `model` that has `to_saved`, and says how it is loaded and how it applies to new rows."""

    def __init__(self, source: Source, added: pl.DataFrame, model: Any, notes: list[str]) -> None:
        self.source, self.added, self.model = source, added, model
        self.notes = list(dict.fromkeys([*notes, *source.renaming_notes(self._shown(added))]))
        self.inputs = [source.path]

    @cached_property
    def table(self) -> Any:
        """The input's rows, in the input's order, with the answer's columns added."""
        return self.source.for_caller(self._shown(self.added))

    def main_table(self) -> pl.DataFrame:
        return self.source.beside(self._shown(self.added))

    def predict(
        self,
        new: Any,
        *,
        sheet: str | int | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        threads: int | None = None,
    ) -> Any:
        """The rows of `new` with the same columns added. Nothing is learned from them; remarks are added to `notes`."""
        table = read_table(new, ReadOptions(sheet, encoding, separator, decimal, date_format), self._text_columns())
        source = Source.of(new, table)
        added, notes = self._apply(table, usable_threads(threads))
        added = self._shown(added)
        self.notes += [note for note in [*table.notes, *notes, *source.renaming_notes(added)] if note not in self.notes]
        return source.for_caller(added)

    @classmethod
    @abstractmethod
    def _load_model(cls, saved: dict[str, Any]) -> Any:
        """The model, from what its `to_saved` gave."""

    @abstractmethod
    def _apply(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[str]]:
        """The columns to add to new rows, and notes."""

    @abstractmethod
    def _text_columns(self) -> list[str]:
        """The columns of new rows that must be read as text."""

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        """Those of the added columns that go in the table."""
        return added

    def _for_caller(self, frame: pl.DataFrame) -> Any:
        return to_library(frame, self.source.library)

    def to_saved(self) -> dict[str, Any]:
        source = {"frame": self.source.frame, "library": self.source.library, "name": self.source.name}
        return {"source": source, "added": self.added, "model": self.model.to_saved(), "notes": self.notes}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        source = Source(**saved["source"])
        result = cls(source, saved["added"], cls._load_model(saved["model"]), saved["notes"])
        # Arrays that do not fit together fail here, where they are reported as damage.
        result.main_table()
        result._apply(read_table(source.frame.head(20), text_columns=result._text_columns()), 1)
        return result
