"""Which column holds the texts."""

import polars as pl

from foretell.errors import InputError
from foretell.series.layout.roles import Names, as_names
from foretell.table.names import require_columns
from foretell.words import listing


def choose_text(frame: pl.DataFrame, text: str | None, columns: Names) -> tuple[str, list[str]]:
    """The column named, or else the one with by far the most distinct text; and a note if it was inferred."""
    if text is not None:
        require_columns(frame, [text], "--text")
        if not _holds_text(frame[text]):
            raise InputError(
                f"Column {text!r} holds no text: it is empty or of another kind. Choose another with --text."
            )
        return text, []
    require_columns(frame, as_names(columns), "--columns")
    sizes = {
        name: frame[name].head(5_000).cast(pl.String).unique().str.count_matches(r"\p{L}").sum()
        for name in as_names(columns) or frame.columns
        if _holds_text(frame[name])
    }
    if not sizes:
        raise InputError(f"No column holds text; they are empty or of other kinds: {listing(frame.columns)}.")
    rivals = [name for name, size in sizes.items() if 2 * size >= max(sizes.values())]
    if len(rivals) > 1:
        raise InputError(f"Several columns could hold the texts: {listing(rivals)}. Choose one with --text.")
    return rivals[0], [f"Took the texts from column {rivals[0]!r}."]


def _holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum) and column.null_count() < len(column)
