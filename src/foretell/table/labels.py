"""Labels that are probably one label typed in two ways."""

import polars as pl

from foretell.notes import Note
from foretell.notes import table as told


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
