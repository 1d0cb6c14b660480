"""Checks the names, values and types inside conditions and formulas, and keeps the types that it finds."""

from __future__ import annotations

from collections.abc import Callable, Collection
from decimal import Decimal
from typing import NamedTuple

from neurules.kb.analysis.graph import DependencyGraph, Subject
from neurules.kb.conditions import (
    TODAY,
    Atom,
    Comparison,
    Condition,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Probability,
    atoms,
    fold,
)
from neurules.kb.errors import did_you_mean, listing
from neurules.kb.functions import FUNCTIONS, NAMED_FUNCTIONS
from neurules.kb.spelling import TOO_LONG, is_number, is_too_long, spell_name, spell_value
from neurules.kb.statements import Declaration, Let, ModelRule, Role, Variable
from neurules.kb.syntax.printer import print_expression
from neurules.kb.types import DATE, NUMBER, Type, type_of_constant

MOST_SUGGESTIONS = 100  # each takes time in proportion to the number of names
TODAY_INPUT = Variable(Role.INPUT, TODAY, DATE)

Report = Callable[[str, str, str | None, str | None], None]
"""Takes the kind of fault, the message, and the variable and value to point at."""


class _Typed(NamedTuple):
    """A part of a formula. `leaf` is the part itself if it is one, and `name` the first that it reads."""

    type: Type | None
    leaf: Expression | None
    name: str | None


