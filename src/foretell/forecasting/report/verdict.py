"""The top of a forecast's report, in plain words: how far off it tends to be, and whether to trust its band."""

import math
from typing import Any

import numpy as np

from foretell.forecasting.report.scores import Scores
from foretell.notes.forecasting import time_of_year_untested
from foretell.report.blocks import Figure, Tone
from foretell.series.calendar import naive_rule
from foretell.words import MISSING, counted, number, percent

_AIM = 0.8  # the share of values that the band should hold
_TIE = 0.02  # errors this close to the naive forecast's count as the same
_FEW_VALUES = 12


def judge(scores: Scores, ensemble: dict[str, Any], parts: int, one_unit: bool) -> tuple[str, list[Figure]]:
    """The verdict and its figures. `ensemble` is its row of the leaderboard; series after the `parts` are totals."""
    if not scores.compared:
        verdict = (
            "The history is too short to test this forecast against, so its accuracy is unknown. "
            "Treat it, and its band, as a rough guide."
        )
        return verdict, [Figure("Typical error", "Unknown", "too little history to test", "caution")]
    if one_unit and parts > 1:
        missed, naive, size = scores.pooled(parts)
        error = _pooled_error(scores, missed, size)
        versus = missed / naive if naive > 1e-9 * size else None
    else:
        error, versus = _typical_error(scores), ensemble["versus_naive"]
    told = [error, _against_naive(scores, versus), _band_held(ensemble["coverage"], scores.compared)]
    sentences = [sentence for sentence, _ in told]
    if len(scores.panel) > parts and np.isfinite(scores.error[-1]):
        off = percent(scores.share[-1]) if scores.percentages_fit else number(scores.error[-1])
        sentences.append(f"The grand total was off by {off}.")
    sentences += [note for note in scores.backtest.notes if note.code == time_of_year_untested.__name__]
    if scores.compared < _FEW_VALUES:
        sentences.append(f"This rests on only {counted(scores.compared, 'past value')}, so it is a rough guide.")
    return " ".join(sentences), [figure for _, figure in told]


def _pooled_error(scores: Scores, missed: float, size: float) -> tuple[str, Figure]:
    fits = scores.percentages_fit and size > 0
    amount, how = (percent(missed / size), "weighted by volume") if fits else (number(missed), "on average")
    sentence = f"Tested on past values it had not seen, a series' forecast was off by {amount}, {how}."
    return sentence, Figure("Typical error", amount, how, facts={"number": missed / size if fits else missed})


def _typical_error(scores: Scores) -> tuple[str, Figure]:
    error = number(float(np.nanmedian(scores.error)))
    share = percent(float(np.nanmedian(scores.share))) if scores.percentages_fit else None
    if len(scores.panel) == 1:
        amount = f"{error}, or {share}" if share else error
        sentence = f"Tested on past values it had not seen, the forecast was typically off by {amount}."
        detail = f"{error} on average, either way" if share else "on average, either way"
    else:
        sentence = (
            f"Tested on past values it had not seen, the forecast of a typical series was off by {share or error}."
        )
        detail = f"the median of {counted(int(np.isfinite(scores.error).sum()), 'series')}"
    exact = float(np.nanmedian(scores.share if share else scores.error))
    return sentence, Figure("Typical error", share or error, detail, facts={"number": exact})


def _against_naive(scores: Scores, versus: float | None) -> tuple[str, Figure]:
    naive, label = f"the naive forecast, which {naive_rule(scores.panel.calendar)}", "Against naive"
    if versus is None:
        sentence = f"The history varies too little to compare it with {naive}."
        return sentence, Figure(label, MISSING, "nothing to compare")
    if len(scores.panel) == 1:
        detail = f"naive {naive_rule(scores.panel.calendar)}"
    else:
        detail = f"better on {(scores.versus_naive < 1).sum():,} of {np.isfinite(scores.versus_naive).sum():,} series"
    gap, facts = percent(abs(1 - versus)), {"number": versus}
    if abs(1 - versus) < _TIE:
        return f"That is about the same as {naive}.", Figure(label, "The same", detail, facts=facts)
    if versus < 1:
        return f"That is {gap} less error than {naive}.", Figure(label, f"{gap} better", detail, "good", facts)
    return f"That is {gap} more error than {naive}.", Figure(label, f"{gap} worse", detail, "caution", facts)


def _band_held(coverage: float, compared: int) -> tuple[str, Figure]:
    # Neighbouring errors move together, so chance alone takes the share further than independent values would.
    leeway = min(0.15, max(0.05, 2 * math.sqrt(_AIM * (1 - _AIM) / compared)))
    tone: Tone
    if coverage < _AIM - leeway:
        meaning, tone = "so expect more surprises than it shows", "caution"
    elif coverage > _AIM + leeway:
        meaning, tone = "so it errs on the safe side", "neutral"
    else:
        meaning, tone = "about as it should", "good"
    sentence = f"The 80% band held {percent(coverage)} of the time, {meaning}."
    return sentence, Figure(
        "The 80% band held", percent(coverage), f"of {counted(compared, 'past value')}", tone, {"number": coverage}
    )
