"""Compiles arithmetic to slots, and finds where each number must be cut into regions."""

from __future__ import annotations

import datetime
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from typing import Any, TypeVar

from neurules.engine.models.protocol import classes_of
from neurules.engine.plan.arithmetic import calculate
from neurules.engine.plan.slots import Chance, Forecast, Operation, Slot, Test
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import (
    Arithmetic,
    Atom,
    Call,
    Comparison,
    Expression,
    In,
    Is,
    Name,
    Negative,
    Probability,
)
from neurules.kb.spelling import is_date, read_date
from neurules.kb.statements import Kind, Let, Variable

T = TypeVar("T")
Stretch = tuple[float, float]
"""From the first number up to, but without, the second."""

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_ZERO = Decimal(0)


def constant_of(text: str) -> Decimal | datetime.date:
    return read_date(text) if is_date(text) else Decimal(text)


def as_number(value: Any) -> float:
    return float(value.toordinal() if isinstance(value, datetime.date) else value)


def range_of(variable: Variable) -> tuple[float, float]:
    """The least and greatest value that an input may have."""
    largest = math.nextafter(math.inf, 0)
    low, high = variable.low, variable.high
    return -largest if low is None else float(low), largest if high is None else float(high)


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


def _fold(expression: Expression, leaf: Callable[[Any], T], apply: Callable[[str, list[T]], T]) -> T:
    """Works through an expression as operations on one or two operands."""
    match expression:
        case Negative(operand):
            return apply("-", [leaf(_ZERO), _fold(operand, leaf, apply)])
        case Arithmetic(operands, operators):
            total = _fold(operands[0], leaf, apply)
            for operator, operand in zip(operators, operands[1:], strict=True):
                total = apply(operator, [total, _fold(operand, leaf, apply)])
            return total
        case Call(function, arguments):
            values = [_fold(argument, leaf, apply) for argument in arguments]
            if len(values) == 1:
                return apply(function, [*values, leaf(_ZERO)] if function == "round" else values)
            return reduce(lambda left, right: apply(function, [left, right]), values)
    return leaf(expression)


class Quantities:
    """Reads every comparison in the base first, because a number's regions depend on them all."""

    def __init__(
        self, base: KnowledgeBase, slot_of: dict[Subject, Slot], add: Callable[[Slot], Slot]
    ) -> None:
        self._declarations = {TODAY_INPUT.name: TODAY_INPUT, **base.declarations}
        self._slot_of = slot_of
        self._add = add
        self._slots: dict[Expression, Slot] = {}
        self._constants: dict[str, float | None] = {}
        self._cuts: dict[Expression, set[float]] = defaultdict(set)
        self._whole: set[str] = set()
        for subject in base.graph.order:
            declared = self._declarations[subject.name]
            if isinstance(declared, Let):
                self._constants[subject.name] = self._constant(declared.expression)
                if self._is_whole(declared.expression):
                    self._whole.add(subject.name)
            elif isinstance(declared, Variable) and (declared.whole or declared.kind is Kind.DATE):
                self._whole.add(subject.name)
        self._located = {
            key: self._locate(a) for key, a in base.graph.atoms.items() if self.is_about_numbers(a)
        }
        for expression, stretches in self._located.values():
            self._cuts[expression].update(*stretches)

    def is_about_numbers(self, atom: Atom) -> bool:
        if isinstance(atom, Comparison):
            declared = self._declarations[atom.left.name] if isinstance(atom.left, Name) else None
        elif isinstance(atom, Is | In):
            declared = self._declarations[atom.variable]
        else:
            return False
        return not isinstance(declared, Variable) or declared.is_quantity

    def _constant(self, expression: Expression) -> float | None:
        def leaf(part: Expression) -> float | None:
            if isinstance(part, datetime.date):
                return float(part.toordinal())
            if isinstance(part, Decimal):
                return float(part)
            return self._constants.get(part.name) if isinstance(part, Name) else None

        def apply(operator: str, operands: list[float | None]) -> float | None:
            span = calculate(operator, [None if value is None else (value, value) for value in operands])
            return span[0] if span else None

        return float(expression) if type(expression) is Decimal else _fold(expression, leaf, apply)

    def _is_whole(self, expression: Expression) -> bool:
        """Whether a number is sure to be whole, so that nothing lies between `<= 17` and `>= 18`."""
        match expression:
            case Name(name):
                return name in self._whole
            case Negative(operand):
                return self._is_whole(operand)
            case Arithmetic(operands, operators):
                return "/" not in operators and all(map(self._is_whole, operands))
            case Call("days" | "months" | "years") | Call("round", (_,)) | datetime.date():
                return True
            case Call("round", (_, Decimal() as places)) if places <= 0:
                return True
            case Call(_, arguments):
                return all(map(self._is_whole, arguments))
        return isinstance(expression, Decimal) and expression == expression.to_integral()

    def _locate(self, atom: Atom) -> tuple[Expression, list[Stretch]]:
        """The number that an atom tests, and where on it the atom holds."""
        left: Expression
        if isinstance(atom, Comparison):
            left, operator, rights = atom.left, atom.operator, [atom.right]
        else:
            assert isinstance(atom, Is | In)
            left, operator = Name(atom.variable), "!=" if isinstance(atom, Is) and atom.negated else "="
            rights = [constant_of(value) for value in (atom.values if isinstance(atom, In) else [atom.value])]
        constants = [constant for right in rights if (constant := self._constant(right)) is not None]
        if not constants:
            right, constant = rights[0], self._constant(left)
            if constant is not None or repr(left) > repr(right):  # `a < b` and `b <= a` test one number
                left, operator, right = right, _MIRRORED[operator], left
            if constant is None:
                left = Arithmetic((left, right), ("-",))
            constants = [constant or 0.0]
        whole = self._is_whole(left)
        return left, [stretch for constant in constants for stretch in _stretches(operator, constant, whole)]

    def regions(self, expression: Expression, spare: int = 0) -> dict[str, Any]:
        """The fields that give a slot the regions of this number, and `spare` more."""
        cuts = sorted(self._cuts.get(expression, set()) - {-math.inf, math.inf})
        size = len(cuts) + 1 + spare
        return {"cuts": cuts, "size": size, "full": (1 << size) - 1}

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
        operand = _fold(expression, self._leaf, self._operation)
        return self._add(Operation(operator="same", reads=(operand.index,), **self.regions(name)))

    def _leaf(self, leaf: Expression) -> Slot:
        if isinstance(leaf, Name):
            return self.slot(leaf)
        if isinstance(leaf, Probability):
            forecast = self._slot_of[Subject(leaf.variable, model=True)]
            assert isinstance(forecast, Forecast)
            classes = classes_of(forecast.model)
            column = classes.index(leaf.value) if leaf.value in classes else None
            return self._add(Chance(reads=(forecast.index,), column=column, size=1, full=1, cuts=[]))
        constant, kind = self._constant(leaf) or 0.0, "date" if isinstance(leaf, datetime.date) else "number"
        return self._add(Operation(operator=kind, constant=constant, size=1, full=1, cuts=[]))

    def _operation(self, operator: str, operands: list[Slot]) -> Slot:
        reads = tuple(operand.index for operand in operands)
        return self._add(Operation(operator=operator, reads=reads, size=1, full=1, cuts=[]))
