"""What a single cell looks like, which is enough to find a table's edges. Values are read by whole columns."""

import re
import unicodedata
from enum import Enum

from foretell.table.dates.days import day_readings
from foretell.table.dates.time_of_day import day_part
from foretell.table.reading.spellings import ACCOUNTING_ZERO, CURRENCY, MISSING_MARKERS, ROW_COUNT, RULE

Row = list[str]

_NUMBER = re.compile(
    rf"(?:{CURRENCY}|[-+−–(%\s])*(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][+-]?\d+)?\)?"
    rf"(?:\s?(?:{CURRENCY}|[%‰]|°[CF]?)|\s[^\W\d](?:[^\W\d]|/){{0,5}})?(?:(?<![a-z])[)-])?|(?i:[-+]?inf(?:inity)?)"
    rf"|{ACCOUNTING_ZERO}"
)
_MONTH_POINT_YEAR = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")
_CLOCK_ALONE = re.compile(r"\d{1,2}:\d\d(?::\d\d)?")
_LONGEST_VALUE = 80


class Kind(Enum):
    BLANK = "blank"
    NUMBER = "number"
    DATE = "date"
    TEXT = "text"


def tidy(cell: str | None) -> str:
    return unicodedata.normalize("NFC", cell).strip() if cell else ""


def kind_of(cell: str) -> Kind:
    if len(cell) > _LONGEST_VALUE:
        return Kind.TEXT
    if cell.lower() in MISSING_MARKERS:
        return Kind.BLANK
    if cell.replace(".", "", 1).isdecimal():
        return Kind.DATE if _MONTH_POINT_YEAR.fullmatch(cell) else Kind.NUMBER
    number = _NUMBER.fullmatch(cell)
    may_be_date = (not number or cell.count(".") > 1 or cell[-1].isalpha()) and any(map(str.isdecimal, cell))
    if may_be_date and day_readings(day_part(cell)):
        return Kind.DATE
    return Kind.NUMBER if number else Kind.TEXT


def is_clock(cell: str) -> bool:
    return bool(_CLOCK_ALONE.fullmatch(cell))


def is_decoration(row: Row) -> bool:
    """A line of dashes, or a database's count of rows."""
    text = " ".join(filled(row))
    is_rule = not text.strip(RULE) and any(len(cell) > 2 for cell in row)
    return is_rule or bool(re.match(ROW_COUNT, text))


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]
