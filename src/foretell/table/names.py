"""Names of columns and labels: making them usable, finding those asked for, and noticing one typed in two ways."""

import re
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from foretell.errors import InputError, subject
from foretell.notes import Note
from foretell.notes import table as told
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


def plain_spelling(label: pl.Expr) -> pl.Expr:
    return label.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+|\.$", "")


def other_spellings(labels: pl.Series) -> pl.DataFrame:
    """`label`, `count`, first `position` and `usual` form of each label like `NORTH` or `North.` beside `North`."""
    label = pl.col("label")
    return (
        labels.to_frame("label")
        .with_row_index("position")
        .drop_nulls()
        .group_by("label")
        .agg(pl.len().alias("count"), pl.col("position").min())
        .sort(["count", "position"], descending=[True, False])
        .with_columns(usual=label.first().over(plain_spelling(label)))
        .filter(label != pl.col("usual"))
    )


def spelling_notes(keys: pl.DataFrame) -> list[Note]:
    """A note for each column of series' names in which two differ only by case, spaces or a final point."""
    return [
        told.names_spelled_alike(column.name, usual, label)
        for column in keys
        if column.dtype == pl.String
        for label, _, _, usual in other_spellings(column).head(1).rows()
    ]
