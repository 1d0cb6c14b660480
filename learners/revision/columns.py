"""The conditions that could be added to a rule, scored all at once."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.worked import FAILS, HOLDS, UNDECIDED, Truths
from neurules.engine.plan.slots import TRUE, Slot
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import TODAY, Comparison, Condition, Expression, Is, Name
from neurules.kb.types import DATE
from neurules.learners.neurule.thresholds import Floats, Indices
from neurules.learners.revision.cuts import Threshold, as_bound, best_place, use_of
from neurules.learners.revision.labels import Flags
from neurules.learners.revision.trial import Trial

_TAILS = 2.0 ** -np.arange(5.5, 11, 0.5)  # where rare faults lie
QUANTILES = np.r_[_TAILS, np.arange(1, 32) / 32, 1 - _TAILS]
"""Of a number, for choosing the variable. Its threshold is then placed exactly."""
MOST_VALUES = 256


class Candidate(NamedTuple):
    """It holds in a run of the bins of a column, or outside the run if it is `negated`."""

    column: int
    first: int
    past: int
    negated: bool
    value: str | float


class Columns:
    """Each variable of the case that has named values, or is a number or a date, in bins.

    Bin 0 is unknown.
    """

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.subjects: list[Subject] = []
        self.candidates: list[Candidate] = []
        codes, starts = [], [0]
        for subject, slot in trial.plan.slot_of.items():
            is_usable = slot.type.ordered or 0 < len(slot.type.choices) <= MOST_VALUES
            if is_usable and not (slot.home or subject.model) and subject.name != TODAY:
                bins, size = (self._by_size if slot.type.ordered else self._by_value)(subject, slot)
                codes.append(bins + starts[-1])
                starts.append(starts[-1] + size)
                self.subjects.append(subject)
        self._bins = np.array(codes, np.int32).reshape(len(codes), len(trial.rows)).T.copy()
        self._starts = np.array(starts)
        table = np.array([one[:4] for one in self.candidates], np.intp).reshape(-1, 4)
        self.columns, first, past, negated = table.T
        self._unknown, self._end = self._starts[self.columns], self._starts[self.columns + 1]
        self._first, self._past, self._negated = self._unknown + first, self._unknown + past, negated == 1
        self.usual: dict[Expression, list[float]] = defaultdict(list)
        for atom in trial.plan.graph.atoms.values():
            if use := use_of(atom, trial):
                self.usual[use.threshold.of].append(use.threshold.at)

    def _by_value(self, subject: Subject, slot: Slot) -> tuple[Indices, int]:
        values, column = slot.type.choices, len(self.subjects)
        is_pair = slot.size == 2 and subject.value is None
        for region, value in [(TRUE, subject.value)] if subject.value is not None else enumerate(values):
            self.candidates += [
                Candidate(column, region + 1, region + 2, way, value) for way in (False, True)[: 2 - is_pair]
            ]
        return (self._trial.worked.verdicts(slot).values.astype(np.intp) + 1) % (slot.size + 1), slot.size + 1

    def _by_size(self, subject: Subject, slot: Slot) -> tuple[Indices, int]:
        values, column = self._trial.numbers(slot), len(self.subjects)
        known = np.sort(values[~np.isnan(values)])
        cuts = np.unique(known[(len(known) * QUANTILES).astype(np.intp)]) if len(known) else known
        for place, cut in enumerate(cuts.tolist(), 2):
            self.candidates += [Candidate(column, place, len(cuts) + 2, way, cut) for way in (False, True)]
        return np.where(np.isnan(values), 0, np.searchsorted(cuts, values, "right") + 1), len(cuts) + 2

    def among(self, names: Collection[Subject]) -> Flags:
        """Which candidates are about these subjects."""
        return np.array([subject in names for subject in self.subjects], np.bool_)[self.columns]

    def sums(self, rows: Indices, if_true: NDArray[Any], if_open: NDArray[Any] | None = None) -> Floats:
        """For each candidate: the sum of `if_true` where it holds, and of `if_open` where it is undecided."""
        counts = self._histogram(rows, if_true)
        below = np.append(0, counts.cumsum())
        inside = below[self._past] - below[self._first]
        sums: Floats = np.where(self._negated, below[self._end] - below[self._unknown + 1] - inside, inside)
        if if_open is not None and counts[self._unknown].any():
            sums += self._histogram(rows, if_open)[self._unknown]
        return sums

    def _histogram(self, rows: Indices, weights: NDArray[Any]) -> Floats:
        rows, weights = rows[weights != 0], weights[weights != 0]
        return np.bincount(self._bins[rows].ravel(), weights.repeat(len(self.subjects)), self._starts[-1])  # type: ignore[return-value]

    def condition(self, place: int, rows: Indices, if_true: NDArray[Any] | None = None) -> Condition:
        """With `if_true`, a threshold goes where it gains most."""
        column, _, _, negated, value = self.candidates[place]
        name = Name((subject := self.subjects[column]).name)
        if isinstance(value, str):
            return Is(subject.name, value, negated)
        slot = self._trial.plan.slot_of[subject]
        values = self._trial.numbers(slot)[rows]
        gains = np.where(values >= value, 1, -1) if if_true is None else -if_true if negated else if_true
        found = best_place(
            values, gains, Threshold(name, value, False, slot.type.whole), self.usual[name], stay=False
        )
        like = datetime.date.min if slot.type.name == DATE.name else Decimal(0)
        return Comparison(name, "<" if negated else ">=", as_bound(found[0] if found else value, like))

    def truth(self, atom: Any) -> Truths:
        """Of any simple condition that a draft has, or that a change would bring in."""
        use = (
            use_of(atom, self._trial)
            if isinstance(atom, Comparison) and id(atom) not in self._trial.plan.graph.atoms
            else None
        )
        if use is None:
            return self._trial.truth(atom)
        values = self.values(use.threshold.of)
        above = values > use.threshold.at if use.threshold.strict else values >= use.threshold.at
        return np.where(np.isnan(values), UNDECIDED, np.where(above == use.above, HOLDS, FAILS)).astype(
            np.int8
        )

    def values(self, of: Expression) -> Floats:
        return self._trial.numbers(self._trial.plan.measured(of))
