"""A map of rows, held as arrays so that it can place new rows too."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Floats, sample_rows
from foretell.errors import import_extra
from foretell.explore.neighbours import nearest, one_thread
from foretell.explore.space import Principal, Space, SpaceModel
from foretell.lazy import no_warnings

UMAP_ROWS = 20_000
_UMAP_NEIGHBOURS = 15


@dataclass(frozen=True)
class UmapLayout:
    """UMAP's places for some points. Any other point goes among its nearest of those, which needs no UMAP."""

    points: Floats
    places: Floats

    least_rows = 5

    @classmethod
    def fit(cls, points: Floats, dimensions: int, seed: int) -> Self:
        with no_warnings():
            umap = import_extra("umap", "umap", "UMAP")
            points = np.unique(points[sample_rows(len(points), UMAP_ROWS, seed)], axis=0)
            start = "spectral" if len(points) > dimensions + 2 else "random"
            neighbours = max(2, min(_UMAP_NEIGHBOURS, len(points) - 1))
            model = umap.UMAP(neighbours, n_components=dimensions, init=start, random_state=seed, n_jobs=1)
            with one_thread():
                return cls(points, model.fit_transform(points).astype(float))

    def place(self, points: Floats, threads: int = 1) -> Floats:
        distances, indices = nearest(self.points, points, 5, threads)
        # Relative to the nearest, whose weight is 1; a point that UMAP placed gives the others none.
        weights = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0) ** 4
        return (self.places[indices] * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)


METHODS: dict[str, type[Principal] | type[UmapLayout]] = {"pca": Principal, "umap": UmapLayout}


@dataclass(frozen=True)
class Embedding(SpaceModel):
    projection: Principal | UmapLayout
    color: str | None

    def columns_for(self, frame: pl.DataFrame, threads: int) -> pl.DataFrame:
        return self.place(points_for(self.space, frame), threads)

    def place(self, points: Floats, threads: int) -> pl.DataFrame:
        places = self.projection.place(points, threads)
        return pl.DataFrame({f"dim{number}": column for number, column in enumerate(places.T, start=1)})


def points_for(space: Space, frame: pl.DataFrame) -> Floats:
    """Scaled, a category's levels weigh as much as numbers do, short of letting a rare level fling its rows away."""
    points = space.points(frame)
    if space.scale:
        points /= [
            max(each.centre * (1 - each.centre), 0.05) ** 0.5 if each.indicator else 1 for each in space.features
        ]
    return points
