"""Groups of rows, whose summaries a file may hold where it may not hold the rows."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from neurules.learners.models.layout import Axes, Floats, Integers
from neurules.learners.models.population import (
    COVARIANCE_RIDGE,
    DONORS,
    FEWEST_ROWS_TO_SUMMARISE,
    NO_LIMIT,
    Population,
    alike_in_order,
    usual_reach,
)
from neurules.learners.models.scaling import Scaling
from neurules.learners.neighbours import blocks, squared_distances

MOST_GROUPS = 400
RANGE_STEP = 0.25
"""In standard deviations. The ends of a range are single rows' values, so they are moved out to this grid."""

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Groups(Population):
    """A population whose members are the means of groups of rows.

    `scatter` is the covariance within groups, pooled over them all. `reaches` take the place of `reach`:
    they are longer for a group that has far rows.
    """

    qualifier = "about "

    scatter: Annotated[Floats, Axes("columns", "columns")]
    reaches: Annotated[Floats, Axes("members")]

    def limits(self) -> Floats:
        return self.reaches

    def lent(self, donors: Indices, scaling: Scaling) -> Floats:
        """A mean is blander than a case, so numbers are scattered around it and categories take one value."""
        means = self.members[donors]
        cases = self.within_range(means + self._offsets)
        for source in np.unique(scaling.source[~scaling.is_quantity]):
            own = scaling.source == source
            centre, scale = scaling.centre[own], scaling.scale[own]
            passed = (means[..., own] * scale + centre).cumsum(axis=-1) > self._steps[:, [own.argmax()]]
            cases[..., own] = (np.diff(passed, axis=-1, prepend=False) - centre) / scale
        return cases

    @cached_property
    def _steps(self) -> Floats:
        """(DONORS, columns): even steps from 0 to 1, in another order for each column."""
        keys = np.random.RandomState(0).random_sample((DONORS, len(self.low)))  # a stream that numpy fixes
        return np.asarray((keys.argsort(axis=0) + 0.5) / DONORS)

    @cached_property
    def _offsets(self) -> Floats:
        root = np.linalg.cholesky(self.scatter + 1e-6 * np.eye(len(self.low)))
        return np.asarray(np.vectorize(NormalDist().inv_cdf)(self._steps) @ root.T)

    @cached_property
    def _precision(self) -> Floats:
        shares = self.weights / self.weights.sum()
        centred = self.members - shares @ self.members
        ridge = COVARIANCE_RIDGE + len(self.low) / self.weights.sum() / 2
        covariance = (centred.T * shares) @ centred + self.scatter + ridge * np.eye(len(self.low))
        return np.asarray(np.linalg.inv(covariance), float)


def partition(
    points: Floats, most: int, interest: Floats | None = None, fewest: int = FEWEST_ROWS_TO_SUMMARISE
) -> list[Indices]:
    """At most `most` compact groups of at least `fewest` of the points, which should be distinct.

    The group with the greatest sum of squares, times its mean `interest`, is halved next.
    """

    def entry(group: Indices) -> tuple[float, int, Indices]:
        if len(group) < 2 * fewest:
            return 1.0, int(group[0]), group
        size = points[group].var(axis=0).sum() * (len(group) if interest is None else interest[group].sum())
        return -round(float(size), 9), int(group[0]), group

    heap = [entry(np.arange(len(points)))]
    while len(heap) < most and heap[0][0] <= 0:
        group = heapq.heappop(heap)[2]
        order, cut = _halves(points[group], fewest)
        for half in (order[:cut], order[cut:]):
            heapq.heappush(heap, entry(group[half]))
    return [group for _, _, group in sorted(heap, key=lambda one: one[1])]


def means(points: Floats, groups: list[Indices], random: np.random.Generator) -> Floats:
    """(groups, columns). Weights are a little uneven, so that no difference of two means leaves one row."""
    weights = random.uniform(0.8, 1.2, len(points))
    return np.array([weights[group] @ points[group] / weights[group].sum() for group in groups])


def rounded_range(rows: Floats) -> tuple[Floats, Floats]:
    """Ends that lie strictly outside each column's values."""
    low, high = rows.min(axis=0) / RANGE_STEP, rows.max(axis=0) / RANGE_STEP
    return np.floor(low - 1e-6) * RANGE_STEP, np.ceil(high + 1e-6) * RANGE_STEP


def grouped_population(rows: Floats, counts: Floats, random: np.random.Generator) -> Groups:
    """From the distinct `rows` and their (rows, classes) counts. Each group is mostly of one class.

    A class with too few rows for a group goes with the commonest.
    """
    sizes, commonest = counts.sum(axis=1), int(counts.sum(axis=0).argmax())
    labels = counts.argmax(axis=1)
    is_small = np.bincount(labels, minlength=counts.shape[1]) < FEWEST_ROWS_TO_SUMMARISE
    labels[is_small[labels]] = commonest if is_small.all() else np.bincount(labels).argmax()
    present, totals = np.unique(labels, return_counts=True)
    groups: list[Indices] = []
    for label, share in zip(present, np.sqrt(totals) / np.sqrt(totals).sum(), strict=True):
        own = np.flatnonzero(labels == label)
        groups += [own[group] for group in partition(rows[own], int(share * MOST_GROUPS), sizes[own])]
    members = means(rows, groups, random)
    member_labels: Integers = labels[[group[0] for group in groups]].astype(np.int64)
    weights = np.array([sizes[group].sum() for group in groups])
    owner = np.empty(len(rows), np.intp)
    owner[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    residuals = rows - members[owner]
    scatter = residuals.T @ residuals / max(1, len(rows) - len(groups))
    reach, reaches = _reaches(rows, members, owner)
    order = alike_in_order(members, member_labels)
    ordered = members[order], member_labels[order], weights[order]
    return Groups(*ordered, *rounded_range(rows), reach, NO_LIMIT, scatter, reaches[order])


def _reaches(rows: Floats, members: Floats, owner: Indices) -> tuple[float, Floats]:
    """The usual reach, and each member's: long enough that no training row is unfamiliar."""
    sizes = np.bincount(owner)
    without_itself = np.square(sizes / np.maximum(sizes - 1, 1))
    gaps, nearest = np.empty(len(rows)), np.empty(len(rows), np.intp)
    for block in blocks(len(rows), len(members)):
        distances = squared_distances(rows[block], members)
        distances[np.arange(len(distances)), owner[block]] *= without_itself[owner[block]]
        gaps[block], nearest[block] = np.sqrt(distances.min(axis=1)), distances.argmin(axis=1)
    reach = usual_reach(gaps)
    reaches = np.full(len(members), reach)
    np.maximum.at(reaches, nearest, np.floor(gaps) + 1)
    return reach, reaches


def _halves(points: Floats, fewest: int) -> tuple[Indices, int]:
    """An order of the points and where to cut it: a few steps of 2-means, from the widest column."""
    centred = points - points.mean(axis=0)
    along = centred[:, np.square(centred).sum(axis=0).round(9).argmax()]
    for _ in range(3):
        along = centred @ (np.sign(along.round(9)) @ centred) / len(points)
    order = np.argsort(along.round(9), kind="stable")
    cuts = np.arange(fewest, len(points) - fewest + 1)
    gains = np.square(along[order].cumsum()[cuts - 1]) / (cuts * (len(points) - cuts))
    return order, int(cuts[gains.round(9).argmax()])
