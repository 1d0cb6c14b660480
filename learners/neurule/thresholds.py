"""Where to cut a number: short thresholds in the data's own units."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

MOST_CUTS = 255
MOST_DIGITS = 15


@dataclass(frozen=True)
class Scale:
    """The cuts of one column, rising, and for each row how many of them lie below its value.

    An unknown value has the rank -1. `digits` is the number of significant digits of each cut.
    """

    cuts: Floats
    digits: Floats
    ranks: Indices


def scale_of(values: Floats, labels: Indices, *, whole: bool = False) -> Scale:
    """A cut between each two neighbouring values. Of many, those at quantiles and at the ends of each class.

    `whole` keeps the cuts to whole numbers, as dates need.
    """
    known = ~np.isnan(values)
    distinct, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(distinct) > MOST_CUTS + 1:
        lowest, highest = np.full(labels.max() + 1, len(distinct)), np.zeros(labels.max() + 1, dtype=np.intp)
        np.minimum.at(lowest, labels[known], places)
        np.maximum.at(highest, labels[known], places)
        quantiles = np.searchsorted(counts.cumsum(), np.linspace(0, len(places), MOST_CUTS + 1))
        kept = np.concatenate([quantiles, lowest - 1, lowest, highest, highest + 1])
        distinct = distinct[np.unique(kept.clip(0, len(distinct) - 1))]
    cuts, digits = shortest_between(distinct[:-1], distinct[1:])
    if whole:
        cuts, digits = np.floor(cuts), np.ones_like(digits)
    return Scale(cuts, digits, np.where(known, np.searchsorted(cuts, values), -1))


def shortest_between(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """For each range, the number of fewest digits with `low <= number < high`, and how many it has."""
    numbers, digits = lows.copy(), np.full(len(lows), float(MOST_DIGITS))
    middles = lows / 2 + highs / 2
    with np.errstate(all="ignore"):
        leading = np.floor(np.log10(np.maximum(np.abs(lows), np.abs(highs))))
        pending = np.arange(len(lows))
        for count in range(MOST_DIGITS):
            places = count - 1 - leading[pending]
            up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
            nearest = np.ceil(middles[pending] * up / down - 0.5)
            nearest -= nearest * down / up >= highs[pending]
            rounded = nearest * down / up + 0.0
            fits = (lows[pending] <= rounded) & (rounded < highs[pending])
            numbers[pending[fits]], digits[pending[fits]] = rounded[fits], max(count, 1)
            pending = pending[~fits]
            if not len(pending):
                break
    return numbers, digits


def as_decimal(number: float) -> Decimal:
    """The shortest decimal that reads back as the same float."""
    number = float(number)
    return Decimal(int(number)) if number.is_integer() and abs(number) < 1e15 else Decimal(repr(number))


def class_counts(ranks: Indices, size: int, labels: Indices, weights: Floats) -> Floats:
    """The weight of each class at each rank or category, (size, classes). Unknown rows are left out."""
    classes = int(labels.max()) + 1
    counts = np.bincount((ranks + 1) * classes + labels, weights, (size + 1) * classes)
    return counts.reshape(size + 1, classes)[1:].astype(np.float64)


def quantile_cuts(counts: Floats, wanted: int) -> list[int]:
    """The cuts nearest to evenly spaced quantiles, given `class_counts`."""
    if len(counts) - 1 <= wanted:
        return list(range(len(counts) - 1))
    below = counts.sum(axis=1).cumsum()
    shares = np.arange(1, wanted + 1) / (wanted + 1)
    return sorted({int(cut) for cut in np.abs(below[:-1, None] - shares * below[-1]).argmin(axis=0)})


def entropy_cuts(counts: Floats, wanted: int) -> list[int]:
    """Up to `wanted` cuts, each the one that leaves the classes least mixed given those before it."""
    below = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    edges = np.arange(1, len(counts))
    chosen = np.array([0, len(counts)])
    while len(chosen) - 2 < wanted and len(edges):
        part = np.searchsorted(chosen, edges)
        first, middle, last = below[chosen[part - 1]], below[edges], below[chosen[part]]
        gains = entropy(last - first) - entropy(middle - first) - entropy(last - middle)
        if gains.max() <= 1e-9:
            break
        chosen = np.sort(np.append(chosen, edges[gains.argmax()]))
    return [int(edge) - 1 for edge in chosen[1:-1]]


def contrast_cuts(counts: Floats) -> list[int]:
    """For each class, the cut that best parts it from all the others."""
    below = counts.cumsum(axis=0)[:-1]
    if not len(below):
        return []
    mixed = sum(
        entropy(np.stack([side, side.sum(axis=1, keepdims=True) - side], axis=-1))
        for side in (below, counts.sum(axis=0) - below)
    )
    return [int(cut) for cut in np.argmin(mixed, axis=0)]


def entropy(counts: Floats) -> Floats:
    """The loss in nats of knowing only how common each class is. The classes are the last axis."""
    counts = np.maximum(counts, 0)
    totals = counts.sum(axis=-1)
    return np.asarray(xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1))
