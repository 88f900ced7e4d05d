"""Holding rows out, fitting on the rest, and scoring."""

from typing import TypeAlias

from foretell.arrays import Integers

Fold: TypeAlias = tuple[Integers, Integers]  # the positions of the training rows, and of the test rows
