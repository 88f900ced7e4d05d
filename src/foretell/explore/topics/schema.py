"""What a saved `topics` holds."""

import polars as pl

from foretell.explore.result import saved_with
from foretell.explore.topics.model import Allocation, Mixture, Topics
from foretell.explore.topics.vocabulary import Vocabulary
from foretell.saving.schema import FLAG, NUMBER, TEXT, Array, ListOf, OneOf, Record, Value

_VOCABULARY = Record(Vocabulary, languages=ListOf(TEXT), stems=Value(pl.Series), words=Value(pl.Series))
_BY_TERM = Array("f", "topics", "terms")
_FITTED = OneOf(
    mixture=Record(Mixture, terms=_BY_TERM, rarities=Array("f", "terms"), sharpness=NUMBER),
    lda=Record(Allocation, terms=_BY_TERM, expectations=_BY_TERM),
)
TOPICS = saved_with(
    Record(Topics, column=TEXT, vocabulary=_VOCABULARY, fitted=_FITTED, words=ListOf(ListOf(TEXT)), add_shares=FLAG)
)
