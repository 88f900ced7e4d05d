"""The one form that every clustering takes, so that any of them labels new rows and saves as arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.explore.neighbours import nearest

NOISE = -1


@dataclass(frozen=True)
class Anchors:
    """A row takes the label of its nearest anchor if it lies within that anchor's reach, and is noise otherwise."""

    points: Floats  # [anchors, features]: centres for k-means, rows in dense places for the others
    labels: Integers
    reach: Floats
    power: int = 2

    @classmethod
    def at_centres(cls, centres: Floats) -> Self:
        return cls(centres, np.arange(len(centres)), np.full(len(centres), np.inf))

    @property
    def count(self) -> int:
        return int(self.labels.max(initial=NOISE)) + 1

    def label(self, rows: Floats, threads: int = 1) -> Integers:
        if not len(self.points):
            return np.full(len(rows), NOISE)
        distances, indices = nearest(self.points, rows, 1, threads, self.power)
        closest = indices[:, 0]
        return np.where(distances[:, 0] <= self.reach[closest], self.labels[closest], NOISE)

    def largest_first(self, labels: Integers) -> tuple[Self, Integers]:
        """Renumber the clusters by how many of `labels` they hold; those that hold none are dropped."""
        sizes = np.bincount(labels[labels != NOISE], minlength=self.count)
        numbers = np.append(np.argsort(np.argsort(-sizes, kind="stable")), NOISE)
        kept = np.append(sizes > 0, True)[self.labels]
        anchors = replace(self, points=self.points[kept], labels=numbers[self.labels[kept]], reach=self.reach[kept])
        return anchors, numbers[labels]
