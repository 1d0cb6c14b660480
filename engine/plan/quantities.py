"""Compiles arithmetic to slots, and finds where each number must be cut into regions."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import chain
from typing import Any

from neurules.engine.models.protocol import classes_of
from neurules.engine.plan.arithmetic import calculate
from neurules.engine.plan.slots import Chance, Forecast, Operation, Slot, Test
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import (
    Arithmetic,
    Atom,
    Call,
    Comparison,
    Constant,
    Expression,
    In,
    Is,
    Name,
    Probability,
    fold,
)
from neurules.kb.functions import FUNCTIONS
from neurules.kb.types import DATE, NUMBER, type_of_constant

Stretch = tuple[float, float]
"""From the first number up to, but without, the second."""

_UNCUT: dict[str, Any] = {"size": 1, "full": 1, "cuts": []}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}


def _stretches(operator: str, constant: float, whole: bool) -> list[Stretch]:
    at = float(math.ceil(constant)) if whole else constant
    past = float(math.floor(constant) + 1) if whole else math.nextafter(constant, math.inf)
    below, above = (-math.inf, at), (past, math.inf)
    return {
        "<": [below],
        "<=": [(-math.inf, past)],
        ">": [above],
        ">=": [(at, math.inf)],
        "=": [(at, past)],
        "!=": [below, above],
    }[operator]


class Quantities:
    """Reads every comparison in the base first, because a number's regions depend on them all."""

    def __init__(
        self,
        base: KnowledgeBase,
        more: Iterable[Atom],
        slot_of: dict[Subject, Slot],
        add: Callable[[Slot], Slot],
    ) -> None:
        self._types = base.types
        self._slot_of = slot_of
        self._add = add
        self._slots: dict[Expression, Slot] = {}
        self._constants: dict[str, float | None] = {}
        self._cuts: dict[Expression, set[float]] = defaultdict(set)
        for let in base.types.lets():
            self._constants[let.name] = self._constant(let.expression)
        self._located = {
            id(a): self._locate(a) for a in chain(base.graph.atoms.values(), more) if self.is_about_numbers(a)
        }
        for expression, stretches in self._located.values():
            self._cuts[expression].update(*stretches)

    def is_about_numbers(self, atom: Atom) -> bool:
        if isinstance(atom, Comparison):
            return not (isinstance(atom.left, Name) and self._types.of(atom.left).choices)
        return isinstance(atom, Is | In) and not self._types.of(Name(atom.variable)).choices

    def _constant(self, expression: Expression) -> float | None:
        def leaf(part: Expression) -> float | None:
            if isinstance(part, Constant):
                return type_of_constant(part).encode(part)
            return self._constants.get(part.name) if isinstance(part, Name) else None

        def apply(operator: str, operands: list[float | None]) -> float | None:
            span = calculate(operator, [None if value is None else (value, value) for value in operands])
            return span[0] if span else None

        return float(expression) if type(expression) is Decimal else fold(expression, leaf, apply)

    def _locate(self, atom: Atom) -> tuple[Expression, list[Stretch]]:
        """The number that an atom tests, and where on it the atom holds."""
        left: Expression
        if isinstance(atom, Comparison):
            left, operator, rights = atom.left, atom.operator, [atom.right]
        else:
            assert isinstance(atom, Is | In)
            left, operator = Name(atom.variable), "!=" if isinstance(atom, Is) and atom.negated else "="
            rights = list(
                map(self._types.of(left).literal, atom.values if isinstance(atom, In) else [atom.value])
            )
        constants = [constant for right in rights if (constant := self._constant(right)) is not None]
        if not constants:
            right, constant = rights[0], self._constant(left)
            if constant is not None or repr(left) > repr(right):  # `a < b` and `b <= a` test one number
                left, operator, right = right, _MIRRORED[operator], left
            if constant is None:
                dated = self._types.of(left).name == DATE.name
                left = Call("days", (right, left)) if dated else Arithmetic((left, right), ("-",))
            constants = [constant or 0.0]
        whole = getattr(self._types.of(left), "whole", False)
        return left, [stretch for constant in constants for stretch in _stretches(operator, constant, whole)]

    def regions(self, expression: Expression, spare: int = 0) -> dict[str, Any]:
        """The fields that give a slot the type and regions of this number, and `spare` more."""
        cuts = sorted(self._cuts.get(expression, set()) - {-math.inf, math.inf})
        size = len(cuts) + 1 + spare
        return {"type": self._types.of(expression), "cuts": cuts, "size": size, "full": (1 << size) - 1}

    def test(self, atom: Atom) -> Test:
        expression, stretches = self._located.get(id(atom)) or self._locate(atom)
        slot = self.slot(expression)
        cuts, mask = slot.cuts or [], 0
        for start, stop in stretches:
            first = 0 if start == -math.inf else bisect_left(cuts, start) + 1
            mask |= (2 << bisect_left(cuts, stop)) - (1 << first)
        if isinstance(atom, Is) and atom.negated:  # like `isnot` elsewhere, true of no conclusion
            mask |= slot.full >> (len(cuts) + 1) << (len(cuts) + 1)
        return Test(slot.index, mask & slot.full)

    def slot(self, expression: Expression) -> Slot:
        """The slot of a number, with the regions that comparisons with it need."""
        if isinstance(expression, Name):
            return self._slot_of[Subject(expression.name)]
        if expression not in self._slots:
            self._slots[expression] = self.named(expression, expression)
        return self._slots[expression]

    def named(self, name: Expression, expression: Expression) -> Slot:
        """A new slot for an expression, cut where `name` is."""
        operand = fold(expression, self._leaf, self._operation)
        return self._add(Operation(operator="same", reads=(operand.index,), **self.regions(name)))

    def _leaf(self, leaf: Expression) -> Slot:
        if isinstance(leaf, Name):
            return self.slot(leaf)
        if isinstance(leaf, Probability):
            forecast = self._slot_of[Subject(leaf.variable, model=True)]
            assert isinstance(forecast, Forecast)
            classes = classes_of(forecast.model)
            column = classes.index(leaf.value) if leaf.value in classes else None
            return self._add(Chance(type=NUMBER, reads=(forecast.index,), column=column, **_UNCUT))
        constant = self._constant(leaf) or 0.0
        return self._add(
            Operation(type=self._types.of(leaf), operator="constant", constant=constant, **_UNCUT)
        )

    def _operation(self, operator: str, operands: list[Slot]) -> Slot:
        figures = [Decimal(o.constant) if type(o) is Operation and not o.reads else None for o in operands]
        result = FUNCTIONS[operator].result([operand.type for operand in operands], figures)
        assert result
        reads = tuple(operand.index for operand in operands)
        return self._add(Operation(type=result, operator=operator, reads=reads, **_UNCUT))
