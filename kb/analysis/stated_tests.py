"""Checks that a `test` statement gives inputs that fit, and expects what can be."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from neurules.kb.analysis.lists import member_key, opens_list
from neurules.kb.analysis.typecheck import TypeCheck
from neurules.kb.conditions import TODAY, Is, IsUnknown
from neurules.kb.errors import counted
from neurules.kb.spelling import MemberName, home_of, is_number, numbered, short
from neurules.kb.statements import CaseTest, Role, Variable
from neurules.kb.types import DATE, Members, MisfitError, Type

NO_CONCLUSION = "none"


def check_test(test: CaseTest, types: TypeCheck) -> None:
    """A test that stands inside a list is about its first member."""
    home = types.home
    for fact in test.given:
        if named := _declared(fact, test, types, home):
            _given(named, [other for other in test.given if other.variable == fact.variable], test, types)
    for fact in (expectation.fact for expectation in test.expected):
        if fact.variable == TODAY and TODAY not in types.graph.declarations:
            types.report("'today' is given to a test, not expected of it.", TODAY)
        elif (named := _declared(fact, test, types, home)) and isinstance(named, Is):
            if opens_list(types.declarations[named.variable]):
                types.report(f"'{named.variable}' is given to a test, not expected of it.", named.variable)
            elif named.value != NO_CONCLUSION:
                types.value(named.variable, named.value)


def unused_test_name(stem: str, tests: Iterable[CaseTest]) -> str:
    taken = {test.name for test in tests}
    names = (stem if number == 1 else f"{stem}, case {number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _declared(fact: Is | IsUnknown, test: CaseTest, types: TypeCheck, home: str) -> Is | IsUnknown | None:
    """A fact about `person.2.age` as one about the declared `person.age`. None after a fault."""
    name, types.home = fact.variable, home
    lists = (other for other, declared in types.declarations.items() if opens_list(declared))
    if name not in types.declarations and (key := member_key(name, lists)):
        types.home, number, rest = key
        sizes = [one.value for one in test.given if isinstance(one, Is) and one.variable == types.home]
        size = float(sizes[0]) if sizes and is_number(sizes[0]) else _fixed(types.declarations[types.home])
        if size is None:
            types.report(f"Say how many members there are too, as in '{types.home} is {number}'.", name)
        elif not 1 <= number <= size:
            members = counted(int(min(size, 1e9)), "member")
            types.report(f"There is no '{name}': '{types.home}' has {members}, counted from 1.", name)
        fact = replace(fact, variable=MemberName(types.home, rest))
    elif (full := types.member_called(name)) and home_of(full) != home:
        types.report(f"Say which member's '{short(full)}' is meant, as in '{numbered(full, 1)}'.", name)
        return None
    return fact if types.name(fact.variable) else None


def _fixed(declared: object) -> int | None:
    return declared.type.fixed if opens_list(declared) and isinstance(declared.type, Members) else None


def _given(fact: Is | IsUnknown, alike: list[Is | IsUnknown], test: CaseTest, types: TypeCheck) -> None:
    """`alike` has all that the test gives for the same variable."""
    name, declared = alike[0].variable, types.declarations[fact.variable]
    worked_out = isinstance(fact, Is) and types.graph.subject(fact) in types.graph.rules
    if not isinstance(declared, Variable) or declared.role is not Role.INPUT or worked_out:
        types.report(f"A test gives inputs only, and this fact about '{name}' is worked out.", name)
        return
    found = declared.type
    if fact.negated and (not found.several or isinstance(fact, IsUnknown)):
        types.report(f"Say what '{name}' is. 'isnot' fits only a value of an 'any of' input.", name)
    elif not found.several and len(alike) > 1:
        types.report(f"'{name}' is given twice.", name, kind="duplicate")
    elif found.several and fact == Is(fact.variable, NO_CONCLUSION) and NO_CONCLUSION not in found.choices:
        if any(type(other) is Is and other.value != NO_CONCLUSION and not other.negated for other in alike):
            types.report(f"'{name}' is given as none, and with a value too.", name)
    elif isinstance(fact, Is) and not declared.open:
        if not opens_list(declared):
            types.value(fact.variable, fact.value)
        if not found.choices:
            _in_range(Is(name, fact.value), found, test, types)


def _in_range(fact: Is, declared: Type, test: CaseTest, types: TypeCheck) -> None:
    with suppress(ValueError):  # that is reported already
        for day in (one.value for one in test.given if isinstance(one, Is) and one.variable == TODAY):
            declared = declared.on(DATE.literal(day)) if declared.ends_today else declared
        value = fact.value if isinstance(declared, Members) else declared.literal(fact.value)
        try:
            declared.accept(value)
        except MisfitError:
            message = f"'{fact.variable}' is {declared.allowed()}, so it cannot be {fact.value}."
            types.report(message, fact.variable, fact.value)
