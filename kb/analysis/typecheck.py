"""Checks the names, values and types inside conditions and formulas, and keeps the types that it finds."""

from __future__ import annotations

from collections.abc import Callable, Collection
from decimal import Decimal
from typing import NamedTuple

from neurules.kb.analysis.graph import DependencyGraph
from neurules.kb.conditions import (
    COUNT,
    EVERY,
    SOME,
    SUM,
    TEXT_TESTS,
    TODAY,
    Atom,
    Choice,
    Comparison,
    Condition,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Probability,
    Total,
    atoms,
    fold,
)
from neurules.kb.errors import did_you_mean, listing
from neurules.kb.functions import FUNCTIONS, NAMED_FUNCTIONS
from neurules.kb.spelling import (
    TOO_LONG,
    home_of,
    is_number,
    is_too_long,
    quoted,
    short,
    spell_name,
    spell_value,
)
from neurules.kb.statements import Declaration, Let, Role, Variable
from neurules.kb.syntax.diagnosis import describe_total
from neurules.kb.syntax.mentions import CALL
from neurules.kb.syntax.printer import print_expression
from neurules.kb.types import DATE, NUMBER, TEXT, Date, Members, Number, Type, type_of_constant

MOST_SUGGESTIONS = 100  # each takes time in proportion to the number of names
NO_NUMBER = "is not a number. To count points for it, write a 'score'."
_DATE_HINT = " Write a date like 2026-03-31, or count with days(a, b), months(a, b) or years(a, b)."
TODAY_INPUT = Variable(Role.INPUT, TODAY, DATE)

Report = Callable[[str, str, str | None, str | None], None]
"""Takes the kind of fault, the message, and the variable and value to point at."""


class _Typed(NamedTuple):
    """A part of a formula. `leaf` is the part itself if it is one, and `name` the first that it reads."""

    type: Type | None
    leaf: Expression | None
    name: str | None


