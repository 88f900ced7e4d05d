"""Format 1 kept notes as bare sentences. Those that a program or a report looks for are known by their words."""

from typing import Any

_WARNINGS = {
    "may be a leak": "possible_leak",
    "is an id that repeats": "repeated_id",
    "as a code for a missing": "sensor_codes_blanked",
    "series with no values": "series_without_values",
    "The new rows replace": "values_replaced",
    "is too short to backtest": "too_short_to_backtest",
    "later steps are untested": "later_steps_untested",
    "such a short history": "short_history",
    "The models left out a lone value": "spikes_left_out",
    ", far from all others: ": "spikes_left_out",
    "so they do not affect it": "drivers_unused",
    "Totals need one last date": "totals_share_one_end",
}
_CODES = _WARNINGS | {"looks like an id": "id_column_unused"}


def notes_from_format_1(sentences: list[str]) -> list[dict[str, Any]]:
    return [_note(text, next((code for words, code in _CODES.items() if words in text), "saved")) for text in sentences]


def _note(text: str, code: str) -> dict[str, Any]:
    level = "warning" if code in _WARNINGS.values() else "note"
    return {"text": text, "code": code, "level": level, "facts": {}, "for_terminal": text}
