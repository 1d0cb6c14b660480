"""The numbers behind cluster rules: one or more Gaussians a cluster, which reproduce given labels.

Each cluster starts as one Gaussian. Where too many rows would go to the wrong cluster, all are adjusted to
tell the clusters apart, and the Gaussians that lose the most rows are split.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.stats import chi2

from neurules.kb.statements import Variable
from neurules.learners.clustering.consensus import kmeans
from neurules.learners.clustering.space import Floats, Indices, one_hot, sample_rows, without_glitches
from neurules.learners.features import Matrix
from neurules.learners.threads import one_thread

SAMPLE_ROWS = 8000
ROWS_OF_SMALL_CLUSTER = 200
WANTED_AGREEMENT = 0.975
ENOUGH_AGREEMENT, MANY_RULES_A_CLUSTER = 0.965, 2.5
MOST_ROUNDS = 14
MOST_RULES_A_CLUSTER = 16
FEWEST_ROWS_TO_SPLIT = 8
PRIOR_ROWS = 5
LEAST_SPREAD = 0.01  # of the whole column's
TRIMMED_SHARE = 0.02
TRIMMINGS = 4
ORDINARY = 2.0  # spreads within which even a stray's reading counts
LISTED_SHARE = 0.25  # of the commonest value's rows
SHARPNESS = 2.0
FIRST_TETHER, LAST_TETHER = 0.01, 0.0002
STEPS = 100


class Training:
    """A sample of labelled rows. `values` is standardised, with 0 where `known` is not.

    `marks` has a column for each value of each category, and `owners` says whose it is.
    """

    def __init__(self, variables: Sequence[Variable], readings: Matrix, labels: Indices) -> None:
        self.random = np.random.default_rng(0)
        sizes = np.bincount(labels)
        wanted = np.maximum(sizes * SAMPLE_ROWS // len(labels), ROWS_OF_SMALL_CLUSTER)
        rows = np.concatenate(
            [
                np.flatnonzero(labels == cluster)[sample_rows(size, wanted[cluster], self.random)]
                for cluster, size in enumerate(sizes)
            ]
        )
        self.labels = labels[rows]
        self.shares = (sizes / np.bincount(self.labels))[self.labels] / len(labels)
        self.numbers = [column for column, variable in enumerate(variables) if variable.type.ordered]
        self.categories = [column for column, variable in enumerate(variables) if not variable.type.ordered]

        values = readings[rows][:, self.numbers]
        self.offsets, self.scales = np.zeros(len(self.numbers)), np.ones(len(self.numbers))
        for at, column in enumerate(self.numbers):
            calm = without_glitches(readings[:, column])
            self.offsets[at], self.scales[at] = np.nanmean(calm), np.nanstd(calm) or 1
        self.known = (~np.isnan(values)).astype(np.float64)
        self.values = np.nan_to_num((values - self.offsets) / self.scales).clip(-1e6, 1e6)
        self.powers = np.hstack([self.known, self.values, self.values**2])

        counts = np.array([len(variables[column].choices) for column in self.categories], dtype=np.intp)
        self.owners = np.repeat(np.arange(len(counts)), counts)
        codes = readings[rows][:, self.categories] + counts.cumsum() - counts
        places = np.nonzero(~np.isnan(codes))
        self.marks = sparse.csr_array(
            (np.ones(len(places[0])), (places[0], codes[places].astype(np.intp))), (len(rows), counts.sum())
        )


@dataclass(frozen=True)
class Prototypes:
    """A row of each array for each rule. A penalty is the log strength lost for an unlisted value."""

    clusters: Indices
    log_weights: Floats
    centres: Floats
    log_spreads: Floats
    log_penalties: Floats
    unlisted: Floats

    def strengths(self, training: Training) -> Floats:
        """Log strengths as the engine has them, but for a constant a row: (rules, rows)."""
        precisions = np.exp(-2 * self.log_spreads)
        factors = [
            -self.log_spreads - precisions * self.centres**2 / 2,
            precisions * self.centres,
            -precisions / 2,
        ]
        strengths: Floats = np.hstack(factors) @ training.powers.T + self.log_weights[:, np.newaxis]
        if training.categories:
            strengths -= (training.marks @ self.losses(training).T).T
        return strengths

    def losses(self, training: Training) -> Floats:
        return self.unlisted * np.exp(self.log_penalties)[:, training.owners]


@one_thread()
def fit_prototypes(training: Training) -> Prototypes:
    """The fewest prototypes that reach the wanted agreement, or else the best found."""
    groups = training.labels
    best = prototypes = _described(training, groups)
    for attempt in range(MOST_ROUNDS):
        has_many = len(best.clusters) > MANY_RULES_A_CLUSTER * (training.labels.max() + 1)
        if _agreement(training, best) >= (ENOUGH_AGREEMENT if has_many else WANTED_AGREEMENT):
            break
        prototypes = _adjusted(training, prototypes, max(FIRST_TETHER / 3**attempt, LAST_TETHER))
        best = max(best, prototypes, key=lambda candidate: _agreement(training, candidate))
        groups = _split(training, prototypes)
        prototypes = _described(training, groups)
    return best


def _right(training: Training, prototypes: Prototypes) -> Floats:
    chosen = prototypes.clusters[prototypes.strengths(training).argmax(axis=0)]
    return np.asarray(chosen == training.labels, dtype=np.float64)


def _agreement(training: Training, prototypes: Prototypes) -> float:
    return float(training.shares @ _right(training, prototypes))


def _described(training: Training, groups: Indices) -> Prototypes:
    """A prototype for each group of rows. Small groups borrow spread from the rest; strays do not count."""
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    membership = one_hot(groups, len(first)).T
    counted = training.known
    farthest = chi2.isf(TRIMMED_SHARE, max(1, len(training.numbers)))
    for _ in range(TRIMMINGS):
        sizes = membership @ counted
        centres = membership @ (counted * training.values) / np.maximum(sizes, 1)
        squares = (training.values - centres[groups]) ** 2
        scatter = membership @ (counted * squares)
        pooled = scatter.sum(axis=0) / np.maximum(np.maximum(sizes - 1, 0).sum(axis=0), 1) + LEAST_SPREAD**2
        variances = (scatter + PRIOR_ROWS * pooled) / (np.maximum(sizes - 1, 0) + PRIOR_ROWS)
        variances = np.where(sizes > 0, variances + LEAST_SPREAD**2, 1)
        deviations = training.known * squares / variances[groups]
        typical = deviations.sum(axis=1, keepdims=True) <= farthest
        counted = training.known * (typical | (deviations <= ORDINARY**2))

    tallies = (training.marks.T @ membership.T).T
    unlisted = np.zeros_like(tallies)
    penalties = np.zeros((len(first), len(training.categories)))
    for at in range(len(training.categories)):
        tally = tallies[:, training.owners == at]
        rare = tally < LISTED_SHARE * tally.max(axis=1, keepdims=True)
        unlisted[:, training.owners == at] = rare
        usual = (tally * ~rare).sum(axis=1) / (~rare).sum(axis=1)
        unusual = (tally * rare).sum(axis=1) / np.maximum(rare.sum(axis=1), 1)
        penalties[:, at] = np.log((usual + 1) / (unusual + 0.1))
    weights = membership @ training.shares
    return Prototypes(
        training.labels[first], np.log(weights), centres, np.log(variances) / 2, np.log(penalties), unlisted
    )


def _adjusted(training: Training, start: Prototypes, tether: float) -> Prototypes:
    """Moved to make each row's own cluster the likeliest, on a tether that keeps them true to their rows."""
    own = start.clusters[:, np.newaxis] == training.labels
    numbers = len(training.numbers)
    edges = np.cumsum([1, numbers, numbers])
    first_spreads = np.exp(start.log_spreads)

    def moved(flat: Floats) -> Prototypes:
        weights, centres, spreads, penalties = np.hsplit(flat.reshape(len(own), -1), edges)
        return replace(
            start,
            log_weights=start.log_weights + 4 * weights[:, 0],
            centres=start.centres + centres * first_spreads,
            log_spreads=start.log_spreads + spreads / 2,
            log_penalties=start.log_penalties + penalties,
        )

    def loss(flat: Floats) -> tuple[float, Floats]:
        prototypes = moved(flat)
        strengths = SHARPNESS * prototypes.strengths(training)
        chances = np.exp(np.maximum(strengths - strengths.max(axis=0), -50))
        chances /= chances.sum(axis=0)
        right = (chances * own).sum(axis=0)
        # The square root bounds what one row can cost, so that a stray cannot drag a rule after it.
        root = np.sqrt(right)
        pull = chances * (right - own) * (SHARPNESS * training.shares / root)
        zeroth, first, second = np.hsplit(pull @ training.powers, 3)
        centres, precisions = prototypes.centres, np.exp(-2 * prototypes.log_spreads)
        by_value = -(training.marks.T @ pull.T).T * prototypes.losses(training)
        slopes = [
            4 * pull.sum(axis=1, keepdims=True),
            (first - centres * zeroth) * precisions * first_spreads,
            ((second - 2 * centres * first + centres**2 * zeroth) * precisions - zeroth) / 2,
            by_value @ one_hot(training.owners, len(training.categories)),
        ]
        value = 2 * training.shares @ (1 - root) + tether * flat @ flat / 2
        return float(value), np.hstack(slopes).ravel() + tether * flat

    still = np.zeros(len(own) * (edges[-1] + len(training.categories)))
    bounds = [(-3, 3)] * len(still)
    return moved(
        minimize(loss, still, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": STEPS}).x
    )


def _split(training: Training, prototypes: Prototypes) -> Indices:
    """Each row's group: its own cluster's strongest prototype, halved where that loses many rows."""
    own = prototypes.clusters[:, np.newaxis] == training.labels
    groups: Indices = np.where(own, prototypes.strengths(training), -np.inf).argmax(axis=0)
    lost = np.bincount(groups, training.shares * (1 - _right(training, prototypes)), len(own))
    rules = np.bincount(prototypes.clusters)
    splittable = np.bincount(groups, minlength=len(own)) >= FEWEST_ROWS_TO_SPLIT
    lost *= splittable & (rules < MOST_RULES_A_CLUSTER)[prototypes.clusters]
    for group in np.flatnonzero(lost > lost.max() / 2):
        rows = np.flatnonzero(groups == group)
        values = np.where(training.known[rows], training.values[rows], prototypes.centres[group])
        halves = kmeans(np.hstack([values.clip(-4, 4), training.marks[rows].toarray()]), 2, training.random)
        groups[rows[halves == 1]] = len(own) + group
    return groups
