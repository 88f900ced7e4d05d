"""What was found about each series while forecasting, gathered over the chunks and told once."""

import numpy as np

from foretell.arrays import Flags
from foretell.forecasting.window import TrainingWindow
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.series.panel import Panel

_NAMED = 3
_SHORT_HISTORY = 8


class SeriesFindings:
    def __init__(self, panel: Panel, members: list[str]) -> None:
        self._panel, self._members = panel, members
        self._short = np.zeros(len(panel), dtype=bool)
        self._failed = np.zeros((len(members), len(panel)), dtype=bool)
        self._spikes = np.zeros(len(panel), dtype=np.int64)
        self._example: tuple[float, str] | None = None  # the first series' latest spike, and its time

    def add(self, chunk: slice, window: TrainingWindow, failed: Flags) -> None:
        seen = window.panel
        self._short[chunk], self._failed[:, chunk] = window.traits.known < _SHORT_HISTORY, failed
        self._spikes[chunk] = counts = np.add.reduceat(window.spikes, seen.starts)
        if self._example is None and counts.any():
            index = int((counts > 0).argmax())
            step = np.flatnonzero(window.spikes[seen.starts[index] : seen.ends[index]])[-1]
            self._example = seen.series(index)[step], seen.calendar.label(seen.first[index] + step)

    def notes(self) -> list[Note]:
        notes = []
        if self._short.any():
            notes.append(wording.short_history(*self._which(self._short), _SHORT_HISTORY))
        if self._example:
            notes.append(wording.spikes_left_out(*self._which(self._spikes > 0), self._spikes.sum(), *self._example))
        if (unanswered := self._failed.all(axis=0)).any():
            notes.append(wording.no_model_answered(*self._which(unanswered), self._members))
        alike: dict[bytes, tuple[Flags, list[str]]] = {}
        for name, failed in zip(self._members, self._failed & ~unanswered, strict=True):
            alike.setdefault(failed.tobytes(), (failed, []))[1].append(name)
        notes += [
            wording.models_fell_back(*self._which(failed), names) for failed, names in alike.values() if failed.any()
        ]
        return notes

    def _which(self, chosen: Flags) -> tuple[list[str], int]:
        """The first few names, which a lone series does without, and how many series there are."""
        keys, indices = self._panel.keys, np.flatnonzero(chosen)
        named = indices[:_NAMED].tolist() if len(self._panel) > 1 else []
        return [" / ".join(map(str, keys.row(index))) for index in named], len(indices)
