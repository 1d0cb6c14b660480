"""The default method from end to end: choose the penalty, search, and round."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neurules.learners.neurule.candidates import Candidates
from neurules.learners.neurule.examples import Examples
from neurules.learners.neurule.luck import beats_chance, idle_columns
from neurules.learners.neurule.rounding import rounded
from neurules.learners.neurule.search import Search
from neurules.learners.neurule.soft_list import DecisionList, Likelihood
from neurules.learners.neurule.stepwise import Penalty
from neurules.learners.neurule.thresholds import entropy

SEARCHED_ROWS = 20_000
REFITTED_ROWS = 200_000
SPECIFICATION_ROWS = 32
"""A table this short is taken to list cases rather than to sample them, and is fitted closely."""
COST = 2.0
"""Nats for a condition. It falls with the logarithm of the rows below `AMPLE_ROWS`."""
AMPLE_ROWS, COST_SLOPE = 1000, 0.4
SCOUT_ROWS_A_NAT = 3000
"""The first search pays more for a condition in a large table, which keeps it quick."""
FEW_PROBES = 150
NOISY = 0.1
"""The unexplained share from which the luck of many candidates counts in full."""
LEAST_SHARE_OF_LOSS = 1e-3
LEAST_RIDGE = 0.012
RIDGE_OF_PURE_NOISE = 10.0
RIDGE_OF_ONE_ROW = 25.0
HALF_SHRUNKEN_RIDGE = 0.15
COST_SHARE_WHEN_SHRUNKEN = 0.35
"""A shrunken factor can do less harm, so its condition costs less."""
FEW_TO_MANY_RARE, COSTS_WHEN_RARE, RIDGE_WHEN_RARE = (30, 250), (0.4, 0.85), 0.75
"""As shares.

With few rows of a rare class no condition can prove itself alone, and many small ones rank best.
"""


def train_list(
    examples: Examples,
    random: np.random.RandomState,
    limit: int | None = None,
    *,
    one_sided: bool = False,
) -> DecisionList:
    """With whole factors. With `one_sided`, all rules conclude class 1."""
    examples = examples.merged()
    sample, shares = examples.sampled(SEARCHED_ROWS, random)
    search, model = _searched(Likelihood(Candidates(sample)), one_sided)
    if limit is not None and model.size > limit:
        model = search.shrunk(model, limit)
    if sample is not examples:
        sample, shares = examples.sampled(REFITTED_ROWS, random)
        sample = replace(sample, weights=sample.weights / shares[sample.labels])
        search = replace(search, likelihood=Likelihood(Candidates(sample)))
        model = search.tidied(search.tidied(model, adding=False), adding=False)
    return rounded(model, search.likelihood)


def _searched(likelihood: Likelihood, one_sided: bool) -> tuple[Search, DecisionList]:
    """A first search measures how noisy the table is, and that sets the penalty of the second."""
    rows = float(likelihood.totals.sum())
    if rows <= SPECIFICATION_ROWS:
        search = Search(likelihood, Penalty(rows / 100, rows / 4000), one_sided=one_sided)
        return search, search.grown(search.first_list())
    luck = max(0.0, float(np.log((len(likelihood.candidates.splits) + 1) / FEW_PROBES)))
    cost = min(COST, rows / 50) + rows / SCOUT_ROWS_A_NAT + luck
    scout = Search(likelihood, Penalty(cost, LEAST_RIDGE), one_sided=one_sided)
    model = scout.grown(scout.first_list())
    loss = max(float(likelihood.losses(model).sum()), 0.0)
    if not one_sided and not beats_chance(scout, model):
        return scout, DecisionList((), int(likelihood.totals.argmax()))
    unexplained = min(1.0, loss / float(entropy(likelihood.totals) + 1e-9))
    idle = set() if one_sided else idle_columns(likelihood, model)
    likelihood.candidates.bar(idle)
    usual, if_rare = _penalty(rows, loss, unexplained, luck), likelihood.if_rare
    cheaper = float(np.interp(rows - likelihood.totals.max(), FEW_TO_MANY_RARE, COSTS_WHEN_RARE))
    penalty = Penalty(usual.cost * if_rare(cheaper), usual.ridge * if_rare(RIDGE_WHEN_RARE))
    search = replace(scout, penalty=penalty)
    is_far = search.penalty.ridge > 4 * LEAST_RIDGE or not idle.isdisjoint(model.columns)
    return search, search.grown(search.first_list() if is_far else search.tidied(model))


def _penalty(rows: float, loss: float, unexplained: float, luck: float) -> Penalty:
    """Noise calls for many shrunken factors, and a clean table for a few sharp ones.

    A condition is cheaper where rows are few, and must always remove a fair share of the loss. `luck` is what
    the best of very many conditions gains by chance, which matters as far as there is noise for it to fit.
    """
    ridge = max(LEAST_RIDGE, RIDGE_OF_ONE_ROW / rows, RIDGE_OF_PURE_NOISE * unexplained**2)
    cost = min(COST, COST + COST_SLOPE * float(np.log(rows / AMPLE_ROWS))) + luck * min(
        1.0, unexplained / NOISY
    )
    cost *= COST_SHARE_WHEN_SHRUNKEN + (1 - COST_SHARE_WHEN_SHRUNKEN) / (1 + ridge / HALF_SHRUNKEN_RIDGE)
    return Penalty(cost + LEAST_SHARE_OF_LOSS * loss, ridge)
