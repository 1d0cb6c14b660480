"""What a change costs: the nats that it takes to say which, of all the changes that could be made.

Among very many changes some fit the noise in the labels. One whose evidence exceeds this price is unlikely
to.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import networkx as nx

from neurules.kb.conditions import Atom, Comparison, Constant, In, Name
from neurules.kb.rewriting import parts_of
from neurules.kb.statements import Neurule, Rule, Statement, Variable
from neurules.learners.revision.draft import Changes, Draft, Key

KIND = 1.5  # which kind of change, with a margin
NUMBER = 3.0  # a threshold or a factor
Item = tuple[Hashable, float]


def _atoms(statement: Statement) -> list[Atom]:
    bare = replace(statement, conclusions=()) if isinstance(statement, Rule | Neurule) else statement
    return [part for part in parts_of(bare) if isinstance(part, Atom)]


def _about(atom: Atom) -> object:
    if isinstance(atom, Comparison):
        return atom.right if isinstance(atom.left, Constant) else atom.left
    return Name(atom.variable)


class Prices:
    """Of the differences from `start`.

    A threshold that moves alike in several statements is paid for once.
    """

    def __init__(self, start: Draft) -> None:
        self._start, base = start, start.base
        self._rule = math.log(len(base.rules) + 1)
        self._atom = self._rule + math.log(4)
        self._variable = math.log(len(base.declarations))
        self._known: dict[tuple[Key, Statement | None], dict[Hashable, float]] = {}

    def of(self, draft: Draft) -> float:
        items: dict[Hashable, float] = {}
        for key in self._changed(draft):
            items |= self._items(key, draft[key])
        return sum(items.values())

    def groups(self, draft: Draft) -> list[list[Key]]:
        """The changed statements. Those that share a threshold stand together."""
        links = nx.Graph()
        for key in self._changed(draft):
            links.add_edges_from((key, ("item", item)) for item in [key, *self._items(key, draft[key])])
        return sorted(sorted(n for n in group if n[0] != "item") for group in nx.connected_components(links))

    def at_start(self, keys: list[Key]) -> Changes:
        return {key: self._start[key] for key in keys}

    def _changed(self, draft: Draft) -> list[Key]:
        start = self._start
        return [
            key
            for key in {*draft.changes, *start.changes}
            if draft[key] is not start[key] and draft[key] != start[key]
        ]

    def _items(self, key: Key, new: Statement | None) -> dict[Hashable, float]:
        if (key, new) not in self._known:
            self._known[key, new] = dict(self._differences(key, self._start[key], new))
        return self._known[key, new]

    def _value(self, name: str) -> float:
        declared = self._start.base.declarations[name]
        choices = declared.choices if isinstance(declared, Variable) else ()
        return math.log(len(choices)) if choices else NUMBER

    def _condition(self, atom: Atom) -> float:
        if isinstance(atom, Comparison):
            return NUMBER
        return self._value(atom.variable) * (len(atom.values) if isinstance(atom, In) else 1)

    def _differences(self, key: Key, old: Any, new: Any) -> Iterator[Item]:
        if new is None:
            yield (key, "removed"), KIND + self._rule
        elif old is None:
            yield (
                (key, "added"),
                KIND + self._variable + self._value(new.conclusions[0].variable) + self._new(new),
            )
        elif type(old) is not type(new):
            yield (key, "softened"), KIND + self._rule
        else:
            yield from self._within(key, old, new)

    def _new(self, rule: Rule) -> float:
        """An exception may take over the conditions of a rule."""
        graph, own = self._start.base.graph, set(_atoms(rule))
        rivals = graph.rules.get(graph.subject(rule.conclusions[0]), ())
        taken = [
            atoms for other, _ in rivals if isinstance(other, Rule) and (atoms := {*_atoms(other)}) <= own
        ]
        return min(
            sum(self._variable + self._condition(atom) for atom in own - atoms)
            + bool(atoms) * math.log(len(rivals) + 1)
            for atoms in [set(), *taken]
        )

    def _within(self, key: Key, old: Any, new: Any) -> Iterator[Item]:
        before, after = _atoms(old), _atoms(new)
        gone = [atom for atom in before if atom not in after]
        for atom in (atom for atom in after if atom not in before):
            alike = [other for other in gone if _about(other) == _about(atom)]
            if not alike:
                yield (key, atom), KIND + self._rule + self._variable + self._condition(atom)
                continue
            gone.remove(was := next((one for one in alike if _shift(one, atom) is not None), alike[0]))
            shift = _shift(was, atom)
            value = NUMBER if isinstance(atom, Comparison) else self._value(atom.variable)
            turned = shift is None and isinstance(atom, Comparison)
            yield (key, atom) if shift is None else (_about(atom), shift), KIND + self._atom + value + turned
        yield from (((key, "dropped", atom), KIND + self._atom) for atom in gone)
        factors = {term.condition: term.factor for term in getattr(old, "terms", ())}
        for term in getattr(new, "terms", ()):
            if factors.get(term.condition, term.factor) != term.factor:
                yield (key, term), KIND + self._atom + NUMBER / 2
        for field in ("bias", "default", "expression"):
            if getattr(old, field, None) != getattr(new, field, None) and (
                field != "expression" or before == after
            ):
                yield (
                    (key, field),
                    KIND + (self._variable + NUMBER if field == "expression" else self._rule + NUMBER / 2),
                )
        for conclusion in (one for one in getattr(new, "conclusions", ()) if one not in old.conclusions):
            yield (key, conclusion.variable), KIND + self._rule + self._value(conclusion.variable)


def _shift(old: Atom, new: Atom) -> object:
    if isinstance(old, Comparison) and isinstance(new, Comparison) and old.operator == new.operator:
        for was, now in ((old.right, new.right), (old.left, new.left)):
            if isinstance(was, Constant) and type(was) is type(now) and not isinstance(was, str):
                return now - was  # type: ignore[operator]
    return None
