"""Fitting one soft neurule, which fires with probability sigmoid(activation), a condition at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from neurules.learners.neighbours import sigmoid
from neurules.learners.neurule.candidates import Candidates
from neurules.learners.neurule.examples import ABSENT, Split, Splits
from neurules.learners.neurule.thresholds import Floats, Indices

BIAS_RIDGE = 1e-3
TAIL = 3.0
TURN = 4.0
MOST_TRIED = 12  # of the strongest conditions, for one that is worth its turn
NEWTON_STEPS = 12
CONVERGED = 0.05
LONGEST_STEP = 6.0
NEGLIGIBLE = 1e-3
DIGIT_COST = 0.3
OFF_CENTRE_COST = 3.0
LARGEST_FIRST_FACTOR = 3.0
LONGEST_RULE = 50
CALL_WORK, CALL_WIDTH, SCREENING_SPEED = 500, 10, 200
"""Work is counted in cells of a design matrix; these add the overheads."""


@dataclass(frozen=True)
class Penalty:
    """In nats: `cost` for each condition, and for each factor about `ridge` times half its square.

    Beyond `TAIL` nats that grows only as a logarithm, so a sure sign keeps its large factor among noisy ones.
    """

    cost: float
    ridge: float

    def of(self, factors: Floats) -> float:
        shrinking = TAIL * float(np.log1p(self.ridge / (2 * TAIL) * factors[1:] ** 2).sum())
        return self.cost * (len(factors) - 1) + shrinking + BIAS_RIDGE * float(factors[0]) ** 2 / 2

    def ridges(self, factors: Floats) -> Floats:
        """Those of a plain ridge with the same slope at these factors."""
        ridges = self.ridge / (1 + self.ridge / (2 * TAIL) * factors**2)
        ridges[0] = BIAS_RIDGE
        return ridges

    @property
    def turn(self) -> float:
        """For a change of direction along a number. A short list of cases is fitted as it is."""
        return TURN * min(self.cost, 1)


@dataclass(frozen=True)
class Outcomes:
    """The rows that a rule matters to, and how likely each one's class is if it fires and if it does not."""

    rows: Indices
    weights: Floats
    if_fired: Floats
    if_passed: Floats
    label: int

    @cached_property
    def swing(self) -> Floats:
        return self.if_fired - self.if_passed

    def losses(self, activations: Floats) -> Floats:
        return -np.log(self.if_passed + self.swing * sigmoid(activations))


@dataclass(frozen=True)
class Fit:
    """Factors (the bias first) at their optimum, with each row's slope and curvature of the likelihood."""

    splits: Splits
    factors: Floats
    objective: float
    design: Floats
    slopes: Floats
    curvatures: Floats
    hessian: Floats

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray(dposv(self.hessian, np.eye(len(self.hessian)))[1])


def newton(splits: Splits, design: Floats, factors: Floats, outcomes: Outcomes, penalty: Penalty) -> Fit:
    """The factors of least penalised loss, from a starting guess."""

    def measure(factors: Floats) -> tuple[float, Floats, Floats]:
        firing = sigmoid(factors @ design)
        likelihoods = outcomes.if_passed + outcomes.swing * firing
        return penalty.of(factors) - float(outcomes.weights @ np.log(likelihoods)), firing, likelihoods

    objective, firing, likelihoods = measure(factors)
    for remaining in range(NEWTON_STEPS, -1, -1):
        ridges = penalty.ridges(factors)
        fired = outcomes.if_fired * firing / likelihoods  # the chance that it fired, given the row's class
        surprise = fired - firing
        slopes = outcomes.weights * surprise
        curvatures = np.maximum(slopes * (fired + firing - 1), 0)
        weighted = design * np.sqrt(curvatures)
        hessian = weighted @ weighted.T
        hessian.flat[:: len(factors) + 1] += ridges
        gradient = design @ slopes - ridges * factors
        step = dposv(hessian, gradient)[1]
        if step @ gradient < CONVERGED or not remaining:
            break
        step *= min(1.0, LONGEST_STEP / np.abs(step).max())
        for _ in range(5):
            trial = measure(factors + step)
            if trial[0] < objective:
                break
            step /= 3
        else:
            break
        factors = factors + step
        objective, firing, likelihoods = trial
    return Fit(splits, factors, objective, design, slopes, curvatures, hessian)


