"""Run the members side by side, within the time limit."""

import math
import threading
import time
from dataclasses import dataclass

from foretell.forecasting.backtest import Windows
from foretell.forecasting.members import Opinion, Past
from foretell.forecasting.outcome import Settings
from foretell.kernels.threads import map_in_threads
from foretell.models.base import Model, State, Stop
from foretell.progress import Progress

# Of the time limit; the rest is for the final fits.
_BACKTEST_SHARE, _TRAINING_SHARE = 0.65, 0.9


@dataclass(frozen=True, eq=False)
class Trial:
    opinion: Opinion  # [windows, series]
    state: State | None  # from the last window, to start the final fit from


class Runner:
    def __init__(self, settings: Settings, began: float, series_per_tested: float, progress: Progress) -> None:
        self.seconds: dict[str, float] = {}
        self.cut_short: list[str] = []
        self._threads, self._progress = settings.threads, progress
        self._began, self._limit = began, settings.time_limit or math.inf
        self._series_per_tested = series_per_tested
        self._reserved = 0.0  # seconds that the members accepted so far will need to forecast every series
        self._interrupted = threading.Event()

    def backtest(self, models: dict[str, Model], windows: Windows) -> dict[str, Trial]:
        """The trials of the members that leave time to forecast every series. The first one is never skipped."""
        first = next(iter(models))
        # Without a limit, the slow members start first so that the threads finish together.
        order = list(models) if math.isfinite(self._limit) else list(models)[::-1]
        trials = map_in_threads(
            lambda name: self._try(name, models[name], windows, name == first), order, self._threads, self._interrupted
        )
        found = dict(zip(order, trials, strict=True))
        return {name: trial for name in models if (trial := found[name])}

    def _try(self, name: str, model: Model, windows: Windows, required: bool) -> Trial | None:
        must_stop = self._stopper(_BACKTEST_SHARE)
        began, state, opinions, asking = time.monotonic(), None, [], 0.0
        for past in windows.pasts:
            if self._interrupted.is_set() or (must_stop() and not required):
                return None
            fitting_began = time.monotonic()
            state = past.fit(model, state, must_stop)
            asking_began = time.monotonic() if model.pooled else fitting_began
            opinions.append(past.ask(model, state, self._interrupted.is_set if required else must_stop))
            if must_stop() and opinions[-1].failed.any() and not required:
                return None
            asking = time.monotonic() - asking_began
            self._progress.advance(f"Backtesting {name}")
        self.seconds[name] = time.monotonic() - began
        needs = asking * self._series_per_tested
        if not required and time.monotonic() + self._reserved + needs > self._began + self._limit:
            return None
        self._reserved += needs
        return Trial(windows.stacked(opinions), state)

    def fit_pooled(self, models: dict[str, Model], trials: dict[str, Trial], present: Past) -> dict[str, State]:
        must_stop = self._stopper(_TRAINING_SHARE)

        def fit(name: str) -> State:
            began = time.monotonic()
            state = present.fit(models[name], trials[name].state, must_stop)
            self.seconds[name] += time.monotonic() - began
            if must_stop() and models[name].trains_in_rounds:
                self.cut_short.append(name)
            self._progress.advance(f"Fitting {name}")
            return state

        names = [name for name, model in models.items() if model.pooled][::-1]
        return dict(zip(names, map_in_threads(fit, names, self._threads, self._interrupted), strict=True))

    def _stopper(self, share: float) -> Stop:
        deadline = self._began + share * self._limit
        return lambda: self._interrupted.is_set() or time.monotonic() + self._reserved > deadline
