"""A small stand-in for the training data. It tells which cases are unfamiliar, and fills in unknowns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurules.learners.models.layout import Axes, Floats, Integers
from neurules.learners.models.scaling import Scaling
from neurules.learners.neighbours import blocks, squared_distances

MOST_MEMBERS = 1024
DONORS = 24
COVARIANCE_RIDGE = 0.05

LEAST_REACH = 3.0
"""In standard deviations: no case is unfamiliar this near to a member, or to the range of a number."""
USUAL_SHARE = 0.98
REACH_OVER_USUAL = 1.5
OVERSHOOT_BY_CHANCE = 3.0
ODDNESS_OVER_USUAL = 1.1
NO_LIMIT = 1e300
FEWEST_ROWS_TO_SUMMARISE = 5

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Population:
    """Members in scaled columns, ordered by class, each with the number of training rows it stands for.

    `low` and `high` are the training data's range. A case beyond `reach` of every member is unfamiliar, and
    so is one whose `oddness` is above `most_odd`.
    """

    qualifier: ClassVar[str] = ""
    """Goes before the range in a sentence."""

    members: Annotated[Floats, Axes("members", "columns")]
    labels: Annotated[Integers, Axes("members", indexes="classes")]
    weights: Annotated[Floats, Axes("members")]
    low: Annotated[Floats, Axes("columns")]
    high: Annotated[Floats, Axes("columns")]
    reach: float
    most_odd: float

    def wary(self, rows: Floats) -> Population:
        """A copy that also doubts what is a little odder than nearly all the training `rows`."""
        usual = float(np.quantile(self.oddness(rows), USUAL_SHARE))
        return replace(self, most_odd=max(ODDNESS_OVER_USUAL * usual, float(np.sqrt(rows.shape[1])) + 2))

    def oddness(self, columns: Floats) -> Floats:
        """(rows,): the Mahalanobis distance in the known columns. It is large where correlations break."""
        centred = _regressed(
            columns - np.average(self.members, axis=0, weights=self.weights), self._precision
        )
        return np.asarray(np.sqrt(np.einsum("rc,rc->r", centred @ self._precision, centred)))

    def within_range(self, columns: Floats) -> Floats:
        """Each value moved to the nearest in the training range, beyond which a polynomial turns wild."""
        return np.clip(columns, self.low, self.high)

    def out_of_range(self, columns: Floats) -> Flags:
        """(rows, columns): beyond the training range by half its width, and by LEAST_REACH."""
        margin = np.maximum((self.high - self.low) / 2, LEAST_REACH)
        return (columns < self.low - margin) | (columns > self.high + margin)

    def overshoots(self, columns: Floats) -> Floats:
        """(rows, columns): how far each value lies outside the training range, counted up to 1."""
        return np.asarray(np.nan_to_num(np.clip(np.maximum(columns - self.high, self.low - columns), 0, 1)))

    def shifted(self, columns: Floats) -> Flags:
        """(rows,): outside the range in several columns at once, as after a change of instrument or stain."""
        by_chance = OVERSHOOT_BY_CHANCE * columns.shape[1] / self.weights.sum()
        return np.asarray(self.overshoots(columns).sum(axis=1) > max(1, by_chance))

    def distances(self, columns: Floats) -> Floats:
        """(rows, members): squared, over the columns that each row knows."""
        unknown = np.isnan(columns)
        if not unknown.any():
            return squared_distances(columns, self.members)
        distances = squared_distances(np.where(unknown, 0, columns), self.members)
        return np.asarray(np.maximum(distances - unknown @ (self.members**2).T, 0))

    def unfamiliar(self, columns: Floats) -> Flags:
        """(rows,). Learning more of an unfamiliar case never makes it familiar."""
        far = np.asarray(self.out_of_range(columns).any(axis=1) | self.shifted(columns))
        if self.most_odd < NO_LIMIT:
            far |= self.oddness(columns) > self.most_odd
        for block in blocks(len(columns), len(self.members)):
            far[block] |= (self.distances(columns[block]) > self.limits() ** 2).all(axis=1)
        return far

    def limits(self) -> Floats:
        """(members,): how far from each member a case is familiar."""
        return np.full(len(self.members), self.reach)

    def lent(self, donors: NDArray[np.intp], scaling: Scaling) -> Floats:
        """(rows, DONORS, columns): the cases that these members stand for."""
        return self.members[donors]

    def completions(self, columns: Floats, scaling: Scaling) -> tuple[Floats, Floats]:
        """Likely ways to fill in each row, (rows, DONORS, columns), and their shares, (rows, DONORS).

        Members that are near in the known columns lend their values. A lent number is moved by the
        regression on the known columns, to make up for what still differs between lender and case.
        """
        donors, shares = self._donors(columns)
        lent = self.lent(donors, scaling)
        for rows, unknown in patterns(columns):
            differences = columns[rows][:, None, ~unknown] - lent[rows][:, :, ~unknown]
            moves = differences @ regression(self._precision, unknown) * scaling.is_quantity[unknown]
            lent[np.ix_(rows, np.arange(DONORS), np.flatnonzero(unknown))] += moves
        lent = self.within_range(lent)
        return np.where(np.isnan(columns)[:, None], lent, columns[:, None]), shares

    def typical(self, scaling: Scaling) -> Floats:
        """DONORS members, evenly spread over the whole population."""
        return np.asarray(self.lent(_evenly(self.weights[None]), scaling)[0])

    def _donors(self, columns: Floats) -> tuple[NDArray[np.intp], Floats]:
        distances = self.distances(columns).round(9)  # so that ties are ties, whatever the batch
        distances[:, self.weights == 0] = distances.max(axis=1, keepdims=True)
        distances -= distances.min(axis=1, keepdims=True)
        near = min(len(self.members) - 1, int(2 * np.sqrt(len(self.members))))
        bandwidth = np.partition(distances, near, axis=1)[:, near, None] / 2 + 1e-6
        likeness = self.weights * np.exp(-distances / bandwidth)
        likeness /= likeness.sum(axis=1, keepdims=True)
        # A rare class may be the costly one, so it gets more than its share of donors, at less weight.
        in_class = self.labels[:, None] == np.arange(self.labels.max() + 1)
        class_shares = likeness @ in_class
        donors = _evenly(likeness / np.sqrt(class_shares + 1e-12)[:, self.labels])
        each, labels = np.arange(len(columns))[:, None], self.labels[donors]
        shares = class_shares[each, labels] / in_class[donors].sum(axis=1)[each, labels]
        return donors, shares / shares.sum(axis=1, keepdims=True)

    @cached_property
    def _precision(self) -> Floats:
        return precision(self.members, self.weights)


def patterns(columns: Floats) -> Iterator[tuple[NDArray[np.intp], Flags]]:
    """The incomplete rows, grouped by which columns are unknown."""
    unknown = np.isnan(columns)
    groups: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(unknown.any(axis=1)).tolist():
        groups.setdefault(unknown[row].tobytes(), []).append(row)
    return ((np.array(rows), unknown[rows[0]]) for rows in groups.values())


def precision(rows: Floats, weights: Floats) -> Floats:
    """The inverse of the covariance, shrunk more where there are few rows a column."""
    shares = weights / weights.sum()
    centred = rows - shares @ rows
    ridge = COVARIANCE_RIDGE + rows.shape[1] / len(rows) / 2
    return np.asarray(np.linalg.inv((centred.T * shares) @ centred + ridge * np.eye(rows.shape[1])), float)


def regression(inverse: Floats, unknown: Flags) -> Floats:
    """(known, unknown): the slopes of the unknown columns on the known ones, from a precision matrix."""
    rows = inverse[unknown]
    return np.asarray(-np.linalg.solve(rows[:, unknown], rows[:, ~unknown]).T, float)


def filled_in(columns: Floats) -> Floats:
    """Training rows, with each unknown at its regression on the row's known columns."""
    if not np.isnan(columns).any():
        return columns
    filled = np.nan_to_num(columns)
    low, high, inverse = filled.min(axis=0), filled.max(axis=0), precision(filled, np.ones(len(filled)))
    return np.clip(_regressed(columns, inverse), low, high)


