"""Compiles formulas to slots, and finds where each number, date and text must be cut into regions."""

from __future__ import annotations

import math
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any

from gmpy2 import mpq

from neurules.engine.models.protocol import classes_of
from neurules.engine.plan.arithmetic import EXACT, ON_TEXTS, calculate
from neurules.engine.plan.exact import MOST_GROWTH, ONE, ZERO, Exact, Span, as_float, exact
from neurules.engine.plan.slots import (
    AT,
    PAST,
    Aggregate,
    Chance,
    Edge,
    Forecast,
    Operation,
    Pick,
    Slot,
    Test,
)
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import (
    ALWAYS,
    MIRRORED,
    SOME,
    STARTS_WITH,
    SUM,
    Arithmetic,
    Atom,
    Call,
    Choice,
    Comparison,
    Constant,
    Expression,
    In,
    Is,
    Name,
    Probability,
    Total,
    fold,
)
from neurules.kb.functions import COUNT, FUNCTIONS
from neurules.kb.types import DATE, NUMBER, TEXT, Number, Ordered, Type, type_of_constant

Stretch = tuple[Edge | None, Edge | None]
"""From the first edge up to the second. None is an open end."""

AFTER_ANY_TEXT = "\U0010ffff" * 8
_UNCUT: dict[str, Any] = {"size": 1, "full": 1, "cuts": []}
_BIT = Number(whole=True)  # what a test of texts gives


def _stretches(operator: str, constant: Exact, whole: bool) -> list[Stretch]:
    if operator == STARTS_WITH:
        return [((constant, AT), (constant + AFTER_ANY_TEXT, PAST))]
    at = (mpq(math.ceil(constant)) if whole else constant, AT)
    past = (mpq(math.floor(constant) + 1), AT) if whole else (constant, PAST)
    ends = {"<": (None, at), "<=": (None, past), ">": (past, None), ">=": (at, None), "=": (at, past)}
    return [ends["<"], ends[">"]] if operator == "!=" else [ends[operator]]


def _cut(edge: Edge) -> float | str:
    """The least fact that lies at or beyond an edge."""
    place, side = edge
    if isinstance(place, str):
        return place + "\0" * side
    near = as_float(place)
    return near if math.isinf(near) or (exact(near), AT) >= edge else math.nextafter(near, math.inf)


def exact_constant(constant: Constant) -> Exact:
    if isinstance(constant, Decimal):
        return exact(constant)
    return constant if isinstance(constant, str) else mpq(constant.toordinal())


def declared_span(declared: Type) -> Span:
    """What an input can be. An end at `today` is left open."""
    if not isinstance(declared, Ordered):
        return "", AFTER_ANY_TEXT
    low, high = (
        exact(end) if abs(end) < sys.float_info.max else math.copysign(math.inf, end)
        for end in declared.bounds()
    )
    if not declared.whole:
        return low, high
    return -EXACT.floor(-low), EXACT.floor(high)


