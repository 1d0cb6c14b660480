"""Tells what a first search has found from what it would find in noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neurules.learners.neurule.search import Search
from neurules.learners.neurule.soft_list import NOISE, DecisionList, Likelihood, Unit
from neurules.learners.neurule.thresholds import entropy

IDLE_ERRORS = 2.0  # standard errors
MARGIN = 2.5  # nats


def beats_chance(search: Search, model: DecisionList) -> bool:
    """Whether the list, or its best condition alone, explains more than so many candidates would by luck."""
    likelihood = search.likelihood
    luck = float(np.log((len(likelihood.candidates.splits) + 1) * len(likelihood.totals)))
    floor = likelihood.totals.sum() * NOISE * len(likelihood.totals)  # what `NOISE` takes off any loss

    def is_telling(model: DecisionList) -> bool:
        gain = entropy(likelihood.totals) - likelihood.losses(model).sum() - floor
        return bool(model.size and gain > MARGIN + luck * model.size)

    return is_telling(model) or is_telling(replace(search, limit=1).first_list())


def idle_columns(likelihood: Likelihood, model: DecisionList) -> set[int]:
    """Those that a list does not clearly need, if together they go with the classes no more than noise."""
    candidates, loss = likelihood.candidates, likelihood.losses(model).sum()

    def levelled(rule: Unit, column: int) -> Unit:
        own = np.array([False, *(split.column == column for split in rule.splits)])
        means = (
            candidates.design(rule.splits, rule.factors)[own] @ likelihood.weights / likelihood.weights.sum()
        )
        factors = np.where(own, 0, rule.factors)
        factors[0] += rule.factors[own] @ means
        return Unit(rule.label, rule.splits, factors)

    def worth(column: int) -> float:
        without = DecisionList(tuple(levelled(rule, column) for rule in model.rules), model.default)
        return float(likelihood.losses(without).sum() - loss)

    read = {column for column in model.columns if worth(column) > MARGIN + 2 * np.log(len(candidates.splits))}
    columns = np.array([split.column for split in candidates.splits])
    weights, shares = likelihood.weights, likelihood.totals / likelihood.totals.sum()
    sums = (likelihood.is_class * weights).astype(np.float32) @ candidates.pool
    spreads = np.maximum(sums.sum(axis=0) * (1 - sums.sum(axis=0) / weights.sum()), 1e-9)
    present = shares > 0
    squares = ((sums - shares[:, None] * sums.sum(axis=0))[present] ** 2 / shares[present, None]).sum(axis=0)
    others, freedom = set(columns.tolist()) - read, max(present.sum() - 1, 1)
    means = [(squares / spreads)[columns == column].mean() / freedom for column in others]
    return (
        others
        if others and np.mean(means) < 1 + IDLE_ERRORS * np.sqrt(1 / (len(others) * freedom))
        else set()
    )
