"""Fitting the default model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from neurules.learners.adf.blend import BlendModel
from neurules.learners.adf.centres import CentredPlanes, centred_planes
from neurules.learners.adf.correlation import class_correlations
from neurules.learners.adf.discriminant import probabilities, targets
from neurules.learners.adf.least_squares import distinct_rows
from neurules.learners.adf.log_odds import LogOdds, log_odds_fits
from neurules.learners.adf.planes import Metric, learn_axes, rank_curves
from neurules.learners.models.groups import Groups, Indices, grouped_population, means, partition
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.models.link import fit_link, link_terms
from neurules.learners.models.population import FEWEST_ROWS_TO_SUMMARISE
from neurules.learners.models.scaling import FARTHEST
from neurules.learners.models.training import Training
from neurules.learners.neighbours import softmax
from neurules.learners.repeats import originals
from neurules.learners.threads import one_thread

FEWEST_ROWS_TO_LEARN = 3
"""Of one class. With fewer, its coefficients would point at the rows themselves."""
MOST_CENTRES, FEWEST_BUMPS = 300, 32
MOST_LOCAL_COLUMNS = 96
MOST_SMOOTH_ROWS = 8000
FEWEST_LEFT_OUT, MOST_LEFT_OUT = 1500, 3000
SETTINGS_KEPT = 2
HANDICAP = 0.6
BLENDS = np.array([0.0, 0.15, 0.3, 0.5, 0.7, 0.9])


@dataclass(frozen=True)
class _Trial:
    """The rows on which leave-one-out estimates are compared. `weights` average 1."""

    truth: Floats
    weights: Floats

    def link(self, estimates: Floats) -> Floats:
        return fit_link(link_terms(estimates), self.truth, weights=self.weights)

    def score(self, estimates: Floats) -> float:
        """The Brier score, once calibrated."""
        errors = np.square(softmax(link_terms(estimates) @ self.link(estimates)) - self.truth).sum(axis=1)
        return round(float(np.average(errors, weights=self.weights)) / 2, 9)


@one_thread()
def fit_blend(training: Training, threshold: Floats) -> BlendModel:
    labels, classes = training.labels, len(training.classes)
    cells = np.column_stack([training.rows, labels])
    cases = np.bincount(labels[np.unique(originals(cells))], minlength=classes)  # a copied row counts once
    shares, is_scarce = np.bincount(labels, minlength=classes) / len(labels), cases < FEWEST_ROWS_TO_LEARN
    if is_scarce.all() or cases.sum() < FEWEST_ROWS_TO_SUMMARISE or not np.ptp(training.rows, axis=0).any():
        return _of_shares_alone(training, threshold, shares)
    population = grouped_population(*distinct_rows(training.rows, labels, classes)[:2], training.random)
    return _fit(training, threshold, population, shares * is_scarce)


def _of_shares_alone(training: Training, threshold: Floats, shares: Floats) -> BlendModel:
    """For a table so small that even its means and ranges would give its rows away."""
    zeros, scaling = np.zeros(training.rows.shape[1]), training.scaling
    blank = replace(training, rows=0 * training.rows, scaling=replace(scaling, centre=zeros, scale=zeros + 1))
    groups = grouped_population(*distinct_rows(blank.rows, blank.labels, len(shares))[:2], blank.random)
    boundless = replace(groups, low=zeros - FARTHEST, high=zeros + FARTHEST, reaches=np.array([FARTHEST**2]))
    return _fit(blank, threshold, boundless, shares)


def _fit(training: Training, threshold: Floats, population: Groups, fixed: Floats) -> BlendModel:
    # Knots of the learned rows alone would differ from the columns' means by just the scarce rows.
    plain, random = _plain_metric(training), training.random
    learned = (fixed == 0)[training.labels] | (fixed > 0).all()
    labels = training.labels[learned]
    training = replace(training, rows=training.rows[learned], labels=labels)
    rows, counts, position = distinct_rows(training.rows, labels, len(training.classes))
    sample = _rare_classes_first(labels, random)[:MOST_SMOOTH_ROWS]
    tried = sample[: np.clip(len(labels) // 20, FEWEST_LEFT_OUT, MOST_LEFT_OUT)]
    trial = _Trial(training.truth(labels[tried]), _stands_for(labels, tried) * len(tried) / len(labels))

    some = random.permutation(len(labels))
    axes = learn_axes(plain.bend(rows), counts, threshold, (position[some], labels[some]))
    metric = replace(plain, axes=axes)
    placed = metric.place(rows)
    rarity = len(labels) / np.maximum(counts.sum(axis=0), 1)
    groups = partition(placed, MOST_CENTRES, counts @ rarity)
    places, centres = np.hsplit(means(np.hstack([rows, placed]), groups, random), [rows.shape[1]])
    if len(rows) < FEWEST_ROWS_TO_SUMMARISE:
        places, centres = 0 * places, 0 * centres
    wanted = targets(trial.truth, threshold)
    planes, local = _best_planes(
        centred_planes(placed, counts, threshold, centres, position[tried], wanted), threshold, trial
    )

    spare = random.standard_normal((max(0, FEWEST_BUMPS - len(places)), rows.shape[1]))
    fitted_to = training.rows[sample], training.truth(labels[sample]), _stands_for(labels, sample)
    log_odds, smooth = _best_log_odds(
        log_odds_fits(*fitted_to, np.vstack([places, spare]), metric, len(tried)), trial
    )

    # Scores this close are partly luck, so the blend is their weighted mean rather than the single best.
    scores = np.array([trial.score(share * local + (1 - share) * smooth) for share in BLENDS])
    blend = float(softmax(-np.sqrt(len(tried)) * scores / (scores.min() + 1e-6)) @ BLENDS)
    link = trial.link(blend * local + (1 - blend) * smooth)
    basis = training.classes, training.categories, training.scaling, population
    return BlendModel(*basis, metric, planes, threshold, log_odds, blend, link, fixed)


def _rare_classes_first(labels: Integers, random: np.random.Generator) -> Indices:
    """Row numbers, with the classes taking turns until each runs out."""
    order = random.permutation(len(labels))
    turns = np.empty(len(labels))
    turns[np.argsort(labels[order], kind="stable")] = np.concatenate(
        list(map(np.arange, np.bincount(labels)))
    )
    return order[np.argsort(turns, kind="stable")]


def _stands_for(labels: Integers, sample: Indices) -> Floats:
    """How many training rows of its class each row of a sample stands for."""
    return np.asarray(np.bincount(labels)[labels[sample]] / np.bincount(labels[sample])[labels[sample]])


def _best_planes(
    candidates: Iterable[tuple[CentredPlanes, Floats]], threshold: Floats, trial: _Trial
) -> tuple[CentredPlanes, Floats]:
    """The mean of the best few that are mixed alike, and its leave-one-out estimates."""
    estimated = [(planes, probabilities(values, threshold)) for planes, values in candidates]
    ranked = sorted(estimated, key=lambda candidate: trial.score(candidate[1]))
    best = ranked[0][0]
    kept = [(one.planes, estimates) for one, estimates in ranked if one.focus == best.focus][:SETTINGS_KEPT]
    planes, estimates = (np.mean(part, axis=0) for part in zip(*kept, strict=True))
    return replace(best, planes=planes), estimates


def _best_log_odds(
    paths: Iterable[Iterator[tuple[LogOdds, Floats]]], trial: _Trial
) -> tuple[LogOdds, Floats]:
    """A closer fit, or one on a later path, is taken only if it is clearly better."""
    margin = 1 + HANDICAP / np.sqrt(len(trial.truth))
    ends: list[tuple[float, tuple[LogOdds, Floats]]] = []
    for path in paths:
        scored = ((trial.score(fit[1]), fit) for fit in path)
        least, best = next(scored)
        for score, fit in scored:
            if score * margin >= least:
                break
            least, best = score, fit
        ends.append((least * (margin if ends else 1), best))
    return min(ends, key=lambda end: end[0])[1]


def _plain_metric(training: Training) -> Metric:
    strength = class_correlations(training.rows, training.labels)
    chosen = np.sort(np.argsort(-strength, kind="stable")[:MOST_LOCAL_COLUMNS]).astype(np.int64)
    rows = distinct_rows(training.rows, training.labels, len(training.classes))[0]
    curves = rank_curves(rows[:, chosen], training.scaling.is_quantity[chosen])
    return Metric(chosen, *curves, np.eye(len(chosen)))
