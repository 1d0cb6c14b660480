"""Settles what the parser cannot: which names are a member's, which quoted words are texts, and what an
author's function stands for.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from neurules.kb.analysis.lists import misplaced, with_homes
from neurules.kb.conditions import (
    COUNT,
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
    Total,
)
from neurules.kb.errors import Problem, counted
from neurules.kb.functions import FUNCTIONS
from neurules.kb.spelling import MemberName, home_of, is_date, is_number, read_date, read_number
from neurules.kb.statements import (
    Assignment,
    CostTable,
    DecisionTable,
    Declaration,
    Definition,
    Let,
    ModelRule,
    Reading,
    Score,
    Statement,
    Variable,
)

DEEPEST_FORMULA = 120
LARGEST_FORMULA = 50_000  # parts, with its functions written out
Arguments = Mapping[str, Expression]

# The fields that name variables.
_NAMING: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((Name, Variable, Let, Score), ("name",)),
    **dict.fromkeys((Is, In, IsUnknown, Probability, Assignment, Reading, CostTable), ("variable",)),
    ModelRule: ("inputs", "variable"),
    DecisionTable: ("columns", "results"),
}


def resolved(
    statements: Iterable[Statement], excused: Collection[str]
) -> tuple[list[Statement], list[Problem]]:
    """A statement with a fault is left as it was."""
    statements = list(statements)
    if not any(statement.is_open for statement in statements):
        return statements, []
    placed, problems = list(with_homes(statements)), list(misplaced(statements, bool(excused)))
    resolver = _Resolver(placed, excused)
    for place, (home, statement) in enumerate(placed):
        try:
            statements[place] = (
                resolver.statement(statement, home) if statement.is_open or home else statement
            )
        except ValueError as error:
            problems.append(Problem("type", str(error), statement.place))
    return statements, problems


class _Resolver:
    def __init__(self, placed: Sequence[tuple[str, Statement]], excused: Container[str]) -> None:
        declared = [(home, s.name) for home, s in placed if isinstance(s, Declaration)]
        self._declared = {TODAY, *(name for _, name in declared)}
        self._full_names = {pair: MemberName(*pair) for pair in declared if pair[0] and not home_of(pair[1])}
        self._excused = excused
        self._definitions = {
            s.name: (home, s)
            for home, s in reversed(placed)
            if type(s) is Definition and s.name not in FUNCTIONS
        }
        self._calling: list[str] = []
        self._homes: tuple[str, ...] = ()  # the statement's list, and those of the totals that are open
        self._left = 0

    def statement(self, statement: Statement, home: str) -> Statement:
        self._calling, self._left = [], LARGEST_FORMULA + statement.place.end - statement.place.start
        self._homes = (home,)
        if isinstance(statement, Definition):
            self._calling = [statement.name]
            body = self._part(statement.body, {name: Name(name) for name in statement.parameters}, 0)
            return replace(statement, body=body, is_open=False)
        settled: Statement = self._part(statement, {}, 0)
        return replace(settled, is_open=False, quoted_names=self._full(statement.quoted_names))

    def _full(self, name: Any) -> Any:
        """A member's name goes before one of the case."""
        if type(name) is tuple:
            return tuple(map(self._full, name))
        return next(filter(None, (self._full_names.get((home, name)) for home in self._homes[::-1])), name)

    def _within(self, homes: tuple[str, ...], part: Any, arguments: Arguments, depth: int) -> Any:
        outer, self._homes = self._homes, homes
        part, self._homes = self._part(part, arguments, depth), outer
        return part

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
                # Again, as each use counts towards the limits.
                return self._within((), self._argument(arguments[name]), {}, depth)
            case Name(name, quoted=True) if not (
                name in self._declared or name in self._excused or home_of(name)
            ):
                return name
            case Is(name) | In(name) | IsUnknown(name) | Probability(name) if name in arguments:
                return _about(part, self._argument(arguments[name]))
            case Call(function, given, body) if function in self._definitions and (body is None or arguments):
                return self._call(function, self._part(given, arguments, depth + 1), depth)
            case Call(function, (Name(name),), None) if function == COUNT:
                return self._part(Total(COUNT, name, None, None), arguments, depth)
            case Total(function, over, formula, where):
                inside = self._within((*self._homes, over), (formula, where), arguments, depth + 1)
                return Total(function, getattr(arguments.get(over), "name", over), *inside)
        inner = {f.name: self._part(getattr(part, f.name), arguments, depth + 1) for f in fields(part)}
        named = {field: self._full(inner[field]) for field in _NAMING.get(type(part), ())}
        return replace(part, **inner | named)  # type: ignore[type-var]

    def _argument(self, given: Expression) -> Expression:
        """Inside a total of the function's, a member's variable would stand for each member's in turn."""
        if len(self._homes) > 1:
            for name in filter(home_of, _names_in(given)):
                raise ValueError(
                    f"{self._calling[-1]}() uses '{name}' inside a total. A total is worked out once for "
                    "the whole case, so it cannot depend on the member that asks for it."
                )
        return given

    def _call(self, name: str, given: tuple[Expression, ...], depth: int) -> Call:
        home, definition = self._definitions[name]
        parameters = definition.parameters
        if len(given) != len(parameters):
            raise ValueError(f"{name}() takes {counted(len(parameters), 'value')}: {', '.join(parameters)}.")
        if name in self._calling:
            chain = ", which calls ".join(f"{one}()" for one in [*self._calling[1:], name])
            raise ValueError(f"A function cannot call itself: {self._calling[0]}() calls {chain}.")
        self._calling.append(name)
        body = self._within((home,), definition.body, dict(zip(parameters, given, strict=True)), depth + 1)
        self._calling.pop()
        return Call(name, given, body)


def _names_in(part: Any) -> Iterator[str]:
    """The names that a part of a formula reads outside its totals."""
    if type(part) is tuple:
        yield from (name for one in part for name in _names_in(one))
    elif is_dataclass(part) and not isinstance(part, Total):
        yield from (getattr(part, field) for field in _NAMING.get(type(part), ()))
        yield from _names_in(tuple(getattr(part, field.name) for field in fields(part)))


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
