"""What the four explorations share: the input's rows with columns added, the same for new rows, and saving."""

from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import polars as pl

from foretell.errors import require_whole_number
from foretell.explore.space import Space
from foretell.kernels.threads import usable_threads
from foretell.learners.schema import ENCODER
from foretell.notes import Note
from foretell.results import Predictor, Source
from foretell.saving.schema import FLAG, NOTES, TEXT, Array, Maybe, Part, Record, Value
from foretell.table.frames import to_library
from foretell.table.reading import Table, read_table

SPACE = Record(Space, encoder=ENCODER, scale=FLAG, regression=Maybe(Array("f", "features", "features")))
_SOURCE = Record(Source, frame=Value(pl.DataFrame), library=TEXT, name=TEXT, date_order=Maybe(TEXT))


def saved_with(model: Part) -> Record:
    """What an exploration's file holds: its model, and the rows that were explored with their answers."""
    return Record(dict, source=_SOURCE, added=Value(pl.DataFrame), model=model, notes=NOTES)


def check_run(seed: int, threads: int | None) -> tuple[int, int]:
    return require_whole_number("seed", seed, least=0) % 2**32, usable_threads(threads)


class ExplorationModel(Protocol):
    @property
    def text_columns(self) -> list[str]:
        """The columns of new rows that must be read as text."""

    def answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        """The columns to add to new rows, and notes on those rows."""


class Exploration(Predictor):
    """A subclass names its `kind` and `_schema`, and supplies the report."""

    _schema: ClassVar[Record]

    def __init__(self, source: Source, added: pl.DataFrame, model: ExplorationModel, notes: list[Note]) -> None:
        self.source, self.added, self.model = source, added, model
        self.notes = list(dict.fromkeys([*notes, *source.renaming_notes(self._shown(added))]))
        self.inputs, self._date_order, self._text_columns = [source.path], source.date_order, model.text_columns

    @cached_property
    def table(self) -> Any:
        """The input's rows, in the input's order, with the answer's columns added."""
        return self.source.for_caller(self._shown(self.added))

    def main_table(self) -> pl.DataFrame:
        return self.source.beside(self._shown(self.added))

    def _answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        added, notes = self.model.answer(table, threads)
        return self._shown(added), notes

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        """Those of the added columns that go in the table."""
        return added

    def _for_caller(self, frame: pl.DataFrame) -> Any:
        return to_library(frame, self.source.library)

    def to_saved(self) -> dict[str, Any]:
        return self._schema.pack(vars(self))

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        result = cls(**cls._schema.unpack(saved))
        # Parts that do not fit together fail here, where they are reported as damage.
        result.main_table()
        some = result.source.frame.gather_every(result.source.frame.height // 20 + 1)
        result.model.answer(read_table(some, text_columns=result.model.text_columns), 1)
        return result
