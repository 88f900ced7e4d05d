"""Topic models over counts of terms. Each is a few arrays, and gives every text's shares of the topics."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, sample_rows
from foretell.explore import centres
from foretell.explore.neighbours import one_thread, unit_rows
from foretell.explore.topics.vocabulary import Vocabulary
from foretell.kernels.threads import map_chunks
from foretell.lazy import importing
from foretell.notes import Note
from foretell.notes import explore as told
from foretell.table.names import require_columns
from foretell.table.reading import Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FIT_TEXTS = 50_000
_MOST_CHOSEN = 20
_CLEAR_DROP = 0.85
_ROUNDS = 12


def _rarities(counts: "csr_array") -> Floats:
    return np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices, minlength=counts.shape[1]))) + 1


def _weigh(counts: "csr_array", rarities: Floats) -> "csr_array":
    """TF-IDF, with repeats damped and each text at length 1."""
    weights = counts.astype(np.float64)
    weights.data = (1 + np.log(weights.data)) * rarities[weights.indices]
    weights.data /= np.repeat(np.sqrt(weights.power(2).sum(axis=1)), np.diff(weights.indptr))
    return weights


def _themes(weights: "csr_array", dimensions: int, seed: int) -> tuple[Floats, Floats]:
    """Each text as a direction among the strongest themes (latent semantic analysis), and the themes' strengths."""
    with importing:
        from sklearn.utils.extmath import randomized_svd

    with one_thread():
        left, strengths, _ = randomized_svd(weights, min(dimensions, *weights.shape), n_iter=4, random_state=seed)
    # Rounded so that texts with equal words are equal points.
    return unit_rows(left * strengths).round(9), strengths


