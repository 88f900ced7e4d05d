"""`foretell anomalies`"""

from typing import Annotated, Any

from typer import Option

from foretell.cli.exploring import Columns, Exclude
from foretell.cli.options import File, job, text_option

Names = list[str] | None


@job()
def anomalies(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="auto, isolation_forest or lof.")] = "auto",
    time: Annotated[Names, text_option("Judge values against their trend and seasons.", "COLUMN...")] = None,
    target: Annotated[Names, text_option("With --time, the values to judge.", "COLUMN...")] = None,
    by: Annotated[Names, text_option("With --time, the columns that tell series apart.", "COLUMN...")] = None,
    share: Annotated[float | None, text_option("Flag this share of the rows, such as 0.01.", "SHARE")] = None,
    columns: Columns = None,
    exclude: Exclude = None,
    **common: Any,
) -> Any:
    """Find the rows that do not fit, and say why.

    Adds `anomaly_score`, `is_anomaly` and `reason`. The threshold comes from the data, so a clean table has about none.
    """
    from foretell import anomalies

    common |= {"columns": columns or None, "exclude": exclude or None}
    return anomalies(file, method, time or None, target or None, by or None, share, **common)
