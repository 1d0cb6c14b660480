"""The default's global half: one smooth surface of Gaussian bumps, fitted by ridge regression.

It follows wide, curved shapes that a plane through 200 neighbours cannot, such as one class inside another.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.models.layout import Axes, Floats
from neurules.learners.neighbours import blocks, squared_distances

MOST_BUMPS = 256
SHARPNESSES = (1.0, 4.0)
RIDGES = (0.3, 3.0)


@dataclass(frozen=True, eq=False)
class Surface:
    """`level` plus `heights` times 1 + exp(-squared distance) to each centre, once columns are stretched."""

    stretch: Annotated[Floats, Axes("columns")]
    centres: Annotated[Floats, Axes("bumps", "columns")]
    heights: Annotated[Floats, Axes("bumps", "classes")]
    level: Annotated[Floats, Axes("classes")]

    def values(self, columns: Floats) -> Floats:
        """(rows, classes): the ADF."""
        result = np.empty((len(columns), len(self.level)))
        for block in blocks(len(columns), len(self.centres)):
            result[block] = _bumps(columns[block] * self.stretch, self.centres) @ self.heights
        return result + self.level


def surfaces(
    rows: Floats, targets: Floats, relevance: Floats, trials: int
) -> Iterator[tuple[Surface, Floats]]:
    """Each candidate, with its leave-one-out values at the first `trials` rows. Rows are in random order."""
    level = targets.mean(axis=0)
    spread = 2 * (rows * relevance).var(axis=0).sum() + 1e-9
    for sharpness in SHARPNESSES:
        stretch = relevance * np.sqrt(sharpness / spread)
        centres = np.unique(rows[:MOST_BUMPS], axis=0) * stretch
        bumps = _bumps(rows * stretch, centres)
        products, with_targets = bumps.T @ bumps, bumps.T @ (targets - level)
        roughness = _bumps(centres, centres) + 1e-8 * len(rows) * np.eye(len(centres))
        for ridge in RIDGES:
            root = np.linalg.inv(np.linalg.cholesky(products + ridge * roughness))
            heights = root.T @ (root @ with_targets)
            leverage = np.square(bumps[:trials] @ root.T).sum(axis=1, keepdims=True)
            residuals = targets[:trials] - level - bumps[:trials] @ heights
            yield Surface(stretch, centres, heights, level), targets[:trials] - residuals / (1 - leverage)


def _bumps(points: Floats, centres: Floats) -> Floats:
    return np.exp(-squared_distances(points, centres)) + 1
