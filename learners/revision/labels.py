"""What the cases say that the rules should conclude, and how much a change of the rules is borne out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from neurules.engine.batch.result import BatchResult
from neurules.engine.batch.worked import Worked
from neurules.engine.facts.columns import Coded, as_column
from neurules.engine.facts.frames import as_coded
from neurules.engine.facts.schema import keys_of
from neurules.engine.facts.values import at_row, read_several, read_value, text_of
from neurules.engine.verdicts import UNKNOWN
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Name
from neurules.kb.spelling import home_of
from neurules.kb.statements import Role, Variable
from neurules.kb.types import YES_NO, Number, Ordered, Type
from neurules.learners.neurule.thresholds import Floats, Indices

WRONG, OPEN, RIGHT = range(3)
"""How a result stands to its label. It is open when it is unknown for want of a fact."""
UNLABELLED = OTHER = -1
SAME_AMOUNT = 1e-12
HOPE = 0.25  # the share of the errors that better rules would leave
OPENING = 0.05  # the share of a mended case that it costs to turn a right result into an unknown one
CREDIT = np.array([[0, 0, 1], [-1, 0, 0], [-1, -OPENING, 0]], np.float32)
"""By the mark before and the mark after. Settling what was rightly unknown is no merit."""
Flags = NDArray[np.bool_]


def concluded_keys(base: KnowledgeBase) -> dict[str, Variable]:
    """The columns that can hold labels: what rules or formulas work out for a case."""
    worked_out = (
        Variable(Role.OUTPUT, name, _label_type(base, name), one.unit)
        for name, one in base.declarations.items()
        if one.role is not Role.INPUT and not home_of(name)
    )
    given = {name for name, one in base.declarations.items() if one.role is Role.INPUT}
    return {key: variable for key, variable in keys_of(worked_out).items() if key not in given}


def _label_type(base: KnowledgeBase, name: str) -> Type:
    """That a formula gives only whole numbers may be its very fault."""
    own = base.types.of(Name(name))
    return Number() if isinstance(own, Number) and not isinstance(base.declarations[name], Variable) else own


def _subject_of(base: KnowledgeBase, key: str) -> Subject:
    return Subject(key) if key in base.declarations else next(s for s in base.graph.edges if s.value == key)


def results_of(batch: BatchResult, base: KnowledgeBase, key: str) -> Coded:
    """For one of `concluded_keys`."""
    name, value, _ = _subject_of(base, key)
    return batch.coded(name) if value is None else batch.coded_truth(name, value)


class Outcome(NamedTuple):
    """In each case: the mark, the result as the engine holds it, and its place among the label's classes."""

    marks: NDArray[np.int8]
    values: NDArray[Any]
    codes: Indices


