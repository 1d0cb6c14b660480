"""Cases as points: scaled numbers, a column for each category, and no missing cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from neurules.kb.statements import Variable
from neurules.learners.features import Matrix
from neurules.learners.neighbours import blocks

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

SAMPLE_ROWS = 10_000
MOST_VALUES = 30
MOST_DONORS = 500
GLITCH_SHARE = 0.025
FARTHEST = 4.0
FEW_SIGNALS = 4
EXPLAINED = 0.9


def sample_rows(rows: int, most: int, random: np.random.Generator) -> Indices:
    """All the rows, or `most` of them at random, in order."""
    return np.arange(rows) if rows <= most else np.sort(random.choice(rows, most, replace=False))


def one_hot(codes: Indices, count: int) -> Floats:
    """(rows, count). A code outside the range, such as -1, gives a row of zeros."""
    return np.asarray(codes[:, np.newaxis] == np.arange(count), dtype=np.float64)


def centres_of(points: Floats, labels: Indices) -> Floats:
    """(labels, dimensions): the mean of each label's points, or zeros if it has none."""
    sizes = np.bincount(labels)
    sums = sum(one_hot(labels[rows], len(sizes)).T @ points[rows] for rows in blocks(len(points), len(sizes)))
    return np.asarray(sums / np.maximum(sizes, 1)[:, np.newaxis])


def without_glitches(values: Floats) -> Floats:
    """Wild readings drawn in to a fence, so that one 9999 does not set the scale of a signal."""
    known = values[~np.isnan(values)]
    if not known.size:
        return values
    low, high = np.quantile(known, [GLITCH_SHARE, 1 - GLITCH_SHARE], method="nearest")
    return values.clip(2 * low - high, 2 * high - low) if low < high else values


def _standardised(values: Floats) -> Floats:
    if np.isnan(values).all():
        return values
    centred: Floats = values - np.nanmean(values)
    return centred / (np.nanstd(centred) or 1)


@dataclass(frozen=True)
class Space:
    """`points` is (rows, dimensions), and `origins` gives the column of the cases behind each dimension.

    `gaps` marks the cells of `points` that were filled in.
    """

    points: Floats
    origins: Indices
    is_number: NDArray[np.bool_]
    gaps: NDArray[np.bool_]

    @classmethod
    def of(cls, variables: Sequence[Variable], cases: Matrix, random: np.random.Generator) -> Space:
        parts = []
        for variable, cells in zip(variables, cases.T, strict=True):
            if variable.type.ordered:
                parts.append(_standardised(without_glitches(cells))[:, np.newaxis])
            else:
                counts = np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=1)
                commonest = np.argsort(-counts, kind="stable")[:MOST_VALUES]
                indicators = cells[:, np.newaxis] == commonest
                parts.append(np.where(np.isnan(cells)[:, np.newaxis], np.nan, indicators))
        origins = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        is_number = np.array([variable.type.ordered for variable in variables])[origins]
        points = np.hstack(parts)
        gaps = np.isnan(points)
        return cls(_filled(points, gaps, random), origins, is_number, gaps)

    def evened(self) -> Floats:
        """The points, each number averaged with its rank, so that long tails do not rule the distances."""
        points = self.points.copy()
        for dimension in np.flatnonzero(self.is_number):
            values = points[:, dimension]
            ranks = _standardised(rankdata(values))
            points[:, dimension] = (values.clip(-FARTHEST, FARTHEST) + ranks.clip(-FARTHEST, FARTHEST)) / 2
        return points

    def has_few_signals(self) -> bool:
        """Whether a few directions hold nearly all of the variance, however many columns there are."""
        if self.points.shape[1] <= FEW_SIGNALS:
            return True
        sample = self.points[:: len(self.points) // SAMPLE_ROWS + 1]
        variances = np.linalg.svd(sample - sample.mean(axis=0), compute_uv=False) ** 2
        return bool(variances[:FEW_SIGNALS].sum() >= EXPLAINED * variances.sum())


def _filled(points: Floats, gaps: NDArray[np.bool_], random: np.random.Generator) -> Floats:
    """Each missing cell taken from the nearest donor row. A mean would put phantom clusters in the gaps."""
    incomplete = np.flatnonzero(gaps.any(axis=1))
    if not incomplete.size:
        return points
    fullest_first = np.argsort(gaps.sum(axis=1) + random.random(len(points)))
    donors = fullest_first[: min(MOST_DONORS, max(len(points) - len(incomplete), len(points) // 2, 1))]
    points[gaps] = 0
    means = points.sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    offered = np.where(gaps[donors], means, points[donors])
    for block in blocks(len(incomplete)):
        rows = incomplete[block]
        distances = ~gaps[rows] @ (offered**2).T - 2 * points[rows] @ offered.T
        distances += gaps[rows] @ (gaps[donors] * FARTHEST).T  # a donor should have what the row lacks
        points[rows] = np.where(gaps[rows], offered[distances.argmin(axis=1)], points[rows])
    return points
