"""Texts as counts of terms. A term is a stem, shown as the word that most often stood for it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from foretell.explore.text.languages import detect_languages, stem, stop_words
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
    def fit(cls, uses: pl.DataFrame, texts: int, languages: list[str] | None) -> tuple[Self, "csr_array"]:
        """Learn from `split_words` of so many texts; also gives their counts."""
        forms = uses["word"].value_counts().sort(["count", "word"], descending=[True, False])
        languages = detect_languages(forms["word"], forms["count"]) if languages is None else languages
        forms = _stemmed(forms.filter(~pl.col("word").is_in(_straddling_pairs(uses).implode())), languages)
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
