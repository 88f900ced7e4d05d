"""`topics`: what a column of texts is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from foretell.arrays import sample_rows
from foretell.errors import InputError, require_choice, require_whole_number
from foretell.explore.result import Exploration, check_run
from foretell.explore.text.column import choose_text
from foretell.explore.text.languages import LANGUAGES, parse_languages
from foretell.explore.text.models import MODELS, TopicModel, choose_k, keep_topics, top_terms
from foretell.explore.text.vocabulary import Vocabulary, split_words
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.table.names import require_columns
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.source import Source
from foretell.words import counted, listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FIT_TEXTS = 50_000
_MOST_TOPICS = 200
_WORDS = 10


@dataclass(frozen=True)
class Topics:
    column: str
    vocabulary: Vocabulary
    method: str
    fitted: TopicModel
    words: list[list[str]]
    add_shares: bool

    def assign(self, texts: pl.Series) -> pl.DataFrame:
        """`topic` and each topic's share, for every text. All are null for a text with no known word."""
        parts = range(0, max(len(texts), 1), _FIT_TEXTS)
        return pl.concat([self.assign_counts(self.vocabulary.count(texts.slice(start, _FIT_TEXTS))) for start in parts])

    def assign_counts(self, counts: "csr_array") -> pl.DataFrame:
        shares = self.fitted.shares(counts)
        columns = {"topic": shares.argmax(axis=1)} | {f"share_{topic}": each for topic, each in enumerate(shares.T)}
        return pl.DataFrame(columns).select(pl.when(pl.Series(np.diff(counts.indptr) > 0)).then(pl.all()))

    def to_saved(self) -> dict[str, Any]:
        return vars(self) | {"vocabulary": vars(self.vocabulary), "fitted": vars(self.fitted)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        fitted = MODELS[saved["method"]](**saved["fitted"])
        fields: dict[str, Any] = saved | {"vocabulary": Vocabulary(**saved["vocabulary"]), "fitted": fitted}
        return cls(**fields)


class TopicsResult(Exploration):
    """`table` has `topic`, the one with the largest share of the text: 0 is the most common, and null is no words."""

    kind = "topics"
    model: Topics

    @property
    def words(self) -> Any:
        """A row per topic: how many texts it leads, and its ten most telling words."""
        return self._for_caller(self.overview())

    @property
    def shares(self) -> Any:
        """A row per text, with its share of each topic: `share_0`, `share_1` and so on."""
        return self._for_caller(self.added.drop("topic"))

    @property
    def examples(self) -> Any:
        """A row for each of every topic's three most typical texts: `topic`, `row` (from 0) and `text`."""
        return self._for_caller(self.typical_texts())

    def overview(self) -> pl.DataFrame:
        words = [", ".join(each) for each in self.model.words]
        texts = np.bincount(self.added["topic"].drop_nulls().to_numpy(), minlength=len(words))
        return pl.DataFrame({"topic": range(len(words)), "texts": texts, "words": words})

    def typical_texts(self) -> pl.DataFrame:
        """Of each topic's clearest texts, those that use the most of its words, and the shorter on a tie."""
        rows = self.added.with_columns(self.source.frame[self.model.column].cast(pl.String).alias("text"))
        text, found = pl.col("text"), []
        for topic, words in enumerate(self.model.words):
            own = rows.with_row_index("row").filter(topic=topic)
            own = own.sort(f"share_{topic}", descending=True, maintain_order=True).head(max(own.height // 2, 3))
            used = text.str.slice(0, 400).str.to_lowercase().str.extract_many(words).list.n_unique()
            own = own.head(2_000).unique("text", keep="first", maintain_order=True)
            found.append(own.sort([used, text.str.len_chars()], descending=[True, False], maintain_order=True).head(3))
        return pl.concat(found).select("topic", pl.col("row").cast(pl.Int64), "text")

    def summary(self) -> Summary:
        from foretell.explore.text.report import summary

        return summary(self)

    def sections(self) -> list[Section]:
        from foretell.explore.text.report import sections

        return sections(self)

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        return added if self.model.add_shares else added.select("topic")

    @classmethod
    def _load_model(cls, saved: dict[str, Any]) -> Topics:
        return Topics.from_saved(saved)

    def _text_columns(self) -> list[str]:
        return [self.model.column]

    def _apply(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[str]]:
        require_columns(table.frame, self.model.column, "the text column when the model was fitted")
        added = self.model.assign(table.frame[self.model.column])
        return added, _wordless_notes(added)


def topics(
    data: Any,
    text: str | None = None,
    k: int | None = None,
    method: str = "auto",
    language: str | Sequence[str] | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    shares: bool = False,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> TopicsResult:
    """Find `k` topics in the column `text`; each of the two is chosen if left out, as is `language`.

    `method` is "auto" or "lda". `columns` limits where the text column is looked for. With `shares=True`, the table
    also holds each text's share of every topic.
    """
    require_choice("method", method, MODELS)
    if k is not None and require_whole_number("k", k) > _MOST_TOPICS:
        raise InputError(f"k is {k:,}, and the limit is {_MOST_TOPICS} topics. Lower --k.")
    seed, threads = check_run(seed, threads)
    languages = None if language is None else parse_languages(language)
    table = read_table(data, ReadOptions(sheet, encoding, separator, decimal, date_format))
    column, notes = choose_text(table.frame, text, columns)
    texts = table.frame[column].cast(pl.String)
    with Progress(progress, total=3) as bar:
        # Each text is learned from once, or a repeated one would become a topic of its own.
        distinct = texts.drop_nulls().unique(maintain_order=True)
        learned = distinct[sample_rows(len(distinct), _FIT_TEXTS, seed)]
        vocabulary, counts = Vocabulary.fit(split_words(learned), len(learned), languages)
        if language is None and vocabulary.languages:
            names = listed([LANGUAGES[code].title() for code in vocabulary.languages])
            notes.append(f"Took the language to be {names}; --language changes that.")
        bar.advance("Finding topics")
        fitted, terms = _fit(counts, column, method, k, seed, threads, notes)
        words = [vocabulary.words[each].unique(maintain_order=True).head(_WORDS).to_list() for each in terms]
        model = Topics(column, vocabulary, method, fitted, words, shares)
        bar.advance("Labelling the texts")
        if len(learned) == len(distinct):
            added = model.assign_counts(counts)
            added = added.select(pl.all().gather(texts.replace_strict(learned, range(len(learned)), default=None)))
        else:
            added = model.assign(texts)
            notes.append(f"Topics were learned from a sample of {len(learned):,} texts.")
    return TopicsResult(Source.of(data, table), added, model, [*table.notes, *notes, *_wordless_notes(added)])


def _fit(
    counts: "csr_array", column: str, method: str, k: int | None, seed: int, threads: int, notes: list[str]
) -> tuple[TopicModel, list[np.ndarray]]:
    """The model, with its topics from the most common down, and each one's terms; several may show as one word."""
    counts = counts[np.flatnonzero(np.diff(counts.indptr))]
    if counts.shape[0] < 2:
        raise InputError(
            f"Column {column!r} has {counted(counts.shape[0], 'distinct text')} with words other than stop words; the "
            "rest are empty or repeated. Topics need at least 2. Choose another column with --text."
        )
    wanted = choose_k(counts, seed, threads) if k is None else k
    fitted = MODELS[method].fit(counts, min(wanted, counts.shape[0]), seed)
    shares = fitted.shares(counts)
    sizes = np.bincount(shares.argmax(axis=1))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if k is None:
        notes.append(f"Chose {counted(len(order), 'topic')}, which separates the texts best; --k changes that.")
    elif len(order) < k:
        notes.append(f"The texts support only {counted(len(order), 'topic')}, not the {k} asked for.")
    return keep_topics(fitted, order), top_terms(counts, shares[:, order], 4 * _WORDS)


def _wordless_notes(added: pl.DataFrame) -> list[str]:
    count = added["topic"].null_count()
    return [f"No topic was given to {counted(count, 'text')}: blank, or without a known word."] if count else []
