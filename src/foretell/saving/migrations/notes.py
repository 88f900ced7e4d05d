"""Format 1 kept notes as bare sentences."""

from typing import Any


def notes_from_format_1(sentences: list[str]) -> list[dict[str, Any]]:
    return [{"text": text, "code": "saved", "level": "note", "facts": {}, "for_terminal": text} for text in sentences]
