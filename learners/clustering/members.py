"""The base clusterings of an ensemble. Each function gives labels as (rows, members)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from neurules.engine.facts.columns import Coded, as_column, named_columns
from neurules.engine.facts.values import is_unknown
from neurules.kb.errors import DataError
from neurules.learners.clustering.consensus import kmeans, seed_from
from neurules.learners.clustering.mixture import fit_mixture, leading, short_kmeans
from neurules.learners.clustering.space import Floats, Indices, Space
from neurules.learners.features import is_frame

MOST_LEVELS = 6
SUBSPACE_MEMBERS = 50
MOST_SUBSPACE_CLUSTERS = 40
FINE_CLUSTERS = 16
ROWS_OF_FINE_CLUSTER = 5
SHORT_RUN = 10
COARSE_MEMBERS, MIXTURE_MEMBERS = 14, 4
FEWEST_COARSE, MOST_COARSE = 4, 16
MIXTURE_DIMENSIONS = 10


def per_feature(space: Space, random: np.random.Generator) -> Indices:
    """Each signal clustered alone by k-means, k by Davies-Bouldin. A category is a clustering already."""
    members = []
    for origin in np.unique(space.origins):
        part = space.points[:, space.origins == origin]
        if space.is_number[space.origins == origin].all():
            candidates = (kmeans(part, count, random) for count in range(2, MOST_LEVELS + 1))
            members.append(min(candidates, key=lambda labels: _davies_bouldin(part[:, 0], labels)))
        else:
            members.append(np.where(part.any(axis=1), part.argmax(axis=1), part.shape[1]))
    return np.column_stack(members)


def _davies_bouldin(values: Floats, labels: Indices) -> float:
    """The index for one signal. scikit-learn's copies the data for each cluster, and refuses lone rows."""
    sizes = np.maximum(np.bincount(labels), 1)
    centres = np.bincount(labels, values) / sizes
    scatter = np.bincount(labels, np.abs(values - centres[labels])) / sizes
    apart = np.abs(np.subtract.outer(centres, centres))
    return float((np.add.outer(scatter, scatter) / np.where(apart > 0, apart, np.inf)).max(axis=1).mean())


def subspaces(points: Floats, few_signals: bool, fewest: int, random: np.random.Generator) -> Indices:
    """Short k-means runs with many clusters, and at least `fewest`, each on a random half of the dimensions.

    With few signals every run sees them all, since each is needed, and starts from spread-out centres, which
    finds small clusters.
    """
    rows, dimensions = points.shape
    most = min(MOST_SUBSPACE_CLUSTERS, math.isqrt(rows))
    least = most // 2
    if few_signals:
        most = max(most, min(FINE_CLUSTERS, rows // ROWS_OF_FINE_CLUSTER))
        least = most * 7 // 10
    members = []
    for _ in range(SUBSPACE_MEMBERS):
        part = points if few_signals else points[:, random.permutation(dimensions)[: (dimensions + 1) // 2]]
        places = len(np.unique((part * random.random(part.shape[1])).sum(axis=1).round(7)))
        count = min(places, max(fewest, int(random.integers(least, most + 1))))
        start = "k-means++" if few_signals or places < rows / 2 else "random"
        model = KMeans(count, init=start, n_init=1, max_iter=SHORT_RUN, random_state=seed_from(random))
        members.append(np.unique(model.fit(part).labels_, return_inverse=True)[1])
    return np.column_stack(members)


def coarse(points: Floats, random: np.random.Generator) -> Indices:
    """k-means runs with few clusters on all the dimensions, and Gaussian mixtures that start from them."""
    counts = random.integers(FEWEST_COARSE, MOST_COARSE + 1, COARSE_MEMBERS)
    counts = counts.clip(max=max(2, len(points) // ROWS_OF_FINE_CLUSTER))
    runs = [np.unique(short_kmeans(points, count, random)[1], return_inverse=True)[1] for count in counts]
    components = leading(points, MIXTURE_DIMENSIONS)
    fits = [fit_mixture(components, run, tied=at % 2 == 0) for at, run in enumerate(runs[:MIXTURE_MEMBERS])]
    return np.column_stack([*runs, *(mixture.labels for mixture in fits)])


def supplied(labelings: Any, rows: int) -> Indices:
    """A user's labelings: a frame or array with a column each, or a list of them. Labels are of any type."""
    if is_frame(labelings) or isinstance(labelings, dict):
        columns = list(named_columns(labelings).values())
    elif isinstance(labelings, np.ndarray) and labelings.ndim == 2 and len(labelings) == rows:
        columns = list(labelings.T)
    else:
        columns = list(labelings)
    if not columns or any(np.ndim(labels) != 1 or len(labels) != rows for labels in columns):
        raise DataError(
            f"labelings must hold one or more labelings, each with a label for all {rows:,} rows."
        )
    members = []
    for number, labels in enumerate(map(as_column, columns), 1):
        cells = (
            [labels.cells[code] for code in labels.codes] if isinstance(labels, Coded) else labels.tolist()
        )
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        if unknown := [cell for cell in codes if is_unknown(cell)]:
            raise DataError(f"Labeling {number} has no label for row {cells.index(unknown[0]) + 1}.")
        members.append([codes[cell] for cell in cells])
    return np.array(members, dtype=np.intp).T
