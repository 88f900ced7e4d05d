"""`foretell fit`"""

import json
from typing import Annotated, Any

import foretell
from foretell.cli.options import File, Texts, TimeLimit, job, one_or_many, parse_number, split_commas, text_option
from foretell.errors import InputError

_MODELS = "linear, ridge, polynomial, sgd, gradient_descent, ransac, knn, forest, boosted, neural, gaussian_process"


@job()
def fit(
    file: File,
    target: Annotated[str | None, text_option("The column to predict.", "COLUMN")] = None,
    time: Annotated[Texts, text_option("Check on rows later than those learned from.", "COLUMN...")] = None,
    group: Annotated[Texts, text_option("Check on groups not learned from.", "COLUMN...")] = None,
    task: Annotated[str | None, text_option("regression or classification.", "TASK")] = None,
    models: Annotated[Texts, text_option(f"Stack these: {_MODELS}.", "NAME...")] = None,
    search: Annotated[
        Texts, text_option("Settings to try, such as n_neighbors=3,5,10, or a grid in JSON.", "GRID...")
    ] = None,
    split: Annotated[int | None, text_option("The number of folds.", "N")] = None,
    select: Annotated[int | None, text_option("Keep only this many columns.", "N")] = None,
    select_by: Annotated[
        str, text_option("mutual_info (the default), forest, linear or correlation.", "METHOD")
    ] = "mutual_info",
    columns: Annotated[Texts, text_option("Predict from these columns only.", "COLUMN...")] = None,
    exclude: Annotated[Texts, text_option("Do not predict from these columns.", "COLUMN...")] = None,
    quantiles: Annotated[Texts, text_option("Quantiles to predict. By default, 0.1 0.9.", "LEVEL...")] = None,
    time_limit: TimeLimit = None,
    **common: Any,
) -> Any:
    """Learn to predict one column from the others.

    The table that -o writes is the leaderboard. For new rows, --save the model and give it to `foretell predict`.
    """
    levels = [parse_number("--quantiles", level) for level in split_commas(quantiles) or ("0.1", "0.9")]
    grid = {name: values for text in search for name, values in _read_grid(text).items()} if search else None
    return foretell.fit(
        file,
        target,
        one_or_many(time),
        one_or_many(group),
        task,
        split_commas(models),
        grid,
        split,
        select,
        time_limit,
        select_by=select_by,
        columns=columns,
        exclude=exclude,
        quantiles=levels,
        **common,
    )


def _read_grid(text: str) -> dict[str, Any]:
    name, equals, values = text.partition("=")
    if isinstance(grid := _read_value(text), dict):
        return grid
    if not equals or not values:
        raise InputError(f"--search has {text!r}. Write a setting and its values, such as n_neighbors=3,5,10.")
    return {name.strip(): [_read_value(value.strip()) for value in values.split(",")]}


def _read_value(text: str) -> Any:
    try:
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except json.JSONDecodeError:
        return text
