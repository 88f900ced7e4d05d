"""What the four explorations share: the input's rows with columns added, the same for new rows, and saving."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Self

import polars as pl

from foretell.errors import require_whole_number
from foretell.kernels.threads import usable_threads
from foretell.results import Result
from foretell.table.frames import to_library
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.source import Source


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
        options = ReadOptions(sheet, encoding, separator, decimal, date_format, self.source.date_order)
        table = read_table(new, options, self._text_columns())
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
        source = {name: getattr(self.source, name) for name in ("frame", "library", "name", "date_order")}
        return {"source": source, "added": self.added, "model": self.model.to_saved(), "notes": self.notes}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        source = Source(**saved["source"])
        result = cls(source, saved["added"], cls._load_model(saved["model"]), saved["notes"])
        # Arrays that do not fit together fail here, where they are reported as damage.
        result.main_table()
        some = source.frame.gather_every(source.frame.height // 20 + 1)
        result._apply(read_table(some, text_columns=result._text_columns()), 1)
        return result
