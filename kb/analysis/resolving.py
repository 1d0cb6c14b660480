"""Settles what the parser cannot: which quoted words are texts, and what an author's function stands for."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from neurules.kb.conditions import (
    TODAY,
    Call,
    Comparison,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Or,
    Probability,
)
from neurules.kb.errors import Problem, counted
from neurules.kb.functions import FUNCTIONS
from neurules.kb.spelling import is_date, is_number, read_date, read_number
from neurules.kb.statements import Declaration, Definition, Statement

DEEPEST_FORMULA = 120
LARGEST_FORMULA = 50_000  # parts, with its functions written out
Arguments = Mapping[str, Expression]


def resolved(
    statements: Iterable[Statement], excused: Container[str]
) -> tuple[list[Statement], list[Problem]]:
    """A statement with a fault is left as it was."""
    statements, problems = list(statements), []
    if not any(statement.is_open for statement in statements):
        return statements, []
    resolver = _Resolver(statements, excused)
    for place, statement in enumerate(statements):
        try:
            statements[place] = resolver.statement(statement) if statement.is_open else statement
        except ValueError as error:
            problems.append(Problem("type", str(error), statement.place))
    return statements, problems


class _Resolver:
    def __init__(self, statements: Sequence[Statement], excused: Container[str]) -> None:
        self._declared = {TODAY, *(s.name for s in statements if isinstance(s, Declaration))}
        self._excused = excused
        defined = (s for s in reversed(statements) if isinstance(s, Definition) and s.name not in FUNCTIONS)
        self._definitions = {definition.name: definition for definition in defined}
        self._calling: list[str] = []
        self._left = 0

    def statement(self, statement: Statement) -> Statement:
        self._calling, self._left = [], LARGEST_FORMULA + statement.place.end - statement.place.start
        if isinstance(statement, Definition):
            self._calling = [statement.name]
            body = self._part(statement.body, {name: Name(name) for name in statement.parameters}, 0)
            return replace(statement, body=body, is_open=False)
        settled: Statement = self._part(statement, {}, 0)
        return replace(settled, is_open=False)

    def _part(self, part: Any, arguments: Arguments, depth: int) -> Any:
        if type(part) is tuple:
            return tuple([self._part(one, arguments, depth) for one in part])
        if not is_dataclass(part):
            return part
        self._left -= 1
        if self._calling and (self._left < 0 or depth > DEEPEST_FORMULA):
            raise ValueError(
                "With its functions written out, this formula is too long. Name a part of it with 'let'."
            )
        match part:
            case Name(name) if name in arguments:
                return self._part(arguments[name], {}, depth)  # again, as each use counts towards the limits
            case Name(name, quoted=True) if name not in self._declared and name not in self._excused:
                return name
            case Is(name) | In(name) | IsUnknown(name) | Probability(name) if name in arguments:
                return _about(part, arguments[name])
            case Call(function, given, body) if function in self._definitions and (body is None or arguments):
                return self._call(self._definitions[function], self._part(given, arguments, depth + 1), depth)
        inner = {f.name: self._part(getattr(part, f.name), arguments, depth + 1) for f in fields(part)}
        return replace(part, **inner)  # type: ignore[type-var]

    def _call(self, definition: Definition, given: tuple[Expression, ...], depth: int) -> Call:
        name, parameters = definition.name, definition.parameters
        if len(given) != len(parameters):
            raise ValueError(f"{name}() takes {counted(len(parameters), 'value')}: {', '.join(parameters)}.")
        if name in self._calling:
            chain = ", which calls ".join(f"{one}()" for one in [*self._calling[1:], name])
            raise ValueError(f"A function cannot call itself: {self._calling[0]}() calls {chain}.")
        self._calling.append(name)
        body = self._part(definition.body, dict(zip(parameters, given, strict=True)), depth + 1)
        self._calling.pop()
        return Call(name, given, body)


def _about(fact: Is | In | IsUnknown | Probability, argument: Expression) -> object:
    """A condition on a parameter, as one on what was given for it."""
    if isinstance(argument, Name):
        return replace(fact, variable=argument.name)
    if isinstance(fact, IsUnknown | Probability):
        raise ValueError(f"The function needs a variable for '{fact.variable}', and not a formula.")

    def equal(value: str, operator: str = "=") -> Comparison:
        read = read_number if is_number(value) else read_date if is_date(value) else str
        return Comparison(argument, operator, value if isinstance(argument, str) else read(value))

    if isinstance(fact, In):
        return Or(tuple(map(equal, fact.values)))
    return equal(fact.value, "!=" if fact.negated else "=")
