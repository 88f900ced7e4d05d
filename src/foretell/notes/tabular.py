"""Notes on encoding a table's columns, and on `fit`."""

from foretell.errors import option
from foretell.notes import note, warning
from foretell.words import counted, listing, number, quoted, some


@note
def column_unused(column: str, reason: str) -> str:
    why = {
        "nested": "it holds neither numbers, dates nor text",
        "empty": "it is empty",
        "constant": "it has the same value on every row",
    }
    return f"Column {column!r} was not used: {why[reason]}."


@note
def id_column_unused(column: str) -> str:
    return f"Column {column!r} was not used: it looks like an id, with a different value on nearly every row."


@warning
def new_category(column: str, rows: int, examples: list[str | None]) -> str:
    names = ", ".join("a blank" if value is None else repr(value) for value in examples)
    return (
        f"Column {column!r} has a new category, not seen in training, in {rows:,} of the rows ({names}); it was "
        "treated as unknown."
    )


@note
def words_used(column: str) -> str:
    return f"Took {column!r} as free text, and learned from its words."


@warning
def strays_blanked(column: str, rows: int, value: str, place: str) -> str:
    return (
        f"Column {column!r} holds numbers, but {quoted(value)} in {place} is not one. Such cells were taken as blank, "
        f"in {counted(rows, 'row')}."
    )


@warning
def codes_blanked(column: str, rows: int, value: float, place: str) -> str:
    return (
        f"Column {column!r} holds {value:.10g} in {place}, far from its other values. It was taken as a code for a "
        f"blank, in {counted(rows, 'row')}. If it is real, fit with {option('trust_values', True)}."
    )


@warning
def wild_targets_left_out(column: str, rows: int, values: list[float], places: list[str]) -> str:
    found = some((f"{value:.10g} in {place}" for value, place in zip(values, places, strict=True)), rows)
    return (
        f"Left {counted(rows, 'row')} out of the model and its scores, because {column!r} is far from all others "
        f"there: {found}. Correct any mistake; if the values are real, give {option('trust_values', True)}."
    )


@note
def target_inferred(column: str) -> str:
    return f"Took {column!r} as the column to predict, by its name."


@note
def blank_targets_left_out(column: str, blank: int, rows: int) -> str:
    return f"Left out {blank:,} of the {rows:,} rows, where {column!r} is blank."


@note
def task_inferred(column: str, task: str, values: int) -> str:
    kind = f"one of {values:,} classes" if task == "classification" else "a number"
    return f"Treated {column!r} as {kind} ({task}); {option('task')} says otherwise."


@warning
def classes_spelled_alike(column: str, usual: str, other: str) -> str:
    return (
        f"The target {column!r} has both {usual!r} and {other!r}, which were kept as different classes. If they are "
        "one, spell them alike."
    )


@note
def held_out_by_time(column: str) -> str:
    return (
        f"Took {column!r} as the time, and held out later rows. {option('time')} names another column; "
        f"{option('split', 5)} holds out random rows."
    )


@note
def copies_held_out_together(rows: int) -> str:
    return f"{rows:,} of the rows repeat another exactly. Each row and its copies were held out as one group."


@warning
def possible_leak(columns: list[str], target: str) -> str:
    if len(columns) == 1:
        return (
            f"Column {columns[0]!r} may be a leak: on its own it all but gives {target!r} away. If it is not known "
            f"when predictions are made, leave it out with {option('exclude')}."
        )
    return (
        f"There may be a leak in the columns {listing(columns)}: {target!r} is exactly a weighted sum of them. If "
        f"they are not known when predictions are made, leave them out with {option('exclude')}."
    )


@warning
def repeated_id(column: str, measure: str = "", seen: float = 0, new: float = 0, shown_for_new: bool = False) -> str:
    if not measure:
        return (
            f"Column {column!r} is an id that repeats, so the scores hold only for ids that the model has seen. To "
            f"learn how well new ones are predicted, name it with {option('group')}."
        )
    name = "AUC" if measure == "auc" else "R²"
    return (
        f"Column {column!r} is an id that repeats. {name} is {new:z.2f} for new ids, and "
        f"{seen:z.2f} for more rows of ids that the model has seen. The other scores are for "
        f"{'new ids' if shown_for_new else 'later rows of the same ids'}. Each kind of row gets a model of its own; if "
        f"only new ids matter, name the column with {option('group')}."
    )


@note
def rare_class_favoured(label: object, cost: float) -> str:
    return (
        f"The class {label!r} is rare, so it is predicted from a probability of about {1 / (1 + cost):.0%} up, which "
        f"balances its precision and recall. That takes a miss to cost {number(cost)} false alarms; {option('costs')} "
        "says otherwise."
    )


@warning
def nothing_held_out(rows: int) -> str:
    return f"With only {rows} rows, nothing was held out: there are only training scores, and no intervals."


@note
def held_out_rows(rows: int, method: str) -> str:
    return f"Scores come from {rows:,} held-out rows: {method}."


@note
def search_chose(model: str, settings: str) -> str:
    return f"The search chose {settings} for {model}."


@note
def ransac_outliers(outliers: int, rows: int) -> str:
    return f"RANSAC set aside {outliers:,} of the {rows:,} rows as outliers."


@note
def columns_selected(kept: list[str], offered: int) -> str:
    return f"Kept {len(kept)} of {offered} columns: {listing(kept)}. Each fold chose its own."


@warning
def split_trains_on_later_rows() -> str:
    return "The split given trains on rows no earlier than some it tests on, so scores may be too good."


@note
def split_ignores_dates(columns: list[str]) -> str:
    return (
        f"Rows were held out without regard to {listing(columns)}. To learn how well later rows are predicted, name "
        f"the time with {option('time')}."
    )


@warning
def training_cut_short(seconds: float) -> str:
    return f"The time limit of {seconds:g} seconds cut training short; more time may give a better model."


@note
def columns_matched_by_name() -> str:
    return "The new rows have their columns in another order; they were matched by name."
