"""What a single cell looks like, which is enough to find a table's edges. Values are read by whole columns.

The public patterns suit both Python's and Polars' regular expressions.
"""

import re
import unicodedata
from enum import Enum

from foretell.table.dates.days import day_readings
from foretell.table.dates.time_of_day import day_part

# Compared in lower case, and only in columns of numbers, dates or truth values.
MISSING_MARKERS = frozenset(
    (
        *(sign * times for sign in "-–—−.…:?*" for times in range(9)),
        # Not available, determined, calculated, estimated, reported, significant or valid.
        *(form.format(word) for word in "adcersv" for form in ("n/{}", "n.{}", "n.{}.", "n. {}.")),
        # What statistics offices write for a value that is withheld, unreliable or does not apply.
        *(form.format(code) for code in ("c", "d", "u", "x", "z", "na", "nd") for form in ("({})", "[{}]", ": {}")),
        *("na", "nd", "<na>", "s/d", "s.o.", "not applicable", "not reported", "suppressed", "#n/a n/a", "#error!"),
        *("nan", "-nan", "nat", "null", "none", "nil", "\\n", "missing"),
        *("not available", "no data", "no data reported", "k.a.", "н/д", "нет данных"),
        *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "#nv", "#wert!", "#н/д"),
    )
)

CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RUB|INR|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|KRW|SGD|HKD"

CURRENCY = rf"[A-Z]{{0,2}}[$¢£¤¥฿₠-₿]|{CURRENCY_CODES}|Rs\.?|kr\.?|Fr\.|zł|Kč|руб\.?|р\.|円|元|원"

# The powers of ten in `156.12K` and `1.2 bn`.
SCALES = {"k": 3, "K": 3, "M": 6, "MM": 6, "mn": 6, "mln": 6, "Mio": 6, "B": 9, "bn": 9, "Mrd": 9}
SCALE = "|".join(sorted(SCALES, key=len, reverse=True))
BOUND = "[<>]=?|[≤≥]"
# Behind an estimate, or a provisional or revised value.
FLAG = r"\s?(?:[*†‡#]+|\([a-zA-Z]\)|\[[a-zA-Z]\])|\s[bepru]{1,2}"

# How a spreadsheet shows 0 of a currency.
ACCOUNTING_ZERO = rf"^\s*(?:(?:{CURRENCY})\s*-|-\s*(?:{CURRENCY}))\s*$"

TOTAL = (
    r"(?i)^(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt|gesamtergebnis|gesamtsumme|insgesamt|totale|totaal|totales"
    r"|total g[eé]n[eé]ral|somme|suma|razem|toplam|итого|итог|общий итог|всего|合計|合计|総計|总计|總計|합계)"
    r"(?:\s*:|\s+\(.*\))?$"
)
# Under a column of dates these can only be summaries. In a column of names, they might be names.
SUMMARY = r"(?i)\b(?:(?:sub)?total\w*|sum|summe|gesamt\w*|average|mean|итог\w*|всего)\b|合計|合计|小計"

FOOTNOTE = r"(?i)^(?:[*#©†]|```|\(?(?:sources?|notes?|quelle|источник|generated|exported|copyright|last updated)\b)"

# What psql, Markdown and reports draw a line with, and the count of rows that a database adds.
RULE = "-=_+:|─━═┼┬┴ "
ROW_COUNT = r"(?i)^\(?[0-9]+ rows?(?:\)| affected| in set| selected)"

UNIT = (
    r"(?i)^(?:[(\[].*[)\]]|[-%$€£¥°]\w?|[km]?[gmlw]h?|t|s|h|min|units?|pcs|pieces|count|number|text"
    r"|deg ?[cf]|hours|days|pp[mb]|[hk]pa|k?m/[sh]"
    rf"|[dmy]{{2,4}}[-./][dmy./-]+|(?:in )?(?:{CURRENCY_CODES}|thousands?|millions?|percent))$"
)

Row = list[str]

_NUMBER = re.compile(
    rf"(?:{BOUND})?(?:{CURRENCY}|[-+−–(%\s])*(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][+-]?\d+|{SCALE})?\)?"
    rf"(?:\s?(?:{CURRENCY}|[%‰]|°[CF]?)|\s[^\W\d](?:[^\W\d]|/){{0,5}})?(?:(?<![a-z])[)-])?(?:{FLAG})?"
    rf"|(?i:[-+]?inf(?:inity)?)|{ACCOUNTING_ZERO}"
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
