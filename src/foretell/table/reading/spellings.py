"""The words and signs that people put in tables. Patterns here suit both Python's and Polars' regular expressions."""

# Compared in lower case, and only in columns of numbers, dates or truth values.
MISSING_MARKERS = frozenset(
    (
        *("", "-", "--", "---", "–", "—", "−", ".", "..", "...", "…", ":", "?", "*", "**", "***"),
        *("na", "n/a", "n.a.", "n.a", "<na>", "(na)", "nan", "-nan", "nat", "null", "none", "nil", "\\n", "missing"),
        *("not available", "no data", "no data reported", "n.d.", "n/d", "k.a.", "н/д", "нет данных"),
        *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "#nv", "#wert!", "#н/д"),
    )
)

CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RUB|INR|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|KRW|SGD|HKD"

CURRENCY = rf"[A-Z]{{0,2}}[$¢£¤¥฿₠-₿]|{CURRENCY_CODES}|Rs\.?|kr\.?|Fr\.|zł|Kč|руб\.?|р\.|円|元|원"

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
    rf"|[dmy]{{2,4}}[-./][dmy./-]+|(?:in )?(?:{CURRENCY_CODES}|thousands?|millions?|percent))$"
)
