"""What a saved forecast holds. It keeps each distribution's knots, so its size does not grow with the quantiles."""

from typing import Any, TypeAlias

import numpy as np
import polars as pl

from foretell.evaluation.outcomes import Issued
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.ensemble import KINDS, Blend, Ensemble, Member
from foretell.forecasting.explaining import Account, PartsAhead
from foretell.forecasting.judging.peers import LEADS, Peers
from foretell.forecasting.learning.backtest import BASELINE, ENSEMBLE, Backtest
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.past import past_forecasts, with_past_forecasts
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.report.outlook import Heading
from foretell.forecasting.totals.hierarchy import find_hierarchy, stack_totals
from foretell.forecasting.window import TrainingWindow
from foretell.models.base import LEVELS, State, Task
from foretell.models.schema import MODEL
from foretell.saving.archive import damage_reported
from foretell.saving.schema import (
    FLAG,
    NOTES,
    NUMBER,
    TEXT,
    WHOLE,
    Array,
    Converted,
    ListOf,
    MapOf,
    Maybe,
    Record,
    Value,
    require,
)
from foretell.series.cleaning.grid import StepGrid
from foretell.series.keys import series_count
from foretell.series.schema import DATASET, KEYS


def _distribution(*leading: str) -> Record:
    return Record(
        Distribution,
        mean=Array("f", *leading),
        quantiles=Array("f", *leading, "knots"),
        support=Array("f", *leading[:-1], 3),
        knots=Converted(Array("f", "knots"), load=_ascending),
    )


def _ascending(knots: Any) -> Any:
    require(len(knots) > 1 and 0.5 in knots and (np.diff([0, *knots, 1]) > 0).all(), "they are out of order")
    return knots


def _listed_estimators(state: State) -> State:
    """Arrays of a user's estimators become lists, which the archive takes."""
    return {name: entry.tolist() if _holds(entry, "O") else entry for name, entry in state.items()}


def _estimators_in_rows(state: State) -> State:
    """Each series has a list of them."""
    listed = {name: entry for name, entry in state.items() if isinstance(entry, list)}
    return state | {name: np.fromiter(entry, object, len(entry)) for name, entry in listed.items()}


def _holds(entry: Any, kinds: str) -> bool:
    return isinstance(entry, np.ndarray) and entry.dtype.kind in kinds


_OPTIONS = Record(
    ForecastOptions,
    levels=ListOf(NUMBER, tuple),
    bounds=Maybe(ListOf(Maybe(NUMBER), tuple)),
    models=Maybe(ListOf(MODEL, tuple)),
    preset=TEXT,
    hierarchy=FLAG,
    trust_end=FLAG,
    windows=Maybe(WHOLE),
    cutoffs=Maybe(ListOf(TEXT, tuple)),
    window_length=Maybe(WHOLE),
    time_limit=Maybe(NUMBER),
    seed=WHOLE,
)
_WEIGHTS = Array("f", KINDS, "members")
_ENSEMBLE = Record(
    Ensemble,
    # A state's entries are its design's business, and are read only by that design.
    members=MapOf(
        Record(Member, model=MODEL, state=Converted(Value(dict), _listed_estimators, _estimators_in_rows), design=WHOLE)
    ),
    blend=Record(
        Blend,
        median_weights=_WEIGHTS,
        mean_weights=_WEIGHTS,
        spread_weights=_WEIGHTS,
        stretch=Array("f", KINDS, None, len(LEVELS)),
    ),
    peers=Record(
        Peers,
        profiles=ListOf(Array("f", None)),
        spread=Array("f", len(LEADS)),
        length=NUMBER,
        odd_steps=WHOLE,
        end=WHOLE,
    ),
    learned_at=WHOLE,
    signatures=Maybe(Array("f", "forecast series")),
    design=WHOLE,
)
_BACKTEST = Record(
    Backtest,
    series=Array("i", "tested"),
    cutoffs=Array("i", "windows"),
    actual=Array("f", "windows", "tested", "horizon"),
    scale=Array("f", "windows", "tested"),
    forecasts=MapOf(_distribution("windows", "tested", "horizon")),
    leaderboard=Value(pl.DataFrame),
    notes=NOTES,
)


