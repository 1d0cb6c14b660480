"""Proposes the changes that no contest can score, by running the engine on each.

They are those in scores, formulas, lists and `only if`, limits that have a name, and amounts.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from neurules.engine.batch.worked import NO_CLAUSE
from neurules.engine.facts.values import text_of
from neurules.engine.plan.keyed import rows_of
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Atom, Choice, Comparison, Constant, Is, Name, Total
from neurules.kb.rewriting import parts_of
from neurules.kb.spelling import spell_number
from neurules.kb.statements import Assignment, Let, Rule, Score, Statement, Variable
from neurules.learners.neurule.thresholds import Floats, as_decimal
from neurules.learners.revision.amounts import chosen_amounts, concluded_amounts, nudged
from neurules.learners.revision.columns import Columns
from neurules.learners.revision.contest import Proposal, has_contest
from neurules.learners.revision.cuts import (
    MIRRORED,
    Bound,
    Threshold,
    Use,
    as_bound,
    as_float,
    best_place,
    moved,
    uses_in,
)
from neurules.learners.revision.draft import Changes, Key, Written, with_conclusion
from neurules.learners.revision.labels import RIGHT, WRONG, Label, Outcome
from neurules.learners.revision.trial import Trial
from neurules.learners.revision.variants import dropped, other_tests, replaced, with_factor

MOST_PROBED = 200  # statements of one variable
MOST_RULES_MOVED_TOGETHER = 40  # in a larger base, a shared threshold moves one variable at a time
Proposer = Callable[[], Iterator[Proposal]]


def probes(trial: Trial, columns: Callable[[], Columns]) -> Iterator[tuple[object, Proposer]]:
    """Each proposer with a name that it keeps from one draft to the next."""
    draft, graph, known = trial.draft, trial.plan.graph, trial.bench.surveyed
    subjects = [slot.subject for slot in trial.slots if slot.subject and not slot.subject.model]
    holders: dict[Threshold, dict[Key, list[Use]]] = defaultdict(lambda: defaultdict(list))
    owners: dict[Threshold, set[Subject]] = defaultdict(set)
    beyond: set[Key] = set()  # out of a contest's reach
    for subject in subjects:
        rules = [rule for rule, _ in graph.rules.get(subject, ()) if isinstance(rule, Written)]
        costs = (table for table in draft.base.cost_tables if table.variable == subject.name)
        is_contested = bool(rules) and has_contest(trial, subject)
        declared = [draft.base.declarations[subject.name]] if subject.name in draft.base.declarations else []
        for statement in filter(
            draft.may_change, [*declared, *costs, *rules * (is_contested or len(rules) <= MOST_PROBED)]
        ):
            key = draft.keys[id(statement)]
            if id(statement) not in known:
                known[id(statement)] = statement, _is_plain(statement), uses_in(statement, trial)
            _, is_plain, own = known[id(statement)]
            if not (is_contested and is_plain):
                beyond.add(key)
            for use in own:
                holders[use.threshold][key].append(use)
                owners[use.threshold].add(subject)
    for threshold, uses in holders.items():
        alone = [{key: uses[key]} for key in uses if key in beyond]
        is_spread = len(owners[threshold]) > 1 and len(draft.base.rules) <= MOST_RULES_MOVED_TOGETHER
        for some in alone + [uses] * (len(uses) > 1 and (is_spread or bool(alone))):
            yield (threshold.of, *some), partial(_threshold, trial, columns, threshold, some)
    yield from _limits(trial)
    for key in sorted(beyond):
        if isinstance(draft[key], Let | Score | Written):
            yield key, partial(_variants, trial, key)
        for place, (old, put) in enumerate(chosen_amounts(draft.statements[key])):
            yield (key, place), partial(nudged, trial, key, old, put)
    for place, (key, old, put) in enumerate(concluded_amounts(trial)):
        yield ("amount", key, place), partial(nudged, trial, key, old, put)
    for label, outcome in zip(trial.bench.of_cases, trial.outcomes, strict=False):
        if label.subject in graph.rules and label.subject.value is None:
            yield ("amounts", label.subject), partial(_as_labelled, trial, label, outcome)


def _is_plain(rule: Statement) -> bool:
    if not isinstance(rule, Written):
        return False
    formulas = [one.value for one in rule.conclusions if isinstance(one, Assignment)]
    conditions = [rule.condition] if isinstance(rule, Rule) else [term.condition for term in rule.terms]
    return not any(isinstance(part, Choice | Total) for part in parts_of((*formulas, *conditions)))


def _swept(
    trial: Trial, now: Threshold, put: Callable[[float], Changes], usual: list[float]
) -> Iterator[Proposal]:
    """Two runs, with the threshold past either end of the values, show what each case gains by crossing it.

    A case with members crosses with its first member, or with its last.
    """
    slot = trial.plan.measured(now.of)
    values = trial.numbers(slot)
    if np.isnan(values).all():
        return
    is_above = values > now.at if now.strict else values >= now.at
    for sign, side in ((1, ~is_above), (-1, is_above)):
        nearest = np.where(side, values, np.nan)
        if np.isnan(nearest).all():
            continue
        gains = trial.gains_by(
            put(float(np.floor(np.nanmin(values)) - 1 if sign > 0 else np.ceil(np.nanmax(values)) + 1))
        )
        for crossing in (
            [_by_case(trial, slot.home, nearest, e) for e in (np.fmin, np.fmax)] if slot.home else [nearest]
        ):
            if found := best_place(crossing, sign * gains, now, usual):
                yield Proposal(put(found[0]), found[1])


def _by_case(trial: Trial, home: str, values: Floats, extreme: np.ufunc) -> Floats:
    extreme.at(found := np.full(len(trial.rows), np.nan), trial.worked.owners(home), values)
    return found


def _threshold(
    trial: Trial, columns: Callable[[], Columns], now: Threshold, uses: dict[Key, list[Use]]
) -> Iterator[Proposal]:
    def put(at: float) -> Changes:
        return {key: moved(trial.draft[key], own, at) for key, own in uses.items()}

    return _swept(trial, now, put, columns().usual[now.of])


def _limits(trial: Trial) -> Iterator[tuple[object, Proposer]]:
    """A constant that a name stands for, as in `strain > limit`, is a threshold too."""
    draft, behind = trial.draft, trial.plan.graph.behind(label.subject for label in trial.bench.labels)
    for atom in dict.fromkeys(trial.plan.graph.atoms.values()):
        if not (isinstance(atom, Comparison) and atom.operator in MIRRORED):
            continue
        sides = (atom.left, atom.operator, atom.right), (atom.right, MIRRORED[atom.operator], atom.left)
        for measured, operator, limit in sides:
            if isinstance(limit, Name) and isinstance(measured, Name) and Subject(limit.name) in behind:
                whole = all(draft.base.types.of(side).whole for side in (limit, measured))
                for statement, bound, put in _constants(trial, limit.name):
                    if draft.may_change(statement):
                        key = draft.keys[id(statement)]
                        now = Threshold(measured, as_float(bound), operator in (">", "<="), whole)
                        yield (measured, key), partial(_swept, trial, now, partial(_put, key, put, bound), [])


def _put(key: Key, put: Callable[[Bound], Statement], like: Bound, at: float) -> Changes:
    return {key: put(as_bound(at, like))}


def _spelled(bound: Bound) -> str:
    return spell_number(bound) if isinstance(bound, Decimal) else bound.isoformat()


def _constants(trial: Trial, name: str) -> Iterator[tuple[Statement, Bound, Callable[[Bound], Statement]]]:
    """Each statement that gives a name a constant, the constant, and the statement with another."""
    declared = trial.draft.base.declarations.get(name)
    if isinstance(declared, Let) and isinstance(declared.expression, Bound):
        yield declared, declared.expression, lambda bound: replace(declared, expression=bound)
    if not isinstance(declared, Variable):
        return
    if declared.default is not None:
        yield (
            declared,
            declared.type.literal(declared.default),
            lambda b: replace(declared, default=_spelled(b)),
        )
    for rule, conclusion in trial.plan.graph.rules.get(Subject(name), ())[:MOST_PROBED]:
        bound = declared.type.literal(conclusion.value) if isinstance(conclusion, Is) else conclusion.value
        if isinstance(bound, Bound) and isinstance(rule, Written):
            yield rule, bound, partial(lambda own, b: with_conclusion(own, name, Is(name, _spelled(b))), rule)


def _variants(trial: Trial, key: Key) -> Iterator[Proposal]:
    statement: Any = trial.draft[key]
    base, news = trial.draft.base, list[Any]()
    for atom in (part for part in parts_of(statement) if isinstance(part, Atom)):
        if atom in getattr(statement, "conclusions", ()):
            news += (
                replaced(statement, atom, new)
                for new in other_tests(atom, base)
                if type(new) is Is and not new.negated
            )
        else:
            news += [
                None if isinstance(statement, Let) else dropped(statement, atom),
                *(replaced(statement, atom, new) for new in other_tests(atom, base)),
            ]
    if isinstance(statement, Score):
        factors = {term.factor for term in statement.terms}
        step = min(map(abs, factors)) or Decimal(1)
        for place, term in enumerate(statement.terms):
            others = sorted({term.factor + step, term.factor - step, *factors})
            news += (with_factor(statement, place, factor) for factor in others)
    for new in [*dict.fromkeys(filter(None, news)), *[None] * isinstance(statement, Written)]:
        if new != statement:
            yield Proposal({key: new}, float(trial.gains_by({key: new}).sum()))


def _as_labelled(trial: Trial, label: Label, outcome: Outcome) -> Iterator[Proposal]:
    """A rule concludes what most of the cases that it decides are labelled with."""
    draft, name = trial.draft, label.subject.name
    decision = trial.plan.decision_of(trial.plan.slot_of[label.subject])
    deciders, wrong = trial.worked.deciders(decision), (outcome.marks == WRONG) & trial.rows
    if label.type.choices and has_contest(trial, label.subject):
        return
    if_right = trial.gains(
        one._replace(marks=np.full_like(one.marks, RIGHT)) if one is outcome else one
        for one in trial.outcomes
    )
    if_wrong = trial.gains(
        one._replace(marks=np.full_like(one.marks, WRONG)) if one is outcome else one
        for one in trial.outcomes
    )
    pairs, places = np.unique([deciders[wrong], label.codes[wrong]], axis=1, return_inverse=True)
    losses = np.bincount(deciders - NO_CLAUSE, if_wrong)
    gains = np.bincount(places.ravel(), if_right[wrong], pairs.shape[1]) + losses[pairs[0] - NO_CLAUSE]
    for place, code, gain in zip(*pairs[:, gains > 0].tolist(), gains[gains > 0].tolist(), strict=True):
        value = label.plain(label.classes[code])
        text = spell_number(as_decimal(float(value))) if type(value) in (int, float) else text_of(value)
        old: Any = draft.base.declarations[name] if place == NO_CLAUSE else rows_of(decision)[place].rule
        if isinstance(old, Variable) and old.default is not None and not old.fixed:
            yield Proposal({draft.keys[id(old)]: replace(old, default=text)}, gain)
        elif isinstance(old, Written) and draft.may_change(old) and _concludes_constant(old, name):
            yield Proposal({draft.keys[id(old)]: with_conclusion(old, name, Is(name, text))}, gain)


def _concludes_constant(rule: Written, name: str) -> bool:
    return all(isinstance(one.value, Constant) for one in rule.conclusions if one.variable == name)
