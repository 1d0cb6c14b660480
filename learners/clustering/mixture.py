"""Gaussian mixtures in a few dimensions, with the number of components by BIC.

scikit-learn's mixture has no prior on the covariances, without which BIC rewards a component for any few rows
that happen to lie in a plane. It also takes ten times as long over the dozens of fits that one table needs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurules.learners.clustering.space import Floats, Indices, centres_of, one_hot
from neurules.learners.neighbours import squared_distances

MOST_DIMENSIONS = 6
LEAST_VARIANCE = 0.003  # of a standardised column's
PRIOR_ROWS = 1.0
MOST_STEPS, LEAST_PROGRESS = 40, 1e-3
STARTS, LLOYD_STEPS = 4, 5
PATIENCE = 3


@dataclass(frozen=True)
class Mixture:
    """`score` is the log likelihood less half the log of the rows for each parameter, which is -BIC / 2."""

    labels: Indices
    score: float


def leading(points: Floats, most: int = MOST_DIMENSIONS) -> Floats:
    """The first principal components, without those in which the rows hardly differ."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    kept = min(most, max(1, int((variances > LEAST_VARIANCE).sum())))
    return np.asarray(centred @ axes[:, ::-1][:, :kept])


def fit_mixture(points: Floats, labels: Indices, *, tied: bool) -> Mixture:
    """Expectation-maximisation from `labels`. The components share one covariance if `tied`."""
    rows, dimensions = points.shape
    squares = (points[:, :, np.newaxis] * points[:, np.newaxis]).reshape(rows, -1)
    powers = np.hstack([np.ones((rows, 1)), points, squares])
    shares = one_hot(labels, int(labels.max()) + 1).T
    likelihood = -np.inf
    for _ in range(MOST_STEPS):
        sums = shares @ powers
        sums = sums[sums[:, 0] > 0.5]
        sizes, means = sums[:, 0], sums[:, 1 : dimensions + 1] / sums[:, :1]
        counts = sizes[:, np.newaxis, np.newaxis]
        scatters = sums[:, dimensions + 1 :].reshape(-1, dimensions, dimensions)
        scatters = scatters - counts * means[:, :, np.newaxis] * means[:, np.newaxis]
        pooled = scatters.sum(axis=0) / rows
        own = (scatters + PRIOR_ROWS * pooled) / (counts + PRIOR_ROWS)
        covariances = np.broadcast_to(pooled if tied else own, own.shape) + LEAST_VARIANCE * np.eye(
            dimensions
        )
        precisions = np.linalg.inv(covariances)
        pulls = np.einsum("kij,kj->ki", precisions, means)
        levels = np.log(sizes / rows) - (np.linalg.slogdet(covariances)[1] + (pulls * means).sum(axis=1)) / 2
        strengths = np.column_stack([levels, pulls, -precisions.reshape(len(sizes), -1) / 2]) @ powers.T
        strongest = strengths.max(axis=0)
        shares = np.exp(np.maximum(strengths - strongest, -50))
        totals = shares.sum(axis=0)
        shares /= totals
        earlier, likelihood = likelihood, float((strongest + np.log(totals)).sum())
        if likelihood - earlier < LEAST_PROGRESS * rows:
            break
    count = len(sizes)
    parameters = count * (1 + dimensions) + (1 if tied else count) * dimensions * (dimensions + 1) / 2
    found = np.unique(shares.argmax(axis=0), return_inverse=True)[1]
    return Mixture(found, likelihood - parameters * np.log(rows) / 2)


def mixtures(points: Floats, most: int, random: np.random.Generator, fewest: int = 1) -> dict[int, Mixture]:
    """The best mixture found of 1, 2 ... components, past `fewest` and until more bring no gain."""
    found = {1: fit_mixture(points, np.zeros(len(points), dtype=np.intp), tied=True)}
    for count in range(2, min(most, len(points) // 3) + 1):
        if count > max(fewest, PATIENCE + best_count(found)):
            break
        starts = _starts(points, count, found[count - 1].labels, random)
        fits = (fit_mixture(points, start, tied=tied) for start in starts for tied in (True, False))
        found[count] = max(fits, key=lambda mixture: mixture.score)
    return found


def best_count(found: dict[int, Mixture]) -> int:
    return max(found, key=lambda count: found[count].score)


def _starts(points: Floats, count: int, fewer: Indices, random: np.random.Generator) -> Iterator[Indices]:
    """The tightest of a few short k-means runs, and the last mixture with its least normal part halved."""
    yield min((short_kmeans(points, count, random) for _ in range(STARTS)), key=lambda run: run[0])[1]
    halvings = []
    for component in range(int(fewer.max()) + 1):
        rows = np.flatnonzero(fewer == component)
        halves = short_kmeans(points[rows], 2, random)[1]
        halvings.append(
            (_spread(points[rows], 0 * halves) - _spread(points[rows], halves), rows[halves == 1])
        )
    halved = fewer.copy()
    halved[max(halvings, key=lambda halving: halving[0])[1]] = count - 1
    yield halved


def _spread(points: Floats, labels: Indices) -> float:
    """The negative log likelihood of labelled rows, with one covariance for all the labels."""
    sizes = np.bincount(labels).clip(1)
    residuals = points - centres_of(points, labels)[labels]
    covariance = residuals.T @ residuals / len(points) + LEAST_VARIANCE * np.eye(points.shape[1])
    return float(len(points) * np.linalg.slogdet(covariance)[1] / 2 - sizes @ np.log(sizes / len(points)))


def short_kmeans(points: Floats, count: int, random: np.random.Generator) -> tuple[float, Indices]:
    """The sum of squares and the labels, after a few steps from spread-out centres."""
    centres = points[[random.integers(len(points))]]
    nearest = np.full(len(points), np.inf)
    for _ in range(count - 1):
        nearest = np.minimum(nearest, squared_distances(centres[-1:], points)[0] + 1e-12)
        centres = np.vstack([centres, points[random.choice(len(points), p=nearest / nearest.sum())]])
    for _ in range(LLOYD_STEPS):
        distances = squared_distances(points, centres)
        labels = distances.argmin(axis=1)
        centres = centres_of(points, labels)
    return float(distances[np.arange(len(points)), labels].sum()), labels
