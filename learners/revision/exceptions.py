"""Makes a failing test hold by a narrow exception, which leaves other tests and right cases as they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.worked import FAILS, HOLDS, UNDECIDED, Truths, Worked
from neurules.engine.checks.casetests import unmet
from neurules.engine.checks.trials import Trials
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import TRUE, Slot, Test
from neurules.engine.system import System
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.lists import opens_list
from neurules.kb.analysis.stated_tests import NO_CONCLUSION
from neurules.kb.conditions import Comparison, Condition, Is, Name
from neurules.kb.errors import counted, listing
from neurules.kb.spelling import home_of
from neurules.kb.statements import CaseTest, Expectation, Role, Rule, Term, Variable
from neurules.kb.types import DATE, TEXT
from neurules.learners.neurule.thresholds import as_decimal
from neurules.learners.revision.draft import Changes, Written, all_of, conjuncts
from neurules.learners.revision.trial import Trial, firing, judged
from neurules.learners.revision.variants import unless

MADE_UP_CASES = 4096
REACH, REACH_IN_ITS_RULE = 0.01, 0.25  # the shares of the made-up cases that an exception may take
TEST_WEIGHT, CASE_WEIGHT, OPENING_WEIGHT = 1e9, 1e4, 10.0  # against 1 for a made-up case
DERIVED_WORTH = 0.5  # of a condition on something worked out, against one on an input
MOST_VARIABLES, MOST_VALUES = 20, 8
DIGITS = 6


class Unmet(NamedTuple):
    """A test that cannot be made to hold."""

    test: CaseTest
    reason: str


def unmet_in(trial: Trial) -> list[list[Expectation]]:
    """For each test."""
    system = System(trial.draft.base, trial.bench.load_model) if trial.bench.tests else None
    return [unmet(system, test) for test in trial.bench.tests if system]


def with_tests_met(trial: Trial, most_wrong: int) -> tuple[Trial, list[Unmet]]:
    """No exception may leave more than `most_wrong` cases wrong."""
    failures, given_up = unmet_in(trial), []
    for place, test in enumerate(trial.bench.tests):
        start = trial, failures
        while failures[place]:
            outcome = _mended(trial, failures, place, most_wrong)
            if isinstance(outcome, str):
                given_up.append(Unmet(test, outcome))
                trial, failures = start
                break
            trial, failures = outcome
    return trial, given_up


def _mended(
    trial: Trial, failures: list[list[Expectation]], place: int, most_wrong: int
) -> tuple[Trial, list[list[Expectation]]] | str:
    """Or else the reason why not."""
    reason, tests = "", trial.bench.tests
    for changes in _Exceptions(trial, place).meeting(failures[place][0]):
        after = trial.bench.tried(trial.draft.having(changes), trial.rows)
        if not after or not {*(left := unmet_in(after))[place]} < {*failures[place]}:
            continue
        broken = [test.name for test, was, now in zip(tests, failures, left, strict=True) if now and not was]
        if broken:
            reason = reason or f"Its facts cannot be told from those of: {listing(map(repr, broken))}."
        elif after.errors > most_wrong:
            cases = counted(int((after.wrong & ~trial.wrong).sum()), "case")
            reason = reason or f"Its facts cannot be told from those of {cases} with another label."
        else:
            return after, left
    return reason or "No exception to a rule that may change gives what it expects."


class _Rows:
    """The cases and tests, and after them made-up cases; or their members, for a list.

    `own` is the test's.
    """

    def __init__(self, trial: Trial, made_up: Worked, test: int, home: str, number: int) -> None:
        self._plan, self._home, self._tables = trial.plan, home, (trial.worked, made_up)
        bench, count = trial.bench, len(trial.rows)
        owners = [table.owners(home) if home else np.arange(table.count) for table in self._tables]
        cases = np.append(owners[0], np.full(len(owners[1]), count))
        self.own = np.flatnonzero(cases == bench.count + test)[number - 1 :][:1]
        self.is_made_up = cases == count
        is_right = np.append(bench.is_case & ~trial.wrong, False)[cases]
        is_test = np.append(~bench.is_case, False)[cases] * TEST_WEIGHT
        self.harms = np.zeros((3, len(cases)))
        self.harms[UNDECIDED] = is_test + OPENING_WEIGHT * is_right
        self.harms[HOLDS] = is_test + CASE_WEIGHT * is_right + self.is_made_up
        self.harms[:, self.own] = 0
        self._truths: dict[Condition, Truths] = {}

    def _joined(self, slot: Slot, read: Callable[[Worked], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([table.spread(read(table), slot, self._home) for table in self._tables])

    def values(self, slot: Slot) -> NDArray[Any]:
        return self._joined(slot, lambda table: table.verdicts(slot).values)

    def truth(self, atom: Condition) -> Truths:
        """Of a simple condition that the rules have."""
        if atom not in self._truths:
            logic = first = self._plan.logic(atom)
            while not isinstance(first, Test):
                first = first.parts[0]
            self._truths[atom] = self._joined(self._plan.slots[first.slot], lambda one: one.truths(logic))
        return self._truths[atom]

    def facts(self, subject: Subject) -> Iterator[tuple[Condition, Truths]]:
        """What holds of a subject in the test, and in which rows it does."""
        slot, name = self._plan.slot_of[subject], Name(subject.name)
        values = self.values(slot)
        own = values[self.own[0]]
        if slot.type.ordered and own == own:
            for operator, rounding in ((">=", ROUND_FLOOR), ("<=", ROUND_CEILING)):
                is_exact = _is_given(self._plan, subject) or slot.type.whole
                short = as_decimal(own) if is_exact else Context(DIGITS, rounding).plus(as_decimal(own))
                bound = DATE.decode(own) if slot.type.name == DATE.name else short
                holds = values >= float(short) if operator == ">=" else values <= float(short)
                yield Comparison(name, operator, bound), _halves(holds, np.isnan(values))
        elif slot.type == TEXT and own is not None:
            yield Is(subject.name, own), _halves(values == own, np.equal(values, None))  # type: ignore[call-overload]
        elif slot.type.choices and own < len(slot.type.choices):
            is_member = subject.value is not None
            value = subject.value if subject.value is not None else slot.type.choices[own]
            yield (
                Is(subject.name, value, is_member and own != TRUE),
                _halves(values == own, values >= slot.size),
            )


def _is_given(plan: Plan, subject: Subject) -> bool:
    return plan.declarations[subject.name].role is Role.INPUT and subject not in plan.graph.rules


def _halves(holds: NDArray[np.bool_], is_unknown: NDArray[np.bool_]) -> Truths:
    return np.where(is_unknown, UNDECIDED, np.where(holds, HOLDS, FAILS)).astype(np.int8)


class _Exceptions:
    def __init__(self, trial: Trial, test: int) -> None:
        self._trial, self._test, self._draft, plan = trial, test, trial.draft, trial.plan
        self._because = f"The test '{trial.bench.tests[test].name}' calls for it."
        made_up = Trials.with_unlike_members(plan, MADE_UP_CASES).run
        self._made_up = Worked(plan, [(made_up, made_up)])

    def meeting(self, expectation: Expectation) -> Iterator[Changes]:
        """Changes to try: for the variable itself, and then for those behind it, the nearest first."""
        fact, graph = expectation.fact, self._trial.plan.graph
        declared, number = self._trial.bench.system.address(fact.variable)
        value = fact.value if isinstance(fact, Is) else ""
        goals = [s for s in graph.subjects(declared.name) if s.value in (None, value)]
        subjects = [
            s for layer in nx.bfs_layers(graph.edges, goals or graph.subjects(declared.name)) for s in layer
        ]
        for subject in [one for one in subjects if self._may_conclude(one)][:MOST_VARIABLES]:
            home, choices = home_of(subject.name), self._trial.plan.slot_of[subject].type.choices
            is_named = subject.name == declared.name and not fact.negated and subject.value is None
            values = [subject.value] if subject.value is not None else choices[:MOST_VALUES]
            if is_named and (value in choices or value not in ("", NO_CONCLUSION)):
                values = [value]
            is_meant = home == home_of(declared.name)
            for member in [number or 1] if is_meant or not home else range(1, MOST_VALUES):
                rows = _Rows(self._trial, self._made_up, self._test, home, member if home else 1)
                if len(rows.own):
                    yield from (found for v in values if (found := self._exception(rows, subject, v)))
                    yield from filter(None, [self._narrowed(rows, subject)])

    def _may_conclude(self, subject: Subject) -> bool:
        declared, plan = self._draft.base.declarations.get(subject.name), self._trial.plan
        is_open = isinstance(declared, Variable) and not declared.fixed and not subject.model
        return is_open and not _is_given(plan, subject)

    def _rules(self, rows: _Rows, subject: Subject) -> list[tuple[Any, int]]:
        """Each with its truth in the test. A model counts as holding."""
        rules = [rule for rule, _ in self._trial.plan.graph.rules.get(subject, ())]
        truths = (firing(rule, rows.truth) if isinstance(rule, Written) else HOLDS for rule in rules)
        return [
            (rule, int(np.broadcast_to(own, len(rows.is_made_up))[rows.own[0]]))
            for rule, own in zip(rules, truths, strict=True)
        ]

    def _exception(self, rows: _Rows, subject: Subject, value: str) -> Changes | None:
        """It stands just before the rule that it overrules, and has that rule's conditions too."""
        draft, rules = self._draft, self._rules(rows, subject)
        place = next((at for at, (_, truth) in enumerate(rules) if truth != FAILS), len(rules))
        conclusion = Is(subject.name, value)
        if place == len(rules) or subject.value is not None:
            last = rules[-1][0] if rules else draft.base.declarations[subject.name]
            parts = self._telling(rows, subject, [], conclusion)
            added = Rule(
                all_of(parts), (conclusion,), "", self._because, bool(rules) and subject.value is None
            )
            return {draft.after(draft.keys[id(last)]): added} if parts else None
        rule, truth = rules[place]
        key, is_plain = draft.before(draft.keys[id(rule)]), isinstance(rule, Rule)
        overruled = [rule] if truth == HOLDS and is_plain else [other for other, _ in rules[place:]]
        overruled += [other for other, _ in rules[:place] if draft.keys[id(other)] > key]
        if not all(map(draft.may_change, overruled)):
            return None
        written = conjuncts(rule.condition) if is_plain else ()
        seed = [part for part in written if judged(part, rows.truth)[rows.own[0]] == HOLDS]
        extra = self._telling(rows, subject, seed, conclusion)
        if not extra and truth == HOLDS and is_plain:
            others = tuple(conclusion if one.variable == subject.name else one for one in rule.conclusions)
            return {draft.keys[id(rule)]: replace(rule, conclusions=others)}
        added = Rule(all_of([*seed, *extra]), (conclusion,), "", self._because, overrules=True)
        return {key: added} if seed or extra else None

    def _narrowed(self, rows: _Rows, subject: Subject) -> Changes | None:
        """For a value that is to be false, or none: each rule that could fire in the test no longer does."""
        changes: dict[Any, Any] = {}
        for rule, truth in self._rules(rows, subject):
            if truth == FAILS:
                continue
            if not (isinstance(rule, Written) and self._draft.may_change(rule)):
                return None
            key = self._draft.keys[id(rule)]
            extra = self._telling(rows, subject, [], None, firing(rule, rows.truth))
            if not extra:
                changes[key] = None
            elif isinstance(rule, Rule):
                changes[key] = unless(rule, extra)
            else:
                veto = -abs(rule.bias) - sum((abs(term.factor) for term in rule.terms), Decimal(0))
                changes[key] = replace(rule, terms=(*rule.terms, Term(all_of(extra), veto)))
        return changes

    def _telling(
        self,
        rows: _Rows,
        subject: Subject,
        seed: Sequence[Condition],
        conclusion: Is | None,
        start: Any = HOLDS,
    ) -> list[Condition]:
        """Facts of the test, chosen one by one, that tell it from the rows which must stay as they are."""
        plan, every = self._trial.plan, np.arange(len(rows.is_made_up))
        start = np.minimum.reduce([np.full(len(every), start), *(judged(p, rows.truth) for p in seed)])
        harms, slot = rows.harms, plan.slot_of[subject]
        if conclusion and slot.type.choices:
            region = TRUE if subject.value is not None else slot.type.choices.index(conclusion.value)
            harms = harms * (rows.values(slot) != region)
        later, home = plan.graph.reading(subject), home_of(subject.name)
        facts = {
            fact: (truths, 1 if _is_given(plan, other) else DERIVED_WORTH)
            for other, own in plan.slot_of.items()
            if other not in later and own.home in ("", home) and not other.model
            if not opens_list(plan.declarations.get(other.name))
            for fact, truths in rows.facts(other)
            if (truths < start).any()
        }

        def harm(parts: Sequence[Condition]) -> float:
            return float(harms[np.minimum.reduce([start, *(facts[p][0] for p in parts)]), every].sum())

        reach = min(
            REACH * rows.is_made_up.sum(), REACH_IN_ITS_RULE * (start == HOLDS)[rows.is_made_up].sum()
        )
        parts: list[Condition] = []
        while facts and ((now := harm(parts)) > reach or not parts):
            gains = {fact: (now - harm([*parts, fact])) * worth for fact, (_, worth) in facts.items()}
            if gains[best := max(gains, key=gains.__getitem__)] <= 0:
                break
            parts.append(best)
        enough = max(harm(parts), reach)
        for part in parts[:-1]:
            parts = rest if harm(rest := [other for other in parts if other != part]) <= enough else parts
        return parts
