"""Links between rows with all that follows from them, and a clustering bent to keep them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from neurules.learners.clustering.records import Answer
from neurules.learners.clustering.space import Floats, Indices, centres_of, sample_rows
from neurules.learners.clustering.vote import Kernel, Vote
from neurules.learners.neighbours import blocks, squared_distances

AS_NEAR = 2.0  # times the squared distance to a group's nearest cluster
CLOSER = 0.25  # of the squared distance to a settled row; a cluster that was never met is likely small
FEWEST_VOTERS, MOST_VOTERS = 8, 1000


class Closure:
    """Must-links join rows into groups, and cannot-links part groups. `kept` holds the links taken in."""

    def __init__(self, links: Iterable[Answer] = ()) -> None:
        self._sets = DisjointSet()
        self._apart: defaultdict[int, set[int]] = defaultdict(set)
        self.kept: list[Answer] = []
        for link in links:
            self.add(link)

    def add(self, link: Answer) -> None:
        """Takes a link in, unless it says nothing or contradicts the earlier ones."""
        if link.same is None or self.implied(link.first, link.second) is (not link.same):
            return
        self.kept.append(link)
        self._sets.add(link.first)
        self._sets.add(link.second)
        first, second = self._sets[link.first], self._sets[link.second]
        if not link.same:
            self._apart[first].add(second)
            self._apart[second].add(first)
        elif self._sets.merge(first, second):
            root = self._sets[first]
            absorbed = first + second - root
            for other in self._apart.pop(absorbed, ()):
                self._apart[other] = self._apart[other] - {absorbed} | {root}
                self._apart[root].add(other)

    def implied(self, first: int, second: int) -> bool | None:
        if first not in self._sets or second not in self._sets:
            return True if first == second else None
        if self._sets.connected(first, second):
            return True
        return False if self._sets[second] in self._apart[self._sets[first]] else None

    def mates(self, row: int) -> list[int]:
        """The other rows of a row's group."""
        return sorted(self._sets.subset(row) - {row}) if row in self._sets else []

    def groups(self) -> tuple[list[list[int]], list[list[int]]]:
        """The groups, largest first, and for each the numbers of those that it must be apart from."""
        groups = sorted(map(sorted, self._sets.subsets()), key=len, reverse=True)
        number = {self._sets[group[0]]: at for at, group in enumerate(groups)}
        return groups, [sorted(number[other] for other in self._apart[root]) for root in number]


def broken(links: Iterable[Answer], labels: Indices) -> list[Answer]:
    return [
        link
        for link in links
        if link.same is not None and (labels[link.first] == labels[link.second]) != link.same
    ]


def keeping(closure: Closure, points: Floats, labels: Indices, count: int | None) -> Indices:
    """`labels` changed so that every link holds. Rows near one that has to move go with it.

    When `count` is free, clusters that only must-links connect are joined, and a cannot-link may split one.
    """
    if not broken(closure.kept, labels):
        return labels
    if count is None:
        labels = _joined(closure.kept, labels)
    labels = np.unique(labels, return_inverse=True)[1]
    groups, apart = closure.groups()
    linked = np.concatenate(groups)
    homes = np.repeat(_coloured(groups, apart, points, labels, count), list(map(len, groups)))
    disturbed = np.flatnonzero(np.isin(labels, labels[linked[labels[linked] != homes]]))

    random = np.random.default_rng(0)
    voters = dict(np.column_stack([linked, homes])[sample_rows(len(linked), MOST_VOTERS, random)].tolist())
    for cluster in range(labels.max() + 1):  # a cluster with few linked rows speaks through some of its own
        rows = np.setdiff1d(np.flatnonzero(labels == cluster), linked)
        lacking = max(0, FEWEST_VOTERS - int((homes == cluster).sum()))
        voters.update(dict.fromkeys(rows[sample_rows(len(rows), lacking, random)].tolist(), cluster))
    votes = np.array(list(voters.values()))
    vote = Vote.fit([Kernel(points[list(voters)])], np.arange(len(voters)), votes)
    labels[disturbed] = vote.classify(points[disturbed], votes)
    labels[linked] = homes
    return labels


def _joined(links: list[Answer], labels: Indices) -> Indices:
    between = [Answer(int(labels[link.first]), int(labels[link.second]), link.same) for link in links]
    clusters = Closure(sorted(between, key=lambda link: bool(link.same)))  # cannot-links have the first word
    return np.array([min([label, *clusters.mates(label)]) for label in range(labels.max() + 1)])[labels]


def _coloured(
    groups: list[list[int]], apart: list[list[int]], points: Floats, labels: Indices, count: int | None
) -> Indices:
    """A cluster for each group, never that of a group it must be apart from. The most hemmed in go first."""
    centres = centres_of(points, labels)
    homes = np.full(len(groups), -1)
    barred: list[set[int]] = [set() for _ in groups]
    urgency = np.zeros(len(groups))
    for _ in groups:
        at = int(np.where(homes < 0, urgency, -1).argmax())
        middle = points[groups[at]].mean(axis=0, keepdims=True)
        distances = squared_distances(middle, centres)[0]
        held = np.bincount(labels[groups[at]], minlength=len(centres))
        home = next(
            (home for home in np.lexsort((distances, -held)).tolist() if home not in barred[at]), None
        )
        has_room = count is None or len(centres) < count
        if home is None or (has_room and not held[home] and distances[home] > AS_NEAR * distances.min()):
            home, centres = len(centres), np.vstack([centres, middle])
        homes[at] = home
        for other in apart[at]:
            barred[other].add(home)
            urgency[other] = len(barred[other])
    return homes


def padded(points: Floats, labels: Indices, settled: Indices, count: int) -> Indices:
    """`labels` with new clusters, up to `count`, in the regions farthest from the `settled` rows."""
    labels = np.unique(labels, return_inverse=True)[1]
    if labels.max() + 1 >= count:
        return labels
    anchors = points[np.union1d(settled, np.unique(labels, return_index=True)[1])]
    nearest = np.concatenate(
        [squared_distances(points[rows], anchors).min(axis=1) for rows in blocks(len(points))]
    )
    for cluster in range(labels.max() + 1, count):
        distances = ((points - points[nearest.argmax()]) ** 2).sum(axis=1)
        labels[distances < CLOSER * nearest - 1e-9] = cluster
        nearest = np.minimum(nearest, distances)
    return labels
