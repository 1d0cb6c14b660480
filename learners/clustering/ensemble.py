"""Ensemble clustering for fault diagnosis (Al-Dahidi, Di Maio, Baraldi and Zio 2015)."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from neurules.learners.clustering import members
from neurules.learners.clustering.clusterer import RuleClusterer
from neurules.learners.clustering.consensus import Criterion, consensus
from neurules.learners.clustering.space import Floats, Indices
from neurules.learners.clustering.unaided import MOST_CLUSTERS, unaided_clusters, without_specks
from neurules.learners.estimators import check_choice, check_number
from neurules.learners.threads import one_thread

BASES = ("subspace", "per-feature")
REASSIGNMENTS = 10
PRIOR_ROWS = 5
LEAST_VARIANCE = 1e-4


class EnsembleClustering(RuleClusterer):
    """Clusters that many base clusterings agree on.

    `base` is `"subspace"` (k-means runs and Gaussian mixtures; one cluster if there are no groups) or
    `"per-feature"` (the paper's: each signal alone; k by silhouette). With `n_clusters=None`, up to
    `max_clusters` are considered, and `curve_` holds their scores. `reassign` then moves each row to the
    likeliest Gaussian, which suits round clusters that overlap. `id_column` names a column that is not a
    feature.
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
            labels, self.curve_ = unaided_clusters(space, self.n_clusters, random, self.max_clusters)
        else:
            rows = len(space.points)
            given = (
                members.per_feature(space, random) if labelings is None else members.supplied(labelings, rows)
            )
            criterion: Criterion = "silhouette" if self.base == "per-feature" else "eigengap"
            labels, self.curve_ = consensus(given, self.n_clusters, self.max_clusters, criterion, random)
            if self.n_clusters is None:
                labels = without_specks(space.points, labels)
        return self._conclude(records, reassigned(space.points, labels) if self.reassign else labels)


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
