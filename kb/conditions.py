"""Conditions and the arithmetic inside them."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar

TODAY = "today"
STARTS_WITH = "starts-with"
TEXT_TESTS = (STARTS_WITH, "ends-with", "contains")
COUNT, SUM, SOME, EVERY = "count", "sum", "some", "every"
EXTREMES = ("min", "max")
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}  # with the sides exchanged

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Name:
    """The value of a variable, `let` or score. Loading turns a `quoted` one that names none into a text."""

    name: str
    quoted: bool = field(default=False, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Probability:
    """`probability(variable is value)`, as given by the variable's model."""

    variable: str
    value: str


@dataclass(frozen=True, slots=True)
class Call:
    """A function, or `^`. For an author's function, loading adds its `body` with the arguments put in."""

    function: str
    arguments: tuple[Expression, ...]
    body: Expression | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Negative:
    operand: Expression


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """Operands joined from the left by operators of one precedence: `+` and `-`, or `*` and `/`."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    """`(if C then A else if D then B else E)`. It has one more of `options` than of `conditions`."""

    conditions: tuple[Condition, ...]
    options: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Total:
    """`sum(L: F where C)` and its like, over the members of the list `over`.

    `some(L: C)` and `every(L: C)` count the members that meet C, and those that fail it. See `quantified`.
    """

    function: str
    over: str
    formula: Expression | None
    where: Condition | None


Constant = Decimal | datetime.date | str
Expression = Constant | Name | Probability | Call | Negative | Arithmetic | Choice | Total


@dataclass(frozen=True, slots=True)
class Is:
    """`variable is value`, or `isnot` when negated. A yes/no value is the text `yes` or `no`."""

    variable: str
    value: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class In:
    variable: str
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class IsUnknown:
    variable: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Comparison:
    """`left operator right`, where the operator is `<`, `<=`, `>`, `>=`, `=`, `!=` or one of `TEXT_TESTS`."""

    left: Expression
    operator: str
    right: Expression


@dataclass(frozen=True, slots=True)
class Not:
    operand: Condition


@dataclass(frozen=True, slots=True)
class And:
    """True when every part is; so always, when there are none."""

    parts: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple[Condition, ...]


Atom = Is | In | IsUnknown | Comparison
Condition = Atom | Not | And | Or
ALWAYS = And(())
_COMPOUND = frozenset((Not, And, Or))


def quantified(function: str, over: str, condition: Condition) -> Comparison:
    """`some` or `every`, as a comparison of its count."""
    return Comparison(Total(function, over, None, condition), ">" if function == SOME else "<=", Decimal(0))


def atoms(condition: Condition) -> Sequence[Atom]:
    """The simple conditions inside a condition, from the left."""
    if type(condition) is And or type(condition) is Or:
        if _COMPOUND.isdisjoint(map(type, condition.parts)):
            return condition.parts  # type: ignore[return-value]
        return [atom for part in condition.parts for atom in atoms(part)]
    return atoms(condition.operand) if type(condition) is Not else (condition,)  # type: ignore[return-value]


def leaves(expression: Expression) -> Iterator[Name | Probability | Atom]:
    """The names and probabilities that an expression reads, and the atoms of its choices and totals."""
    match expression:
        case Name() | Probability():
            yield expression
        case Negative(operand) | Call(_, _, operand) if operand is not None:
            yield from leaves(operand)
        case Total(_, over, formula, where):
            yield Name(over)
            yield from atoms(where) if where else ()
            yield from () if formula is None else leaves(formula)
        case Call(_, operands) | Arithmetic(operands) | Choice(_, operands):
            for condition in getattr(expression, "conditions", ()):
                yield from atoms(condition)
            for operand in operands:
                yield from leaves(operand)


def fold(expression: Expression, leaf: Callable[[Any], T], apply: Callable[[str, list[T]], T]) -> T:
    """Works through a formula from its leaves, applying each function or operator by its name.

    A choice or a total counts as a leaf.
    """
    match expression:
        case Negative(operand):
            return apply("-", [leaf(Decimal(0)), fold(operand, leaf, apply)])
        case Arithmetic(operands, operators):
            total = fold(operands[0], leaf, apply)
            for operator, operand in zip(operators, operands[1:], strict=True):
                total = apply(operator, [total, fold(operand, leaf, apply)])
            return total
        case Call(_, _, body) if body is not None:
            return fold(body, leaf, apply)
        case Call(function, arguments):
            return apply(function, [fold(argument, leaf, apply) for argument in arguments])
    return leaf(expression)
