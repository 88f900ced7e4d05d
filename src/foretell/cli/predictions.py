"""A saved model's answers for new rows, as a result that the command line can deliver."""

from pathlib import Path
from typing import Any

from foretell.report.blocks import Grid, Section, Summary
from foretell.results import Result
from foretell.words import counted


class Predictions(Result):
    def __init__(self, model: Any, file: str, reading: dict[str, Any]) -> None:
        earlier = set(model.notes)
        self.table = model.predict(file, **reading)
        self.notes = [note for note in model.notes if note not in earlier]
        self._model = model
        self._name = "standard input" if file == "-" else Path(file).name

    def summary(self) -> Summary:
        verdict = f"Applied the model saved by `foretell {self._model.kind}` to {counted(len(self.table), 'row')}."
        # The answers are the last columns, and a terminal has room for few.
        shown = Grid(self.table[:, -6:], caption="Write every row and column with -o FILE.", limit=10)
        return Summary(f"Predictions for {self._name}", verdict, grids=[shown])

    def sections(self) -> list[Section]:
        return [Section("Predictions", [Grid(self.table, limit=200)])]
