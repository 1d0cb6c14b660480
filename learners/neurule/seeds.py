"""Beam search for a conjunction that covers the rows which a list gets wrong."""

from __future__ import annotations

import numpy as np

from neurules.learners.neurule.candidates import Candidates
from neurules.learners.neurule.examples import Splits
from neurules.learners.neurule.stepwise import CALL_WIDTH, SCREENING_SPEED, Outcomes
from neurules.learners.neurule.thresholds import Floats

BEAM = 8
LONGEST = 6
LITERAL_COST = 0.25
LEAST_COVER = 0.2


def conjunction(
    candidates: Candidates, outcomes: Outcomes, room: int, purity: float, cost: float
) -> tuple[Splits, Floats]:
    """The conditions of a neurule, and factors of size 1 (the bias first) that make it their conjunction.

    It covers rows that gain by its firing and few that lose. A higher `purity` tolerates fewer of those.
    `cost` is that of a condition, in nats. There are no conditions if nothing is to be gained.
    """
    lean = outcomes.weights * outcomes.swing / (outcomes.if_fired + outcomes.if_passed)
    masses = np.stack([np.maximum(lean, 0), np.maximum(-lean, 0)]).astype(np.float32)[:, None]
    gaining, losing = masses.sum(axis=(1, 2)).tolist()
    width = len(candidates.splits)
    if gaining < LEAST_COVER or losing <= 0 or not width:
        return (), np.zeros(1)
    literal_cost, smoothing = LITERAL_COST * cost, min(1.0, cost)
    prior = gaining / (gaining + losing)
    pool = candidates.pool.take(outcomes.rows, axis=0)
    paths: list[tuple[int, ...]] = [()]  # a literal is a split's place, plus `width` if it is negated
    best, best_score = paths[0], -np.inf
    for length in range(1, min(room, LONGEST) + 1):
        inside = (masses.reshape(-1, len(pool)) @ pool).reshape(2, len(paths), width)
        candidates.work += pool.size * (2 * len(paths) + CALL_WIDTH) // SCREENING_SPEED
        totals = masses.sum(axis=2, keepdims=True)
        good, bad = np.maximum(np.concatenate([inside, totals - inside], axis=2), 1e-6)
        precision = (good + smoothing * prior) / (good + bad + smoothing)
        gains = good * np.log(precision / prior) * precision
        gains[(good < LEAST_COVER) | (bad > 0.99 * totals[1] - 1e-3)] = -np.inf
        extensions = _best_distinct(gains, good, bad)
        for path, literal in extensions:
            score = gains[path, literal] * precision[path, literal] ** purity - length * literal_cost
            if score > best_score:
                best, best_score = (*paths[path], literal), score
        hurdle = best_score + (length + 1) * literal_cost
        extensions = [place for place in extensions if -np.log(prior) * good[place] > hurdle]
        if not extensions:
            break
        parents, literals = np.array(extensions).T
        paths = [(*paths[path], literal) for path, literal in extensions]
        negated = (literals >= width).astype(np.float32)[:, None]
        masses = masses[:, parents] * np.abs(negated - pool[:, literals % width].T)
        covered = np.flatnonzero(masses.any(axis=(0, 1)))
        masses, pool = masses.take(covered, axis=2), pool.take(covered, axis=0)
    signs = {candidates.splits[literal % width]: 1.0 if literal < width else -1.0 for literal in best}
    return tuple(signs), np.array([0.5 - sum(sign > 0 for sign in signs.values()), *signs.values()])


def _best_distinct(gains: Floats, good: Floats, bad: Floats) -> list[tuple[int, int]]:
    """The best (path, literal) pairs. Those that cover equal weights are taken to cover the same rows."""
    found: dict[tuple[float, float], tuple[int, int]] = {}
    for flat in np.argsort(-gains, axis=None, kind="stable")[: 4 * BEAM].tolist():
        place = divmod(flat, gains.shape[1])
        if gains[place] == -np.inf or len(found) == BEAM:
            break
        found.setdefault((round(float(good[place]), 2), round(float(bad[place]), 2)), place)
    return list(found.values())
