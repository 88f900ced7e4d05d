"""Texts as counts of terms: their languages, stop words and stems. A term is shown as its most common word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from foretell.errors import InputError, subject
from foretell.lazy import importing

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_TERMS = 50_000
_LONGEST_JOINED = 8
# Chinese and Japanese have no spaces. Katakana runs are words; hiragana is nearly all grammar, and is skipped.
_LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}ー]]"
_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}]+|\p{{Katakana}}[\p{{Katakana}}ー]+"
# Runs of Chinese characters end at the commonest particles, and are cut into overlapping pairs.
_HAN_RUN = r"[\p{Han}--[的了是也很们們這这]]{2,}"
# In Japanese, one character is a word if it stands alone before a particle.
_BEFORE_PARTICLE = r"\p{Han}+[がをはのにともやで]"
# Other particles also occur inside a few common words.
_PARTICLES = "[和在与與及就都而或把被对對]"
_PARTICLE_WORDS = "和平 和谐 共和 存在 在线 参与 參與 普及 就业 就職 成就 首都 都市 京都 被害 把握 反对 反對 对手 對手"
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


def split_words(texts: pl.Series) -> pl.DataFrame:
    """A row for each use of a word: `text` (its number), `word`, and for a Chinese pair, its `place` in its run."""
    frame = texts.cast(pl.String).alias("word").to_frame().with_row_index("text")
    folded = pl.col("word").str.to_lowercase()
    plain = frame["word"].str.len_bytes() == frame["word"].str.len_chars()
    rest = frame.filter(~plain).with_columns(folded.str.normalize("NFKC").str.replace_all("ё", "е", literal=True))
    words = [
        frame.filter(plain).with_columns(folded.str.extract_all("[a-z]{2,}")).explode("word"),
        rest.with_columns(pl.col("word").str.extract_all(_WORD)).explode("word"),
    ]
    singles = rest.with_columns(pl.col("word").str.extract_all(_BEFORE_PARTICLE)).explode("word")
    words.append(singles.filter(pl.col("word").str.len_chars() == 2).with_columns(pl.col("word").str.head(1)))
    runs = rest.with_columns(pl.col("word").str.extract_all(_HAN_RUN)).explode("word").drop_nulls()
    pairs = runs.with_columns(place=pl.int_ranges(pl.col("word").str.len_chars() - 1, dtype=pl.Int32)).explode("place")
    pairs = pairs.with_columns(pl.col("word").str.slice(pl.col("place"), 2))
    pairs = pairs.filter(~pl.col("word").str.contains(_PARTICLES) | pl.col("word").is_in(_PARTICLE_WORDS.split()))
    return pl.concat([*words, pairs], how="diagonal").drop_nulls("word")


@dataclass(frozen=True)
class Vocabulary:
    languages: list[str]
    stems: pl.Series
    words: pl.Series

    @classmethod
    def fit(
        cls, uses: pl.DataFrame, texts: int, languages: list[str] | None, unwanted: Sequence[str] = ()
    ) -> tuple[Self, "csr_array"]:
        """Learn from `split_words` of so many texts; also gives their counts. No form of an `unwanted` word is kept."""
        forms = uses["word"].value_counts().sort(["count", "word"], descending=[True, False])
        languages = detect_languages(forms["word"], forms["count"]) if languages is None else languages
        forms = _stemmed(forms.filter(~pl.col("word").is_in(_straddling_pairs(uses).implode())), languages)
        banned = stem(split_words(pl.Series(unwanted, dtype=pl.String))["word"].to_list(), languages)
        forms = forms.filter(~pl.col("stem").is_in(banned))
        terms = forms.unique("stem", keep="first", maintain_order=True)
        counts = _count(uses, forms, terms["stem"], texts)
        kept = _telling_terms(np.bincount(counts.indices, minlength=terms.height), texts)
        return cls(languages, terms["stem"][kept], _whole_words(terms["word"][kept], uses)), counts[:, kept]

    def count(self, texts: pl.Series) -> "csr_array":
        """[texts, terms]"""
        uses = split_words(texts)
        return _count(uses, _stemmed(uses.select("word").unique(), self.languages), self.stems, len(texts))


def _stemmed(forms: pl.DataFrame, languages: list[str]) -> pl.DataFrame:
    forms = forms.filter(~pl.col("word").is_in(stop_words(languages)), pl.col("word").str.len_chars() <= 40)
    return forms.with_columns(stem=pl.Series(stem(forms["word"].to_list(), languages), dtype=pl.String))


def _count(uses: pl.DataFrame, forms: pl.DataFrame, stems: pl.Series, texts: int) -> "csr_array":
    with importing:
        from scipy.sparse import csr_array

    terms = forms.join(stems.alias("stem").to_frame().with_row_index("term"), on="stem").select("word", "term")
    text, term = uses.select("text", "word").join(terms, on="word").select("text", "term").cast(pl.Int32)
    counts = csr_array((np.ones(len(text), np.float32), (text.to_numpy(), term.to_numpy())), (texts, len(stems)))
    counts.sum_duplicates()
    return counts


def _telling_terms(spread: np.ndarray, texts: int) -> np.ndarray:
    """Terms in enough texts to link some, and in few enough to tell some apart. `spread` counts each term's texts."""
    least = 3 if texts > 5_000 else 2 if texts > 20 else 1
    kept = np.flatnonzero((spread >= least) & (spread <= (0.7 if texts > 20 else 1) * texts))
    if len(kept) < 2:
        kept = np.flatnonzero(spread)
    return np.sort(kept[np.argsort(-spread[kept], kind="stable")[:_MOST_TERMS]])


