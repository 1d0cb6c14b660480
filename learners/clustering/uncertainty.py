"""The default way to ask: a few typical cases first, then typical ones among the least certain."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from neurules.learners.clustering.constraints import Closure, broken, keeping, padded
from neurules.learners.clustering.herding import Herd
from neurules.learners.clustering.inquiry import Pair
from neurules.learners.clustering.neighbourhoods import FIRM, NOWHERE, Neighbourhoods
from neurules.learners.clustering.records import Answer
from neurules.learners.clustering.space import Floats, Indices

EXPLORED_ROWS, FEWEST_MEMBERS = 16, 10
UNCERTAIN_SHARE = 0.04
FEWEST_UNCERTAIN = 3
MOST_GROUPS_FIRST, MOST_MATES = 10, 50


class UncertaintyStrategy:
    """Asks about the `pool` of rows. `unaided` gives the labels that no answer has had a part in."""

    def __init__(
        self,
        points: Floats,
        pool: Indices,
        herd: Herd,
        firm: Closure,
        count: int | None,
        unaided: Callable[[], Indices],
    ) -> None:
        self._points, self._pool, self._herd = points, pool, herd
        self._firm, self._count, self._unaided = firm, count, unaided
        self._known = Neighbourhoods(herd.points, count)
        self._answers: list[Answer] = []
        self._free = np.ones(len(pool), dtype=np.bool_)
        # One question places a whole group of linked rows, so the largest groups come first.
        self._leaders = [
            self._in_pool(group[0]) for group in firm.groups()[0][:MOST_GROUPS_FIRST] if group[1:]
        ]

    def next_pair(self) -> Pair | None:
        while (pair := self._known.question()) is None:
            if not self._free.any() or self._count == 1:
                return None
            row = self._fresh_row()
            self._introduce(row)
            self._known.settle()
            if (
                not self._known.found and self._free.any()
            ):  # the first question, or all so far were shrugged off
                return int(self._pool[self._herd.pick(self._known.rows, self._free)]), int(self._pool[row])
        return int(self._pool[pair[0]]), int(self._pool[pair[1]])

    def record(self, answer: Answer) -> None:
        self._answers.append(answer)
        first, second = self._in_pool(answer.first), self._in_pool(answer.second)
        self._introduce(second)
        self._introduce(first)
        self._known.note(Answer(first, second, answer.same))
        self._known.settle()

    def labels(self) -> Indices:
        known = self._known.copy()
        known.settle(finally_=True)
        placed = known.homes != NOWHERE
        members, homes = self._pool[known.rows][placed], known.homes[placed]
        labels = np.full(len(self._points), NOWHERE)
        labels[members] = homes
        overruled = broken(self._answers, labels)
        links = Closure([*self._firm.kept, *(answer for answer in self._answers if answer not in overruled)])
        explored = len(members) >= min(FEWEST_MEMBERS, len(self._pool)) or not self._free.any()
        if known.vote is not None and self._answers and explored:
            labels = known.vote.classify(self._points, homes)
            labels[members] = homes
            self._add_unmet(labels, homes, self._pool[known.rows])
        else:  # too few answers to have met every cluster
            labels = self._unaided()
        labels = keeping(links, self._points, labels, self._count)
        linked = np.array([row for link in links.kept for row in link[:2]], dtype=np.intp)
        return padded(self._points, labels, np.unique(linked), self._count or 1)

    def _add_unmet(self, labels: Indices, homes: Indices, asked: Indices) -> None:
        """While neighbourhoods are still turning up, an unaided cluster with no asked row stays a cluster."""
        sizes = np.bincount(homes)
        incomplete = sizes.min() == 1 if self._count is None else len(sizes) < self._count
        if incomplete:
            unaided = self._unaided()
            unmet = [
                cluster for cluster in np.argsort(-np.bincount(unaided)) if cluster not in unaided[asked]
            ]
            for label, cluster in zip(range(len(sizes), self._count or len(labels)), unmet, strict=False):
                labels[unaided == cluster] = label

    def _in_pool(self, row: int) -> int:
        return int(np.searchsorted(self._pool, row))

    def _fresh_row(self) -> int:
        known = self._known
        for leader in self._leaders:
            if leader not in known.rows:
                return leader
        if known.vote is None or known.found < 2 or len(known.rows) < EXPLORED_ROWS:
            return self._herd.pick(known.rows, self._free)
        free = np.flatnonzero(self._free)
        count = max(FEWEST_UNCERTAIN, int(UNCERTAIN_SHARE * len(free)))
        return self._herd.pick_among(known.rows, free[np.argsort(known.vote.margins()[free])[:count]])

    def _introduce(self, row: int) -> None:
        """Brings in a row with its must-linked mates, and what the firm links say of it."""
        if row in self._known.rows:
            return
        case = int(self._pool[row])
        mates = [self._in_pool(mate) for mate in self._firm.mates(case)[:MOST_MATES]]
        for other in dict.fromkeys([*self._known.rows, *mates] if self._firm.kept else []):
            if (same := self._firm.implied(case, int(self._pool[other]))) is not None:
                self._known.note(Answer(other, row, same), FIRM)
        self._known.place_of(row)
        for taken in (row, *mates):  # nothing is learned by asking about a row's twin
            self._free &= (self._herd.points != self._herd.points[taken]).any(axis=1)