@dataclass(frozen=True)
class Label:
    """`classes` are values as the engine holds them, in rising order.

    `codes` has the place of each case's.
    """

    subject: Subject
    type: Type
    classes: NDArray[Any]
    codes: Indices

    @classmethod
    def of(cls, subject: Subject, own: Type, values: list[Any], places: Indices) -> Label:
        """`values` are in their plain form, or None. `places` has that of each case."""
        held = [None if value is None else _held(own, value) for value in values]
        classes = sorted({value for value in held if value is not None})
        code_of = {value: code for code, value in enumerate(classes)}
        codes = np.array([code_of.get(value, UNLABELLED) for value in held], np.intp)[places]
        return cls(subject, own, np.array(classes, float if own.ordered or own.choices else object), codes)

    def outcome(self, worked: Worked, complete: Flags) -> Outcome:
        values, statuses = worked.verdicts(worked.plan.slot_of[self.subject])
        if self.type.choices:
            codes = self._code_of_region[values]
        elif self.type.ordered:
            near = np.searchsorted(self.classes, values - np.abs(values) * SAME_AMOUNT).clip(
                max=len(self.classes) - 1
            )
            codes = np.where(np.abs(self.classes[near] - values) <= np.abs(values) * SAME_AMOUNT, near, OTHER)
        else:
            code_of = {text: code for code, text in enumerate(self.classes)}
            codes = np.array([code_of.get(text, OTHER) for text in values], np.intp)
        marks = (codes == self.codes).view(np.int8) * np.int8(RIGHT)
        marks[((statuses == UNKNOWN) & ~complete) | (self.codes == UNLABELLED)] = OPEN
        return Outcome(marks, values, codes)

    @cached_property
    def _code_of_region(self) -> Indices:
        codes = np.full(len(self.type.choices) + 2, OTHER)
        codes[self.classes.astype(np.intp)] = np.arange(len(self.classes))
        return codes

    def plain(self, held: Any) -> Any:
        """A value as callers get it. None for no conclusion, or an unknown one."""
        if self.type.choices:
            return self.type.decode(int(held)) if held < len(self.type.choices) else None
        return self.type.decode(held) if held is not None and held == held else None

    def _tallies(self, codes: Indices, rows: Flags) -> tuple[Floats, Floats, Floats, Floats]:
        """For each class: the cases that have it and get it, have it alone, get it alone, and neither."""
        wanted, got, size = self.codes[rows], codes[rows], len(self.classes)
        hits = np.bincount(wanted[wanted == got], minlength=size).astype(float)
        misses, false = (np.bincount(one[one >= 0], minlength=size) - hits for one in (wanted, got))
        return hits, misses, false, len(wanted) - hits - misses - false

    def worth(self, outcome: Outcome, rows: Flags) -> Floats:
        """The nats that each case would add to the `information` by coming right. A rare class counts more.

        Rules that are no better than chance would give 0, so it is at least half of what better ones would
        give.
        """
        hits, misses, false, others = self._tallies(outcome.codes, rows & (outcome.marks != OPEN))

        def nats(left: float) -> Floats:
            right, rest = hits + (1 - left) * misses, others + (1 - left) * false
            if_given = (right + 0.5) / (right + left * false + 1)
            return np.log(if_given * (rest + left * misses + 1) / (left * misses + 0.5))

        by_class = np.maximum(nats(1), nats(HOPE) / 2).clip(min=OPENING)
        return np.where(rows & (self.codes != UNLABELLED), by_class[self.codes], 0)

    def information(self, codes: Indices, rows: Flags) -> float:
        """The nats that results tell of the labels: half the sum, over the classes, of their mutual
        information.

        A result that goes with the other classes more than with its own tells nothing.
        """
        hits, misses, false, others = cells = self._tallies(codes, rows)
        margins = hits + misses, false + others, hits + false, misses + others
        count = rows.sum()
        nats = sum(xlogy(c, c) for c in cells) - sum(xlogy(m, m) for m in margins) + xlogy(count, count)
        return float(nats[hits * others > misses * false].sum()) / 2

    def gain(self, before: Outcome, after: Outcome, rows: Flags) -> float:
        """In `information`, over the cases that are settled afterwards."""
        rows = rows & (after.marks != OPEN)
        earlier = np.where(before.marks == OPEN, self.codes, before.codes)
        return self.information(after.codes, rows) - self.information(earlier, rows)


def _held(own: Type, value: Any) -> Any:
    if isinstance(own, Ordered):
        return own.encode(value)
    return own.choices.index(text_of(value)) if own.choices else value


def labels_of(base: KnowledgeBase, columns: Mapping[str, Any]) -> Iterator[Label]:
    """A label for each column, or for each value of an `any of`. Raises a `FactError` on a misfit."""
    keys = concluded_keys(base)
    for key, data in columns.items():
        variable, column = keys[key], as_coded(as_column(data))
        used, places = np.unique(column.codes, return_inverse=True)
        values = []
        for code in used.tolist():
            try:
                values.append(read_label(variable, column.cells[code]))
            except ValueError:
                with at_row(int((column.codes == code).argmax())):
                    raise
        if variable.type.several:
            labels = [
                Label.of(Subject(key, v), YES_NO, [one.get(v) for one in values], places)
                for v in variable.choices
            ]
        else:
            labels = [Label.of(_subject_of(base, key), variable.type, values, places)]
        yield from (label for label in labels if len(label.classes))


def read_label(variable: Variable, cell: Any) -> Any:
    return (
        read_several(variable, cell, variable.choices)
        if variable.type.several
        else read_value(variable, cell)
    )
