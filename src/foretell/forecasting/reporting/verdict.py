"""The top of a forecast's report, in plain words: how far off it tends to be, and whether to trust its band."""

import math
from typing import Any

import numpy as np

from foretell.data.calendar import Calendar
from foretell.forecasting.reporting.scores import Scores
from foretell.report.blocks import Figure, Tone
from foretell.report.words import MISSING, counted, number, percent

BAND = 0.8
_TIE = 0.02  # errors this close to the naive forecast's count as the same
_FEW_VALUES = 12
_LARGER_UNITS = (("second", "minute", 60, 2), ("minute", "hour", 60, 2), ("hour", "day", 24, 3))


def span(calendar: Calendar, steps: int) -> str:
    """Such as "12 months"."""
    if calendar.twice_monthly:
        return counted(steps, "half-month")
    if calendar.unit == "step":
        return counted(steps, "step")
    count, unit = steps * calendar.count, str(calendar.unit)
    if calendar.within_day and calendar.open_steps:
        return counted(count, f"open {unit}")
    for small, large, size, least in _LARGER_UNITS:
        if unit == small and count % size == 0 and count >= least * size:
            count, unit = count // size, large
    return counted(count, unit.replace("_", " "))


def next_span(calendar: Calendar, steps: int) -> str:
    return f"next {span(calendar, steps).removeprefix('1 ')}"


def moment(calendar: Calendar, position: int) -> str:
    if calendar.months and calendar.kind != "integer":
        return calendar.times(np.array([position]))[0].strftime("%B %Y")
    return calendar.label(position)


def naive_rule(calendar: Calendar) -> str:
    if calendar.season == 1:
        return "repeats the last value"
    return f"repeats the last {span(calendar, calendar.season)}"


def judge(scores: Scores, ensemble: dict[str, Any]) -> tuple[str, list[Figure]]:
    """The verdict and the headline figures. `ensemble` is its row of the leaderboard."""
    if not scores.compared:
        verdict = (
            "The history is too short to test this forecast against, so its accuracy is unknown. "
            "Treat it, and its band, as a rough guide."
        )
        return verdict, [Figure("Typical error", "Unknown", "too little history to test", "caution"), *_outlook(scores)]
    parts = [
        _typical_error(scores),
        _against_naive(scores, ensemble["versus_naive"]),
        _band_held(ensemble["coverage"], scores.compared),
    ]
    sentences = [sentence for sentence, _ in parts]
    if scores.compared < _FEW_VALUES:
        sentences.append(f"This rests on only {counted(scores.compared, 'past value')}, so it is a rough guide.")
    return " ".join(sentences), [*(figure for _, figure in parts), *_outlook(scores)]


def _typical_error(scores: Scores) -> tuple[str, Figure]:
    error = number(float(np.nanmedian(scores.error)))
    share = percent(float(np.nanmedian(scores.share))) if scores.has_true_zero else None
    if len(scores.panel) == 1:
        amount = f"{error}, or {share}" if share else error
        sentence = f"Tested on past values it had not seen, the forecast was typically off by {amount}."
        detail = f"{error} on average, either way" if share else "on average, either way"
    else:
        sentence = (
            f"Tested on past values it had not seen, the forecast of a typical series was off by {share or error}."
        )
        detail = f"the median of {counted(int(np.isfinite(scores.error).sum()), 'series', 'series')}"
    return sentence, Figure("Typical error", share or error, detail)


def _against_naive(scores: Scores, versus: float | None) -> tuple[str, Figure]:
    naive, label = f"the naive forecast, which {naive_rule(scores.panel.calendar)}", "Against naive"
    if versus is None:
        sentence = f"The history varies too little to compare it with {naive}."
        return sentence, Figure(label, MISSING, "nothing to compare")
    if len(scores.panel) == 1:
        detail = f"naive {naive_rule(scores.panel.calendar)}"
    else:
        detail = f"better on {(scores.versus_naive < 1).sum():,} of {np.isfinite(scores.versus_naive).sum():,} series"
    gap = percent(abs(1 - versus))
    if abs(1 - versus) < _TIE:
        return f"That is about the same as {naive}.", Figure(label, "The same", detail)
    if versus < 1:
        return f"That is {gap} less error than {naive}.", Figure(label, f"{gap} better", detail, "good")
    return f"That is {gap} more error than {naive}.", Figure(label, f"{gap} worse", detail, "caution")


def _band_held(coverage: float, compared: int) -> tuple[str, Figure]:
    # Neighbouring errors move together, so chance alone takes the share further than independent values would.
    leeway = min(0.15, max(0.05, 2 * math.sqrt(BAND * (1 - BAND) / compared)))
    tone: Tone
    if coverage < BAND - leeway:
        meaning, tone = "so expect more surprises than it shows", "caution"
    elif coverage > BAND + leeway:
        meaning, tone = "so it errs on the safe side", "neutral"
    else:
        meaning, tone = "about as it should", "good"
    sentence = f"The 80% band held {percent(coverage)} of the time, {meaning}."
    return sentence, Figure("The 80% band held", percent(coverage), f"of {counted(compared, 'past value')}", tone)


def _outlook(scores: Scores) -> list[Figure]:
    calendar = scores.panel.calendar
    label, earlier = f"The {next_span(calendar, scores.horizon)}", f"on {span(calendar, scores.look_back)} earlier"
    changes = scores.change[np.isfinite(scores.change)]
    change = percent(float(np.median(changes)), signed=True) if len(changes) else None
    if len(scores.panel) > 1:
        return [Figure(label, change, f"{earlier}, for a typical series")] if change else []
    details = ["on average" if scores.horizon > 1 else "", f"{change} {earlier}" if change else ""]
    return [Figure(label, number(scores.outlook[0]), "; ".join(filter(None, details)))]