class Quantities:
    """Reads every comparison in the base first, because a number's regions depend on them all."""

    def __init__(
        self,
        base: KnowledgeBase,
        more: Iterable[Atom],
        slot_of: dict[Subject, Slot],
        add: Callable[[Slot], Slot],
        choose: Callable[[Choice | Total], Slot],
    ) -> None:
        self._types = base.types
        self._slot_of = slot_of
        self._add = add
        self._choose = choose
        self._slots: dict[Expression, Slot] = {}
        self._steps: dict[tuple[Any, ...], Slot] = {}
        self._lets: dict[str, Operation | None] = {}
        self._edges: dict[Expression, set[Edge | None]] = defaultdict(set)
        for let in base.types.lets():
            self._lets[let.name] = self._folded(let.expression)
        self._located = {
            id(a): self._locate(a) for a in chain(base.graph.atoms.values(), more) if self.is_measured(a)
        }
        for expression, stretches in self._located.values():
            self._edges[expression].update(*stretches)

    def is_measured(self, atom: Atom) -> bool:
        """Whether it tests a number, date or text, and not named values."""
        if isinstance(atom, Comparison):
            named = (isinstance(s, Name) and self._types.of(s).choices for s in (atom.left, atom.right))
            return atom.operator not in MIRRORED or not all(named)
        return isinstance(atom, Is | In) and not self._types.of(Name(atom.variable)).choices

    def constant(self, expression: Expression) -> Span | None:
        """The value of a formula that reads no variable."""
        if isinstance(expression, Constant):
            return (exact_constant(expression),) * 2
        found = self._folded(expression)
        return found.constant if found else None

    def _folded(self, expression: Expression) -> Operation | None:
        def leaf(part: Expression) -> Any:
            return (
                _constant(part) if isinstance(part, Constant) else self._lets.get(getattr(part, "name", ""))
            )

        def apply(name: str, operands: list[Any]) -> Any:
            return _applied(_step, name, operands) if all(operands) else None

        return fold(expression, leaf, apply)  # type: ignore[no-any-return]

    def _locate(self, atom: Atom) -> tuple[Expression, list[Stretch]]:
        """What an atom tests, and where on it the atom holds."""
        left: Expression
        if isinstance(atom, Comparison):
            left, operator, rights = atom.left, atom.operator, [atom.right]
        else:
            assert isinstance(atom, Is | In)
            left, operator = Name(atom.variable), "!=" if isinstance(atom, Is) and atom.negated else "="
            literal = self._types.of(left).literal
            rights = list(map(literal, atom.values if isinstance(atom, In) else [atom.value]))
        constants, right = [span[0] for span in map(self.constant, rights) if span], rights[0]
        # `a < b` and `b <= a` test one number.
        if not constants and operator in MIRRORED and (self.constant(left) or repr(left) > repr(right)):
            left, operator, right = right, MIRRORED[operator], left
            constants = [*(self.constant(right) or ())][:1]
        own = self._types.of(left)
        if constants and not own.choices and (operator in MIRRORED or operator == STARTS_WITH):
            return left, [one for constant in constants for one in _stretches(operator, constant, own.whole)]
        if not own.ordered:
            holds = _stretches("<" if operator == "!=" else ">=", ONE, True)
            return Call("=" if operator in MIRRORED else operator, (left, right)), holds
        left = Call("days", (right, left)) if own.name == DATE.name else Arithmetic((left, right), ("-",))
        return left, _stretches(operator, ZERO, self._types.of(left).whole)

    def regions(self, expression: Expression, spare: int = 0) -> dict[str, Any]:
        """The fields that give a slot the type and regions of a formula, and `spare` more."""
        edges = sorted(filter(None, self._edges.get(expression, ())))
        size = len(edges) + 1 + spare
        tests_texts = (
            isinstance(expression, Call) and expression.function in ON_TEXTS and expression.body is None
        )
        own = _BIT if tests_texts else self._types.of(expression)
        return {
            "type": own,
            "edges": edges,
            "cuts": [*map(_cut, edges)],
            "size": size,
            "full": (1 << size) - 1,
        }

    def test(self, atom: Atom) -> Test:
        expression, stretches = self._located.get(id(atom)) or self._locate(atom)
        slot = self.slot(expression)
        edges, mask = slot.edges, 0
        for start, stop in stretches:
            first = bisect_left(edges, start) + 1 if start else 0
            mask |= (2 << (bisect_left(edges, stop) if stop else len(edges))) - (1 << first)
        if isinstance(atom, Is) and atom.negated:  # like `isnot` elsewhere, true of no conclusion
            mask |= slot.full >> (len(edges) + 1) << (len(edges) + 1)
        return Test(slot.index, mask & slot.full)

    def regions_of(self, atom: Atom) -> list[int]:
        """Of an atom that tests for exact values."""
        expression, stretches = self._located[id(atom)]
        edges = self.slot(expression).edges
        ends = ([bisect_left(edges, end) + 1 for end in stretch if end] for stretch in stretches)
        return [region for first, past in ends for region in range(first, past)]

    def same_text(self, left: str, right: str) -> Test:
        tested = Call("=", (Name(left), Name(right)))
        self._edges[tested].add((ONE, AT))
        return Test(self.slot(tested).index, 0b10)

    def slot(self, expression: Expression) -> Slot:
        """The slot of a formula, with the regions that comparisons with it need."""
        if isinstance(expression, Name):
            return self._leaf(expression)
        if expression not in self._slots:
            self._slots[expression] = self.named(expression, expression)
        return self._slots[expression]

    def named(self, name: Expression, expression: Expression) -> Slot:
        """A new slot for a formula, cut where `name` is."""
        read = fold(expression, self._leaf, partial(_applied, self._step))
        fields = {"constant": _constant_of(read), **_inherited([read]), **self.regions(name)}
        return self._add(Operation(operator="same", reads=(read.index,), **fields))

    def pick(self, name: Expression, which: Slot, options: Collection[Expression]) -> Slot:
        """The slot of what a decision chooses. A variable can be without a conclusion, but no choice can."""
        is_variable = isinstance(name, Name)
        formulas = [self.slot(option) for option in options if not isinstance(option, Constant)]
        chosen = Pick(
            reads=(which.index, *(formula.index for formula in formulas)),
            constants=tuple(exact_constant(option) for option in options if isinstance(option, Constant)),
            may_not_conclude=is_variable,
            **_inherited(formulas),
            **self.regions(name, spare=1) if is_variable else _UNCUT | {"type": self._types.of(name)},
        )
        return self._add(chosen)

    def aggregate(self, total: Total, operator: str, term: Expression, where: Test | None) -> Slot:
        read = self.slot(term)
        reads = self._slot_of[Subject(total.over)].index, read.index, *(where or ())[:1]
        fields: dict[str, Any] = _inherited([read]) | _UNCUT | {"type": self._types.of(total), "reads": reads}
        slot = self._add(Aggregate(operator=operator, term=read.index, where=where, source=total, **fields))
        slot.is_copy &= operator != SUM
        return self._step("snap", [slot], slot.type) if slot.is_rounded else slot

    def has_members(self, total: Total) -> Test:
        """Whether a total has any member to count."""
        counted = Total(SOME, total.over, None, total.where or ALWAYS)
        self._edges[counted].add((ONE, AT))
        return Test(self.slot(counted).index, 0b10)

    def made_for(self, leaf: Expression) -> Slot | None:
        return self._steps.get((leaf,))

    def _leaf(self, leaf: Expression) -> Slot:
        if isinstance(leaf, Name):
            slot = self._slot_of[Subject(leaf.name)]
            return self._step("text", [slot], TEXT) if slot.cuts is None else slot
        if isinstance(leaf, Choice | Total):
            if (leaf,) not in self._steps:
                self._steps[leaf,] = self._choose(leaf)
            return self._steps[leaf,]
        if isinstance(leaf, Probability):
            forecast = self._slot_of[Subject(leaf.variable, model=True)]
            assert isinstance(forecast, Forecast)
            classes = classes_of(forecast.model)
            column = classes.index(leaf.value) if leaf.value in classes else None
            chance = Chance(type=NUMBER, reads=(forecast.index,), column=column, **_UNCUT)
            return self._steps.get((leaf,)) or self._steps.setdefault((leaf,), self._add(chance))
        assert isinstance(leaf, Constant)
        if (leaf,) not in self._steps:
            self._steps[leaf,] = self._add(_constant(leaf))
        return self._steps[leaf,]

    def _step(self, operator: str, operands: list[Slot], result: Type) -> Slot:
        """Equal steps share a slot."""
        key = operator, tuple(operand.index for operand in operands)
        if key not in self._steps:
            self._steps[key] = self._add(_step(operator, operands, result))
        return self._steps[key]


