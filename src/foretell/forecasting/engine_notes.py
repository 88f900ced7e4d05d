"""What the engine tells the user, counted and told once."""

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.forecasting.outcome import Backtest, Recipe
from foretell.series.panel import Panel

_NAMED = 3
_SHORT_HISTORY = 8


def _which(panel: Panel, chosen: Flags) -> str:
    if len(panel) == 1:
        return "the series"
    indices = np.flatnonzero(chosen)
    names = [" / ".join(map(str, panel.keys.row(int(index)))) for index in indices[:_NAMED] if panel.keys.width]
    rest = f" and {len(indices) - _NAMED:,} more" if len(indices) > _NAMED else ""
    return f"{len(indices):,} series ({', '.join(names)}{rest})"


def backtest_notes(
    backtest: Backtest, series: int, skipped: list[str], cut_short: list[str], time_limit: float | None
) -> list[str]:
    notes = []
    if skipped:
        notes.append(f"To stay near the time limit of {time_limit:g} s, these were skipped: {', '.join(skipped)}.")
    if cut_short:
        notes.append(f"To stay near the time limit, these stopped training early: {', '.join(cut_short)}.")
    if not len(backtest.cutoffs):
        return [*notes, "The history is too short to backtest, so there are no scores and the bands are rough."]
    if len(backtest.series) < series:
        notes.append(
            f"The backtest and the pooled models used a sample of {len(backtest.series):,} of {series:,} series."
        )
    tested = np.isfinite(backtest.actual).any(axis=2)
    if untested := int((~tested.any(axis=0)).sum()):
        notes.append(f"{untested:,} series had no values on both sides of a backtest cutoff, and went untested.")
    if flat := int((tested.any(axis=0) & ~(tested & np.isfinite(backtest.scale)).any(axis=0)).sum()):
        notes.append(f"The scaled error (MASE) is undefined for {flat:,} flat series, which it leaves out.")
    reached = np.flatnonzero(np.isfinite(backtest.actual).any(axis=(0, 1)))
    if len(reached) and reached[-1] + 1 < backtest.actual.shape[2]:
        notes.append(f"The history allowed backtests only {reached[-1] + 1} steps ahead; later steps are untested.")
    return notes


def forecast_notes(panel: Panel, recipe: Recipe, known: Floats, spikes: Floats, failed: dict[str, Flags]) -> list[str]:
    notes = []
    if (short := known < _SHORT_HISTORY).any():
        notes.append(
            f"There are fewer than {_SHORT_HISTORY} values in {_which(panel, short)}: "
            "such a short history gives only a rough forecast."
        )
    if (spiked := np.isfinite(spikes)).any():
        index = int(spiked.argmax())
        position = int(spikes[index])
        value = panel.series(index)[position - panel.first[index]]
        notes.append(
            f"The models left out a lone value far outside all the others in {_which(panel, spiked)}: "
            f"{'in the first, ' if spiked.sum() > 1 else ''}{value:,.10g} at {panel.calendar.label(position)}."
        )
    stand_in = "the seasonal naive forecast" if len(failed) == 1 else "the other models, or else seasonal naive,"
    alike: dict[str, list[str]] = {}
    for name, where in failed.items():
        if where.any():
            alike.setdefault(_which(panel, where), []).append(name)
    notes += [
        f"{', '.join(names)} had too little history or failed on {which}; {stand_in} served as the fallback."
        for which, names in alike.items()
    ]
    if panel.drivers is not None and not any(model.uses_drivers for model in recipe.models.values()):
        notes.append("No model in this forecast uses drivers or holidays, so they do not affect it.")
    return notes
