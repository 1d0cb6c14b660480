"""A draft, run on the cases by the engine. Whatever is proposed is judged here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from neurules.engine.batch.worked import HOLDS, Table, Truths, Worked
from neurules.engine.checks.casetests import facts_of, tests_of
from neurules.engine.facts.cases import Cases
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Aggregate, Decision, Input, Slot
from neurules.engine.system import System
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import And, Condition, Is, Not, Or
from neurules.kb.errors import DataError, RuleFileError
from neurules.kb.statements import Rule
from neurules.kb.types import TEXT, YES_NO
from neurules.learners.models.opening import open_model
from neurules.learners.neurule.thresholds import Floats
from neurules.learners.repeats import originals
from neurules.learners.revision.draft import Changes, Draft, Original, Written
from neurules.learners.revision.labels import CREDIT, OPENING, RIGHT, UNLABELLED, WRONG, Flags, Label, Outcome

TEST_WORTH = 25.0  # nats; about the price of the exception that would otherwise keep a test
Judge = Callable[[Any], Truths]


class Bench:
    """The labelled cases, and after them a case for each test. `is_case` tells them apart."""

    def __init__(self, system: System, table: Table, labels: Sequence[Label]) -> None:
        self.system, self.original, self.tests = system, Original(system.base), tests_of(system)
        self.load_model = cache(open_model)
        self.surveyed: dict[int, Any] = {}  # by the id of a statement, what need not be found out again
        facts = [facts_of(system, test) for test in self.tests]
        self._tables = [table, *[Table(facts)] * bool(facts)]
        self._cases: dict[object, list[Cases]] = {}
        self._inputs = [slot.subject for slot in system.plan.inputs]
        self.count = self.cases(system.plan)[0].count
        self.is_case = np.arange(self.count + len(facts)) < self.count
        for label in (label for label in labels if len(label.codes) != self.count):
            raise DataError(f"There are {self.count:,} cases, but {len(label.codes):,} labels.")
        untested = np.full(len(facts), UNLABELLED)
        self.of_cases = [replace(label, codes=np.append(label.codes, untested)) for label in labels]
        self.labels = [*self.of_cases, *self._expected(system)]
        worked = Worked.of(system.plan, system.plan.slots, *self.cases(system.plan))
        self._worked = worked
        self.complete = [
            worked.are_complete(system.plan.slot_of[label.subject]) | ~self.is_case for label in self.labels
        ]
        for label, complete in [*zip(self.labels, self.complete, strict=True)][len(labels) :]:
            label.codes[label.outcome(worked, complete).marks != RIGHT] = UNLABELLED

    def evidence(self) -> tuple[Flags, int]:
        """The cases that count, which have a label and are no copy of another; and the number of copies."""
        codes = np.array([label.codes for label in self.of_cases]).reshape(-1, len(self.is_case))
        facts = (
            slot for slot in self.system.plan.slots if type(slot) in (Input, Aggregate) and not slot.home
        )
        columns = [self._worked.verdicts(slot).values for slot in facts]
        columns = [
            np.unique(c.astype(str), return_inverse=True)[1] if c.dtype == object else c for c in columns
        ]
        labelled = np.flatnonzero((codes != UNLABELLED).any(axis=0))
        cells = np.array([*columns, *codes], float).reshape(-1, len(self.is_case)).T[labelled]
        counting = labelled[originals(cells) == np.arange(len(labelled))]
        return np.isin(np.arange(len(self.is_case)), counting), len(labelled) - len(counting)

    def _expected(self, system: System) -> Iterable[Label]:
        """What the tests expect. A search keeps those that hold; the others get exceptions afterwards."""
        expected: dict[Subject, dict[int, Any]] = {}
        for row, test in enumerate(self.tests, 1):
            for fact in (one.fact for one in test.expected if one.fact.variable in system.base.declarations):
                own = system.type_of(fact.variable)
                if not isinstance(fact, Is) or system.slots_of(fact.variable)[0].home:
                    continue
                if own.several and fact.value in own.choices:
                    expected.setdefault(Subject(fact.variable, fact.value), {})[row] = not fact.negated
                elif not fact.negated and (fact.value in own.choices or fact.value != "none"):
                    expected.setdefault(Subject(fact.variable), {})[row] = own.literal(fact.value)
        places = np.append(np.zeros(self.count, np.intp), np.arange(1, len(self.tests) + 1))
        for subject, values in expected.items():
            own = system.type_of(subject.name) if subject.value is None else YES_NO
            yield Label.of(subject, own, [*map(values.get, range(len(self.tests) + 1))], places)

    def cases(self, plan: Plan) -> list[Cases]:
        """They are read again only if the rules cut a text in other places."""
        cuts = tuple(tuple(slot.cuts or ()) for slot in plan.inputs if slot.type == TEXT)
        if cuts not in self._cases:
            self._cases[cuts] = [table.read(plan) for table in self._tables]
        return self._cases[cuts]

    def tried(self, draft: Draft, rows: Flags) -> Trial | None:
        """None if the draft is no base: it has a loop, or it would ask for what was concluded."""
        if not (draft.can_be_written() and draft.base.graph.order):
            return None
        try:
            plan = Plan(draft.base, self.load_model)
        except RuleFileError:
            return None
        return (
            Trial(self, draft, plan, rows) if [slot.subject for slot in plan.inputs] == self._inputs else None
        )

    def trial(self, draft: Draft, rows: Flags) -> Trial:
        return Trial(self, draft, Plan(draft.base, self.load_model), rows)


class Effect(NamedTuple):
    """Of going from one draft to another. `evidence` is in nats, and `information` is that of the labels."""

    mended: Flags
    broke: Flags
    information: float
    evidence: float

    @property
    def balance(self) -> int:
        return int(self.mended.sum() - self.broke.sum())


class Trial:
    """Only the cases in `rows` count. The others are held out."""

    def __init__(self, bench: Bench, draft: Draft, plan: Plan, rows: Flags) -> None:
        self.bench, self.draft, self.plan, self.rows = bench, draft, plan, rows
        self._goals = [plan.slot_of[label.subject] for label in bench.labels]
        self.slots = plan.leading_to(self._goals)
        self.outcomes = self._outcomes(Worked.of(plan, self._goals, *bench.cases(plan)))
        self._truths: dict[Condition, Truths] = {}
        self._numbers: dict[int, Floats] = {}

    def _outcomes(self, worked: Worked) -> list[Outcome]:
        return [
            label.outcome(worked, complete)
            for label, complete in zip(self.bench.labels, self.bench.complete, strict=True)
        ]

    @cached_property
    def worked(self) -> Worked:
        """With every slot, whether or not a label turns on it."""
        return Worked.of(self.plan, self.plan.slots, *self.bench.cases(self.plan))

    @cached_property
    def wrong(self) -> Flags:
        """The cases with a wrong result, held out or not."""
        marks = np.array([outcome.marks for outcome in self.outcomes])
        return np.logical_and((marks == WRONG).any(axis=0), self.bench.is_case)  # type: ignore[no-any-return]

    @property
    def errors(self) -> int:
        """The number of wrong cases among those that count."""
        return int((self.wrong & self.rows).sum())

    def effect_of(self, after: Trial, rows: Flags | None = None) -> Effect:
        """The evidence is the gain in information. Where that is not lost, a sign test may give more."""
        rows, labels = self.rows if rows is None else rows, self.bench.of_cases
        pairs = list(zip(self.outcomes, after.outcomes, strict=True))
        credit = np.array([CREDIT[old.marks, new.marks] for old, new in pairs])
        information = sum(label.gain(*pair, rows) for label, pair in zip(labels, pairs, strict=False))
        of_cases = credit[: len(labels)] * rows
        mended, broke = (of_cases == 1).any(axis=0), (of_cases == -1).any(axis=0)
        counts = np.array([(mended & ~broke).sum(), broke.sum()])
        sign = xlogy(counts, 2 * counts / max(counts.sum(), 1)).sum() if counts[0] > counts[1] else -np.inf
        evidence = max(information, sign if information > -OPENING else -np.inf)
        evidence -= (self._worth[: len(labels)] * OPENING)[of_cases == -OPENING].sum()
        return Effect(
            mended & ~broke, broke, information, evidence + TEST_WORTH * credit[len(labels) :].sum()
        )

    @cached_property
    def _worth(self) -> NDArray[np.float32]:
        """(labels, rows)."""
        of_cases = (
            label.worth(one, self.rows)
            for label, one in zip(self.bench.of_cases, self.outcomes, strict=False)
        )
        of_tests = (
            TEST_WORTH * (one.codes != UNLABELLED) for one in self.bench.labels[len(self.bench.of_cases) :]
        )
        return np.array([*of_cases, *of_tests], np.float32)

    def gains(self, outcomes: Iterable[Outcome]) -> NDArray[np.float32]:
        """A guess at what each row would add to the evidence, were these its outcomes."""
        triples = zip(self._worth, self.outcomes, outcomes, strict=True)
        return sum(worth * CREDIT[old.marks, new.marks] for worth, old, new in triples)  # type: ignore[return-value]

    def gains_by(self, changes: Changes) -> NDArray[np.float32]:
        tried = self.bench.tried(self.draft.having(changes), self.rows)
        return self.gains(tried.outcomes) if tried else np.zeros(len(self.rows), np.float32)

    def gains_if(self, decision: Decision, mask: int) -> NDArray[np.float32]:
        return self.gains(self._outcomes(self.worked.supposing(decision, mask, self.slots, self._goals)))

    def truth(self, atom: Condition) -> Truths:
        """Of a simple condition that the draft has, or of any on named values."""
        if (found := self._truths.get(atom)) is None:
            found = self._truths[atom] = self.worked.truths(self.plan.logic(atom))
        return found

    def numbers(self, slot: Slot) -> Floats:
        if slot.index not in self._numbers:
            self._numbers[slot.index] = self.worked.floats(slot)
        return self._numbers[slot.index]


def judged(condition: Condition, judge: Judge) -> Truths:
    """By Kleene's logic, with `judge` for the simple conditions."""
    match condition:
        case And(parts) | Or(parts):
            join, truths = (
                np.minimum if type(condition) is And else np.maximum,
                [judged(p, judge) for p in parts],
            )
            return join.reduce(truths) if truths else np.int8(HOLDS)  # type: ignore[return-value]
        case Not(operand):
            return HOLDS - judged(operand, judge)
    return judge(condition)


def activation(rule: Any, judge: Judge) -> Floats:
    """Of a neurule, with an undecided condition counting a half."""
    halves = sum(float(term.factor) * judged(term.condition, judge) for term in rule.terms)
    return np.round(float(rule.bias) + halves / HOLDS, 9)


def firing(rule: Written, judge: Judge) -> Truths:
    if isinstance(rule, Rule):
        return judged(rule.condition, judge)
    return (activation(rule, judge) > 0).view(np.int8) * np.int8(HOLDS)
