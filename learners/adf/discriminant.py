"""From classes to the ADF's regression targets, and from its values back to probabilities."""

from __future__ import annotations

import numpy as np

from neurules.learners.models.layout import Floats
from neurules.learners.models.posterior import brier_score

LEAST_PROBABILITY = 1e-4
MOST_TERMS = 600


def thresholds(costs: Floats) -> Floats:
    """Each class's p* against the rest: C12 / (C12 + C21), from a (chosen, actual) matrix."""
    regret = np.maximum(costs - np.diag(costs), 0)
    false_alarm, miss = regret.sum(axis=1), regret.sum(axis=0)
    return np.asarray(np.clip((false_alarm + 1e-12) / (false_alarm + miss + 2e-12), 1e-6, 1 - 1e-6))


def targets(shares: Floats, threshold: Floats | float) -> Floats:
    """Section 3.1: -C21 for a row of the class, and C12 for any other."""
    return threshold - shares


def probabilities(discriminant: Floats, threshold: Floats) -> Floats:
    """Equation 3.2. An approximation can leave the range from 0 to 1."""
    return threshold - discriminant


def normalised(estimates: Floats) -> Floats:
    """Estimates of each class against the rest, made positive and summing to 1."""
    clipped = np.clip(estimates, LEAST_PROBABILITY, 1)
    return np.asarray(clipped / clipped.sum(axis=-1, keepdims=True))


def best_setting(estimates: Floats, truth: Floats, criterion: str) -> int:
    """Of (settings, rows, classes), the one of least Brier score, or with the fewest errors (4.2)."""
    if criterion == "errors":
        return int((estimates.round(9).argmax(axis=2) != truth.argmax(axis=1)).sum(axis=1).argmin())
    return int(brier_score(estimates, truth).round(9).argmin())


def polynomial(columns: Floats, degree: int) -> Floats:
    """The terms of a polynomial of degree 0, 1 or 2 along the last axis, without the constant."""
    if degree < 2:
        return columns[..., : columns.shape[-1] * degree]
    first, second = np.triu_indices(columns.shape[-1])
    return np.concatenate([columns, columns[..., first] * columns[..., second]], axis=-1)


def term_count(columns: int, degree: int) -> int:
    return (0, columns, columns * (columns + 3) // 2)[degree]
