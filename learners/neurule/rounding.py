"""From a soft list to neurules with small whole factors."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from neurules.learners.neurule.candidates import Groups, truths_of
from neurules.learners.neurule.soft_list import DecisionList, Likelihood, Unit
from neurules.learners.neurule.stepwise import Outcomes
from neurules.learners.neurule.thresholds import Floats, Indices, entropy

LARGEST_FACTOR = 20
FIT_SLACK = 1.0
FIT_SLACK_SHARE = 0.01
"""Rounding may add so many nats, plus this share, to a rule's loss."""
SLACK_WHEN_RARE = 0.1
DECISION_SLACK = 0.4
DECISION_SLACK_SHARE = 2e-4
"""And it may add so many expected errors, plus this share of the rows."""
RISK_SHARE = 0.01
"""What decides nothing stays for its risk if it explains this share of the doubt about its class."""
IDLE = 0.01
"""The expected right answers below which a condition decides nothing."""


def rounded(model: DecisionList, likelihood: Likelihood) -> DecisionList:
    """Each rule with the smallest factors that keep its decisions and its risk, less the idle rules."""
    candidates = likelihood.candidates
    chances = model.probabilities(candidates.cases, candidates.variables, candidates.classes)
    rows = np.arange(len(candidates.labels))
    rules: list[Unit] = []
    reached = np.ones(len(rows), dtype=bool)
    fallbacks, loss, telling = _decisions_from(model, likelihood), likelihood.losses(model).sum(), set()
    for place, rule in enumerate(model.rules):
        gains = candidates.weights * (chances[rule.label] - chances[fallbacks[place + 1], rows]) * reached
        whole = _rounded_rule(
            rule, gains, likelihood, likelihood.outcomes(model, place, place + 1, rule.label)
        )
        fires = likelihood.firing(whole) > 0.5
        worth = likelihood.losses(model.spliced(place, place + 1)).sum() - loss
        if whole.splits and worth > _slack(likelihood, rule.label):
            telling.add(whole)
        elif fires[reached].all():
            return _without_idle_rules(DecisionList(tuple(rules), rule.label), likelihood, telling)
        rules.append(whole)
        reached &= ~fires
    return _without_idle_rules(DecisionList(tuple(rules), model.default), likelihood, telling)


def _slack(likelihood: Likelihood, label: int) -> float:
    """The nats that may be lost with what decides nothing."""
    own = likelihood.totals[label]
    return RISK_SHARE * float(entropy(np.array([own, likelihood.totals.sum() - own])))


def _decisions_from(model: DecisionList, likelihood: Likelihood) -> list[Indices]:
    """For each place in the list, and its end, the class that the rules from there on give each row."""
    decisions = [np.full(len(likelihood.weights), model.default)]
    for rule in reversed(model.rules):
        decisions.append(np.where(likelihood.firing(rule) > 0.5, rule.label, decisions[-1]))
    return decisions[::-1]


def _without_idle_rules(model: DecisionList, likelihood: Likelihood, telling: set[Unit]) -> DecisionList:
    def right(model: DecisionList) -> float:
        return float(
            likelihood.weights @ (_decisions_from(model, likelihood)[0] == likelihood.candidates.labels)
        )

    score = right(model)
    for place in reversed(range(len(model.rules))):
        shorter = model.spliced(place, place + 1)
        if model.rules[place] not in telling and (after := right(shorter)) >= score:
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
    most_loss = loss + (FIT_SLACK + FIT_SLACK_SHARE * own_loss) * likelihood.if_rare(SLACK_WHEN_RARE)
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

    def odds_of(factors: Floats) -> tuple[float, float]:
        """The line that is nearest to the soft rule, where that is in doubt."""
        sums = sums_of(factors)
        spread = sums - (mean := border @ sums / border.sum())
        slope = float((border * spread) @ exact / max(border @ spread**2, 1e-300))
        return float(border @ exact / border.sum() - slope * mean), slope

    def loss_of(factors: Floats) -> float:
        offset, slope = odds_of(factors)
        return float(outcomes.weights @ outcomes.losses(offset + slope * sums_of(factors)[outcomes.rows]))

    most_loss = loss_of(factors) + _slack(likelihood, rule.label)
    bias, factors = _simplified(bias, factors, sums_of, gains, lambda fewer: loss_of(fewer) <= most_loss)
    splits = tuple(split for split, factor in zip(rule.splits, factors, strict=True) if factor)
    return Unit(rule.label, splits, np.array([bias, *factors[factors != 0]]), odds_of(factors))


def _simplified(
    bias: float,
    factors: Floats,
    sums_of: Callable[[Floats], Floats],
    gains: Floats,
    keeps_risk: Callable[[Floats], bool],
) -> tuple[float, Floats]:
    """Zero for each condition that decides nothing and tells little, and then no common divisor."""
    gain = float(gains @ (bias + sums_of(factors) > 0))
    for index in np.argsort(np.abs(factors), kind="stable"):
        fewer = np.where(np.arange(len(factors)) == index, 0, factors)
        other_bias, other_gain = _best_bias(sums_of(fewer), gains, bias - 0.5 + factors[index] / 2)
        if other_gain >= gain - IDLE and fewer.any() and keeps_risk(fewer):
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
