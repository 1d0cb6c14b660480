"""A smooth surface of Gaussian bumps. It follows wide, curved shapes, such as one class inside another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.models.layout import Axes, Floats
from neurules.learners.neighbours import blocks, squared_distances


@dataclass(frozen=True, eq=False)
class Surface:
    """`level` plus `heights` times 1 + exp(-squared distance) to each centre, once columns are stretched."""

    stretch: Annotated[Floats, Axes("columns")]
    centres: Annotated[Floats, Axes("bumps", "columns")]
    heights: Annotated[Floats, Axes("bumps", "classes")]
    level: Annotated[Floats, Axes("classes")]

    def values(self, columns: Floats) -> Floats:
        """(rows, classes)."""
        result = np.empty((len(columns), len(self.level)))
        for block in blocks(len(columns), len(self.centres)):
            result[block] = bumps(columns[block] * self.stretch, self.centres) @ self.heights
        return result + self.level


def bumps(points: Floats, centres: Floats) -> Floats:
    return np.exp(-squared_distances(points, centres)) + 1
