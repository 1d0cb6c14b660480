"""A trained list as the statements of a rule file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from neurules.kb.conditions import Is
from neurules.kb.errors import counted, listing
from neurules.kb.statements import Comment, Neurule, Statement, Term, Variable
from neurules.kb.types import OneOf
from neurules.learners.estimators import Target
from neurules.learners.neurule.candidates import condition_of
from neurules.learners.neurule.examples import ABSENT, Examples
from neurules.learners.neurule.risk import risk_of
from neurules.learners.neurule.rounding import LARGEST_FACTOR
from neurules.learners.neurule.soft_list import DecisionList, Unit
from neurules.learners.privacy import narrowed

MOST_VALUES_LISTED = 12
HOW_TO_READ = """\
Add up the points of a neurule's true conditions. It fires if they and its bias are above 0, and the first
to fire gives the value. After 'risk' stands the chance of its conclusion at so many points."""
FOR_RISK = "It decides no training row, and is kept for its risk."
COVERAGE = rf"(?:Covers [\d,]+ training rows?, [\d,]+ rightly\.|{FOR_RISK})"


def coverage(covered: int, right: int) -> str:
    return f"Covers {counted(covered, 'training row')}, {right:,} rightly." if covered else FOR_RISK


def list_statements(
    model: DecisionList, examples: Examples, target: Target, told: NDArray[np.bool_]
) -> list[Statement]:
    """`told` flags the training rows that the rules can say something of."""
    deciders = model.deciders(examples.cases[told], examples.variables)
    labels, weights = examples.labels[told], examples.weights[told]
    concluded, inputs = model.labels, examples.variables
    # Where the rows have unlisted values too, the opposite of one of two values is not the other.
    seen = [
        narrowed(variable, variable.type.offered)
        if variable.open and len(variable.choices) in cells
        else variable
        for variable, cells in zip(inputs, examples.cases.T, strict=True)
    ]
    covered = np.bincount(deciders, minlength=len(concluded)).tolist()
    right = np.bincount(deciders[concluded[deciders] == labels], minlength=len(concluded)).tolist()
    output = replace(target.variable, default=target.texts[model.default])
    notes = [HOW_TO_READ] * bool(model.rules)
    notes += [f"The default {coverage(covered[-1], right[-1]).lower()}"] * bool(covered[-1])
    if left_out := [text for label, text in enumerate(target.texts) if label not in concluded]:
        notes.append(f"The table gave too little ground for a rule for: {listing(map(repr, left_out))}.")
    if isinstance(output.type, OneOf):
        output = narrowed(output, (text for text in target.texts if text not in left_out))
    rules = [
        Neurule(
            *(weighted := _weighted(rule, seen)),
            (Is(output.name, target.texts[rule.label]),),
            f"N{place + 1}",
            coverage(covered[place], right[place]),
            risk_of(
                rule,
                *weighted,
                weights[deciders == place].sum(),
                weights[(deciders == place) & (labels == rule.label)].sum(),
            ),
        )
        for place, rule in enumerate(model.rules)
    ]
    return [*_needed(inputs, rules), Comment("\n".join(notes)), output, *rules]


def _needed(inputs: Sequence[Variable], rules: Sequence[Neurule]) -> Iterator[Variable]:
    """The inputs that the rules read. Of many values, only those that they test are listed."""
    conditions = {term.condition for rule in rules for term in rule.terms}
    read = {
        getattr(c, "variable", None) or getattr(getattr(c, "left", None), "name", None) for c in conditions
    }
    for variable in (variable for variable in inputs if variable.name in read):
        tested = {c.value for c in conditions if isinstance(c, Is) and c.variable == variable.name}
        if len(variable.choices) > MOST_VALUES_LISTED and tested:
            variable = narrowed(variable, filter(tested.__contains__, variable.choices))
        yield variable


def _weighted(rule: Unit, inputs: Sequence[Variable]) -> tuple[Decimal, tuple[Term, ...]]:
    """The bias and terms, weightiest variable first.

    A condition that has a plain opposite is turned so that it speaks for the conclusion. Then any is turned
    that brings a large bias nearer zero. Turning changes no activation, even when the condition is undecided.
    """
    bias, *factors = (int(factor) for factor in rule.factors)
    turned = [False] * len(factors)
    columns = Counter(split.column for split in rule.splits if split.value != ABSENT)
    plain: list[int] = []
    others: list[int] = []
    for index, (column, value) in enumerate(rule.splits):
        values = len(inputs[column].choices)
        if value != ABSENT and (values != 2 or columns[column] == 1):
            (plain if values <= 2 else others).append(index)

    def turn(index: int) -> int:
        factors[index], turned[index] = -factors[index], not turned[index]
        return bias - factors[index]

    for index in plain:
        if factors[index] < 0:
            bias = turn(index)
    for index in sorted(plain, key=lambda index: abs(factors[index])) + others:
        if abs(bias) > max(LARGEST_FACTOR, abs(bias + factors[index])):
            bias = turn(index)
    weight: dict[int, int] = {}
    for split, factor in zip(rule.splits, factors, strict=True):
        weight[split.column] = max(weight.get(split.column, 0), abs(factor))
    terms = sorted(zip(rule.splits, factors, turned, strict=True), key=lambda t: (-weight[t[0].column], t[0]))
    return Decimal(bias), tuple(
        Term(condition_of(split, inputs[split.column], negated=negated), Decimal(factor))
        for split, factor, negated in terms
    )