class Stepwise:
    """Adds, drops, swaps and moves one rule's conditions while its penalised loss falls."""

    def __init__(self, candidates: Candidates, outcomes: Outcomes, penalty: Penalty) -> None:
        self.candidates, self.outcomes, self.penalty = candidates, outcomes, penalty

    def refit(self, splits: Splits, factors: Floats, design: Floats | None = None) -> Fit:
        if design is None or self.candidates.has_unknowns:
            design = self.candidates.design(splits, factors, self.outcomes.rows)
        self.candidates.work += (design.shape[1] + CALL_WORK) * (len(design) + CALL_WIDTH)
        fit = newton(splits, design, factors, self.outcomes, self.penalty)
        turning = self._turning(splits, fit.factors)
        return replace(fit, objective=fit.objective + turning) if turning else fit

    def _turning(self, splits: Splits, factors: Floats) -> float:
        return self.penalty.turn * self.candidates.turns(splits, factors, self.outcomes.label)

    def improve(self, fit: Fit, room: int) -> Fit:
        """The best fit found from this one with at most `room` conditions."""
        room = min(room, LONGEST_RULE)
        fit = self.grown(self.pruned(fit), room)
        moved = self.moved(fit)
        return fit if moved is fit else self.grown(moved, room)

    def grown(self, fit: Fit, room: int) -> Fit:
        """Each addition may push out weaker conditions, which makes it a swap."""
        while added := self.with_strongest(fit):
            is_swap = len(added.splits) > room
            added = self.pruned(self.without_weakest(added) if is_swap else added)
            least_gain = self.penalty.cost / 2 if is_swap else CONVERGED
            if added.objective > fit.objective - least_gain or set(added.splits) == set(fit.splits):
                break
            fit = added
        return fit

    def pruned(self, fit: Fit) -> Fit:
        while fit.splits and self.worths(fit).min() < self.penalty.cost:
            smaller = self.without_weakest(fit)
            if smaller.objective > fit.objective:
                break
            fit = smaller
        return fit

    def worths(self, fit: Fit) -> Floats:
        """The Wald estimate of the nats that dropping each condition would lose."""
        worths: Floats = fit.factors[1:] ** 2 / (2 * fit.covariance.diagonal()[1:])
        for at in range(len(worths)) if (turning := self._turning(fit.splits, fit.factors)) else ():
            rest = fit.splits[:at] + fit.splits[at + 1 :]
            worths[at] -= turning - self._turning(rest, np.delete(fit.factors, at + 1))
        return worths

    def without_weakest(self, fit: Fit) -> Fit:
        weakest = int(self.worths(fit).argmin()) + 1
        shift = fit.covariance[weakest] * fit.factors[weakest] / fit.covariance[weakest, weakest]
        kept = np.arange(len(fit.factors)) != weakest
        splits = fit.splits[: weakest - 1] + fit.splits[weakest:]
        return self.refit(splits, (fit.factors - shift)[kept], fit.design[kept])

    def with_strongest(self, fit: Fit) -> Fit | None:
        """The fit with one more condition: the best by the score test, which allows for the others."""
        active = np.flatnonzero(np.abs(fit.slopes) > NEGLIGIBLE)
        if not len(active) or not self.candidates.splits:
            return None
        pool = self.candidates.pool.take(self.outcomes.rows[active], axis=0)
        self.candidates.work += pool.size * (len(fit.design) + CALL_WIDTH) // SCREENING_SPEED
        curvatures = fit.curvatures[active]
        lines = np.vstack([fit.design.take(active, axis=1) * curvatures, fit.slopes[active]]).astype(
            np.float32
        )
        products = (lines @ pool).astype(np.float64)
        overlaps, gradients = products[:-1], products[-1]
        squares = lines[0] @ (pool * pool) if self.candidates.has_unknowns else overlaps[0]
        explained = fit.covariance @ overlaps
        information = np.maximum(squares - (overlaps * explained).sum(axis=0), 0) + self.penalty.ridge
        gains = gradients**2 / (2 * information)
        gains[[self.candidates.places[split] for split in fit.splits if split in self.candidates.places]] = 0
        turning = self._turning(fit.splits, fit.factors)
        gains[self.candidates.pool_directions * (2 * self.outcomes.label - 1) * gradients < 0] = 0
        for at in (strongest := np.argsort(-gains, kind="stable")[:MOST_TRIED]).tolist():
            longer = (*fit.splits, self.candidates.splits[at])
            if not (extra := self._turning(longer, np.append(fit.factors, gradients[at])) - turning):
                break
            gains[at] -= extra
        best = int(strongest[gains[strongest].argmax()])
        if gains[best] < self.penalty.cost / 3:  # the test underrates a condition that separates
            return None
        split = self.candidates.splits[best]
        factor = np.clip(gradients[best] / information[best], -LARGEST_FIRST_FACTOR, LARGEST_FIRST_FACTOR)
        factors = np.append(fit.factors - explained[:, best] * factor, factor)
        design = np.vstack([fit.design, self.candidates.truth(split)[self.outcomes.rows]])
        return self.refit((*fit.splits, split), factors, design)

    def moved(self, fit: Fit) -> Fit:
        """The fit with each threshold at the short number in the middle of its likely places."""
        splits, activations = list(fit.splits), fit.factors @ fit.design
        for index, (column, value) in enumerate(fit.splits):
            scale = self.candidates.scales.get(column)
            if scale is None or value == ABSENT or len(scale.cuts) < 2:
                continue
            factor, ranks = fit.factors[index + 1], scale.ranks[self.outcomes.rows]
            others = activations - factor * fit.design[index + 1]
            changes = self.outcomes.weights * (
                self.outcomes.losses(others) - self.outcomes.losses(others + factor)
            )
            losses = np.bincount(ranks + 1, changes, len(scale.cuts) + 2)[1:-1].cumsum()
            chances = np.exp(losses.min() - losses).cumsum()
            off_centre = np.abs(chances - np.diff(chances, prepend=0) / 2 - chances[-1] / 2) / chances[-1]
            best = float(
                scale.cuts[(losses + DIGIT_COST * scale.digits + OFF_CENTRE_COST * off_centre).argmin()]
            )
            if best != value and Split(column, best) not in splits:
                splits[index] = Split(column, best)
                activations = others + factor * self.candidates.truth(splits[index])[self.outcomes.rows]
        if tuple(splits) == fit.splits:
            return fit
        return self.pruned(self.refit(tuple(splits), fit.factors))
