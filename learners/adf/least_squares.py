"""Weighted least squares around each of many points at once (equation 4.1)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurules.learners.adf.discriminant import targets
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.neighbours import NeighbourSearch

LeftOut = tuple[NDArray[np.intp], Integers]
"""For each point, the distinct row that it is and its class, so that its own vote can be withheld."""


@dataclass(frozen=True)
class Neighbourhood:
    """The distinct rows around each point, nearest first. Arrays are (points, neighbours, ...).

    `distances` are squared, `sizes` count the training rows at each neighbour, and `targets` are the
    means of their ADF targets.
    """

    found: NDArray[np.intp]
    offsets: Floats
    distances: Floats
    sizes: Floats
    targets: Floats


def distinct_rows(rows: Floats, labels: Integers, classes: int) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """The distinct rows in sorted order, their (rows, classes) counts, and where each given row went."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    is_first = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]
    position = np.empty(len(rows), dtype=np.intp)
    position[order] = np.cumsum(is_first) - 1
    counts = np.bincount(position * classes + labels, minlength=int(is_first.sum()) * classes)
    return ordered[is_first], counts.reshape(-1, classes).astype(np.float64), position


def neighbourhood(
    search: NeighbourSearch,
    counts: Floats,
    threshold: Floats,
    points: Floats,
    size: int,
    left_out: LeftOut | None = None,
) -> Neighbourhood:
    found, distances = search.nearest(points, size)
    votes = counts.take(found, axis=0)
    if left_out is not None and counts[:2].sum() > 1:
        point, place = np.nonzero(found == left_out[0][:, None])
        votes[point, place, left_out[1][point]] -= 1
    sizes = votes @ np.ones(len(threshold))
    offsets = search.rows.take(found, axis=0)
    offsets -= points[:, None]
    return Neighbourhood(
        found, offsets, distances, sizes, targets(votes / np.maximum(sizes, 1)[..., None], threshold)
    )


def decaying(distances: Floats, sizes: Floats) -> Floats:
    """exp(-distance) for each training row, relative to the nearest so that some weight is always left."""
    distances = np.where(sizes > 0, distances, np.inf)
    return np.asarray(sizes * np.exp(distances.min(axis=1, keepdims=True) - distances))


class LocalFit:
    """The normal equations at each point, ready to be solved with any ridge on the slopes.

    The constant is free of the ridge. That is why the posterior does not depend on the training costs.
    """

    def __init__(self, terms: Floats, around: Neighbourhood, weights: Floats) -> None:
        shares = weights / weights.sum(axis=1, keepdims=True)
        self._noise = (shares**2 / np.maximum(around.sizes, 1)).sum(axis=1)[:, None, None]
        self._mean_terms = shares[:, None] @ terms
        self._mean_targets = shares[:, None] @ around.targets
        self._centred, self._row_shares = terms - self._mean_terms, shares / np.maximum(around.sizes, 1)
        weighted = (self._centred * shares[..., None]).transpose(0, 2, 1)
        self._covariance = weighted @ terms
        self._with_targets = weighted @ around.targets

    def slopes(self, ridge: float) -> Floats:
        """(points, terms, classes). The ridge is in training rows, so it fades as they grow in number."""
        return np.asarray(np.linalg.solve(self._penalised(ridge), self._with_targets), np.float64)

    def leverages(self, ridge: float) -> Floats:
        """(points, neighbours): the share of one training row's own target in the fit at that row."""
        turned = self._centred @ np.linalg.inv(self._penalised(ridge))
        return np.asarray(self._row_shares * (1 + np.einsum("pnt,pnt->pn", turned, self._centred)))

    def value(self, ridge: float) -> Floats:
        """(points, classes): the ADF at each point itself."""
        return np.asarray((self._mean_targets - self._mean_terms @ self.slopes(ridge))[:, 0])

    def _penalised(self, ridge: float) -> Floats:
        # Rounding in a far point's large terms must not outweigh the ridge.
        least = 1e-12 * (self._mean_terms**2).sum(axis=2, keepdims=True)
        penalty = np.maximum(ridge * self._noise, least) * np.eye(self._covariance.shape[1])
        return np.asarray(self._covariance + penalty)
