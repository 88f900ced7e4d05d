"""Regression of each series on its own last values, by least squares or any scikit-learn regressor."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foretell.arrays import Floats, Integers, spans
from foretell.errors import InputError, require_choice, require_whole_number
from foretell.kernels.threads import serial_blas
from foretell.lazy import importing, no_warnings
from foretell.models.base import Model, Prediction, State, Task, choice_notes
from foretell.models.statistical.per_series import straying_room
from foretell.notes import Note
from foretell.series.panel import Panel

_LONGEST_WINDOW = 2000
_LONGEST_CHOSEN_WINDOW = 200
_MOST_CELLS = 10_000_000  # of one series' lagged table; older rows are left out
_BACKTEST_HISTORY, _BACKTEST_ORIGINS = 3000, 24
_FEWEST_ROWS = 2


class FittedRegressor(Protocol):
    def predict(self, inputs: Floats, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class LeastSquares:
    coefficients: Floats  # the intercept, then one for each input

    def predict(self, inputs: Floats, /) -> Floats:
        return self.coefficients[0] + inputs @ self.coefficients[1:]


def check_regressor(regressor: Any) -> None:
    with importing:
        from sklearn.base import is_classifier

    usable = all(hasattr(regressor, method) for method in ("fit", "predict", "get_params", "__sklearn_tags__"))
    if not usable or isinstance(regressor, type) or is_classifier(regressor):
        raise InputError(
            f"AutoRegression's regressor is {regressor!r}. "
            "Give a scikit-learn regressor, such as Ridge(), or leave it out for least squares."
        )


def fit_regressor(regressor: Any, inputs: Floats, target: Floats, seed: int) -> FittedRegressor | None:
    """A fitted copy of `regressor`, or least squares for None. None where it refuses these rows, as too few."""
    if regressor is None:
        return _fit_least_squares(inputs, target)
    with importing:
        from sklearn.base import clone

    copy = clone(regressor)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    copy.set_params(**dict.fromkeys(unseeded, seed))
    try:
        copy.fit(np.array(inputs), np.array(target))
        copy.predict(inputs[-1:])  # nearest neighbours count their rows only now
    except TypeError as error:  # scikit-learn's error for a bad setting is both this and a ValueError
        raise InputError(f"AutoRegression's regressor cannot be fitted: {error} Correct its settings.") from error
    except ValueError:
        return None
    return copy


def _fit_least_squares(inputs: Floats, target: Floats) -> LeastSquares:
    centres, level = inputs.mean(axis=0), target.mean()
    centred = inputs - centres
    scale = np.abs(centred).max() or 1.0
    centred /= scale
    products = centred.T @ centred
    # Too small to move a sound fit; it settles flat, collinear and too few rows on the smallest coefficients.
    products.flat[:: len(products) + 1] += 1e-10 * (products.trace() + 1)
    slopes = np.linalg.solve(products, centred.T @ ((target - level) / scale))
    return LeastSquares(np.concatenate([[level - centres @ slopes], slopes]))


@dataclass(frozen=True, eq=False)
class LaggedTable:
    """The rows that the one-step regressions were trained on."""

    series: Integers  # [rows]; index into the panel
    positions: Integers  # [rows]; the target's calendar position
    lags: Floats  # [rows, widest window]; column k is lag k + 1, NaN beyond the series' own window
    target: Floats  # [rows]
    fitted: Floats  # [rows]


@dataclass(frozen=True)
class AutoRegression(Model):
    """Regression of each series on its own last values.

    Args:
        window: How many past values to use, up to 2,000; or a list to choose from by a backtest within each series.
            The leaderboard then has a row for each.
            By default, the list is 1, 2, 4, 8, and one or two seasons plus a step, up to 200.
        regressor: A scikit-learn regressor, which sees raw values, oldest first. By default, least squares.
        strategy: "recursive" feeds one regression its own forecasts; "direct" fits one for each step ahead.
    """

    name: ClassVar[str] = "autoregression"
    knows_spread: ClassVar[bool] = False

    window: int | Sequence[int] | None = None
    regressor: Any = None
    strategy: str = "recursive"

    def __post_init__(self) -> None:
        require_choice("AutoRegression's strategy", self.strategy, ("recursive", "direct"))
        if self.regressor is not None:
            check_regressor(self.regressor)
        if self.window is not None:
            object.__setattr__(self, "window", _checked_window(self.window))

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        candidates = self._candidates(panel)
        leads = task.horizon if self.strategy == "direct" else 1
        windows = np.zeros(len(panel), dtype=np.int64)  # 0 where nothing could be fitted
        coefficients = np.zeros((len(panel), leads, 1 + candidates[-1]))
        estimators = np.empty(len(panel), dtype=object)
        with serial_blas(), no_warnings():
            for index in range(len(panel)):
                series = panel.series(index)
                window = self._choose_window(series, candidates, task)
                fitted = self._fit_leads(_training_span(series, window), window, task.horizon, task.seed)
                windows[index], estimators[index] = window if fitted else 0, fitted
                for lead, regression in enumerate(fitted):
                    if isinstance(regression, LeastSquares):
                        coefficients[index, lead, : 1 + window] = regression.coefficients
        learned = {"coefficients": coefficients} if self.regressor is None else {"estimators": estimators}
        return {"windows": windows} | learned

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        mean = np.full((len(panel), task.horizon), np.nan)
        with serial_blas(), no_warnings():
            for index in np.flatnonzero((state["windows"] > 0) & (state["windows"] <= panel.lengths)).tolist():
                series, window = panel.series(index), state["windows"][index]
                mean[index] = self._forecast(_regressions(state, index), series[None, -window:], series, task.horizon)
        return Prediction(mean)

    def choices(self, state: State) -> list[Note]:
        windows = state["windows"]
        return [] if isinstance(self.window, int) else choice_notes(self, "window", windows, windows > 0)

    def sweep(self) -> dict[str, Model]:
        """Each window of a list."""
        windows = self.window if isinstance(self.window, Sequence) and len(self.window) > 1 else ()
        return {f"window {window}": replace(self, window=window) for window in windows}

    def lagged_table(self, state: State, panel: Panel) -> LaggedTable:
        """The rows of `panel` that the one-step regressions in `state` were trained on."""
        windows = state["windows"]
        tables = {
            index: sliding_window_view(_training_span(panel.series(index), window), window + 1)
            for index, window in enumerate(windows.tolist())
            if 0 < window < panel.lengths[index]
        }
        counts = np.array([len(tables.get(index, ())) for index in range(len(panel))])
        lags = np.full((counts.sum(), windows.max()), np.nan)
        target, fitted = np.empty((2, counts.sum()))
        for index, end in zip(tables, np.cumsum(counts[counts > 0]), strict=True):
            rows, inputs = slice(end - counts[index], end), tables[index][:, :-1]
            lags[rows, : windows[index]], target[rows] = inputs[:, ::-1], tables[index][:, -1]
            fitted[rows] = np.ravel(_regressions(state, index)[0].predict(inputs))
        series = np.repeat(np.arange(len(panel)), counts)
        return LaggedTable(series, spans(panel.last + 1 - counts, counts), lags, target, fitted)

    def _candidates(self, panel: Panel) -> list[int]:
        if self.window is not None:
            return sorted(self.window) if isinstance(self.window, Sequence) else [self.window]
        seasonal = [round(cycles * season) + 1 for season in panel.calendar.seasons for cycles in (1, 2)]
        return sorted({1, 2, 4, 8, *(window for window in seasonal if window <= _LONGEST_CHOSEN_WINDOW)})

    def _choose_window(self, series: Floats, candidates: list[int], task: Task) -> int:
        """The least absolute error from origins in the last quarter, after training on the rest."""
        series = series[-max(_BACKTEST_HISTORY, 5 * candidates[-1]) :]
        cutoff = len(series) - len(series) // 4
        horizon = min(task.horizon, len(series) - cutoff)
        # Users' own windows are tried wherever they can be fitted; ours, only with rows to spare.
        affordable = [window for window in candidates if cutoff >= (3 * window if self.window is None else window)]
        if len(affordable) < 2 or horizon == 0:
            return candidates[0]
        origins = np.unique(np.linspace(cutoff, len(series) - horizon, _BACKTEST_ORIGINS).astype(np.int64))[:, None]
        past, actual = series[:cutoff], series[origins + np.arange(horizon)]
        errors = np.full(len(affordable), np.inf)
        for index, window in enumerate(affordable):
            if fitted := self._fit_leads(past, window, horizon, task.seed):
                forecasts = self._forecast(fitted, series[origins + np.arange(-window, 0)], past, horizon)
                errors[index] = np.nan_to_num(np.abs(forecasts - actual).mean(), nan=np.inf)
        # Among errors that differ only by rounding, the shortest window.
        return affordable[int(np.argmax(errors <= errors.min() + 1e-5 * np.abs(series).mean()))]

    def _fit_leads(self, series: Floats, window: int, horizon: int, seed: int) -> list[FittedRegressor]:
        """One regression, or one for each lead; none if the series is too short for them."""
        leads = horizon if self.strategy == "direct" else 1
        if len(series) - window - leads + 1 < _FEWEST_ROWS:
            return []
        inputs = sliding_window_view(series, window)
        fitted = []
        for lead in range(1, leads + 1):
            regression = fit_regressor(self.regressor, inputs[:-lead], series[window + lead - 1 :], seed)
            if regression is None:
                return []
            fitted.append(regression)
        return fitted

    def _forecast(self, fitted: Sequence[FittedRegressor], inputs: Floats, past: Floats, horizon: int) -> Floats:
        """[origins, horizon], from the `inputs` [origins, window] before each origin."""
        window = inputs.shape[1]
        # A regression on few rows or a spike can feed on itself.
        lowest, highest = np.asarray(past.min()), np.asarray(past.max())
        room = straying_room(lowest, highest, len(past), horizon)
        values = np.concatenate([inputs, np.empty((len(inputs), horizon))], axis=1)
        for lead in range(horizon):
            regression, start = (fitted[lead], 0) if self.strategy == "direct" else (fitted[0], lead)
            forecast = np.ravel(regression.predict(values[:, start : start + window]))
            values[:, window + lead] = np.minimum(np.maximum(forecast, lowest - room[lead]), highest + room[lead])
        return values[:, window:]


def _checked_window(window: Any) -> int | tuple[int, ...]:
    several = isinstance(window, Iterable) and not isinstance(window, str)
    windows = tuple(require_whole_number("AutoRegression's window", each) for each in (window if several else [window]))
    if not windows or max(windows) > _LONGEST_WINDOW:
        raise InputError(f"AutoRegression's window is {window!r}. Give one or more lengths up to {_LONGEST_WINDOW}.")
    return windows if several else windows[0]


def _training_span(series: Floats, window: int) -> Floats:
    return series[-(window + _MOST_CELLS // window) :]


def _regressions(state: State, index: int) -> Sequence[FittedRegressor]:
    if "estimators" in state:
        return state["estimators"][index]
    return [LeastSquares(row[: 1 + state["windows"][index]]) for row in state["coefficients"][index]]
