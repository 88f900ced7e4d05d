"""The names of months and weekdays, in the languages that spreadsheets most often write."""

import unicodedata
from functools import cache

import polars as pl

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
WEEKDAY_NAMES = frozenset(_WEEKDAYS.split())


def folded(text: str) -> str:
    """Lower case without accents, so that `Février`, `FEVRIER` and `fevrier` are one word."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def month_number(name: str) -> int | None:
    """1 to 12 for a month's name or its abbreviation, else None."""
    return _months_by_name().get(folded(name).strip(" ."))


def month_numbers(names: pl.Series) -> pl.Series:
    """`month_number` for a column of text: Int64, null where the text is no month's name."""
    numbers = {name: month_number(name) for name in names.drop_nulls().unique()}
    return names.replace_strict(numbers, default=None, return_dtype=pl.Int64)


@cache
def _months_by_name() -> dict[str, int]:
    meanings: dict[str, set[int]] = {}
    for language in _MONTHS:
        for number, spellings in enumerate(folded(language).split(), start=1):
            for name in spellings.split("/"):
                for abbreviation in (name[:3], name[:4], name[:5], name):
                    meanings.setdefault(abbreviation, set()).add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}
