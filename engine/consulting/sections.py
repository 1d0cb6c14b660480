"""The parts of an interview: its sections, and each list between what comes before it and after."""

from __future__ import annotations

from typing import NamedTuple

from neurules.kb.analysis.lists import opens_list, with_homes
from neurules.kb.base import KnowledgeBase
from neurules.kb.statements import End, Section, Variable


class Part(NamedTuple):
    """Parts are asked by `rank`. `section` is a title, or empty, and `number` its place among the titles."""

    rank: int = 0
    section: str = ""
    number: int = 0


def parts_of(base: KnowledgeBase) -> dict[str, Part]:
    """Of each variable. A section that is opened inside a list ends with the list."""
    parts: dict[str, Part] = {}
    outside = inside = Part()
    numbers: dict[str, int] = {}
    for home, statement in with_homes(base.statements) if base.lists or base.all(Section) else ():
        if type(statement) is Section:
            number = numbers.setdefault(statement.title, len(numbers) + 1)
            inside = Part(inside.rank if home else outside.rank + 1, statement.title, number)
            outside = outside if home else inside
        elif opens_list(statement):
            inside = parts.setdefault(statement.name, outside._replace(rank=outside.rank + 1))
        elif type(statement) is End:
            outside = outside._replace(rank=outside.rank + 2)
        elif type(statement) is Variable:
            parts.setdefault(statement.name, inside if home else outside)
    return parts
