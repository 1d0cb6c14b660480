"""Choosing cases so that the asked ones are distributed like all of them (Atwa and Emam 2019, eq. 6).

The maximum mean discrepancy (MMD) between the chosen cases and the rest is a multiple of that between the
chosen cases and all. Lowering it greedily is kernel herding, which needs no quadratic programme.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurules.learners.clustering.space import Floats, Indices, sample_rows
from neurules.learners.neighbours import blocks, squared_distances

REFERENCE_ROWS = 400


class Herd:
    """A Gaussian kernel on `points`, as wide as their typical distance."""

    def __init__(self, points: Floats, random: np.random.Generator) -> None:
        self.points = points
        self._reference = sample_rows(len(points), REFERENCE_ROWS, random)
        squares = squared_distances(points[self._reference], points[self._reference])
        self._sharpness = 2 / (np.median(squares) or squares.mean() or 1)
        rows = np.arange(len(points))
        self._density = np.concatenate(
            [self.similarity(rows[block], self._reference).mean(axis=1) for block in blocks(len(rows))]
        )

    def similarity(self, rows: Indices | Sequence[int], others: Indices | Sequence[int]) -> Floats:
        first, second = (self.points[np.asarray(which, dtype=np.intp)] for which in (rows, others))
        return np.exp(-self._sharpness * squared_distances(first, second))

    def pick(self, chosen: Sequence[int], free: NDArray[np.bool_]) -> int:
        """The free row that brings the chosen ones nearest to all the points."""
        rows = np.flatnonzero(free)
        return self._best(rows, self._density[rows], chosen)

    def pick_among(self, chosen: Sequence[int], rows: Indices) -> int:
        """The one of a few `rows` that brings the chosen ones nearest to those few."""
        return self._best(rows, self.similarity(rows, rows).mean(axis=1), chosen)

    def _best(self, rows: Indices, density: Floats, chosen: Sequence[int]) -> int:
        covered = self.similarity(rows, chosen).sum(axis=1) / (len(chosen) + 1)
        return int(rows[(density - covered).argmax()])
