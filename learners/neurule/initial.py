"""Training the initial neurules of a base: those whose factors are all zero (section 4.1 of the paper).

The author's conditions are the only candidates. Where the table has a column for something that rules
conclude, its cells stand for it, as in the paper. The written rules work out the rest.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from neurules.engine.batch.truths import truths_in
from neurules.engine.models.protocol import ModelLoader
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import And, Condition, Is
from neurules.kb.errors import DataError
from neurules.kb.statements import ModelRule, Neurule, Role, Rule, Statement, Term, Variable
from neurules.kb.types import OneOf
from neurules.learners.features import unused_name
from neurules.learners.neurule.examples import Examples, Split
from neurules.learners.neurule.risk import risk_of
from neurules.learners.neurule.soft_list import DecisionList
from neurules.learners.neurule.thresholds import Floats, Indices
from neurules.learners.neurule.writing import COVERAGE, coverage

TAKEN_WEIGHT = 0.1
"""The weight of a row for which an earlier rule has fired, so that this one is not reached."""


@dataclass(frozen=True)
class Trained:
    """`neurules` take the place of `initial`. `examples` are the rows whose conclusion is known.

    `passed_rows` counts the rows for which neither these neurules nor an earlier rule fired.
    """

    initial: Neurule
    neurules: tuple[Neurule, ...]
    examples: Examples
    unfitted_rows: Indices
    passed_rows: int


def is_initial(statement: Statement) -> bool:
    return isinstance(statement, Neurule) and not any(term.factor for term in statement.terms)


def train_initial(
    base: KnowledgeBase,
    initials: Sequence[Neurule],
    table: Mapping[str, Any],
    train: Callable[[Examples], DecisionList],
    load_model: ModelLoader | None = None,
) -> list[Trained]:
    """`table` has columns named after variables, or after values of `any of` variables."""
    given = _given(base, table, initials)
    rivals = {id(rule): _rules_before(rule, base) for rule in initials}
    written = [rule for rules in rivals.values() for rule in rules if not is_initial(rule)]
    tests = [term.condition for rule in initials for term in rule.terms]
    truths = truths_in(table, [*tests, *map(_outcome, initials), *written], base, given, load_model)
    names = {rule.name for rule in base.rules}
    firings = {id(rule): truths[rule] == 1 for rule in written}
    results = []
    for rule in initials:
        outcomes = truths[_outcome(rule)]
        rows = np.flatnonzero(~np.isnan(outcomes))
        if not len(rows):
            raise DataError(
                f"{rule.place}: no row of the table says whether this neurule's conclusion holds."
            )
        taken = np.zeros(len(outcomes), dtype=bool)
        for rival in rivals[id(rule)]:
            taken |= firings.get(id(rival), False)
        examples, conditions = _examples(rule, base, truths, outcomes, np.where(taken, TAKEN_WEIGHT, 1.0))
        model = train(examples.taking(rows))
        places = model.deciders(examples.cases, examples.variables)
        fired = firings[id(rule)] = model.labels[places] == 1
        reached = rows[~taken[rows]]
        neurules = _siblings(
            rule,
            model,
            conditions,
            places[reached],
            examples.labels[reached],
            names,
            _may_have_risk(rule, base),
        )
        unfitted, passed = reached[fired[reached] != outcomes[reached]], int((~taken & ~fired).sum())
        results.append(Trained(rule, neurules, examples.taking(rows), unfitted, passed))
    return results


def _may_have_risk(rule: Neurule, base: KnowledgeBase) -> bool:
    """Other rules for its variable would be left out of the probabilities."""
    subject = base.graph.subject(rule.conclusions[0])
    others = (other for other, _ in base.graph.rules[subject])
    return subject.value is None and len(rule.conclusions) == 1 and all(map(is_initial, others))


def _outcome(rule: Neurule) -> Condition:
    facts = tuple(conclusion for conclusion in rule.conclusions if isinstance(conclusion, Is))
    if len(facts) < len(rule.conclusions):
        raise DataError(f"{rule.place}: only a neurule that concludes a named value can be trained.")
    return And(facts)


def _rules_before(rule: Neurule, base: KnowledgeBase) -> list[Rule | Neurule]:
    """The earlier rules that settle what this one concludes."""
    if len(rule.conclusions) > 1:
        return []
    concluding = [other for other, _ in base.graph.rules[base.graph.subject(rule.conclusions[0])]]
    place = next(place for place, other in enumerate(concluding) if other is rule)
    return [other for other in concluding[:place] if isinstance(other, Rule | Neurule)]


def _given(base: KnowledgeBase, columns: Collection[str], initials: Sequence[Neurule]) -> set[Subject]:
    """What rules conclude and the table gives. It must give all that the initial neurules conclude."""
    given = {
        subject
        for subject in base.graph.rules
        if subject.name in columns or (subject.value in columns and subject.value not in base.declarations)
    }
    learned = {base.graph.subject(conclusion): rule for rule in initials for conclusion in rule.conclusions}
    for subject, rule in learned.items():
        if subject not in given:
            wanted = " or ".join(f"'{name}'" for name in (subject.value, subject.name) if name)
            raise DataError(f"{rule.place}: the table has no column {wanted} to train this neurule on.")
    modelled = {Subject(rule.variable) for rule in base.all(ModelRule)}
    return given - (modelled - learned.keys())


def _examples(
    rule: Neurule, base: KnowledgeBase, truths: Mapping[object, Floats], outcomes: Floats, weights: Floats
) -> tuple[Examples, dict[Split, Condition]]:
    """The values of one category share a column, since they move together. Other conditions get one each."""
    groups: dict[object, list[Condition]] = defaultdict(list)
    for condition in dict.fromkeys(term.condition for term in rule.terms):
        plain = isinstance(condition, Is) and not condition.negated
        groups[base.graph.subject(condition) if isinstance(condition, Is) and plain else condition].append(
            condition
        )
    variables, columns = [], []
    conditions: dict[Split, Condition] = {}
    for column, (key, members) in enumerate(groups.items()):
        declared = base.declarations[key.name] if isinstance(key, Subject) and key.value is None else None
        has_others = not isinstance(declared, Variable) or len(members) < len(declared.type.offered)
        states = np.array([truths[member] for member in members])
        codes = np.where((states == 1).any(axis=0), (states == 1).argmax(axis=0), len(members))
        columns.append(np.where(np.isnan(states).any(axis=0), np.nan, codes))
        variables.append(Variable(Role.INPUT, "", OneOf(tuple(map(str, range(len(members) + has_others))))))
        conditions |= {Split(column, float(code)): member for code, member in enumerate(members)}
    labels = (outcomes == 1).astype(np.intp)
    return Examples(variables, np.column_stack(columns), labels, weights, 2, tuple(conditions)), conditions


def _siblings(
    initial: Neurule,
    model: DecisionList,
    conditions: Mapping[Split, Condition],
    places: Indices,
    labels: Indices,
    names: set[str],
    has_risk: bool,
) -> tuple[Neurule, ...]:
    """The trained neurules, with the author's order of conditions. Their names are added to `names`."""
    if model.default or not all(unit.splits for unit in model.rules):
        return (replace(initial, bias=Decimal(1)),)
    order = [term.condition for term in initial.terms]
    reason = re.sub(rf"\s*{COVERAGE}$", "", initial.because)
    siblings = []
    for place, unit in enumerate(model.rules):
        bias, *factors = (Decimal(int(factor)) for factor in unit.factors)
        terms = sorted(
            map(Term, map(conditions.__getitem__, unit.splits), factors),
            key=lambda t: order.index(t.condition),
        )
        name = unused_name(initial.name, names) if place and initial.name else initial.name
        names.add(name)
        counts = int((places == place).sum()), int(labels[places == place].sum())
        because, risk = f"{reason} {coverage(*counts)}".strip(), risk_of(unit, bias, terms, *counts)
        siblings.append(
            replace(
                initial,
                bias=bias,
                terms=tuple(terms),
                name=name,
                because=because,
                risk=risk if has_risk else (),
            )
        )
    return tuple(siblings) or (replace(initial, bias=Decimal(0)),)
