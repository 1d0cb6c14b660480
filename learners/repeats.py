"""Rows that are copies of each other. They are no further evidence, and flatter any held-out figure."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from neurules.learners.neurule.examples import distinct_rows

MOST_BY_CHANCE = 0.2  # the expected number of other rows with the same cells


def originals(cells: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each row, the first row that it is a copy of, or itself.

    Equal rows are copies only if they could hardly be equal by chance, were the columns independent.
    """
    rows = np.arange(len(cells))
    if not cells.size:
        return rows
    firsts, kinds = distinct_rows(cells)
    log_chances = np.zeros(len(firsts))
    for column in cells[firsts].T:
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        log_chances += np.log(counts[places] / len(firsts))
    return np.where((log_chances < np.log(MOST_BY_CHANCE / len(firsts)))[kinds], firsts[kinds], rows)
