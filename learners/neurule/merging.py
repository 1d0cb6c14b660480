"""Ordinary rules with one conclusion, as fewer neurules that give the same result on every complete case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import networkx as nx
import numpy as np

from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import (
    And,
    Arithmetic,
    Call,
    Comparison,
    Condition,
    Expression,
    Is,
    IsUnknown,
    Negative,
    Not,
    Or,
    atoms,
)
from neurules.kb.graph import Subject
from neurules.kb.statements import AnyRule, Assignment, Kind, Let, Neurule, Role, Rule, Score, Term
from neurules.learners.neurule import adaline
from neurules.learners.neurule.truth_table import Truth, TruthTable, conditions_of

MOST_COMBINATIONS = 2**16

TESTS_UNKNOWN = "it tests whether a fact is unknown"
MAY_BE_UNDECIDED = "it rests on a division, a model or a number that rules may not give"
TOO_WIDE = f"with the others it has more than {MOST_COMBINATIONS:,} combinations to verify"
BLOCKED = "a rule with another conclusion stands between it and the others, and may fire with it"
INSEPARABLE = "no neurule was found that can stand for it and another"
ALWAYS_FIRES = "with the others it covers every case, which is what 'default' is for"


@dataclass(frozen=True)
class Merger:
    """`neurule` takes the place of the first of `rules`, and the others go."""

    rules: tuple[Rule, ...]
    neurule: Neurule


@dataclass
class Merging:
    """`left` gives, for each rule that shares its conclusion and was not merged, the reason."""

    mergers: list[Merger] = field(default_factory=list)
    left: list[tuple[Rule, str]] = field(default_factory=list)


def merge_rules(base: KnowledgeBase, may_change: Callable[[Rule], bool]) -> Merging:
    """Each merger is proved against the rules that it replaces, in all combinations of conditions."""
    merging, doubtful = Merging(), _may_be_undecided(base)
    alike: dict[frozenset[object], list[Rule]] = defaultdict(list)
    for rule in base.all(Rule):
        if may_change(rule):
            alike[frozenset(rule.conclusions)].append(rule)
    for rules in (rules for rules in alike.values() if len(rules) > 1):
        faults = [_fault(rule, base, doubtful) for rule in rules]
        merging.left += [(rule, fault) for rule, fault in zip(rules, faults, strict=True) if fault]
        runs = _runs([rule for rule, fault in zip(rules, faults, strict=True) if not fault], base, doubtful)
        for run in runs:
            batches = _batches(run, base)
            for batch in batches:
                if len(batch) > 1:
                    _merge_batch(batch, base, merging)
                elif len(batches) > 1 or len(runs) > 1:
                    merging.left.append((batch[0], TOO_WIDE if len(batches) > 1 else BLOCKED))
    return merging


def _fault(rule: Rule | Neurule, base: KnowledgeBase, doubtful: set[Subject]) -> str:
    """Why a rule's conditions may be neither true nor false on a complete case; empty if they cannot."""
    for condition in conditions_of(rule):
        if any(isinstance(atom, IsUnknown) for atom in atoms(condition)):
            return TESTS_UNKNOWN
        if _divides(condition) or not doubtful.isdisjoint(base.graph.read_by(condition)):
            return MAY_BE_UNDECIDED
    return ""


def _may_be_undecided(base: KnowledgeBase) -> set[Subject]:
    """The subjects that can be unknown although every input is known."""
    sources = {subject for subject in base.graph.edges if subject.model}
    for name, declared in base.declarations.items():
        if isinstance(declared, Let):
            doubtful = _divides(declared.expression)
        elif isinstance(declared, Score):
            doubtful = any(_divides(term.condition) for term in declared.terms)
        else:
            doubtful = (
                declared.kind is Kind.NUMBER and declared.role is not Role.INPUT and declared.default is None
            )
        if doubtful:
            sources.add(Subject(name))
    for subject, concluding in base.graph.rules.items():
        for rule, conclusion in concluding:
            parts = conditions_of(rule) if isinstance(rule, Rule | Neurule) else []
            if any(map(_divides, parts)) or (
                isinstance(conclusion, Assignment) and _divides(conclusion.value)
            ):
                sources.add(subject)
    readers = base.graph.edges.reverse(copy=False)
    return {subject for layer in nx.bfs_layers(readers, list(sources)) for subject in layer}


def _divides(part: Condition | Expression) -> bool:
    """Whether it divides by something that may be zero."""
    match part:
        case Arithmetic(operands, operators):
            divisors = (operand for operand, sign in zip(operands[1:], operators, strict=True) if sign == "/")
            return any(not (isinstance(d, Decimal) and d) for d in divisors) or any(map(_divides, operands))
        case Call(_, operands) | And(operands) | Or(operands):
            return any(map(_divides, operands))
        case Negative(operand) | Not(operand):
            return _divides(operand)
        case Comparison(left, _, right):
            return _divides(left) or _divides(right)
    return False


