"""A scikit-learn forest as plain arrays, which can be saved and walked without scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.saving.schema import require


@dataclass(frozen=True)
class FlatForest:
    """The nodes of every tree, end to end."""

    roots: Integers  # [trees]
    children: Integers  # [nodes, 2]; a leaf is its own child
    features: Integers  # [nodes]
    thresholds: Floats  # [nodes]
    outputs: Floats  # [nodes, outputs]

    def __post_init__(self) -> None:
        # A child before its parent, as in a damaged file, would make the walk endless.
        nodes = np.arange(len(self.children))[:, None]
        require(((nodes <= self.children) & (self.children < len(nodes))).all(), "a tree's nodes are out of order")

    @classmethod
    def of(cls, forest: Any, outputs: Callable[[Any], Floats]) -> Self:
        """`outputs` takes each fitted `tree_`, and gives its nodes' [nodes, outputs]."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        return cls(
            roots,
            np.where(children < 0, np.arange(len(children))[:, None], children + np.repeat(roots, sizes)[:, None]),
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.vstack([outputs(tree) for tree in trees]),
        )

    @cached_property
    def _depth(self) -> int:
        depth, nodes = 0, self.roots
        while len(nodes := np.unique(self.children[nodes][self.children[nodes] != nodes[:, None]])):
            depth += 1
        return depth

    def predict(self, matrix: Floats) -> Floats:
        """[rows, outputs]: the mean over the trees of the leaf that each row reaches."""
        matrix = single_precision(matrix)
        starts = np.arange(len(matrix))[:, None] * matrix.shape[1]
        nodes = np.tile(self.roots, (len(matrix), 1))
        for _ in range(self._depth):
            right = matrix.take(starts + self.features.take(nodes)) > self.thresholds.take(nodes)
            nodes = self.children.take(2 * nodes + right)
        return self.outputs.take(nodes, axis=0).mean(axis=1)


def single_precision(matrix: Floats) -> Floats:
    """As scikit-learn's trees compare values, and within the range that they accept."""
    return np.clip(matrix, -1e30, 1e30).astype(np.float32, order="C")
