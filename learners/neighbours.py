"""Distances and nearest neighbours, in blocks, so that no matrix is square in the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.learners.models.layout import Floats

BLOCK_CELLS = 2**18
MOST_ROWS_TO_SCAN = 8192


def blocks(rows: int, cells_a_row: int = BLOCK_CELLS // 4096) -> Iterator[slice]:
    """Slices that cover `rows`, each small enough for its work to stay in the processor's cache."""
    size = max(1, BLOCK_CELLS // max(1, cells_a_row))
    return (slice(start, start + size) for start in range(0, rows, size))


def squared_distances(queries: Floats, rows: Floats) -> Floats:
    """(queries, rows)."""
    distances = (-2 * queries) @ rows.T
    distances += np.einsum("ij,ij->i", rows, rows)
    distances += np.einsum("ij,ij->i", queries, queries)[:, None]
    return np.maximum(distances, 0, out=distances)


def sigmoid(odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * odds))


def softmax(scores: Floats) -> Floats:
    """Along the last axis."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class NeighbourSearch:
    """A scan of few rows, or a k-d tree over many. The tree may pass over a row for one nearly as near."""

    def __init__(self, rows: Floats, *, exact: bool = False) -> None:
        self.rows = rows
        self._tree: Any = None
        if len(rows) > MOST_ROWS_TO_SCAN and not exact:
            from scipy.spatial import KDTree

            self._tree = KDTree(rows, leafsize=32, balanced_tree=False)

    def nearest(self, queries: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
        """Row numbers and squared distances, both (queries, count), nearest first."""
        count = min(count, len(self.rows))
        if self._tree is not None:
            # The denser the rows, the less a near miss costs, and the more an exact search would.
            slack = 1 + 2 * np.log10(len(self.rows) / MOST_ROWS_TO_SCAN)
            distances, found = self._tree.query(queries, count, eps=slack)
            return found, distances**2
        distances = squared_distances(queries, self.rows)
        each = np.arange(len(queries))[:, None]
        if 2 * count < len(self.rows):
            found = np.argpartition(distances, count - 1, axis=1)[:, :count]
            found = found[each, np.argsort(distances[each, found], axis=1)]
        else:
            found = np.argsort(distances, axis=1)[:, :count]
        return found, distances[each, found]
