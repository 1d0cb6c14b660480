"""Whether rows form one cloud, with no groups in it.

Any method finds clusters if it is asked to, and a mixture of Gaussians beats one Gaussian on anything that is
skewed or has edges. So a mixture counts as evidence only if it also beats the other shapes of a single cloud.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import combinations

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import digamma, gammaln, ndtri
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from neurules.learners.clustering.mixture import (
    LEAST_VARIANCE,
    MOST_DIMENSIONS,
    Mixture,
    best_count,
    fit_mixture,
    leading,
    mixtures,
)
from neurules.learners.clustering.space import Floats, Indices, Space

MOST_COMPONENTS = 8
LEAST_GAIN, LEAST_GAIN_A_ROW = 4.0, 0.015  # nats
TOUCHING, WELL_APART = 1.9, 2.6  # in summed standard deviations; the halves of a uniform cloud are 1.7 apart
FEWEST_ROWS = 3
SHORTEST_CURVE = 4
FALSE_ALARM = 0.005
CURVED_DIMENSIONS, NEIGHBOURS, NEIGHBOURS_MARGIN = 3, 5, 3.0
MOST_MARKS = 30
FEWEST_WHOLE_ROWS = 50
POWERS, SHIFTS, TAIL_SCALES = (-1.0, -0.5, 0.01, 0.25, 0.5), (0.002, 0.05, 0.5, 2.0), (0.5, 1.0, 2.0)
EDGE_POWERS = (6, 12)
NORMAL_ENTROPY = float(np.log(2 * np.pi * np.e) / 2)


def is_one_cloud(space: Space, rows: Indices, random: np.random.Generator) -> bool:
    """Judged by some `rows` of the space."""
    points, origins, gaps = space.points[rows], space.origins, space.gaps[rows]
    # Filled cells are copies, which look like clumps. The other rows can stand for all, unless the gaps
    # go with some reading, and so may mark a group.
    whole = ~gaps.any(axis=1)
    if FEWEST_WHOLE_ROWS <= whole.sum() < len(rows):
        varied = points.std(axis=0) > 0
        marked: Floats = np.column_stack([points[:, varied], 1.0 * ~whole])
        columns = np.arange(marked.shape[1])
        if not _go_together(marked, columns, columns == columns[-1]):
            points = points[whole]
    values = np.array([len(np.unique(column)) for column in points.T])
    if _go_together(points[:, values > 1], origins[values > 1], values[values > 1] == 2):
        return False
    if values.max() <= 2:
        return len(np.unique(origins[values > 1])) != 1  # a lone category is a clustering already
    if values.max() > MOST_MARKS:  # on so fine a scale, equal rows are copies and no further evidence
        points = np.unique(points, axis=0)
    return not _has_groups(unrounded(points[:, values > 2], random), random)


def pieces_joined(points: Floats, view: Floats, labels: Indices, random: np.random.Generator) -> Indices:
    """The labels of a mixture in a `view`, with one label for components that piece together one shape.

    That is a skewed or flat cloud, or else a curve: a long chain with no branch.
    """
    joined = labels.copy()
    graph = _touching(view, labels, TOUCHING, 0)
    for pieces in nx.connected_components(graph):
        rows = np.isin(labels, list(pieces))
        is_curve = len(pieces) >= SHORTEST_CURVE and max(graph.degree[piece] for piece in pieces) == 2
        if is_curve or (len(pieces) > 1 and not _has_groups(points[rows], random)):
            joined[rows] = min(pieces)
    return np.unique(joined, return_inverse=True)[1]


def _has_groups(points: Floats, random: np.random.Generator) -> bool:
    """For numbers without ties."""
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    least = LEAST_GAIN + LEAST_GAIN_A_ROW * len(points)
    gains = []
    for view in views(points):
        gain, mixture = _best(view, random)
        if gain > LEAST_GAIN and _has_gap(view, mixture.labels):
            return True
        gains.append(gain)
    best = max(*gains, _gain_of_neighbours(points))
    if best <= least or best <= _gain_of_edges(points, random):
        return False
    straight = np.column_stack([_straightened(column) for column in points.T])
    return _gain_of_neighbours(straight) > least or any(
        _best(view, random)[0] > least for view in views(straight)
    )


def unrounded(points: Floats, random: np.random.Generator) -> Floats:
    """Each number spread over its column's finest step, since the marks of a scale are not clusters."""
    steps = np.array([min(np.diff(np.unique(column)), default=1) for column in points.T])
    return np.asarray(points + steps * random.uniform(-0.5, 0.5, points.shape))


def _go_together(points: Floats, origins: Indices, is_mark: NDArray[np.bool_]) -> bool:
    """Whether some two-valued dimension is correlated with another column, beyond chance."""
    tested = is_mark[:, np.newaxis] & (origins[:, np.newaxis] != origins)
    if not tested.any():
        return False
    correlation = np.abs(np.asarray(np.corrcoef(points.T))[tested]).max().clip(max=1 - 1e-12)
    return bool(np.arctanh(correlation) * max(len(points) - 3, 1) ** 0.5 > -ndtri(FALSE_ALARM / tested.sum()))


def views(points: Floats) -> Iterator[Floats]:
    """Few dimensions need few rows to show a split, so narrow views are tried beside the widest."""
    components: Floats = leading(points)
    width = components.shape[1]
    for dimensions in sorted({1, min(2, width), width}, reverse=True):
        yield components[:, :dimensions]
    if points.shape[1] > 1:
        # Kurtosis less squared skewness is least for a column with two peaks.
        peaks = (points**4).mean(axis=0) - (points**3).mean(axis=0) ** 2
        yield points[:, [peaks.argmin()]]


