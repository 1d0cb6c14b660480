"""Keeps the `risk` tables true when the rules of their variable change."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from neurules.engine.batch.worked import HOLDS
from neurules.engine.models.risks import fires_at_half
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Condition
from neurules.kb.statements import CostTable, Neurule, Rule, Term
from neurules.learners.neurule.risk import SUREST, Table, across_half, percent, step_at
from neurules.learners.neurule.thresholds import Floats
from neurules.learners.revision.draft import Key, Written
from neurules.learners.revision.labels import UNLABELLED, Flags
from neurules.learners.revision.trial import Trial, activation, firing
from neurules.learners.revision.variants import as_neurule

PULLS = np.array([1.0, 4.0])  # towards the old table: on a shift of its log odds, and on a stretch


def costs_on_risks(trial: Trial) -> list[Key]:
    """The cost tables that choose a labelled variable by its neurules' risks."""
    names = {label.subject.name for label in trial.bench.of_cases} & trial.plan.graph.risks.keys()
    return [
        key for key, one in trial.draft.statements.items() if type(one) is CostTable and one.variable in names
    ]


def recalibrated(trial: Trial) -> Trial:
    """A changed neurule's table is fitted again, and a rule that is added beside such neurules gets one."""
    draft, changes = trial.draft, dict[Key, Neurule]()
    for key, rule in draft.changes.items():
        if isinstance(rule, Neurule) and rule.risk:
            old = draft.original.statements[key]
            assert isinstance(old, Neurule)
            sums, hits = _evidence(trial, rule)
            risk = _refitted(old, rule, sums - float(rule.bias), hits)
            changes[key] = replace(rule, terms=_gathered(rule.terms), risk=risk)
        elif isinstance(rule, Rule) and key[1] and rule.conclusions[0].variable in trial.plan.graph.risks:
            sums, hits = _evidence(trial, rule)
            hits, soft = hits[sums > 0], as_neurule(rule)
            risk = step_at(Decimal(math.ceil(-soft.bias)), len(hits), hits.sum())
            changes[key] = replace(soft, risk=risk)
    return (trial.bench.tried(draft.having(changes), trial.rows) if changes else None) or trial


def _gathered(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """A threshold may have moved onto another of the same rule."""
    factors = defaultdict[Condition, Decimal](Decimal)
    for term in terms:
        factors[term.condition] += term.factor
    return tuple(Term(*pair) for pair in factors.items() if pair[1]) or terms


def _evidence(trial: Trial, rule: Written) -> tuple[Floats, Flags]:
    """For each labelled case that the other rules leave to this one: its sum, and whether it is right."""
    subject = Subject(rule.conclusions[0].variable)
    label = next((label for label in trial.bench.of_cases if label.subject == subject), None)
    if label is None:
        return np.zeros(0), np.zeros(0, np.bool_)
    rows, is_earlier = trial.rows & (label.codes != UNLABELLED), True
    for other, _ in trial.plan.graph.rules[subject]:
        if other is rule:
            is_earlier = False
        elif isinstance(other, Written) and (is_earlier or other.conclusions == rule.conclusions):
            rows &= firing(other, trial.truth) != HOLDS
    sums = activation(as_neurule(rule) if isinstance(rule, Rule) else rule, trial.truth)
    region = label.type.choices.index(str(rule.conclusions[0].value))
    return sums[rows], label.classes[label.codes[rows]] == region


def _refitted(old: Neurule, new: Neurule, points: Floats, hits: Flags) -> Table:
    """The old log odds, shifted and stretched to fit the cases.

    If the rule fired where its risk passed one half, it still does, and the table starts from that border.
    """
    at_half = fires_at_half(old)
    listed = [own + (old.bias - new.bias) * at_half for own, _ in old.risk]
    chances = np.array([float(chance) / 100 for _, chance in old.risk])

    def old_odds(points: Floats) -> Floats:
        return logit(np.interp(points, np.array(listed, float), chances)).clip(-SUREST, SUREST)  # type: ignore[no-any-return]

    design = np.column_stack([np.ones(len(points)), old_odds(points)])

    def loss(line: Floats) -> tuple[float, Floats]:
        odds, moves = design @ line, line - [0, 1]
        value = np.logaddexp(0, odds).sum() - odds[hits].sum() + PULLS @ moves**2 / 2
        return value, (expit(odds) - hits) @ design + PULLS * moves

    shift, stretch = minimize(loss, [0, 1], jac=True, bounds=[(None, None), (0, None)]).x
    low, high = (sum(extreme(term.factor, Decimal(0)) for term in new.terms) for extreme in (min, max))
    step = min(
        Decimal(1), *(Decimal(1).scaleb(int(t.factor.normalize().as_tuple().exponent)) for t in new.terms)
    )
    border = math.floor(-new.bias / step) * step
    wanted = [*(round(own / step) * step for own in listed), *[border, border + step] * at_half]
    grid = sorted({min(max(own, Decimal(low)), Decimal(high)) for own in wanted})
    odds = shift + stretch * old_odds(np.array(grid, float))
    if at_half:
        odds = across_half(odds, [own + new.bias > 0 for own in grid])
    return tuple(zip(map(Decimal.normalize, grid), map(percent, odds), strict=True))