def _runs(rules: list[Rule], base: KnowledgeBase, doubtful: set[Subject]) -> list[list[Rule]]:
    """Groups in which each rule can move up to the first, as it never fires with a rival that it passes."""
    if not rules:
        return []
    places = {id(rule): place for place, rule in enumerate(base.rules)}
    wanted = {base.graph.subject(conclusion): conclusion for conclusion in rules[0].conclusions}
    rivals = [
        (places[id(rule)], rule)
        for subject, conclusion in wanted.items()
        for rule, other in base.graph.rules[subject]
        if other != conclusion
    ]
    runs: list[list[Rule]] = []
    for rule in rules:
        first = places[id(runs[-1][0])] if runs else 0
        passed = (rival for place, rival in rivals if first < place < places[id(rule)])
        if runs and all(_never_together(rule, rival, base, doubtful) for rival in passed):
            runs[-1].append(rule)
        else:
            runs.append([rule])
    return runs


def _never_together(rule: Rule, rival: AnyRule, base: KnowledgeBase, doubtful: set[Subject]) -> bool:
    if not isinstance(rival, Rule | Neurule) or _fault(rival, base, doubtful) == MAY_BE_UNDECIDED:
        return False
    if isinstance(rival, Rule):
        needs = dict(_needs(rule, base))
        if any(needs.get(name, value) != value for name, value in _needs(rival, base)):
            return True
    table = TruthTable([rule, rival], base.declarations)
    return table.size <= MOST_COMBINATIONS and not (table.fires(rule) & table.fires(rival)).any()


def _needs(rule: Rule, base: KnowledgeBase) -> Iterator[tuple[str, str]]:
    """The single values that a rule insists on. Most pairs of rules differ in one, which is quick to see."""
    for part in rule.condition.parts if isinstance(rule.condition, And) else [rule.condition]:
        kind = getattr(base.declarations.get(getattr(part, "variable", "")), "kind", None)
        if isinstance(part, Is) and not part.negated and kind in (Kind.ONE_OF, Kind.YES_NO):
            yield part.variable, part.value


def _batches(rules: list[Rule], base: KnowledgeBase) -> list[list[Rule]]:
    """Groups that are small enough to verify."""
    if TruthTable(rules, base.declarations).size <= MOST_COMBINATIONS:
        return [rules]
    batches: list[list[Rule]] = []
    for rule in rules:
        roomy = (b for b in batches if TruthTable([*b, rule], base.declarations).size <= MOST_COMBINATIONS)
        if batch := next(roomy, None):
            batch.append(rule)
        else:
            batches.append([rule])
    return batches


def _merge_batch(rules: Sequence[Rule], base: KnowledgeBase, merging: Merging) -> None:
    """Each rule joins the first neurule that can take it. That may fire wherever any of the rules does."""
    table = TruthTable(rules, base.declarations)
    firings = [table.fires(rule) for rule in rules]
    anywhere = np.logical_or.reduce(firings)
    if anywhere.all() or not anywhere.any():
        merging.left += [(rule, ALWAYS_FIRES if anywhere.any() else INSEPARABLE) for rule in rules]
        return
    conditions = table.simple_conditions
    truths = np.array([table.holds(condition) for condition in conditions], dtype=np.float64)
    failures = np.flatnonzero(~anywhere)

    def neurule_for(successes: Truth) -> Neurule | None:
        if not successes.any() or table.shown_inseparable(successes, ~anywhere):
            return None
        factors = adaline.train(
            lambda _: truths, len(truths), np.flatnonzero(successes), failures, sparse=True
        )
        if factors is None:
            return None
        bias, *rest = (Decimal(int(factor)) for factor in factors)
        return Neurule(bias, tuple(Term(c, f) for c, f in zip(conditions, rest, strict=True) if f), ())

    pending = list(range(len(rules)))
    while pending:
        successes = np.logical_or.reduce([firings[index] for index in pending])
        members, neurule = pending, neurule_for(successes)
        if neurule is None:
            members, successes = pending[:1], firings[pending[0]]
            fired = np.zeros(table.size, dtype=bool)
            for index in pending[1:]:
                wider = successes | firings[index]
                if neurule is None or (wider & ~fired).any():
                    if not (candidate := neurule_for(wider)):
                        continue
                    neurule, fired = candidate, table.fires(candidate)
                members, successes = [*members, index], wider
        taken = set(members)
        pending = [index for index in pending if index not in taken]
        merged = tuple(rules[index] for index in members)
        if neurule and len(merged) > 1 and _is_between(successes, table.fires(neurule), anywhere):
            reasons = " ".join(dict.fromkeys(rule.because for rule in merged if rule.because))
            named = replace(neurule, conclusions=merged[0].conclusions, name=merged[0].name, because=reasons)
            merging.mergers.append(Merger(merged, named))
        else:
            merging.left += [(rule, INSEPARABLE) for rule in merged]


def _is_between(least: Truth, fired: Truth, most: Truth) -> bool:
    """The proof: the neurule as written fires wherever its rules did, and only where some rule did."""
    return not (least & ~fired).any() and not (fired & ~most).any()
