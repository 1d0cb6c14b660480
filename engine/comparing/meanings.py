"""Which parts of two bases say the same, whatever their names, notes and layout."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Call, Name
from neurules.kb.rewriting import rewritten
from neurules.kb.statements import AnyRule, CostTable, Declaration, Definition, Neurule, Role, Rule, Variable

_NOTES: dict[str, Any] = {
    **dict.fromkeys(("name", "because", "unit", "ask", "help", "label", "file"), ""),
    **dict.fromkeys(("fixed", "first", "otherwise", "overrules"), False),
    **dict.fromkeys(("advice", "labels", "cost", "role")),
}


_RULE_MEANINGS: WeakKeyDictionary[object, dict[Subject, list[object]]] = WeakKeyDictionary()


def _written_out(node: object) -> Any:
    return rewritten(node.body, _written_out) if isinstance(node, Call) and node.body is not None else None


def meaning(statement: AnyRule | Declaration | CostTable) -> object:
    """Equal for statements that do the same."""
    blanks = {note: blank for note, blank in _NOTES.items() if hasattr(statement, note)}
    return rewritten(replace(statement, **blanks), _written_out)


def rule_meanings(base: KnowledgeBase, subject: Subject) -> list[object]:
    """What each of its rules does for a subject."""
    known, subject = _RULE_MEANINGS.setdefault(base.graph, {}), Subject(subject.name, subject.value)
    if subject not in known:
        meanings = known[subject] = [
            (rule.condition, conclusion)
            if type(rule) is Rule
            else meaning(replace(rule, conclusions=(conclusion,)) if type(rule) is Neurule else rule)
            for rule, conclusion in base.graph.rules.get(subject, ())
        ]
        if base.all(Definition):
            known[subject] = [rewritten(one, _written_out) for one in meanings]
    return known[subject]


def _definition(base: KnowledgeBase, subject: Subject) -> object:
    declared = base.declarations.get(subject.name)
    costs = [meaning(table) for table in base.cost_tables if table.variable == subject.name]
    return declared and meaning(declared), rule_meanings(base, subject), costs


def is_unedited(old: KnowledgeBase, new: KnowledgeBase, subject: Subject) -> bool:
    return subject in old.graph.edges and _definition(old, subject) == _definition(new, subject)


def shared_outputs(old: KnowledgeBase, new: KnowledgeBase) -> list[Subject]:
    """Those that can be compared, in their declared order."""
    olds, news = ([n for n, d in one.declarations.items() if d.role is Role.OUTPUT] for one in (old, new))
    names = (name for name in news if name in olds and are_alike(old, new, name))
    return [subject for name in names for subject in new.graph.subjects(name) if subject in old.graph.edges]


def affected(old: KnowledgeBase, new: KnowledgeBase) -> set[Subject]:
    """The subjects of `new` that are worked out in another way than in `old`, and all that read them."""
    found: set[Subject] = set()
    for subject in new.graph.order:
        if not (is_unedited(old, new, subject) and found.isdisjoint(new.graph.edges[subject])):
            found.add(subject)
    return found


class Mismatch(NamedTuple):
    """An input or output that only one base has, or that they declare otherwise."""

    role: Role
    name: str
    change: str


def mismatches(old: KnowledgeBase, new: KnowledgeBase) -> Iterator[Mismatch]:
    for role in (Role.OUTPUT, Role.INPUT):
        before, after = ({n: d for n, d in one.declarations.items() if d.role is role} for one in (old, new))
        for name in before | after:
            if name not in before or name not in after:
                yield Mismatch(role, name, "is new" if name in after else "is gone")
            elif role is Role.INPUT and _allowed(before[name]) != _allowed(after[name]):
                yield Mismatch(role, name, "takes other values")
            elif not are_alike(old, new, name):
                yield Mismatch(role, name, "has another type")


def _allowed(declared: Declaration) -> object:
    assert isinstance(declared, Variable)
    own = declared.type
    return (type(own), set(own.choices), declared.open) if own.choices else own


def are_alike(old: KnowledgeBase, new: KnowledgeBase, name: str) -> bool:
    """Whether a name's values can be compared between them."""
    before, after = (base.types.of(Name(name)) for base in (old, new))
    if before.choices and after.choices:
        return before.several == after.several
    return isinstance(before, type(after)) or isinstance(after, type(before))
