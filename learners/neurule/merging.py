"""Ordinary rules with one conclusion, as fewer neurules that give the same result on every case.

That includes cases with facts missing. So a neurule must be true, false and undecided just when its rules
are, and its variable becomes `strict`, since the rules made no estimates.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from itertools import chain, islice, product
from typing import cast

import numpy as np

from neurules.engine.models.protocol import ModelLoader
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.logic import Logic, ways_to_fire
from neurules.engine.plan.search import Possible
from neurules.engine.plan.slots import Clause, Decision, Test, WeightedSum
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Atom, In, Is, IsUnknown, atoms
from neurules.kb.statements import Neurule, Rule, Statement, Term, Variable
from neurules.learners.neurule import adaline
from neurules.learners.neurule.truth_table import Conjunction, Truth, TruthTable

MOST_COMBINATIONS = 2**16
MOST_CONJUNCTIONS = 4096

TESTS_UNKNOWN = "it tests whether a fact is unknown"
NOT_STRICT = "a neurule would estimate, and its variable cannot be made 'strict' here without other changes"
TRACED = 'a rule for "don\'t know" or an estimate turns on which facts it lacks'
TANGLED = "its conditions are too tangled for a neurule to leave undecided just what it does"
TOO_WIDE = f"with the others it has more than {MOST_COMBINATIONS:,} combinations to verify"
BLOCKED = "a rule with another conclusion stands between it and the others, and may fire with it"
INSEPARABLE = "no neurule was found that can stand for it and another, with and without missing facts"
ALWAYS_FIRES = "with the others it covers every case, which is what 'default' is for"
UNPROVED = "merging would change what can be proved about gaps in the rules"

Replacement = tuple[Statement, Sequence[Statement]]


@dataclass(frozen=True)
class Merger:
    """`neurule` takes the place of the first of `rules`, and the others go."""

    rules: tuple[Rule, ...]
    neurule: Neurule


@dataclass
class Merging:
    """`left` gives, for each rule that shares its conclusion and was not merged, the reason."""

    base: KnowledgeBase
    mergers: list[Merger] = field(default_factory=list)
    left: list[tuple[Rule, str]] = field(default_factory=list)

    @property
    def made_strict(self) -> list[Variable]:
        names = {conclusion.variable for merger in self.mergers for conclusion in merger.neurule.conclusions}
        return [
            variable for variable in self.base.all(Variable) if variable.name in names and not variable.strict
        ]

    def replacements(self) -> Iterator[Replacement]:
        yield from ((variable, [replace(variable, strict=True)]) for variable in self.made_strict)
        for merger in self.mergers:
            yield from ((rule, [] if place else [merger.neurule]) for place, rule in enumerate(merger.rules))

    def merged_base(self) -> KnowledgeBase:
        new = {id(old): statements for old, statements in self.replacements()}
        return KnowledgeBase(s for old in self.base.statements for s in new.get(id(old), [old]))


@dataclass(frozen=True, eq=False)
class _Spelled:
    """A rule as an `or` of conjunctions, and a simple condition for each test that it is made of."""

    rule: Rule
    conjunctions: list[Conjunction]
    conditions: dict[Test, Atom]


def merge_rules(base: KnowledgeBase, may_change: Callable[[Statement], bool], load: ModelLoader) -> Merging:
    merging, alike = Merging(base), defaultdict[object, list[Rule]](list)
    prover = _Prover(Plan(base, load), merging, may_change)
    for rule in filter(may_change, base.all(Rule)):
        if not base.is_fixed(rule):
            alike[frozenset(rule.conclusions)].append(rule)
    for rules in alike.values():
        if len(rules) > 1:
            prover.merge(rules)
    # The proof that rules cover every case has a budget, so it could come out otherwise for a neurule.
    while merging.mergers and (
        changed := _covered(prover.plan) ^ _covered(Plan(merging.merged_base(), load))
    ):
        behind = base.graph.behind(changed)
        suspects = [
            m for m in merging.mergers if behind & set(map(base.graph.subject, m.neurule.conclusions))
        ]
        for merger in suspects or list(merging.mergers):
            merging.mergers.remove(merger)
            merging.left += [(rule, UNPROVED) for rule in merger.rules]
    return merging


def _covered(plan: Plan) -> set[Subject]:
    return {
        subject for subject in plan.graph.rules if plan.is_covered(plan.decision_of(plan.slot_of[subject]))
    }


def _conjunctions(logic: Logic) -> list[Conjunction] | None:
    """Multiplies a condition out. None if that is too long, or would judge tests together that were not."""
    if isinstance(logic, Test):
        return [(logic,)]
    parts = [found for part in logic.parts if (found := _conjunctions(part)) is not None]
    if len(parts) < len(logic.parts):
        return None
    combined = (tuple(chain(*ways)) for ways in product(*parts)) if logic.every else chain(*parts)
    found = list(islice(combined, MOST_CONJUNCTIONS + 1))
    distinct = all(len({test.slot for test in tests}) == len(tests) for tests in found)
    return found if distinct and len(found) <= MOST_CONJUNCTIONS else None


class _Prover:
    def __init__(self, plan: Plan, merging: Merging, may_change: Callable[[Statement], bool]) -> None:
        self.plan = plan
        self._merging = merging
        self._may_change = may_change
        self._places = {id(rule): place for place, rule in enumerate(plan.base.rules)}
        self._full = [slot.full for slot in plan.slots]
        self._is = cache(Is)  # the plan knows a condition by its id, so these must live as long

    def merge(self, rules: list[Rule]) -> None:
        """`rules` have the same conclusions."""
        subjects = map(self.plan.graph.subject, rules[0].conclusions)
        decisions = [self.plan.decision_of(self.plan.slot_of[subject]) for subject in subjects]
        fault, left = self._fault(rules[0], decisions), self._merging.left
        spelled = [fault or self._spell(rule) for rule in rules]
        left += [(rule, found) for rule, found in zip(rules, spelled, strict=True) if isinstance(found, str)]
        runs = self._runs([found for found in spelled if isinstance(found, _Spelled)], decisions)
        for run in runs:
            batches = self._batches(run)
            for batch in batches:
                if len(batch) > 1:
                    self._merge_batch(batch)
                elif len(batches) > 1 or len(runs) > 1:
                    left.append((batch[0].rule, TOO_WIDE if len(batches) > 1 else BLOCKED))

    def _fault(self, rule: Rule, decisions: list[Decision]) -> str:
        graph = self.plan.graph
        for name in (conclusion.variable for conclusion in rule.conclusions):
            variable = self.plan.declarations[name]
            others = [other for subject in graph.subjects(name) for other, _ in graph.rules.get(subject, ())]
            estimates = not all(isinstance(other, Rule) for other in others)
            assert isinstance(variable, Variable)
            if not variable.strict and (estimates or not self._may_change(variable)):
                return NOT_STRICT
        return TRACED if any(decision.index in self.plan.traced for decision in decisions) else ""

    def _spell(self, rule: Rule) -> _Spelled | str:
        conditions: dict[Test, Atom] = {}
        for atom in atoms(rule.condition):
            if isinstance(atom, IsUnknown):
                return TESTS_UNKNOWN
            listed = isinstance(atom, In) and [self._is(atom.variable, value) for value in atom.values]
            for condition in cast(list[Atom], listed or [atom]):
                if not isinstance(test := self.plan.logic(condition), Test):
                    return TANGLED
                conditions.setdefault(test, condition)
        conjunctions = _conjunctions(self.plan.logic(rule.condition))
        return TANGLED if conjunctions is None else _Spelled(rule, conjunctions, conditions)

    def _runs(self, rules: list[_Spelled], decisions: list[Decision]) -> list[list[_Spelled]]:
        """Groups in which each rule can move up to the first, as it never fires with a rival on the way."""
        if not rules:
            return []
        rivals = []
        for decision in decisions:
            region = next(clause.region for clause in decision.clauses if clause.rule is rules[0].rule)
            rivals += [
                (self._places[id(c.rule)], c) for c in decision.clauses if c.rule and c.region != region
            ]
        runs = [rules[:1]]
        for spelled in rules[1:]:
            first, own = self._places[id(runs[-1][0].rule)], self._places[id(spelled.rule)]
            passed = (rival for place, rival in rivals if first < place < own)
            if all(self._rules_out(tests, rival) for rival in passed for tests in spelled.conjunctions):
                runs[-1].append(spelled)
            else:
                runs.append([spelled])
        return runs

    def _rules_out(self, tests: Conjunction, rival: Clause) -> bool:
        possible = Possible(self._full, dict(tests))
        if rival.weighted:
            return rival.weighted.bounds(possible)[1] <= 0
        return any(not possible[slot] & mask for slot, mask in rival.tests)

    def _table(self, rules: Sequence[_Spelled]) -> TruthTable:
        return TruthTable(self.plan, (test for rule in rules for test in rule.conditions))

    def _batches(self, rules: list[_Spelled]) -> list[list[_Spelled]]:
        """Groups that are small enough to verify."""
        if self._table(rules).size <= MOST_COMBINATIONS:
            return [rules]
        batches: list[list[_Spelled]] = []
        for rule in rules:
            if batch := next((b for b in batches if self._table([*b, rule]).size <= MOST_COMBINATIONS), None):
                batch.append(rule)
            else:
                batches.append([rule])
        return batches

    def _merge_batch(self, rules: Sequence[_Spelled]) -> None:
        """Each rule joins the first neurule that can take it. That may fire wherever any rule does."""
        table, left = self._table(rules), self._merging.left
        firings = {rule: table.holds(*rule.conjunctions) for rule in rules}
        anywhere = np.logical_or.reduce(list(firings.values()))
        if anywhere.all() or not anywhere.any():
            left += [(one.rule, ALWAYS_FIRES if anywhere.any() else INSEPARABLE) for one in rules]
            return
        conditions = {test: atom for rule in reversed(rules) for test, atom in rule.conditions.items()}
        tests = list(dict.fromkeys(test for rule in rules for test in rule.conditions))
        truths = np.array([table.holds((test,)) for test in tests], dtype=np.float64)

        def neurule_for(members: list[_Spelled], successes: Truth) -> Neurule | None:
            if not successes.any() or table.shown_inseparable(successes, ~anywhere):
                return None
            rows = np.flatnonzero(successes), np.flatnonzero(~anywhere)
            factors = adaline.train(lambda _: truths, len(truths), *rows, sparse=True)
            if factors is None:
                return None
            bias, *rest = (Decimal(int(factor)) for factor in factors)
            terms = tuple(Term(conditions[test], f) for test, f in zip(tests, rest, strict=True) if f)
            proved = self._stands_for(self.plan.weighted(bias, terms), members, rules, table)
            return Neurule(bias, terms, ()) if proved else None

        pending = list(rules)
        while pending:
            members = pending
            neurule = neurule_for(members, np.logical_or.reduce([firings[rule] for rule in members]))
            if neurule is None:
                members, successes = pending[:1], firings[pending[0]]
                for rule in pending[1:]:
                    if wider := neurule_for([*members, rule], successes | firings[rule]):
                        members, successes, neurule = [*members, rule], successes | firings[rule], wider
            pending = [rule for rule in pending if rule not in members]
            merged = tuple(member.rule for member in members)
            if neurule and len(merged) > 1:
                reasons = " ".join(dict.fromkeys(rule.because for rule in merged if rule.because))
                named = replace(
                    neurule, conclusions=merged[0].conclusions, name=merged[0].name, because=reasons
                )
                self._merging.mergers.append(Merger(merged, named))
            else:
                left += [(rule, INSEPARABLE) for rule in merged]

    def _stands_for(
        self, weighted: WeightedSum, members: list[_Spelled], rules: Sequence[_Spelled], table: TruthTable
    ) -> bool:
        """The proof: the neurule is sure to fire wherever a member is, and only where one of the rules is.

        It must also read all that they do, as an estimate further up needs a known input behind it.
        """
        replaced = [tests for member in members for tests in member.conjunctions]
        ways = ways_to_fire(weighted, MOST_CONJUNCTIONS)
        if ways is None or {t.slot for tests in replaced for t in tests} - {s.slot for s in weighted.shares}:
            return False
        live = (tests for tests in replaced if all(mask for _, mask in tests))
        if any(weighted.bounds(Possible(self._full, dict(tests)))[0] <= 0 for tests in live):
            return False
        allowed = [tests for rule in rules for tests in rule.conjunctions]
        return all(
            any(all(not known.get(s, self._full[s]) & ~mask for s, mask in tests) for tests in allowed)
            for way in ways
            for known in table.least_known(way)
        )
