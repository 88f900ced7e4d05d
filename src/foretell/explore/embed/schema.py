"""What a saved `embed` holds."""

from foretell.explore.embed.model import Embedding, UmapLayout
from foretell.explore.result import SPACE, saved_with
from foretell.explore.space import Principal
from foretell.saving.schema import TEXT, Array, Maybe, OneOf, Record

_PROJECTION = OneOf(
    pca=Record(
        Principal,
        centre=Array("f", "features"),
        loadings=Array("f", "features", "dimensions"),
        explained=Array("f", "dimensions"),
    ),
    umap=Record(UmapLayout, points=Array("f", "points", "features"), places=Array("f", "points", None)),
)
EMBED = saved_with(Record(Embedding, space=SPACE, projection=_PROJECTION, color=Maybe(TEXT)))