def _applied(step: Callable[[str, list[Slot], Type], Slot], name: str, operands: list[Slot]) -> Slot:
    """The steps of one function."""
    if name in ON_TEXTS:
        return step(name, operands, _BIT)
    function, spans = FUNCTIONS[name], map(_constant_of, operands)
    figures = [
        Decimal(int(s[0])) if s and o.type == _BIT else None for o, s in zip(operands, spans, strict=True)
    ]
    result = function.result([operand.type for operand in operands], figures)
    assert result
    for place, wanted in enumerate(function.parameters(len(operands))[0][0]):
        if wanted == COUNT and not operands[place].type.whole:
            operands[place] = step("whole", [operands[place]], _BIT)
    made = step("join" if result == TEXT else name, operands, result)
    return step("snap", [made], result) if made.is_rounded and any(o.is_rounded for o in operands) else made


def _step(operator: str, operands: list[Slot], result: Type) -> Slot:
    reads, spans = tuple(operand.index for operand in operands), list(map(_constant_of, operands))
    step = Operation(type=result, operator=operator, reads=reads, **_inherited(operands), **_UNCUT)
    step.is_copy, step.constant = False, calculate(operator, spans) if all(spans) else None
    step.growth = min(sum(operand.growth for operand in operands), MOST_GROWTH)
    if operator in FUNCTIONS and not FUNCTIONS[operator].exact:
        step.growth, step.is_rounded = (
            MOST_GROWTH,
            step.is_rounded or operator != "^" or not operands[1].type.whole,
        )
    step.is_rounded &= not result.whole
    return step


def _inherited(reads: Sequence[Slot]) -> dict[str, Any]:
    rounded, growth = any(read.is_rounded for read in reads), max((read.growth for read in reads), default=1)
    return {"is_copy": all(read.is_copy for read in reads), "is_rounded": rounded, "growth": growth}


def _constant(constant: Constant) -> Operation:
    span = (exact_constant(constant),) * 2
    return Operation(type=type_of_constant(constant), operator="constant", constant=span, **_UNCUT)


def _constant_of(slot: Slot) -> Span | None:
    return slot.constant if isinstance(slot, Operation) else None
