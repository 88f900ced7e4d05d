"""Which character separates the fields of a text file."""

import re
from collections import Counter

SPACES = " "
# Stands for the separator of a file with one column.
NO_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", ";", ",", "|")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER_WITH_COMMAS = re.compile(r"\D{0,2}(\d+([. ]\d{3})*,\d+|\d{1,3}(,\d{3})+(\.\d+)?)\D{0,2}")
# Every run of spaces separates; or not the one between a date and its time; or only those of two or more.
_FIELD_PATTERNS = (r'"[^"]*"|\S+', r'"[^"]*"|\S+(?: \d\d?:\d\d\S*)?', r"\S+(?: \S+)*")
_LINES = 60
_MOST_LINES = 2000


def find_separator(sample: str) -> str:
    if hint := re.match(r'"?sep=([,;\t|])"?\r?\n', sample):
        return hint[1]
    lines = _unquoted_lines(sample)
    counts = {separator: sum(separator in line for line in lines) for separator in _SEPARATORS}
    candidates = [separator for separator, count in counts.items() if count * 2 >= len(lines) and count]
    # Under a long title, a short table has its separator in few of the lines, but in the last ones.
    candidates = candidates or [mark for mark in _SEPARATORS if len(lines) > 3 and all(mark in x for x in lines[-2:])]
    if candidates == [","] and _commas_are_not_separators(lines):
        candidates = []
    if not candidates:
        return SPACES if _has_spaced_columns(lines) else NO_SEPARATOR
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Sniffer

    table = [line[:2000] for line in lines if any(mark in line for mark in candidates)]
    dialect = Sniffer().detect("\n".join(table[:20]), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]


def describe_separator(separator: str) -> str:
    names = {",": "comma", ";": "semicolon", "\t": "tab", SPACES: "spaces", NO_SEPARATOR: "none (one column)"}
    return names.get(separator, separator)


def field_pattern(sample: str) -> str:
    """The way of splitting at spaces under which the most lines have the same number of fields."""
    lines = [line for line in sample.split("\n") if line.strip() and line[0] != "#"][:_LINES]
    return max(_FIELD_PATTERNS, key=lambda pattern: _agreeing_lines(lines, pattern))


def _unquoted_lines(sample: str) -> list[str]:
    lines = [line for line in _QUOTED.sub("q", sample).split("\n")[:_MOST_LINES] if line.strip()]
    table = [line for line in lines if not line.startswith("#")]
    return (table if len(table) > 1 else lines)[:_LINES]


def _commas_are_not_separators(lines: list[str]) -> bool:
    """Under a header without commas, they may be decimal commas or the punctuation of a column of text."""
    if "," in lines[0]:
        return False
    if all(_NUMBER_WITH_COMMAS.fullmatch(word) for line in lines for word in line.split() if "," in word):
        return True
    usual = Counter(line.count(",") for line in lines[1:]).most_common(1)[0][1]
    text = "".join(lines)
    return usual < 0.7 * (len(lines) - 1) and text.count(", ") * 2 > text.count(",")


def _has_spaced_columns(lines: list[str]) -> bool:
    """Not so for one column of sentences, nor for `1 234` or `31 Jan 2019` under a header of one word."""
    worded = [line for line in lines if not re.search(r"\d", line)]
    if len(lines[0].split()) == 1 and worded == lines[:1]:
        return False
    agreeing = max(_agreeing_lines(lines, pattern) for pattern in _FIELD_PATTERNS)
    return agreeing * 10 >= len(lines) * 6 and len(worded) * 2 <= len(lines)


def _agreeing_lines(lines: list[str], pattern: str) -> int:
    widths = Counter(len(re.findall(pattern, line)) for line in lines)
    return max((count for width, count in widths.items() if width > 1), default=0)
