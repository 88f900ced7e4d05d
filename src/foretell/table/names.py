"""Column names: making them usable, and finding the ones a caller asks for."""

import re
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from foretell.errors import InputError, subject
from foretell.words import listing


def unique_names(labels: Sequence[str | None]) -> list[str]:
    """Names for a header: a blank one is `column_3`, and the second `price` is `price_2`."""
    written = set(labels)
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for position, label in enumerate(labels, start=1):
        name = stem = label or f"column_{position}"
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            # Polars would take the name for a pattern that selects columns.
            name = stem = f"{name} "
        while name in names or (name != label and name in written):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        names[name] = None
    return list(names)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def with_usable_names(frame: pl.DataFrame) -> pl.DataFrame:
    renamed = frame.clone()
    renamed.columns = unique_names(frame.columns)
    return renamed


def require_columns(frame: pl.DataFrame, names: str | Iterable[str], option: str) -> None:
    """Refuse a name that is not a column of `frame`. `option` is the keyword that gave it, or a phrase."""
    columns = frame.columns
    for name in [names] if isinstance(names, str) else names:
        if name not in columns:
            raise InputError(
                f"There is no column {name!r} (given as {subject(option)}).{_suggestion(str(name), columns)}"
                f" The columns are: {listing(columns)}."
            )


def _suggestion(name: str, columns: list[str]) -> str:
    from difflib import get_close_matches

    if "," in name and all(part.strip() in columns for part in name.split(",")):
        return " Separate names with spaces, not commas (in Python, give a list)."
    folded = {column.casefold(): column for column in columns}
    close = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
