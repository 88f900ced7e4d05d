"""Notes on encoding a table's columns, and on `fit`."""

from foretell.notes import note, warning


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
