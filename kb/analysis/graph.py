"""What depends on what. The engine takes its order, its cycles and its relevance from here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from neurules.kb.conditions import (
    Atom,
    Comparison,
    Condition,
    Expression,
    In,
    Is,
    Name,
    Probability,
    atoms,
    leaves,
)
from neurules.kb.statements import (
    AnyRule,
    ClusterRule,
    Conclusion,
    CostTable,
    Declaration,
    Let,
    ModelRule,
    Neurule,
    Rule,
    Score,
    Statement,
    Variable,
)


class Subject(NamedTuple):
    """Something that has a value: a variable, one value of an `any of` variable, or a variable's model."""

    name: str
    value: str | None = None
    model: bool = False

    def __str__(self) -> str:
        if self.model:
            return f"the model of {self.name}"
        return self.name if self.value is None else f"{self.name} is {self.value}"


def conclusions_of(rule: AnyRule) -> tuple[Conclusion, ...]:
    """What a rule concludes. A model names its variable, with an empty value."""
    if isinstance(rule, ModelRule):
        return (Is(rule.variable, ""),)
    return (rule.conclusion,) if isinstance(rule, ClusterRule) else rule.conclusions


class DependencyGraph:
    """`edges` runs from each subject to those that it reads. `rules` lists those that conclude it."""

    def __init__(
        self, declarations: Mapping[str, Declaration], rules: Iterable[AnyRule], costs: Iterable[CostTable]
    ) -> None:
        self.declarations = declarations
        self._several = {
            name for name, d in declarations.items() if isinstance(d, Variable) and d.type.several
        }
        reads: dict[Subject, list[Atom]] = defaultdict(list)
        self.edges = nx.DiGraph()
        self.atoms: dict[int, Atom] = {}  # by id, since the parser shares equal atoms
        self.rules: dict[Subject, list[tuple[AnyRule, Conclusion]]] = defaultdict(list)
        self.risks: dict[str, list[Neurule]] = {}  # the neurules that give a variable its probabilities
        for name, declaration in declarations.items():
            self.edges.add_nodes_from(self.subjects(name))
            if isinstance(declaration, Let):
                self._link(Subject(name), self._read_by_expression(declaration.expression))
                self._note(declaration.expression)
            elif isinstance(declaration, Score):
                reads[Subject(name)] += [atom for term in declaration.terms for atom in atoms(term.condition)]
            elif declaration.only_if:
                for subject in self.subjects(name):
                    reads[subject] += atoms(declaration.only_if)
        for rule in rules:
            for conclusion in conclusions_of(rule):
                subject = self.subject(conclusion)
                self.rules[subject].append((rule, conclusion))
                self._add_rule(subject, rule, conclusion, reads[subject])
                if type(rule) is Neurule and rule.risk:
                    self.risks.setdefault(subject.name, []).append(rule)
                    self._add_rule(subject, rule, conclusion, reads[Subject(subject.name, model=True)])
        for table in costs:
            reads[Subject(table.variable)] += atoms(table.condition) if table.condition else ()
            if table.variable in self.risks:
                self._link(Subject(table.variable), [Subject(table.variable, model=True)])
        self.rules = dict(self.rules)
        read_by: dict[int, list[Subject]] = {}
        for subject, subject_atoms in reads.items():
            distinct = dict(zip(map(id, subject_atoms), subject_atoms, strict=True))
            for key, atom in distinct.items():
                if key not in read_by:
                    self.atoms[key], read_by[key] = atom, list(self.read_by(atom))
                    if type(atom) is Comparison:
                        self._note(atom)
            self._link(subject, dict.fromkeys(read for key in distinct for read in read_by[key]))

    def _add_rule(self, subject: Subject, rule: AnyRule, conclusion: Conclusion, reads: list[Atom]) -> None:
        if isinstance(rule, Rule):
            reads += atoms(rule.condition)
        elif isinstance(rule, Neurule):
            reads += [atom for term in rule.terms for atom in atoms(term.condition)]
        else:
            model = Subject(subject.name, model=True)
            names = rule.inputs if isinstance(rule, ModelRule) else [r.variable for r in rule.readings]
            self._link(subject, [model])
            self._link(model, map(Subject, names))
        if not isinstance(conclusion, Is):
            self._link(subject, self._read_by_expression(conclusion.value))
            self._note(conclusion.value)

    def _note(self, part: Expression | Atom) -> None:
        """Keeps the atoms of the choices within."""
        for side in (part.left, part.right) if isinstance(part, Comparison) else (part,):
            for leaf in leaves(side):  # type: ignore[arg-type]
                if isinstance(leaf, Atom):
                    self.atoms[id(leaf)] = leaf
                    self._note(leaf)

    def _link(self, subject: Subject, reads: Iterable[Subject]) -> None:
        self.edges.add_edges_from((subject, read) for read in reads)

    @cached_property
    def drawn(self) -> list[Subject]:
        """All but the risks that nothing reads, which would only repeat their variable."""
        return [subject for subject in self.edges if not subject.model or self.edges.in_degree(subject)]

    def has_probabilities(self, name: str) -> bool:
        rules = self.rules.get(Subject(name), ())
        return name in self.risks or any(isinstance(rule, ModelRule) for rule, _ in rules)

    def subject(self, fact: Conclusion) -> Subject:
        several = fact.variable in self._several and isinstance(fact, Is)
        return Subject(fact.variable, fact.value if several else None)  # type: ignore[arg-type]

    def subjects(self, name: str) -> list[Subject]:
        """A variable as one subject, or each value of an `any of` variable."""
        declaration = self.declarations.get(name)
        if name in self._several and isinstance(declaration, Variable):
            return [Subject(name, value) for value in declaration.choices]
        return [Subject(name)]

    def read_by(self, condition: Condition) -> Iterator[Subject]:
        for atom in atoms(condition):
            if isinstance(atom, Is):
                yield self.subject(atom)
            elif isinstance(atom, In):
                yield from (self.subject(Is(atom.variable, value)) for value in atom.values)
            elif isinstance(atom, Comparison):
                yield from self._read_by_expression(atom.left)
                yield from self._read_by_expression(atom.right)
            else:
                yield from (subject for subject in self.subjects(atom.variable) if subject not in self.rules)

    def _read_by_expression(self, expression: Expression) -> Iterator[Subject]:
        for leaf in leaves(expression):
            if isinstance(leaf, Name):
                yield Subject(leaf.name)
            elif isinstance(leaf, Probability):
                yield Subject(leaf.variable, model=True)
            else:
                yield from self.read_by(leaf)

    @cached_property
    def order(self) -> list[Subject]:
        """Every subject after those that it reads. Empty if there is a cycle."""
        try:
            return list(nx.topological_sort(self.edges.reverse(copy=False)))
        except nx.NetworkXUnfeasible:
            return []

    def cycles(self) -> Iterator[list[Subject]]:
        """One loop from each tangle: every subject reads the next, and the last reads the first."""
        if self.order:
            return
        position = {subject: index for index, subject in enumerate(self.edges)}
        for tangle in nx.strongly_connected_components(self.edges):
            first = min(tangle, key=position.__getitem__)
            if len(tangle) > 1 or self.edges.has_edge(first, first):
                second = next(read for read in self.edges[first] if read in tangle)
                yield [first, *nx.shortest_path(self.edges, second, first)[:-1]]

    def behind(self, goals: Iterable[Subject]) -> set[Subject]:
        """The goals, and all that they read, however indirectly."""
        return {subject for layer in nx.bfs_layers(self.edges, list(goals)) for subject in layer}

    def reading(self, subject: Subject) -> set[Subject]:
        """A subject, and all that read it, however indirectly."""
        return {subject, *nx.ancestors(self.edges, subject)}

    def source_of(self, subject: Subject, read: Subject) -> Statement:
        """A statement that makes `subject` read `read`."""
        for rule, _ in self.rules.get(Subject(subject.name, subject.value), ()):
            if isinstance(rule, Rule | Neurule):
                conditions = [rule.condition] if isinstance(rule, Rule) else [t.condition for t in rule.terms]
                if (not subject.model or getattr(rule, "risk", False)) and any(
                    read in self.read_by(condition) for condition in conditions
                ):
                    return rule
            elif subject.model or read.model:
                return rule
        return self.declarations[subject.name]
