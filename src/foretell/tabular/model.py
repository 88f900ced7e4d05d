"""What predicting needs: the encoder, the stack and the intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.kernels.threads import map_chunks, serial_blas
from foretell.quantiles import quantile_name
from foretell.table.encoding import Encoder
from foretell.tabular.estimators import Own
from foretell.tabular.intervals import Intervals
from foretell.tabular.lesson import PIECE, Rows
from foretell.tabular.stacking import Stack


@dataclass(frozen=True)
class Model:
    target: str
    classes: pl.Series  # empty for regression
    encoder: Encoder
    stack: Stack
    intervals: Intervals | None

    def predict(self, rows: Rows, threads: int = 1) -> pl.DataFrame:
        """The prediction with its quantiles, or the likeliest class with every class's probability."""
        if len(rows) <= 64:  # Too small for BLAS to use threads, and limiting them would take longer than predicting.
            outputs = self._outputs(rows)
        else:
            with serial_blas():
                outputs = np.vstack(map_chunks(lambda piece: self._outputs(rows[piece]), len(rows), threads, PIECE))
        columns = [pl.Series(name, values) for name, values in zip(self._names(), outputs.T, strict=True)]
        likeliest = [] if self.intervals else [self.classes.gather(outputs.argmax(axis=1)).alias("prediction")]
        return pl.DataFrame(likeliest + columns)

    def check(self) -> None:
        """Predict a blank row, so that saved arrays that do not fit together fail on opening and not in use."""
        if not any(isinstance(member, Own) for member in self.stack.members):
            self.predict(Rows(pl.DataFrame(), self.encoder, np.full((1, len(self.encoder.features)), np.nan)))

    def _names(self) -> list[str]:
        if self.intervals:
            return ["prediction", *map(quantile_name, self.intervals.levels)]
        return probability_names(self.classes)

    def _outputs(self, rows: Rows) -> Floats:
        outputs = self.stack.predict(rows)
        return np.hstack([outputs, self.intervals.predict(outputs[:, 0], rows.plain)]) if self.intervals else outputs


def probability_names(classes: pl.Series) -> list[str]:
    return [f"probability_{label}" for label in classes]