def _straddling_pairs(uses: pl.DataFrame) -> pl.Series:
    """Pairs that span two words, not being one: mostly, the pairs that overlap them on either side are commoner."""
    count, place = pl.col("count"), pl.col("place")
    pairs = uses.drop_nulls("place").with_columns(count=pl.len().over("word"))
    before = pl.when(place.shift(1) == place - 1).then(count.shift(1))
    after = pl.when(place.shift(-1) == place + 1).then(count.shift(-1))
    straddles = (count <= pl.min_horizontal(before, after)) & (count < pl.max_horizontal(before, after))
    shares = pairs.select("word", share=straddles.fill_null(False)).group_by("word").mean()
    return shares.filter(pl.col("share") > 0.5)["word"]


def _whole_words(words: pl.Series, uses: pl.DataFrame) -> pl.Series:
    """Each pair of characters, lengthened on either side by the character that nearly always stands there."""
    word, place = pl.col("word"), pl.col("place")
    pairs = uses.drop_nulls("place")

    def companions(step: int) -> dict[str, str]:
        beside = pl.when(place.shift(-step) == place + step).then(word.shift(-step))
        counted = pairs.group_by(word, beside.alias("beside")).len()
        return dict(counted.filter(pl.col("len") > 0.8 * pl.col("len").sum().over(word) + 1).drop("len").rows())

    before, after = companions(-1), companions(1)

    def lengthen(text: str) -> str:
        while len(text) < _LONGEST_JOINED and (pair := before.get(text[:2])):
            text = pair[0] + text
        while len(text) < _LONGEST_JOINED and (pair := after.get(text[-2:])):
            text += pair[1]
        return text

    return words.replace({pair: lengthen(pair) for pair in before | after}) if before or after else words


def parse_languages(language: str | Sequence[str]) -> list[str]:
    codes = {name: code for code, name in LANGUAGES.items()} | {code: code for code in LANGUAGES}
    given = [str(name).strip().lower() for name in (language.split(",") if isinstance(language, str) else language)]
    for name in given:
        if name not in codes:
            raise InputError(
                f"{subject('language')} is {name!r}. Choose among: {', '.join(sorted(LANGUAGES.values()))}."
            )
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
