"""Notes on scoring forecasts and models against what happened."""

from foretell.notes import note, warning
from foretell.words import counted, listing, number, percent, quoted, some


@note
def columns_compared(target: str, by: list[str]) -> str:
    matched = f"{listing(by)} and the time" if by else "the time"
    return f"Took {quoted(target)} as the actual values, and matched rows by {matched}."


@note
def rows_not_shared(rows: int, left_out: dict[str, int]) -> str:
    lost = ", ".join(f"{count:,} of {quoted(name)}" for name, count in left_out.items())
    return f"Compared the {counted(rows, 'row')} that every forecast has. That leaves out {lost}."


@warning
def series_not_scored(series: list[str], count: int) -> str:
    return (
        f"{counted(count, 'series')} with values at these dates had no forecast to score: {some(series, count)}. "
        "If that is a surprise, check that the tables spell them alike."
    )


@note
def series_without_actuals(series: list[str], count: int) -> str:
    return (
        f"{counted(count, 'series')} had a forecast for these dates and no actual value, so no part in the scores: "
        f"{some(series, count)}. Where nothing was sold, give rows with 0."
    )


@warning
def lasting_bias(series: list[str], count: int, updates: int, bias: float) -> str:
    whose = f" of {some(series, count)}" if series else ""
    return (
        f"The forecasts{whose} lean one way: over {updates} updates, {'the first' if count > 1 else 'they'} ran "
        f"{percent(abs(bias))} too {'high' if bias > 0 else 'low'}. Look for a cause that the history does not show."
    )


@warning
def columns_drifted(columns: list[str], example: str) -> str:
    return f"These rows are unlike the training rows in {listing(columns, 5)} ({example}). Consider fitting again."


@warning
def error_has_grown(measure: str, held_out: float, now: float) -> str:
    return f"The {measure} is {number(now)} on these rows, and was {number(held_out)} on the held-out ones. Fit again."


@warning
def classes_unseen(target: str, classes: list[str], rows: int) -> str:
    return f"{quoted(target)} has classes that the model never saw ({listing(classes, 5)}) in {counted(rows, 'row')}."
