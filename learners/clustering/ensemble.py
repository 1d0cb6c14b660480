"""Ensemble clustering for fault diagnosis (Al-Dahidi, Di Maio, Baraldi and Zio 2015)."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from neurules.learners.clustering import members
from neurules.learners.clustering.clusterer import RuleClusterer
from neurules.learners.clustering.consensus import Criterion, Curve, consensus
from neurules.learners.clustering.space import Floats, Indices, Space, sample_rows
from neurules.learners.estimators import check_choice, check_number
from neurules.learners.threads import one_thread

BASES = ("subspace", "per-feature")
MOST_CLUSTERS = 16
SAMPLE_ROWS = 5000
FEWEST_ROWS, SPECK_SHARE = 4, 0.03
REASSIGNMENTS = 10
PRIOR_ROWS = 5
LEAST_VARIANCE = 1e-4


class EnsembleClustering(RuleClusterer):
    """Clusters that many base clusterings agree on.

    `base` is `"subspace"` (many k-means runs on halves of the features; k by eigengap) or `"per-feature"`
    (the paper's: each signal alone; k by silhouette). With `n_clusters=None`, up to `max_clusters` are
    considered, and `curve_` holds their scores. `reassign` then moves each row to the likeliest Gaussian,
    which suits round clusters that overlap. `id_column` names a column that is not a feature.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        base: str = "subspace",
        max_clusters: int = MOST_CLUSTERS,
        reassign: bool = False,
        id_column: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.base = base
        self.max_clusters = max_clusters
        self.reassign = reassign
        self.id_column = id_column
        self.random_state = random_state

    @one_thread()
    def fit(self, X: Any, y: Any = None, *, labelings: Any = None) -> Self:
        """`labelings`, a column for each, take the place of the base clusterings. `y` is ignored.

        `base` then says only how k is chosen.
        """
        check_choice("base", self.base, BASES)
        check_number("max_clusters", self.max_clusters, 2, whole=True)
        records, space, random = self._prepare(X)
        if labelings is None and self.base == "subspace":
            labels, self.curve_ = subspace_ensemble(space, self.n_clusters, random, self.max_clusters)
        else:
            rows = len(space.points)
            given = (
                members.per_feature(space, random) if labelings is None else members.supplied(labelings, rows)
            )
            criterion: Criterion = "silhouette" if self.base == "per-feature" else "eigengap"
            labels, self.curve_ = consensus(given, self.n_clusters, self.max_clusters, criterion, random)
            if self.n_clusters is None:
                labels = _without_specks(space.points, labels)
        return self._conclude(records, reassigned(space.points, labels) if self.reassign else labels)


def subspace_ensemble(
    space: Space, count: int | None, random: np.random.Generator, most: int = MOST_CLUSTERS
) -> tuple[Indices, Curve]:
    """The consensus on a sample. Every other row joins its nearest neighbour there."""
    # With few signals the eigenvalues of even one blob fall slowly and unevenly, so that only a gap which
    # is large for its place marks a real break; and ranks would fill the valleys between clusters.
    few = space.has_few_signals()
    points = space.points if few else space.evened()
    sample = sample_rows(len(points), SAMPLE_ROWS, random)
    labelings = members.subspaces(points[sample], few, count or 2, random)
    labels, curve = consensus(labelings, count, most, "relative eigengap" if few else "eigengap", random)
    if len(sample) < len(points):
        search = NearestNeighbors(n_neighbors=1).fit(points[sample])
        labels = labels[search.kneighbors(points, return_distance=False)[:, 0]]
    return (labels if count else _without_specks(points, labels)), curve


def _without_specks(points: Floats, labels: Indices) -> Indices:
    """A glitch or two is no regime. Such rows join the nearest cluster, whose rules will not reach them."""
    sizes = np.bincount(labels)
    is_speck = (sizes < min(FEWEST_ROWS, len(labels) * SPECK_SHARE))[labels]
    if is_speck.any() and not is_speck.all():
        nearest = pairwise_distances_argmin(points[is_speck], points[~is_speck])
        labels[is_speck] = labels[~is_speck][nearest]
    return labels


def reassigned(points: Floats, labels: Indices) -> Indices:
    """Each row moved to the likeliest cluster's Gaussian, until none moves or a cluster would empty."""
    clusters = np.unique(labels)
    for _ in range(REASSIGNMENTS):
        groups = [points[labels == cluster] for cluster in clusters]
        scatters = np.array([group.var(axis=0) * len(group) for group in groups])
        pooled = scatters.sum(axis=0) / len(points) + LEAST_VARIANCE
        likelihoods = []
        for group, scatter in zip(groups, scatters, strict=True):
            variance = (scatter + PRIOR_ROWS * pooled) / (len(group) + PRIOR_ROWS)
            squared = (points - group.mean(axis=0)) ** 2 @ (1 / variance)
            likelihoods.append(np.log(len(group)) - (squared + np.log(variance).sum()) / 2)
        moved = clusters[np.argmax(likelihoods, axis=0)]
        if (moved == labels).all() or len(np.unique(moved)) < len(clusters):
            break
        labels = moved
    return labels