def _issued(keys: pl.DataFrame, grid: StepGrid) -> Issued:
    fits = (grid.lengths >= 0).all() and (series_count(keys), grid.lengths.sum()) == (
        len(grid.first),
        len(grid.values.T),
    )
    require(fits, "a replaced forecast does not fit its series")
    return Issued(keys, grid)


_ISSUED = Record(
    _issued,
    keys=KEYS,
    grid=Record(StepGrid, first=Array("i", "issued"), lengths=Array("i", "issued"), values=Array("f", 3, None)),
)

_Saved: TypeAlias = tuple[Forecast, Heading, Account | None, PartsAhead | None]


def _parts(saved: _Saved) -> dict[str, Any]:
    forecast, heading, account, ahead = saved
    return vars(forecast) | {
        "past": past_forecasts(forecast.dataset),
        "heading": heading,
        "account": account,
        "parts": ahead,
    }


def _whole(parts: dict[str, Any]) -> _Saved:
    """Stack the totals and past drivers on again, and check what the shapes alone cannot say."""
    given, past, backtest, ensemble = parts["given"], parts.pop("past"), parts["backtest"], parts["ensemble"]
    hierarchy = find_hierarchy(given.keys) if parts["options"].hierarchy else None
    dataset = stack_totals(given, hierarchy) if hierarchy else given
    count, horizon = len(dataset.panel), given.grid_horizon
    rows = (dataset.panel.lengths + horizon).sum()
    require(
        getattr(past, "shape", None) == ((rows, len(given.past)) if given.past else None), "past drivers do not fit"
    )
    require(parts["distribution"].mean.shape == (count, horizon), "the forecasts do not fit the series")
    require(((backtest.series >= 0) & (backtest.series < count)).all(), "the backtest does not fit the series")
    require({ENSEMBLE, BASELINE} <= set(backtest.forecasts), "the backtest lacks a model")
    require(len(ensemble.members) == ensemble.blend.mean_weights.shape[1], "the weights do not fit the members")
    heading, account, ahead = (parts.pop(name) for name in ("heading", "account", "parts"))
    return Forecast(dataset=with_past_forecasts(dataset, past), hierarchy=hierarchy, **parts), heading, account, ahead


FORECAST = Converted(
    Record(
        dict,
        options=_OPTIONS,
        given=DATASET,
        past=Maybe(Array("f", None, None)),
        ensemble=_ENSEMBLE,
        backtest=_BACKTEST,
        distribution=_distribution("forecast series", "horizon"),
        notes=NOTES,
        replaced=ListOf(_ISSUED, tuple),
        heading=Record(Heading, made=TEXT, bands=Maybe(Array("f", None, 2))),
        account=Maybe(
            Record(
                Account,
                effects=MapOf(ListOf(TEXT)),
                positions=Array("i", "steps"),
                history=MapOf(Array("f", "steps")),
                future=MapOf(Array("f", "horizon")),
            )
        ),
        parts=Maybe(
            Record(
                PartsAhead,
                future=MapOf(Array("f", "forecast series", "horizon")),
                multiplicative=Array("b", "forecast series"),
            )
        ),
    ),
    _parts,
    _whole,
)


def check_states(forecast: Forecast) -> None:
    """Kernels trust the shapes they are given, so a loaded state must be laid out as one fitted to a few values is."""
    if forecast.ensemble.retired:
        return
    panel = forecast.dataset.panel
    probe = TrainingWindow(panel.take(slice(0, 1)).tail(8), Task(forecast.given.grid_horizon), forecast.options)
    with damage_reported("The saved forecast"):
        for name, member in forecast.ensemble.members.items():
            state = member.state or {}
            if member.model.pooled:
                probe.ask(member.model, state)
            else:
                require(all(len(entry) == len(panel) for entry in state.values()), f"{name} does not fit the series")
                require(_layout(state) == _layout(probe.fit(member.model)), f"{name} is not laid out as it should be")


def _layout(state: State) -> dict[str, Any]:
    return {name: (entry.shape[1:], entry.dtype.kind) for name, entry in state.items() if _holds(entry, "fiub")}
