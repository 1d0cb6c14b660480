"""Neighbourhoods: groups of asked cases that belong together, worked out from answers that may be wrong.

A case's belief over the neighbourhoods starts from what the other members predict for it. Each answer then
multiplies the odds of one neighbourhood by (1 - e) / e or its inverse, where e is the rate of wrong answers
seen so far. A case is asked about until its belief is settled, and again if later evidence unsettles it.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neurules.learners.clustering.records import Answer
from neurules.learners.clustering.space import Floats, Indices, one_hot
from neurules.learners.clustering.vote import Kernel, Vote, focused_kernels

NOWHERE = -1
FIRM = 100.0  # a link that is beyond doubt, counted in answers
PRIOR_ERRORS, PRIOR_CHECKS = 0.25, 6
HIGHEST_ERROR_RATE = 0.25
SURPRISE = 0.03  # the chance that a case is in any neighbourhood, whatever it looks like
MOST_DOUBT = 0.15
MOST_UNASKED_DOUBT = 0.12
FIRST_REFOCUS, REFOCUS_GROWTH = 14, 1.3
MOST_BORDER_QUESTIONS = 8
CONTESTS_FOR_MARGIN = (0, 2, 10, 25)  # each count passed calls for one more cannot-link between two


class Neighbourhoods:
    """`rows` are the cases that have been asked about. The other arrays follow their order.

    `homes` holds each one's neighbourhood, or NOWHERE. `evidence` is square: +1 for same, -1 for different.
    `beliefs` has a column for each neighbourhood, and a last one for a neighbourhood not yet found.
    `tallies` sums each case's evidence by neighbourhood.
    """

    def __init__(self, points: Floats, count: int | None) -> None:
        self.points, self.count = points, count
        self.kernels = [Kernel(points)]
        self.rows: list[int] = []
        self.homes: Indices = np.zeros(0, dtype=np.intp)
        self.evidence: Floats = np.zeros((0, 0))
        self.beliefs: Floats = np.zeros((0, 1))
        self.tallies: Floats = np.zeros((0, 0))
        self.spent: set[tuple[int, int]] = set()
        self.shrugs: Counter[int] = Counter()
        self.checks = self.failed_checks = 0
        self.vote: Vote | None = None
        self._voters = b""
        self._refocus_at = float(FIRST_REFOCUS)

    def copy(self) -> Neighbourhoods:
        twin = copy.copy(self)
        for name in ("rows", "homes", "evidence", "spent", "shrugs"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    @property
    def found(self) -> int:
        return int(self.homes.max(initial=NOWHERE)) + 1

    @property
    def error_rate(self) -> float:
        """A check fails when either of two answers is wrong."""
        rate = (self.failed_checks / 2 + PRIOR_ERRORS) / (self.checks + PRIOR_CHECKS)
        return min(rate, HIGHEST_ERROR_RATE)

    def place_of(self, row: int) -> int:
        """Where a row stands in `rows`, to which it is added if need be."""
        if row not in self.rows:
            self.rows.append(row)
            self.homes = np.append(self.homes, NOWHERE)
            self.evidence, earlier = np.zeros((len(self.rows), len(self.rows))), self.evidence
            self.evidence[:-1, :-1] = earlier
        return self.rows.index(row)

    def note(self, answer: Answer, weight: float = 1) -> None:
        """Adds an answer to the evidence. `settle` draws the consequences."""
        member, case = self.place_of(answer.second), self.place_of(answer.first)
        self.spent |= {(case, member), (member, case)}
        if answer.same is None:
            self.shrugs.update((case, member))
            return
        if weight < FIRM and (expected := self._implied(case, member)) is not None:
            self.checks += 1
            self.failed_checks += expected != answer.same
        self.evidence[[case, member], [member, case]] += weight if answer.same else -weight

    def _implied(self, case: int, member: int) -> bool | None:
        """What earlier answers say that the answer must be."""
        if self.homes[member] == NOWHERE:
            return None
        tallies = self.evidence[case] @ one_hot(self.homes, self.found)
        if tally := tallies[self.homes[member]]:
            return bool(tally > 0)
        return False if tallies.max() > 0 else None

    def settle(self, *, finally_: bool = False) -> None:
        """Moves each case to the neighbourhood that it most likely belongs to; `finally_`, however unsure."""
        heard = np.abs(self.evidence).sum(axis=1) > 0
        if not heard.any():
            return
        self.homes[~heard] = NOWHERE
        self._merge_duplicates()
        trusting = finally_ and not self.failed_checks
        self._believe(trusting)
        moved: set[int] = set()
        while (move := next(self._moves(heard, moved, finally_), None)) is not None:
            case, self.homes[case] = move
            moved.add(case)
            self._believe(trusting)

    def _moves(self, heard: NDArray[np.bool_], moved: set[int], finally_: bool) -> Iterator[tuple[int, int]]:
        likeliest = self.beliefs.argmax(axis=1)
        for case in np.flatnonzero(heard & (likeliest != self.homes))[::-1].tolist():
            in_doubt = not finally_ and self.question_on(case) is not None
            home = NOWHERE if in_doubt else int(likeliest[case])
            if case not in moved and home != self.homes[case]:
                yield case, home

    def _believe(self, trusting: bool) -> None:
        placed = self.homes != NOWHERE
        if not placed.any():
            founder = self.evidence.any(axis=1).argmax()
            self.homes[founder], placed[founder] = 0, True
        self.homes[placed] = np.unique(self.homes[placed], return_inverse=True)[1]
        found, rows = self.found, np.array(self.rows, dtype=np.intp)
        vote = self._voted(rows[placed], self.homes[placed])
        membership = one_hot(self.homes, found)
        alone = membership * (membership.sum(axis=0) == 1)
        looks = (vote.chances(rows) + SURPRISE / found) * (1 - alone)
        looks /= np.maximum(looks.sum(axis=1, keepdims=True), 1e-9)
        # To its only member, a neighbourhood is the new one that it founded.
        is_alone = alone.any(axis=1, keepdims=True)
        novelty = np.where(is_alone, self._novelty(found - 1), self._novelty(found))
        priors = np.hstack(
            [looks * (1 - novelty) + alone * max(self._novelty(found - 1), 1e-6), novelty * ~is_alone]
        )
        self.tallies = self.evidence @ membership
        rate = 1e-9 if trusting else self.error_rate
        with np.errstate(divide="ignore"):
            odds = np.log(priors)
        odds[:, :-1] += np.log((1 - rate) / rate) * self.tallies
        beliefs = np.exp(odds - odds.max(axis=1, keepdims=True))
        self.beliefs = beliefs / beliefs.sum(axis=1, keepdims=True)

    def _voted(self, members: Indices, homes: Indices) -> Vote:
        voters = members.tobytes() + homes.tobytes()
        if self.vote is None or voters != self._voters:
            if len(members) >= self._refocus_at and homes.max() > 0:
                self.kernels = focused_kernels(self.points, members, homes)
                self._refocus_at = len(members) * REFOCUS_GROWTH
            self.vote, self._voters = Vote.fit(self.kernels, members, homes), voters
        return self.vote

    def _novelty(self, found: int) -> float:
        """The chance that a case belongs to none of the neighbourhoods found so far."""
        missing = 1.0 if self.count is None else max(self.count - found, 0)
        return missing / (missing + max(1, int((self.homes != NOWHERE).sum())))

    def _between(self) -> tuple[Floats, Floats]:
        """For each two neighbourhoods, how many answers join them and how many part them."""
        membership = one_hot(self.homes, self.found)
        joining, parting = (membership.T @ (sign * self.evidence).clip(0) @ membership for sign in (1, -1))
        return joining, parting

    def _merge_duplicates(self) -> None:
        """One wrong answer can found a second neighbourhood for a cluster. Answers across them undo it."""
        if not self.failed_checks:
            return
        joining, parting = self._between()
        for kept, merged in np.argwhere(np.triu(joining >= np.maximum(parting, 2), 1))[:1]:
            self.homes[self.homes == merged] = kept

    def question(self) -> tuple[int, int] | None:
        """Two rows whose comparison would settle a doubt about a case, or about two neighbourhoods."""
        if not self.found:
            return None
        doubtful = (self.beliefs.max(axis=1) < 1 - MOST_UNASKED_DOUBT) | (self.homes == NOWHERE)
        pairs = map(self.question_on, np.flatnonzero(doubtful)[::-1].tolist())
        pair = next(filter(None, pairs), None) or self._question_on_a_border()
        return pair and (self.rows[pair[0]], self.rows[pair[1]])

    def question_on(self, case: int) -> tuple[int, int] | None:
        """The case and a member of its likeliest neighbourhood, unless its belief is settled."""
        if self.shrugs[case] > (self.homes[case] != NOWHERE):
            return None
        beliefs = self.beliefs[case]
        unasked = np.append(self.tallies[case] == 0, True)
        unasked[beliefs.argmax()] = False
        is_sure = beliefs.max() >= 1 - MOST_DOUBT and beliefs[unasked].sum() <= MOST_UNASKED_DOUBT
        if is_sure and self.tallies[case].any():
            return None
        for home in np.argsort(-beliefs[:-1], kind="stable")[: max(1, int((beliefs[:-1] > 0.02).sum()))]:
            for member in self._spokesmen(home):
                if member != case and (case, member) not in self.spent:
                    return case, member
        return None

    def _spokesmen(self, home: int) -> list[int]:
        """A neighbourhood's members, the best attested first, so that one wrong answer does not spread."""
        members = np.flatnonzero(self.homes == home)
        shrugs = np.array([self.shrugs[member] for member in members.tolist()])
        support = self.tallies[members, home]
        standing = np.minimum(support, 3) + self.beliefs[members, home] - 4 * shrugs / (1 + support.clip(0))
        return list(members[np.argsort(-standing, kind="stable")].tolist())

    def _question_on_a_border(self) -> tuple[int, int] | None:
        """Two neighbourhoods that compete for many cases should have answers that part them."""
        if self.vote is None or self.found < 2:
            return None
        rivals = np.sort(np.argsort(self.vote.scores[self.vote.members], axis=1)[:, -2:], axis=1)
        contests = np.zeros((self.found, self.found))
        np.add.at(contests, tuple(rivals.T), 1)
        joining, parting = self._between()
        wanted = np.searchsorted(CONTESTS_FOR_MARGIN, contests)
        thin = (parting - joining < wanted) & ((wanted > 1) | (joining > 0))
        for first, second in np.argwhere(np.triu(thin, 1)):
            pairs = zip(self._spokesmen(first)[:MOST_BORDER_QUESTIONS], self._spokesmen(second), strict=False)
            for case, member in pairs:
                if (case, member) not in self.spent:
                    return case, member
        return None
