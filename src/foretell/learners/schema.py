"""How the parts that several jobs share are saved."""

from foretell.learners.forest import FlatForest
from foretell.saving.schema import FLAG, NUMBER, TEXT, Array, ListOf, Maybe, Record
from foretell.table.encoding import Encoder, Feature

_FEATURE = Record(
    Feature,
    column=TEXT,
    part=TEXT,
    levels=ListOf(Maybe(TEXT), tuple),
    shares=ListOf(NUMBER, tuple),
    centre=NUMBER,
    spread=NUMBER,
    has_blanks=FLAG,
)
ENCODER = Record(Encoder, features=ListOf(_FEATURE, tuple))

FOREST = Record(
    FlatForest,
    roots=Array("i", "trees"),
    children=Array("i", "nodes", 2),
    features=Array("i", "nodes"),
    thresholds=Array("f", "nodes"),
    outputs=Array("f", "nodes", "outputs"),
)
