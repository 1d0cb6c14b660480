"""Checks the names, values and types inside conditions and arithmetic."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Collection
from decimal import Decimal

from neurules.kb.analysis.graph import DependencyGraph, Subject
from neurules.kb.conditions import (
    TODAY,
    Arithmetic,
    Atom,
    Call,
    Comparison,
    Condition,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Negative,
    Probability,
    atoms,
    leaves,
)
from neurules.kb.errors import did_you_mean, listing
from neurules.kb.spelling import (
    TOO_LONG,
    is_number,
    is_too_long,
    read_date,
    read_number,
    spell_name,
    spell_value,
)
from neurules.kb.statements import Declaration, Kind, Let, ModelRule, Role, Variable
from neurules.kb.syntax.printer import print_expression

DATE_FUNCTIONS = ("days", "months", "years")
FUNCTIONS = ("abs", "max", "min", "round", *DATE_FUNCTIONS)
MOST_DECIMALS = 12
MOST_SUGGESTIONS = 100  # each takes time in proportion to the number of names
TODAY_INPUT = Variable(Role.INPUT, TODAY, Kind.DATE)

Report = Callable[[str, str, str | None, str | None], None]
"""Takes the kind of fault, the message, and the variable and value to point at."""


class TypeCheck:
    """The type of an expression is a `Kind`, or None once a fault in it has been reported."""

    def __init__(self, graph: DependencyGraph, excused: Collection[str], report: Report) -> None:
        self.graph = graph
        self.declarations: dict[str, Declaration] = {TODAY: TODAY_INPUT, **graph.declarations}
        self.excused = excused
        self._report = report
        self._let_kinds: dict[str, Kind | None] = {}
        self._choices = {n: set(d.choices) for n, d in self.declarations.items() if isinstance(d, Variable)}
        self._sound: set[int] = set()
        self.faults = 0

    def report(
        self, message: str, name: str | None = None, value: str | None = None, kind: str = "type"
    ) -> None:
        self.faults += 1
        self._report(kind, message, name, value)

    def let(self, let: Let) -> None:
        """Call this for each `let` after those that it reads."""
        self._let_kinds[let.name] = self.quantity(let.expression)

    def kind_of(self, name: str) -> Kind | None:
        declared = self.declarations.get(name)
        if isinstance(declared, Variable):
            return declared.kind
        if declared is not None:
            return self._let_kinds.get(name) if isinstance(declared, Let) else Kind.NUMBER
        if name not in self.excused:
            self.report(f"'{name}' is not declared.{self._hint_for_name(name)}", name, kind="undeclared")
        return None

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
        kind = self.kind_of(name)
        if kind in (Kind.NUMBER, Kind.DATE):
            try:
                self.quantity(read_number(value) if kind is Kind.NUMBER else read_date(value))
            except ValueError as error:
                hint = f" To use another variable write '{name} = {value}'." * (value in self.declarations)
                self.report(f"'{name}' is a {kind}. {error}.{hint}", name, value)
        elif kind and value not in self._choices[name]:
            choices = self.declarations[name].choices  # type: ignore[union-attr]
            hint = did_you_mean(value, choices) if self.faults <= MOST_SUGGESTIONS else ""
            if not hint and value in self.declarations:
                hint = f" To compare two variables write '{name} = {value}'."
            message = f"'{value}' is not a value of '{name}', which has: {listing(choices)}.{hint}"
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
                for value in values if self.kind_of(name) else ():
                    self.value(name, value)
            case IsUnknown(name):
                if self.kind_of(name) and (self.declarations[name].role is not Role.INPUT):
                    self.report(f"'is unknown' tests inputs only, and '{name}' is worked out.", name)
            case Comparison():
                self._comparison(atom)

    def _comparison(self, comparison: Comparison) -> None:
        left, operator, right = comparison.left, comparison.operator, comparison.right
        variable = self.declarations.get(left.name) if isinstance(left, Name) else None
        if not isinstance(variable, Variable) or variable.is_quantity:
            # A long run of nines, as a bound that nothing reaches, need not be held exactly.
            bound = operator not in ("=", "!=") and isinstance(right, Decimal)
            kinds = self.quantity(left), Kind.NUMBER if bound else self.quantity(right)
            if all(kinds) and kinds[0] is not kinds[1]:
                hint = "Write a date like 2026-03-31, or count with days(a, b), months(a, b) or years(a, b)."
                self.report(f"A {kinds[0]} cannot be compared with a {kinds[1]}. {hint}", _first_name(left))
            return
        name = variable.name
        other = self.declarations.get(right.name) if isinstance(right, Name) else None
        if operator not in ("=", "!="):
            self.report(
                f"'{name}' has named values, with no order. Write 'is', 'isnot' or 'in (a, b)'.", name
            )
        elif (
            not isinstance(other, Variable) or other.is_quantity or Kind.ANY_OF in (variable.kind, other.kind)
        ):
            value = spell_value(right.name) if isinstance(right, Name) else print_expression(right)
            instead = f"{spell_name(name)} {'is' if operator == '=' else 'isnot'} {value}"
            self.report(
                f"'{operator}' compares numbers, and '{name}' has named values. Write '{instead}'.", name
            )
        elif not set(variable.choices) & set(other.choices):
            self.report(f"'{name}' and '{other.name}' have no value in common.", name)

    def quantity(self, expression: Expression) -> Kind | None:
        match expression:
            case Decimal():
                if is_too_long(expression):
                    self.report(f"{expression}: {TOO_LONG}")
                return Kind.NUMBER
            case datetime.date():
                return Kind.DATE
            case Name(name):
                kind = self.kind_of(name)
                if kind in (Kind.NUMBER, Kind.DATE, None):
                    return kind
                self.report(f"'{name}' is not a number. To count points for it, write a 'score'.", name)
                return None
            case Probability(name, value):
                self.value(name, value)
                rules = self.graph.rules.get(Subject(name), ())
                if name in self.declarations and not any(isinstance(rule, ModelRule) for rule, _ in rules):
                    self.report(f"No model gives '{name}', so it has no probabilities.", name)
                return Kind.NUMBER
            case Negative(operand):
                return self._numbers((operand,))
            case Arithmetic(operands):
                return self._numbers(operands)
        return self._call(expression)

    def _numbers(self, operands: tuple[Expression, ...]) -> Kind | None:
        kinds = [self.quantity(operand) for operand in operands]
        if Kind.DATE in kinds:
            hint = "Write days(a, b), months(a, b) or years(a, b) for the time from a to b."
            self.report(f"Dates take no arithmetic. {hint}", _first_name(operands[kinds.index(Kind.DATE)]))
        return Kind.NUMBER if set(kinds) == {Kind.NUMBER} else None

    def _call(self, call: Call) -> Kind | None:
        function, arguments = call.function, call.arguments
        if function not in FUNCTIONS:
            if function in self.declarations:
                hint = f" A factor follows a space: write '{function} (...)'."
            else:
                hint = did_you_mean(function, FUNCTIONS) or f" There are: {listing(FUNCTIONS)}."
            self.report(f"There is no function '{function}'.{hint}", kind="undeclared")
            return None
        kinds = {self.quantity(argument) for argument in arguments}
        if None in kinds:
            return None
        if function in DATE_FUNCTIONS:
            fits, wanted = kinds == {Kind.DATE} and len(arguments) == 2, "two dates, the earlier first"
        elif function in ("min", "max"):
            fits, wanted = len(kinds) == 1 and len(arguments) > 1, "two or more numbers, or dates"
        elif function == "abs":
            fits, wanted = kinds == {Kind.NUMBER} and len(arguments) == 1, "one number"
        else:
            places = arguments[1:] in [(), *((n,) for n in range(-MOST_DECIMALS, MOST_DECIMALS + 1))]
            fits = kinds == {Kind.NUMBER} and places
            wanted = f"a number, and may take how many decimals to keep, up to {MOST_DECIMALS}"
        if not fits:
            self.report(f"{function}() takes {wanted}.", _first_name(call))
            return None
        return kinds.pop() if function in ("min", "max") else Kind.NUMBER


def _first_name(expression: Expression) -> str | None:
    return next((leaf.name for leaf in leaves(expression) if isinstance(leaf, Name)), None)
