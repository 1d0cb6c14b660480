"""From the few cases whose neighbourhood is known to all the others, by kernel ridge regression."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.tree import ExtraTreeClassifier

from neurules.learners.clustering.space import Floats, Indices, one_hot
from neurules.learners.neighbours import blocks, softmax

RIDGE = 0.2
BIAS = 0.3
TREES = 16
LEAST_IMPORTANCE = 0.1
SHARPNESSES = np.geomspace(2, 24, 10)
USUAL_SHARPNESS = 6.0


class Kernel:
    """exp(-weighted city-block distance), which remembers each member's similarity to all of `points`."""

    def __init__(self, points: Floats, weights: Floats | None = None) -> None:
        self.points = points
        dimensions = points.shape[1]
        self._weights = (np.ones(dimensions) if weights is None else weights) / dimensions
        self._scaled = points * self._weights
        self._remembered: dict[int, Floats] = {}

    def of(self, members: Indices) -> Floats:
        """(members, points)."""
        rows = members.tolist()
        if new := [row for row in rows if row not in self._remembered]:
            self._remembered.update(zip(new, self.to(new, self.points), strict=True))
        return np.array([self._remembered[row] for row in rows])

    def to(self, members: Indices | list[int], others: Floats) -> Floats:
        distances: Floats = cdist(self._scaled[members], others * self._weights, "cityblock")
        return np.exp(-distances)

    def refocused(self, members: Indices, homes: Indices) -> Kernel:
        """A kernel that weighs each dimension by how much random trees need it to tell the homes apart."""
        known = self.points[members].astype(np.float32)
        trees = (ExtraTreeClassifier(max_features=0.5, random_state=seed) for seed in range(TREES))
        importance = np.mean(
            [tree.fit(known, homes).tree_.compute_feature_importances() for tree in trees], 0
        )
        weights = np.sqrt(importance * len(importance) + LEAST_IMPORTANCE)
        return Kernel(self.points, weights / np.sqrt((weights**2).mean()))


@dataclass(frozen=True)
class Vote:
    """`scores` is (points, neighbourhoods). A member's own scores are those that the others give it."""

    kernel: Kernel
    members: Indices
    coefficients: Floats
    scores: Floats
    sharpness: float

    @classmethod
    def fit(cls, kernel: Kernel, members: Indices, homes: Indices) -> Vote:
        similarity = kernel.of(members)
        truth = one_hot(homes, int(homes.max()) + 1)
        targets = truth - 1 / truth.shape[1]
        inverse = np.linalg.inv(similarity[:, members] + BIAS + RIDGE * np.eye(len(members)))
        coefficients = inverse @ targets
        scores = (coefficients.T @ similarity).T + BIAS * coefficients.sum(axis=0)
        scores[members] = held_out = targets - coefficients / inverse.diagonal()[:, np.newaxis]
        has_company = truth.sum(axis=0)[homes] > 1
        chances = softmax(np.multiply.outer(SHARPNESSES, held_out[has_company]))
        fit = np.log((chances * truth[has_company]).sum(axis=2) + 0.02).sum(axis=1)
        sharpness = SHARPNESSES[(fit - 2 * np.log(SHARPNESSES / USUAL_SHARPNESS) ** 2).argmax()]
        return cls(kernel, members, coefficients, scores, float(sharpness))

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
            similarity = self.kernel.to(self.members, points[block])
            labels[block] = (self.coefficients.T @ (similarity + BIAS)).argmax(axis=0)
            twins = np.flatnonzero(similarity.max(axis=0) == 1)
            labels[block][twins] = homes[similarity[:, twins].argmax(axis=0)]
        return labels