def _regressed(centred: Floats, inverse: Floats) -> Floats:
    filled = centred.copy()
    for rows, unknown in patterns(centred):
        filled[np.ix_(rows, np.flatnonzero(unknown))] = centred[rows][:, ~unknown] @ regression(
            inverse, unknown
        )
    return filled


def stratified_sample(labels: Integers, most: int, random: np.random.Generator) -> NDArray[np.intp]:
    """At most `most` row numbers, in random order. Classes keep their shares, but none has under five."""
    order = random.permutation(len(labels))
    if len(labels) <= most:
        return order
    counts = np.bincount(labels)
    rank = np.empty(len(labels))
    rank[order[np.argsort(labels[order], kind="stable")]] = np.concatenate(list(map(np.arange, counts)))
    urgency = np.where(rank < 5, rank - 5, rank / counts[labels])
    return random.permutation(np.argsort(urgency, kind="stable")[:most])


def sampled_population(rows: Floats, labels: Integers, random: np.random.Generator) -> Population:
    """Training rows as members: a sample, and with no weight any row that would else be unfamiliar."""
    sample = stratified_sample(labels, MOST_MEMBERS, random)
    weights = (np.bincount(labels) / np.maximum(np.bincount(labels[sample]), 1))[labels[sample]]
    gaps = _gaps(rows, rows[sample])
    outliers = np.setdiff1d(np.flatnonzero(gaps > usual_reach(gaps)), sample)
    kept, weights = np.r_[sample, outliers], np.r_[weights, np.zeros(len(outliers))]
    return _population(rows[kept], labels[kept], weights, rows, gaps)


