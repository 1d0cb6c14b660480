"""One clustering from many, by spectral clustering of their co-association (Al-Dahidi et al. 2015).

The co-association matrix is S = A A' / H, for the indicator matrix A of H base clusterings. It is never
built: rows with equal labels are collapsed, and its eigenvectors come from the small matrix A'A.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from neurules.kb.errors import DataError
from neurules.learners.clustering.space import Floats, Indices, sample_rows

Criterion = Literal["silhouette", "eigengap", "relative eigengap"]

MOST_BASE_CLUSTERS = 6000
NEGLIGIBLE = 1e-9
SILHOUETTE_ROWS = 1500
KMEANS_ROWS = 10_000
RESTARTS = 10
DISCONNECTED = 0.999
LEAST_LEAK = 0.015  # keeps one far-off cluster from hiding the finer ones


@dataclass(frozen=True)
class Curve:
    """The score of each candidate number of clusters.

    `firmness` is a consensus's eigenvalue for the chosen number: 1 if no base cluster straddles two clusters.
    """

    criterion: str
    scores: dict[int, float]
    chosen: int
    firmness: float = 0.0


def seed_from(random: np.random.Generator) -> int:
    return int(random.integers(2**31))


def kmeans(points: Floats, count: int, random: np.random.Generator, weights: Floats | None = None) -> Indices:
    """Labels from the best of several runs; fewer than `count` when the points have fewer places."""
    rows = sample_rows(len(points), KMEANS_ROWS, random)
    count = min(count, len(np.unique(points[rows].round(7), axis=0)))
    model = KMeans(count, n_init=RESTARTS, random_state=seed_from(random))
    model.fit(points[rows], sample_weight=None if weights is None else weights[rows])
    return np.asarray(model.predict(points), dtype=np.intp)


class CoAssociation:
    """The spectrum of D^-1/2 S D^-1/2 for `labelings`, which is (rows, H) and counts labels from 0."""

    def __init__(self, labelings: Indices, most: int) -> None:
        self.signature_of_row = np.zeros(len(labelings), dtype=np.intp)
        for labels in labelings.T:
            _, first, self.signature_of_row = np.unique(
                self.signature_of_row * (labels.max() + 1) + labels, return_index=True, return_inverse=True
            )
        self.counts = np.bincount(self.signature_of_row).astype(np.float64)
        sizes = labelings.max(axis=0) + 1
        total = int(sizes.sum())
        if total > MOST_BASE_CLUSTERS:
            raise DataError(
                f"The labelings have {total:,} clusters in all, and the limit is {MOST_BASE_CLUSTERS:,}."
            )
        columns = (labelings[first] + sizes.cumsum() - sizes).ravel()
        starts = np.arange(len(first) + 1) * len(sizes)
        indicator = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(first), total))
        degrees = indicator @ (self.counts @ indicator)
        scaled = sparse.diags_array(degrees**-0.5) @ indicator
        gram = (scaled.T @ sparse.diags_array(self.counts) @ scaled).toarray()
        values, vectors = eigh(gram, subset_by_index=(max(0, total - most - 1), total - 1))
        kept = np.flatnonzero(values > NEGLIGIBLE)[::-1]
        self.eigenvalues = np.append(values[kept], 0)
        self.vectors = scaled @ vectors[:, kept] / np.sqrt(values[kept])
        self.most_clusters = min(most, len(kept))  # past the rank, each signature would become a cluster

    def embedding(self, count: int) -> Floats:
        """(signatures, count), each row of unit length."""
        leading: Floats = self.vectors[:, :count]
        lengths: Floats = np.linalg.norm(leading, axis=1, keepdims=True)
        return leading / np.maximum(lengths, NEGLIGIBLE)

    def partition(self, count: int, random: np.random.Generator) -> Indices:
        """A label for each row."""
        return kmeans(self.embedding(count), count, random, self.counts)[self.signature_of_row]

    def score(self, count: int, criterion: Criterion, random: np.random.Generator) -> float:
        last, following = self.eigenvalues[count - 1 : count + 1]
        if criterion == "eigengap":
            return float(last - following)
        if criterion == "relative eigengap":
            return float((last - following) / (1 - following + LEAST_LEAK))
        rows = sample_rows(len(self.signature_of_row), SILHOUETTE_ROWS, random)
        labels = self.partition(count, random)[rows]
        if not 1 < len(np.unique(labels)) < len(rows):
            return 0.0
        return float(silhouette_score(self.embedding(count)[self.signature_of_row[rows]], labels))


def consensus(
    labelings: Indices, count: int | None, most: int, criterion: Criterion, random: np.random.Generator
) -> tuple[Indices, Curve]:
    """`count` clusters, or else the number from 2 to `most` that scores best. A tie goes to the fewest."""
    matrix = CoAssociation(labelings, count or most)
    scores = {}
    if count is None:
        scores = {k: matrix.score(k, criterion, random) for k in range(2, matrix.most_clusters + 1)}
        count = max(scores, key=lambda k: round(scores[k], 6), default=1)
        if matrix.eigenvalues[matrix.most_clusters] > DISCONNECTED:  # more separate groups than are allowed
            count = matrix.most_clusters
    firmness = float(matrix.eigenvalues[:count][-1])
    return matrix.partition(count, random), Curve(criterion, scores, count, firmness)
