"""`topics`: what a column of texts is about."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from foretell.arrays import sample_rows
from foretell.errors import InputError, option, require_choice, require_whole_number, subject
from foretell.explore.result import Exploration, check_run
from foretell.explore.topics import report
from foretell.explore.topics.model import (
    FIT_TEXTS,
    MODELS,
    TopicModel,
    Topics,
    choose_k,
    keep_topics,
    top_terms,
    wordless_notes,
)
from foretell.explore.topics.schema import TOPICS
from foretell.explore.topics.vocabulary import LANGUAGES, Vocabulary, parse_languages, split_words
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.results import Source
from foretell.series.layout.roles import Names, as_names
from foretell.table.names import require_columns
from foretell.table.reading import ReadKeywords, ReadOptions, read_table, takes_read_keywords
from foretell.words import counted, listing

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_TOPICS = 200
_WORDS = 10


class TopicsResult(Exploration):
    """`table` has `topic`, the one with the largest share of the text: 0 is the most common, and null is no words."""

    kind = "topics"
    _schema = TOPICS
    model: Topics

    @property
    def words(self) -> Any:
        """A row per topic: how many texts it leads, and its ten most telling words."""
        return self._for_caller(self.model.overview(self.added))

    @property
    def shares(self) -> Any:
        """A row per text, with its share of each topic: `share_0`, `share_1` and so on."""
        return self._for_caller(self.added.drop("topic"))

    @property
    def examples(self) -> Any:
        """A row for each of every topic's three most typical texts: `topic`, `row` (from 0) and `text`."""
        return self._for_caller(self.model.typical_texts(self.source.frame, self.added))

    def summary(self) -> Summary:
        return report.summary(self.model, self.source, self.added)

    def sections(self) -> list[Section]:
        return report.sections(self.model, self.source, self.added)

    def _shown(self, added: pl.DataFrame) -> pl.DataFrame:
        return added if self.model.add_shares else added.select("topic")


@takes_read_keywords
def topics(
    data: Any,
    text: str | None = None,
    k: int | None = None,
    method: str = "auto",
    language: str | Sequence[str] | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    stop_words: str | Sequence[str] | None = None,
    shares: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> TopicsResult:
    """Find what a column of texts is about, and give each text its topic.

    Args:
        data: A path, a pandas or Polars frame, or an Arrow table.
        text: The column that holds the texts. By default, the one with by far the most distinct text.
        k: How many topics to find, up to 200. By default, it is chosen from the texts.
        method: "auto", which takes each text to be mostly about one topic, or "lda", which takes it to be a blend.
        language: A name or code, such as "german" or "de", or a list of them. By default, it is detected.
        columns: Where to look for the text column. By default, everywhere.
        stop_words: Words to leave out in all their forms, besides the language's own: a firm's name, say.
        shares: Also add each text's share of every topic to the table.
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
    """
    require_choice("method", method, MODELS)
    if k is not None and require_whole_number("k", k) > _MOST_TOPICS:
        raise InputError(f"{subject('k')} is {k:,}, and the limit is {_MOST_TOPICS} topics. Lower {option('k')}.")
    seed, threads = check_run(seed, threads)
    languages = None if language is None else parse_languages(language)
    table = read_table(data, ReadOptions(**reading))
    column, notes = _choose_text(table.frame, text, columns)
    texts = table.frame[column].cast(pl.String)
    with Progress(progress, total=3) as bar:
        # Each text is learned from once, or a repeated one would become a topic of its own.
        distinct = texts.drop_nulls().unique(maintain_order=True)
        learned = distinct[sample_rows(len(distinct), FIT_TEXTS, seed)]
        vocabulary, counts = Vocabulary.fit(split_words(learned), len(learned), languages, as_names(stop_words))
        if language is None and vocabulary.languages:
            notes.append(told.language_inferred([LANGUAGES[code].title() for code in vocabulary.languages]))
        bar.advance("Finding topics")
        fitted, terms = _fit(counts, column, method, k, seed, threads, notes)
        words = [vocabulary.words[each].unique(maintain_order=True).head(_WORDS).to_list() for each in terms]
        model = Topics(column, vocabulary, fitted, words, shares)
        bar.advance("Labelling the texts")
        if len(learned) == len(distinct):
            added = model.assign_counts(counts)
            added = added.select(pl.all().gather(texts.replace_strict(learned, range(len(learned)), default=None)))
        else:
            added = model.assign(texts)
            notes.append(told.topics_from_sample(len(learned)))
    return TopicsResult(Source.of(data, table), added, model, [*table.notes, *notes, *wordless_notes(added)])


def _fit(
    counts: "csr_array", column: str, method: str, k: int | None, seed: int, threads: int, notes: list[Note]
) -> tuple[TopicModel, list[np.ndarray]]:
    """The model, with its topics from the most common down, and each one's terms; several may show as one word."""
    counts = counts[np.flatnonzero(np.diff(counts.indptr))]
    if counts.shape[0] < 2:
        raise InputError(
            f"Column {column!r} has {counted(counts.shape[0], 'distinct text')} with words other than stop words; the "
            f"rest are empty or repeated. Topics need at least 2. Choose another column with {option('text')}."
        )
    wanted = choose_k(counts, seed, threads) if k is None else k
    fitted = MODELS[method].fit(counts, min(wanted, counts.shape[0]), seed)
    shares = fitted.shares(counts)
    sizes = np.bincount(shares.argmax(axis=1))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if k is None:
        notes.append(told.topic_count_chosen(len(order)))
    elif len(order) < k:
        notes.append(told.fewer_topics(len(order), k))
    return keep_topics(fitted, order), top_terms(counts, shares[:, order], 4 * _WORDS)


def _choose_text(frame: pl.DataFrame, text: str | None, columns: Names) -> tuple[str, list[Note]]:
    """The column named, or else the one with by far the most distinct text; and a note if it was inferred."""
    if text is not None:
        require_columns(frame, [text], "text")
        if not _holds_text(frame[text]):
            raise InputError(
                f"Column {text!r} holds no text: it is empty or of another kind. Choose another with {option('text')}."
            )
        return text, []
    require_columns(frame, as_names(columns), "columns")
    sizes = {
        name: frame[name].head(5_000).cast(pl.String).unique().str.count_matches(r"\p{L}").sum()
        for name in as_names(columns) or frame.columns
        if _holds_text(frame[name])
    }
    if not sizes:
        raise InputError(f"No column holds text; they are empty or of other kinds: {listing(frame.columns)}.")
    rivals = [name for name, size in sizes.items() if 2 * size >= max(sizes.values())]
    if len(rivals) > 1:
        raise InputError(f"Several columns could hold the texts: {listing(rivals)}. Choose one with {option('text')}.")
    return rivals[0], [told.text_column_inferred(rivals[0])]


def _holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum) and column.null_count() < len(column)
