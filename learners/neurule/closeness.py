"""The published method (Hatzilygeroudis and Prentzas 2001, sections 4.2 and 6.3).

A neurule that cannot be trained is split into siblings, each for success examples that are close together.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neurules.learners.neurule import adaline
from neurules.learners.neurule.absences import with_absences
from neurules.learners.neurule.candidates import UNDECIDED, Candidates, Groups, truths_of
from neurules.learners.neurule.examples import Examples, Split, Splits, distinct_rows
from neurules.learners.neurule.soft_list import DecisionList, Unit
from neurules.learners.neurule.thresholds import Floats, Indices

Components = NDArray[np.float32]
Sides = NDArray[np.bool_]

PAIR_CHOICES = ("RC", "BD", "MC")
MOST_PAIRS = 64
MOST_FINER_THRESHOLDS = 100
BLOCK = 1024
LEAST_WEIGHT = 1e-3


def components(examples: Floats) -> Components:
    """(examples, conditions) truths, coded so that the product of two rows is their closeness."""
    states = [examples == truth for truth in (0, 1, UNDECIDED)]
    return np.hstack([state for state in states if state.any()], dtype=np.float32)


def least_closeness_pairs(successes: Components) -> Indices:
    """(pairs, 2): the pairs of examples with the fewest equal components; the first `MOST_PAIRS` of them."""
    least, pairs = np.inf, np.empty((0, 2), dtype=np.intp)
    for start in range(0, len(successes) - 1, BLOCK):
        closeness = successes[start : start + BLOCK] @ successes[start:].T
        closeness[np.tril_indices(len(closeness))] = np.inf
        if closeness.min() < least:
            least, pairs = closeness.min(), pairs[:0]
        pairs = np.vstack([pairs, start + np.argwhere(closeness == least)[: MOST_PAIRS - len(pairs)]])
    return pairs


def distribute(successes: Components, pair: Indices) -> Sides:
    """Whether each example goes with the second pivot rather than the first.

    Each goes to its nearer pivot. Ties go last: to the subset with the closest example, else to the smaller.
    """
    to_first, to_second = successes[pair] @ successes.T
    with_second, tied = to_second > to_first, to_second == to_first
    with_second[pair], tied[pair] = (False, True), False
    ties = successes[tied]
    subsets = [successes[~tied & (with_second == side)] for side in (False, True)]
    sizes = [len(subset) for subset in subsets]
    nearest = np.zeros((2, len(ties)), dtype=np.float32)
    for start in range(0, len(ties), BLOCK):
        nearest[:, start : start + BLOCK] = [(ties[start : start + BLOCK] @ s.T).max(axis=1) for s in subsets]
    for number, example in enumerate(np.flatnonzero(tied)):
        side = int((nearest[1, number], -sizes[1]) > (nearest[0, number], -sizes[0]))
        with_second[example] = side
        sizes[side] += 1
        nearest[side] = np.maximum(nearest[side], ties @ ties[number])
    return np.asarray(with_second)


def split(successes: Components, choice: str) -> Sides:
    """`distribute` by the first pair (RC), the one that parts most others (BD), or mean closeness (MC)."""
    pairs = least_closeness_pairs(successes)
    if choice == "RC":
        return distribute(successes, pairs[0])
    splits = [distribute(successes, pair) for pair in pairs]
    if choice == "BD":
        return max(splits, key=lambda sides: int((sides[pairs[:, 0]] != sides[pairs[:, 1]]).sum()))
    return max(
        splits, key=lambda sides: _mean_closeness(successes[sides]) + _mean_closeness(successes[~sides])
    )


def _mean_closeness(subset: Components) -> float:
    counts = subset.sum(axis=0, dtype=np.float64)
    if len(subset) == 1:
        return float(counts.sum())
    return float(counts @ (counts - 1)) / (len(subset) * (len(subset) - 1))


def train_list(examples: Examples, choice: str) -> DecisionList:
    """Siblings for each class. Of two classes, the first needs none, as it is the default.

    Rows that look alike take their commonest class. A row that no unit can fit alone is left out, and
    so is one that weighs next to nothing.
    """
    examples = examples.taking(np.flatnonzero(examples.weights >= LEAST_WEIGHT)).merged()
    splits = _initial_conditions(examples)
    totals = np.bincount(examples.labels, examples.weights, examples.classes)
    default = 0 if examples.classes == 2 else int(totals.argmax())
    if not splits or np.count_nonzero(totals) == 1:
        return DecisionList((), int(totals.argmax()))
    seen = truths_of(splits, examples.cases, examples.variables).T
    firsts, patterns = distinct_rows(seen)
    votes = np.zeros((len(firsts), examples.classes))
    np.add.at(votes, (patterns, examples.labels), examples.weights)
    by_size = np.argsort(-totals, kind="stable")
    labels = by_size[votes[:, by_size].argmax(axis=1)]
    if len(np.unique(labels)) == 1:
        return DecisionList((), int(labels[0]))
    truths = np.ascontiguousarray(seen[firsts].T)
    groups, rules = Groups(truths, splits, examples.variables), []
    for label in range(examples.classes == 2, examples.classes):
        for factors in _siblings(groups, truths, labels == label, choice):
            kept = tuple(split for split, factor in zip(splits, factors[1:], strict=True) if factor)
            rules.append(Unit(label, kept, np.append(factors[0], factors[1:][factors[1:] != 0])))
    return with_absences(DecisionList(tuple(rules), default), examples)


def _initial_conditions(examples: Examples) -> Splits:
    """One for each value of each category, and for numbers enough thresholds to tell the classes apart."""
    candidates = Candidates(examples, with_absences=False)
    splits = set(candidates.splits)
    if examples.allowed is None:
        splits |= {Split(column, 1.0) for column, _ in splits if len(examples.variables[column].choices) == 2}
        splits |= set(_finer_thresholds(candidates))
    return tuple(sorted(splits))


def _finer_thresholds(candidates: Candidates) -> Iterator[Split]:
    """Thresholds between rows of different classes that the pool leaves alike, the most useful first."""
    if not candidates.scales or not candidates.splits:
        return
    kinds = distinct_rows(candidates.pool.astype(np.float64))[1]
    for _ in range(MOST_FINER_THRESHOLDS):
        order = np.lexsort([candidates.labels, kinds])
        pairs = np.stack([order[:-1], order[1:]])
        pairs = pairs[:, (np.diff(kinds[order]) == 0) & (np.diff(candidates.labels[order]) != 0)]
        most, best = 0, None
        for column, scale in candidates.scales.items():
            lows, highs = np.sort(scale.ranks[pairs], axis=0)
            size = len(scale.cuts) + 1
            parted = (
                np.bincount(lows[lows >= 0], minlength=size) - np.bincount(highs[lows >= 0], minlength=size)
            ).cumsum()
            if parted.max() > most:
                most, best = parted.max(), Split(column, float(scale.cuts[parted.argmax()]))
        if best is None:
            return
        yield best
        kinds = np.unique(4 * kinds + 2 * candidates.truth(best), return_inverse=True)[1]


def _siblings(groups: Groups, truths: Floats, is_success: Sides, choice: str) -> Iterator[Floats]:
    failures, unfired = np.flatnonzero(~is_success), is_success.copy()
    subsets = [np.flatnonzero(is_success)]
    while subsets:
        successes = subsets.pop()
        if not unfired[successes].any():  # earlier siblings would shadow this one
            continue
        factors = adaline.train(groups.truths, len(truths), successes, failures)
        if factors is not None:
            unfired &= factors[0] + factors[1:] @ groups.truths(factors[1:]) <= 0
            yield factors
        elif len(successes) > 1:
            with_second = split(components(truths[:, successes].T), choice)
            subsets += [successes[with_second], successes[~with_second]]
