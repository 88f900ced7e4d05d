"""`foretell embed`"""

from typing import Annotated, Any

from typer import Option

from foretell.cli.exploring import Columns, Exclude, Scale
from foretell.cli.options import File, job, text_option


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
    from foretell import embed

    common |= {"columns": columns or None, "exclude": exclude or None}
    return embed(file, method, dimensions, color=color, scale=scale, **common)
