"""Run the members side by side, within the time limit."""

import math
import threading
import time

from foretell.forecasting.learning.backtest import BacktestWindows
from foretell.forecasting.learning.presets import ForecastCandidate
from foretell.forecasting.learning.weighing import ForecastTrial
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.window import TrainingWindow
from foretell.kernels.threads import map_in_threads
from foretell.models.base import Model, State, Stop
from foretell.notes import Note
from foretell.notes import forecasting as wording
from foretell.progress import Progress

# Of the time limit; the rest is for the final fits.
_BACKTEST_SHARE, _TRAINING_SHARE = 0.65, 0.9


class Runner:
    def __init__(self, options: ForecastOptions, began: float, series_per_tested: float, progress: Progress) -> None:
        self.seconds: dict[str, float] = {}
        self._states: dict[str, State | None] = {}  # from the last window, to start the final fit from
        self._skipped: list[str] = []
        self._cut_short: list[str] = []
        self._threads, self._progress = options.threads, progress
        self._began, self._limit = began, options.time_limit or math.inf
        self._series_per_tested = series_per_tested
        self._reserved = 0.0  # seconds that the members accepted so far will need to forecast every series
        self._interrupted = threading.Event()

    def backtest(self, candidates: dict[str, ForecastCandidate], windows: BacktestWindows) -> dict[str, ForecastTrial]:
        """The trials of the candidates that leave time to forecast every series. The first one is never skipped."""
        first = next(iter(candidates))
        # Without a limit, the slow members start first so that the threads finish together.
        order = list(candidates) if math.isfinite(self._limit) else list(candidates)[::-1]

        def attempt(name: str) -> ForecastTrial | None:
            return self._try(name, candidates[name], windows, name == first)

        found = dict(zip(order, map_in_threads(attempt, order, self._threads, self._interrupted), strict=True))
        self._skipped = [name for name in candidates if not found[name]]
        return {name: trial for name in candidates if (trial := found[name])}

    def _try(
        self, name: str, candidate: ForecastCandidate, windows: BacktestWindows, required: bool
    ) -> ForecastTrial | None:
        model = candidate.model
        must_stop = self._stopper(_BACKTEST_SHARE)
        began, state, answers, asking = time.monotonic(), None, [], 0.0
        for past in windows.pasts:
            if self._interrupted.is_set() or (must_stop() and not required):
                return None
            fitting_began = time.monotonic()
            state = past.fit(model, state, must_stop)
            asking_began = time.monotonic() if model.pooled else fitting_began
            answers.append(past.ask(model, state, self._interrupted.is_set if required else must_stop))
            if must_stop() and answers[-1][1].any() and not required:
                return None
            asking = time.monotonic() - asking_began
            self._progress.advance(f"Backtesting {name}")
        self.seconds[name] = time.monotonic() - began
        needs = asking * self._series_per_tested
        if not required and time.monotonic() + self._reserved + needs > self._began + self._limit:
            return None
        self._reserved += needs
        self._states[name] = state
        return windows.trial(candidate, answers)

    def fit_pooled(self, models: dict[str, Model], present: TrainingWindow) -> dict[str, State]:
        must_stop = self._stopper(_TRAINING_SHARE)

        def fit(name: str) -> State:
            began = time.monotonic()
            state = present.fit(models[name], self._states[name], must_stop)
            self.seconds[name] += time.monotonic() - began
            if must_stop() and models[name].trains_in_rounds:
                self._cut_short.append(name)
            self._progress.advance(f"Fitting {name}")
            return state

        names = [name for name, model in models.items() if model.pooled][::-1]
        return dict(zip(names, map_in_threads(fit, names, self._threads, self._interrupted), strict=True))

    def notes(self) -> list[Note]:
        skipped = [wording.models_skipped(self._skipped, self._limit)] if self._skipped else []
        return skipped + ([wording.models_cut_short(self._cut_short)] if self._cut_short else [])

    def _stopper(self, share: float) -> Stop:
        deadline = self._began + share * self._limit
        return lambda: self._interrupted.is_set() or time.monotonic() + self._reserved > deadline
