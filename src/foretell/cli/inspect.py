"""`foretell inspect`"""

from typing import Annotated, Any

from foretell.cli.options import File, job, text_option


@job(without=("save",))
def inspect(
    file: File,
    time: Annotated[
        list[str] | None, text_option("The time column, or several such as year and month.", "COLUMN...")
    ] = None,
    by: Annotated[list[str] | None, text_option("The columns that tell series apart.", "COLUMN...")] = None,
    **common: Any,
) -> Any:
    """Show how a file is read, and what in it is suspect.

    Gives each column's kind, the gaps, duplicates and suspect values, and the strongest correlations. Without -o, a
    terminal gets a summary and a pipe gets a CSV row for each column.
    """
    from foretell import inspect

    return inspect(file, time=time, by=by, **common)
