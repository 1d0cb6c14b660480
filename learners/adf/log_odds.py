"""The default's global half: each class's log odds, as a sum of Gaussian bumps and of a curve a column.

It is fitted by least squares again and again, with the most weight near the class's boundary (Newton's
method for penalised logistic regression). A rare class so gets a sharp boundary.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.adf.planes import Metric
from neurules.learners.adf.surface import Surface, bumps
from neurules.learners.models.layout import Axes, Floats, Integers
from neurules.learners.neighbours import blocks, sigmoid

SHARPNESSES = (2.0, 3.0)
CURVE_SHARES = (0.0, 4.0)
"""Of the two fits, the one with wider bumps has no curves."""
ROWS_FOR_CURVES = 1500
"""With fewer rows the curves are held flatter, as they would follow noise."""
RIDGES = (0.5, 0.05, 0.005)
RELEVANCE_POWER = 0.35
RAMPS_A_COLUMN, MOST_RAMPS = 12, 200
MOST_TERMS = 700
"""Divided by the root of the number of classes, since each class takes time by the square of the terms."""
MOST_STEPS = 15
CLOSE_ENOUGH = 1.0
"""Twice the gain in log likelihood that is not worth another step."""


@dataclass(frozen=True, eq=False)
class Ramps:
    """Each rises from -1/2 to 1/2 between two values of one column."""

    column: Annotated[Integers, Axes("ramps", indexes="columns")]
    foot: Annotated[Floats, Axes("ramps")]
    top: Annotated[Floats, Axes("ramps")]

    def values(self, columns: Floats) -> Floats:
        return np.clip((columns[:, self.column] - self.foot) / (self.top - self.foot), 0, 1) - 0.5


@dataclass(frozen=True, eq=False)
class LogOdds:
    surface: Surface
    ramps: Ramps
    rises: Annotated[Floats, Axes("ramps", "classes")]

    def probabilities(self, columns: Floats) -> Floats:
        """(rows, classes): each class against the rest."""
        odds = self.surface.values(columns)
        for block in blocks(len(columns), len(self.rises)):
            odds[block] += self.ramps.values(columns[block]) @ self.rises
        return sigmoid(odds)


def log_odds_fits(
    rows: Floats, truth: Floats, weights: Floats, places: Floats, metric: Metric, trials: int
) -> Iterator[Iterator[tuple[LogOdds, Floats]]]:
    """For each width of the bumps at `places`, ever closer fits.

    Each comes with its approximate leave-one-out probabilities at the first `trials` rows.
    """
    relevance = _relevance(metric, rows.shape[1])
    ramps = _ramps(metric, rows, relevance)
    spread = 2 * (rows * relevance).var(axis=0).sum() + 1e-9
    ramp_scale = relevance[ramps.column] / np.sqrt(np.square(relevance[ramps.column]).sum())
    ramp_scale *= min(1, len(rows) / ROWS_FOR_CURVES)
    shares = (weights @ truth + 0.5) / (weights.sum() + 1)
    level = np.log(shares / (1 - shares))

    def path(stretch: Floats, ramp_scale: Floats) -> Iterator[tuple[LogOdds, Floats]]:
        centres = places * stretch
        # In these terms a plain ridge is a penalty on roughness.
        whitening = np.linalg.inv(np.linalg.cholesky(bumps(centres, centres) + 1e-6 * np.eye(len(centres)))).T
        terms = np.hstack([bumps(rows * stretch, centres) @ whitening, ramps.values(rows) * ramp_scale])
        # Only the directions in which the terms vary most can outweigh the ridge.
        directions = np.linalg.eigh(terms.T @ terms)[1][:, -int(MOST_TERMS / np.sqrt(len(level))) :]
        terms = terms @ directions
        factors, left_out = np.zeros((terms.shape[1], len(level))), np.empty((trials, len(level)))
        for ridge in RIDGES:
            for at in range(len(level)):
                if len(level) == 2 and at:
                    factors[:, 1], left_out[:, 1] = -factors[:, 0], -left_out[:, 0]
                else:
                    fit = _Logistic(terms, truth[:, at], weights, level[at], ridge)
                    factors[:, at], left_out[:, at] = fit.solved(factors[:, at], trials)
            heights, rises = np.vsplit(directions @ factors, [len(centres)])
            surface = Surface(stretch, centres, whitening @ heights, level)
            yield LogOdds(surface, ramps, rises * ramp_scale[:, None]), sigmoid(left_out)

    for sharpness, curve_share in zip(SHARPNESSES, CURVE_SHARES, strict=True):
        yield path(relevance * np.sqrt(sharpness / spread), ramp_scale * np.sqrt(curve_share))


@dataclass(frozen=True)
class _Logistic:
    """One class against the rest."""

    terms: Floats
    truth: Floats
    weights: Floats
    level: float
    ridge: float

    def solved(self, factors: Floats, trials: int) -> tuple[Floats, Floats]:
        """From a first guess: the factors, and the log odds at the first rows, each as if left out."""
        for _ in range(MOST_STEPS):
            odds = self.terms @ factors + self.level
            fitted = sigmoid(odds)
            nearness = self.weights * fitted * (1 - fitted)
            near = nearness > 0.02 * nearness.mean()
            weighted = self.terms[near] * np.sqrt(nearness[near, None])
            curvature = weighted.T @ weighted + self.ridge * np.eye(len(factors))
            gradient = (self.weights * (self.truth - fitted)) @ self.terms - self.ridge * factors
            step = np.linalg.solve(curvature, gradient)
            is_last, current = step @ gradient < CLOSE_ENOUGH, self._loss(factors)
            while self._loss(factors + step) > current and np.abs(step).max() > 1e-9:
                step /= 2
            factors = factors + step
            if is_last:
                break
        tried = self.terms[:trials]
        odds, variances = (
            tried @ factors + self.level,
            ((tried @ np.linalg.inv(curvature)) * tried).sum(axis=1),
        )
        pulls = variances * (self.weights[:trials] * (self.truth[:trials] - sigmoid(odds)))
        return factors, odds - pulls / np.maximum(1 - variances * nearness[:trials], 0.05)

    def _loss(self, factors: Floats) -> float:
        against = (self.terms @ factors + self.level) * (1 - 2 * self.truth)
        return float(self.weights @ np.logaddexp(0, against) + self.ridge / 2 * factors @ factors)


def _relevance(metric: Metric, columns: int) -> Floats:
    """A milder form of the planes' metric, so that the two halves err differently."""
    stretch = np.square(metric.axes).sum(axis=1) ** RELEVANCE_POWER
    relevance = np.full(columns, stretch.min())
    relevance[metric.chosen] = stretch
    return relevance


def _ramps(metric: Metric, rows: Floats, relevance: Floats) -> Ramps:
    """Between knots of the metric, which are closer in the tails, where rare classes begin."""
    steps = (1 - np.cos(np.linspace(0, np.pi, RAMPS_A_COLUMN + 1))) / 2
    knots = metric.knots[:, (steps * (metric.knots.shape[1] - 1)).round().astype(np.intp)]
    feet, tops, own = knots[:, :-1], knots[:, 1:], rows[:, metric.chosen]
    is_live = np.minimum(tops, own.max(axis=0)[:, None]) - np.maximum(feet, own.min(axis=0)[:, None]) > 1e-6
    is_live &= (np.diff(np.sort(own, axis=0), axis=0) > 0).sum(axis=0)[:, None] > 1  # more than two values
    column = metric.chosen[np.nonzero(is_live)[0]]
    kept = np.argsort(-relevance[column].round(9), kind="stable")[:MOST_RAMPS]
    return Ramps(column[kept], feet[is_live][kept], tops[is_live][kept])
