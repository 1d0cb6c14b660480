"""From the few cases whose neighbourhood is known to all the others, by kernel ridge regression.

No one kernel suits every table, so several vote, each weighted by how well it predicts the known cases.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.tree import ExtraTreeClassifier

from neurules.learners.clustering.space import Floats, Indices, centres_of, one_hot
from neurules.learners.neighbours import blocks, softmax, squared_distances

BIAS = 0.3
TREES = 16
LEAST_IMPORTANCE = 0.1
SHARPNESSES = np.geomspace(2, 24, 10)
USUAL_SHARPNESS = 6.0
WEIGHTED_FALLS, WHITENED_FALLS = (0.5, 3.0), (0.5, 2.0)  # of the log similarity, at the typical distance
SHRINKAGE = 0.5
TEMPERATURE, HEAD_START = 5.0, 5.0
LEAST_SAY = 0.1  # of the best kernel's


class Kernel:
    """exp(-city-block distance) after a `metric`: a weight for each dimension, or a matrix.

    It remembers each member's similarity to all of `points`.
    """

    ridge = 0.2

    def __init__(self, points: Floats, metric: Floats | None = None) -> None:
        self.points = points
        self._metric = np.full(points.shape[1], 1 / points.shape[1]) if metric is None else metric
        self._placed = self._place(points)
        self._remembered: dict[int, Floats] = {}

    def of(self, members: Indices) -> Floats:
        """(members, points)."""
        rows = members.tolist()
        if new := [row for row in rows if row not in self._remembered]:
            similarity = np.exp(-self._distances(self._placed[new], self._placed))
            self._remembered.update(zip(new, similarity, strict=True))
        return np.array([self._remembered[row] for row in rows])

    def to(self, members: Indices, others: Floats) -> Floats:
        return np.exp(-self._distances(self._placed[members], self._place(others)))

    def _place(self, points: Floats) -> Floats:
        return points * self._metric if self._metric.ndim == 1 else points @ self._metric

    def _distances(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(cdist(first, second, "cityblock"))


class GaussianKernel(Kernel):
    """exp(-`fall` x squared distance / its mean). Its borders may curve, and lie aslant the dimensions."""

    ridge = 0.1

    def __init__(self, points: Floats, metric: Floats, fall: float) -> None:
        super().__init__(points, metric)
        self._fall = fall / (2 * self._placed.var(axis=0).sum() or 1)

    def _distances(self, first: Floats, second: Floats) -> Floats:
        return self._fall * squared_distances(first, second)


def focused_kernels(points: Floats, members: Indices, homes: Indices) -> list[Kernel]:
    """Kernels that stress what tells the members' homes apart.

    Some weigh each dimension by how much random trees need it. The others undo the correlations within
    neighbourhoods, as linear discriminant analysis does. Those are measured on all the points, by their
    likeliest homes: a metric fitted to a few members draws them together, and so flatters itself.
    """
    weights = _importances(points[members], homes)
    weighted = Kernel(points, weights)
    gaussians = [GaussianKernel(points, weights, fall) for fall in WEIGHTED_FALLS]
    likeliest = Vote.fit([weighted, *gaussians], members, homes).scores.argmax(axis=1)
    residuals = points - centres_of(points, likeliest)[likeliest]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    whitening = axes / np.sqrt(variances.clip(0) + (SHRINKAGE * variances.mean() or 1))
    return [weighted, *gaussians, *(GaussianKernel(points, whitening, fall) for fall in WHITENED_FALLS)]


def _importances(known: Floats, homes: Indices) -> Floats:
    """A weight for each dimension. They are equal until there are a few members to a home."""
    weights = np.ones(known.shape[1])
    if homes.max() + 1 < len(homes) / 2:
        trees = (ExtraTreeClassifier(max_features=0.5, random_state=seed) for seed in range(TREES))
        needs = np.mean([tree.fit(known, homes).tree_.compute_feature_importances() for tree in trees], 0)
        weights = np.sqrt(needs * len(needs) + LEAST_IMPORTANCE)
    return np.asarray(weights / np.sqrt((weights**2).mean()) / len(weights))


@dataclass(frozen=True)
class Vote:
    """`scores` is (points, neighbourhoods). A member's own scores are those that the others give it.

    `voters` holds each kernel that has a say, with its coefficients.
    """

    voters: list[tuple[Kernel, Floats]]
    members: Indices
    scores: Floats
    sharpness: float

    @classmethod
    def fit(cls, kernels: Sequence[Kernel], members: Indices, homes: Indices) -> Vote:
        truth = one_hot(homes, int(homes.max()) + 1)
        targets = truth - 1 / truth.shape[1]
        similarities = [kernel.of(members) for kernel in kernels]
        ridges = np.multiply.outer([kernel.ridge for kernel in kernels], np.eye(len(members)))
        inverses = np.linalg.inv(np.array([each[:, members] for each in similarities]) + BIAS + ridges)
        coefficients = inverses @ targets
        held_out = targets - coefficients / np.diagonal(inverses, axis1=1, axis2=2)[:, :, np.newaxis]
        fits = np.array([_calibrated(each, homes)[0] for each in held_out])
        fits[0] += HEAD_START  # the others have more freedom to flatter themselves
        says = softmax(fits / TEMPERATURE)
        says *= says >= LEAST_SAY * says.max()
        says /= says.sum()
        coefficients *= says[:, np.newaxis, np.newaxis]
        heard = np.flatnonzero(says).tolist()
        scores = np.sum([_scores(coefficients[at], similarities[at]) for at in heard], axis=0)
        scores[members] = np.tensordot(says, held_out, 1)
        voters = [(kernels[at], coefficients[at]) for at in heard]
        return cls(voters, members, scores, _calibrated(scores[members], homes)[1])

    def chances(self, rows: Indices) -> Floats:
        return softmax(self.sharpness * self.scores[rows])

    def margins(self) -> Floats:
        """For each point, the lead of its best neighbourhood over the next."""
        ordered = np.sort(self.scores, axis=1)
        return ordered[:, -1] - ordered[:, -2]

    def classify(self, points: Floats, homes: Indices) -> Indices:
        """The best neighbourhood for any points. One that is the twin of a member shares its home."""
        labels = np.empty(len(points), dtype=np.intp)
        for block in blocks(len(points)):
            scores = []
            for kernel, coefficients in self.voters:
                similarity = kernel.to(self.members, points[block])
                scores.append(_scores(coefficients, similarity))
            labels[block] = np.sum(scores, axis=0).argmax(axis=1)
            twins = np.flatnonzero(similarity.max(axis=0) > 1 - 1e-12)
            labels[block][twins] = homes[similarity[:, twins].argmax(axis=0)]
        return labels


def _scores(coefficients: Floats, similarity: Floats) -> Floats:
    return np.asarray((coefficients.T @ similarity).T + BIAS * coefficients.sum(axis=0))


def _calibrated(held_out: Floats, homes: Indices) -> tuple[float, float]:
    """The log likelihood of the members' homes at the best sharpness, and that sharpness."""
    in_company = np.flatnonzero(np.bincount(homes)[homes] > 1)
    leads = held_out[in_company].T - held_out[in_company, homes[in_company]]
    chances = 1 / np.exp(np.multiply.outer(SHARPNESSES, leads)).sum(axis=1)
    fits = np.log(chances + 0.02).sum(axis=1) - 2 * np.log(SHARPNESSES / USUAL_SHARPNESS) ** 2
    return float(fits.max()), float(SHARPNESSES[fits.argmax()])
