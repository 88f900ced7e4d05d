"""`foretell cluster`"""

from typing import Annotated, Any

from typer import Option

from foretell.cli.exploring import Columns, Exclude, Scale
from foretell.cli.options import File, job, text_option


@job()
def cluster(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="auto, kmeans, dbscan or hdbscan.")] = "auto",
    k: Annotated[int | None, text_option("How many clusters, by k-means. By default, chosen.", "N")] = None,
    eps: Annotated[float | None, text_option("DBSCAN's radius. By default, suggested.", "DISTANCE")] = None,
    min_size: Annotated[int | None, text_option("The fewest rows in a cluster of HDBSCAN.", "N")] = None,
    neighbours: Annotated[int, Option(metavar="N", help="Rows that make a dense place, for DBSCAN and HDBSCAN.")] = 5,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean, cosine or manhattan.")] = "euclidean",
    scale: Scale = True,
    columns: Columns = None,
    exclude: Exclude = None,
    **common: Any,
) -> Any:
    """Find groups of like rows, and describe each.

    Adds the column `cluster`, where 0 is the largest and -1 is noise. The answer may be that there are no clusters.
    """
    from foretell import cluster

    common |= {"columns": columns or None, "exclude": exclude or None}
    return cluster(file, method, k, eps, scale, metric=metric, neighbours=neighbours, min_size=min_size, **common)