def synthetic_population(
    rows: Floats, labels: Integers, scaling: Scaling, random: np.random.Generator
) -> Population:
    """Members drawn from each class's mean, covariance and category shares. No training row is kept."""
    members, member_labels, weights = [], [], []
    for label, count in enumerate(np.bincount(labels)):
        own = rows[labels == label]
        # The summary of very few rows would give the rows away.
        summarised = own if count >= FEWEST_ROWS_TO_SUMMARISE else rows
        size = max(FEWEST_ROWS_TO_SUMMARISE, MOST_MEMBERS // 2 * count // len(rows))
        members.append(_draw(summarised, size, scaling, random))
        member_labels.append(np.full(size, label))
        weights.append(np.full(size, count / size))
    return _population(np.vstack(members), np.concatenate(member_labels), np.concatenate(weights), rows)


def alike_in_order(members: Floats, labels: Integers) -> NDArray[np.intp]:
    """An order in which neighbours are alike, so that even steps along the members give varied donors."""
    return np.lexsort((*members.T[:8], members.sum(axis=1), labels))


def _population(
    members: Floats, labels: Integers, weights: Floats, rows: Floats, gaps: Floats | None = None
) -> Population:
    """Orders the members, and sets the range and the reach from the training `rows`."""
    order = alike_in_order(members, labels)
    reach = usual_reach(_gaps(rows, members) if gaps is None else gaps)
    low, high = rows.min(axis=0), rows.max(axis=0)
    return Population(
        members[order], labels[order].astype(np.int64), weights[order], low, high, reach, NO_LIMIT
    )


def _draw(rows: Floats, size: int, scaling: Scaling, random: np.random.Generator) -> Floats:
    mean = rows.mean(axis=0)
    variances, axes = np.linalg.eigh((rows - mean).T @ (rows - mean) / len(rows))
    drawn = mean + random.standard_normal((size, len(mean))) * np.sqrt(np.maximum(variances, 1e-4)) @ axes.T
    for source in np.unique(scaling.source[~scaling.is_quantity]):
        own = scaling.source == source
        drawn[:, own] = rows[random.integers(len(rows), size=size)][:, own]
    return np.asarray(drawn)


def _gaps(rows: Floats, members: Floats) -> Floats:
    """Each row's distance to the nearest member other than itself."""
    gaps = np.empty(len(rows))
    for block in blocks(len(rows), len(members)):
        distances = squared_distances(rows[block], members)
        each, nearest = np.arange(len(distances)), distances.argmin(axis=1)
        if len(members) > 1:
            distances[each, nearest] = np.where(
                distances[each, nearest] < 1e-9, np.inf, distances[each, nearest]
            )
        gaps[block] = distances.min(axis=1)
    return np.sqrt(gaps)


def usual_reach(gaps: Floats) -> float:
    return max(LEAST_REACH, REACH_OVER_USUAL * float(np.quantile(gaps, USUAL_SHARE)))


def _evenly(weights: Floats) -> NDArray[np.intp]:
    """(rows, DONORS): members at even steps along each row's cumulative weight, so without chance."""
    # The offset is irrational so that no step falls on the boundary between two members of equal weight.
    steps = (np.arange(DONORS) + np.pi / 6) / DONORS
    return np.array([np.searchsorted(line, steps * line[-1]) for line in weights.cumsum(axis=1)])
