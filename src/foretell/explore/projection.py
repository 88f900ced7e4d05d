"""Ways to bring points down to a few dimensions, each held as arrays and applicable to new points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.arrays import Floats, sample_rows
from foretell.errors import import_extra
from foretell.explore.neighbours import nearest, one_thread, transform_rows
from foretell.lazy import importing
from foretell.quiet import no_warnings

UMAP_ROWS = 20_000
_UMAP_NEIGHBOURS = 15


@dataclass(frozen=True)
class Principal:
    """Principal components."""

    centre: Floats
    loadings: Floats  # [features, dimensions], each column of length 1
    explained: Floats  # each dimension's share of the variance

    @classmethod
    def fit(cls, points: Floats, dimensions: int, seed: int) -> Self:
        with importing:
            from sklearn.decomposition import PCA

        centre = points.mean(axis=0)
        with one_thread():
            # Centred here, since the solver for long tables loses its digits on columns far from 0.
            model = PCA(dimensions, copy=False, random_state=seed).fit(points - centre)
        return cls(centre, model.components_.T, model.explained_variance_ratio_)

    def place(self, points: Floats, threads: int = 1) -> Floats:
        return transform_rows(points - self.centre, self.loadings)


@dataclass(frozen=True)
class Layout:
    """UMAP's places for some points. Any other point goes among its nearest of those, which needs no UMAP."""

    points: Floats
    places: Floats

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
