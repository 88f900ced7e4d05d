"""Stop words and stemming, and telling which languages a collection is in."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from foretell.errors import InputError

# Each language that has both stop words and a Snowball stemmer, or that needs no stemmer.
LANGUAGES = {
    "en": "english", "ru": "russian", "de": "german", "fr": "french", "es": "spanish", "it": "italian",
    "pt": "portuguese", "nl": "dutch", "sv": "swedish", "no": "norwegian", "da": "danish", "fi": "finnish",
    "pl": "polish", "cs": "czech", "hu": "hungarian", "ro": "romanian", "el": "greek", "tr": "turkish",
    "ca": "catalan", "et": "estonian", "lt": "lithuanian", "id": "indonesian", "ar": "arabic", "fa": "persian",
    "hi": "hindi", "uk": "ukrainian", "bg": "bulgarian", "he": "hebrew", "ko": "korean", "vi": "vietnamese",
    "ja": "japanese", "zh": "chinese",
}  # fmt: skip

# The published lists hold these too, though they can be just what a text is about.
_MEANINGFUL = """
    bill buy computer fire fix goods home ill information interest invention keys microsoft mill mine net novel order
    orders page pages research ring room rooms shell site state states system test text web website work world
    вода война глаз голова голос город дверь деньги дом дорога душа жена женщина земля книга комната мать машина мир
    мира москва народ нога окно отец работа ребенок россия рука русский свет советский стол страна улица
"""
# And the Russian one lacks these, or some of their forms.
_ALSO_STOP = {
    "ru": """
        большая большие больших большое будучи ваших вашего вашей другим другими другого какие каких какое которое
        которую котором которому которым которыми либо многие многих например некоторые некоторых нескольких однако
        поскольку поэтому своем своему своим своими среди таким такими таких такого является являются
    """
}
_LEAST_COVER = 0.08
# Only Japanese is split into words of one Chinese character.
_SCRIPTS = {"en": r"\p{Latin}", "ru": r"\p{Cyrillic}", "ja": r"\p{Katakana}|^\p{Han}$", "zh": r"\p{Han}"}


def parse_languages(language: str | Sequence[str]) -> list[str]:
    codes = {name: code for code, name in LANGUAGES.items()} | {code: code for code in LANGUAGES}
    given = [str(name).strip().lower() for name in (language.split(",") if isinstance(language, str) else language)]
    for name in given:
        if name not in codes:
            raise InputError(f"language is {name!r}. Choose among: {', '.join(sorted(LANGUAGES.values()))}.")
    return [codes[name] for name in given]


@cache
def _stop_words(code: str) -> list[str]:
    from stopwordsiso import stopwords

    words = stopwords(code) | set(_ALSO_STOP.get(code, "").split())
    return sorted({word.replace("ё", "е") for word in words} - set(_MEANINGFUL.split()))


def stop_words(codes: Sequence[str]) -> list[str]:
    return [word for code in codes for word in _stop_words(code)]


def detect_languages(words: pl.Series, counts: pl.Series) -> list[str]:
    """Languages whose stop words cover a good share of the text; then, for a script left unexplained, its largest."""
    left, total = pl.DataFrame({"word": words, "count": counts}), int(counts.sum())
    found: list[str] = []
    common = left.top_k(5_000, by=["count", "word"])
    while True:
        hits = {code: common.filter(pl.col("word").is_in(_stop_words(code)))["count"] for code in LANGUAGES}
        # One word proves nothing: "dog" is a Danish stop word.
        covers = {code: each.sum() * (len(each) >= 5) for code, each in hits.items()}
        best = max(covers, key=covers.__getitem__)
        if covers[best] <= _LEAST_COVER * total:
            break
        found.append(best)
        common = common.filter(~pl.col("word").is_in(_stop_words(best)))
    for code, script in _SCRIPTS.items():
        written = pl.col("word").str.contains(script)
        known = pl.DataFrame({"word": stop_words(found)}, schema={"word": pl.String}).select(written.mean()).item()
        if (known or 0) < 0.05 and left.filter(written)["count"].sum() > _LEAST_COVER * total:
            found.append(code)
    return found


def stem(words: list[str], codes: Sequence[str]) -> list[str]:
    import Stemmer

    for name in (LANGUAGES[code] for code in codes):
        if name in Stemmer.algorithms():
            words = Stemmer.Stemmer(name, 0).stemWords(words)
    return words
