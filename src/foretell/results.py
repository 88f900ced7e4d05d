"""What every job's result can do: show itself, draw itself, write a report and be saved."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, Unpack

import polars as pl

from foretell.destinations import atomic_write, check_destination
from foretell.errors import InputError, InputWarning, subject
from foretell.kernels.threads import usable_threads
from foretell.notes import Note, warnings_among
from foretell.notes import table as told
from foretell.report.blocks import Chart, Grid, Section, Summary, charts_in
from foretell.table.frames import is_pandas_row, to_library
from foretell.table.names import unique_names
from foretell.table.reading import ReadKeywords, ReadOptions, Table, read_table, takes_read_keywords
from foretell.table.writing import Sheet, write_table
from foretell.words import counted


@dataclass(frozen=True)
class Source:
    """Rows as the caller gave them."""

    frame: pl.DataFrame
    library: str
    name: str
    path: Path | None = None
    index: Any = None  # a pandas frame's row numbers, kept so that added columns line up when assigned back
    date_order: str | None = None
    is_row: bool = False  # a pandas Series

    @classmethod
    def of(cls, data: Any, table: Table) -> Self:
        if table.library == "pandas" and is_pandas_row(data) and table.frame.height == 1:
            return cls(table.frame, "pandas", table.name, index=[0 if data.name is None else data.name], is_row=True)
        numbered = table.library == "pandas" and data.index.names == [None] and data.index.dtype.kind in "iuf"
        index = data.index if numbered and len(data) == table.frame.height else None
        return cls(table.frame, table.library, table.name, table.path, index, table.options.date_order)

    def beside(self, added: pl.DataFrame) -> pl.DataFrame:
        renamed = self.renamed(added)
        return (self.frame.rename(renamed) if renamed else self.frame).hstack(added)

    def renamed(self, added: pl.DataFrame) -> dict[str, str]:
        """New names for the input's columns that are named like added ones, so that nothing is overwritten."""
        taken, own = added.columns, self.frame.columns
        names = unique_names([*taken, *own])[added.width :]
        return {old: new for old, new in zip(own, names, strict=True) if old in taken}

    def renaming_notes(self, added: pl.DataFrame) -> list[Note]:
        return [told.input_column_renamed(old, new) for old, new in self.renamed(added).items()]

    def for_caller(self, added: pl.DataFrame) -> Any:
        if self.is_row:  # Far quicker than a column at a time.
            row = self.beside(added)
            return sys.modules["pandas"].DataFrame(row.rows(), self.index, row.columns)
        table = to_library(self.beside(added), self.library)
        return table if self.index is None else table.set_axis(self.index)


class Result(ABC):
    """A subclass sets `notes` and `inputs`, and supplies `summary` and `sections`.

    One that can be saved also names its `kind` (its job's name) and supplies `to_saved` and `from_saved`.
    """

    kind: ClassVar[str] = ""

    notes: list[Note]  # sentences on what was inferred, filled in or left out
    inputs: Sequence[Path | None] = ()  # the files that were read, which `report` and `save` refuse to overwrite

    @property
    def warnings(self) -> list[Note]:
        """The notes that call for a person's look. Each has a stable `code`."""
        return warnings_among(self.notes)

    @abstractmethod
    def summary(self) -> Summary:
        """The verdict and the headline figures."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The body of the report. The notes are added after it."""

    def main_chart(self) -> Chart:
        """What `plot` draws: the report's first chart, unless a subclass has a quicker way to it."""
        for section in self.sections():
            for chart in charts_in(section.blocks):
                return chart
        raise InputError("This result has nothing to draw. See its table and notes instead.")

    def main_table(self) -> Any:
        """What the command line writes with -o or to a pipe: `table`, where the result has one."""
        return self.table  # type: ignore[attr-defined]

    def sheets(self) -> list[Sheet]:
        """What a workbook holds, where that is more than the main table."""
        return []

    def to_saved(self) -> dict[str, Any]:
        """What the schema of this `kind` packs."""
        raise InputError("This result holds no model to save. Write its report or its table instead.")

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Rebuild from what `to_saved` gave, as `saved`. `load` reports any error raised here as a damaged file."""
        raise InputError("This kind of result cannot be loaded.")

    def downloads(self) -> list[str]:
        """What its settings name to download or load, beyond the default. `load` asks that these be trusted."""
        return []

    def plot(self) -> Any:
        """The main chart, as a Plotly figure."""
        from foretell.report.charts import to_plotly

        return to_plotly(self.main_chart())

    def write(self, path: str | PathLike[str]) -> Path:
        """Write the table to `path`, as CSV, TSV, Parquet or a workbook, by its ending. This is what `-o` writes."""
        destination = check_destination(path, self.inputs)
        write_table(self.main_table(), destination, self.sheets)
        return destination

    def report(self, path: str | PathLike[str]) -> Path:
        """Write the report to `path`, as one HTML file that opens offline."""
        from foretell.report.page import render_page

        destination = check_destination(path, self.inputs)
        page = render_page(self.summary(), self.sections(), self.notes)
        with atomic_write(destination) as temporary:
            temporary.write_bytes(page)
        return destination

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the model to one file at `path`, which `foretell.load` and `foretell predict` open."""
        from foretell.saving.archive import write_archive

        destination = check_destination(path, self.inputs)
        write_archive(destination, self.kind, self.to_saved())
        return destination

    def __repr__(self) -> str:
        from foretell.report.terminal import summary_text

        return summary_text(self.summary(), self.warnings)

    def _repr_html_(self) -> str:
        from foretell.report.page import render_card

        return render_card(self.summary(), self.notes)


