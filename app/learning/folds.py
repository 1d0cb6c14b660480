"""Which rows are held out together, so that a cross-validated figure is not flattered."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

Rows = NDArray[np.intp]
MOST_GROUPS_STRATIFIED = 2000  # that takes time by the square


class Apart(NamedTuple):
    """`groups` numbers the rows that belong together. `times` ranks the rows, the earliest first."""

    groups: Rows | None = None
    times: Rows | None = None


def ranks_of(column: pl.Series) -> Rows:
    """From 0. Each empty cell comes after the others, with a rank of its own."""
    ranks = column.rank("dense").cast(pl.Int64)
    blanks = column.is_null().cum_sum().cast(pl.Int64) + column.drop_nulls().n_unique()
    return np.asarray(ranks.fill_null(blanks).to_numpy() - 1, np.intp)


def joined(groupings: list[Rows]) -> Rows | None:
    """Rows are together if any grouping has them so. None if each stands alone."""
    rows = len(groupings[0])
    firsts = [np.unique(one, return_index=True, return_inverse=True) for one in groupings]
    ends = np.tile(np.arange(rows), len(firsts)), np.concatenate([first[own] for _, first, own in firsts])
    count, groups = connected_components(coo_array((np.ones(len(ends[0])), ends), (rows, rows)), False)
    return groups if count < rows else None


def folds_of(labels: NDArray[Any], folds: int, seed: int, apart: Apart) -> list[tuple[Rows, Rows]]:
    """The training and held-out rows of each fold; fewer folds, or none, if the rows are too few."""
    groups = apart.groups
    if apart.times is not None:
        return _forward(apart.times, folds, groups)
    count = len(labels) if groups is None else int(groups.max()) + 1
    if (folds := min(folds, count, int(np.unique(labels, return_counts=True)[1].max()))) < 2:
        return []
    grouped = StratifiedGroupKFold if count <= MOST_GROUPS_STRATIFIED else GroupKFold
    splitter = (StratifiedKFold if groups is None else grouped)(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class too rare for each fold
        return [
            (train, test)
            for train, test in splitter.split(labels, labels, groups)
            if len(train) and len(test)
        ]


def _forward(times: Rows, folds: int, groups: Rows | None) -> list[tuple[Rows, Rows]]:
    """Each period after the first is judged by a fit to the earlier ones, less the groups that it has."""
    edges = np.unique(np.sort(times)[len(times) * np.arange(1, folds + 1) // (folds + 1)])
    periods, found = np.searchsorted(edges, times, "right"), []
    for period in range(1, len(edges) + 1):
        test = periods == period
        train = (periods < period) & (True if groups is None else ~np.isin(groups, groups[test]))
        found += [(np.flatnonzero(train), np.flatnonzero(test))] * bool(train.any())
    return found
