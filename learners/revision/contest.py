"""The rules of one variable, among which the first to fire wins.

The engine runs once for each value that the variable could have. After that, a change of its rules is scored
without running the rules above it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.worked import FAILS, HOLDS, UNDECIDED, Truths
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import TRUE, Decision, Pick, regions_in
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Condition, Is
from neurules.kb.statements import Conclusion, Neurule, Rule
from neurules.learners.neurule.thresholds import Indices
from neurules.learners.revision.columns import Columns
from neurules.learners.revision.draft import Changes, Key, Written
from neurules.learners.revision.trial import Trial, firing

MOST_REGIONS = 64
MOST_RULES = 1000
MOST_ROWS = 20_000
FORBIDDEN = -1e4
Gains = NDArray[np.float32]


class Proposal(NamedTuple):
    """`gain` is a guess at the evidence."""

    changes: Changes
    gain: float


class Entry(NamedTuple):
    """A rule, or else what stands among the rules: a model, or the test of `only if`."""

    rule: Any
    key: Key | None  # None unless it may change
    region: int
    truths: Truths


def has_contest(trial: Trial, subject: Subject) -> bool:
    slot = trial.plan.slot_of[subject]
    decision = trial.plan.decision_of(slot)
    is_small = decision.size <= MOST_REGIONS and len(decision.clauses) <= MOST_RULES
    is_costed = subject.name in trial.plan.choices and subject.name in trial.plan.graph.risks
    return is_small and not is_costed and not slot.home and type(decision.clauses) is not Keyed


def entries_of(
    trial: Trial, decision: Decision, judge: Callable[[Written], Truths], rows: Indices | slice = slice(None)
) -> Iterator[Entry]:
    for _, run in groupby(decision.clauses, lambda clause: (id(clause.rule), clause.region)):
        clauses = list(run)
        rule, region = clauses[0].rule, clauses[0].region
        if isinstance(rule, Rule | Neurule):
            key = trial.draft.keys[id(rule)] if trial.draft.may_change(rule) else None
            yield Entry(rule, key, region, judge(rule))
        else:
            truths = np.maximum.reduce([trial.worked.holds(decision, clause) for clause in clauses])
            yield Entry(rule, None, region, truths[rows])


class Contest:
    """Arrays cover only the `rows` in which the variable matters.

    `gains` has a row for each region and a last one for doubt. `reached[i]` flags the rows in which all that
    is before entry `i` fails, and `rest[i]` has the region that the entries from `i` on give.
    """

    def __init__(self, trial: Trial, columns: Columns, subject: Subject) -> None:
        self.trial, self.columns, self.subject = trial, columns, subject
        self.slot = trial.plan.slot_of[subject]
        self.decision = decision = trial.plan.decision_of(self.slot)
        self.doubt = decision.size
        has_doubts = not all(complete.all() for complete in trial.bench.complete)
        gains = [trial.gains_if(decision, 1 << region) for region in regions_in(decision.full)]
        gains.append(trial.gains_if(decision, decision.full) if has_doubts else np.min(gains, axis=0))
        self.rows, self.gains = _thinned(np.array(gains))
        self.every = np.arange(len(self.rows))
        self._truths: dict[Condition, Truths] = {}
        self.entries = list(entries_of(trial, decision, self.firing, self.rows))
        self.reached = [np.ones(len(self.rows), np.bool_)]
        for entry in self.entries:
            self.reached.append(self.reached[-1] & (entry.truths == FAILS))
            if isinstance(entry.rule, Written) and entry.key is None:
                taken = self.reached[-2] & (entry.truths == HOLDS)
                self.gains[np.ix_(np.arange(self.doubt + 1) != entry.region, taken)] = FORBIDDEN
        self.rest = self.regions({})
        later = trial.plan.graph.reading(subject)
        self.usable = columns.among({one for one in columns.subjects if one not in later})

    def truth(self, atom: Condition) -> Truths:
        if (found := self._truths.get(atom)) is None:
            found = self._truths[atom] = self.columns.truth(atom)[self.rows]
        return found

    def firing(self, rule: Written, supposed: Mapping[Condition, int] = {}) -> Truths:
        truths = firing(
            rule,
            (lambda a: self._constant(supposed[a]) if a in supposed else self.truth(a))
            if supposed
            else self.truth,
        )
        return truths if truths.ndim else self._constant(HOLDS)

    def _constant(self, truth: int) -> Truths:
        return np.full(len(self.rows), truth, np.int8)

    def regions(self, truths: Mapping[int, Truths]) -> list[NDArray[np.int8]]:
        """As `rest`, with other truths for the entries at some places."""
        rest = [np.full(len(self.rows), self.decision.fallback, np.int8)]
        for place, entry in reversed(list(enumerate(self.entries))):
            own, regions = truths.get(place, entry.truths), rest[-1].copy()
            regions[(own == UNDECIDED) & (regions != entry.region)] = self.doubt
            regions[own == HOLDS] = entry.region
            rest.append(regions)
        return rest[::-1]

    def gain_of(self, regions: NDArray[np.int8]) -> Gains:
        return self.gains[regions, self.every]

    def stakes(self, place: int, region: int, rest: int) -> Gains:
        """(truths, rows): what a rule for a region gains at a place by its truth, ahead of the entries from
        `rest`.
        """
        stakes, otherwise = np.zeros((3, len(self.rows)), np.float32), self.gain_of(self.rest[rest])
        stakes[HOLDS] = self.gains[region] - otherwise
        stakes[UNDECIDED] = (self.gains[self.doubt] - otherwise) * (self.rest[rest] != region)
        return stakes * self.reached[place]

    def conclusions(self) -> dict[int, Conclusion]:
        """A conclusion for each region that a rule can give."""
        name, value, _ = self.subject
        if type(self.slot) is not Pick:
            values = self.slot.type.choices
            return (
                {TRUE: Is(name, value)}
                if value is not None
                else {r: Is(name, v) for r, v in enumerate(values)}
            )
        default = self.trial.plan.variable_of(self.slot).default
        rules = [entry for entry in self.entries if isinstance(entry.rule, Written)]
        found = {e.region: c for e in rules for c in e.rule.conclusions if c.variable == name}
        return found if default is None else {self.decision.fallback: Is(name, default)} | found


def _thinned(gains: Gains) -> tuple[Indices, Gains]:
    """Of many rows, those that can be mended are kept first. The others count for the ones left out."""
    matter = np.ptp(gains, axis=0) > 0
    if matter.sum() <= MOST_ROWS:
        return np.flatnonzero(matter), gains[:, matter]
    weights, mendable = np.zeros(len(matter), np.float32), gains.max(axis=0) > 0
    for rows in map(np.flatnonzero, (matter & mendable, matter & ~mendable)):
        step = -(-len(rows) // (MOST_ROWS // 2)) or 1
        weights[rows[::step]] = step
    return np.flatnonzero(weights), (gains * weights)[:, weights > 0]
