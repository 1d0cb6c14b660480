"""The two clusterers that the published active method hands its links to."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin

from neurules.learners.clustering.consensus import kmeans
from neurules.learners.clustering.constraints import Closure
from neurules.learners.clustering.space import Floats, Indices, centres_of, one_hot, sample_rows
from neurules.learners.neighbours import squared_distances

MOST_ITERATIONS = 50
LEAST_VARIANCE = 1e-3
AGGLOMERATED_ROWS = 2500


def mpck_means(points: Floats, links: Closure, count: int, random: np.random.Generator) -> Indices:
    """Metric pairwise constrained k-means (Bilenko, Basu and Mooney 2004), with one diagonal metric.

    A broken must-link costs the squared distance between its rows, and a broken cannot-link what that falls
    short of the greatest. It starts from the largest groups, as published, and also from plain k-means, since
    groups of borderline rows all lie in one place. The tighter result is kept.
    """
    plain = centres_of(points, kmeans(points, count, random))
    seeded = plain.copy()
    for at, rows in enumerate(links.groups()[0][: len(plain)]):
        seeded[at] = points[rows].mean(axis=0)
    runs = (_mpck_run(points, links, centres, random) for centres in (seeded, plain))
    return max(runs, key=lambda run: np.log(run[1]).sum())[0]


def _mpck_run(
    points: Floats, links: Closure, centres: Floats, random: np.random.Generator
) -> tuple[Indices, Floats]:
    """The labels and the metric."""
    count = len(centres)
    groups, apart = links.groups()
    linked = np.array([row for group in groups for row in group], dtype=np.intp)
    group_of = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    parted = np.zeros((len(groups), len(groups)), dtype=np.bool_)
    for group, others in enumerate(apart):
        parted[group, others] = True
    must, cannot = np.equal.outer(group_of, group_of), parted[np.ix_(group_of, group_of)]

    metric = np.ones(points.shape[1])
    labels = np.full(len(points), -1)
    for _ in range(MOST_ITERATIONS):
        scaled = points * np.sqrt(metric)
        distances = squared_distances(scaled, centres * np.sqrt(metric))
        before, labels = labels, distances.argmin(axis=1)
        labels[linked] = before[linked]
        far = _farthest_pair(scaled)
        between = squared_distances(scaled[linked], scaled[linked])
        costs = cannot * (((scaled[far[0]] - scaled[far[1]]) ** 2).sum() - between).clip(0) - must * between
        for at in random.permutation(len(linked)):
            labels[linked[at]] = (distances[linked[at]] + costs[at] @ one_hot(labels[linked], count)).argmin()
        if (labels == before).all():
            break
        membership = one_hot(labels, count).T
        sizes = membership.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, membership @ points / np.maximum(sizes, 1), centres)
        together = np.equal.outer(labels[linked], labels[linked])
        scatter = ((points - centres[labels]) ** 2).sum(axis=0)
        scatter += _pair_scatter(points[linked], must & ~together) / 2
        widest = (cannot & together).sum() / 2 * (points[far[0]] - points[far[1]]) ** 2
        scatter += (widest - _pair_scatter(points[linked], cannot & together)).clip(0)
        metric = 1 / (scatter / len(points) + LEAST_VARIANCE)
    return labels, metric


def _farthest_pair(points: Floats) -> tuple[int, int]:
    """Nearly so, in two passes."""
    first = int(((points - points.mean(axis=0)) ** 2).sum(axis=1).argmax())
    return first, int(((points - points[first]) ** 2).sum(axis=1).argmax())


def _pair_scatter(points: Floats, pairs: NDArray[np.bool_]) -> Floats:
    """The squared differences in each dimension, summed over the pairs that a symmetric matrix marks."""
    scatter: Floats = pairs.sum(axis=1) @ points**2 - (points * (pairs @ points)).sum(axis=0)
    return scatter


def agglomerative(points: Floats, links: Closure, count: int, random: np.random.Generator) -> Indices:
    """Ward's method from the must-link groups, never joining across a cannot-link (Davidson and Ravi 2005).

    It ends above `count` when cannot-links bar every merge. Rows outside its sample join their nearest.
    """
    groups, apart = links.groups()
    linked = [row for group in groups for row in group]
    groups += [[row] for row in np.setdiff1d(sample_rows(len(points), AGGLOMERATED_ROWS, random), linked)]
    centres = np.array([points[group].mean(axis=0) for group in groups])
    sizes = np.array([float(len(group)) for group in groups])
    costs = squared_distances(centres, centres) / np.add.outer(1 / sizes, 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    for group, others in enumerate(apart):
        costs[group, others] = np.inf
    everyone = np.arange(len(groups))
    owners, partners = everyone.copy(), costs.argmin(axis=1)
    for _ in range(len(groups) - count):
        kept = int(costs[everyone, partners].argmin())
        gone = partners[kept]
        if np.isinf(costs[kept, gone]):
            break
        joint = sizes[kept] + sizes[gone]
        merged = (sizes + sizes[kept]) * costs[kept] + (sizes + sizes[gone]) * costs[gone]
        costs[kept] = costs[:, kept] = (merged - sizes * costs[kept, gone]) / (
            sizes + joint
        )  # Lance-Williams
        costs[gone] = costs[:, gone] = np.inf
        sizes[kept], owners[owners == gone] = joint, kept
        stale = np.flatnonzero(((partners == kept) | (partners == gone)) & (owners == everyone))
        partners[stale] = costs[stale].argmin(axis=1)
    rows = np.concatenate(groups)
    found = np.repeat(owners, list(map(len, groups)))
    labels: Indices = found[pairwise_distances_argmin(points, points[rows])]
    labels[rows] = found
    return labels