class TypeCheck:
    """A type is None once a fault in what has it has been reported."""

    def __init__(
        self, graph: DependencyGraph, excused: Collection[str] = (), report: Report | None = None
    ) -> None:
        self.graph = graph
        self.declarations: dict[str, Declaration] = {TODAY: TODAY_INPUT, **graph.declarations}
        self.excused = excused
        self._report = report
        self._types: dict[str, Type | None] = {
            name: declared.type if isinstance(declared, Variable) else NUMBER
            for name, declared in self.declarations.items()
            if not isinstance(declared, Let)
        }
        self._choices = {name: set(found.choices) for name, found in self._types.items() if found}
        self._sound: set[int] = set()
        self.faults = 0

    def report(
        self, message: str, name: str | None = None, value: str | None = None, kind: str = "type"
    ) -> None:
        self.faults += 1
        if self._report:
            self._report(kind, message, name, value)

    def lets(self) -> list[Let]:
        """Each after those that it reads, which is the order for `let`."""
        found = (self.declarations.get(subject.name) for subject in self.graph.order or self.graph.edges)
        return [declared for declared in found if isinstance(declared, Let)]

    def let(self, let: Let) -> None:
        self._types[let.name] = self.formula(let.expression)

    def of(self, expression: Expression) -> Type:
        """The type of a name or formula in a base that loads."""
        found = self.name(expression.name) if isinstance(expression, Name) else self.formula(expression)
        return found or NUMBER  # a bound may be a figure that is too long

    def name(self, name: str) -> Type | None:
        if name not in self.declarations and name not in self.excused:
            self.report(f"'{name}' is not declared.{self._hint_for_name(name)}", name, kind="undeclared")
        return self._types.get(name)

    def _hint_for_name(self, name: str) -> str:
        if self.faults > MOST_SUGGESTIONS:
            return ""
        for cut in (index for index, letter in enumerate(name[:200]) if letter == "-"):
            sides = name[:cut], name[cut + 1 :]
            if all(side in self.declarations or is_number(side) for side in sides):
                return f" Names may hold hyphens, so to subtract write '{sides[0]} - {sides[1]}' with spaces."
        declare = f" Declare it, as in 'input {spell_name(name)}: yes/no'."
        return did_you_mean(name, self.declarations) or declare

    def value(self, name: str, value: str) -> None:
        """Checks that a variable can have a value."""
        found = self.name(name)
        if found and not found.choices:
            try:
                self.formula(found.literal(value))
            except ValueError as error:
                hint = f" To use another variable write '{name} = {value}'." * (value in self.declarations)
                self.report(f"'{name}' is a {found.name}. {error}.{hint}", name, value)
        elif found and value not in self._choices[name]:
            hint = did_you_mean(value, found.choices) if self.faults <= MOST_SUGGESTIONS else ""
            if not hint and value in self.declarations:
                hint = f" To compare two variables write '{name} = {value}'."
            message = f"'{value}' is not a value of '{name}', which has: {listing(found.choices)}.{hint}"
            self.report(message, name, value, "undeclared")

    def condition(self, condition: Condition) -> None:
        for atom in () if id(condition) in self._sound else atoms(condition):
            if id(atom) not in self._sound:  # the parser shares equal atoms
                before = self.faults
                self._atom(atom)
                if self.faults == before:
                    self._sound.add(id(atom))

    def _atom(self, atom: Atom) -> None:
        match atom:
            case Is(name, value):
                self.value(name, value)
            case In(name, values):
                for value in values if self.name(name) else ():
                    self.value(name, value)
            case IsUnknown(name):
                if self.name(name) and (self.declarations[name].role is not Role.INPUT):
                    self.report(f"'is unknown' tests inputs only, and '{name}' is worked out.", name)
            case Comparison(Name(name)) if (found := self._types.get(name)) and found.choices:
                self._named_comparison(name, found, atom)
            case Comparison(left, operator, right):
                # A long run of nines, as a bound that nothing reaches, need not be held exactly.
                bound = operator not in ("=", "!=") and isinstance(right, Decimal)
                one, other = self._typed(left), NUMBER if bound else self.formula(right)
                if one.type and other and one.type.name != other.name:
                    hint = (
                        "Write a date like 2026-03-31, or count with days(a, b), months(a, b) or years(a, b)."
                    )
                    self.report(f"A {one.type.name} cannot be compared with a {other.name}. {hint}", one.name)

    def _named_comparison(self, name: str, found: Type, comparison: Comparison) -> None:
        operator, right = comparison.operator, comparison.right
        other = self._types.get(right.name) if isinstance(right, Name) else None
        if operator not in ("=", "!="):
            self.report(
                f"'{name}' has named values, with no order. Write 'is', 'isnot' or 'in (a, b)'.", name
            )
        elif not (other and other.choices) or found.several or other.several:
            value = spell_value(right.name) if isinstance(right, Name) else print_expression(right)
            instead = f"{spell_name(name)} {'is' if operator == '=' else 'isnot'} {value}"
            self.report(
                f"'{operator}' compares numbers, and '{name}' has named values. Write '{instead}'.", name
            )
        elif not set(found.choices) & set(other.choices):
            self.report(f"'{name}' and '{print_expression(right)}' have no value in common.", name)

    def formula(self, expression: Expression) -> Type | None:
        return self._typed(expression).type

    def _typed(self, expression: Expression) -> _Typed:
        return fold(expression, self._leaf, self._apply)

    def _leaf(self, leaf: Expression) -> _Typed:
        match leaf:
            case Name(name):
                if (found := self.name(name)) and found.choices:
                    self.report(f"'{name}' is not a number. To count points for it, write a 'score'.", name)
                return _Typed(None if found and found.choices else found, leaf, name)
            case Probability(name, value):
                self.value(name, value)
                rules = self.graph.rules.get(Subject(name), ())
                if name in self.declarations and not any(isinstance(rule, ModelRule) for rule, _ in rules):
                    self.report(f"No model gives '{name}', so it has no probabilities.", name)
                return _Typed(NUMBER, leaf, None)
            case Decimal() if is_too_long(leaf):
                self.report(f"{leaf}: {TOO_LONG}")
        return _Typed(type_of_constant(leaf), leaf, None)  # type: ignore[arg-type]

    def _apply(self, name: str, operands: list[_Typed]) -> _Typed:
        types = [operand.type for operand in operands if operand.type]
        first = next((operand.name for operand in operands if operand.name), None)
        if name not in FUNCTIONS:
            hint = did_you_mean(name, NAMED_FUNCTIONS) or f" There are: {listing(NAMED_FUNCTIONS)}."
            hint = f" A factor follows a space: write '{name} (...)'." if name in self.declarations else hint
            self.report(f"There is no function '{name}'.{hint}", kind="undeclared")
        elif len(types) == len(operands):
            if result := FUNCTIONS[name].result(types, [operand.leaf for operand in operands]):
                return _Typed(result, None, first)
            if name in NAMED_FUNCTIONS:
                self.report(f"{name}() takes {FUNCTIONS[name].takes}.", first)
            else:
                dated = next((operand.name for operand in operands if operand.type == DATE), first)
                hint = "Write days(a, b), months(a, b) or years(a, b) for the time from a to b."
                self.report(f"Dates take no arithmetic. {hint}", dated)
        return _Typed(None, None, first)
