"""What a saved `cluster` holds."""

from foretell.explore.cluster.model import Anchors, Clustering
from foretell.explore.result import SPACE, saved_with
from foretell.saving.schema import NUMBER, TEXT, WHOLE, Array, Converted, ListOf, MapOf, Maybe, Record

_ANCHORS = Record(
    Anchors, points=Array("f", "anchors", None), labels=Array("i", "anchors"), reach=Array("f", "anchors"), power=WHOLE
)
_SILHOUETTES = Converted(
    ListOf(Record(dict, k=WHOLE, silhouette=NUMBER)),
    save=lambda curve: [{"k": k, "silhouette": silhouette} for k, silhouette in curve.items()],
    load=lambda rows: {row["k"]: row["silhouette"] for row in rows},
)
CLUSTER = saved_with(
    Record(
        Clustering,
        space=SPACE,
        metric=TEXT,
        method=TEXT,
        anchors=_ANCHORS,
        used=Maybe(Array("b", "features")),
        silhouette=Maybe(NUMBER),
        silhouettes=_SILHOUETTES,
        eps=Maybe(NUMBER),
        logged=MapOf(NUMBER),
        reaches=Maybe(Array("f", None)),
    )
)
