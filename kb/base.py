"""A knowledge base: statements that are known to fit together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from neurules.kb.analysis.graph import DependencyGraph
from neurules.kb.analysis.resolving import resolved
from neurules.kb.analysis.typecheck import TypeCheck
from neurules.kb.analysis.validation import Validation
from neurules.kb.errors import Problem, RuleFileError
from neurules.kb.statements import (
    AnyRule,
    Comment,
    CostTable,
    DecisionTable,
    Declaration,
    ModelRule,
    Role,
    Statement,
    Title,
)

S = TypeVar("S", bound=Statement)


class KnowledgeBase:
    """Make one with `of`, or with the functions of `loading`. `rules` has a rule for each table row too."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.statements = tuple(statement for statement in statements if type(statement) is not Comment)
        self.declarations: dict[str, Declaration] = {}
        rules: list[AnyRule] = []
        for statement in self.statements:
            if isinstance(statement, AnyRule):
                rules.append(statement)
            elif isinstance(statement, Declaration):
                self.declarations.setdefault(statement.name, statement)
            elif isinstance(statement, DecisionTable):
                rules += statement.rules()
        self.rules = tuple(rules)
        self.graph = DependencyGraph(self.declarations, self.rules, self.all(CostTable))

    @classmethod
    def of(
        cls, statements: Iterable[Statement], unparsed: Sequence[Problem] = (), excused: Collection[str] = ()
    ) -> KnowledgeBase:
        """Checks names, types and cycles, and raises a `RuleFileError` with all the faults and `unparsed`.

        `excused` names were declared by statements with syntax errors, so their uses are not reported.
        """
        statements, faults = resolved(statements, excused)
        base = cls(statements)
        validation = Validation(base.statements, base.graph, excused)
        problems, base.types = [*unparsed, *(faults or validation.problems())], validation.types
        if problems:
            files = {name: rank for rank, name in enumerate(p.place.source.name for p in problems)}
            raise RuleFileError(sorted(problems, key=lambda p: (files[p.place.source.name], p.place.start)))
        return base

    @cached_property
    def types(self) -> TypeCheck:
        """The type of every name and formula."""
        types = TypeCheck(self.graph)
        for let in types.lets():
            types.let(let)
        return types

    def all(self, kind: type[S]) -> list[S]:
        return [statement for statement in self.statements if type(statement) is kind]

    @cached_property
    def title(self) -> str:
        return next((title.text for title in self.all(Title)), "")

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for name, declared in self.declarations.items() if declared.role is Role.OUTPUT)

    @property
    def files(self) -> set[Path]:
        """The rule file, those that it includes, and its models."""
        models = {Path(rule.place.source.name).parent / rule.file for rule in self.all(ModelRule)}
        return models | set(map(Path, {statement.place.source.name for statement in self.statements}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KnowledgeBase) and self.statements == other.statements

    def __hash__(self) -> int:
        return hash(self.statements)

    def __reduce__(self) -> tuple[object, ...]:
        return KnowledgeBase, (self.statements,)
