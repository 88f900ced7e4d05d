"""Cut a panel into batches of series that have the same terms and about the same length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from foretell.arrays import Integers
from foretell.kernels.threads import map_in_threads, serial_blas
from foretell.models.base import State
from foretell.models.decomposition.settings import DecompositionSettings
from foretell.models.decomposition.terms import RegressionTerms
from foretell.series.panel import Panel

LONGEST_HISTORY = 2**17  # steps; fifteen years of hours. Older ones are left out, which bounds time and memory.
_CELLS = 2**21  # of a batch's design


@dataclass(frozen=True, eq=False)
class Batch:
    chosen: Integers  # which of the whole panel's series
    panel: Panel  # those series
    terms: RegressionTerms
    columns: Integers  # where those terms stand among all that the settings allow
    steps: int  # at least the length that any of the series was fitted on

    def narrowed(self, terms: RegressionTerms, some: Integers | slice = slice(None)) -> "Batch":
        """Some of these series, with a subset of the terms."""
        return Batch(
            self.chosen[some], self.panel.take(some), terms, self.columns[terms.places_in(self.terms)], self.steps
        )

    def own(self, state: State) -> State:
        """These series' state, with the coefficients of their own terms alone."""
        own = {name: values[self.chosen] for name, values in state.items()}
        return own | {name: own[name][:, self.columns] for name in ("coefficients", "clear")}

    def store(self, own: State, state: State) -> None:
        for name, values in own.items():
            place = (self.chosen[:, None], self.columns) if name in ("coefficients", "clear") else self.chosen
            state[name][place] = values


def batches(settings: DecompositionSettings, panel: Panel, lengths: Integers, horizon: int = 0) -> Iterator[Batch]:
    """`lengths` are those that the series are, or were, fitted on; a series with 0 is left out."""
    panel = panel.tail(LONGEST_HISTORY)
    whole = RegressionTerms.of(settings, panel)
    groups: dict[tuple[int, ...], tuple[RegressionTerms, list[int]]] = {}
    for length in np.unique(lengths[lengths > 0]).tolist():
        terms = RegressionTerms.of(settings, panel, length)
        key = (_padded(length), terms.change_points, len(terms.seasons), terms.day_of_month)
        groups.setdefault(key, (terms, []))[1].append(length)
    for (steps, *_), (terms, members) in groups.items():
        group, columns = np.flatnonzero(np.isin(lengths, members)), terms.places_in(whole)
        size = max(1, _CELLS // ((int(panel.lengths[group].max()) + horizon) * (terms.width + 8)))
        for start in range(0, len(group), size):
            chosen = group[start : start + size]
            yield Batch(chosen, panel.take(chosen), terms, columns, steps)


def for_each(work: Callable[[Batch], None], parts: Iterator[Batch], threads: int) -> None:
    with serial_blas():
        map_in_threads(work, parts, threads)


def _padded(length: int) -> int:
    """The length rounded up by at most an eighth. It depends on no other series, so neither do the sums."""
    grain = 1 << max(length.bit_length() - 4, 0)
    return -(-length // grain) * grain
