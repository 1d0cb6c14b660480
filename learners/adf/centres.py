"""The default's local half: a plane at each of a few hundred centres, mixed by nearness."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from neurules.learners.adf.least_squares import LocalFit, neighbourhood
from neurules.learners.adf.planes import NEIGHBOURS, tapered
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.neighbours import NeighbourSearch, blocks, squared_distances

OVERLAP = 5
"""In a large table, a plane is fitted to this many times its own share of the rows."""
DECAYS = (2.0, 8.0, 32.0)
RIDGES = (2.0, 30.0)
FOCUSES = (1, 2, 3)
SOFTNESS = 0.1
"""As a share of the mean squared distance of a centre's nearest rows."""


@dataclass(frozen=True, eq=False)
class CentredPlanes:
    """Each of the `planes` is a constant and then slopes.

    Its weight is 1 / (squared distance to its centre + `softness`), squared `focus` times over.
    """

    centres: Annotated[Floats, Axes("centres", "axes")]
    softness: Annotated[Floats, Axes("centres")]
    planes: Annotated[Floats, Axes("centres", "constant and axes", "classes")]
    focus: int

    def __post_init__(self) -> None:
        if not 0 <= self.focus <= 8:
            raise ValueError("'focus' is out of range")

    def values(self, points: Floats) -> Floats:
        """(points, classes): the ADF."""
        result = np.empty((len(points), self.planes.shape[2]))
        for block in blocks(len(points), max(len(self.centres), self.planes[0].size)):
            shares = _shares(points[block], self.centres, self.softness, self.focus)
            result[block] = _mixed(self.planes, shares, points[block])
        return result


def centred_planes(
    rows: Floats, counts: Floats, threshold: Floats, centres: Floats, trial: NDArray[np.intp], wanted: Floats
) -> Iterator[tuple[CentredPlanes, Floats]]:
    """Each candidate, with its leave-one-out values at the rows `trial`, whose targets are `wanted`."""
    planes, leverages, softness = _fit_planes(rows, counts, threshold, centres, trial)
    points = rows[trial]
    shares = {focus: _shares(points, centres, softness, focus) for focus in FOCUSES}
    for own, leverage in zip(planes, leverages, strict=True):
        # Without a row, a plane lies further from its target by residual * leverage / (1 - leverage).
        gains = leverage / np.maximum(1 - leverage, 1e-3)
        for focus, share in shares.items():
            pulls = share * gains
            values = _mixed(own, share + pulls, points) - pulls.sum(axis=1, keepdims=True) * wanted
            yield CentredPlanes(centres, softness, own, focus), values


def _fit_planes(
    rows: Floats, counts: Floats, threshold: Floats, centres: Floats, trial: NDArray[np.intp]
) -> tuple[Floats, Floats, Floats]:
    """For each decay and ridge, the planes and their (trial, centres) leverages; and the softness."""
    size, search = max(NEIGHBOURS, OVERLAP * len(rows) // len(centres)), NeighbourSearch(rows, exact=True)
    settings = list(product(DECAYS, RIDGES))
    tried, place = np.unique(trial, return_inverse=True)
    slots = np.full(len(rows), len(tried))  # the rows that are not tried share a spare slot
    slots[tried] = np.arange(len(tried))
    planes = np.empty((len(settings), len(centres), rows.shape[1] + 1, len(threshold)))
    leverages, softness = np.zeros((len(settings), len(tried) + 1, len(centres))), np.empty(len(centres))
    for block in blocks(len(centres), size * (rows.shape[1] + len(threshold) + 8)):
        around = neighbourhood(search, counts, threshold, centres[block], size + 1)
        softness[block] = SOFTNESS * around.distances[:, : size // 20].mean(axis=1) + 1e-9
        fits = {decay: LocalFit(around.offsets, around, tapered(around, decay, size)) for decay in DECAYS}
        for at, (decay, ridge) in enumerate(settings):
            fit = fits[decay]
            planes[at, block, 1:] = slopes = fit.slopes(ridge)
            planes[at, block, 0] = fit.value(ridge) - (centres[block, None] @ slopes)[:, 0]
            leverages[at, slots[around.found], np.arange(len(centres))[block, None]] = fit.leverages(ridge)
    return planes, leverages[:, place], softness


def _shares(points: Floats, centres: Floats, softness: Floats, focus: int) -> Floats:
    """(points, centres), summing to 1 for each point."""
    weights = squared_distances(points, centres)
    weights += softness
    np.divide(weights.min(axis=1, keepdims=True), weights, out=weights)
    for _ in range(focus):
        weights *= weights
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _mixed(planes: Floats, shares: Floats, points: Floats) -> Floats:
    plane = (shares @ planes.reshape(len(planes), -1)).reshape(len(points), *planes.shape[1:])
    return np.asarray(plane[:, 0] + np.einsum("pa,pac->pc", points, plane[:, 1:]))