class Predictions(Result):
    """A model's answers for new rows, and the notes on those rows."""

    def __init__(self, source: Source, added: pl.DataFrame, notes: Sequence[Note], job: str) -> None:
        self._source, self._added, self._job = source, added, job
        self.notes = list(dict.fromkeys([*notes, *source.renaming_notes(added)]))
        self.inputs = [source.path]

    @cached_property
    def table(self) -> Any:
        """The rows, in their own order and library, with the answer's columns added."""
        return self._source.for_caller(self._added)

    def main_table(self) -> pl.DataFrame:
        return self._source.beside(self._added)

    def summary(self) -> Summary:
        verdict = f"Applied the model from `{self._job}` to {counted(len(self._added), 'row')}."
        # The answers are the last columns, and a terminal has room for few.
        shown = Grid(self.main_table()[:, -6:], caption="The table has every row and column.", limit=10)
        return Summary(f"Predictions for {self._source.name}", verdict, grids=[shown])

    def sections(self) -> list[Section]:
        return [Section("Predictions", [Grid(self.main_table(), limit=200)])]


class Predictor(Result):
    """A result that has an answer for each new row. Answering changes nothing in it."""

    # So that new rows are read as the first ones were.
    _date_order: str | None
    _text_columns: list[str]

    @abstractmethod
    def _answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        """The columns to add to new rows, and notes on those rows."""

    def _read(self, new: Any, options: ReadOptions) -> Table:
        return read_table(new, options, self._text_columns)

    def _explained(self, table: Table, threads: int) -> pl.DataFrame:
        raise InputError(f"{subject('explain')} is for a model from `fit`, and this one is from `{self.kind}`.")

    @takes_read_keywords
    def apply(
        self,
        new: Any,
        *,
        explain: bool = False,
        threads: int | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Predictions:
        """The answers for new rows as a result, with its own `table`, `notes` and `warnings`.

        Args:
            new: A path, a frame, an Arrow table, a dict or a list of dicts, with the model's columns.
            explain: For a model from `fit`, add the columns of its `explain`, each named `explain_...`.
            **reading
            threads: How many cores to use. By default, all.
        """
        threads = usable_threads(threads)
        table = self._read(new, ReadOptions(**reading, date_order=self._date_order))
        added, notes = self._answer(table, threads)
        if explain:
            added = added.hstack(self._explained(table, threads).rename(lambda name: f"explain_{name}"))
        return Predictions(Source.of(new, table), added, [*table.notes, *notes], self.kind)

    @takes_read_keywords
    def predict(
        self,
        new: Any,
        *,
        threads: int | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Any:
        """The rows of `new` with the answer's columns added. A warning on them is issued as an `InputWarning`.

        Args:
            new: A path, a frame, an Arrow table, a dict or a list of dicts, with the model's columns.
            **reading
            threads: How many cores to use. By default, all.
        """
        predictions = self.apply(new, threads=threads, **reading)
        for warning in predictions.warnings:
            warnings.warn(str(warning), InputWarning, stacklevel=3)
        return predictions.table
