"""`foretell inspect`, `cluster`, `anomalies`, `embed` and `topics`"""

from typing import Annotated, Any

from typer import Option

import foretell
from foretell.cli.options import File, Texts, job, split_commas, text_option

Columns = Annotated[Texts, text_option("Use only these columns.", "COLUMN...")]
Exclude = Annotated[Texts, text_option("Leave these columns out.", "COLUMN...")]
Scale = Annotated[bool, Option("--scale/--no-scale", help="Give every number the same spread, whatever its units.")]


@job(without=("save",))
def inspect(
    file: File,
    time: Annotated[Texts, text_option("The time column, or several such as year and month.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("The columns that tell series apart.", "COLUMN...")] = None,
    **common: Any,
) -> Any:
    """Show how a file is read, and what in it is suspect.

    Gives each column's kind, the gaps, duplicates and suspect values, and the strongest correlations. Without -o, a
    terminal gets a summary and a pipe gets a CSV row for each column.
    """
    return foretell.inspect(file, time=time, by=by, **common)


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
    return foretell.cluster(
        file,
        method,
        k,
        eps,
        scale,
        columns=columns,
        exclude=exclude,
        metric=metric,
        neighbours=neighbours,
        min_size=min_size,
        **common,
    )


@job()
def anomalies(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="auto, isolation_forest or lof.")] = "auto",
    time: Annotated[Texts, text_option("Judge values against their trend and seasons.", "COLUMN...")] = None,
    target: Annotated[Texts, text_option("With --time, the values to judge.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("With --time, the columns that tell series apart.", "COLUMN...")] = None,
    share: Annotated[float | None, text_option("Flag this share of the rows, such as 0.01.", "SHARE")] = None,
    columns: Columns = None,
    exclude: Exclude = None,
    **common: Any,
) -> Any:
    """Find the rows that do not fit, and say why.

    Adds `anomaly_score`, `is_anomaly` and `reason`. The threshold comes from the data, so a clean table has about none.
    """
    return foretell.anomalies(file, method, time, target, by, share, columns=columns, exclude=exclude, **common)


@job()
def embed(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="pca, or umap if that extra is installed.")] = "pca",
    dimensions: Annotated[int, Option(metavar="N", help="How many columns to add.")] = 2,
    color: Annotated[str | None, text_option("The column that colours the report's map.", "COLUMN")] = None,
    scale: Scale = True,
    columns: Columns = None,
    exclude: Exclude = None,
    **common: Any,
) -> Any:
    """Map the rows in a few dimensions, with like rows close together.

    Adds `dim1`, `dim2` and so on.
    """
    return foretell.embed(
        file, method, dimensions, color=color, scale=scale, columns=columns, exclude=exclude, **common
    )


@job()
def topics(
    file: File,
    text: Annotated[str | None, text_option("The column of texts. By default, inferred.", "COLUMN")] = None,
    k: Annotated[int | None, text_option("How many topics. By default, chosen.", "N")] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto or lda.")] = "auto",
    language: Annotated[Texts, text_option("Such as en or russian. By default, detected.", "NAME...")] = None,
    shares: Annotated[bool, Option("--shares", help="Also add each text's share of every topic.")] = False,
    columns: Columns = None,
    **common: Any,
) -> Any:
    """Find what a column of texts is about.

    Adds the column `topic`. The summary and the report show each topic's words.
    """
    return foretell.topics(file, text, k, method, split_commas(language), columns=columns, shares=shares, **common)
