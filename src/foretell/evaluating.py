"""The public `evaluate`, for whatever holds a forecast or a model."""

import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from foretell.errors import InputError, subject
from foretell.evaluation.outcomes import LONE
from foretell.evaluation.reading import compare
from foretell.loading import load
from foretell.locations import as_os_errors, is_location, locate
from foretell.results import Result
from foretell.table.reading import ReadKeywords, ReadOptions, takes_read_keywords

Columns = str | Sequence[str] | None


@takes_read_keywords
def evaluate(
    forecast: Any,
    actuals: Any,
    *,
    time: Columns = None,
    target: Columns = None,
    by: Columns = None,
    columns: Columns = None,
    aggregate: str | None = None,
    trusted: Columns = None,
    **reading: Unpack[ReadKeywords],
) -> Any:
    """Score a forecast against what happened, or several on the same rows; or a model from `fit` on later rows.

    Args:
        forecast: A result, a saved file, a table with the keys, the time and `forecast`, or a dict of several by name.
        actuals: A path or a table. Rows from before a forecast table's serve as its history.
        time, target, by: The columns of `actuals` that hold the time, the values, and what tells series apart.
        columns: The columns of a table that hold forecasts, if not `forecast`.
        aggregate: How to combine actual rows that share a step of a forecast table: "sum", "mean" or "last".
        trusted: For a saved file, as in `load`.
        **reading
    """
    given = forecast if isinstance(forecast, Mapping) else {LONE: forecast}
    if not given:
        raise InputError("The dict holds no forecast. Give at least one, under its name.")
    if isinstance(actuals, Result) or _is_saved(actuals):
        raise InputError("What was given as the actual values is a result of Foretell's. Give the actual values last.")
    named = {str(name): opened(each, trusted) for name, each in given.items()}
    stated = {"time": time, "target": target, "by": by, "columns": columns, "aggregate": aggregate}
    for name, each in named.items():
        if not isinstance(each, Result):
            continue
        if not hasattr(each, "evaluate"):
            raise InputError(f"{name!r} is not from `forecast` or `fit`, so it has nothing to score. Give one that is.")
        if each.kind == "forecast":
            named[name] = each._for_evaluating()  # type: ignore[attr-defined]
        elif len(named) > 1 or any(stated.values()):
            other = next((subject(key) for key, value in stated.items() if value), "the others")
            raise InputError(f"{name!r} is scored alone, on the columns that it was made from. Leave {other} out.")
        else:
            return each.evaluate(actuals, **reading)
    return compare(named, actuals, ReadOptions(**reading), time, target, by, columns, aggregate)


def opened(forecast: Any, trusted: Columns) -> Any:
    """A saved file as its result. All else stays; the table reader names what is wrong with a file."""
    if not _is_saved(forecast):
        return forecast
    result = load(forecast, trusted)
    result.inputs = [locate(forecast)]
    return result


def _is_saved(data: Any) -> bool:
    if not is_location(data) or not (path := locate(data)).is_file():
        return False
    try:
        with as_os_errors(path), path.open("rb") as file, zipfile.ZipFile(file) as archive:
            archive.getinfo("manifest.json")
    except (OSError, KeyError, zipfile.BadZipFile):
        return False
    return True
