"""The failure of a column to be read as numbers or times, before anyone knows where its rows came from."""

from foretell.errors import InputError
from foretell.words import quoted


class UnreadableColumn(InputError):
    """`problem` completes "Column 'x' holds 'value' in row 3, ...". `position` counts from 0."""

    def __init__(self, column: str, position: int, value: object, problem: str, place: str | None = None) -> None:
        self.column, self.position, self.value, self.problem = column, position, value, problem
        subject = f"Column {column!r}" if column else "The list of times"
        super().__init__(f"{subject} holds {quoted(value)} in {place or f'row {position + 1}'}, {problem}")

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        # Workers send errors back by pickle, which would call the constructor above with the message alone.
        return InputError, (str(self),)


class AmbiguousColumn(UnreadableColumn):
    """Every value can be read, but in two ways."""
