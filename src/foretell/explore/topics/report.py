"""The report of `topics`."""

import polars as pl

from foretell.explore.topics.model import Topics
from foretell.report.blocks import Block, Bullets, Figure, Grid, Listing, Prose, Section, Summary
from foretell.report.charts import BLUE, bars, chart
from foretell.results import Source
from foretell.words import counted, printable

_LISTED_TEXTS = 1_000


def summary(model: Topics, source: Source, added: pl.DataFrame) -> Summary:
    overview = model.overview(added)
    texts = int(overview["texts"].sum())
    figures = [
        Figure("Topics", str(overview.height), f"by {model.fitted.title}"),
        Figure("Texts", f"{texts:,}", f"in {model.column}"),
        Figure("Words used", f"{len(model.vocabulary.words):,}", "counting each stem once"),
    ]
    verdict = f"The {counted(texts, 'text')} fall into {counted(overview.height, 'topic')}."
    return Summary(f"Topics in {source.name}", verdict, figures, [Grid(overview, limit=20)])


def sections(model: Topics, source: Source, added: pl.DataFrame) -> list[Section]:
    overview = model.overview(added)
    names = [f"{topic}: {', '.join(words[:3])}" for topic, words in enumerate(model.words)]
    sizes = chart(bars(names, overview["texts"], color=BLUE), x_title="Texts", height=90 + 24 * len(names))
    examples = model.typical_texts(source.frame, added)
    details: dict[int, list[Block]] = {
        topic: [
            Prose(f"Topic {topic}: {words}. Its most typical texts:"),
            Bullets([_opening(text, 400) for text in examples.filter(topic=topic)["text"]]),
        ]
        for topic, words in enumerate(overview["words"])
    }
    shown = f"The first {_LISTED_TEXTS:,} texts" if added.height > _LISTED_TEXTS else "Each text"
    return [
        Section("Sizes", [sizes], "How many texts are mostly about each topic."),
        Section("Topics", [Listing(overview, "topics", details)], "Choose a topic to read its most typical texts."),
        Section("Texts", [_texts(model, source, added)], f"{shown}, with the topics that have the largest shares."),
    ]


def _texts(model: Topics, source: Source, added: pl.DataFrame) -> Listing:
    added = added.head(_LISTED_TEXTS)
    shares = [
        ", ".join(f"{topic}: {share:.0%}" for share, topic in sorted(_notable(row), reverse=True)[:3])
        for row in added.drop("topic").iter_rows()
    ]
    texts = [_opening(text or "", 160) for text in source.frame[model.column].head(_LISTED_TEXTS)]
    frame = pl.DataFrame({"row": range(1, added.height + 1), "topic": added["topic"], "shares": shares, "text": texts})
    return Listing(frame, "texts")


def _notable(shares: tuple[float | None, ...]) -> list[tuple[float, int]]:
    return [(share, topic) for topic, share in enumerate(shares) if share is not None and share >= 0.05]


def _opening(text: str, length: int) -> str:
    return printable(" ".join(text[: 4 * length].split()), length)
