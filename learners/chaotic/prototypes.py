"""Choosing the prototypes of a kernel vote, as an energy for the chaotic network to minimise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neurules.learners.chaotic.network import ChaoticNetwork
from neurules.learners.chaotic.vote import PrototypeModel
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.models.link import fit_link
from neurules.learners.models.population import stratified_sample, synthetic_population
from neurules.learners.models.posterior import brier_score
from neurules.learners.models.training import Training
from neurules.learners.neighbours import squared_distances

MOST_CANDIDATES = 2000
MOST_JUDGES = 20_000
MOST_TRIALS = 1000
SHARPNESSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
WIDENING = 4.0
SCATTER_RIDGE = 0.3
USUAL_LINK = (1.0, 0.7)
LEAST_FACTOR = 0.01


def fit_prototypes(training: Training, network: ChaoticNetwork) -> PrototypeModel:
    rows, labels = training.rows, training.labels
    candidates = stratified_sample(labels, MOST_CANDIDATES, training.random)
    judges = np.union1d(candidates, stratified_sample(labels, MOST_JUDGES, training.random))
    axes = _within_class_axes(rows, training.truth(labels))
    # Few prototypes must cover what many rows did, so each reaches further.
    axes *= np.sqrt(_sharpness(rows[candidates] @ axes, training.truth(labels[candidates])) / WIDENING)
    placed = rows @ axes
    weights, biases = vote_problem(placed[judges], labels[judges], placed[candidates], labels[candidates])
    is_on = network.minimise(weights, biases, training.random) > 0.5
    for label in np.setdiff1d(labels[candidates], labels[candidates][is_on]):
        is_on[np.where(labels[candidates] == label, biases, -np.inf).argmax()] = True
    kept = np.sort(candidates[is_on])

    # Prototypes are no fair sample of the cases, so they cannot stand in for them when inputs are unknown.
    population = synthetic_population(rows, labels, training.scaling, training.random)
    # Each feature of a cell in another stain can look usual, and only their combination give it away.
    basis = training.basis(population.wary(rows))
    model = PrototypeModel(
        *basis, axes, placed[kept], labels[kept], kept.astype(np.int64), np.array(USUAL_LINK)
    )
    link = fit_link(model.vote_terms(rows[judges]), training.truth(labels[judges]), USUAL_LINK)
    return replace(model, link=np.maximum(link, LEAST_FACTOR))  # so that the greatest vote always wins


def vote_problem(
    rows: Floats, labels: Integers, candidates: Floats, candidate_labels: Integers
) -> tuple[Floats, Floats]:
    """Weights and biases for E = x'Qx / 2 - b'x, the squared error of the vote of the candidates that are on.

    A vote counts 1 for its own class, and -1 / (classes - 1) for each other. Each neuron's row is divided
    by its Q_ii, which keeps the sign of its gain from switching and suits the network's fixed scale.
    """
    against = -1 / max(1, labels.max())
    overlap, support = np.zeros((len(candidates), len(candidates))), np.zeros(len(candidates))
    for start in range(0, len(rows), MOST_CANDIDATES):
        block = slice(start, start + MOST_CANDIDATES)
        kernel = np.exp(-np.minimum(squared_distances(rows[block], candidates), 100))
        overlap += kernel.T @ kernel
        support += (kernel * np.where(labels[block, None] == candidate_labels, 1, against)).sum(axis=0)
    overlap *= np.where(candidate_labels[:, None] == candidate_labels, 1, against)
    own = overlap.diagonal().copy()
    np.fill_diagonal(overlap, 0)
    return -overlap / own[:, None], support / own - 0.5


def _within_class_axes(rows: Floats, truth: Floats) -> Floats:
    """Shrinks the directions in which the members of one class vary together. The total variance is 1."""
    residuals = rows - truth @ (truth.T @ rows / truth.sum(axis=0)[:, None])
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(rows))
    axes = directions / np.sqrt(variances + SCATTER_RIDGE * variances.mean() + 1e-9)
    return np.asarray(axes / np.sqrt((rows @ axes).var(axis=0).sum() + 1e-9))


def _sharpness(placed: Floats, truth: Floats) -> float:
    """The gamma of exp(-gamma D) with which all rows vote best, leaving one out."""
    if len(placed) < 2:
        return SHARPNESSES[0]
    distances = squared_distances(placed[:MOST_TRIALS], placed)
    np.fill_diagonal(distances, np.inf)
    distances -= distances.min(axis=1, keepdims=True)
    votes = np.array([np.exp(np.maximum(-gamma * distances, -100)) @ truth for gamma in SHARPNESSES])
    return SHARPNESSES[brier_score(votes / votes.sum(axis=2, keepdims=True), truth[:MOST_TRIALS]).argmin()]
