"""Proposes other figures for the amounts that rules conclude, and that choices give, by a line search."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Context, Decimal
from functools import cache, partial

import numpy as np

from neurules.engine.plan.keyed import rows_of
from neurules.engine.plan.slots import Pick
from neurules.kb.conditions import Choice, Is
from neurules.kb.rewriting import parts_of, rewritten
from neurules.kb.spelling import spell_number
from neurules.kb.statements import Statement
from neurules.kb.types import Number
from neurules.learners.revision.contest import Proposal
from neurules.learners.revision.cuts import TIE
from neurules.learners.revision.draft import Key, Written, with_conclusion
from neurules.learners.revision.trial import Trial

FIRST_STEP, LAST_STEP = 1.25, 1.004  # as ratios
MOST_STEPS = 16
MOST_AMOUNTS = 12  # of one variable; those that decide the most wrong cases
Put = Callable[[Decimal], Statement]


def concluded_amounts(trial: Trial) -> Iterator[tuple[Key, Decimal, Put]]:
    """Each with the place of its rule, and a function that gives the rule with another."""
    draft, labelled = trial.draft, {label.subject for label in trial.bench.of_cases}
    for slot in trial.slots:
        is_amount = type(slot) is Pick and isinstance(slot.type, Number) and not slot.home
        if not (is_amount and slot.subject in trial.plan.graph.rules and slot.subject not in labelled):
            continue
        assert slot.subject
        name, decision = slot.subject.name, trial.plan.decision_of(slot)
        places, counts = np.unique(
            trial.worked.deciders(decision)[trial.wrong & trial.rows], return_counts=True
        )
        rules = (
            rows_of(decision)[place].rule
            for place in places[np.argsort(-counts)][:MOST_AMOUNTS]
            if place >= 0
        )
        for rule in (rule for rule in rules if isinstance(rule, Written) and draft.may_change(rule)):
            for old in (one for one in rule.conclusions if isinstance(one, Is) and one.variable == name):
                yield draft.keys[id(rule)], Decimal(old.value), partial(_concluding, rule, name)


def _concluding(rule: Written, name: str, amount: Decimal) -> Statement:
    return with_conclusion(rule, name, Is(name, spell_number(amount)))


def chosen_amounts(statement: Statement) -> Iterator[tuple[Decimal, Put]]:
    for choice in (part for part in parts_of(statement) if isinstance(part, Choice)):
        for place, option in enumerate(choice.options):
            if isinstance(option, Decimal):
                yield option, partial(_choosing, statement, choice, place)


def _choosing(statement: Statement, choice: Choice, place: int, amount: Decimal) -> Statement:
    new = replace(choice, options=(*choice.options[:place], amount, *choice.options[place + 1 :]))
    return rewritten(statement, lambda part: new if part is choice else None)


def nudged(trial: Trial, key: Key, old: Decimal, put: Put) -> Iterator[Proposal]:
    """Steps up or down while that gains, in ever smaller steps. Then it takes the shortest figure as good."""
    gain = cache(lambda amount: float(trial.gains_by({key: put(amount)}).sum()) if amount != old else 0.0)
    best, step = old, FIRST_STEP
    for _ in range(MOST_STEPS * bool(old)):
        near = max((_rounded(best * Decimal(ratio), 4) for ratio in (step, 1 / step)), key=gain)
        if gain(near) > gain(best) + TIE:
            best = near
        elif (step := step**0.5) < (LAST_STEP if best != old else FIRST_STEP**0.4):
            break
    if best != old:
        short = (_rounded(best, digits) for digits in (1, 2, 3, 4))
        best = next(amount for amount in short if gain(amount) > gain(best) - TIE)
        yield Proposal({key: put(best)}, gain(best))


def _rounded(amount: Decimal, digits: int) -> Decimal:
    return Decimal(f"{Context(digits).normalize(amount):f}")