def choose_k(counts: "csr_array", seed: int, threads: int) -> int:
    """As many as the themes that stand out in strength, or else the number of groups that separates the texts best."""
    counts = counts[sample_rows(counts.shape[0], 20_000, seed)]
    texts = counts.shape[0]
    points, strengths = _themes(_weigh(counts, _rarities(counts)), int(np.clip(texts // 3, 3, 30)), seed)
    # The first theme is what all texts share, and the last ones fall away as a small vocabulary runs out.
    strengths = strengths[1 : min(_MOST_CHOSEN, counts.shape[1] // 3) + 1]
    drops = strengths[1:] / np.maximum(strengths[:-1], 1e-12)
    standing = int(drops.argmin()) + 2 if drops.min(initial=1) < _CLEAR_DROP else 0
    # Where the weaker themes are not all alike, as noise would be, the strong ones may be just families of topics.
    if standing and strengths[standing - 1] < 1.4 * strengths[-1]:
        return standing
    # Left alone, the silhouette of short texts keeps rising, to topics too small to have words in common.
    most = int(np.clip(np.sqrt(texts / 6), 4, _MOST_CHOSEN))
    sample = points[sample_rows(len(points), centres.SILHOUETTE_ROWS, seed)]
    trials = centres.sweep(sample, range(2, most + 1), seed, threads, most=most)
    best = centres.best_k(trials) if trials else 1
    hides_topics = standing in trials and trials[standing].silhouette < 0.6 * trials[best].silhouette
    return standing if standing and not hides_topics else best


@dataclass(frozen=True)
class Mixture:
    """Each text is mostly about one topic. k-means on the texts' directions starts it, and EM refines it."""

    terms: Floats  # [topics, terms], each row adding up to 1
    rarities: Floats
    sharpness: float

    title = "a mixture of word weights"

    @classmethod
    def fit(cls, counts: "csr_array", k: int, seed: int) -> Self:
        rarities = _rarities(counts)
        weights = _weigh(counts, rarities)
        points = _themes(weights, min(3 * k, k + 80), seed)[0]
        k = min(k, centres.count_distinct(points))
        start = np.eye(k)[centres.kmeans(points, k, seed, starts=3 if len(points) > 5_000 else 10)[1]]
        # Soft shares let a text's weaker themes count, but too soft, and topics melt into one another.
        for sharpness in (1.0, 2.0, 4.0, 8.0, 16.0):
            shares: Floats = start
            for _ in range(_ROUNDS):
                totals = (weights.T @ shares).T + 0.1 * weights.sum() / (k * weights.shape[1])
                model = cls(totals / totals.sum(axis=1, keepdims=True), rarities, sharpness)
                shares = model._shares(weights)
            if _holds_together(shares, start):
                break
        return model

    def shares(self, counts: "csr_array") -> Floats:
        return self._shares(_weigh(counts, self.rarities))

    def _shares(self, weights: "csr_array") -> Floats:
        fits = self.sharpness * (weights @ np.log(self.terms).T)
        odds = np.exp(fits - fits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def _holds_together(shares: Floats, start: Floats) -> bool:
    """Every topic still has texts, and most texts are clear about theirs."""
    sizes = np.bincount(shares.argmax(axis=1), minlength=shares.shape[1])
    return bool((sizes >= np.minimum(start.sum(axis=0), 1)).all() and np.median(shares.max(axis=1)) > 0.6)


@dataclass(frozen=True)
class Allocation:
    """scikit-learn's latent Dirichlet allocation: each text is a blend of topics."""

    terms: Floats
    expectations: Floats  # what scikit-learn infers shares from

    title = "LDA"

    @classmethod
    def fit(cls, counts: "csr_array", k: int, seed: int) -> Self:
        """Started from the mixture's topics, since a random start often leaves two themes in one topic."""
        with importing:
            from scipy.special import digamma

        counts = counts[sample_rows(counts.shape[0], 20_000, seed)].astype(np.float64)
        start = Mixture.fit(counts, k, seed).shares(counts)
        model = _lda(start.shape[1], total_samples=counts.shape[0], batch_size=1_000, random_state=seed)
        with one_thread():
            model.partial_fit(counts[:1])  # sets the model up; its topics are replaced at once
            model.components_ = np.ascontiguousarray((counts.T @ start).T) + model.topic_word_prior_
            totals = model.components_.sum(axis=1, keepdims=True)
            model.exp_dirichlet_component_ = np.exp(digamma(model.components_) - digamma(totals))
            # Shuffled, because a file sorted by theme would pull the topics towards its last one.
            counts = counts[np.random.default_rng(seed).permutation(counts.shape[0])]
            for _ in range(np.clip(15_000 // counts.shape[0], 2, 10)):
                model.partial_fit(counts)
        return cls(model.components_ / model.components_.sum(axis=1, keepdims=True), model.exp_dirichlet_component_)

    def shares(self, counts: "csr_array") -> Floats:
        model = _lda(len(self.terms))
        model.components_, model.exp_dirichlet_component_ = self.terms, np.ascontiguousarray(self.expectations)
        model.doc_topic_prior_, model.n_features_in_ = 1 / len(self.terms), self.terms.shape[1]
        # One thread: the work is a Python loop over the texts.
        parts = map_chunks(lambda rows: model.transform(counts[rows]), counts.shape[0], 1, 5_000)
        return np.vstack([np.empty((0, len(self.terms))), *parts])


def _lda(k: int, **settings: Any) -> Any:
    with importing:
        from sklearn.decomposition import LatentDirichletAllocation

    return LatentDirichletAllocation(k, **settings)


TopicModel: TypeAlias = Mixture | Allocation

MODELS: dict[str, type[TopicModel]] = {"auto": Mixture, "lda": Allocation}


def keep_topics(model: TopicModel, order: Integers) -> TopicModel:
    """The same model with only these topics, renumbered in this order."""
    if isinstance(model, Allocation):
        return Allocation(model.terms[order], model.expectations[order])
    return replace(model, terms=model.terms[order])


def top_terms(counts: "csr_array", shares: Floats, most: int) -> list[Integers]:
    """For each topic, the terms that many of its texts use and few other texts do."""
    present = counts.sign()
    inside = (present.T @ shares).T / np.maximum(shares.sum(axis=0), 1e-12)[:, None]
    overall = present.sum(axis=0) / counts.shape[0]
    lifts = (
        np.log(np.maximum(inside, 1e-12) / np.maximum(overall, 1e-12)) if shares.shape[1] > 1 else np.ones_like(inside)
    )
    scores = inside * lifts
    return [np.argsort(-row, kind="stable")[: np.clip((row > 0).sum(), 1, most)] for row in scores]


@dataclass(frozen=True)
class Topics:
    column: str
    vocabulary: Vocabulary
    fitted: TopicModel
    words: list[list[str]]
    add_shares: bool

    @property
    def text_columns(self) -> list[str]:
        return [self.column]

    def answer(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[Note]]:
        require_columns(table.frame, self.column, "the text column when the model was fitted")
        added = self.assign(table.frame[self.column])
        return added, wordless_notes(added)

    def assign(self, texts: pl.Series) -> pl.DataFrame:
        """`topic` and each topic's share, for every text. All are null for a text with no known word."""
        parts = range(0, max(len(texts), 1), FIT_TEXTS)
        return pl.concat([self.assign_counts(self.vocabulary.count(texts.slice(start, FIT_TEXTS))) for start in parts])

    def assign_counts(self, counts: "csr_array") -> pl.DataFrame:
        shares = self.fitted.shares(counts)
        columns = {"topic": shares.argmax(axis=1)} | {f"share_{topic}": each for topic, each in enumerate(shares.T)}
        return pl.DataFrame(columns).select(pl.when(pl.Series(np.diff(counts.indptr) > 0)).then(pl.all()))

    def overview(self, added: pl.DataFrame) -> pl.DataFrame:
        words = [", ".join(each) for each in self.words]
        texts = np.bincount(added["topic"].drop_nulls().to_numpy(), minlength=len(words))
        return pl.DataFrame({"topic": range(len(words)), "texts": texts, "words": words})

    def typical_texts(self, frame: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
        """Of each topic's clearest texts, those that use the most of its words, and the shorter on a tie."""
        rows = added.with_columns(frame[self.column].cast(pl.String).alias("text"))
        text, found = pl.col("text"), []
        for topic, words in enumerate(self.words):
            own = rows.with_row_index("row").filter(topic=topic)
            own = own.sort(f"share_{topic}", descending=True, maintain_order=True).head(max(own.height // 2, 3))
            used = text.str.slice(0, 400).str.to_lowercase().str.extract_many(words).list.n_unique()
            own = own.head(2_000).unique("text", keep="first", maintain_order=True)
            found.append(own.sort([used, text.str.len_chars()], descending=[True, False], maintain_order=True).head(3))
        return pl.concat(found).select("topic", pl.col("row").cast(pl.Int64), "text")


def wordless_notes(added: pl.DataFrame) -> list[Note]:
    count = added["topic"].null_count()
    return [told.texts_without_topic(count)] if count else []
