"""The default way to cluster without answers: one cloud, a Gaussian mixture, or an ensemble's consensus."""

from __future__ import annotations

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import NearestNeighbors

from neurules.learners.clustering import members
from neurules.learners.clustering.cloud import is_one_cloud, pieces_joined, unrounded, views
from neurules.learners.clustering.consensus import Curve, consensus
from neurules.learners.clustering.mixture import best_count, mixtures
from neurules.learners.clustering.space import Floats, Indices, Space, centres_of, sample_rows

MOST_CLUSTERS = 16
SAMPLE_ROWS = 5000
FEWEST_ROWS, SPECK_SHARE = 4, 0.03
PARTED = 0.995  # the eigenvalue of a split that next to no base cluster straddles
PIECES_OF_CURVE = 2.5
FRINGE_ROWS, FRINGE_SHARE = 7, 0.1
MOST_SKEW = 0.3
ONE_CLOUD = Curve("the test for one cloud", {}, 1)


def unaided_clusters(
    space: Space, count: int | None, random: np.random.Generator, most: int = MOST_CLUSTERS
) -> tuple[Indices, Curve]:
    """The clusters of a sample. Every other row joins its nearest neighbour there."""
    sample = sample_rows(len(space.points), SAMPLE_ROWS, random)
    if count is None and is_one_cloud(space, sample, random):
        return np.zeros(len(space.points), dtype=np.intp), ONE_CLOUD
    # With few signals the eigenvalues of even one blob fall slowly and unevenly, so that only a gap which
    # is large for its place marks a real break; and ranks would fill the valleys between clusters.
    few = space.has_few_signals()
    points, plain = space.points if few else space.evened(), space.points[sample]
    labelings = members.subspaces(points[sample], few, count or 2, random)
    if not few:
        labelings = np.hstack([labelings, members.coarse(plain, random)])
    labels, curve = consensus(labelings, count, most, "relative eigengap" if few else "eigengap", random)
    has_category = min(len(np.unique(column)) for column in plain.T) <= 2
    if count != 1 and not has_category and (few or _look_normal(plain, labels)):
        labels, curve = _by_mixture(plain, labels, curve, count, most, random) or (labels, curve)
    if len(sample) < len(points):
        search = NearestNeighbors(n_neighbors=1).fit(points[sample])
        labels = labels[search.kneighbors(points, return_distance=False)[:, 0]]
    return (labels if count else without_specks(points, labels)), curve


def _look_normal(points: Floats, labels: Indices) -> bool:
    """Whether no column is clearly skewed within the clusters."""
    residuals = points - centres_of(points, labels)[labels]
    skews = (residuals**3).mean(axis=0) / (residuals.std(axis=0) ** 3 + 1e-12)
    return bool(np.abs(skews).max() < MOST_SKEW + 2 * np.sqrt(6 / len(points)))


def _by_mixture(
    points: Floats, agreed: Indices, curve: Curve, count: int | None, most: int, random: np.random.Generator
) -> tuple[Indices, Curve] | None:
    """A mixture parts clusters that overlap or differ in spread. None where the consensus is the better."""
    smooth = unrounded(points, random)
    for view in views(smooth):
        found = mixtures(view, max(most, count or 0), random, count or 1)
        if (best := best_count(found)) > 1:
            break
    else:
        return None
    is_parted = curve.firmness > PARTED
    if count:
        # Where BIC wants more components than there are clusters, the clusters are not Gaussian.
        fits = count in found and found[count].labels.max() + 1 == count and best <= count + (not is_parted)
        return (found[count].labels, curve) if fits else None
    labels = pieces_joined(smooth, view, found[best].labels, random)
    clusters, agreed_clusters = (len(np.unique(without_specks(points, each))) for each in (labels, agreed))
    if clusters == 1 or clusters >= most - 1:  # BIC that never stops is tracing some other shape
        return None
    if is_parted and clusters >= PIECES_OF_CURVE * agreed_clusters > PIECES_OF_CURVE:
        return None
    if agreed_clusters > 1 and (is_parted or clusters > agreed_clusters) and not _divides(labels, agreed):
        return None
    gains = {components: 2 * (found[components].score - found[1].score) for components in list(found)[1:]}
    return labels, Curve("a Gaussian mixture's gain in BIC", gains, best)


def _divides(labels: Indices, agreed: Indices) -> bool:
    """Whether `labels` take more from some agreed cluster than its fringe."""
    pieces = np.sort(contingency_matrix(agreed, labels), axis=1)
    return bool((pieces[:, -2] > np.maximum(FRINGE_ROWS, FRINGE_SHARE * pieces.sum(axis=1))).any())


def without_specks(points: Floats, labels: Indices) -> Indices:
    """A glitch or two is no regime. Such rows join the nearest cluster, whose rules will not reach them."""
    sizes = np.bincount(labels)
    is_speck = (sizes < min(FEWEST_ROWS, len(labels) * SPECK_SHARE))[labels]
    labels = labels.copy()
    if is_speck.any() and not is_speck.all():
        nearest = pairwise_distances_argmin(points[is_speck], points[~is_speck])
        labels[is_speck] = labels[~is_speck][nearest]
    return labels
