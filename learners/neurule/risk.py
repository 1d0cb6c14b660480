"""What a trained rule says of risk: its table from points to chances, and the columns that move it."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Context, Decimal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from neurules.kb.statements import Term
from neurules.learners.neurule.candidates import truths_of
from neurules.learners.neurule.examples import Examples
from neurules.learners.neurule.soft_list import DecisionList, Unit
from neurules.learners.neurule.thresholds import Floats

WIDEST_ODDS = 9.0  # in log odds, past which a table lists only its ends
SUREST, BORDER = 13.0, 0.04
STEP = 0.9  # in log odds, between the points that a long table lists
MOST_STEPS = 12  # of a table that lists every number of points

Table = tuple[tuple[Decimal, Decimal], ...]


def risk_of(rule: Unit, bias: Decimal, terms: Sequence[Term], covered: float, right: float) -> Table:
    """For the rule as it is written, with this bias and these terms.

    One with no `odds` has a step: nothing while it does not fire, and then the share that it has right.
    """
    if rule.odds is None:
        return step_at(1 - bias, covered, right)
    offset, slope = rule.odds
    offset += slope * (float(bias) - rule.factors[0])  # a condition that was turned has moved the bias
    low, high = (int(sum(extreme(term.factor, Decimal(0)) for term in terms)) for extreme in (min, max))
    points = np.arange(low, high + 1)
    if len(points) > MOST_STEPS + 1:
        odds = (offset + slope * points).clip(-WIDEST_ODDS, WIDEST_ODDS)
        is_new = np.diff(np.floor(odds / min(STEP, np.ptp(odds) / 6 or STEP)), prepend=np.nan) != 0
        points = np.union1d(points[is_new], [high, *points[np.isin(points + float(bias), (0, 1))]])
    odds = across_half(offset + slope * points, points + float(bias) > 0)
    return tuple((Decimal(int(one)), percent(own)) for one, own in zip(points, odds, strict=True))


def step_at(points: Decimal, covered: float, right: float) -> Table:
    """No risk below these points, and from there the share of its rows that a rule has right."""
    odds = max(float(np.log((right + 0.5) / (covered - right + 0.5))), BORDER)
    return (points - 1, Decimal(0)), (points, percent(odds))


def across_half(odds: Floats, fires: ArrayLike) -> Floats:
    """The log odds, made to pass one half just where the rule starts to fire."""
    return np.where(fires, odds.clip(min=BORDER), odds.clip(max=-BORDER))


def percent(odds: float) -> Decimal:
    """With two figures of the smaller of the chance and its opposite."""
    smaller = Context(2).normalize(Decimal(100 * expit(-min(abs(odds), SUREST))))
    return Decimal(f"{100 - smaller if odds > 0 else smaller:f}")


def importances(model: DecisionList, examples: Examples) -> Floats:
    """Each column's share of the spread that the rules' log odds have over the rows."""
    spreads = np.zeros(len(examples.variables))
    for rule in model.rules:
        truths = truths_of(rule.splits, examples.cases, examples.variables)
        slope = rule.odds[1] if rule.odds else 1 / np.abs(rule.factors[1:]).max(initial=1)
        columns = np.array([split.column for split in rule.splits])
        for column in np.unique(columns):
            points = rule.factors[1:][columns == column] @ truths[columns == column]
            mean = np.average(points, weights=examples.weights)
            spreads[column] += abs(slope) * np.sqrt(
                np.average((points - mean) ** 2, weights=examples.weights)
            )
    return np.asarray(spreads / (spreads.sum() or 1))
