"""What every job's result can do: show itself, draw itself, write a report and be saved."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from foretell.destinations import check_destination
from foretell.errors import InputError
from foretell.report.blocks import Chart, Section, Summary, charts_in


class Result(ABC):
    """A subclass sets `notes` and `inputs`, and supplies `summary` and `sections`.

    One that can be saved also names its `kind` (its job's name) and supplies `to_saved` and `from_saved`.
    """

    kind: ClassVar[str] = ""

    notes: list[str]
    inputs: Sequence[Path | None] = ()  # the files that were read, which `report` and `save` refuse to overwrite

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

    def to_saved(self) -> dict[str, Any]:
        """Nested dicts and lists of what `store.write_archive` takes."""
        raise InputError("This result holds no model to save. Write its report or its table instead.")

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Rebuild from `to_saved`. `load` reports any error raised here as a damaged file."""
        raise InputError("This kind of result cannot be loaded.")

    def plot(self) -> Any:
        """The main chart, as a Plotly figure."""
        from foretell.report.charts import to_plotly

        return to_plotly(self.main_chart())

    def report(self, path: str | PathLike[str]) -> Path:
        """Write the report as one HTML file that opens offline."""
        from foretell.data.atomic import atomic_write
        from foretell.report.page import render_page

        destination = check_destination(path, self.inputs)
        page = render_page(self.summary(), self.sections(), self.notes)
        with atomic_write(destination) as temporary:
            temporary.write_bytes(page)
        return destination

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the model to one file, which `foretell.load` and `foretell predict` open."""
        from foretell.store import write_archive

        destination = check_destination(path, self.inputs)
        write_archive(destination, self.kind, self.to_saved())
        return destination

    def __repr__(self) -> str:
        from foretell.report.terminal import summary_text

        return summary_text(self.summary())

    def _repr_html_(self) -> str:
        from foretell.report.page import render_card

        return render_card(self.summary(), self.notes)
