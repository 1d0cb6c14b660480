"""Finds a quoted word that stands for a variable, where its author may have meant the text."""

from __future__ import annotations

from collections.abc import Iterator

from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Name
from neurules.kb.errors import Problem
from neurules.kb.spelling import short, spell_name
from neurules.kb.syntax.mentions import mentions


def clashes(base: KnowledgeBase) -> Iterator[Problem]:
    """A name that needs its quotes is taken as meant."""
    for statement in base.statements:
        for name in statement.quoted_names:
            if (
                spell_name(name) == short(name)
                and name in base.declarations
                and not base.types.of(Name(name)).ordered
            ):
                places = (m.place for m in mentions(statement) if m[:2] == (short(name), None))
                place = next((p for p in places if p.source.text[p.start] == '"'), statement.place)
                message = (
                    f'"{name}" is the variable {name} here, and not a text. If the variable is meant, take '
                    "the quotes off. If the text is, give the variable another name."
                )
                yield Problem("clash", message, place)
