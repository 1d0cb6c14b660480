"""The conditions that a learner may choose from, and their truth on the training rows."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neurules.kb.conditions import Comparison, Condition, Is, IsUnknown, Name
from neurules.kb.statements import Variable
from neurules.kb.types import DATE
from neurules.learners.features import Matrix
from neurules.learners.neurule.examples import ABSENT, Examples, Split
from neurules.learners.neurule.thresholds import (
    Floats,
    Indices,
    as_decimal,
    class_counts,
    contrast_cuts,
    entropy_cuts,
    quantile_cuts,
    scale_of,
)

UNDECIDED = 0.5
QUANTILE_CUTS = 7
ENTROPY_CUTS = 4
RARE = 0.25  # of an even share
MOST_POOL_CELLS = 20_000_000
SMALLEST_POOL = 500
BLOCK = 64
FORBIDDEN = 1e6


def truths_of(splits: Sequence[Split], cases: Matrix, variables: Sequence[Variable]) -> Floats:
    """(splits, rows): 1 for true, 0 for false and 0.5 for undecided."""
    truths = np.empty((len(splits), len(cases)))
    for truth, (column, value) in zip(truths, splits, strict=True):
        cells = cases[:, column]
        truth[:] = cells > value if variables[column].type.ordered else cells == value
        truth[np.isnan(cells)] = 1 if value == ABSENT else UNDECIDED
    return truths


class Groups:
    """The splits that test one category move together: unknown, it counts for no more than some value.

    Thresholds on one number need no such care, as half their factors lies between its two extremes.
    Nor do two splits, as half their factors is their mean.
    """

    def __init__(self, truths: Floats, splits: Sequence[Split], variables: Sequence[Variable]) -> None:
        self._truths = truths
        by_column = defaultdict(list)
        for index, split in enumerate(splits):
            if not variables[split.column].type.ordered and split.value != ABSENT:
                by_column[split.column].append(index)
        self._groups = [
            (
                members,
                np.eye(min(len(members) + 1, len(variables[column].type.offered)), len(members)),
                unknown,
            )
            for column, members in by_column.items()
            if len(members) > 2 and len(unknown := np.flatnonzero(truths[members[0]] == UNDECIDED))
        ]

    def truths(self, factors: Floats) -> Floats:
        """The truths as the engine weighs them under these factors, which do not include the bias."""
        truths = self._truths
        for members, outcomes, unknown in self._groups:
            sums, estimate = outcomes @ factors[members], UNDECIDED * factors[members].sum()
            if not sums.min() <= estimate <= sums.max():
                truths = truths.copy() if truths is self._truths else truths
                nearest = outcomes[np.abs(sums - estimate).argmin()]
                truths[np.ix_(np.array(members), unknown)] = nearest[:, None]
        return truths


def activations_of(
    splits: Sequence[Split], factors: Floats, cases: Matrix, variables: Sequence[Variable]
) -> Floats:
    """The bias, which is the first of `factors`, plus each factor times its split's truth."""
    truths = Groups(truths_of(splits, cases, variables), splits, variables).truths(factors[1:])
    return np.asarray(factors[0] + factors[1:] @ truths)


def condition_of(split: Split, variable: Variable, *, negated: bool = False) -> Condition:
    if split.value == ABSENT:
        return IsUnknown(variable.name)
    if variable.type.ordered:
        is_date = variable.type == DATE
        limit = datetime.date.fromordinal(int(split.value)) if is_date else as_decimal(split.value)
        return Comparison(Name(variable.name), "<=" if negated else ">", limit)
    if negated and len(variable.choices) == 2:
        return Is(variable.name, variable.choices[1 - int(split.value)])
    return Is(variable.name, variable.choices[int(split.value)], negated)


