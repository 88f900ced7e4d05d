"""Every way in which one written date can be read. Which of them holds is decided for the whole column."""

import re
import unicodedata
from calendar import monthrange
from datetime import date
from functools import cache

import polars as pl

# Year, month and day; for the reading "week" the ISO year, week and weekday. A year below 100 lacks its century.
Parts = tuple[int, int, int]
Readings = dict[str, Parts]

# The names of months and weekdays, in the languages that spreadsheets most often write.
_MONTHS = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "jänner feber mrz/mrt/maerz",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januari februari marts april maj juni juli augusti september oktober november desember",
    "styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad grudzień",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia",
    "ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık",
    "январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月",
)
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri sat sun"
    " montag dienstag mittwoch donnerstag freitag samstag sonntag mo di mi do fr sa so"
    " lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes miercoles jueves viernes sabado domingo"
    " понедельник вторник среда четверг пятница суббота воскресенье пн вт ср чт пт сб вс"
)
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_FOREIGN_CHARACTER = re.compile(r"[^\w\s.,/'’()\[\]-]")
_FILLER_WORDS = "st nd rd th er de del of m y fy yr г года год 年 月 日 년 월 일 第"
_FILLERS = frozenset(_FILLER_WORDS.split() + _WEEKDAYS.split())
_QUARTER_WORDS = ("q", "qtr", "quarter", "quartal", "t", "trim", "k", "кв", "квартал", "季度", "四半期", "분기")
_PERIOD_WORDS = {
    **dict.fromkeys(_QUARTER_WORDS, "quarter"),
    **dict.fromkeys(("h", "s", "half"), "half"),
    **dict.fromkeys(("w", "wk", "week", "kw", "cw"), "week"),
}
_PERIODS_A_YEAR = {"quarter": 4, "half": 2}
_YEAR = re.compile(r"(?:fy|yr|y)? ?(\d{4}) ?(?:年度?|년|г\.?|год|\[yr\d{4}\])?")
_CHINESE_YEAR = re.compile(r"(\d{4})年")
_LONGEST = 48
YEARS = (1600, 2300)


def day_readings(text: str) -> Readings:
    """The readings of a date without its time of day, by name: "dmy", "mdy", "ymd", "ym", "quarter", "year", ..."""
    if len(text) > _LONGEST:
        return {}
    text = _CHINESE_YEAR.sub(r"\1年 ", _folded(text)).strip()
    if _FOREIGN_CHARACTER.search(text):
        return {}
    if year := _YEAR.fullmatch(text):
        return {"year": (int(year[1]), 1, 1)}
    tokens = [token for token in _TOKEN.findall(text) if token not in _FILLERS]
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal()]
    if not words:
        readings = _numeric(numbers, text)
    elif len(words) == 1 and words[0] in _PERIOD_WORDS:
        readings = _period(_PERIOD_WORDS[words[0]], numbers, tokens[-1] == words[0] or tokens[0] == words[0])
    elif len(words) == 1 and (month := month_number(words[0])):
        readings = _named_month(month, numbers, tokens[0] == words[0])
    else:
        return {}
    return {name: parts for name, parts in readings.items() if _exists(name, parts)}


def to_date(reading: str, parts: Parts) -> date:
    return date.fromisocalendar(*parts) if reading == "week" else date(*parts)


def _numeric(numbers: list[str], text: str) -> Readings:
    if len(numbers) == 1 and len(numbers[0]) == 8 and text.isdecimal():
        numbers = [text[:4], text[4:6], text[6:]]
    widths = tuple(len(number) if len(number) > 2 else 2 for number in numbers)
    values = [int(number) for number in numbers]
    if widths == (4, 2, 2):
        return {"ymd": (values[0], values[1], values[2])}
    if widths in ((2, 2, 4), (2, 2, 2)) and len(numbers[2]) > 1:
        first, second, third = values
        readings = {"dmy": (third, second, first), "mdy": (third, first, second)}
        if widths[2] == 2 and len(numbers[0]) == 2:
            readings["short ymd"] = (first, second, third)
        return readings
    if widths in ((4, 2), (4, 4)):
        readings = {"ym": (values[0], values[1], 1)}
        if (values[0] + 1) % 10 ** widths[1] == values[1]:
            readings["split year"] = (values[0], 1, 1)
        return readings
    return {"my": (values[1], values[0], 1)} if widths == (2, 4) else {}


def _period(unit: str, numbers: list[str], word_outside: bool) -> Readings:
    """`2019Q3`, `Q3 2019`, `3Q19`, `2019-W07`, `2019-W07-3`."""
    if len(numbers) == 1 and len(numbers[0]) == 5:
        numbers = [numbers[0][0], numbers[0][1:]]
    weekday = int(numbers.pop()) if unit == "week" and len(numbers) == 3 else 1
    if len(numbers) != 2:
        return {}
    first, second = numbers
    year_first = len(first) == 4 or (len(first) == 2 and len(second) < 4 and not word_outside)
    year, index = (first, int(second)) if year_first else (second, int(first))
    if len(year) not in (2, 4):
        return {}
    if unit == "week":
        return {unit: (int(year) + (2000 if len(year) == 2 else 0), index, weekday)}
    return {unit: (int(year), (index - 1) * 12 // _PERIODS_A_YEAR[unit] + 1, 1)}


def _named_month(month: int, numbers: list[str], month_first: bool) -> Readings:
    """`Jan-19`, `2019 Jan`, `31 Jan 2019`, `January 31, 2019`, `31-Jan-19`, `2019-Jan-31`."""
    if len(numbers) == 1 and len(numbers[0]) in (2, 4):
        return {"named month": (int(numbers[0]), month, 1)}
    if len(numbers) != 2:
        return {}
    day, year = numbers[::-1] if len(numbers[0]) == 4 and not month_first else numbers
    return {"named day": (int(year), month, int(day))} if len(year) in (2, 4) and len(day) <= 2 else {}


def _exists(reading: str, parts: Parts) -> bool:
    year, month, day = parts
    if 100 <= year < 1000 or year > 9999:
        return False
    year += 2000 if year < 100 else 0
    if reading not in ("ymd", "dmy", "mdy", "named day") and not YEARS[0] <= year <= YEARS[1]:
        # 4711-02 is a part number.
        return False
    if reading == "week":
        return year < 9999 and 1 <= day <= 7 and 1 <= month <= date(year, 12, 28).isocalendar().week
    return 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1]


def _folded(text: str) -> str:
    """Lower case without accents, so that `Février`, `FEVRIER` and `fevrier` are one word."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def month_number(name: str) -> int | None:
    """1 to 12 for a month's name or its abbreviation, else None."""
    return _months_by_name().get(_folded(name).strip(" ."))


def month_numbers(names: pl.Series) -> pl.Series:
    """`month_number` for a column of text: Int64, null where the text is no month's name."""
    numbers = {name: month_number(name) for name in names.drop_nulls().unique()}
    return names.replace_strict(numbers, default=None, return_dtype=pl.Int64)


@cache
def _months_by_name() -> dict[str, int]:
    meanings: dict[str, set[int]] = {}
    for language in _MONTHS:
        for number, spellings in enumerate(_folded(language).split(), start=1):
            for name in spellings.split("/"):
                for abbreviation in (name[:3], name[:4], name[:5], name):
                    meanings.setdefault(abbreviation, set()).add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}
