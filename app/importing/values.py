"""What a FEEL expression comes to, in the words of the rule language. FEEL's null is None."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from neurules.kb.conditions import ALWAYS, And, Condition, Constant, Expression, Is, IsUnknown, Name, Not, Or
from neurules.kb.spelling import spell_number
from neurules.kb.types import NO, YES

# The kinds of value, as messages name them. A duration is held as a number of its unit.
NUMBER, TEXT, DATE, BOOLEAN, SEVERAL = "a number", "a text", "a date", "a boolean", "a list"
DAYS, MONTHS = "a duration in days", "a duration in months"
DECLARABLE = (NUMBER, TEXT, DATE, BOOLEAN)
NEVER = Or(())
LONGEST_EXCERPT = 60


class RefusedError(Exception):
    """Something cannot be said in rules. `places` lead to it from the decision."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.places: list[str] = []

    def __str__(self) -> str:
        return ", ".join(self.places) + f": {self.args[0]}."


def cannot_say(construct: str) -> RefusedError:
    return RefusedError(f"the rule language has nothing for {construct}")


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        error.places.insert(0, place)
        raise


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return f"`{line[:LONGEST_EXCERPT]}{'...' * (len(line) > LONGEST_EXCERPT)}`"


@dataclass(frozen=True)
class Shape:
    """A declared type. An empty `kind` is any. `allowed` is FEEL, and `size` counts the simple fields."""

    kind: str = ""
    whole: bool = False
    allowed: str = ""
    is_list: bool = False
    fields: Mapping[str, Shape] = field(default_factory=dict)
    description: str = ""
    size: int = 1


@dataclass(eq=False)
class Input:
    """What is known of an input so far. Its `values` are allowed ones, and those that it is tested for."""

    name: str
    kind: str = ""
    whole: bool = False
    low: Any = None
    high: Any = None
    values: dict[str, None] = field(default_factory=dict)
    is_closed: bool = False
    is_in_formula: bool = False
    is_declared: bool = False
    home: str = ""  # the list of whose members it is a field
    label: str = ""
    ask: str = ""
    help: str = ""


@dataclass(frozen=True)
class Term:
    """A formula or a variable. One that is concluded may have named values, and may turn out null."""

    expression: Expression
    stated_kind: str = ""
    source: Input | None = None
    choices: tuple[str, ...] = ()
    may_be_null: bool = False
    guard: Condition = ALWAYS  # it is null wherever this fails

    @property
    def kind(self) -> str:
        return self.source.kind if self.source else self.stated_kind

    @property
    def name(self) -> str:
        """Empty unless it is a variable."""
        return self.expression.name if isinstance(self.expression, Name) else ""


@dataclass(frozen=True)
class Truth:
    """When a boolean is true, and when false. Unless it is `total` it may be neither, which is null."""

    true: Condition
    false: Condition
    total: bool = True


@dataclass(frozen=True)
class Function:
    """`scope` has the names that its body can see."""

    name: str
    parameters: dict[str, Shape]
    body: Any
    scope: Mapping[str, Value]
    description: str = ""


@dataclass(frozen=True)
class Members:
    """A value for each member of the input list `name` that meets `where`."""

    name: str
    item: Value
    where: Condition = ALWAYS


Value = Term | Truth | Function | Members | dict[str, Any] | list[Any] | None
TRUE, FALSE, NEITHER = Truth(ALWAYS, NEVER), Truth(NEVER, ALWAYS), Truth(NEVER, NEVER, total=False)


def kind_of(value: Value) -> str:
    if isinstance(value, Term):
        return value.kind
    kinds = {Truth: BOOLEAN, Function: "a function", dict: "a structure", list: SEVERAL, Members: SEVERAL}
    return kinds.get(type(value), "null")


def constant_of(value: Value) -> Constant | None:
    expression = value.expression if isinstance(value, Term) else None
    return expression if isinstance(expression, Decimal | str | datetime.date) else None


def spelling_of(value: Value) -> str | None:
    """A constant as a rule writes it after `is`."""
    if isinstance(value, Truth):
        return YES if value == TRUE else NO if value == FALSE else None
    constant = constant_of(value)
    if constant is None:
        return None
    return spell_number(constant) if isinstance(constant, Decimal) else str(constant)


def expect(value: Value, kind: str) -> None:
    """An input with no type takes the kind that is expected of it."""
    if isinstance(value, Term) and value.source and not value.kind and kind in DECLARABLE:
        value.source.kind = kind
    if value is not None and kind_of(value) != kind:
        name = f"'{value.name}' is" if isinstance(value, Term) and value.name else "here is"
        raise RefusedError(f"{kind} is needed, and {name} {kind_of(value) or 'of no known type'}")


class UndeclaredError(RefusedError):
    """The model has nothing of this name."""


class UntypedError(RefusedError):
    """Nothing has shown an input's type yet."""

    def __init__(self, source: Input) -> None:
        super().__init__(f"nothing shows the type of '{source.name}'")
        self.source = source


def shared_kind(values: Iterable[Value]) -> str:
    """The kind that they must all have. Empty if all are null."""
    given = [value for value in values if value is not None]
    kind = next(filter(None, map(kind_of, given)), "")
    for value in given:
        if not kind and isinstance(value, Term) and value.source:
            raise UntypedError(value.source)
        expect(value, kind)
    return kind


def name_of(value: Value) -> str:
    """Empty unless it is a variable."""
    return value.name if isinstance(value, Term) else ""


def formula_of(value: Value) -> Expression:
    if not isinstance(value, Term) or value.kind in (BOOLEAN, SEVERAL):
        raise cannot_say(f"{kind_of(value)} in this place")
    if value.source:
        value.source.is_in_formula = True
    return value.expression


def truth_of(value: Value) -> Truth:
    expect(value, BOOLEAN)
    if isinstance(value, Term):
        return Truth(Is(value.name, YES), Is(value.name, NO), not value.may_be_null)
    return value if isinstance(value, Truth) else NEITHER


def _joined(kind: type[And | Or], conditions: Iterable[Condition]) -> Condition:
    parts = [
        *dict.fromkeys(p for one in conditions for p in (one.parts if isinstance(one, kind) else (one,)))
    ]
    if (decisive := NEVER if kind is And else ALWAYS) in parts:
        return decisive
    return parts[0] if len(parts) == 1 else kind(tuple(parts))


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(And, conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(Or, conditions)


def unless(condition: Condition) -> Condition:
    """Holds wherever the condition does not, so for null too."""
    match condition:
        case Is(name, value, negated):
            return Is(name, value, not negated)
        case IsUnknown(name, negated):
            return IsUnknown(name, not negated)
        case Not(operand):
            return operand
    return NEVER if condition == ALWAYS else ALWAYS if condition == NEVER else Not(condition)


def holding(condition: Condition) -> Truth:
    return Truth(condition, unless(condition))


def negation(truth: Truth) -> Truth:
    return Truth(truth.false, truth.true, truth.total)


def conjunction(truths: Iterable[Truth]) -> Truth:
    parts = list(truths)
    return Truth(all_of(t.true for t in parts), any_of(t.false for t in parts), all(t.total for t in parts))


def disjunction(truths: Iterable[Truth]) -> Truth:
    return negation(conjunction(map(negation, truths)))
