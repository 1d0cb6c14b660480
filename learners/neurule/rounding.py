"""From a soft list to neurules with small whole factors."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from neurules.learners.neurule.candidates import Groups, truths_of
from neurules.learners.neurule.soft_list import DecisionList, Likelihood, Unit
from neurules.learners.neurule.stepwise import Outcomes
from neurules.learners.neurule.thresholds import Floats, Indices

LARGEST_FACTOR = 20
FIT_SLACK = 1.0
FIT_SLACK_SHARE = 0.01
"""Rounding may add so many nats, plus this share, to a rule's loss."""
DECISION_SLACK = 0.4
DECISION_SLACK_SHARE = 2e-4
"""And it may add so many expected errors, plus this share of the rows."""
IDLE = 0.01
"""The expected right answers below which a condition decides nothing."""


def rounded(model: DecisionList, likelihood: Likelihood, *, one_sided: bool = False) -> DecisionList:
    """Each rule with the smallest factors that keep its decisions, less the rules that decide nothing."""
    candidates = likelihood.candidates
    chances = model.probabilities(candidates.cases, candidates.variables, candidates.classes)
    rows = np.arange(len(candidates.labels))
    rules: list[Unit] = []
    reached = np.ones(len(rows), dtype=bool)
    fallbacks = _decisions_from(model, likelihood)
    for place, rule in enumerate(model.rules):
        gains = candidates.weights * (chances[rule.label] - chances[fallbacks[place + 1], rows]) * reached
        whole = _rounded_rule(
            rule, gains, likelihood, likelihood.outcomes(model, place, place + 1, rule.label)
        )
        fires = likelihood.firing(whole) > 0.5
        if not (reached & ~fires).any() and not one_sided:
            return _without_idle_rules(DecisionList(tuple(rules), rule.label), likelihood)
        rules.append(whole)
        reached &= ~fires
    return _without_idle_rules(DecisionList(tuple(rules), model.default), likelihood)


def _decisions_from(model: DecisionList, likelihood: Likelihood) -> list[Indices]:
    """For each place in the list, and its end, the class that the rules from there on give each row."""
    decisions = [np.full(len(likelihood.weights), model.default)]
    for rule in reversed(model.rules):
        decisions.append(np.where(likelihood.firing(rule) > 0.5, rule.label, decisions[-1]))
    return decisions[::-1]


def _without_idle_rules(model: DecisionList, likelihood: Likelihood) -> DecisionList:
    def right(model: DecisionList) -> float:
        return float(
            likelihood.weights @ (_decisions_from(model, likelihood)[0] == likelihood.candidates.labels)
        )

    score = right(model)
    for place in reversed(range(len(model.rules))):
        shorter = model.spliced(place, place + 1)
        if (after := right(shorter)) >= score:
            model, score = shorter, after
    return model


def _rounded_rule(rule: Unit, gains: Floats, likelihood: Likelihood, outcomes: Outcomes) -> Unit:
    """`gains` holds what each row can expect to win, in right answers, if the rule fires."""
    largest = np.abs(rule.factors[1:]).max(initial=0)
    if not largest:
        return Unit(rule.label, (), np.array([float(gains.sum() > 0)]))
    candidates = likelihood.candidates
    groups = Groups(
        truths_of(rule.splits, candidates.cases, candidates.variables), rule.splits, candidates.variables
    )

    def sums_of(factors: Floats) -> Floats:
        return factors @ groups.truths(factors)

    exact, firing = rule.factors[0] + sums_of(rule.factors[1:]), likelihood.firing(rule)
    border = likelihood.weights * firing * (1 - firing) + 1e-12
    loss = float(outcomes.weights @ outcomes.losses(exact[outcomes.rows]))
    own_loss = loss + float(outcomes.weights @ np.log(np.maximum(outcomes.if_fired, outcomes.if_passed)))
    most_loss = loss + FIT_SLACK + FIT_SLACK_SHARE * own_loss
    least_gain = gains @ (exact > 0) - DECISION_SLACK - DECISION_SLACK_SHARE * likelihood.weights.sum()
    trials = []
    for size in range(1, LARGEST_FACTOR + 1):
        factors = np.round(rule.factors[1:] * size / largest)
        unit = float(factors @ rule.factors[1:] / (factors @ factors))
        sums = sums_of(factors)
        offset = float(border @ (exact - unit * sums) / border.sum())
        near = outcomes.weights @ outcomes.losses(unit * sums[outcomes.rows] + offset) <= most_loss
        if near or size > LARGEST_FACTOR // 2:
            bias, gain = _best_bias(sums, gains, offset / unit)
            trials.append((gain, -size, bias, factors))
            if near and gain >= least_gain:
                trials = trials[-1:]
                break
    _, _, bias, factors = max(trials, key=lambda trial: trial[:2])
    bias, factors = _simplified(bias, factors, sums_of, gains)
    splits = tuple(split for split, factor in zip(rule.splits, factors, strict=True) if factor)
    return Unit(rule.label, splits, np.array([bias, *factors[factors != 0]]))


def _simplified(
    bias: float, factors: Floats, sums_of: Callable[[Floats], Floats], gains: Floats
) -> tuple[float, Floats]:
    """Zero for each condition that decides nothing, and then no common divisor."""
    gain = float(gains @ (bias + sums_of(factors) > 0))
    for index in np.argsort(np.abs(factors), kind="stable"):
        fewer = np.where(np.arange(len(factors)) == index, 0, factors)
        other_bias, other_gain = _best_bias(sums_of(fewer), gains, bias - 0.5 + factors[index] / 2)
        if other_gain >= gain - IDLE and fewer.any():
            factors, bias, gain = fewer, other_bias, other_gain
    divisor = max(1, np.gcd.reduce(factors.astype(np.intp)))
    if divisor > 1:
        other_bias, other_gain = _best_bias(sums_of(factors / divisor), gains, (bias - 0.5) / divisor)
        if other_gain >= gain - IDLE:  # not so when the border runs between a whole and a half
            factors, bias = factors / divisor, other_bias
    return bias, factors


def _best_bias(sums: Floats, gains: Floats, centre: float) -> tuple[float, float]:
    """The whole bias that gains most, and that gain. Of equals, the one whose border is nearest `centre`."""
    steps = np.ceil(sums).astype(np.intp)  # a row fires when its step is above minus the bias
    lowest = int(steps.min())
    won = np.append(np.bincount(steps - lowest, gains)[::-1].cumsum()[::-1], 0)
    biases = 1.0 - lowest - np.arange(len(won))
    best = int((won - 1e-6 * np.abs(biases - 0.5 - centre)).argmax())
    return float(biases[best]), float(won[best])