class TypeCheck:
    """A type is None once a fault in what has it has been reported. `home` is the list being checked."""

    def __init__(
        self, graph: DependencyGraph, excused: Collection[str] = (), report: Report | None = None
    ) -> None:
        self.graph = graph
        self.declarations: dict[str, Declaration] = {TODAY: TODAY_INPUT, **graph.declarations}
        self.excused = excused
        self.functions = [*NAMED_FUNCTIONS]  # to suggest
        self._report = report
        self._types: dict[str, Type | None] = {
            name: declared.type if isinstance(declared, Variable) else NUMBER
            for name, declared in self.declarations.items()
            if not isinstance(declared, Let)
        }
        self._choices = {name: set(found.choices) for name, found in self._types.items() if found}
        self._sound: set[int] = set()
        self.faults = 0
        self.home = ""
        self._in_total = False
        self._of_members = {short(name): name for name in self.declarations if home_of(name)}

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
        self.home = home_of(let.name)
        self._types[let.name] = self.formula(let.expression)

    def of(self, expression: Expression) -> Type:
        """The type of a name or formula in a base that loads."""
        found = self._types.get(expression.name) if isinstance(expression, Name) else self.formula(expression)
        return found or NUMBER  # a bound may be a figure that is too long

    def finished(self) -> TypeCheck:
        """From now on it only tells types, from inside a list or outside."""
        self._report, self._of_members = None, {}
        return self

    def name(self, name: str) -> Type | None:
        if self._of_members and (full := self.member_called(name)):
            if home_of(full) != self.home or name not in self.declarations:
                self._outside(full)
        elif name not in self.declarations and name not in self.excused:
            self.report(f"'{name}' is not declared.{self._hint_for_name(name)}", name, kind="undeclared")
        return self._types.get(name)

    def member_called(self, name: str) -> str | None:
        """The member's variable that a name stands for, if any does."""
        full = self.declarations[name].name if name in self.declarations else self._of_members.get(name, "")
        return full if home_of(full) else None

    def _outside(self, name: str) -> None:
        own, over, found = spell_name(name), spell_name(home_of(name)), self._types.get(name)
        hint = f"Use it between 'each {over}' and 'end', or in a total such as "
        if self._in_total:
            hint = f"A total over '{self.home}' reads only that list's variables, and those of the case."
        elif found and found.choices:
            hint += f"'some({over}: {own} is {spell_value(found.choices[0])})'."
        else:
            hint += f"'count({over} where {own} is ...)'." if found == TEXT else f"'max({over}: {own})'."
        message = f"'{short(name)}' belongs to each member of '{home_of(name)}', so it has no one value here."
        self.report(f"{message} {hint}", name, kind="list")

    def _hint_for_name(self, name: str) -> str:
        if self.faults > MOST_SUGGESTIONS:
            return ""
        for cut in (index for index, letter in enumerate(name[:200]) if letter == "-"):
            sides = name[:cut], name[cut + 1 :]
            if all(side in self.declarations or is_number(side) for side in sides):
                return f" Names may hold hyphens, so to subtract write '{sides[0]} - {sides[1]}' with spaces."
        declare = f" Declare it, as in 'input {spell_name(name)}: yes/no'."
        if TEXT in self._types.values() or any(name in choices for choices in self._choices.values()):
            declare += f" A text in a formula goes in quotes: {quoted(name)}."
        if "." in short(name) and any(
            name.startswith(f"{home_of(full)}.") for full in self._of_members.values()
        ):
            return " Only a test names one member. A rule speaks of each member, or of a total over them."
        return did_you_mean(short(name), map(short, self.declarations)) or declare

    def _is_like(self, name: str, other: str) -> bool:
        """Whether a variable with named values can be compared with another."""
        one, two = self._types.get(name), self._types.get(other)
        if not (one and two) or one.several or two.several:
            return False
        return two == TEXT or not set(one.choices).isdisjoint(two.choices)

    def value(self, name: str, value: str, concluded: bool = False) -> None:
        """Checks that a variable can have a value."""
        found = self.name(name)
        if isinstance(found, Members):
            self._misused_list(name)
        elif found and not found.choices:
            try:
                self.formula(found.literal(value))
            except ValueError as error:
                is_alike = (other := self._types.get(value)) is not None and other.name == found.name
                hint = f" To use another variable write '{name} = {value}'." * is_alike
                self.report(f"'{name}' is a {found.name}. {error}.{hint}", name, value)
        elif found and value not in self._choices[name]:
            hint = did_you_mean(value, found.choices) if self.faults <= MOST_SUGGESTIONS else ""
            if value in self.declarations and (concluded or self._is_like(name, value)):
                hint = copying(name, value) if concluded else f" To compare them write '{name} = {value}'."
            message = f"'{value}' is not a value of '{name}', which has: {listing(found.choices)}.{hint}"
            self.report(message, name, value, "undeclared")

    def _misused_list(self, name: str) -> None:
        self.report(f"'{name}' is a list. For its size write 'count({spell_name(name)})'.", name, kind="list")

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
            case Comparison(left, operator, right) if operator in TEXT_TESTS:
                for side in (self._typed(left), self._typed(right)):
                    if side.type and _as_text(side.type) != TEXT:
                        self.report(f"{operator}() takes two texts, and no {side.type.name}.", side.name)
            case Comparison(Name(name)) if (found := self._types.get(name)) and found.choices:
                self._named_comparison(name, atom)
            case Comparison(left, operator, right):
                # A long run of nines, as a bound that nothing reaches, need not be held exactly.
                bound = operator not in ("=", "!=") and isinstance(right, Decimal)
                sides = [self._typed(left), _Typed(NUMBER, right, None) if bound else self._typed(right)]
                if self._common(sides, "be compared with") == TEXT and operator not in ("=", "!="):
                    self.report(
                        f"Texts have no order. Write '=' or one of {listing(TEXT_TESTS)}.", sides[0].name
                    )

    def _named_comparison(self, name: str, comparison: Comparison) -> None:
        operator, right = comparison.operator, comparison.right
        written = right.name if isinstance(right, Name) else right if isinstance(right, str) else None
        if operator not in ("=", "!="):
            self.report(
                f"'{name}' has named values, with no order. Write 'is', 'isnot' or 'in (a, b)'.", name
            )
        elif isinstance(right, Name) and self._types.get(right.name) and written not in self._choices[name]:
            if not self._is_like(name, right.name):
                self.report(f"'{name}' and '{written}' cannot be compared: they never have one value.", name)
        elif not (isinstance(right, Name) and self._is_like(name, right.name)):
            value = spell_value(print_expression(right) if written is None else written)
            instead = f"{spell_name(name)} {'is' if operator == '=' else 'isnot'} {value}"
            self.report(
                f"'{operator}' compares numbers, and '{name}' has named values. Write '{instead}'.", name
            )

    def formula(self, expression: Expression) -> Type | None:
        """A named value counts as its text."""
        return self._common([self._typed(expression)], "")

    def _typed(self, expression: Expression) -> _Typed:
        return fold(expression, self._leaf, self._apply)

    def _leaf(self, leaf: Expression) -> _Typed:
        match leaf:
            case Total():
                return _Typed(self._total(leaf), None, leaf.over)
            case Name(name) if isinstance(self._types.get(name), Members):
                self._misused_list(name)
                return _Typed(None, leaf, name)
            case Name(name):
                if (found := self.name(name)) and found.several:
                    self.report(f"'{name}' {NO_NUMBER}", name)
                return _Typed(None if found and found.several else found, leaf, name)
            case Probability(name, value):
                self.value(name, value)
                if name in self.declarations and not self.graph.has_probabilities(name):
                    self.report(f"No model or 'risk' gives '{name}' its probabilities.", name)
                return _Typed(NUMBER, leaf, None)
            case Choice(conditions, options):
                for condition in conditions:
                    self.condition(condition)
                typed = list(map(self._typed, options))
                return _Typed(self._common(typed, "stand in one choice with"), None, typed[0].name)
            case Decimal() if is_too_long(leaf):
                self.report(f"{leaf}: {TOO_LONG}")
        return _Typed(type_of_constant(leaf), leaf, None)  # type: ignore[arg-type]

    def _total(self, total: Total) -> Type | None:
        if not isinstance(self._types.get(over := total.over), Members):
            lists = [name for name, found in self._types.items() if isinstance(found, Members)]
            hint = did_you_mean(over, lists) or f" {describe_total(total.function, next(iter(lists), 'L'))}"
            if over not in self.excused:
                hint = hint if lists else " Declare one with 'each ... end'."
                self.report(f"'{over}' is not a list.{hint}", over, kind="list")
            return None
        outer, self.home, self._in_total = (self.home, self._in_total), over, True
        if total.where:
            self.condition(total.where)
        typed = self._typed(Decimal(1) if total.formula is None else total.formula)
        self.home, self._in_total = outer
        if typed.type and not isinstance(typed.type, Number if total.function == SUM else Number | Date):
            kinds = "numbers" if total.function == SUM else "numbers or dates"
            hint = f" To count members write 'count({spell_name(over)} where C)'."
            self.report(f"{total.function}() takes {kinds}, and no {typed.type.name}.{hint}", typed.name)
            return None
        return self._common([typed], "")

    def _common(self, parts: list[_Typed], verb: str) -> Type | None:
        """The type that the parts must share."""
        types = [_as_text(part.type) for part in parts if part.type]
        if len(types) < len(parts):
            return None
        if other := next((one for one in types if one.name != types[0].name), None):
            hint = _DATE_HINT * ({types[0].name, other.name} == {DATE.name, NUMBER.name})
            self._misfit(parts, f"A {types[0].name} cannot {verb} a {other.name}.{hint}")
            return None
        if isinstance(types[0], Number):
            return Number(whole=all(one.whole for one in types))
        return type(types[0])()

    def _apply(self, name: str, operands: list[_Typed]) -> _Typed:
        types = [operand.type for operand in operands if operand.type]
        first = next((operand.name for operand in operands if operand.name), None)
        if name in TEXT_TESTS:
            self.report(
                f"{name}() is a condition. For a number write '(if {name}(...) then 1 else 0)'.", first
            )
        elif name in (COUNT, SUM, SOME, EVERY) and name not in self.excused:
            self.report(f"{name}() works over a list. {describe_total(name, 'L')}", name + CALL, kind="list")
        elif name not in FUNCTIONS and name not in self.excused:
            hint = did_you_mean(name, self.functions) or f" There are: {', '.join(self.functions)}."
            hint = f" A factor follows a space: write '{name} (...)'." if name in self.declarations else hint
            self.report(f"There is no function '{name}'.{hint}", name + CALL, kind="undeclared")
        elif name in FUNCTIONS and len(types) == len(operands):
            types = list(map(_as_text, types)) if TEXT in types else types
            if result := FUNCTIONS[name].result(types, [operand.leaf for operand in operands]):
                return _Typed(result, None, first)
            if name in NAMED_FUNCTIONS:
                self._misfit(operands, f"{name}() takes {FUNCTIONS[name].takes}.")
            elif dated := [operand for operand in operands if isinstance(operand.type, Date)]:
                hint = "Write add-days(a, 30) for a later day, or days(a, b) for the time from a to b."
                self.report(f"Dates take no arithmetic. {hint}", dated[0].name or first)
            else:
                self._misfit(operands, f"'{name}' takes {FUNCTIONS[name].takes}.")
        return _Typed(None, None, first)

    def _misfit(self, parts: list[_Typed], message: str) -> None:
        """Reports the likeliest cause. A text among numbers may be a name that is mistyped."""
        named = next((part.name for part in parts if part.type and part.type.choices), None)
        text = next((part.leaf for part in parts if isinstance(part.leaf, str)), None)
        clash = next(
            (p.name for p in parts if isinstance(p.leaf, Name) and p.leaf.quoted and p.type != TEXT), None
        )
        if clash and any(part.type == TEXT for part in parts):
            hint = "If the text is meant, give the variable another name."
            self.report(f"{message} {quoted(clash)} is the variable of that name. {hint}", clash)
        elif text is not None and (hint := did_you_mean(text, self.declarations)):
            self.report(f"'{text}' is not declared.{hint}", text, kind="undeclared")
        elif text is not None:
            self.report(f"{message} {quoted(text)} is a text, as no variable has that name.", text)
        else:
            self.report(f"'{named}' {NO_NUMBER}" if named else message, named or parts[0].name)


def _as_text(found: Type) -> Type:
    return TEXT if found.choices else found


def copying(name: str, source: str) -> str:
    as_text = f"declare '{name}' as 'text' and write '{name} = {source}'"
    return f" To pass on '{source}', write a rule for each of its values, or {as_text}."
