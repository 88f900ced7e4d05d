"""`embed`: a table's rows as points in a few dimensions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError, require_choice, require_whole_number
from foretell.explore.projection import UMAP_ROWS, Layout, Principal
from foretell.explore.result import Exploration, check_run
from foretell.explore.space import Space, choose_columns
from foretell.progress import Progress
from foretell.report.blocks import Section, Summary
from foretell.series.layout.roles import Names
from foretell.table.names import require_columns
from foretell.table.reading import ReadOptions, Table, read_table
from foretell.table.source import Source

_METHODS: dict[str, type[Principal] | type[Layout]] = {"pca": Principal, "umap": Layout}


@dataclass(frozen=True)
class Embedding:
    space: Space
    method: str
    projection: Principal | Layout
    color: str | None

    def columns_for(self, points: Floats, threads: int) -> pl.DataFrame:
        places = self.projection.place(points, threads)
        return pl.DataFrame({f"dim{number}": column for number, column in enumerate(places.T, start=1)})

    def to_saved(self) -> dict[str, Any]:
        return vars(self) | {"space": self.space.to_saved(), "projection": vars(self.projection)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        projection = _METHODS[saved["method"]](**saved["projection"])
        fields: dict[str, Any] = saved | {"space": Space.from_saved(saved["space"]), "projection": projection}
        return cls(**fields)


class EmbedResult(Exploration):
    """`table` has `dim1`, `dim2` and so on. `predict` places new rows by what was learned from these."""

    kind = "embed"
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

    def plot(self, color: str | None = None) -> Any:
        """The first two dimensions as a Plotly figure, coloured by any column of the input."""
        from foretell.explore.embed_report import map_chart
        from foretell.report.charts import to_plotly

        return to_plotly(map_chart(self, self.model.color if color is None else color))

    def summary(self) -> Summary:
        from foretell.explore.embed_report import summary

        return summary(self)

    def sections(self) -> list[Section]:
        from foretell.explore.embed_report import sections

        return sections(self)

    @classmethod
    def _load_model(cls, saved: dict[str, Any]) -> Embedding:
        return Embedding.from_saved(saved)

    def _text_columns(self) -> list[str]:
        return self.model.space.encoder.text_columns

    def _apply(self, table: Table, threads: int) -> tuple[pl.DataFrame, list[str]]:
        frame, notes = self.model.space.read(table)
        return self.model.columns_for(_points(self.model.space, frame), threads), notes


def embed(
    data: Any,
    method: str = "pca",
    dimensions: int = 2,
    *,
    columns: Names = None,
    exclude: Names = None,
    color: str | None = None,
    scale: bool = True,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> EmbedResult:
    """Place each row in `dimensions` dimensions, so that like rows lie close together.

    `method` is "pca" or "umap" (which needs the extra foretell[umap]). `columns` and `exclude` limit what is used, and
    `color` names the column that colours the plot. With `scale=False`, numbers keep their own units.
    """
    require_choice("method", method, _METHODS)
    dimensions = require_whole_number("dimensions", dimensions)
    seed, threads = check_run(seed, threads)
    table = read_table(data, ReadOptions(sheet, encoding, separator, decimal, date_format))
    if color is not None:
        require_columns(table.frame, color, "--color")
    frame, notes = choose_columns(table, columns, exclude, least_rows=2 if method == "pca" else 5)
    with Progress(progress, total=2) as bar:
        space = Space.fit(frame, scale)
        points = _points(space, frame)
        _check_dimensions(dimensions, points)
        bar.advance("Fitting the map")
        model = Embedding(
            space, method, _METHODS[method].fit(points, dimensions, seed), color or _first_category(frame)
        )
        bar.advance("Placing the rows")
        added = model.columns_for(points, threads)
    if method == "umap" and len(points) > UMAP_ROWS:
        notes.append(f"UMAP ran on a sample of {UMAP_ROWS:,} rows; each other row lies among its nearest of those.")
    return EmbedResult(Source.of(data, table), added, model, [*table.notes, *notes])


def _points(space: Space, frame: pl.DataFrame) -> Floats:
    """Scaled, a category's levels weigh as much as numbers do, short of letting a rare level fling its rows away."""
    points = space.points(frame)
    if space.scale:
        points /= [
            max(each.centre * (1 - each.centre), 0.05) ** 0.5 if each.indicator else 1 for each in space.features
        ]
    return points


def _check_dimensions(dimensions: int, points: Floats) -> None:
    rows, features = np.shape(points)
    if dimensions > min(rows, features):
        raise InputError(
            f"dimensions is {dimensions:,}, but the table gives {rows:,} rows of {features:,} features. "
            f"Lower --dimensions to {min(rows, features):,} or less."
        )


def _first_category(frame: pl.DataFrame) -> str | None:
    categories = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    return next((column.name for column in categories if column.n_unique() <= 10), None)
