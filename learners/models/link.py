"""A link from rough estimates to calibrated probabilities, fitted by penalised maximum likelihood."""

from __future__ import annotations

import numpy as np

from neurules.learners.models.layout import Floats
from neurules.learners.neighbours import softmax

LOG_OFFSET = 0.02
USUAL_LINK = (2.0, 0.7)
PRIOR_STRENGTH = 2.0
MOST_STEPS = 30


def link_terms(estimates: Floats) -> Floats:
    """(rows, classes, 2): each estimate and its logarithm. Their weighted sum goes through a softmax."""
    return np.stack([np.clip(estimates, -1, 2), np.log(np.clip(estimates, 0, 1) + LOG_OFFSET)], axis=-1)


def fit_link(
    terms: Floats,
    truth: Floats,
    usual: tuple[float, ...] = USUAL_LINK,
    offset: Floats | float = 0.0,
    weights: Floats | None = None,
) -> Floats:
    """The factors of `terms`, by Newton's method, drawn toward `usual` where rows are few."""
    counted = np.ones((len(truth), 1)) if weights is None else weights[:, None]

    def loss(factors: Floats) -> tuple[float, Floats]:
        fitted = softmax(offset + terms @ factors)
        penalty = PRIOR_STRENGTH / 2 * ((factors - usual) ** 2).sum()
        return float(penalty - np.log((fitted * truth).sum(axis=1) + 1e-300) @ counted[:, 0]), fitted

    factors = np.array(usual)
    flat = terms.reshape(-1, len(usual))
    current, fitted = loss(factors)
    for _ in range(MOST_STEPS):
        gradient = (counted * (fitted - truth)).ravel() @ flat + PRIOR_STRENGTH * (factors - usual)
        means = np.einsum("rc,rct->rt", fitted, terms)
        curvature = (flat.T * (counted * fitted).ravel()) @ flat - means.T @ (counted * means)
        curvature += PRIOR_STRENGTH * np.eye(len(usual))
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-4:
            break
        while (trial := loss(factors - step))[0] > current and np.abs(step).max() > 1e-9:
            step /= 2
        factors, (current, fitted) = factors - step, trial
    return factors
