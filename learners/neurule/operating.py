"""The operating point of learned neurules. Class weights and a recall both come down to costs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context

import numpy as np

from neurules.kb.conditions import Probability
from neurules.kb.statements import Comment, Let, Neurule, Role, Statement, Variable
from neurules.kb.types import YES_NO
from neurules.learners.features import unused_name
from neurules.learners.models.costs import cost_tables
from neurules.learners.neurule.thresholds import Floats
from neurules.learners.privacy import narrowed

LEAST_CHANCE = 1e-9
CLEARLY = 0.99  # beyond what the rounding of balanced weights can do
COSTS_DECIDE = (
    "With costs, the value is the one of least expected cost by the risks, whichever neurule fires."
)
ONLY_RISK = "No neurule can fire, as the risk never passes one half. Costs would choose a lower line."


def rarest_of(shares: Floats) -> int:
    """Of equally rare classes, the last."""
    return len(shares) - 1 - int(np.where(shares > 0, shares, np.inf)[::-1].argmin())


def costs_of_missing(weights: Floats) -> Floats:
    """(chosen, actual), to three figures, and with 1 for the cheapest error."""
    ratios = weights / weights[weights > 0].min()
    rounded = [float(Context(3, ROUND_CEILING).create_decimal(f"{ratio:.9g}")) for ratio in ratios]
    return np.asarray((1 - np.eye(len(weights))) * rounded)


def margins(chances: Floats, label: int) -> Floats:
    """For rows of one class, in rising order: how many times likelier its likeliest rival is."""
    rivals = np.delete(chances, label, axis=1).max(axis=1, initial=0)
    return np.sort(rivals.clip(min=LEAST_CHANCE) / chances[:, label].clip(min=LEAST_CHANCE))


def costs_for_recall(recall: float, own_margins: Floats, shares: Floats) -> Floats:
    """Missing the rarest class costs just enough for this share of its rows to be caught."""
    weights = np.ones(len(shares))
    weights[rarest_of(shares)] = own_margins[max(int(np.ceil(recall * len(own_margins) - 1e-9)) - 1, 0)]
    weights[rarest_of(shares)] *= 1.02  # which the rounding of either weight cannot undo
    return costs_of_missing(weights)


def best_blindly(costs: Floats | None, shares: Floats) -> int:
    """The class to choose with no facts: the commonest, unless another costs clearly less."""
    expected, commonest = 1 - shares if costs is None else costs @ shares, int(shares.argmax())
    return int(expected.argmin()) if expected.min() < CLEARLY * expected[commonest] else commonest


def at_operating_point(
    statements: Sequence[Statement], costs: Floats | None, classes: tuple[str, ...], shares: Floats
) -> tuple[Statement, ...]:
    """With no costs and no rule that can fire, the risk is an output too. Or nothing would be asked."""
    rules = [one for one in statements if isinstance(one, Neurule)]
    variables = [one for one in statements if isinstance(one, Variable)]
    output = variables[-1]
    if not rules:
        value = classes[best_blindly(costs, shares)]
        own = output if output.type == YES_NO else narrowed(output, [value])
        return (*statements,) if value == output.default else (replace(own, default=value),)
    kept = [code for code, value in enumerate(classes) if value in output.choices]
    if costs is not None and (
        tables := cost_tables(costs[np.ix_(kept, kept)], output.name, tuple(classes[k] for k in kept))
    ):
        return (*statements, Comment(COSTS_DECIDE), *tables)
    if any(rule.can_fire for rule in rules):
        return (*statements,)
    risk = Probability(output.name, str(rules[0].conclusions[0].value))
    name = unused_name(f"{output.name}-risk", [one.name for one in variables])
    return (*statements, Comment(ONLY_RISK), Let(name, risk, Role.OUTPUT))
