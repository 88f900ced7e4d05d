"""Run the members side by side, within the time limit."""

import math
import threading
import time
from collections import defaultdict

from foretell.arrays import Flags
from foretell.forecasting.distribution import Distribution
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
        self.seconds: dict[str, float] = defaultdict(float)
        self._states: dict[str, State] = {}  # from the last window, to start the next fit from
        self._answers: dict[str, list[tuple[Distribution, Flags]]] = defaultdict(list)
        self._idle: list[str] = []
        self._skipped: list[str] = []
        self._cut_short: list[str] = []
        self._threads, self._progress = options.threads, progress
        self._began, self._limit = began, options.time_limit or math.inf
        self._series_per_tested = series_per_tested
        self._reserved = 0.0  # seconds that the members accepted so far will need to forecast every series
        self._interrupted = threading.Event()

    def audition(self, candidates: dict[str, ForecastCandidate], windows: BacktestWindows) -> dict[str, ForecastTrial]:
        """Run every candidate in the first window. Gives the trials of those that it leaves without weight."""
        # Under a time limit, the quick models must finish before the slow ones begin.
        if len(windows.pasts) < 2 or len(candidates) < 2 or math.isfinite(self._limit):
            return {}
        stop = self._interrupted.is_set

        def attempt(name: str) -> None:
            self._advance(name, candidates[name].model, windows.pasts[0], stop, stop)

        map_in_threads(attempt, list(candidates)[::-1], self._threads, self._interrupted)
        trials = {name: windows.trial(candidate, self._answers[name]) for name, candidate in candidates.items()}
        # Only what was known at the second cutoff has a say, or the later windows' scores would be flattered.
        blend = windows.learn(list(trials.values()), windows.pasts[1], windows.cutoffs[1])
        needs = blend.for_kinds(windows.pasts[1].kinds).needs
        self._idle = [name for name, needed in zip(trials, needs, strict=True) if not needed]
        return {name: trials[name] for name in self._idle}

    def backtest(self, candidates: dict[str, ForecastCandidate], windows: BacktestWindows) -> dict[str, ForecastTrial]:
        """The trials of the candidates that leave time to forecast every series. The first one is never skipped."""
        names = [name for name in candidates if name not in self._idle]
        # Without a limit, the slow members start first so that the threads finish together.
        order = names if math.isfinite(self._limit) else names[::-1]

        def attempt(name: str) -> ForecastTrial | None:
            return self._try(name, candidates[name], windows, name == names[0])

        found = dict(zip(order, map_in_threads(attempt, order, self._threads, self._interrupted), strict=True))
        self._skipped = [name for name in names if not found[name]]
        return {name: trial for name in names if (trial := found[name])}

    def _advance(self, name: str, model: Model, past: TrainingWindow, stop_fitting: Stop, stop_asking: Stop) -> float:
        """Forecast one more window. Gives the seconds that as many other series would take."""
        began = time.monotonic()
        self._states[name] = state = past.fit(model, self._states.get(name), stop_fitting)
        asking_began = time.monotonic() if model.pooled else began
        self._answers[name].append(past.ask(model, state, stop_asking))
        self.seconds[name] += time.monotonic() - began
        self._progress.advance(f"Backtesting {name}")
        return time.monotonic() - asking_began

    def _try(
        self, name: str, candidate: ForecastCandidate, windows: BacktestWindows, required: bool
    ) -> ForecastTrial | None:
        must_stop, answers, asking = self._stopper(_BACKTEST_SHARE), self._answers[name], 0.0
        for past in windows.pasts[len(answers) :]:
            if self._interrupted.is_set() or (must_stop() and not required):
                return None
            stop_asking = self._interrupted.is_set if required else must_stop
            asking = self._advance(name, candidate.model, past, must_stop, stop_asking)
            if must_stop() and answers[-1][1].any() and not required:
                return None
        needs = asking * self._series_per_tested
        if not required and time.monotonic() + self._reserved + needs > self._began + self._limit:
            return None
        self._reserved += needs
        return windows.trial(candidate, self._answers.pop(name))

    def fit_pooled(self, models: dict[str, Model], present: TrainingWindow) -> dict[str, State]:
        must_stop = self._stopper(_TRAINING_SHARE)

        def fit(name: str) -> State:
            began = time.monotonic()
            state = present.fit(models[name], self._states.get(name), must_stop)
            self.seconds[name] += time.monotonic() - began
            if must_stop() and models[name].trains_in_rounds:
                self._cut_short.append(name)
            self._progress.advance(f"Fitting {name}")
            return state

        names = [name for name, model in models.items() if model.pooled][::-1]
        return dict(zip(names, map_in_threads(fit, names, self._threads, self._interrupted), strict=True))

    def notes(self) -> list[Note]:
        skipped = [wording.models_skipped(self._skipped, self._limit)] if self._skipped else []
        skipped += [wording.models_idle(self._idle)] if self._idle else []
        return skipped + ([wording.models_cut_short(self._cut_short)] if self._cut_short else [])

    def _stopper(self, share: float) -> Stop:
        deadline = self._began + share * self._limit
        return lambda: self._interrupted.is_set() or time.monotonic() + self._reserved > deadline
