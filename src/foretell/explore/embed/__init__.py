"""`embed`: a table's rows as points in a few dimensions."""

from typing import Any, Unpack

import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError, checks_keywords, require_choice, require_whole_number, subject
from foretell.explore.embed import report
from foretell.explore.embed.model import METHODS, UMAP_ROWS, Embedding, UmapLayout, points_for
from foretell.explore.embed.schema import EMBED
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import Principal, Space, choose_columns
from foretell.notes import explore as told
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.report.charts import to_plotly
from foretell.results import Source
from foretell.series.layout.roles import Names
from foretell.table.names import require_columns
from foretell.table.reading import ReadKeywords, ReadOptions, read_table, takes_read_keywords


class EmbedResult(Exploration):
    """`table` has `dim1`, `dim2` and so on. `predict` places new rows by what was learned from these."""

    kind = "embed"
    _schema = EMBED
    model: Embedding

    @property
    def explained(self) -> Floats | None:
        """Each dimension's share of the variance; None for UMAP."""
        projection = self.model.projection
        return projection.explained if isinstance(projection, Principal) else None

    @property
    def loadings(self) -> Any:
        """A row per feature, with its weight in each dimension; None for UMAP."""
        projection = self.model.projection
        if not isinstance(projection, Principal):
            return None
        names = pl.Series("feature", [feature.name for feature in self.model.space.features])
        return self._for_caller(pl.DataFrame([names, *map(pl.Series, self.added.columns, projection.loadings.T)]))

    @takes_read_keywords
    def transform(self, rows: Any, *, threads: int | None = None, **reading: Unpack[ReadKeywords]) -> Any:
        """Only the dimensions of new rows. `predict` gives them beside the rows' own columns.

        Args:
            rows: A path, a pandas or Polars frame, or an Arrow table, with the columns that the map was made from.
            **reading
            threads: How many cores to use. By default, all.
        """
        placed, names = self.predict(rows, threads=threads, **reading), self.added.columns
        return placed.select(names) if hasattr(type(placed), "select") else placed[names]

    @checks_keywords
    def plot(self, color: str | None = None) -> Any:
        """The first two dimensions as a Plotly figure.

        Args:
            color: Any column of the input, to colour the points by. By default, the one that the report uses.
        """
        color = self.model.color if color is None else color
        return to_plotly(report.map_chart(self.model, self.source, self.added, color))

    def summary(self) -> Summary:
        return report.summary(self.model, self.source, self.added)

    def sections(self) -> list[Section]:
        return report.sections(self.model, self.source, self.added)


@takes_read_keywords
def embed(
    data: Any,
    method: str = "pca",
    dimensions: int = 2,
    *,
    columns: Names = None,
    exclude: Names = None,
    color: str | None = None,
    scale: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> EmbedResult:
    """Place each row in `dimensions` dimensions, so that like rows lie close together.

    Args:
        data: A path, a pandas or Polars frame, or an Arrow table.
        method: "pca", or "umap", which needs the extra foretell[umap].
        dimensions: How many columns to add.
        columns, exclude: The columns to use, and those to leave out. By default, all that are usable.
        color: The column that colours the plot. By default, the first category with up to ten values.
        scale: Standardise the numbers. If False, they keep their own units.
        **reading
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
    """
    require_choice("method", method, METHODS)
    dimensions = require_whole_number("dimensions", dimensions)
    seed, threads = check_run(seed, threads)
    table = read_table(data, ReadOptions(**reading))
    if color is not None:
        require_columns(table.frame, color, "color")
    frame, notes = choose_columns(table, columns, exclude, METHODS[method].least_rows)
    with Progress(progress, total=2) as bar:
        space = Space.fit(frame, scale)
        points = points_for(space, frame)
        if dimensions > min(points.shape):
            raise InputError(
                f"{subject('dimensions')} is {dimensions:,}, but the table gives {len(points):,} rows of "
                f"{points.shape[1]:,} features. Lower {subject('dimensions')} to {min(points.shape):,} or less."
            )
        bar.advance("Fitting the map")
        model = Embedding(space, METHODS[method].fit(points, dimensions, seed), color or _first_category(frame))
        bar.advance("Placing the rows")
        added = model.place(points, threads)
    if isinstance(model.projection, UmapLayout) and len(points) > UMAP_ROWS:
        notes.append(told.mapped_sample(UMAP_ROWS))
    return EmbedResult(Source.of(data, table), added, model, [*table.notes, *notes])


def _first_category(frame: pl.DataFrame) -> str | None:
    categories = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    return next((column.name for column in categories if column.n_unique() <= 10), None)
