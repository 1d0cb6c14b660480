"""Which list each statement stands in, and the faults in how lists are opened and ended."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeGuard

from neurules.kb.errors import Problem
from neurules.kb.statements import End, Statement, Variable
from neurules.kb.types import Members

_NUMBERED = re.compile(r"\.([0-9]{1,9})\.(.+)", re.DOTALL).fullmatch


def opens_list(statement: object) -> TypeGuard[Variable]:
    return type(statement) is Variable and type(statement.type) is Members


def with_homes(statements: Iterable[Statement]) -> Iterator[tuple[str, Statement]]:
    """Each statement, after the name of the list that it stands in. `each` and `end` stand outside theirs."""
    homes = [""]
    for statement in statements:
        if type(statement) is End and len(homes) > 1:
            homes.pop()
        yield homes[-1], statement
        if opens_list(statement):
            homes.append(statement.name)


def misplaced(statements: Sequence[Statement], some_are_broken: bool) -> Iterator[Problem]:
    """If `some_are_broken`, an `each` may be among those that did not parse."""
    opened: list[Variable] = []
    for statement in statements:
        if opens_list(statement):
            for outer in opened[-1:]:
                message = (
                    f"Lists do not nest, and '{statement.name}' stands inside '{outer.name}'. "
                    f"Write 'end' before it. A base may have several lists side by side."
                )
                yield Problem("list", message, statement.place)
            opened.append(statement)
        elif type(statement) is End and opened and opened[-1].place.source is statement.place.source:
            opened.pop()
        elif type(statement) is End and not some_are_broken:
            yield Problem("list", "This 'end' ends nothing: no 'each' is open in this file.", statement.place)
    for head in opened[-1:]:
        message = f"The list '{head.name}' is never ended. Write 'end' after what each member has."
        yield Problem("list", message, head.place)


def member_key(key: object, lists: Iterable[str]) -> tuple[str, int, str] | None:
    """The list, the number and the rest of a name like `person.2.age`."""
    for home in lists:
        if isinstance(key, str) and key.startswith(home) and (match := _NUMBERED(key, len(home))):
            return home, int(match[1]), match[2]
    return None
