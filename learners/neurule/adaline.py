"""The adaline: one unit that fires on its success examples and on none of its failure examples."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import linprog

from neurules.learners.neurule.thresholds import Floats, Indices

Truths = Callable[[Floats], Floats]
"""Gives the (conditions, examples) truths under some factors, which can change what an unknown weighs."""

LMS_UPDATES = 100
LMS_MARGIN = 0.5
CONSTRAINTS_A_ROUND = 200
MOST_ROUNDS = 200
LARGEST_SCALE = 1e6


def train(
    truths: Truths, width: int, successes: Indices, failures: Indices, *, sparse: bool = False
) -> Floats | None:
    """Small whole factors, the bias first, that classify every example. None if no factors can.

    The least mean square rule goes first. It cannot tell slow progress from none, so a linear programme
    settles what it leaves. With `sparse` the programme goes alone, which gives fewer conditions.
    """
    rows = np.concatenate([successes, failures])
    desired = np.concatenate([np.ones(len(successes)), -np.ones(len(failures))])

    def margins(factors: Floats) -> Floats:
        return np.asarray(desired * (factors[0] + (factors[1:] @ truths(factors[1:]))[rows]))

    def signed(factors: Floats, examples: Indices) -> Floats:
        components = truths(factors[1:])[:, rows[examples]]
        return np.asarray(np.vstack([np.ones(len(examples)), components]) * desired[examples]).T

    factors = None if sparse else _least_mean_square(margins, signed, width)
    factors = _linear_programme(margins, signed, width, len(successes)) if factors is None else factors
    if factors is None:
        return None
    size, largest = 1.0, max(float(np.abs(factors[1:]).max(initial=0)), 1e-9)
    while size < LARGEST_SCALE:
        whole = np.round(factors * (size / largest)).astype(np.float64)
        sums = (whole[1:] @ truths(whole[1:]))[rows]
        lowest, highest = sums[: len(successes)].min(), sums[len(successes) :].max(initial=-np.inf)
        if np.ceil(highest) < lowest:  # a whole bias fits between them
            middle = np.floor((lowest + highest) / 2) if len(failures) else np.ceil(lowest) - 1
            return np.array([0.0 - max(middle, np.ceil(highest)), *whole[1:]])
        size = max(size + 1, np.floor(size * 1.1))
    return None


def _least_mean_square(
    margins: Callable[[Floats], Floats], signed: Callable[[Floats, Indices], Floats], width: int
) -> Floats | None:
    """The Widrow-Hoff rule, applied only to errors. Applied to all examples, it fails on separable sets."""
    factors = np.zeros(width + 1)
    for _ in range(LMS_UPDATES):
        found = margins(factors)
        worst = np.array([found.argmin()])
        if found[worst] >= LMS_MARGIN:
            return factors
        example = signed(factors, worst)[0]
        factors += (1 - found[worst]) * example / (example @ example)
    return None


def _linear_programme(
    margins: Callable[[Floats], Floats],
    signed: Callable[[Floats, Indices], Floats],
    width: int,
    successes: int,
) -> Floats | None:
    """The least sum of factor sizes with every margin 1 or more. Examples join as they prove to matter."""
    factors, constraints = np.zeros(width + 1), np.empty((0, width + 1))
    sizes = np.tile([0.0, *np.ones(width)], 2)
    for _ in range(MOST_ROUNDS):
        found = margins(factors)
        if found.min() > 1 - 1e-6:
            return factors
        sides = (
            np.argsort(found[:successes], kind="stable"),
            successes + np.argsort(found[successes:], kind="stable"),
        )
        wrong = [side[found[side] <= 1 - 1e-6] for side in sides]
        spread = [side[:: -(-2 * len(side) // CONSTRAINTS_A_ROUND) or 1] for side in wrong]
        constraints = np.vstack([constraints, signed(factors, np.concatenate(spread))])
        solution = linprog(sizes, np.hstack([-constraints, constraints]), -np.ones(len(constraints)))
        if not solution.success:
            return None
        factors = solution.x[: width + 1] - solution.x[width + 1 :]
    return None