class Candidates:
    """Training rows, with a pool of splits to screen and the finer cuts that a threshold may move to."""

    def __init__(self, examples: Examples, *, with_absences: bool = True) -> None:
        variables, cases, self._with_absences = examples.variables, examples.cases, with_absences
        self.variables, self.labels, self.weights = variables, examples.labels, examples.weights
        self.classes, self._allowed, self.directions = examples.classes, examples.allowed, examples.directions
        self.cases = np.asfortranarray(cases)
        self.has_unknowns = bool(np.isnan(cases).any())
        self.scales = {
            column: scale_of(self.cases[:, column], self.labels, whole=variable.type == DATE)
            for column, variable in enumerate(variables)
            if variable.type.ordered
        }
        self.work = 0
        """How much fitting has been done on these rows, for budgets that do not depend on a clock."""
        self._truths: dict[Split, Floats] = {}

    @cached_property
    def pool(self) -> NDArray[np.float32]:
        """(rows, splits): the truth of each of `splits`."""
        pool = np.empty((len(self.labels), len(self.splits)), dtype=np.float32)
        for start in range(0, len(self.splits), BLOCK):
            block = slice(start, start + BLOCK)
            pool[:, block] = truths_of(self.splits[block], self.cases, self.variables).T
        return pool

    @cached_property
    def pool_directions(self) -> Floats:
        return np.array([self.directions.get(column, 0) * (value != ABSENT) for column, value in self.splits])

    @cached_property
    def places(self) -> dict[Split, int]:
        return {split: place for place, split in enumerate(self.splits)}

    def turns(self, splits: Sequence[Split], factors: Floats, label: int) -> float:
        """How often a rule changes direction along a number.

        To go against a declared one counts as very often.
        """
        last: dict[int, bool] = {}
        count = 0.0
        for (column, value), factor in sorted(zip(splits, factors[1:].tolist(), strict=True)):
            if column in self.scales and value != ABSENT:
                count += last.get(column, factor > 0) != (factor > 0)
                count += FORBIDDEN * (self.directions.get(column, 0) * (2 * label - 1) * factor < 0)
                last[column] = factor > 0
        return count

    def bar(self, columns: Collection[int]) -> None:
        """Takes their splits out of the pool."""
        kept = [place for place, split in enumerate(self.splits) if split.column not in columns]
        if len(kept) < len(self.splits):
            self.pool, self.splits = self.pool[:, kept], [self.splits[place] for place in kept]
            for name in ("places", "pool_directions"):
                vars(self).pop(name, None)

    def truth(self, split: Split) -> Floats:
        if split not in self._truths:
            self._truths[split] = truths_of([split], self.cases, self.variables)[0]
        return self._truths[split]

    def design(self, splits: Sequence[Split], factors: Floats, rows: Indices | None = None) -> Floats:
        """(1 + splits, rows): ones for the bias, then each split's truth under these factors."""
        design = np.ones((1 + len(splits), len(self.labels) if rows is None else len(rows)))
        for line, split in zip(design[1:], splits, strict=True):
            line[:] = self.truth(split) if rows is None else self.truth(split)[rows]
        if self.has_unknowns:
            design[1:] = Groups(design[1:], splits, self.variables).truths(factors[1:])
        return design

    @cached_property
    def splits(self) -> list[Split]:
        """Every category and some cuts of every number; of very many, those that say most of the class."""
        if self._allowed is not None:
            return list(self._allowed)
        splits: list[Split] = []
        merits = []
        for column in range(len(self.variables)):
            values, inside, everywhere = self._splits(column)
            sizes, total = inside.sum(axis=1, keepdims=True), everywhere.sum()
            useful = ((sizes > 0) & (sizes < total * (1 - 1e-12)))[:, 0]
            splits += [Split(column, value) for value in values[useful].tolist()]
            expected = sizes[useful] * everywhere / max(total, 1e-300)
            spread = expected * (1 - sizes[useful] / max(total, 1e-300)) + 1e-9
            merits.append(((inside[useful] - expected) ** 2 / spread).sum(axis=1))
            if self._with_absences and 0 < (unknown := np.isnan(self.cases[:, column])).sum() < len(unknown):
                splits.append(Split(column, ABSENT))
                merits.append(np.array([np.inf]))
        room = max(SMALLEST_POOL, MOST_POOL_CELLS // len(self.labels))
        return [splits[index] for index in np.sort(np.argsort(-np.concatenate(merits), kind="stable")[:room])]

    def _of_rare(self, counts: Floats) -> list[int]:
        """The quantiles of the whole table say little of where a rare class lies."""
        totals = counts.sum(axis=0)
        rare = (totals > 0) & (totals < RARE * totals.sum() / len(totals))
        return quantile_cuts(counts[:, rare], QUANTILE_CUTS) if rare.any() else []

    def _splits(self, column: int) -> tuple[Floats, Floats, Floats]:
        """A column's split values, the class weights on one side of each, and those of all known rows."""
        if column in self.scales:
            scale = self.scales[column]
            counts = class_counts(scale.ranks, len(scale.cuts) + 1, self.labels, self.weights)
            cuts = quantile_cuts(counts, QUANTILE_CUTS)
            if len(cuts) < len(scale.cuts):
                cuts = sorted(
                    {
                        *cuts,
                        *entropy_cuts(counts, ENTROPY_CUTS),
                        *contrast_cuts(counts),
                        *self._of_rare(counts),
                    }
                )
            return scale.cuts[cuts], counts.cumsum(axis=0)[cuts], counts.sum(axis=0)
        size = len(self.variables[column].choices)
        codes = np.nan_to_num(self.cases[:, column], nan=-1).astype(np.intp)
        counts = class_counts(codes, size + 1, self.labels, self.weights)  # the last is for unlisted values
        tested = 1 if size == 2 and not counts[size].any() else size
        return np.arange(tested, dtype=np.float64), counts[:tested], counts.sum(axis=0)
