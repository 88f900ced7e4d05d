"""What the drivers do to the forecast that was given, found by asking its ensemble what if."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.forecasting import pipeline
from foretell.models.base import Task

# Columns of the drivers, and the values that they take over the horizon: one, or one for each step.
WhatIf: TypeAlias = dict[int, Floats | float]


def ask_what_if(forecast: pipeline.Forecast, series: Integers, questions: list[list[WhatIf]]) -> list[list[Floats]]:
    """For each of the `series`, the forecast [horizon] under each of its questions."""
    panel, horizon = forecast.dataset.panel.take(series), forecast.dataset.grid_horizon
    answers: list[list[Floats]] = [[] for _ in series]
    options = replace(forecast.options, progress=False)
    for turn in range(max(map(len, questions), default=0)):
        asked = np.array([index for index, own in enumerate(questions) if turn < len(own)])
        some = panel.take(asked)
        assert some.drivers is not None
        rows = some.lengths + horizon
        drivers = replace(
            some.drivers, values=some.drivers.values[spans(some.drivers.starts, rows)], starts=offsets(rows)
        )
        for index, end in zip(asked, np.cumsum(rows), strict=True):
            for column, values in questions[index][turn].items():
                drivers.values[end - horizon : end, column] = values
        task, ensemble = Task(horizon, options.seed, options.threads), forecast.ensemble.take(series[asked])
        means = pipeline.predict(ensemble, replace(some, drivers=drivers), task, options)[1].mean
        for index, mean in zip(asked, means, strict=True):
            answers[index].append(mean)
    return answers


@dataclass(frozen=True, eq=False)
class Probe:
    """Two what-ifs, whose difference over `steps` of the horizon, times `scale`, is the effect that `opening` names."""

    source: str
    opening: str  # such as "A rise of 0.1 in price"
    before: WhatIf
    after: WhatIf
    steps: Integers
    scale: float = 1.0
    sign: float = 0.0  # of the effect in the history, which the forecast must share for it to be told
    closing: str = ""


def probes_of(
    forecast: pipeline.Forecast,
    series: int,
    clear: dict[int, float],
    knee: tuple[int, float] | None,
    open_steps: Integers,
) -> Iterator[Probe]:
    """For the driver that has a `knee`, and for the columns whose effects are `clear` in the history, by their sign."""
    panel, horizon = forecast.dataset.panel, forecast.dataset.grid_horizon
    assert panel.drivers is not None
    columns, rows = panel.drivers.columns, panel.drivers.values[panel.drivers.starts[series] :]
    past, ahead = rows[: panel.lengths[series]], rows[panel.lengths[series] :][:horizon]
    if knee:
        (index, at), name = knee, columns[knee[0]].name
        step, (low, high) = _round_step(past[:, index]), np.nanquantile(past[:, index], [0.02, 0.99]).tolist()
        for side, move, edge in (("Below", "fall", low), ("Above", "rise", high)):
            opening = f"{side} {round(at / step) * step:,.6g}, a {move} of {step:,g} in {name}"
            scale = step / max(abs(edge - at), 1e-9 * step)
            yield Probe(columns[index].source, opening, {index: at}, {index: edge}, open_steps, scale)
    for index, sign in clear.items():
        column, known = columns[index], past[:, index][np.isfinite(past[:, index])]
        if knee and index == knee[0]:
            continue
        if column.kind == "event":
            when = np.flatnonzero(ahead[:, index] > 0)[:1] if ahead[:, index].any() else open_steps[:1]
            yield Probe(
                column.source,
                column.name,
                {index: 0.0},
                {index: np.isin(np.arange(horizon), when) * 1.0},
                when,
                1,
                sign,
            )
        elif column.kind == "category":
            siblings = [other for other, own in enumerate(columns) if own.source == column.source]
            usual: WhatIf = {other: float(np.nanmean(past[:, other])) for other in siblings}
            chosen: WhatIf = {other: float(other == index) for other in siblings}
            yield Probe(column.source, column.name, usual, chosen, open_steps, 1, sign, ", compared with the average")
        elif np.isin(known, (0, 1)).all():
            yield Probe(column.source, f"When {column.name} is on, it", {index: 0.0}, {index: 1.0}, open_steps, 1, sign)
        else:
            step, planned = _round_step(known), np.where(np.isnan(ahead[:, index]), known.mean(), ahead[:, index])
            opening = f"A rise of {step:,g} in {column.name}"
            yield Probe(
                column.source, opening, {index: planned - step / 2}, {index: planned + step / 2}, open_steps, 1, sign
            )


def _round_step(values: Floats) -> float:
    return float(10.0 ** np.round(np.log10(np.nanstd(values)) - 0.6))
