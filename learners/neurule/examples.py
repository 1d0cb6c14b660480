"""Training rows, and the conditions that can be put to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from neurules.kb.statements import Variable
from neurules.learners.features import Matrix
from neurules.learners.neurule.thresholds import Floats, Indices

ABSENT = float("inf")


class Split(NamedTuple):
    """A condition on a column: `> value` for a number or date, else `is` the category with that index.

    The value `ABSENT` stands for `is unknown`.
    """

    column: int
    value: float


Splits = tuple[Split, ...]


@dataclass(frozen=True)
class Examples:
    """Training rows: `cases` is (rows, inputs), and each row has a class code and a positive weight.

    `allowed` holds the conditions to choose from, where an author has given them. `directions` has 1 for a
    column with which the chance of class 1 may only rise, and -1 where it may only fall.
    """

    variables: Sequence[Variable]
    cases: Matrix
    labels: Indices
    weights: Floats
    classes: int
    allowed: Splits | None = None
    directions: Mapping[int, int] = field(default_factory=dict)

    def taking(self, rows: Indices) -> Examples:
        return replace(self, cases=self.cases[rows], labels=self.labels[rows], weights=self.weights[rows])

    def merged(self) -> Examples:
        """Equal rows as one, in an order that does not depend on the table's."""
        firsts, groups = distinct_rows(np.column_stack([self.cases, self.labels]))
        return replace(self.taking(firsts), weights=np.bincount(groups, self.weights).astype(np.float64))

    def sampled(self, size: int, random: np.random.RandomState) -> tuple[Examples, Floats]:
        """At most `size` rows, thinning the commonest classes first, and the share kept of each class."""
        if len(self.labels) <= size:
            return self, np.ones(self.classes)
        counts = np.bincount(self.labels, minlength=self.classes)
        rising = np.sort(counts)
        quota = int(((size - rising.cumsum() + rising) / np.arange(self.classes, 0, -1)).max())
        kept = [
            random.permutation(np.flatnonzero(self.labels == label))[:quota] for label in range(self.classes)
        ]
        return self.taking(np.sort(np.concatenate(kept))), np.minimum(1, quota / np.maximum(counts, 1))


def distinct_rows(matrix: Matrix) -> tuple[Indices, Indices]:
    """The index of one row of each kind, in an order set by their contents, and each row's kind."""
    cells = np.ascontiguousarray(np.where(np.isnan(matrix), np.inf, matrix + 0.0), dtype=">f8")
    keys = cells.view(np.dtype((np.void, cells.shape[1] * cells.itemsize))).ravel()
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, kinds
