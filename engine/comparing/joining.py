"""Two bases as one, so that a search can look at both results of a case."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from neurules.engine.comparing.meanings import affected
from neurules.kb.analysis.graph import Subject, conclusions_of
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Name
from neurules.kb.rewriting import rewritten
from neurules.kb.spelling import MemberName, home_of, short
from neurules.kb.statements import Declaration, ModelRule, Neurule, Role, Rule

ENDING = "\0old"  # which no name has


def _former(name: str) -> str:
    return MemberName(home_of(name), short(name) + ENDING) if home_of(name) else name + ENDING


def _is_input(base: KnowledgeBase, name: str) -> bool:
    return name in base.declarations and base.declarations[name].role is Role.INPUT


class Joined:
    """`base` is the new one, and under other names whatever the old one works out in another way.

    It `is_whole` if it does all that both do. That is not so where they give one input two meanings.
    """

    def __init__(self, old: KnowledgeBase, new: KnowledgeBase) -> None:
        changed = {subject.name for subject in affected(old, new) | affected(new, old)}
        inputs = [name for name in changed if _is_input(old, name) or _is_input(new, name)]
        self.is_whole = not any(name in old.declarations and name in new.declarations for name in inputs)
        self._names = {name for name in changed if name in old.declarations and not _is_input(old, name)}
        kept: list[Any] = [
            declared
            for name, declared in old.declarations.items()
            if name in self._names or name not in new.declarations
        ]
        owned = {declared.name for declared in kept}
        kept += [table for table in old.cost_tables if table.variable in owned]
        for rule in old.rules:
            if own := tuple(one for one in conclusions_of(rule) if one.variable in owned):
                kept.append(replace(rule, conclusions=own) if isinstance(rule, Rule | Neurule) else rule)
        self.base = KnowledgeBase([*new.statements, *map(self._renamed, kept)])

    def former(self, subject: Subject) -> Subject:
        """What stands for a subject of the old base."""
        return subject._replace(name=self._name(subject.name))

    def _name(self, name: str) -> str:
        return _former(name) if name in self._names else name

    def _renamed(self, node: Any) -> Any:
        def change(part: Any) -> Any:
            field = "name" if isinstance(part, Name | Declaration) else "variable"
            if (name := getattr(part, field, None)) not in self._names:
                return None
            new = self._renamed(replace(part, **{field: _former(name)}))
            return (
                replace(new, inputs=tuple(map(self._name, new.inputs))) if isinstance(new, ModelRule) else new
            )

        return rewritten(node, change)
