"""Planes through each case's neighbourhood, and the metric that is learned from their slopes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from neurules.learners.adf.least_squares import LeftOut, LocalFit, Neighbourhood, decaying, neighbourhood
from neurules.learners.models.groups import rounded_range
from neurules.learners.models.layout import Axes, Floats, Integers
from neurules.learners.models.population import FEWEST_ROWS_TO_SUMMARISE
from neurules.learners.neighbours import NeighbourSearch, blocks

NEIGHBOURS = 200
KNOTS = 63
RANK_SHARE = 0.3
METRIC_SETTING = (8.0, 3.0)
METRIC_ROUNDS = 2
METRIC_POINTS = 300
DIAGONAL_SHARE = 0.9
MOST_AXES = 40


@dataclass(frozen=True, eq=False)
class Metric:
    """Maps some columns to the space in which neighbours are sought.

    Each is first bent partway to its ranks, along `knots` to `bent`, which tames long tails.
    """

    chosen: Annotated[Integers, Axes("chosen", indexes="columns")]
    knots: Annotated[Floats, Axes("chosen", "knots")]
    bent: Annotated[Floats, Axes("chosen", "knots")]
    axes: Annotated[Floats, Axes("chosen", "axes")]

    def bend(self, columns: Floats) -> Floats:
        curves = zip(self.chosen, self.knots, self.bent, strict=True)
        return np.column_stack([np.interp(columns[:, column], *curve) for column, *curve in curves])

    def place(self, columns: Floats) -> Floats:
        return self.bend(columns) @ self.axes


@dataclass(frozen=True, eq=False)
class Planes:
    """Local linear fits among rows that have been placed by a metric."""

    search: NeighbourSearch
    counts: Floats
    threshold: Floats

    def values(self, points: Floats, settings: Floats, left_out: LeftOut | None = None) -> Floats:
        """(settings, points, classes): the ADF."""
        result = np.empty((len(settings), len(points), len(self.threshold)))
        for block, around in self._neighbourhoods(points, left_out):
            fits = {decay: _fit(around, decay) for decay in set(settings[:, 0])}
            result[:, block] = [fits[decay].value(ridge) for decay, ridge in settings]
        return result

    def slopes(self, points: Floats, left_out: LeftOut) -> Floats:
        """(points, axes, classes)."""
        decay, ridge = METRIC_SETTING
        return np.concatenate(
            [_fit(around, decay).slopes(ridge) for _, around in self._neighbourhoods(points, left_out)]
        )

    def _neighbourhoods(
        self, points: Floats, left_out: LeftOut | None
    ) -> Iterator[tuple[slice, Neighbourhood]]:
        for block in blocks(len(points), NEIGHBOURS * (points.shape[1] + len(self.threshold) + 8)):
            own = left_out and (left_out[0][block], left_out[1][block])
            yield (
                block,
                neighbourhood(self.search, self.counts, self.threshold, points[block], NEIGHBOURS + 1, own),
            )


def rank_curves(rows: Floats, is_quantity: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The `knots` and `bent` of a Metric for distinct rows. A category's column stays as it is."""
    ordered = np.sort(rows, axis=0).T
    # A quantile would be one row's value, so a knot is the mean of a run of values.
    runs = np.array_split(ordered, np.clip(len(rows) // FEWEST_ROWS_TO_SUMMARISE, 1, KNOTS), axis=1)
    low, high = rounded_range(rows)
    knots = np.sort(np.column_stack([low, *(run.mean(axis=1) for run in runs), high]))
    bent = knots.copy()
    for column in np.flatnonzero(is_quantity):
        values, at = ordered[column], knots[column]
        ranks = (np.searchsorted(values, at - 1e-9) + np.searchsorted(values, at + 1e-9)) / (2 * len(rows))
        curve = RANK_SHARE * np.sqrt(12) * (ranks - 0.5) + (1 - RANK_SHARE) * at
        bent[column] = curve / (np.interp(values, at, curve).std() + 1e-9)
    return knots, bent


def learn_axes(bent: Floats, counts: Floats, threshold: Floats, left_out: LeftOut) -> Floats:
    """(columns, axes): stretches the directions in which the ADF changes, by its slopes' outer products."""
    width = bent.shape[1]
    own = left_out[0][:METRIC_POINTS], left_out[1][:METRIC_POINTS]
    plain_share = min(0.9, 0.01 + 3 * (width - 1) / counts.sum())
    axes = np.eye(width)
    for _ in range(METRIC_ROUNDS):
        placed = bent @ axes
        slopes = axes @ Planes(NeighbourSearch(placed), counts, threshold).slopes(placed[own[0]], own)
        products = np.tensordot(slopes, slopes, axes=([0, 2], [0, 2]))
        if np.trace(products) < 1e-12:
            break
        products = (1 - DIAGONAL_SHARE) * products + DIAGONAL_SHARE * np.diag(np.diag(products))
        stretches, directions = np.linalg.eigh(products * width / np.trace(products))
        axes = (directions * np.sqrt((1 - plain_share) * stretches + plain_share))[:, ::-1][:, :MOST_AXES]
    return np.ascontiguousarray(axes)


def tapered(around: Neighbourhood, decay: float, size: int) -> Floats:
    """Weights that fall to nothing at the first row past `size`, so a tie at the edge changes nothing."""
    inside = (around.sizes.cumsum(axis=1) - around.sizes < size).sum(axis=1, keepdims=True)
    edge = np.take_along_axis(around.distances, np.minimum(inside, around.sizes.shape[1] - 1), axis=1)
    relative = around.distances / (edge + 1e-9)
    taper = np.maximum(1 - np.square(np.square(relative)), 1e-9)
    return np.asarray(decaying(decay * relative, around.sizes) * taper)


def _fit(around: Neighbourhood, decay: float) -> LocalFit:
    return LocalFit(around.offsets, around, tapered(around, decay, NEIGHBOURS))
