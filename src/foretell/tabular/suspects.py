"""Values that cannot be what they say: codes such as -9999, and a target that was mistyped."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers
from foretell.notes import Note
from foretell.notes import tabular as told
from foretell.series.cleaning.suspects import SENSOR_CODES
from foretell.table.encoding import Encoder
from foretell.table.reading import Table
from foretell.tabular.features import unexplained
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models.base import EncodedRows

Ranges: TypeAlias = dict[str, list[float]]  # each column of numbers' least and greatest value, codes apart

CODES = np.array([*SENSOR_CODES, 999, -99, 99999999, 999999999])
_LEAST_ROWS = 30


def without_suspects(table: Table, labelled: LabelledTable) -> tuple[LabelledTable, Ranges]:
    ranges = {column.name: ends for column in labelled.frame if (ends := _usual_range(column))}
    frame, notes = without_codes(table, labelled.frame, ranges, labelled.positions)
    labelled = replace(labelled, frame=frame, notes=labelled.notes + notes)
    if len(labelled.classes) or len(frame) < _LEAST_ROWS or not (wild := _wild_targets(labelled)).any():
        return labelled, ranges
    places = [table.place(position) for position in labelled.positions[wild][:3].tolist()]
    note = told.wild_targets_left_out(labelled.target_name, int(wild.sum()), labelled.target[wild][:3].tolist(), places)
    return replace(labelled[np.flatnonzero(~wild)], notes=[*labelled.notes, note]), ranges


def without_codes(
    table: Table, frame: pl.DataFrame, ranges: Ranges, positions: Integers
) -> tuple[pl.DataFrame, list[Note]]:
    """`positions` are those of the frame's rows in the table."""
    notes = []
    for column in frame:
        if column.name in ranges and (coded := _are_codes(column.to_numpy(), *ranges[column.name])).any():
            first = int(coded.argmax())
            place = table.place(int(positions[first]))
            notes.append(told.codes_blanked(column.name, int(coded.sum()), column[first], place))
            frame = frame.with_columns(column.set(pl.Series(coded), None))
    return frame, notes


def _usual_range(column: pl.Series) -> list[float]:
    """Empty if the column holds no numbers, or too few to judge a code by."""
    values = column.to_numpy() if column.dtype.is_numeric() else np.zeros(0)
    values = values[np.isfinite(values) & ~_among(values, CODES)]
    return [float(values.min()), float(values.max())] if len(values) >= 10 and values.min() < values.max() else []


def _are_codes(values: Floats, low: float, high: float) -> Flags:
    far = np.where(CODES > 0, max(high, -low) < CODES / 4, (low >= 0) | (low - CODES > high - low))
    return _among(values, CODES[far])


def _among(values: Floats, codes: Floats) -> Flags:
    """In single precision, -999.9 is another number."""
    return np.isin(values, codes.astype(np.float32) if values.dtype == np.float32 else codes)


def _wild_targets(labelled: LabelledTable) -> Flags:
    target, frame = labelled.target, labelled.frame
    ends = _usual_range(pl.Series(target))
    coded = _are_codes(target, *ends) if ends else np.zeros(len(target), bool)
    coded &= (target < 0) | (coded.mean() <= 0.05)  # A common 999 is the top price, more likely than not.
    middle = np.median(target[~coded])
    wild = _stand_apart(np.where(coded, 0, np.abs(target - middle)))
    # Among prices, one typed a hundred times too large may be only a few times the dearest. Its own row gives it away.
    largest = target > 2 * np.sort(target * ~coded)[-_most_apart(len(target)) - 1]
    if target.min() > 0 and (largest & ~wild & ~coded).any():
        left = unexplained(EncodedRows.encode(frame, Encoder.fit(frame)), np.log(target)[:, None])[:, 0]
        wild |= largest & _stand_apart(np.exp(left.clip(max=50)) * ~coded)
    # A row that is a giant in another column too is a real one.
    for column in frame if wild.any() else ():
        if column.dtype.is_numeric() and column.count():
            values = column.to_numpy().astype(float)
            wild &= ~_stand_apart(np.nan_to_num(np.abs(values - np.nanmedian(values)), posinf=0))
    return wild | coded


def _most_apart(rows: int) -> int:
    return min(rows // _LEAST_ROWS, 3 + rows // 2000)


def _stand_apart(sizes: Floats) -> Flags:
    """The few sizes above a gap that a tail as long as the others' would leave about once in 500 tables.

    In a Pareto tail, the logarithm of the top gap is exponential, and Hill's estimator gives its mean.
    """
    logs = np.log(np.sort(sizes[sizes > 0])[::-1])
    tail = min(30, len(logs) // 3)
    for count in range(_most_apart(len(logs)), 0, -1):
        hill = logs[count : count + tail].mean() - logs[count + tail]
        if logs[count - 1] - logs[count] > max(7 * hill, np.log(5)):
            return sizes > 2 * np.exp(logs[count])
    return np.zeros(len(sizes), bool)
