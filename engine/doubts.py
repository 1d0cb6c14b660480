"""Traces doubt back to its causes, for the two steps of the estimating pass that turn on them.

An estimate stands in only for a missing input, and never for a *fault*: a division by zero, an overflow, a
hole in a number, or a case that is strange to a model. And a rule for "don't know" overrules the earlier
rules that are undecided only through what it says is unknown.

A set of rows is an integer with a bit for each, so the same code serves a batch and a single case.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple, Protocol, assert_never

from neurules.engine.memory import Lazy
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import (
    Absence,
    Aggregate,
    Chance,
    Clause,
    Decision,
    Forecast,
    Gated,
    Input,
    LeastCost,
    Operation,
    Pick,
    Points,
    Slot,
    Test,
)
from neurules.kb.functions import BY_ZERO, FUNCTIONS

FAULT, OTHER_INPUT = -1, -2
Causes = dict[int, int]
"""The rows that each cause leaves in doubt: `FAULT`, an input that `is unknown` tests, or `OTHER_INPUT`."""


class Knowledge(Protocol):
    """What one pass knows so far."""

    every: int

    def test(self, test: Test) -> tuple[int, int]:
        """The rows where a test is sure to hold, and those where it may."""

    def holds(self, clause: Clause, guessing: int = 0) -> tuple[int, int]:
        """The same for a clause. A neurule is estimated in the rows `guessing`."""

    def unsettled(self, slot: int) -> int: ...

    def lacking(self, slot: int) -> int:
        """The rows that are sure to have no conclusion."""

    def zero(self, slot: int) -> int: ...


class Judged(NamedTuple):
    """The rows where a clause holds, where it may, and where a rule for "don't know" made it fail."""

    sure: int
    perhaps: int
    overruled: int = 0


def faulty(slot: Slot, known: Knowledge) -> int:
    """The rows where a fault arises in this very slot."""
    if type(slot) is Pick:
        which = slot.reads[0]
        rows = known.test(Test(which, 1 << slot.hole))[0]
        for region, option in slot.formulas():
            rows |= known.test(Test(which, 1 << region))[1] & known.lacking(option)
        return rows
    unsettled = known.unsettled(slot.index)
    if not unsettled or type(slot) not in (Operation, Forecast):
        return 0
    rows = known.every ^ reduce(or_, map(known.unsettled, slot.reads), 0)
    if type(slot) is Operation:
        rows |= reduce(or_, map(known.lacking, slot.reads), 0)
        divides = slot.operator in FUNCTIONS and FUNCTIONS[slot.operator].fails == BY_ZERO
        rows |= known.zero(slot.reads[-1]) if divides else 0
    return rows & unsettled


class Doubts:
    """Follows the estimating pass: `judge` a decision to work it out, and `note` each slot once it is."""

    def __init__(self, plan: Plan, known: Knowledge, sound: Knowledge) -> None:
        self._plan = plan
        self._known = known
        self._sound = sound
        self._causes: dict[int, Causes] = defaultdict(dict)
        self.judged: dict[int, list[Judged]] = {}

    def within(
        self, home: str, known: Knowledge, sound: Knowledge, spread: Callable[[int], int] = int
    ) -> Doubts:
        """Those of the members of a list. `spread` gives the rows of the members of some cases."""

        def at_first(slot: int) -> Causes:
            is_own = self._plan.slots[slot].home == home
            return {} if is_own else {cause: spread(rows) for cause, rows in self._causes[slot].items()}

        inner = Doubts(self._plan, known, sound)
        inner._causes = Lazy(at_first)
        return inner

    def brought_to(self, total: Aggregate) -> Causes:
        """What these members add to the doubt of a total. No rule of the case speaks of their inputs."""
        known, brought = self._known, dict[int, int]()
        counted = known.test(total.where)[1] if total.where else known.every
        causes = self._of_tests([total.where] if total.where else [])
        _gather(causes, self._causes[total.term], counted)
        _gather(causes, {FAULT: known.lacking(total.term)}, counted)
        for cause, rows in causes.items():
            is_own = cause >= 0 and self._plan.slots[cause].home
            _gather(brought, {OTHER_INPUT if is_own else cause: rows}, known.every)
        return brought

    def spoiled(self, forecast: Forecast) -> int:
        """The rows where a model would have to marginalise a fault."""
        return reduce(or_, (self._causes[read].get(FAULT, 0) for read in forecast.reads), 0)

    def judge(self, decision: Decision, guessing: int) -> list[Judged]:
        known, verdicts = self._known, []
        by_rules: Causes = defaultdict(int)
        by_any: Causes = defaultdict(int)
        for clause in reversed(decision.clauses):
            sure, perhaps = known.holds(clause)
            certain, overruled = sure, 0
            if sure != perhaps and clause.rule and (by_any or clause.weighted):
                causes = self._of_tests(clause.all_tests())
                # An author's rule goes before a neurule's estimate. Neurules are learned with theirs.
                overruled = (sure ^ perhaps) & _only_through(causes, by_rules)
                sure, perhaps = known.holds(clause, guessing & ~overruled & ~causes.get(FAULT, 0))
                overruled |= (sure ^ perhaps) & _only_through(causes, by_any)
            verdicts.append(Judged(sure, perhaps & ~overruled, overruled))
            through = certain & ~self._sound.holds(clause)[0] if clause.absences else 0
            for absence in clause.absences if through else ():
                for cause, rows in self._of_absence(absence).items():
                    by_any[cause] |= rows & through
                    by_rules[cause] |= 0 if clause.weighted else rows & through
        self.judged[decision.index] = verdicts[::-1]
        return self.judged[decision.index]

    def note(self, slot: Slot, brought: Mapping[int, int] = {}) -> None:
        """`brought` is for a total: what its members bring to it."""
        known, causes = self._known, self._causes[slot.index]
        unsettled = known.unsettled(slot.index)
        if unsettled:
            for found, rows in self._behind(slot):
                _gather(causes, found, rows & unsettled)
            _gather(causes, brought, unsettled)
        _gather(causes, {FAULT: known.every}, faulty(slot, known))
        otherwise = FAULT if type(slot) is Aggregate else OTHER_INPUT  # a total can overflow
        _gather(causes, {otherwise: unsettled}, ~reduce(or_, causes.values(), 0))

    def _behind(self, slot: Slot) -> Iterable[tuple[Causes, int]]:
        """The causes that a slot takes over, each set with the rows in which it does."""
        known, causes = self._known, self._causes
        match slot:
            case Input() if slot.index in self._plan.may_be_absent:
                yield {slot.index: known.every}, known.every
            case Decision():
                for clause, rows in self._open_clauses(slot):
                    yield self._of_tests(clause.all_tests()), rows
            case Aggregate():
                yield causes[slot.reads[0]], known.every
            case Points():
                yield self._of_tests(slot.weighted.tests()), known.every
            case Gated():
                yield self._of_tests([slot.gate]), known.every
                yield causes[slot.given], known.test(slot.gate)[0]
            case Pick():
                yield causes[which := slot.reads[0]], known.every
                for region, option in slot.formulas():
                    yield causes[option], known.test(Test(which, 1 << region))[1]
            case Input() | Operation() | Absence() | Forecast() | Chance() | LeastCost():
                yield from ((causes[read], known.every) for read in slot.reads)
            case _:
                assert_never(slot)

    def _open_clauses(self, decision: Decision) -> Iterable[tuple[Clause, int]]:
        """Each clause with the rows where it is undecided, and another value may come after it."""
        left, reached = self._known.every, []
        for clause, (sure, perhaps, _) in zip(decision.clauses, self.judged[decision.index], strict=True):
            reached.append((clause, perhaps & left, sure))
            left &= ~sure
        later = defaultdict(int, {decision.fallback: 0 if self._plan.is_covered(decision) else left})
        some, several = later[decision.fallback], 0
        for clause, rows, sure in reversed(reached):
            another = several | (some & ~later[clause.region])
            if rows & ~sure & another:
                yield clause, rows & ~sure & another
            several |= rows & another
            some |= rows
            later[clause.region] |= rows

    def _of_tests(self, tests: Sequence[Test]) -> Causes:
        causes: Causes = {}
        for test in tests:
            sure, perhaps = self._known.test(test)
            _gather(causes, self._causes[test.slot], sure ^ perhaps)
        return causes

    def _of_absence(self, absence: int) -> Causes:
        causes: Causes = {}
        for read in self._plan.slots[absence].reads:
            _gather(causes, self._causes[read], self._known.test(Test(absence, 1))[0])
        return {cause: rows for cause, rows in causes.items() if cause >= 0}


def _gather(causes: Causes, more: Mapping[int, int], within: int) -> None:
    for cause, rows in more.items() if within else ():
        if rows & within:
            causes[cause] = causes.get(cause, 0) | (rows & within)


def _only_through(causes: Causes, excused: Causes) -> int:
    """The rows that have causes, all of them excused."""
    others = reduce(or_, (rows & ~excused.get(cause, 0) for cause, rows in causes.items()), 0)
    return reduce(or_, causes.values(), 0) & ~others