def _best(view: Floats, random: np.random.Generator) -> tuple[float, Mixture]:
    """The best mixture, and its lead over one Gaussian."""
    found = mixtures(view, MOST_COMPONENTS if view.shape[1] > 1 else 3, random)
    best = found[best_count(found)]
    return best.score - found[1].score, best


def _has_gap(points: Floats, labels: Indices) -> bool:
    """Whether the components fall into sets with empty space between them."""
    return bool(
        nx.number_connected_components(_touching(points, labels, WELL_APART, points.shape[1] + 2)) > 1
    )


def _touching(points: Floats, labels: Indices, apart: float, lucky_rows: int) -> nx.Graph[int]:
    """Joins the components that are less than `apart`, or twice that if one has only `lucky_rows`."""
    groups = {at: points[labels == at] for at, size in enumerate(np.bincount(labels)) if size >= FEWEST_ROWS}
    graph = nx.empty_graph(groups)
    for first, second in combinations(groups, 2):
        luck = lucky_rows / min(len(groups[first]), len(groups[second]))  # few rows look tight
        if _separation(groups[first], groups[second]) < apart * (1 + luck):
            graph.add_edge(first, second)
    return graph


def _separation(first: Floats, second: Floats) -> float:
    """The distance between two groups along Fisher's discriminant, in their summed standard deviations."""
    covariances = [np.cov(group.T) + LEAST_VARIANCE * np.eye(group.shape[1]) for group in (first, second)]
    between = first.mean(axis=0) - second.mean(axis=0)
    direction = np.linalg.solve(covariances[0] + covariances[1], between)
    spreads = sum(np.sqrt(direction @ covariance @ direction) for covariance in covariances)
    return float(between @ direction / (spreads + 1e-12))


def _straightened(values: Floats) -> Floats:
    """A standardised column on the scale that makes it likeliest to be normal. Any gap in it stays a gap."""
    rows, width = len(values), np.ptp(values)
    flat = ndtri(((values - values.min()) / width * (rows - 1) + 1) / (rows + 1))
    scales = [(values, 0.0), (flat, NORMAL_ENTROPY - np.log(width) - 2 / rows)]
    price = np.log(rows) / rows

    def add(scaled: Floats, log_slopes: Floats) -> None:
        scales.append((scaled, log_slopes.mean() - np.log(scaled.std()) - price))

    for sign in (1, -1):
        for shift in SHIFTS:
            above = sign * values - (sign * values).min() + shift
            for power in POWERS:
                add(sign * above**power / power, (power - 1) * np.log(above))
    for scale in TAIL_SCALES:
        off_centre = values - np.median(values)
        add(np.arcsinh(off_centre / scale), -np.log(off_centre**2 + scale**2) / 2)
    best, gain = max(scales, key=lambda candidate: candidate[1])
    one, two = (
        fit_mixture(values[:, np.newaxis], labels.astype(np.intp), tied=True)
        for labels in (0 * values, values > 0)
    )
    if two.score - one.score > rows * gain + LEAST_GAIN / 2:  # two peaks, which a new scale would only blur
        return values
    return np.asarray((best - best.mean()) / best.std())


def _gain_of_edges(points: Floats, random: np.random.Generator) -> float:
    """The lead over one Gaussian of rows spread evenly in a slanted box, or in an ellipsoid."""
    white = leading(points, 2 * MOST_DIMENSIONS)
    white /= white.std(axis=0)
    rows, dimensions = white.shape
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # as it must, where there is no box to find
        search = FastICA(whiten=False, fun="cube", max_iter=50, random_state=int(random.integers(2**31)))
        sides = search.fit_transform(white)
    entropies = [np.log(np.ptp(sides, axis=0)) + 1 / rows, np.full(dimensions, NORMAL_ENTROPY)]
    for power in EDGE_POWERS:  # generalised normal distributions, whose edges are blurred
        scales = (power * (np.abs(sides) ** power).mean(axis=0)) ** (1 / power)
        entropies.append(np.log(2 * scales) + gammaln(1 + 1 / power) + 1 / power + np.log(rows) / rows)
    box = np.min(entropies, axis=0).sum()
    ball = _log_ball((white**2).sum(axis=1), dimensions).max()
    return float(rows * (dimensions * NORMAL_ENTROPY - min(box, ball)))


def _gain_of_neighbours(points: Floats) -> float:
    """The lead over one Gaussian of a density from nearest neighbours, which follows rings and spirals.

    It is Kozachenko and Leonenko's estimate of the entropy, less a margin for its error.
    """
    white = leading(points, CURVED_DIMENSIONS)
    white /= white.std(axis=0)
    rows, dimensions = white.shape
    if rows <= NEIGHBOURS:
        return 0.0
    radii = KDTree(white).query(white, [NEIGHBOURS + 1])[0]
    entropy = digamma(rows) - digamma(NEIGHBOURS) + _log_ball(radii**2 + 1e-12, dimensions).mean()
    return float(rows * (dimensions * NORMAL_ENTROPY - entropy) - NEIGHBOURS_MARGIN * rows**0.5)


def _log_ball(squared_radii: Floats, dimensions: int) -> Floats:
    """The log of the volume."""
    return np.asarray(dimensions / 2 * np.log(np.pi * squared_radii) - gammaln(dimensions / 2 + 1))
