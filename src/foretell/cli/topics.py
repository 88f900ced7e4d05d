"""`foretell topics`"""

from typing import Annotated, Any

from typer import Option

from foretell.cli.exploring import Columns
from foretell.cli.options import File, job, split_commas, text_option


@job()
def topics(
    file: File,
    text: Annotated[str | None, text_option("The column of texts. By default, inferred.", "COLUMN")] = None,
    k: Annotated[int | None, text_option("How many topics. By default, chosen.", "N")] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto or lda.")] = "auto",
    language: Annotated[
        list[str] | None, text_option("Such as en or russian. By default, detected.", "NAME...")
    ] = None,
    shares: Annotated[bool, Option("--shares", help="Also add each text's share of every topic.")] = False,
    columns: Columns = None,
    **common: Any,
) -> Any:
    """Find what a column of texts is about.

    Adds the column `topic`. The summary and the report show each topic's words.
    """
    from foretell import topics

    return topics(file, text, k, method, split_commas(language), columns=columns or None, shares=shares, **common)
